// SPDX-License-Identifier: GPL-2.0-only
/* Counters, and the operations that wait: on a counter, on a word and on another queue. */
#include "system.h"

static const struct {
	__u32 mode;
	__u64 awaited, too_early, enough;
} conditions[] = {
	{ FERRY_WAIT_GEQ, 5, 4, 5 },
	{ FERRY_WAIT_GEQ, 4 * GIB, 4 * GIB - 1, 8 * GIB },
	{ FERRY_WAIT_GEQ, 1, UINT64_MAX, 2 },
	{ FERRY_WAIT_GEQ, UINT64_MAX, UINT64_MAX - 1, 0 },
	{ FERRY_WAIT_EQ, 5, 6, 5 },
	{ FERRY_WAIT_AND, 6, 9, 2 },
	{ FERRY_WAIT_NOR, 1, UINT64_MAX - 1, UINT64_MAX - 2 },
};

static void set_counter(__u32 counter, __u64 value, __u32 status)
{
	CALL(dev, counter_signal, .handle = counter, .value = value, .status = status);
}

TEST_F(ferry, set_and_add)
{
	__u32 counter = CALL(dev, counter_create, .value = 40).out_handle;
	struct queue queue = new_queue(dev);

	add_to_counter(dev, counter, 2);
	EXPECT_EQ(42, read_counter(dev, counter).out_value);
	set_counter(counter, 7, 0);
	EXPECT_EQ(7, read_counter(dev, counter).out_value);
	RUN(queue, OP(SIGNAL, .dst = counter, .value = 4 * GIB), ADD(counter, 1, .flags = STEP));
	EXPECT_EQ(4 * GIB + 1, read_counter(dev, counter).out_value);
	REFUSED(EOPNOTSUPP, dev, counter_signal, .handle = counter, .mode = FERRY_SIGNAL_ADD + 1);
	REFUSED(EOPNOTSUPP, dev, counter_wait, .handle = counter, .mode = FERRY_WAIT_NOR + 1);
}

TEST_F(ferry, add_keeps_the_first_status_and_set_replaces_it)
{
	__u32 counter = new_counter(dev);

	for (__u32 status = 0; status < 3; status++)
		CALL(dev, counter_signal, .handle = counter, .mode = FERRY_SIGNAL_ADD,
		     .status = status);
	EXPECT_EQ(1, read_counter(dev, counter).out_status);
	set_counter(counter, 0, 9);
	EXPECT_EQ(9, read_counter(dev, counter).out_status);
	set_counter(counter, 0, 0);
	EXPECT_EQ(0, read_counter(dev, counter).out_status);
}

TEST_F(ferry, wait_modes_on_the_host)
{
	__u32 counter = new_counter(dev);

	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		struct ferry_counter_wait wait = ARGUMENT(counter_wait, .handle = counter,
							  .mode = conditions[i].mode,
							  .value = conditions[i].awaited);

		set_counter(counter, conditions[i].too_early, 0);
		EXPECT_EQ(ETIME, call(dev, FERRY_IOCTL_COUNTER_WAIT, &wait));
		EXPECT_EQ(conditions[i].too_early, wait.out_value);
		set_counter(counter, conditions[i].enough, 0);
		EXPECT_EQ(0, call(dev, FERRY_IOCTL_COUNTER_WAIT, &wait));
		EXPECT_EQ(conditions[i].enough, wait.out_value);
	}
}

TEST_F(ferry, wait_modes_on_a_counter_and_a_word)
{
	struct queue waiter = new_queue(dev), signaller = new_queue(dev);
	__u32 counter = new_counter(dev), word = new_unmapped(dev, PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		__u64 early = conditions[i].too_early, enough = conditions[i].enough;
		__u64 finished = waiter.status->finished_ops;

		RUN(signaller, OP(SIGNAL, .dst = counter, .value = early),
		    OP(STORE, .dst = word, .dst_offset = 8, .value = early));
		SUBMIT(waiter, WAIT(counter, conditions[i].awaited, .mode = conditions[i].mode),
		       WAIT(word, conditions[i].awaited, .mode = conditions[i].mode,
			    .src_offset = 8));
		EVENTUALLY(WAITS_OF(waiter) == 2);
		EXPECT_EQ(finished, waiter.status->finished_ops);
		RUN(signaller, OP(SIGNAL, .dst = counter, .value = enough),
		    OP(STORE, .dst = word, .dst_offset = 8, .value = enough));
		FINISH(waiter);
	}
}

