// SPDX-License-Identifier: GPL-2.0-only
/* HcommBatchModeStart and HcommBatchModeEnd. */
#include <pthread.h>

#include "helpers.h"
#include "ioctls.h"
#include "party.h"

#define BYTES 256

/* Starts a batch that holds one copy, and returns its target, which is zero until then. */
static char *hold_copy(const struct party *rank, const char *tag)
{
	char *dst = device_memory(BYTES, 0), *src = device_memory(BYTES, 7);

	OK(HcommBatchModeStart(tag));
	OK(HcommLocalCopy(rank->thread, dst, src, BYTES));
	return dst;
}

static void expect_after_sync(const struct party *rank, const char *memory, uint8_t byte)
{
	finish(rank);
	MUST(holds(memory, byte, BYTES));
}

static void expect_stats(const char *tag, uint64_t runs, uint64_t operations, uint64_t bytes)
{
	struct ferry_tag_stats stats;

	OK(ferry_tag_get_stats(tag, &stats));
	GIVES(stats.runs, runs);
	GIVES(stats.operations, operations);
	GIVES(stats.bytes, bytes);
}

static void in_another_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, function, argument));
	OK(pthread_join(thread, NULL));
}

static void held_until_end(struct party *rank)
{
	char *dst = hold_copy(rank, "");

	OK(aclrtSynchronizeDevice());
	expect_after_sync(rank, dst, 0);
	OK(HcommBatchModeEnd(""));
	expect_after_sync(rank, dst, 7);
}

TEST(nothing_is_visible_before_end)
{
	run_on_product("350", held_until_end);
	run_on_product("a3", held_until_end);
	run_on_product("a2", held_until_end);
	run_on_product("a2-box16", held_until_end);
}

static void start_is_refused(struct party *rank)
{
	FAILS(HcommBatchModeStart("x"), HCCL_E_NOT_SUPPORT, getenv("FERRY_PRODUCT"));
	GIVES(HcommLocalCopy(rank->thread, rank->staging, rank->staging + BYTES, BYTES),
	      HCCL_E_NOT_SUPPORT);
	OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
}

TEST(three_products_have_no_batch_mode)
{
	run_on_product("200i-a2", start_is_refused);
	run_on_product("inference", start_is_refused);
	run_on_product("training", start_is_refused);
}

static void needs_a_batch(struct party *rank)
{
	char *src = device_memory(BYTES, 7);

	FAILS(HcommLocalCopyOnThread(rank->thread, rank->staging, src, BYTES), HCCL_E_NOT_SUPPORT,
	      "a transfer outside a batch is not supported",
	      "between HcommBatchModeStart and HcommBatchModeEnd");
	GIVES(HcommLocalReduceOnThread(rank->thread, rank->staging, src, BYTES,
				       HCOMM_DATA_TYPE_INT8, HCOMM_REDUCE_SUM),
	      HCCL_E_NOT_SUPPORT);
	OK(HcommThreadNotifyRecordOnThread(new_thread(rank), rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	BATCH();
	expect_after_sync(rank, rank->staging, 0);
}

TEST(other_products_transfer_only_in_a_batch)
{
	run_on_product("a3", needs_a_batch);
	run_on_product("a2", needs_a_batch);
	run_on_product("a2-box16", needs_a_batch);
}

SOLO_TEST(the_350_has_immediate_mode, "350")
{
	OK(HcommLocalCopyOnThread(rank->thread, rank->staging, device_memory(BYTES, 7), BYTES));
	expect_after_sync(rank, rank->staging, 7);
}

SOLO_TEST(data_is_read_when_the_batch_runs, "a3")
{
	char *src = device_memory(BYTES, 1);

	BATCH(OK(HcommLocalCopy(rank->thread, rank->staging, src, BYTES)), fill(src, 2, BYTES));
	expect_after_sync(rank, rank->staging, 2);
}

static void count_ioctls(struct party *rank)
{
	ThreadHandle threads[] = { rank->thread, new_thread(rank), new_thread(rank) };
	char *src = device_memory(BYTES, 7);

	ioctls = 0;
	OK(HcommBatchModeStart("counted"));
	for (int i = 0; i < 600; i++)
		OK(HcommLocalCopy(threads[i % 3], rank->staging + i * BYTES, src, BYTES));
	GIVES(ioctls, 0);
	OK(HcommBatchModeEnd("counted"));
	GIVES(ioctls, 3);
	BATCH();
	GIVES(ioctls, 3);
}

TEST(end_makes_one_ioctl_for_each_thread)
{
	unsetenv("FERRY_SCHEDULE");
	run_on_product("a3", count_ioctls);
}

static void call_on_a_full_queue(struct party *rank)
{
	intercept_ioctl(FERRY_IOCTL_QUEUE_SUBMIT, ENOSPC);
	FAILS(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0), HCCL_E_UNAVAIL,
	      "over its limit");
}

TEST(a_full_queue_refuses_a_call_outside_a_batch)
{
	unsetenv("FERRY_SCHEDULE");
	run_on_product("a3", call_on_a_full_queue);
}

static void end_on_a_full_queue(struct party *rank)
{
	ThreadHandle other = new_thread(rank);
	char *src = device_memory(BYTES, 9), *dst = hold_copy(rank, "full");

	OK(HcommLocalCopy(other, rank->staging, src, BYTES));
	intercept_ioctl(FERRY_IOCTL_QUEUE_SUBMIT, ENOSPC);
	FAILS(HcommBatchModeEnd("full"), HCCL_E_AGAIN, "batch \"full\" stays open");
	OK(HcommThreadJoin(other, PATIENCE));
	expect_after_sync(rank, rank->staging, 9);
	expect_after_sync(rank, dst, 0);

	fill(rank->staging, 0, BYTES);
	OK(HcommBatchModeEnd("full"));
	OK(HcommThreadJoin(other, PATIENCE));
	expect_after_sync(rank, rank->staging, 0);
	expect_after_sync(rank, dst, 7);
	expect_stats("full", 1, 2, 2 * BYTES);
}

TEST(a_full_queue_keeps_its_share_for_the_next_end)
{
	unsetenv("FERRY_SCHEDULE");
	run_on_product("350", end_on_a_full_queue);
}

SOLO_TEST(end_does_not_wait, "a3")
{
	char *src = device_memory(BYTES, 7);

	BATCH(OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, 0)),
	      OK(HcommLocalCopy(rank->thread, rank->staging, src, BYTES)));
	MUST(is_held(rank->stream));
	MUST(holds(rank->staging, 0, BYTES));
	BATCH(OK(HcommThreadNotifyRecordOnThread(new_thread(rank), rank->thread, 0)));
	expect_after_sync(rank, rank->staging, 7);
}

