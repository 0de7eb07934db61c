// SPDX-License-Identifier: GPL-2.0-only
/* Links: what is counted on them, and taking them down or slowing them. */
#include "system.h"

#define HCCS FERRY_LINK_HCCS

static struct ferry_stats last;

/* Since the last check, exactly this has moved, and nothing on any other link. */
static void check_moved(int link, __u64 bytes, __u64 ops)
{
	struct ferry_stats stats = CALL(dev, stats);

	for (int i = 0; i < (int)ARRAY_SIZE(stats.out_link_bytes); i++) {
		EXPECT_EQ(i == link ? bytes : 0, stats.out_link_bytes[i] - last.out_link_bytes[i]);
		EXPECT_EQ(i == link ? ops : 0, stats.out_link_ops[i] - last.out_link_ops[i]);
	}
	last = stats;
}

static void set_link(int fd, __u32 flags, __u64 bytes_per_second)
{
	CALL(fd, link_config, .link = HCCS, .flags = flags, .bytes_per_second = bytes_per_second);
}

TEST_F(ferry, transfers_are_counted_on_their_link)
{
	__u32 to = new_unmapped(dev, 4 * MIB), from = new_unmapped(dev, 4 * MIB);
	__u32 file = register_file(dev, new_scratch_file(10, 0));
	struct queue queue = new_queue(dev);
	__u8 bytes[7];

	last = self->before;
	RUN(queue, COPY(to, from, PAGE));
	check_moved(FERRY_LINK_NONE, 0, 0);
	for (int link = FERRY_LINK_SIO; link < FERRY_LINKS; link++) {
		RUN(queue, COPY(to, from, 4 * MIB, .link = link), FILL(to, 0, 100, .link = link));
		check_moved(link, 4 * MIB + 100, 2);
	}
	RUN(queue, OP(REDUCE, .dst = to, .src = from, .length = 8, .link = HCCS,
		      .mode = FERRY_REDUCE_MAX, .element = FERRY_ELEMENT_S8));
	check_moved(HCCS, 8, 1);
	RUN(queue, READ(to, file, 50, .link = HCCS), WRITE(file, from, 5, .link = HCCS));
	check_moved(HCCS, 15, 2);
	CALL(dev, buffer_copy, .handle = to, .link = HCCS, .address = POINTER(bytes), .length = 7);
	check_moved(HCCS, 7, 1);
}

/* The driver copies 256 KiB at a time, so some of these pieces straddle its chunks. */
TEST_F(ferry, pieces_of_a_copy_are_counted)
{
	const __u64 length = 600000, pieces[] = { 7, PAGE, 300000, 300001, length, UINT64_MAX };
	struct buffer from = new_pattern(dev, length, 1), to = new_buffer(dev, length + 1);
	struct queue queue = new_queue(dev);

	last = self->before;
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		memset(to.bytes, 0, length);
		RUN(queue, COPY(to.handle, from.handle, length, .value = pieces[i], .link = HCCS));
		EXPECT_EQ(0, memcmp(to.bytes, from.bytes, length));
		EXPECT_EQ(0, to.bytes[length]);
		check_moved(HCCS, length, length / pieces[i] + !!(length % pieces[i]));
	}
	RUN(queue, COPY(to.handle, from.handle, 0, .value = 1, .link = HCCS));
	check_moved(HCCS, 0, 1);
	RUN(queue, COPY(to.handle, from.handle, 64, .value = 8));
	check_moved(FERRY_LINK_NONE, 0, 0);
}

/* Each piece reads what the one before it wrote, so the first spreads over all. */
TEST_F(ferry, pieces_of_a_copy_land_in_order)
{
	const __u64 piece = 24, lengths[] = { 1000, 600000 };
	struct queue queue = new_queue(dev);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct buffer buffer = new_buffer(dev, piece + lengths[i]);

		memset(buffer.bytes, 7, piece);
		RUN(queue, COPY(buffer.handle, buffer.handle, lengths[i], .dst_offset = piece,
				.value = piece));
		EXPECT_TRUE(is_filled(buffer.bytes, piece + lengths[i], 7));
	}
}