TEST_F(ferry, host_wait_lasts_until_its_deadline)
{
	__u64 deadline = now_ns() + MOMENT;

	REFUSED(ETIME, dev, counter_wait, .handle = new_counter(dev), .value = 1,
		.deadline_ns = deadline);
	EXPECT_GE(now_ns(), deadline);
}

TEST_F(ferry, host_wait_is_interrupted_and_repeated)
{
	__u32 counter = new_counter(dev);
	struct queue queue = new_queue(dev);
	struct ferry_counter_wait wait =
		ARGUMENT(counter_wait, .handle = counter, .value = 1, .deadline_ns = FERRY_FOREVER);

	interrupt_every(10000);
	EXPECT_EQ(EINTR, call(dev, FERRY_IOCTL_COUNTER_WAIT, &wait));
	interrupt_every(0);
	SUBMIT(queue, WAIT(counter, 1, .timeout_ns = MOMENT));
	SUBMIT(queue, ADD(counter, 1, .flags = STEP));
	EXPECT_EQ(0, call(dev, FERRY_IOCTL_COUNTER_WAIT, &wait));
}

TEST_F(ferry, host_wait_consumes)
{
	__u32 counter = new_counter(dev);
	struct ferry_counter_wait seen;

	set_counter(counter, 5, 77);
	seen = CALL(dev, counter_wait, .flags = FERRY_COUNTER_CONSUME, .handle = counter,
		    .value = 3);
	EXPECT_EQ(5, seen.out_value);
	EXPECT_EQ(77, seen.out_status);
	seen = REFUSED(ETIME, dev, counter_wait, .flags = FERRY_COUNTER_CONSUME, .handle = counter,
		       .value = 3);
	EXPECT_EQ(2, seen.out_value);
	EXPECT_EQ(0, read_counter(dev, counter).out_status);
}

TEST_F(ferry, one_signal_serves_one_consumer)
{
	struct queue first = new_queue(dev), second = new_queue(dev);
	__u32 counter = new_counter(dev);

	SUBMIT(first, WAIT(counter, 1, .flags = FERRY_OP_CONSUME));
	SUBMIT(second, WAIT(counter, 1, .flags = FERRY_OP_CONSUME));
	add_to_counter(dev, counter, 1);
	EVENTUALLY(first.status->completed || second.status->completed);
	STILL_WAITS(first.status->completed ? second : first);
	add_to_counter(dev, counter, 3);
	FINISH(first);
	FINISH(second);
	EXPECT_EQ(2, read_counter(dev, counter).out_value);
}

TEST_F(ferry, brief_value_is_not_missed)
{
	struct queue queue = new_queue(dev);
	__u32 counter = new_counter(dev);

	SUBMIT(queue, WAIT(counter, 1, .mode = FERRY_WAIT_EQ));
	EVENTUALLY(waiting_ops() == 1);
	set_counter(counter, 1, 0);
	set_counter(counter, 0, 0);
	FINISH(queue);
}

TEST_F(ferry, status_fails_the_waits_that_it_satisfies)
{
	struct queue near = new_queue(dev), far = new_queue(dev);
	__u32 counter = new_counter(dev);

	SUBMIT(near, WAIT(counter, 1));
	SUBMIT(far, WAIT(counter, 2, .flags = FERRY_OP_CONSUME));
	set_counter(counter, 1, 507011);
	EXPECT_EQ(507011, FINISH_FAILS(EREMOTEIO, near).out_detail[0]);
	STILL_WAITS(far);
	add_to_counter(dev, counter, 1);
	FINISH_FAILS(EREMOTEIO, far);
	EXPECT_EQ(0, read_counter(dev, counter).out_value);
	EXPECT_EQ(0, read_counter(dev, counter).out_status);
}

TEST_F(ferry, signal_that_finds_its_counter_raised_leaves_a_notice)
{
	struct queue queue = new_queue(dev);
	__u32 counter = new_counter(dev);

	RUN(queue, ADD(counter, 1, .flags = FERRY_OP_NOTICE));
	EXPECT_EQ(0, queue.status->notices);
	RUN(queue, ADD(counter, 1, .flags = FERRY_OP_NOTICE, .cookie = 9));
	EXPECT_EQ(1, queue.status->notices);
	EXPECT_EQ(9, queue.status->notice_cookie);
	EXPECT_EQ(FERRY_OP_SIGNAL, queue.status->notice_opcode);
	EXPECT_EQ(FERRY_NO_RANK, queue.status->notice_peer);
	EXPECT_EQ(2, read_counter(dev, counter).out_value);
	EXPECT_EQ(0, read_counter(dev, counter).out_status);
}

