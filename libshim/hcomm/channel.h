/* SPDX-License-Identifier: MIT */
/* Channels: notifies at two ends, and access to the memory that each end exposes. */
#ifndef SHIM_HCOMM_CHANNEL_H
#define SHIM_HCOMM_CHANNEL_H

#include "core/stream/stream.h"
#include "hcomm/memory.h"

#define HCOMM_CHANNEL_NOTIFIES 64

/* What one end gives the other. */
struct hcomm_end {
	uint64_t domain;
	CommProtocol protocol;
	HcommSocketRole role;
	uint32_t notify_count;
	uint32_t ticket_count;
	uint32_t all_memory; /* all that its domain registers is exposed, with no ticket here */
	uint32_t reserved;
};

struct hcomm_side {
	struct hcomm_end end;
	/* The one after the last notify says that this end has imported all of the other's. */
	uint32_t counters[HCOMM_CHANNEL_NOTIFIES + 1];
	struct hcomm_ticket *tickets;
};

struct hcomm_channel {
	struct shim_object object;
	struct hcomm_domain *domain; /* referenced */
	CommEngine engine;
	enum ferry_link link;
	struct shim_stream *stream; /* of a CPU channel; referenced */
	char peer_name[80]; /* "rank 1" */
	struct hcomm_side local;
	struct hcomm_connection *connection; /* while it connects */

	/* Once this is set, with release ordering, the rest is constant. */
	bool ready;
	struct hcomm_side peer;
	/* A communicator's channel opens a window for each ticket; else the program imports. */
	bool opens_windows;
	uint32_t window_count;
	struct hcomm_window **windows;
};

struct hcomm_channel_config {
	CommEngine engine;
	CommProtocol protocol;
	HcommSocketRole role;
	uint32_t notify_count;
	bool all_memory;
	bool opens_windows;
	enum ferry_link topology; /* the link that joins the two ends, unless the protocol says */
	const char *peer_name;
};

static inline ChannelHandle hcomm_channel_handle(const struct hcomm_channel *channel)
{
	return (uintptr_t)channel->object.handle;
}

int hcomm_check_protocol(CommProtocol protocol);
int hcomm_check_channel_config(const struct hcomm_channel_config *config);

/* These two give a reference. */
int hcomm_channel_create(struct hcomm_domain *domain, const struct hcomm_channel_config *config,
			 struct hcomm_channel **channel);
int hcomm_channel_get(ChannelHandle handle, struct hcomm_channel **channel);

/* Before it connects: expose registered memory. */
int hcomm_channel_expose(struct hcomm_channel *channel, void *const *handles, uint32_t count);
bool hcomm_side_exposes(const struct hcomm_side *side, const struct hcomm_ticket *ticket);

/* Retires the handle. See hcomm_queue_destroy() for @deadline. */
void hcomm_channel_destroy(struct hcomm_channel *channel, uint64_t *deadline);

/* The counter of a notify at either end. */
int hcomm_channel_notify(const struct hcomm_channel *channel, const struct hcomm_side *side,
			 uint32_t index, uint32_t *counter);

/* For messages: leaves @name alone if the counter is no channel's notify. */
void hcomm_channel_name_notify(uint32_t counter, char *name, size_t size);

/* An operand in the peer's memory, whose address there must be a multiple of @alignment. */
int hcomm_resolve_remote(const struct hcomm_channel *channel, const void *address, uint64_t length,
			 uint32_t alignment, struct shim_span *span);

/* Where the two ends meet. */
struct hcomm_meeting {
	const struct shim_group *group;
	uint32_t peer;
	bool self; /* the peer is this very end */
	uint8_t lane;
	uint64_t timeout_ns;
	enum hcomm_call call;
};

/* Only one channel at a time may connect to a peer on one lane. */
int hcomm_connect_start(struct hcomm_channel *channel, const struct hcomm_meeting *meeting);

/* Waits until @deadline. Returns -EINPROGRESS, or else the result, which ends the attempt. */
int hcomm_connect_advance(struct hcomm_channel *channel, uint64_t deadline);
void hcomm_connect_cancel(struct hcomm_channel *channel);

#endif
