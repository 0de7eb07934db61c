/* SPDX-License-Identifier: MIT */
/*
 * What hosts/ needs of a transport, which is a plug-in of its own. It carries whole packets between
 * two workers, reliably and in order. One thread at a time uses a worker.
 */
#ifndef HOSTS_TRANSPORT_H
#define HOSTS_TRANSPORT_H

#include "core/base/util.h"

/* A packet has room for 256 KiB of data, and for the records of many messages. */
#define PACKET_BYTES (264 << 10)
#define MAX_ADDRESS_BYTES 4096

/* These run inside the transport's calls, so they must not call it. */
struct transport_events {
	void (*received)(void *owner, const void *bytes, size_t length);
	/* The transport has done with a packet, whether or not it has arrived. */
	void (*sent)(void *packet);
	void (*broken)(void *link);
	/* The process is exiting, and every worker must be closed now. This one may call it. */
	void (*unloading)(void);
};

struct worker;
struct endpoint;

struct transport {
	/* Opens a worker on a network interface. Fails with -ENETDOWN or -ENOMEM, and a cause. */
	int (*open)(const char *interface, const struct transport_events *events, void *owner,
		    struct worker **worker);
	/* Gives what another worker needs to connect, and returns its length. */
	size_t (*address)(struct worker *worker, const void **address);
	/*
	 * Returns a descriptor that gets readable when there is work, once arm() has returned true.
	 */
	int (*descriptor)(struct worker *worker);
	bool (*arm)(struct worker *worker);
	/* Does some work without waiting. Returns whether there was any. */
	bool (*progress)(struct worker *worker);
	/* Begins to connect, or returns NULL. @address is padded to MAX_ADDRESS_BYTES. */
	struct endpoint *(*connect)(struct worker *worker, const void *address, void *link);
	/* "sent" follows, perhaps at once. Returns false if the endpoint has failed. */
	bool (*send)(struct endpoint *endpoint, const void *bytes, size_t length, void *packet);
	/* Drops an endpoint with all that it has not sent. That must be done before close(). */
	void (*disconnect)(struct worker *worker, struct endpoint *endpoint);
	void (*close)(struct worker *worker);
};

#endif