SOLO_TEST(order_is_per_thread, "a3")
{
	char *first = device_memory(BYTES, 7), *second = device_memory(BYTES, 0);
	ThreadHandle other = new_thread(rank);

	OK(HcommBatchModeStart(NULL));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 1, PATIENCE));
	OK(HcommLocalCopy(rank->thread, rank->staging, second, BYTES));
	OK(HcommLocalCopy(other, second, first, BYTES));
	OK(HcommThreadNotifyRecordOnThread(other, rank->thread, 1));
	OK(HcommBatchModeEnd(NULL));
	expect_after_sync(rank, rank->staging, 7);
}

static void a_million_calls(struct party *rank)
{
	const int32_t calls = 1 << 20, one = 1;
	int32_t sum;

	upload(rank->staging + 4, &one, sizeof(one));
	OK(HcommBatchModeStart("large"));
	for (int32_t i = 1; i < calls; i++)
		OK(HcommLocalReduceOnThread(rank->thread, rank->staging, rank->staging + 4, 1,
					    HCOMM_DATA_TYPE_INT32, HCOMM_REDUCE_SUM));
	OK(HcommLocalCopy(rank->thread, rank->staging + 8, rank->staging, sizeof(sum)));
	OK(HcommBatchModeEnd("large"));
	finish(rank);
	download(&sum, rank->staging + 8, sizeof(sum));
	GIVES(sum, calls - 1);
	expect_stats("large", 1, calls, calls * sizeof(sum));
}

SLOW_TEST(a_batch_holds_a_million_calls)
{
	run_on_product("a3", a_million_calls);
}

SOLO_TEST(a_refused_call_leaves_the_batch_as_it_was, "a3")
{
	char *dst = hold_copy(rank, "refusals");

	FAILS(HcommLocalCopy(rank->thread, dst, rank->staging, BYTES + 1), HCCL_E_PARA,
	      "in batch \"refusals\"");
	FAILS(HcommLocalCopy(rank->thread, NULL, dst, 1), HCCL_E_PTR, "dst is NULL");
	FAILS(HcommThreadNotifyWaitOnThread(rank->thread, NOTIFIES, 0), HCCL_E_PTR, "no notify 4");
	OK(HcommLocalCopy(rank->thread, rank->staging, dst, BYTES));
	OK(HcommBatchModeEnd("refusals"));
	expect_after_sync(rank, rank->staging, 7);
	expect_stats("refusals", 1, 2, 2 * BYTES);
}

static void *copy_twice(void *argument)
{
	struct party *rank = argument;

	OK(HcommLocalCopy(rank->thread, rank->staging, rank->staging + BYTES, BYTES));
	BATCH(OK(HcommLocalCopy(rank->thread, rank->staging + 2 * BYTES, rank->staging, BYTES)));
	return NULL;
}

