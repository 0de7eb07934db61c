// SPDX-License-Identifier: MIT
/* Waits in the driver. A wait is cut into slices if an observer wants to look in while it lasts. */
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"

struct request {
	unsigned long command;
	const char *name;
	void *args;
	__u64 *deadline; /* It points into the arguments. */
	shim_group_waiter *waiter; /* If this is set, it stands in for the ioctl. */
};

static int wait_once(const struct request *request, const struct shim_wait *wait)
{
	if (unlikely(request->waiter))
		return request->waiter(wait->group, request->args);
	return shim_ioctl(request->command, request->name, request->args);
}

/* This clock is a few milliseconds behind, but reading it does not touch the hardware. */
static uint64_t coarse_now(void)
{
	return shim_read_clock(CLOCK_MONOTONIC_COARSE);
}

/*
 * A collect whose time is up succeeds with the records that there are. If they are too few, this
 * keeps them, sets up the arguments for the rest, and returns true.
 */
static bool keep_collecting(struct ferry_queue_collect *args, struct shim_wait *wait)
{
	if (args->out_count >= args->minimum || shim_now() < args->deadline_ns)
		return false;
	wait->collected += args->out_count;
	args->records += args->out_count * sizeof(struct ferry_record);
	args->minimum -= args->out_count;
	args->capacity -= args->out_count;
	args->out_count = 0;
	return true;
}

static int wait_in_slices(const struct request *request, struct shim_wait *wait)
{
	bool collects = request->command == FERRY_IOCTL_QUEUE_COLLECT;
	uint64_t deadline = *request->deadline;
	bool idled = false;
	int err;

	do {
		wait->slice_start = coarse_now();
		*request->deadline = MIN(wait->slice_start + wait->slice_ns, deadline);
		err = wait_once(request, wait);
		if (err != -ETIME && (err || !collects || !keep_collecting(request->args, wait)))
			break;
		idled = true;
		err = shim_ask(wait_idle, wait) ?: err;
	} while ((!err || err == -ETIME) && *request->deadline != deadline);
	*request->deadline = deadline;
	if (idled)
		shim_tell(idling_ended);
	return err;
}

static SHIM_HOT int run_wait(const struct request *request, struct shim_wait *wait)
{
	int err;

	shim_tell(wait_beginning, wait);
	if (wait->slice_ns && *request->deadline)
		err = wait_in_slices(request, wait);
	else
		err = wait_once(request, wait);
	shim_tell(wait_ended, wait, err);
	return err;
}

#define WAIT(command, args, wait, waiter)                                                         \
	((args)->size = sizeof(*(args)),                                                          \
	 run_wait(&(struct request){ FERRY_IOCTL_##command, #command, args, &(args)->deadline_ns, \
				     waiter },                                                    \
		  wait))

int shim_wait_counter(struct ferry_counter_wait *args)
{
	struct shim_wait wait = { .awaited = "a notify or an event", .counter = args };

	return WAIT(COUNTER_WAIT, args, &wait, NULL);
}

int shim_wait_group(struct ferry_group_wait *args, const struct shim_group *group,
		    shim_group_waiter *waiter)
{
	struct shim_wait wait = { .awaited = "the other ranks to join", .group = group };

	return WAIT(GROUP_WAIT, args, &wait, waiter);
}

int shim_wait_queue(struct shim_stream *stream, struct ferry_queue_wait *args)
{
	return WAIT(QUEUE_WAIT, args, &(struct shim_wait){ .stream = stream }, NULL);
}

int shim_wait_records(struct shim_stream *stream, struct ferry_queue_collect *args)
{
	struct shim_wait wait = { .awaited = "a batch's events", .stream = stream };
	struct ferry_queue_collect rest = *args;
	int err = WAIT(QUEUE_COLLECT, &rest, &wait, NULL);

	/* Each record is delivered once, so those of earlier slices outweigh a later error. */
	args->out_count = wait.collected + rest.out_count;
	return wait.collected ? 0 : err;
}

void shim_host_polls(void)
{
	shim_tell(host_polling);
}