TEST_F(ferry, message_is_counted_once_on_the_senders_link)
{
	struct rank rank = new_rank(1, 0, PAGE);
	struct ferry_op receive =
		RECEIVE(rank.group, 0, rank.in.handle, 100, .link = FERRY_LINK_ROCE);

	last = self->before;
	RUN(rank.queue, SEND(rank.group, 0, rank.out.handle, 100, .link = HCCS), receive);
	check_moved(HCCS, 100, 1);
	RUN_FAILS(EMSGSIZE, rank.queue, SEND(rank.group, 0, rank.out.handle, 99, .link = HCCS),
		  receive);
	check_moved(HCCS, 0, 0);
}

TEST_F(ferry, link_is_down_for_one_file)
{
	struct rank own = new_rank(1, 0, PAGE), other = new_rank(1, 0, PAGE);
	struct ferry_op fill = FILL(own.in.handle, 1, PAGE, .link = HCCS, .flags = STEP);
	__u32 gate = new_counter(own.fd);

	REFUSED(EINVAL, dev, link_config, .link = FERRY_LINK_NONE);
	REFUSED(EINVAL, dev, link_config, .link = FERRY_LINKS);
	SUBMIT(own.queue, WAIT(gate, 1), fill);
	set_link(own.fd, FERRY_LINK_DOWN, 0);
	add_to_counter(own.fd, gate, 1);
	FINISH_FAILS(ENOLINK, own.queue);
	RUN_FAILS(ENOLINK, own.queue, fill);
	REFUSED(ENOLINK, own.fd, buffer_copy, .handle = own.out.handle, .link = HCCS,
		.address = POINTER(own.in.bytes), .length = 8);
	EXPECT_TRUE(is_filled(own.in.bytes, PAGE, 0));

	RUN(own.queue, FILL(own.in.handle, 1, 8, .link = FERRY_LINK_SIO));
	RUN(other.queue, FILL(other.in.handle, 1, 8, .link = HCCS));
	set_link(own.fd, 0, 0);
	RUN(own.queue, fill);
}

static void post_message(const struct rank *ranks, __u64 length)
{
	SUBMIT(ranks[0].queue, SEND(ranks[0].group, 1, ranks[0].out.handle, length, .link = HCCS));
	SUBMIT(ranks[1].queue,
	       RECEIVE(ranks[1].group, 0, ranks[1].in.handle, length, .link = HCCS));
}

TEST_F(ferry, either_end_can_take_a_message_down)
{
	struct rank ranks[] = { new_rank(2, 0, PAGE), new_rank(2, 1, PAGE) };

	for (int end = 0; end < 2; end++) {
		set_link(ranks[end].fd, FERRY_LINK_DOWN, 0);
		post_message(ranks, PAGE);
		FINISH_FAILS(ENOLINK, ranks[end].queue);
		EXPECT_EQ(ENOLINK, FINISH_FAILS(EREMOTEIO, ranks[!end].queue).out_detail[0]);
		set_link(ranks[end].fd, 0, 0);
	}
	EXPECT_TRUE(is_filled(ranks[1].in.bytes, PAGE, 0));
	post_message(ranks, 8);
	FINISH(ranks[1].queue);
}

TEST_F(ferry, short_steps_stop_at_a_link_that_is_down)
{
	struct buffer to = new_buffer(dev, 3);
	struct queue queue = new_queue(dev);

	set_link(dev, FERRY_LINK_DOWN, 0);
	RUN_FAILS(ENOLINK, queue, FILL(to.handle, 1, 1),
		  FILL(to.handle, 1, 1, .dst_offset = 1, .link = HCCS, .flags = STEP),
		  FILL(to.handle, 1, 1, .dst_offset = 2, .flags = STEP));
	EXPECT_EQ(1, to.bytes[0]);
	EXPECT_TRUE(is_filled(to.bytes + 1, 2, 0));
}

/* Each of these transfers is worth 100 ms. Only a lower bound holds on a busy machine. */
#define PACED_BYTES MIB
#define PACE (10 * PACED_BYTES)
#define AT_LEAST (50 * MILLISECOND)

