// SPDX-License-Identifier: GPL-2.0-only
/* Queues: batches, steps, records, failures, cancelling and the status page. */
#include "system.h"

/* An operation that fails as soon as it starts. */
static struct ferry_op failing(__u8 flags, __u64 cookie)
{
	__u32 counter = new_counter(dev);

	CALL(dev, counter_signal, .handle = counter, .status = 1);
	return WAIT(counter, 0, .flags = flags, .cookie = cookie);
}

static __u64 value_of(__u32 counter)
{
	return read_counter(dev, counter).out_value;
}

TEST_F(ferry, positions_and_status_page)
{
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);
	struct ferry_queue_submit batch;

	EXPECT_TRUE(is_filled((const __u8 *)queue.status, PAGE, 0));
	REFUSED(EINVAL, dev, queue_wait, .handle = queue.handle, .position = 1);
	batch = SUBMIT(queue, OP(NOP), OP(NOP, .flags = RECORD));
	EXPECT_EQ(1, batch.out_position);
	EXPECT_EQ(2, batch.out_index);
	EXPECT_EQ(2, SUBMIT(queue, WAIT(gate, 1, .flags = STEP)).out_position);
	CALL(dev, queue_wait, .handle = queue.handle, .position = 1, .deadline_ns = FERRY_FOREVER);
	REFUSED(ETIME, dev, queue_wait, .handle = queue.handle, .position = 2);
	EXPECT_EQ(2, queue.status->submitted);
	EXPECT_EQ(1, queue.status->completed);
	EXPECT_EQ(2, queue.status->finished_ops);
	EXPECT_EQ(1, queue.status->records);
	EXPECT_EQ(0, queue.status->failed);
	next_record(queue);
	EXPECT_EQ(0, queue.status->records);
}

TEST_F(ferry, status_page_is_read_only)
{
	struct queue queue = new_queue(dev);
	void *page = (void *)queue.status;

	EXPECT_EQ(MAP_FAILED, try_map(dev, queue.handle, PAGE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, try_map(dev, queue.handle, 2 * PAGE, PROT_READ));
	EXPECT_EQ(-1, mprotect(page, PAGE, PROT_READ | PROT_WRITE));
	REFUSED(EFAULT, dev, buffer_pin, .address = POINTER(page), .length = PAGE);
}

TEST_F(ferry, batch_is_queued_whole_or_not_at_all)
{
	const __u32 count = 32;
	char *hole = (char *)map_memory(2 * PAGE, MAP_PRIVATE) + PAGE;
	struct ferry_op *ops = (struct ferry_op *)hole - count;
	struct queue queue = new_queue(dev);
	__u32 counter = new_counter(dev);

	for (__u32 i = 0; i < count; i++)
		ops[i] = ADD(counter, 1, .flags = RECORD);
	MUST(munmap(hole, PAGE));
	submit(HERE, EFAULT, queue, ops + 1, count);
	submit(HERE, EINVAL, queue, ops, 0);
	ops[count - 1].dst = 0;
	EXPECT_EQ(count - 1, submit(HERE, ENOENT, queue, ops, count).out_index);
	EXPECT_EQ(0, queue.status->submitted);
	EXPECT_EQ(0, value_of(counter));

	EXPECT_EQ(1, SUBMIT_ARRAY(queue, ops, count - 1).out_position);
	memset(ops, 0xff, count * sizeof(*ops));
	FINISH(queue);
	EXPECT_EQ(count - 1, value_of(counter));
}

TEST_F(ferry, step_starts_together_and_after_the_one_before)
{
	__u32 gate = new_counter(dev), same = new_counter(dev), later = new_counter(dev);
	struct queue queue = new_queue(dev);

	SUBMIT(queue, WAIT(gate, 1), ADD(same, 1));
	SUBMIT(queue, ADD(same, 1));
	SUBMIT(queue, ADD(later, 1, .flags = STEP));
	SUBMIT(queue, ADD(later, 1));
	EVENTUALLY(value_of(same) == 2);
	STILL_WAITS(queue);
	EXPECT_EQ(0, value_of(later));
	/* The second batch is done, but completion goes in order. */
	EXPECT_EQ(0, queue.status->completed);
	add_to_counter(dev, gate, 1);
	FINISH(queue);
	EXPECT_EQ(2, value_of(later));
}

TEST_F(ferry, ten_thousand_queued_copies_run_in_order)
{
	struct buffer buffer = new_buffer(dev, 10001);
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);

	buffer.bytes[0] = 42;
	SUBMIT(queue, WAIT(gate, 1));
	for (int i = 0; i < 10000; i++)
		SUBMIT(queue, COPY(buffer.handle, buffer.handle, 1, .src_offset = i,
				   .dst_offset = i + 1, .flags = STEP));
	add_to_counter(dev, gate, 1);
	FINISH(queue);
	EXPECT_TRUE(is_filled(buffer.bytes, 10001, 42));
}

