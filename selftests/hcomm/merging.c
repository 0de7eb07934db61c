// SPDX-License-Identifier: GPL-2.0-only
/* A batch merges adjacent copies, and they still act and count as the separate calls do. */
#include "helpers.h"
#include "ioctls.h"
#include "party.h"

#define BYTES ((size_t)4096)
#define BLOCKS 100

/* A test that counts operations runs without the aids that a stage of the gate may have set. */
static void unset_aids(void)
{
	unsetenv("FERRY_SCHEDULE");
	unsetenv("FERRY_TRACE");
	unsetenv("FERRY_CHECK");
}

#define COUNTING_TEST(name, product, count)                          \
	static void name##_rank(struct party *rank);                 \
	TEST(name)                                                   \
	{                                                            \
		unset_aids();                                        \
		run_parties(product, PROCESSES, count, name##_rank); \
	}                                                            \
	static void name##_rank(struct party *rank)

/* Makes the calls in a batch and waits for it. The driver must have been given so many copies. */
#define TAKES(copies, ...)                       \
	do {                                     \
		copies_submitted = 0;            \
		BATCH(__VA_ARGS__);              \
		finish(rank);                    \
		GIVES(copies_submitted, copies); \
	} while (0)

static void copy(const struct party *rank, char *dst, const char *src, size_t bytes)
{
	OK(HcommLocalCopyOnThread(rank->thread, dst, src, bytes));
}

static void copy_blocks(const struct party *rank, char *dst, const char *src, size_t bytes)
{
	for (size_t at = 0; at < BLOCKS * bytes; at += bytes)
		copy(rank, dst + at, src + at, bytes);
}

static ChannelHandle channel_to_itself(const struct party *rank, CommProtocol protocol,
				       char **window)
{
	HcclChannelDesc desc = channel_to(rank->id);
	ChannelHandle channel;
	uint64_t size;

	desc.channelProtocol = protocol;
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, &desc, 1, &channel));
	OK(HcclChannelGetHcclBuffer(rank->comm, channel, (void **)window, &size));
	return channel;
}

static void write_and_read_back(const struct party *rank)
{
	char *src = device_pattern(BLOCKS * BYTES, 5), *back = device_memory(BLOCKS * BYTES, 0);
	ChannelHandle channel = rank->channels[1];
	struct ferry_stats before, after;
	struct ferry_tag_stats stats;

	OK(ferry_get_stats(&before));
	copies_submitted = 0;
	OK(HcommBatchModeStart("run"));
	for (size_t at = 0; at < BLOCKS * BYTES; at += BYTES)
		OK(HcommWriteOnThread(rank->thread, channel, rank->remote[1] + at, src + at,
				      BYTES));
	OK(HcommChannelNotifyRecordOnThread(rank->thread, channel, 0));
	for (size_t at = 0; at < BLOCKS * BYTES; at += BYTES)
		OK(HcommReadOnThread(rank->thread, channel, back + at, rank->remote[1] + at,
				     BYTES));
	OK(HcommBatchModeEnd("run"));
	finish(rank);
	GIVES(copies_submitted, 2);
	OK(ferry_get_stats(&after));
	MUST(holds_pattern(back, BLOCKS * BYTES, 5));

	GIVES(after.out_link_ops[FERRY_LINK_SIO] - before.out_link_ops[FERRY_LINK_SIO], 2 * BLOCKS);
	GIVES(after.out_link_bytes[FERRY_LINK_SIO] - before.out_link_bytes[FERRY_LINK_SIO],
	      2 * BLOCKS * BYTES);
	OK(ferry_tag_get_stats("run", &stats));
	GIVES(stats.operations, 2 * BLOCKS + 1);
	GIVES(stats.bytes, 2 * BLOCKS * BYTES);
}

COUNTING_TEST(a_run_is_one_operation_but_counts_as_its_calls, "a3", 2)
{
	connect_ranks(rank);
	meet_all();
	if (rank->id == 0) {
		write_and_read_back(rank);
		return;
	}
	OK(HcommChannelNotifyWaitOnThread(rank->thread, rank->channels[0], 0, PATIENCE));
	finish(rank);
	MUST(holds_pattern(rank->staging, BLOCKS * BYTES, 5));
	MUST(holds(rank->staging + BLOCKS * BYTES, 0, BYTES));
}