TEST_F(ferry, transfers_of_a_file_share_the_pace)
{
	struct queue first = new_queue(dev), second = new_queue(dev);
	struct buffer to = new_buffer(dev, PACED_BYTES);
	__u64 start = now_ns();

	set_link(dev, 0, PACE);
	SUBMIT(first, FILL(to.handle, 1, PACED_BYTES, .link = HCCS));
	RUN(second, FILL(to.handle, 1, PACED_BYTES, .link = HCCS));
	FINISH(first);
	EXPECT_GE(now_ns() - start, 3 * AT_LEAST);
	EXPECT_TRUE(is_filled(to.bytes, PACED_BYTES, 1));

	start = now_ns();
	CALL(dev, buffer_copy, .handle = to.handle, .link = HCCS, .length = PACED_BYTES,
	     .address = POINTER(map_memory(PACED_BYTES, MAP_PRIVATE)));
	EXPECT_GE(now_ns() - start, AT_LEAST);
}

TEST_F(ferry, either_end_can_slow_a_message)
{
	struct rank ranks[] = { new_rank(2, 0, PACED_BYTES), new_rank(2, 1, PACED_BYTES) };

	for (int end = 0; end < 2; end++) {
		__u64 start = now_ns();

		set_link(ranks[end].fd, 0, PACE);
		post_message(ranks, PACED_BYTES);
		FINISH(ranks[!end].queue);
		EXPECT_GE(now_ns() - start, AT_LEAST);
		FINISH(ranks[end].queue);
		set_link(ranks[end].fd, 0, 0);
	}
	EXPECT_TRUE(has_pattern(ranks[1].in.bytes, PACED_BYTES, 0));
}

TEST_F(ferry, crawling_copy_can_be_cancelled_and_interrupted)
{
	struct buffer buffer = new_buffer(dev, MIB);
	struct queue queue = new_queue(dev);

	set_link(dev, 0, 1);
	SUBMIT(queue, FILL(buffer.handle, 1, MIB, .link = HCCS));
	STILL_WAITS(queue);
	CONTROL(queue, CANCEL);
	FINISH_FAILS(ECANCELED, queue);

	interrupt_every(10000);
	REFUSED(EINTR, dev, buffer_copy, .handle = buffer.handle, .link = HCCS,
		.address = POINTER(buffer.bytes), .length = MIB);
}

TEST_F(ferry, slowed_copy_ends_however_often_it_is_interrupted)
{
	struct buffer buffer = new_buffer(dev, PACED_BYTES);
	__u64 start = now_ns();

	set_link(dev, 0, PACE);
	interrupt_every(5000);
	EVENTUALLY(!TRY(dev, buffer_copy, .handle = buffer.handle, .link = HCCS,
			.address = POINTER(buffer.bytes), .length = PACED_BYTES));
	EXPECT_GE(now_ns() - start, AT_LEAST);
}

static void post_crawling_message(struct rank *ranks)
{
	ranks[0] = new_rank(2, 0, MIB);
	ranks[1] = new_rank(2, 1, MIB);
	set_link(ranks[0].fd, 0, 1);
	post_message(ranks, MIB);
	STILL_WAITS(ranks[1].queue);
}

TEST_F(ferry, either_end_can_cancel_a_crawling_message)
{
	for (int end = 0; end < 2; end++) {
		struct rank ranks[2];

		post_crawling_message(ranks);
		CONTROL(ranks[end].queue, CANCEL);
		FINISH_FAILS(ECANCELED, ranks[end].queue);
		FINISH_FAILS(EREMOTEIO, ranks[!end].queue);
	}
}

TEST_F(ferry, death_of_either_end_stops_a_crawling_message)
{
	for (int end = 0; end < 2; end++) {
		struct rank ranks[2];

		post_crawling_message(ranks);
		munmap(ranks[end].in.bytes, MIB);
		munmap(ranks[end].out.bytes, MIB);
		munmap((void *)ranks[end].queue.status, PAGE);
		close(ranks[end].fd);
		FINISH_FAILS(EPIPE, ranks[!end].queue);
	}
}

TEST_HARNESS_MAIN