/* Each step passes one byte on. Some are long, and some have to wait, so no row runs through. */
TEST_F(ferry, short_steps_keep_their_order_among_others)
{
	struct buffer buffer = new_buffer(dev, 301 * MIB / 16);
	const __u64 stride = MIB / 16;
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);
	struct ferry_op ops[301];

	buffer.bytes[0] = 42;
	for (__u64 i = 0; i < 300; i++)
		ops[i + (i >= 200)] = COPY(buffer.handle, buffer.handle, i % 71 ? 1 : stride,
					   .src_offset = i * stride, .dst_offset = (i + 1) * stride,
					   .flags = STEP);
	ops[200] = WAIT(gate, 1);
	SUBMIT_ARRAY(queue, ops, ARRAY_SIZE(ops));
	EVENTUALLY(queue.status->finished_ops == 200);
	STILL_WAITS(queue);
	EXPECT_EQ(1, queue.status->has_work);
	EXPECT_EQ(42, buffer.bytes[200 * stride]);
	EXPECT_EQ(0, buffer.bytes[201 * stride]);
	add_to_counter(dev, gate, 1);
	FINISH(queue);
	EXPECT_EQ(42, buffer.bytes[300 * stride]);

	SUBMIT(queue, WAIT(gate, 2));
	EXPECT_EQ(0, queue.status->has_work);
}

TEST_F(ferry, work_finishes_when_nobody_waits)
{
	struct buffer from = new_pattern(dev, 16 * MIB, 0), to = new_buffer(dev, 16 * MIB);
	struct queue queue = new_queue(dev);

	SUBMIT(queue, COPY(to.handle, from.handle, 16 * MIB),
	       FILL(from.handle, 0, 16 * MIB, .flags = STEP));
	EVENTUALLY(__atomic_load_n(&queue.status->completed, __ATOMIC_ACQUIRE) == 1);
	EXPECT_TRUE(has_pattern(to.bytes, 16 * MIB, 0));
	EXPECT_TRUE(is_filled(from.bytes, 16 * MIB, 0));
}

TEST_F(ferry, waits_are_interrupted)
{
	struct queue queue = new_queue(dev);
	struct ferry_record record;

	SUBMIT(queue, WAIT(new_counter(dev), 1, .flags = RECORD));
	interrupt_every(10000);
	REFUSED(EINTR, dev, queue_wait, .handle = queue.handle, .position = 1,
		.deadline_ns = FERRY_FOREVER);
	REFUSED(EINTR, dev, queue_collect, .handle = queue.handle, .minimum = 1, .capacity = 1,
		.records = POINTER(&record), .deadline_ns = FERRY_FOREVER);
	REFUSED(EINTR, dev, group_wait, .handle = join(dev, 1, 2, 0), .deadline_ns = FERRY_FOREVER);
}