COUNTING_TEST(only_a_copy_that_continues_the_last_in_every_way_is_merged, "350", 1)
{
	char *src = device_memory(4 * BYTES, 1), *other = device_memory(4 * BYTES, 2), *window;
	ChannelHandle roce = channel_to_itself(rank, COMM_PROTOCOL_ROCE, &window);
	ChannelHandle pcie = channel_to_itself(rank, COMM_PROTOCOL_PCIE, &window);
	ThreadHandle thread = rank->thread;
	char *dst = rank->staging;

	TAKES(1, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES, src + BYTES, BYTES));
	TAKES(2, copy(rank, dst + BYTES, src + BYTES, BYTES), copy(rank, dst, src, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES + 1, src + BYTES, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES - 1, src + BYTES, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES, src + BYTES - 1, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES, src + BYTES, 8));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, dst + BYTES, other + BYTES, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES), copy(rank, other + BYTES, src + BYTES, BYTES));
	TAKES(2, copy(rank, dst, src, BYTES),
	      OK(HcommThreadNotifyRecordOnThread(thread, thread, 0)),
	      copy(rank, dst + BYTES, src + BYTES, BYTES),
	      OK(HcommThreadNotifyWaitOnThread(thread, 0, PATIENCE)));
	TAKES(2, OK(HcommWriteOnThread(thread, roce, window, src, BYTES)),
	      OK(HcommWriteOnThread(thread, pcie, window + BYTES, src + BYTES, BYTES)));

	fill(dst, 4, 3 * BYTES);
	TAKES(2, copy(rank, dst, src, BYTES),
	      OK(HcommLocalReduceOnThread(thread, dst + BYTES, src + BYTES, BYTES,
					  HCOMM_DATA_TYPE_INT8, HCOMM_REDUCE_SUM)),
	      copy(rank, dst + 2 * BYTES, src + 2 * BYTES, BYTES));
	MUST(holds(dst, 1, BYTES) && holds(dst + BYTES, 5, BYTES) &&
	     holds(dst + 2 * BYTES, 1, BYTES));
}

/* Each call reads what the one before it wrote, so the first block spreads over all. */
COUNTING_TEST(copies_within_one_buffer_are_not_merged, "a3", 1)
{
	fill(rank->staging, 7, BYTES);
	TAKES(BLOCKS, copy_blocks(rank, rank->staging + BYTES, rank->staging, BYTES));
	MUST(holds(rank->staging, 7, (BLOCKS + 1) * BYTES));
}

static void spread_through_window(const struct party *rank, ChannelHandle channel, char *window)
{
	for (size_t at = 0; at < BLOCKS * 8; at += 8)
		OK(HcommWriteOnThread(rank->thread, channel, window + at + 8, rank->staging + at,
				      8));
}

/* The library cannot tell that the window and the source are the same pages. */
COUNTING_TEST(merged_writes_land_one_after_another, "350", 1)
{
	char *window;
	ChannelHandle channel = channel_to_itself(rank, COMM_PROTOCOL_HCCS, &window);

	fill(rank->staging, 7, 8);
	TAKES(1, spread_through_window(rank, channel, window));
	MUST(holds(rank->staging, 7, (BLOCKS + 1) * 8));
}

#define MODEL_BYTES 4096