TEST_F(ferry, timeout_runs_from_the_start_of_the_operation)
{
	__u32 gate = new_counter(dev), never = new_counter(dev);
	struct queue queue = new_queue(dev);
	struct ferry_record record;
	__u64 opened;

	SUBMIT(queue, WAIT(gate, 1, .timeout_ns = FERRY_FOREVER),
	       WAIT(never, 1, .timeout_ns = MOMENT / 2, .flags = STEP | RECORD));
	/* A timeout that ran from the submission would run out meanwhile. */
	REFUSED(ETIME, dev, counter_wait, .handle = never, .value = 1,
		.deadline_ns = now_ns() + MOMENT);
	STILL_WAITS(queue);
	opened = now_ns();
	add_to_counter(dev, gate, 1);
	EXPECT_EQ(1, FINISH_FAILS(ETIMEDOUT, queue).out_index);
	record = next_record(queue);
	EXPECT_GE(record.start_ns, opened);
	EXPECT_GE(record.end_ns, record.start_ns + MOMENT / 2);
}

TEST_F(ferry, short_timeout_is_not_held_up_by_a_long_one)
{
	struct queue queue = new_queue(dev);
	__u32 never = new_counter(dev);

	SUBMIT(queue, WAIT(never, 1, .timeout_ns = 100 * PATIENCE));
	SUBMIT(queue, WAIT(never, 1, .timeout_ns = MILLISECOND),
	       WAIT(never, 1, .timeout_ns = MOMENT));
	EVENTUALLY(queue.status->finished_ops == 2);
	EXPECT_EQ(0, queue.status->completed);
}

TEST_F(ferry, word_written_by_other_means_is_seen)
{
	struct buffer word = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);

	SUBMIT(queue, WAIT(word.handle, 1, .src_offset = PAGE - 8));
	STILL_WAITS(queue);
	word.bytes[PAGE - 8] = 1;
	EVENTUALLY(queue.status->completed == 1);
	FINISH(queue);
}

TEST_F(ferry, words_are_aligned)
{
	__u8 *memory = map_memory(2 * PAGE, MAP_PRIVATE);
	__u32 word = new_unmapped(dev, 20), askew = pin(dev, memory + PAGE - 4, 16).handle;
	struct queue queue = new_queue(dev);

	SUBMIT_REFUSED(EINVAL, queue, WAIT(word, 0, .src_offset = 4));
	SUBMIT_REFUSED(EINVAL, queue, OP(STORE, .dst = word, .dst_offset = 4));
	SUBMIT_REFUSED(EINVAL, queue, OP(TIMESTAMP, .dst = word, .dst_offset = 4));
	SUBMIT_REFUSED(ERANGE, queue, WAIT(word, 0, .src_offset = 16));
	/* It is the address that counts: this word would lie across two pages. */
	SUBMIT_REFUSED(EINVAL, queue, OP(STORE, .dst = askew));
	RUN(queue, OP(STORE, .dst = askew, .dst_offset = 4, .value = UINT64_MAX));
	EXPECT_TRUE(is_filled(memory + PAGE, 8, 0xff));
}

TEST_F(ferry, a_typed_word_is_masked_and_unsigned)
{
	static const struct {
		__u8 mode, element;
		__u64 mask, awaited, too_early, enough;
	} cases[] = {
		{ FERRY_WAIT_GEQ, FERRY_ELEMENT_U64, UINT64_MAX, UINT64_MAX, 0, UINT64_MAX },
		{ FERRY_WAIT_GEQ, FERRY_ELEMENT_U64, 0x0f, 5, 0xf4, 0x05 },
		{ FERRY_WAIT_EQ, FERRY_ELEMENT_U64, 0xf0, 0x30, 0x43, 0x3f },
		{ FERRY_WAIT_AND, FERRY_ELEMENT_U64, 0x0f, 0x11, 0xf0, 0x01 },
		{ FERRY_WAIT_NOR, FERRY_ELEMENT_U64, 0x0f, 0x03, 0x0c, 0x08 },
		{ FERRY_WAIT_GEQ, FERRY_ELEMENT_U32, UINT64_MAX, 1U << 31, 1, UINT32_MAX },
		{ FERRY_WAIT_NOR, FERRY_ELEMENT_U32, UINT64_MAX, 1, UINT32_MAX - 1, 0 },
	};
	struct queue waiter = new_queue(dev), signaller = new_queue(dev);
	__u32 word = new_unmapped(dev, 8);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ferry_op store = OP(STORE, .dst = word, .element = cases[i].element,
					   .value = cases[i].too_early);

		RUN(signaller, store);
		SUBMIT(waiter, WAIT(word, cases[i].awaited, .mode = cases[i].mode,
				    .element = cases[i].element, .dst_offset = cases[i].mask));
		STILL_WAITS(waiter);
		store.value = cases[i].enough;
		RUN(signaller, store);
		FINISH(waiter);
	}
}

