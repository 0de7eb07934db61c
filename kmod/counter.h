/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counters: 64-bit values that queues and tasks signal and wait on.
 *
 * The counter that was created and each import of it are separate objects, called holders, that
 * point to one shared state. Counting them lets a wait fail with EOWNERDEAD when nobody else is
 * left to signal. The state's only lock is that of its waitlist.
 */
#ifndef FERRY_COUNTER_H
#define FERRY_COUNTER_H

#include <linux/wait.h>

#include "share.h"
#include "waitlist.h"

/* What the holders of one counter share. The last holder frees it. */
struct ferry_counter_state {
	/* WAIT operations park on @waiters, and tasks in the wait ioctl sleep on @host_waiters. */
	struct ferry_waitlist waiters;
	wait_queue_head_t host_waiters;
	/* Names the counter in a list of waits. */
	u64 id;
	struct rcu_head rcu;

	/* waiters.lock guards the rest. */
	u64 value;
	/* Zero, or the code with which a signal reported a failure to the waiters. */
	u32 status;
	unsigned int holders;
	/* The counter has been imported at some time, so a single holder has lost its peers. */
	bool imported;
};

/* One holder. Its queued signals have references to it, so it counts until they have run. */
struct ferry_counter {
	struct ferry_object object;
	struct ferry_counter_state *state;
	struct ferry_sharing sharing;
};

static inline struct ferry_counter *to_counter(struct ferry_object *object)
{
	return container_of(object, struct ferry_counter, object);
}

/* Return true if @word, the present value of a counter or buffer word, ends a wait for @value. */
static inline bool ferry_wait_satisfied(enum ferry_wait_mode mode, u64 word, u64 value)
{
	switch (mode) {
	case FERRY_WAIT_GEQ:
		return (s64)(word - value) >= 0;
	case FERRY_WAIT_EQ:
		return word == value;
	case FERRY_WAIT_AND:
		return word & value;
	default:
		return ~(word | value);
	}
}

/* Return a new holder of @source's counter, with one reference, or an ERR_PTR(). May sleep. */
struct ferry_counter *ferry_counter_import(struct ferry_counter *source);

/*
 * Record that an import has reached user space. From then on, waits fail once a single holder is
 * left. An import whose ioctl failed is never confirmed, so it fails no waits.
 */
void ferry_counter_confirm_import(struct ferry_counter *import);

/*
 * Change the counter as enum ferry_signal_mode describes, finish the waits that this ends, and
 * return the value from before. The caller holds no waitlist's lock.
 */
u64 ferry_counter_signal(struct ferry_counter *counter, enum ferry_signal_mode mode, u64 value,
			 u32 status);

/*
 * Take over the WAIT in @request, and finish it when its wait is over, which may be at once. The
 * caller holds no waitlist's lock.
 */
void ferry_counter_await(struct ferry_counter *counter, struct ferry_request *request);

int ferry_ioctl_counter_create(struct ferry_call *call);
int ferry_ioctl_counter_signal(struct ferry_call *call);
int ferry_ioctl_counter_wait(struct ferry_call *call);

#endif /* FERRY_COUNTER_H */
