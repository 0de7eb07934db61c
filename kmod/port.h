/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Ports, through which user threads take HOST operations and finish them.
 *
 * A HOST gets its ticket at the submit, so that no later step needs memory. The ticket says what
 * the port has yet to tell of the request, and may outlive it. A live request is parked on the
 * port, whether or not it is taken, except while a sweep passes it to its abort().
 */
#ifndef FERRY_PORT_H
#define FERRY_PORT_H

#include <linux/wait.h>

#include "request.h"

/* The port's lock guards all that can change here. */
struct ferry_ticket {
	u64 number;
	u64 value;
	/* NULL once the request has finished, or is about to. */
	struct ferry_request *request;
	/* Links the ticket into the port's news while an entry is due. */
	struct list_head node;
	/* Why the request was skipped or should stop, as a negative errno, or zero. */
	int stop;
	/* Its SKIPPED entry must be finished too. */
	bool confirm;
	/* A thread has picked its START entry, which may not have reached user space yet. */
	bool taken;
	/* User space has its START or SKIPPED entry. */
	bool told;
	/* A thread has finished it with this result. */
	bool finished;
	bool agreed;
	int error;
	struct ferry_detail detail;
};

struct ferry_port {
	struct ferry_object object;
	struct eventfd_ctx *eventfd;
	wait_queue_head_t takers;
	/* Admits one taker at a time, so that entries can be copied out and then removed. */
	struct mutex take_lock;
	/* Every ticket by its number. The xarray's lock nests inside the port's. */
	struct xarray tickets;
	atomic64_t last_number;

	/* The live requests. Its lock is the port's lock, which guards the rest. */
	struct ferry_waitlist requests;
	/* The tickets that have an entry due, oldest first. */
	struct list_head news;
	/* How many requests ended while taken, and have not been finished by their threads. */
	unsigned int abandoned;
	bool closed;
};

static inline struct ferry_port *to_port(struct ferry_object *object)
{
	return container_of(object, struct ferry_port, object);
}

/* port.c */

/* Return a ticket for @request, or NULL if memory is short. May sleep. */
struct ferry_ticket *ferry_ticket_create(struct ferry_port *port, struct ferry_request *request);

/* Take @ticket out of its port's books. The caller holds the port's lock, and then frees it. */
void ferry_ticket_remove(struct ferry_port *port, struct ferry_ticket *ticket);

/* Say that @ticket has an entry due. The caller holds the port's lock. */
void ferry_ticket_post(struct ferry_port *port, struct ferry_ticket *ticket);

int ferry_ioctl_port_create(struct ferry_call *call);
int ferry_ioctl_port_take(struct ferry_call *call);
int ferry_ioctl_port_finish(struct ferry_call *call);

/* op_host.c */

/*
 * Finish a HOST that the caller owns, and free its ticket. That has been removed from the port,
 * and has the result.
 */
void ferry_host_conclude(struct ferry_request *request);

#endif /* FERRY_PORT_H */
