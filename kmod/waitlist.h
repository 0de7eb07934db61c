/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Waitlists, on which requests are parked until something happens.
 *
 * Whoever takes a request off its list, under the list's lock, owns it. That settles every race
 * between an event, a timeout and a cancellation. ferry_park() and ferry_unpark() are in
 * request.h, because they need the request's layout.
 *
 * No waitlist's lock nests inside another's. Requests also finish in interrupts, so the lock is
 * taken with interrupts off; only a FIFO's, which no interrupt takes, may leave them on.
 */
#ifndef FERRY_WAITLIST_H
#define FERRY_WAITLIST_H

#include <linux/list.h>
#include <linux/spinlock.h>

struct ferry_request;

/*
 * The struct that contains a waitlist must be freed only after an RCU grace period, because
 * ferry_withdraw_if() reaches the list through a request that may be leaving it.
 */
struct ferry_waitlist {
	spinlock_t lock; /* guards the list, and the state that its requests wait for */
	struct list_head requests;
	unsigned int count;
};

void ferry_waitlist_init(struct ferry_waitlist *list);

/*
 * If @request is parked, call @inspect on it under its list's lock. If that returns true, take
 * the request off the list and return true; the caller then owns it. The caller keeps the
 * request's batch alive, and holds no waitlist's lock.
 */
bool ferry_withdraw_if(struct ferry_request *request,
		       bool (*inspect)(struct ferry_request *request, void *data), void *data);

#endif /* FERRY_WAITLIST_H */