/* Two of the three ranges are the same memory, which the second reaches through a window. */
SOLO_TEST(random_runs_leave_what_their_calls_would, "350")
{
	char model[2][MODEL_BYTES], seen[MODEL_BYTES], *window;
	char *memory[] = { device_memory(MODEL_BYTES, 0), rank->staging };
	ChannelHandle channel = channel_to_itself(rank, COMM_PROTOCOL_HCCS, &window);
	unsigned int seed = strtoul(getenv("FERRY_SEED") ?: "1", NULL, 0);

	for (int i = 0; i < 2; i++) {
		pattern_fill(model[i], MODEL_BYTES, 77777 * i);
		upload(memory[i], model[i], MODEL_BYTES);
	}
	OK(HcommBatchModeStart(NULL));
	for (int run = 0; run < 100; run++) {
		int to = rand_r(&seed) % 3, from = rand_r(&seed) % 2;
		size_t bytes = 1 + rand_r(&seed) % 64, calls = 1 + rand_r(&seed) % 8;
		size_t src = 1024 + rand_r(&seed) % 1024, gap = bytes + rand_r(&seed) % 128;
		size_t dst = rand_r(&seed) % 2 ? src + gap : src - gap;

		for (; calls--; dst += bytes, src += bytes) {
			memcpy(model[!!to] + dst, model[from] + src, bytes);
			if (to == 2)
				OK(HcommWrite(rank->thread, channel, window + dst,
					      memory[from] + src, bytes));
			else
				copy(rank, memory[to] + dst, memory[from] + src, bytes);
		}
	}
	OK(HcommBatchModeEnd(NULL));
	finish(rank);
	for (int i = 0; i < 2; i++) {
		download(seen, memory[i], MODEL_BYTES);
		MUST(!memcmp(seen, model[i], MODEL_BYTES));
	}
}

COUNTING_TEST(a_failure_names_the_first_call_of_its_run, "a3", 1)
{
	char *src = device_memory(BLOCKS * BYTES, 1), *gone = device_memory(BLOCKS * BYTES, 2);

	OK(HcommBatchModeStart(NULL));
	copy_blocks(rank, rank->staging, src, BYTES);
	copy_blocks(rank, rank->staging, gone, BYTES);
	OK(aclrtFree(gone));
	FAILS(HcommBatchModeEnd(NULL), HCCL_E_PARA, "HcommLocalCopyOnThread item 100 is refused");

	OK(HcommBatchModeStart(NULL));
	copy_blocks(rank, rank->staging, src, BYTES);
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, 1));
	OK(HcommBatchModeEnd(NULL));
	SYNC_FAILS(rank, "HcommThreadNotifyWaitOnThread item 100");
}

COUNTING_TEST(a_run_that_a_full_queue_refused_can_be_followed_by_more, "a3", 1)
{
	char *src = device_pattern(3 * BLOCKS * 8, 5);
	struct ferry_tag_stats stats;

	OK(HcommBatchModeStart("full"));
	copy_blocks(rank, rank->staging, src, 8);
	intercept_ioctl(FERRY_IOCTL_QUEUE_SUBMIT, ENOSPC);
	GIVES(HcommBatchModeEnd("full"), HCCL_E_AGAIN);
	copy_blocks(rank, rank->staging + BLOCKS * 8, src + BLOCKS * 8, 16);
	OK(HcommBatchModeEnd("full"));
	finish(rank);
	MUST(holds_pattern(rank->staging, 3 * BLOCKS * 8, 5));
	OK(ferry_tag_get_stats("full", &stats));
	GIVES(stats.operations, 2 * BLOCKS);
}

static void expect_every_call(struct party *rank)
{
	char *src = device_pattern(BLOCKS * 8, 5);

	TAKES(BLOCKS, copy_blocks(rank, rank->staging, src, 8));
	MUST(holds_pattern(rank->staging, BLOCKS * 8, 5));
	OK(aclrtFree(src));
}

TEST(debugging_aids_see_every_call)
{
	static const char *const aids[][2] = {
		{ "FERRY_TRACE", "merging.json" },
		{ "FERRY_CHECK", "1" },
		{ "FERRY_SCHEDULE", "late" },
		{ "FERRY_FAULT", "link.roce=down" },
	};

	unset_aids();
	ASSERT_EQ(0, chdir(getenv("FERRY_SCRATCH")));
	for (size_t i = 0; i < ARRAY_SIZE(aids); i++) {
		setenv(aids[i][0], aids[i][1], 1);
		run_on_product("a3", expect_every_call);
		unsetenv(aids[i][0]);
	}
}

COUNTING_TEST(so_does_an_impaired_link, "a3", 1)
{
	char *src = device_memory(BLOCKS * 8, 1);

	TAKES(BLOCKS, copy_blocks(rank, rank->staging, src, 8),
	      OK(ferry_link_impair(FERRY_LINK_ROCE, 0, 1000)));
}

TEST_HARNESS_MAIN