SOLO_TEST(other_threads_are_unaffected, "350")
{
	char *dst = hold_copy(rank, "mine");

	fill(rank->staging + BYTES, 9, BYTES);
	in_another_thread(copy_twice, rank);
	expect_after_sync(rank, rank->staging + 2 * BYTES, 9);
	expect_after_sync(rank, dst, 0);
	OK(HcommBatchModeEnd("mine"));
	expect_after_sync(rank, dst, 7);
}

SOLO_TEST(null_and_empty_tags_are_one_temporary_batch, "a3")
{
	struct ferry_tag_stats stats;
	char *dst = hold_copy(rank, NULL);

	OK(HcommBatchModeEnd(""));
	expect_after_sync(rank, dst, 7);
	OK(HcommBatchModeStart(""));
	OK(HcommBatchModeEnd(NULL));
	FAILS(ferry_tag_get_stats("", &stats), -ENOENT, "temporary");
	FAILS(ferry_tag_forget(NULL), -ENOENT, "temporary");
}

SOLO_TEST(a_tag_counts_runs_and_never_replays, "a3")
{
	struct ferry_tag_stats stats;
	char tag[] = "step", *first = hold_copy(rank, tag), *second;

	tag[0] = '?';
	FAILS(ferry_tag_forget("step"), -EBUSY, "is open");
	OK(HcommBatchModeEnd("step"));
	expect_after_sync(rank, first, 7);
	expect_stats("step", 1, 1, BYTES);

	fill(first, 0, BYTES);
	second = hold_copy(rank, "step");
	OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0));
	OK(HcommBatchModeEnd("step"));
	expect_after_sync(rank, second, 7);
	expect_after_sync(rank, first, 0);
	expect_stats("step", 2, 3, 2 * BYTES);

	OK(ferry_tag_forget("step"));
	FAILS(ferry_tag_get_stats("step", &stats), -ENOENT, "\"step\"");
	OK(HcommBatchModeStart("step"));
	OK(HcommBatchModeEnd("step"));
	expect_stats("step", 1, 0, 0);
}

TEST(the_oldest_of_too_many_tags_goes)
{
	struct ferry_tag_stats stats;
	char tag[16];

	for (int i = 0; i <= FERRY_MAX_TAGS; i++) {
		MUST(sprintf_s(tag, sizeof(tag), "%d", i) > 0);
		OK(HcommBatchModeStart(tag));
		OK(HcommBatchModeEnd(tag));
	}
	GIVES(ferry_tag_get_stats("0", &stats), -ENOENT);
	expect_stats("1", 1, 0, 0);
}

SOLO_TEST(a_later_failure_names_the_tag_and_the_call, "a3")
{
	char *dst = hold_copy(rank, "layer 7");

	OK(HcommThreadNotifyWaitOnThread(rank->thread, 2, 1));
	OK(HcommLocalCopy(rank->thread, rank->staging, dst, BYTES));
	OK(HcommBatchModeEnd("layer 7"));
	SYNC_FAILS(
		rank,
		"batch \"layer 7\": HcommThreadNotifyWaitOnThread item 1: EI0002: notify 2 of Thread");
	expect_after_sync(rank, dst, 7);
	expect_after_sync(rank, rank->staging, 0);
}

static void *end_elsewhere(void *unused)
{
	FAILS(HcommBatchModeEnd("theirs"), HCCL_E_PARA, "batch \"outer\" is open on thread",
	      "\"theirs\"");
	GIVES(HcommBatchModeEnd("outer"), HCCL_E_PARA);
	return NULL;
}

SOLO_TEST(start_and_end_must_pair, "a3")
{
	char *dst;

	FAILS(HcommBatchModeEnd("never"), HCCL_E_PARA,
	      "\"never\" cannot end, as no batch was started");
	dst = hold_copy(rank, "outer");
	FAILS(HcommBatchModeStart("inner"), HCCL_E_PARA,
	      "\"inner\" cannot start inside batch \"outer\"");
	FAILS(HcommBatchModeEnd("other"), HCCL_E_PARA,
	      "\"other\" cannot end, as the open batch is \"outer\"");
	GIVES(HcommBatchModeEnd(NULL), HCCL_E_PARA);
	in_another_thread(end_elsewhere, NULL);
	expect_after_sync(rank, dst, 0);
	OK(HcommBatchModeEnd("outer"));
	expect_after_sync(rank, dst, 7);
	GIVES(HcommBatchModeEnd("outer"), HCCL_E_PARA);
}

static void *forget_to_end(void *argument)
{
	struct party *rank = argument;

	OK(HcommBatchModeStart("forgotten"));
	OK(HcommLocalCopy(rank->thread, rank->staging, rank->staging + BYTES, BYTES));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0));
	return NULL;
}

