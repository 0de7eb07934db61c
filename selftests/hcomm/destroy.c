// SPDX-License-Identifier: GPL-2.0-only
/* What HcclCommDestroy does with the resources and the work of a custom operator. */
#include "helpers.h"
#include "resources.h"

SOLO_TEST(destroy_spares_memory_that_took_the_staging_buffers_place, "a3")
{
	struct capture capture;
	char *mine;

	OK(aclrtFree(rank->staging));
	mine = device_memory(STAGING_BYTES, 5);
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	MUST(strstr(capture_end(&capture), "belongs to a communicator"));
	MUST(holds(mine, 5, STAGING_BYTES));
}

static void destroy_a_busy_communicator(struct party *rank)
{
	struct capture capture;
	struct gate gate;
	void *context;

	OK(HcclEngineCtxCreate(rank->comm, "op", COMM_ENGINE_AICPU, BYTES, &context));
	OK(gate_close(&gate, rank->stream));
	OK(aclrtMemcpyAsync(context, BYTES, rank->staging, BYTES, ACL_MEMCPY_DEVICE_TO_DEVICE,
			    rank->stream));
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	GIVES(count_occurrences(capture_end(&capture), "freed while queued work"), 2);
	gate_open(&gate);
	finish(rank);
	MUST(aclrtFree(context) && aclrtFree(rank->staging));
}

TEST(a_strict_destroy_warns_of_busy_memory_and_frees_it)
{
	setenv("FERRY_STRICT", "1", 1);
	run_on_product("a3", destroy_a_busy_communicator);
}

SOLO_TEST(destroy_finishes_work_that_moves_and_cancels_the_rest, "a3")
{
	const size_t bytes = 8 << 20;
	char *dst = device_memory(bytes, 0), *src = device_memory(bytes, 6);
	struct capture capture;

	BATCH(OK(HcommLocalCopyOnThread(new_thread(rank), dst, src, bytes)),
	      OK(HcommThreadNotifyWaitOnThread(new_thread(rank), 0, 0)));
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	MUST(strstr(capture_end(&capture), "destroyed while its work waits"));
	MUST(holds(dst, 6, bytes));
}

/* The one write takes longer than work may stand still. */
ONE_TEST(destroy_finishes_a_slow_transfer, "350", PROCESSES, 2)
{
	connect_ranks(rank);
	if (rank->id == 0) {
		for (int link = FERRY_LINK_SIO; link < FERRY_LINKS; link++)
			OK(ferry_link_impair(link, 0, BYTES / 4));
		OK(HcommWriteOnThread(new_thread(rank), rank->channels[1], rank->remote[1],
				      device_memory(BYTES, 6), BYTES));
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
	}
	meet_all();
	MUST(rank->id == 0 || holds(rank->staging, 6, BYTES));
}

static void use_everything(void)
{
	struct party party = { .count = 1 };
	HcclChannelDesc desc = channel_to(0);
	ChannelHandle channel;
	HcclMemHandle handle;
	int32_t device = 0;
	char host[BYTES];
	void *context;

	OK(HcclCommInitAll(1, &device, &party.comm));
	party.thread = new_thread(&party);
	OK(register_memory(&party, "host", COMM_MEM_TYPE_HOST, host, &handle));
	desc.memHandles = &handle;
	desc.memHandleNum = 1;
	OK(HcclChannelAcquire(party.comm, COMM_ENGINE_CPU, &desc, 1, &channel));
	OK(HcclEngineCtxCreate(party.comm, "op", COMM_ENGINE_AICPU, 8, &context));
	BATCH(OK(HcommThreadNotifyRecordOnThread(party.thread, party.thread, 0)));
	OK(HcclCommDestroy(party.comm));
}

/* The driver's count leaves out the caller's own objects, so rank 1 takes it for rank 0. */
ONE_TEST(destroy_leaves_nothing_behind, "350", BARE, 2)
{
	struct ferry_stats before, after;
	double deadline = seconds() + PATIENCE;
	size_t mappings;

	/* The first fill makes a queue that the library keeps. */
	device_memory(BYTES, 0);
	mappings = count_mappings();
	meet_all();
	OK(ferry_get_stats(&before));
	meet_all();
	if (rank->id == 0)
		use_everything();
	GIVES(count_mappings(), mappings);
	meet_all();
	if (rank->id == 0)
		return;
	/* The driver leaves some releases to a worker. */
	do
		OK(ferry_get_stats(&after));
	while (after.out_objects > before.out_objects && seconds() < deadline);
	MUST(after.out_objects <= before.out_objects);
}

TEST_HARNESS_MAIN