TEST_F(ferry, a_word_of_four_bytes)
{
	struct buffer word = new_buffer(dev, 12);
	struct queue queue = new_queue(dev);
	struct ferry_op store = OP(STORE, .dst = word.handle, .dst_offset = 4,
				   .element = FERRY_ELEMENT_U32, .value = UINT64_MAX);

	RUN(queue, store);
	EXPECT_TRUE(is_filled(word.bytes, 4, 0) && is_filled(word.bytes + 8, 4, 0));
	EXPECT_TRUE(is_filled(word.bytes + 4, 4, 0xff));
	store.dst_offset = 8;
	RUN(queue, store);
	store.dst_offset = 2;
	SUBMIT_REFUSED(EINVAL, queue, store);
	store.dst_offset = 12;
	SUBMIT_REFUSED(ERANGE, queue, store);
	SUBMIT_REFUSED(EINVAL, queue, WAIT(word.handle, 0, .element = FERRY_ELEMENT_S32));
	SUBMIT_REFUSED(EINVAL, queue, WAIT(word.handle, 0, .dst_offset = 1));
	SUBMIT_REFUSED(EINVAL, queue, WAIT(new_counter(dev), 0, .element = FERRY_ELEMENT_U32));
}

TEST_F(ferry, timestamp)
{
	struct buffer word = new_buffer(dev, 8);
	struct queue queue = new_queue(dev);
	__u64 before = now_ns(), stamp;

	RUN(queue, OP(TIMESTAMP, .dst = word.handle));
	memcpy(&stamp, word.bytes, sizeof(stamp));
	EXPECT_GE(stamp, before);
	EXPECT_LE(stamp, now_ns());
}

TEST_F(ferry, wait_on_another_queue)
{
	struct queue first = new_queue(dev), second = new_queue(dev);
	__u32 gate = new_counter(dev);

	SUBMIT(first, WAIT(gate, 1));
	SUBMIT(first, WAIT(gate, 2, .flags = STEP));
	SUBMIT_REFUSED(EINVAL, second, WAIT(first.handle, 1, .mode = FERRY_WAIT_EQ));
	SUBMIT_REFUSED(EINVAL, second, WAIT(first.handle, 1, .flags = FERRY_OP_CONSUME));
	SUBMIT(second, WAIT(first.handle, 2));
	add_to_counter(dev, gate, 1);
	STILL_WAITS(second);
	add_to_counter(dev, gate, 1);
	FINISH(second);
	EXPECT_EQ(2, first.status->completed);
}

/* Were one queue run from inside another, this would overflow the kernel's stack. */
TEST_F(ferry, long_chain_of_queues)
{
	__u32 gate = new_counter(dev), awaited = gate;
	struct queue queue = { .fd = dev };

	for (int i = 0; i < 1000; i++) {
		queue.handle = CALL(dev, queue_create).out_handle;
		SUBMIT(queue, WAIT(awaited, 1));
		awaited = queue.handle;
	}
	add_to_counter(dev, gate, 1);
	CALL(dev, queue_wait, .handle = awaited, .position = 1, .deadline_ns = now_ns() + PATIENCE);
}

TEST_F(ferry, queues_that_wait_on_each_other_are_freed)
{
	struct queue first = new_queue(dev), second = new_queue(dev);
	__u32 never = new_counter(dev);

	SUBMIT(first, WAIT(never, 1));
	SUBMIT(second, WAIT(first.handle, 1));
	SUBMIT(first, WAIT(second.handle, 1), WAIT(first.handle, 1));
	STILL_WAITS(first);
}

TEST_HARNESS_MAIN