SOLO_TEST(a_thread_that_exits_with_an_open_batch_is_reported, "a3")
{
	struct capture capture;

	fill(rank->staging + BYTES, 9, BYTES);
	capture_begin(&capture);
	in_another_thread(forget_to_end, rank);
	MUST(strstr(capture_end(&capture), "batch \"forgotten\" is still open, so its 2 held"));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	SYNC_FAILS(rank, "was dropped");
	expect_after_sync(rank, rank->staging, 0);
}

TEST(so_is_the_main_thread_but_not_its_forked_child)
{
	struct capture capture;
	const char *said;
	int status;

	capture_begin(&capture);
	OK(HcommBatchModeStart("parent"));
	fflush(stdout);
	if (!fork())
		exit(HcommBatchModeStart("child"));
	MUST(wait(&status) > 0 && status == 0);
	OK(HcommBatchModeEnd("parent"));
	said = capture_end(&capture);
	EXPECT_CONTAINS(said, "exits while batch \"child\" is still open");
	MUST(!strstr(said, "parent"));
}

static void freed_before_end(struct party *rank)
{
	char *dst = hold_copy(rank, "freed"), *gone = device_memory(BYTES, 1);
	ThreadHandle other = new_thread(rank);

	OK(HcommLocalCopy(other, rank->staging, gone, BYTES));
	OK(HcommThreadNotifyRecordOnThread(other, rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	OK(aclrtFree(gone));
	/* A schedule that holds submits leaves the error to the synchronise. */
	if (getenv("FERRY_SCHEDULE"))
		OK(HcommBatchModeEnd("freed"));
	else
		FAILS(HcommBatchModeEnd("freed"), HCCL_E_PARA, "HcommLocalCopyOnThread item 1",
		      "batch \"freed\"");
	SYNC_FAILS(rank, "batch \"freed\"", "was dropped");
	expect_after_sync(rank, dst, 7);
	expect_after_sync(rank, rank->staging, 0);
	BATCH();
}

TEST(memory_freed_before_end_fails_that_thread_and_its_waiters)
{
	unsetenv("FERRY_SCHEDULE");
	run_on_product("a3", freed_before_end);
	setenv("FERRY_SCHEDULE", "late", 1);
	run_on_product("a3", freed_before_end);
}

SOLO_TEST(a_thread_freed_before_end_loses_only_its_own_work, "a3")
{
	char *dst = hold_copy(rank, "stale"), *src = device_memory(BYTES, 9);
	uint32_t notifies = 0;
	ThreadHandle gone;

	OK(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 1, &notifies, &gone));
	OK(HcommLocalCopy(gone, rank->staging, src, BYTES));
	OK(HcommThreadFree(&gone, 1));
	FAILS(HcommBatchModeEnd("stale"), HCCL_E_PARA, "none of the work of batch \"stale\"");
	expect_after_sync(rank, dst, 7);
	expect_after_sync(rank, rank->staging, 0);
	expect_stats("stale", 1, 1, BYTES);
}

SOLO_TEST(memory_may_be_freed_once_a_notify_says_that_its_work_is_done, "a3")
{
	char *done = device_memory(BYTES, 7), *pending = device_memory(BYTES, 8);
	ThreadHandle helper = new_thread(rank);
	struct capture capture;

	OK(HcommBatchModeStart(NULL));
	OK(HcommLocalCopy(helper, rank->staging, done, BYTES));
	OK(HcommThreadNotifyRecordOnThread(helper, rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(helper, 0, PATIENCE));
	OK(HcommLocalCopy(helper, rank->staging, pending, BYTES));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	OK(HcommBatchModeEnd(NULL));
	expect_after_sync(rank, rank->staging, 7);

	capture_begin(&capture);
	OK(aclrtFree(done));
	MUST(!*capture_end(&capture));
	capture_begin(&capture);
	OK(aclrtFree(pending));
	MUST(strstr(capture_end(&capture), "freed while queued work"));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, helper, 0));
}

SOLO_TEST(join_works_inside_an_open_batch, "350")
{
	ThreadHandle thread = new_thread(rank);
	char *src = device_memory(BYTES, 7);

	BATCH(OK(HcommLocalCopy(thread, rank->staging, src, BYTES)));
	OK(HcommBatchModeStart(NULL));
	OK(HcommLocalCopy(thread, rank->staging + BYTES, src, BYTES));
	OK(HcommThreadJoin(thread, PATIENCE));
	MUST(holds(rank->staging, 7, BYTES) && holds(rank->staging + BYTES, 0, BYTES));
	OK(HcommBatchModeEnd(NULL));
	OK(HcommThreadSynchronize(thread));
	MUST(holds(rank->staging + BYTES, 7, BYTES));
}

TEST_HARNESS_MAIN