TEST_F(ferry, deadline_is_on_the_clock_of_the_callers_time_namespace)
{
	struct queue queue = new_queue(dev);
	__u32 counter = new_counter(dev);
	pid_t child;

	if (access("/proc/self/timens_offsets", F_OK))
		SKIP(return, "this kernel has no time namespaces");
	MUST(unshare(CLONE_NEWTIME));
	write_text("/proc/self/timens_offsets", "monotonic 86400 0");
	SUBMIT(queue, WAIT(counter, 1));
	child = spawn();
	if (!child) {
		REFUSED(ETIME, dev, queue_wait, .handle = queue.handle, .position = 1,
			.deadline_ns = now_ns() + MOMENT);
		REFUSED(ETIME, dev, counter_wait, .handle = counter, .value = 1,
			.deadline_ns = now_ns() + MOMENT);
		_exit(0);
	}
	reap(child);
}

/* The end of the rank fails the receive, long before the file's last handles are reached. */
TEST_F(ferry, closed_file_runs_nothing_that_its_end_unblocks)
{
	struct buffer witness = new_buffer(dev, PAGE);
	struct ferry_share_create share = share_openly(dev, witness.handle, PAGE, 0);
	int fd = open_device();
	__u32 group = join(fd, 1, 2, 0), import = IMPORT(fd, share, 0, 0).out_handle;
	struct queue queue;

	for (int i = 0; i < 8; i++)
		new_unmapped(fd, 8 * MIB);
	queue = new_queue(fd);
	SUBMIT(queue, RECEIVE(group, 1, 0, 0));
	SUBMIT(queue, FILL(import, 1, PAGE, .flags = STEP));
	STILL_WAITS(queue);
	munmap((void *)queue.status, PAGE);
	close(fd);
	EVENTUALLY(CALL(dev, stats).out_objects <= self->before.out_objects);
	EXPECT_TRUE(is_filled(witness.bytes, PAGE, 0));
}

TEST_F(ferry, records_come_once_in_the_order_of_completion)
{
	__u32 gate = new_counter(dev), buffer = new_unmapped(dev, PAGE);
	struct queue queue = new_queue(dev);
	__u64 before = now_ns();
	struct ferry_record record;

	SUBMIT(queue, WAIT(gate, 1, .flags = RECORD, .cookie = 1), OP(NOP, .cookie = 2),
	       FILL(buffer, 0, 100, .flags = RECORD, .cookie = 3));
	record = next_record(queue);
	EXPECT_EQ(3, record.cookie);
	EXPECT_EQ(100, record.result);
	EXPECT_EQ(0, record.match_id);
	EXPECT_GE(record.start_ns, before);
	EXPECT_GE(record.end_ns, record.start_ns);
	EXPECT_LE(record.end_ns, now_ns());
	add_to_counter(dev, gate, 1);
	record = next_record(queue);
	EXPECT_EQ(1, record.cookie);
	EXPECT_EQ(0, record.result);
	EXPECT_EQ(0, queue.status->records);
}

#define COLLECT(error, ...)                                                                     \
	REFUSED(error, dev, queue_collect, .handle = queue.handle, .records = POINTER(records), \
		__VA_ARGS__)

TEST_F(ferry, collect_stops_at_deadline_capacity_or_last_record)
{
	struct ferry_op nop = OP(NOP, .flags = RECORD);
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);
	struct ferry_record records[8];
	__u64 deadline;

	COLLECT(EINVAL, .capacity = 0);
	COLLECT(EINVAL, .capacity = 1, .minimum = 2);
	RUN(queue, nop, nop, nop);
	SUBMIT(queue, WAIT(gate, 1, .flags = RECORD));
	EXPECT_EQ(2, COLLECT(0, .capacity = 2).out_count);
	deadline = now_ns() + MOMENT;
	EXPECT_EQ(1, COLLECT(0, .capacity = 8, .minimum = 2, .deadline_ns = deadline).out_count);
	EXPECT_GE(now_ns(), deadline);
	add_to_counter(dev, gate, 1);
	EXPECT_EQ(1,
		  COLLECT(0, .capacity = 8, .minimum = 8, .deadline_ns = FERRY_FOREVER).out_count);
	EXPECT_EQ(0,
		  COLLECT(0, .capacity = 8, .minimum = 8, .deadline_ns = FERRY_FOREVER).out_count);
}

