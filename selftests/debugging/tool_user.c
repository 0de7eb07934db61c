// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: tool_user [overrun|race]
 * A program for sanitizers.sh and valgrind.sh. It is correct unless an argument names a fault.
 */
#include "jobs.h"

#include <pthread.h>

#define OK(call) check(!(call), __LINE__)
#define BYTES 64

static void check(bool holds, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d failed\n", line);
	exit(2);
}

static void count(void *calls)
{
	++*(int *)calls;
}

/* Only the driver orders the two streams' callbacks, and those and this thread. */
static void call_back(aclrtStream streams[2], bool race)
{
	aclrtEvent event;
	int calls = 0;

	OK(aclrtCreateEvent(&event));
	for (int round = 1; round <= 10; round++) {
		OK(aclrtLaunchHostFunc(streams[0], count, &calls));
		OK(aclrtRecordEvent(event, streams[0]) || aclrtStreamWaitEvent(streams[1], event));
		OK(aclrtLaunchHostFunc(streams[1], count, &calls));
		if (race)
			calls++;
		OK(aclrtSynchronizeStream(streams[1]));
		OK(calls != 2 * round && !race);
	}
	OK(aclrtDestroyEvent(event));
}

/* Only the driver writes the bytes that this decides on. */
static void download(struct rank *rank, bool overrun)
{
	char *plain = malloc(overrun ? BYTES - 1 : BYTES), *pinned = malloc(BYTES);

	OK(aclrtMemset(rank->memory, BYTES, 7, BYTES));
	OK(aclrtMemcpy(plain, BYTES, rank->memory, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
	OK(hipHostRegister(pinned, BYTES, 0));
	OK(hipMemcpyAsync(pinned, rank->memory, BYTES, hipMemcpyDefault, NULL));
	OK(hipStreamSynchronize(NULL) || hipHostUnregister(pinned));
	OK(plain[0] != 7 || pinned[BYTES - 1] != 7);
	free(plain);
	free(pinned);
}

static void *synchronise(void *stream)
{
	OK(ferry_stream_synchronize(stream, -1));
	return NULL;
}

static void send_to_self(struct rank *rank)
{
	HcclSendRecvItem items[] = { item(rank, HCCL_SEND, 0, 8, 0),
				     item(rank, HCCL_RECV, 8, 8, 0) };
	pthread_t thread;

	OK(pthread_create(&thread, NULL, synchronise, rank->stream));
	OK(run_batch(rank, items, 2) || pthread_join(thread, NULL));
}

int main(int argc, char **argv)
{
	const char *fault = argc > 1 ? argv[1] : "";
	aclrtStream streams[2];
	struct rank rank;
	struct load load;

	OK(start_ranks(&rank, 1) || aclrtCreateStream(&streams[0]) ||
	   aclrtCreateStream(&streams[1]));
	call_back(streams, !strcmp(fault, "race"));
	download(&rank, !strcmp(fault, "overrun"));
	send_to_self(&rank);
	OK(start_load(&load) || finish_load(&load) || load.events[0].ret != LOAD_BYTES);
	hipFileBatchIODestroy(load.batch);
	OK(aclrtDestroyStream(streams[0]) || aclrtDestroyStream(streams[1]));
	OK(HcclCommDestroy(rank.comm) || aclrtDestroyStream(rank.stream) || aclrtFree(rank.memory));
	return 0;
}
