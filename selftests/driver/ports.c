// SPDX-License-Identifier: GPL-2.0-only
/* Ports, and the HOST operations that threads take from them. */
#include "system.h"

#include <sys/eventfd.h>

#define FINISH_TICKET(port, entry, ...) \
	CALL(dev, port_finish, .handle = (port), .ticket = (entry).ticket, __VA_ARGS__)

static struct ferry_port_entry expect_entry(__u32 port, __u32 kind, __u64 value, __u32 error)
{
	struct ferry_port_entry entry = next_entry(dev, port);

	EXPECT_EQ(kind, entry.kind);
	EXPECT_EQ(value, entry.value);
	EXPECT_EQ(error, entry.error);
	return entry;
}

static void expect_no_entry(__u32 port)
{
	struct ferry_port_entry entry;

	REFUSED(ETIME, dev, port_take, .handle = port, .capacity = 1, .entries = POINTER(&entry));
}

TEST_F(ferry, later_steps_wait_for_the_finish)
{
	__u32 port = new_port(dev), after = new_counter(dev);
	struct queue queue = new_queue(dev);
	struct ferry_port_entry first, second;
	struct ferry_wait_entry waits[2];

	SUBMIT(queue, HOST(port, .value = 1), HOST(port, .value = 2), ADD(after, 1, .flags = STEP));
	first = expect_entry(port, FERRY_PORT_START, 1, 0);
	second = expect_entry(port, FERRY_PORT_START, 2, 0);
	expect_no_entry(port);
	FINISH_TICKET(port, second);
	STILL_WAITS(queue);
	ASSERT_EQ(1, LIST(dev, WAITS, waits));
	EXPECT_EQ(FERRY_TARGET_HOST, waits[0].target);
	EXPECT_EQ(0, read_counter(dev, after).out_value);
	FINISH_TICKET(port, first);
	FINISH(queue);
	EXPECT_EQ(1, read_counter(dev, after).out_value);
	REFUSED(ENOENT, dev, port_finish, .handle = port, .ticket = first.ticket);
}

TEST_F(ferry, finish_reports_its_error_and_later_ones_are_skipped)
{
	struct queue queue = new_queue(dev);
	struct ferry_queue_error failure;
	struct ferry_port_entry entry;
	__u32 port = new_port(dev);

	SUBMIT(queue, HOST(port, .value = 1), HOST(port, .value = 2, .flags = STEP));
	entry = next_entry(dev, port);
	REFUSED(EINVAL, dev, port_finish, .handle = port, .ticket = entry.ticket, .error = 512);
	REFUSED(ENOENT, dev, port_finish, .handle = port, .ticket = entry.ticket + 1);
	FINISH_TICKET(port, entry, .error = EMSGSIZE, .peer = 3, .detail = { 4, 5, 6 });
	failure = FINISH_FAILS(EMSGSIZE, queue);
	EXPECT_EQ(3, failure.out_peer);
	EXPECT_EQ(6, failure.out_detail[2]);
	expect_entry(port, FERRY_PORT_SKIPPED, 2, ECONNABORTED);
	expect_no_entry(port);
}

TEST_F(ferry, cancel_only_asks_a_taken_one_to_stop)
{
	__u32 port = new_port(dev), after = new_counter(dev);
	struct queue queue = new_queue(dev);
	struct ferry_port_entry entry;

	SUBMIT(queue, HOST(port, .value = 1));
	entry = next_entry(dev, port);
	CONTROL(queue, CANCEL);
	SUBMIT(queue, ADD(after, 1, .flags = STEP));
	expect_entry(port, FERRY_PORT_STOP, 1, ECANCELED);
	CONTROL(queue, CANCEL);
	STILL_WAITS(queue);
	expect_no_entry(port);
	FINISH_TICKET(port, entry);
	FINISH_FAILS(ECANCELED, queue);
}

TEST_F(ferry, one_that_is_not_taken_ends_at_once)
{
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);

	RUN_FAILS(ETIMEDOUT, queue, HOST(port, .value = 1, .timeout_ns = MOMENT));
	expect_entry(port, FERRY_PORT_SKIPPED, 1, ETIMEDOUT);
}

TEST_F(ferry, abandoned_one_ends_though_it_is_taken)
{
	struct queue queue = new_queue(dev);
	struct ferry_port_entry entry;
	__u32 port = new_port(dev);

	SUBMIT(queue, HOST(port, .mode = FERRY_HOST_ABANDON),
	       HOST(port, .mode = FERRY_HOST_CONFIRM, .flags = STEP));
	entry = next_entry(dev, port);
	CONTROL(queue, CANCEL);
	FINISH_FAILS(ECANCELED, queue);
	FINISH_TICKET(port, entry);
}

TEST_F(ferry, expiring_one_outlasts_a_cancel_but_not_its_timeout)
{
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);
	__u64 start = now_ns();

	SUBMIT(queue, HOST(port, .mode = FERRY_HOST_EXPIRES, .timeout_ns = SECOND));
	if (next_entry(dev, port).kind == FERRY_PORT_START)
		CONTROL(queue, CANCEL);
	CALL(dev, queue_wait, .handle = queue.handle, .position = 1,
	     .deadline_ns = now_ns() + PATIENCE);
	EXPECT_GE(now_ns() - start, SECOND);
}

TEST_F(ferry, skip_that_needs_confirming_waits_for_that)
{
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);

	SUBMIT(queue, HOST(port, .mode = FERRY_HOST_CONFIRM, .value = 1));
	CONTROL(queue, CANCEL);
	STILL_WAITS(queue);
	FINISH_TICKET(port, expect_entry(port, FERRY_PORT_SKIPPED, 1, ECANCELED));
	FINISH_FAILS(ECANCELED, queue);
}