TEST_F(ferry, record_survives_a_bad_array)
{
	struct queue queue = new_queue(dev);
	struct ferry_record *records = NULL;

	RUN(queue, OP(NOP, .flags = RECORD, .cookie = 5));
	COLLECT(EFAULT, .capacity = 1);
	EXPECT_EQ(5, next_record(queue).cookie);
}

TEST_F(ferry, record_slot_is_held_until_collected)
{
	struct ferry_op nop = OP(NOP, .flags = RECORD);
	struct queue queue = new_queue_with(dev, 3, 0);

	SUBMIT_REFUSED(EBUSY, new_queue_with(dev, 0, 0), nop);
	RUN(queue, nop, nop);
	SUBMIT_REFUSED(EBUSY, queue, nop, nop);
	next_record(queue);
	for (__u64 cookie = 1; cookie <= 10; cookie++) {
		RUN(queue, OP(NOP, .flags = RECORD, .cookie = cookie));
		EXPECT_EQ(cookie - 1, next_record(queue).cookie);
	}
	RUN(queue, nop, nop);
	SUBMIT_REFUSED(EBUSY, queue, nop);
}

TEST_F(ferry, failure_spares_its_step_and_skips_the_later_ones)
{
	struct buffer buffer = new_buffer(dev, 3);
	struct ferry_op bad = failing(RECORD, 0);
	struct queue queue = new_queue(dev);
	struct ferry_queue_error failure;
	__s64 results[3];

	RUN(queue, OP(NOP));
	SUBMIT(queue, OP(NOP), bad, FILL(buffer.handle, 1, 1, .flags = RECORD, .cookie = 1),
	       FILL(buffer.handle, 1, 1, .dst_offset = 1, .flags = STEP | RECORD, .cookie = 2),
	       OP(NOP));
	SUBMIT(queue, FILL(buffer.handle, 1, 1, .dst_offset = 2, .flags = STEP));
	EVENTUALLY(queue.status->completed == 3);
	EXPECT_EQ(2, queue.status->failed);
	EXPECT_EQ(0, memcmp(buffer.bytes, "\1\0\1", 3));

	failure = FINISH_FAILS(EREMOTEIO, queue);
	EXPECT_EQ(2, failure.out_position);
	EXPECT_EQ(1, failure.out_index);
	EXPECT_EQ(2, failure.out_others);
	EXPECT_EQ(FERRY_NO_RANK, failure.out_rank);
	EXPECT_EQ(FERRY_NO_RANK, failure.out_peer);
	EXPECT_EQ(0, memcmp(&bad, &failure.out_op, sizeof(bad)));
	EXPECT_EQ(0, queue.status->failed);
	EXPECT_EQ(0, FINISH(queue).out_others);

	collect_results(queue, results, 3);
	EXPECT_EQ(-EREMOTEIO, results[0]);
	EXPECT_EQ(1, results[1]);
	EXPECT_EQ(-ECONNABORTED, results[2]);
}

TEST_F(ferry, skipped_signal_delivers_the_error)
{
	struct queue queue = new_queue(dev), waiter = new_queue(dev);
	struct ferry_op bad = failing(0, 0);
	__u32 counter = new_counter(dev);

	SUBMIT(waiter, WAIT(counter, 3));
	RUN_FAILS(EREMOTEIO, queue, bad, ADD(counter, 3, .flags = STEP));
	/* It is the cause that is passed on, not the skipping. */
	EXPECT_EQ(EREMOTEIO, FINISH_FAILS(EREMOTEIO, waiter).out_detail[0]);
	EXPECT_EQ(3, value_of(counter));
}