TEST_F(ferry, end_of_the_port_ends_its_operations)
{
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);

	SUBMIT(queue, HOST(port), HOST(port));
	SUBMIT(queue, HOST(port, .flags = STEP));
	next_entry(dev, port);
	DESTROY(dev, port);
	EXPECT_EQ(2, FINISH_FAILS(EOWNERDEAD, queue).out_others);
}

TEST_F(ferry, failed_agreement_takes_no_place_for_its_messages)
{
	struct rank a = new_rank(2, 0, PAGE), b = new_rank(2, 1, PAGE);
	__u32 port = new_port(a.fd);

	SUBMIT(a.queue, HOST(port, .mode = FERRY_HOST_AGREES),
	       SEND(a.group, 1, a.out.handle, 8, .flags = STEP));
	CALL(a.fd, port_finish, .handle = port, .ticket = next_entry(a.fd, port).ticket,
	     .error = EBADE);
	FINISH_FAILS(EBADE, a.queue);
	SUBMIT(a.queue, SEND(a.group, 1, a.out.handle, PAGE));
	RUN(b.queue, RECEIVE(b.group, 0, b.in.handle, PAGE));
}

TEST_F(ferry, agreement_that_stops_too_late_keeps_the_places_of_its_messages)
{
	struct rank a = new_rank(2, 0, PAGE), b = new_rank(2, 1, PAGE);
	__u32 port = new_port(a.fd);
	struct ferry_port_entry entry;

	SUBMIT(a.queue, HOST(port, .mode = FERRY_HOST_AGREES),
	       SEND(a.group, 1, a.out.handle, PAGE, .flags = STEP));
	entry = next_entry(a.fd, port);
	CALL(a.fd, queue_control, .handle = a.queue.handle, .action = FERRY_QUEUE_CANCEL);
	CALL(a.fd, port_finish, .handle = port, .ticket = entry.ticket,
	     .flags = FERRY_FINISH_AGREED);
	FINISH_FAILS(ECANCELED, a.queue);
	SUBMIT(b.queue, RECEIVE(b.group, 0, b.in.handle, PAGE));
	FINISH_FAILS(EREMOTEIO, b.queue);
}

TEST_F(ferry, stopped_operation_has_the_details_that_fit_its_error)
{
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);

	for (int fits = 0; fits < 2; fits++) {
		struct ferry_port_entry entry;

		SUBMIT(queue, HOST(port));
		entry = next_entry(dev, port);
		CALL(dev, queue_control, .handle = queue.handle, .action = FERRY_QUEUE_CANCEL);
		FINISH_TICKET(port, entry, .error = fits ? ECANCELED : EPIPE, .peer = 5);
		EXPECT_EQ(fits ? 5 : FERRY_NO_RANK, FINISH_FAILS(ECANCELED, queue).out_peer);
	}
}

TEST_F(ferry, range_stays_in_place_through_a_revocation)
{
	int exporter = open_device();
	struct ferry_share_create share =
		share_openly(exporter, new_unmapped(exporter, PAGE), PAGE, FERRY_SHARE_REVOCABLE);
	__u32 import = IMPORT(dev, share, 0, 0).out_handle, port = new_port(dev);
	struct queue queue = new_queue(dev);
	struct ferry_port_entry entry;

	SUBMIT(queue, HOST(port, .src = import, .length = PAGE));
	entry = next_entry(dev, port);
	close(exporter);
	expect_entry(port, FERRY_PORT_STOP, 0, EKEYREVOKED);
	STILL_WAITS(queue);
	FINISH_TICKET(port, entry);
	FINISH_FAILS(EKEYREVOKED, queue);
}

TEST_F(ferry, bytes_are_counted_on_the_link)
{
	__u64 before = CALL(dev, stats).out_link_bytes[FERRY_LINK_ROCE];
	struct queue queue = new_queue(dev);
	__u32 port = new_port(dev);

	CALL(dev, link_config, .link = FERRY_LINK_ROCE, .bytes_per_second = MIB);
	SUBMIT(queue,
	       HOST(port, .src = new_unmapped(dev, PAGE), .length = PAGE, .link = FERRY_LINK_ROCE));
	FINISH_TICKET(port, next_entry(dev, port));
	FINISH(queue);
	EXPECT_EQ(before + PAGE, CALL(dev, stats).out_link_bytes[FERRY_LINK_ROCE]);
}

TEST_F(ferry, eventfd_is_signalled_and_a_bad_pointer_loses_nothing)
{
	int events = MUST(eventfd(0, EFD_NONBLOCK));
	__u32 port = CALL(dev, port_create, .eventfd = events).out_handle;
	struct queue queue = new_queue(dev);
	eventfd_t count;

	REFUSED(EBADF, dev, port_create, .eventfd = 9999);
	REFUSED(EINVAL, dev, port_create, .eventfd = dev);
	REFUSED(ENOENT, dev, share_create, .handle = port);
	EXPECT_EQ(-1, eventfd_read(events, &count));
	SUBMIT_REFUSED(ENOENT, queue, HOST(port), HOST(queue.handle));
	SUBMIT(queue, HOST(port, .value = 9));
	MUST(eventfd_read(events, &count));
	REFUSED(EFAULT, dev, port_take, .handle = port, .capacity = 1);
	expect_entry(port, FERRY_PORT_START, 9, 0);
}

TEST_HARNESS_MAIN