TEST_F(ferry, stop_on_failure_and_resume)
{
	struct buffer buffer = new_buffer(dev, 1);
	struct queue queue = new_queue(dev);
	struct ferry_op bad = failing(0, 0);

	REFUSED(EOPNOTSUPP, dev, queue_control, .handle = queue.handle,
		.action = FERRY_QUEUE_CONTINUE_ON_FAILURE + 1);
	RUN_FAILS(EREMOTEIO, queue, bad);
	CONTROL(queue, STOP_ON_FAILURE);
	RUN(queue, FILL(buffer.handle, 1, 1));
	SUBMIT(queue, bad);
	EXPECT_EQ(1,
		  RUN_FAILS(EREMOTEIO, queue, FILL(buffer.handle, 2, 1, .flags = STEP)).out_others);
	/* Taking the failure does not resume the queue. */
	RUN_FAILS(ECONNABORTED, queue, FILL(buffer.handle, 3, 1));
	EXPECT_EQ(1, buffer.bytes[0]);
	CONTROL(queue, CONTINUE_ON_FAILURE);
	RUN(queue, FILL(buffer.handle, 4, 1));
	EXPECT_EQ(4, buffer.bytes[0]);
}

/* The queue is left stopped, with its failure taken and a fill and a signal yet to be skipped. */
static void stop_with_a_backlog(struct queue queue, __u32 gate, __u32 buffer, __u32 counter)
{
	struct ferry_op bad = failing(0, 0);

	CONTROL(queue, STOP_ON_FAILURE);
	SUBMIT(queue, bad, WAIT(gate, 1), FILL(buffer, 1, 1, .flags = STEP));
	SUBMIT(queue, FILL(buffer, 2, 1, .flags = STEP), ADD(counter, 1, .flags = STEP));
	REFUSED(ETIME, dev, queue_wait, .handle = queue.handle, .position = 1);
	ASSERT_EQ(EREMOTEIO, CALL(dev, queue_error, .handle = queue.handle).out_error);
}

TEST_F(ferry, a_backlog_is_not_a_second_failure)
{
	__u32 gate = new_counter(dev), counter = new_counter(dev);
	struct buffer buffer = new_buffer(dev, 1);
	struct queue queue = new_queue(dev);

	stop_with_a_backlog(queue, gate, buffer.handle, counter);
	SUBMIT(queue, OP(NOP, .flags = STEP));
	/* Finding no failure does not excuse the new batch. */
	EXPECT_EQ(0, CALL(dev, queue_error, .handle = queue.handle).out_error);
	CALL(dev, counter_signal, .handle = gate, .value = 1);
	EXPECT_EQ(3, FINISH_FAILS(ECONNABORTED, queue).out_position);
	EXPECT_EQ(0, buffer.bytes[0]);
}

TEST_F(ferry, resuming_does_not_run_the_backlog)
{
	__u32 gate = new_counter(dev), counter = new_counter(dev);
	struct buffer buffer = new_buffer(dev, 2);
	struct queue queue = new_queue(dev);

	stop_with_a_backlog(queue, gate, buffer.handle, counter);
	CONTROL(queue, CONTINUE_ON_FAILURE);
	CONTROL(queue, STOP_ON_FAILURE);
	CALL(dev, counter_signal, .handle = gate, .value = 1);
	RUN(queue, FILL(buffer.handle, 3, 1, .dst_offset = 1, .flags = STEP));
	EXPECT_EQ(0, memcmp(buffer.bytes, "\0\3", 2));
	EXPECT_EQ(ECONNABORTED, read_counter(dev, counter).out_status);
}

TEST_F(ferry, cancel_leaves_every_record_and_a_usable_queue)
{
	__u32 never = new_counter(dev), counter = new_counter(dev);
	struct buffer buffer = new_buffer(dev, 8);
	struct queue queue = new_queue(dev);
	__s64 results[4];

	CONTROL(queue, CANCEL);
	SUBMIT(queue, WAIT(never, 1, .flags = RECORD),
	       WAIT(buffer.handle, 1, .flags = RECORD, .cookie = 1),
	       FILL(buffer.handle, 1, 8, .flags = STEP | RECORD, .cookie = 2));
	SUBMIT(queue, ADD(counter, 1, .flags = STEP | RECORD, .cookie = 3));
	CONTROL(queue, CANCEL);
	SUBMIT(queue, FILL(buffer.handle, 2, 1, .flags = STEP));
	EXPECT_EQ(3, FINISH_FAILS(ECANCELED, queue).out_others);
	collect_results(queue, results, 4);
	for (int i = 0; i < 4; i++) {
		EXPECT_EQ(-ECANCELED, results[i]);
	}
	EXPECT_EQ(0, memcmp(buffer.bytes, "\2\0", 2));
	EXPECT_EQ(1, value_of(counter));
	EXPECT_EQ(ECANCELED, read_counter(dev, counter).out_status);
}

TEST_F(ferry, cancelled_copy_writes_nothing_once_reported)
{
	struct buffer to = new_buffer(dev, 8 * MIB);
	struct queue queue = new_queue(dev);
	struct ferry_op fills[1000];

	for (size_t i = 0; i < ARRAY_SIZE(fills); i++)
		fills[i] = FILL(to.handle, 1, 8 * MIB);
	SUBMIT_ARRAY(queue, fills, ARRAY_SIZE(fills));
	CONTROL(queue, CANCEL);
	FINISH_FAILS(ECANCELED, queue);
	memset(to.bytes, 0, 8 * MIB);
	/* Whoever still copied would keep the queue alive. */
	munmap((void *)queue.status, PAGE);
	DESTROY(dev, queue.handle);
	EVENTUALLY(CALL(dev, stats).out_objects <= self->before.out_objects);
	EXPECT_TRUE(is_filled(to.bytes, 8 * MIB, 0));
}

TEST_F(ferry, destroying_a_queue_cancels_it)
{
	struct queue queue = new_queue(dev), waiter = new_queue(dev);
	__u32 never = new_counter(dev), counter = new_counter(dev);

	SUBMIT(queue, WAIT(never, 1, .flags = RECORD), ADD(counter, 1, .flags = STEP));
	SUBMIT(waiter, WAIT(queue.handle, 1));
	DESTROY(dev, queue.handle);
	FINISH(waiter);
	EXPECT_EQ(ECANCELED, read_counter(dev, counter).out_status);
	EXPECT_EQ(1, queue.status->completed);
}

struct adder {
	struct queue queue;
	__u32 counter;
};

static void *add_many_times(void *argument)
{
	const struct adder *adder = argument;

	for (int i = 0; i < 500; i++) {
		__u64 position =
			SUBMIT(adder->queue, ADD(adder->counter, 1, .flags = STEP)).out_position;

		CALL(dev, queue_wait, .handle = adder->queue.handle, .position = position,
		     .deadline_ns = now_ns() + PATIENCE);
	}
	return NULL;
}

TEST_F(ferry, threads_share_a_queue)
{
	struct adder adder = { new_queue(dev), new_counter(dev) };
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		threads[i] = start_thread(add_many_times, &adder);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(2000, adder.queue.status->completed);
	EXPECT_EQ(2000, value_of(adder.counter));
}

/* The ring starts small, and grows while it has wrapped around and holds records. */
TEST_F(ferry, records_keep_their_order_as_their_number_grows)
{
	struct queue queue = new_queue_with(dev, 5000, 0);
	struct ferry_op *ops = map_memory(2048 * sizeof(*ops), MAP_PRIVATE);
	__u64 made = 0, taken = 0;

	for (__u32 count = 2; count <= 2048; count *= 2) {
		for (__u32 i = 0; i < count; i++)
			ops[i] = OP(NOP, .flags = RECORD | STEP, .cookie = made++);
		SUBMIT_ARRAY(queue, ops, count);
		FINISH(queue);
		for (int i = 0; i < 2; i++, taken++) {
			ASSERT_EQ(taken, next_record(queue).cookie);
		}
	}
	submit(HERE, EBUSY, queue, ops, 2048);
	for (; taken < made; taken++) {
		ASSERT_EQ(taken, next_record(queue).cookie);
	}
}

TEST_HARNESS_MAIN
