// SPDX-License-Identifier: GPL-2.0-only
/* Shares: keys, allow-lists, peer access, revocation and shared counters. */
#include "system.h"

static void allow(const struct ferry_share_create *share, pid_t pid)
{
	ASSERT_EQ(0, configure_share(dev, share, &pid, 1, FERRY_LINK_NONE));
}

TEST_F(ferry, import_is_exactly_the_shared_range)
{
	__u32 handle = CALL(dev, buffer_alloc, .length = 4 * PAGE, .device = 3).out_handle;
	__u8 *bytes = map_buffer(dev, handle, 4 * PAGE);
	struct ferry_share_create share = CALL(dev, share_create, .handle = handle, .offset = PAGE,
					       .length = PAGE + 1, .note = 4 * GIB,
					       .flags = FERRY_SHARE_ANY_PROCESS);
	int fd = open_device();
	struct ferry_share_import import = IMPORT(fd, share, 0, 2);
	struct queue queue = new_queue(fd);

	EXPECT_EQ(PAGE + 1, import.out_length);
	EXPECT_EQ(4 * GIB, import.out_note);
	EXPECT_EQ(3, import.out_device);
	EXPECT_EQ(FERRY_LINK_SIO, import.out_link);
	EXPECT_EQ(FERRY_SHARE_ANY_PROCESS, import.out_share_flags);
	EXPECT_EQ(1, import.out_mappable);
	SUBMIT_REFUSED(ERANGE, queue, FILL(import.out_handle, 1, PAGE + 2));
	RUN(queue, FILL(import.out_handle, 1, PAGE + 1));
	EXPECT_TRUE(is_filled(bytes, PAGE, 0));
	EXPECT_TRUE(is_filled(bytes + PAGE, PAGE + 1, 1));
	EXPECT_EQ(0, bytes[2 * PAGE + 1]);
	EXPECT_EQ(MAP_FAILED, try_map(fd, import.out_handle, 3 * PAGE, PROT_READ));
	map_buffer(fd, import.out_handle, PAGE + 1)[0] = 2;
	EXPECT_EQ(2, bytes[PAGE]);
}

TEST_F(ferry, pinned_or_unaligned_import_cannot_be_mapped)
{
	struct buffer buffers[] = { pin(dev, map_memory(PAGE, MAP_PRIVATE), PAGE),
				    new_buffer(dev, PAGE) };
	struct queue queue = new_queue(dev);

	for (int i = 0; i < 2; i++) {
		struct ferry_share_create share =
			CALL(dev, share_create, .handle = buffers[i].handle, .offset = i,
			     .length = 8, .flags = FERRY_SHARE_ANY_PROCESS);
		struct ferry_share_import import = IMPORT(dev, share, 0, 0);

		EXPECT_EQ(0, import.out_mappable);
		EXPECT_EQ(MAP_FAILED, try_map(dev, import.out_handle, PAGE, PROT_READ));
		RUN(queue, FILL(import.out_handle, 7, 8));
		EXPECT_TRUE(is_filled(buffers[i].bytes + i, 8, 7));
	}
}

TEST_F(ferry, import_of_a_read_only_pin_is_read_only)
{
	static const __u8 constant[8] = { 1 };
	struct ferry_buffer_pin pinned = CALL(dev, buffer_pin, .flags = FERRY_PIN_READ_ONLY,
					      .address = POINTER(constant), .length = 8);
	struct ferry_share_create share = share_openly(dev, pinned.out_handle, 8, 0);
	__u32 imported = IMPORT(dev, share, 0, 0).out_handle;

	SUBMIT_REFUSED(EROFS, new_queue(dev), FILL(imported, 0, 8));
}

TEST_F(ferry, bad_shares)
{
	__u32 buffer = new_unmapped(dev, PAGE), counter = new_counter(dev);

	REFUSED(EINVAL, dev, share_create, .handle = buffer, .length = 0);
	REFUSED(EINVAL, dev, share_create, .handle = buffer, .length = 1, .device = 1);
	REFUSED(ERANGE, dev, share_create, .handle = buffer, .offset = 1, .length = PAGE);
	REFUSED(EOVERFLOW, dev, share_create, .handle = buffer, .offset = -1, .length = 2);
	REFUSED(EINVAL, dev, share_create, .handle = counter, .length = 1);
	REFUSED(EINVAL, dev, share_create, .handle = counter, .offset = 1);
	REFUSED(EINVAL, dev, share_create, .handle = counter, .device = FERRY_MAX_DEVICES);
	REFUSED(EINVAL, dev, share_create, .handle = counter, .flags = FERRY_SHARE_REVOCABLE);
}

TEST_F(ferry, keys)
{
	__u32 buffer = new_unmapped(dev, PAGE);
	struct ferry_share_create first = share_openly(dev, buffer, PAGE, 0);
	struct ferry_share_create second = share_openly(dev, buffer, PAGE, 0);
	struct ferry_share_create brief =
		share_openly(dev, new_counter(dev), 0, FERRY_SHARE_SHORT_KEY);

	EXPECT_NE(0, memcmp(first.out_key, second.out_key, 8));
	EXPECT_NE(0, memcmp(first.out_key + 8, second.out_key + 8, 8));
	EXPECT_FALSE(is_filled(brief.out_key, 8, 0));
	EXPECT_TRUE(is_filled(brief.out_key + 8, 8, 0));
	IMPORT(dev, brief, FERRY_IMPORT_COUNTER, 0);
	IMPORT_REFUSED(EMEDIUMTYPE, dev, brief, 0, 0);
	IMPORT_REFUSED(EMEDIUMTYPE, dev, first, FERRY_IMPORT_COUNTER, 0);
	IMPORT_REFUSED(EINVAL, dev, first, 0, FERRY_MAX_DEVICES);
	for (int i = 0; i < FERRY_KEY_BYTES; i++) {
		second = first;
		second.out_key[i] ^= 1;
		IMPORT_REFUSED(ENOKEY, dev, second, 0, 0);
	}
}

TEST_F(ferry, share_ends_with_its_handle_its_object_or_its_file)
{
	for (int way = 0; way < 3; way++) {
		int fd = open_device();
		__u32 buffer = new_unmapped(fd, PAGE);
		struct ferry_share_create share = share_openly(fd, buffer, PAGE, 0);
		__u32 imported = IMPORT(dev, share, 0, 0).out_handle;
		struct queue queue = new_queue(dev);

		if (way == 2)
			close(fd);
		else
			DESTROY(fd, way ? buffer : share.out_handle);
		IMPORT_REFUSED(ENOKEY, dev, share, 0, 0);
		EXPECT_EQ(ENOKEY, configure_share(dev, &share, NULL, 0, FERRY_LINK_HCCS));
		/* It was not revocable, so the import stays. */
		RUN(queue, FILL(imported, 1, PAGE));
		EXPECT_TRUE(is_filled(map_buffer(dev, imported, PAGE), PAGE, 1));
	}
}

TEST_F(ferry, allow_list_names_processes)
{
	struct ferry_share_create share =
		CALL(dev, share_create, .handle = new_unmapped(dev, 1), .length = 1);
	struct ferry_share_create open = share_openly(dev, new_counter(dev), 0, 0);
	__u32 stage = new_counter(dev);
	pid_t child = spawn();

	if (!child) {
		IMPORT_REFUSED(EACCES, open_device(), share, 0, 0);
		add_to_counter(dev, stage, 1);
		CALL(dev, counter_wait, .handle = stage, .value = 2, .deadline_ns = FERRY_FOREVER);
		become(USER);
		IMPORT(dev, share, 0, 0);
		_exit(0);
	}
	CALL(dev, counter_wait, .handle = stage, .value = 1, .deadline_ns = now_ns() + PATIENCE);
	EXPECT_EQ(EPERM, configure_share(open_device(), &share, &child, 1, 0));
	EXPECT_EQ(EALREADY, configure_share(dev, &open, &child, 1, 0));
	EXPECT_EQ(EFAULT, configure_share(dev, &share, NULL, 1, 0));
	allow(&share, child);
	allow(&share, INT32_MAX);
	add_to_counter(dev, stage, 1);
	reap(child);
	IMPORT_REFUSED(EACCES, dev, share, 0, 0);
}

static void *import_in_thread(void *share)
{
	IMPORT(open_device(), *(struct ferry_share_create *)share, 0, 0);
	return NULL;
}

TEST_F(ferry, allow_list_admits_every_thread)
{
	struct ferry_share_create share =
		CALL(dev, share_create, .handle = new_unmapped(dev, 1), .length = 1);

	allow(&share, getpid());
	pthread_join(start_thread(import_in_thread, &share), NULL);
}

TEST_F(ferry, link_holds_for_later_imports)
{
	struct ferry_share_create share = share_openly(dev, new_unmapped(dev, 1), 1, 0);

	EXPECT_EQ(EINVAL, configure_share(dev, &share, NULL, 0, FERRY_LINKS));
	EXPECT_EQ(0, configure_share(dev, &share, NULL, 0, FERRY_LINK_HCCS));
	EXPECT_EQ(0, configure_share(dev, &share, NULL, 0, FERRY_LINK_NONE));
	EXPECT_EQ(FERRY_LINK_HCCS, IMPORT(dev, share, 0, 1).out_link);
}

TEST_F(ferry, a_change_can_be_made_only_while_nobody_imports)
{
	struct ferry_share_create share = share_openly(dev, new_unmapped(dev, 1), 1, 0);
	struct ferry_share_config config =
		ARGUMENT(share_config, .flags = FERRY_SHARE_IF_UNUSED, .link = FERRY_LINK_HCCS);
	struct ferry_share_import first, second;

	memcpy(config.key, share.out_key, sizeof(config.key));
	ASSERT_EQ(0, call(dev, FERRY_IOCTL_SHARE_CONFIG, &config));
	first = IMPORT(dev, share, 0, 1);
	config.link = FERRY_LINK_SIO;
	EXPECT_EQ(EBUSY, call(dev, FERRY_IOCTL_SHARE_CONFIG, &config));
	second = IMPORT(dev, share, 0, 1);
	EXPECT_EQ(FERRY_LINK_HCCS, second.out_link);
	CALL(dev, destroy, .handle = first.out_handle);
	EXPECT_EQ(EBUSY, call(dev, FERRY_IOCTL_SHARE_CONFIG, &config));
	CALL(dev, destroy, .handle = second.out_handle);
	EXPECT_EQ(0, call(dev, FERRY_IOCTL_SHARE_CONFIG, &config));
}

static __u32 peer_access(int fd, __u32 flags, __u32 device, __u32 peer)
{
	return CALL(fd, peer_access, .flags = flags, .device = device, .peer = peer).out_enabled;
}

TEST_F(ferry, peer_access_is_per_file_and_direction)
{
	EXPECT_EQ(0, peer_access(dev, FERRY_PEER_ENABLE, 1, 63));
	EXPECT_EQ(1, peer_access(dev, 0, 1, 63));
	EXPECT_EQ(0, peer_access(dev, 0, 63, 1));
	EXPECT_EQ(0, peer_access(dev, 0, 1, 31));
	EXPECT_EQ(0, peer_access(open_device(), 0, 1, 63));
	EXPECT_EQ(1, peer_access(dev, FERRY_PEER_DISABLE, 1, 63));
	EXPECT_EQ(0, peer_access(dev, 0, 1, 63));
	REFUSED(EINVAL, dev, peer_access, .device = FERRY_MAX_DEVICES);
	REFUSED(EINVAL, dev, peer_access, .peer = FERRY_DEVICE_HOST);
	REFUSED(EINVAL, dev, peer_access, .peer = 1,
		.flags = FERRY_PEER_ENABLE | FERRY_PEER_DISABLE);
}

TEST_F(ferry, import_needs_peer_access_both_ways)
{
	__u32 buffer = CALL(dev, buffer_alloc, .length = 1, .device = 4).out_handle;
	struct ferry_share_create share = share_openly(dev, buffer, 1, FERRY_SHARE_PEER_ACCESS);
	int fd = open_device();

	IMPORT(fd, share, 0, 4);
	EXPECT_EQ(4, IMPORT_REFUSED(EHOSTUNREACH, fd, share, 0, 1).out_device);
	peer_access(fd, FERRY_PEER_ENABLE, 1, 4);
	IMPORT_REFUSED(EHOSTUNREACH, fd, share, 0, 1);
	peer_access(dev, FERRY_PEER_ENABLE, 4, 1);
	IMPORT(fd, share, 0, 1);

	IMPORT(fd, share, FERRY_IMPORT_ENABLE_PEER, 2);
	EXPECT_EQ(1, peer_access(fd, 0, 2, 4));
	EXPECT_EQ(1, peer_access(fd, 0, 4, 2));
	EXPECT_EQ(0, peer_access(dev, 0, 4, 2));
}

/* A buffer of "dev", and a revocable import of it in another file. */
struct loan {
	struct buffer lent, borrowed;
	struct ferry_share_create share;
	int fd;
};

static struct loan new_loan(__u64 length)
{
	struct loan loan = { .lent = new_pattern(dev, length, 0), .fd = open_device() };

	loan.share = share_openly(dev, loan.lent.handle, length, FERRY_SHARE_REVOCABLE);
	loan.borrowed.handle = IMPORT(loan.fd, loan.share, 0, 0).out_handle;
	loan.borrowed.bytes = map_buffer(loan.fd, loan.borrowed.handle, length);
	return loan;
}

TEST_F(ferry, revocation_reaches_every_mapping_and_no_other)
{
	struct loan loan, other = new_loan(2 * PAGE);
	__u8 *moved = map_memory(PAGE, MAP_PRIVATE), *untouched;

	/* As in a container, which has a node of its own. */
	use_own_node();
	loan = new_loan(2 * PAGE);
	untouched = map_buffer(loan.fd, loan.borrowed.handle, 2 * PAGE);
	EXPECT_TRUE(has_pattern(loan.borrowed.bytes, 2 * PAGE, 0));
	ASSERT_EQ(moved, mremap(loan.borrowed.bytes + PAGE, PAGE, PAGE,
				MREMAP_MAYMOVE | MREMAP_FIXED, moved));
	DESTROY(loan.fd, loan.borrowed.handle);
	close(loan.fd);

	DESTROY(dev, loan.share.out_handle);
	EXPECT_EQ(SIGBUS, signal_of_reading(loan.borrowed.bytes));
	EXPECT_EQ(SIGBUS, signal_of_reading(moved));
	EXPECT_EQ(SIGBUS, signal_of_reading(untouched));
	EXPECT_TRUE(has_pattern(loan.lent.bytes, 2 * PAGE, 0));
	EXPECT_TRUE(has_pattern(other.borrowed.bytes, 2 * PAGE, 0));
}

TEST_F(ferry, revocation_fails_queued_and_new_operations)
{
	struct loan loan = new_loan(PAGE);
	struct queue queue = new_queue(loan.fd), watcher = new_queue(loan.fd);
	__u32 gate = new_counter(loan.fd), borrowed = loan.borrowed.handle;
	__u32 file = register_file(loan.fd, new_scratch_file(PAGE, 1));
	__u32 group = join(loan.fd, 1, 1, 0), own = new_unmapped(loan.fd, PAGE);
	__u8 byte;

	SUBMIT(watcher, WAIT(borrowed, 0, .mode = FERRY_WAIT_EQ));
	SUBMIT(queue, WAIT(gate, 1), FILL(borrowed, 0, PAGE, .flags = STEP), COPY(own, borrowed, 8),
	       OP(STORE, .dst = borrowed), READ(borrowed, file, PAGE), SEND(group, 0, own, PAGE),
	       RECEIVE(group, 0, borrowed, PAGE));
	DESTROY(dev, loan.lent.handle);
	add_to_counter(loan.fd, gate, 1);
	EXPECT_EQ(5, FINISH_FAILS(EKEYREVOKED, queue).out_others);
	FINISH_FAILS(EKEYREVOKED, watcher);
	EXPECT_TRUE(has_pattern(loan.lent.bytes, PAGE, 0));

	SUBMIT_REFUSED(EKEYREVOKED, queue, FILL(borrowed, 0, 1));
	REFUSED(EKEYREVOKED, loan.fd, buffer_copy, .handle = borrowed, .address = POINTER(&byte),
		.length = 1);
	DESTROY(loan.fd, borrowed);
}

/* Short steps run as one row, in which those with the same operands share a hold on the pages. */
TEST_F(ferry, revocation_stops_a_row_of_short_steps)
{
	for (int written = 0; written < 2; written++) {
		struct loan loan = new_loan(PAGE);
		__u32 gate = new_counter(loan.fd), borrowed = loan.borrowed.handle;
		__u32 to = new_unmapped(loan.fd, PAGE), from = new_unmapped(loan.fd, PAGE);
		struct ferry_op own = COPY(to, from, 8, .flags = STEP);
		struct ferry_op lost =
			COPY(written ? borrowed : to, written ? from : borrowed, 8, .flags = STEP);
		struct queue queue = new_queue(loan.fd);

		SUBMIT(queue, WAIT(gate, 1), own, own, lost, lost);
		DESTROY(dev, loan.lent.handle);
		add_to_counter(loan.fd, gate, 1);
		EXPECT_EQ(3, FINISH_FAILS(EKEYREVOKED, queue).out_index);
		EXPECT_TRUE(has_pattern(loan.lent.bytes, PAGE, 0));
	}
}

TEST_F(ferry, revocation_is_reported_at_the_end_that_lost_its_buffer)
{
	struct loan loan = new_loan(PAGE);
	struct queue sender = new_queue(loan.fd), receiver = new_queue(loan.fd);
	__u32 group = join(loan.fd, 1, 1, 0);

	SUBMIT(sender, SEND(group, 0, loan.borrowed.handle, PAGE));
	DESTROY(dev, loan.lent.handle);
	RUN_FAILS(EREMOTEIO, receiver, RECEIVE(group, 0, new_unmapped(loan.fd, PAGE), PAGE));
	FINISH_FAILS(EKEYREVOKED, sender);
}

TEST_F(ferry, revocable_import_cannot_be_kept)
{
	struct loan loan = new_loan(PAGE);

	EXPECT_EQ(0, signal_of_reading(loan.borrowed.bytes));
	REFUSED(EFAULT, loan.fd, buffer_pin, .address = POINTER(loan.borrowed.bytes), .length = 1);
	REFUSED(EPERM, loan.fd, share_create, .handle = loan.borrowed.handle, .length = 1);
	REFUSED(EPERM, loan.fd, buffer_export, .handle = loan.borrowed.handle);
}

TEST_F(ferry, death_of_the_exporter_revokes)
{
	volatile struct ferry_share_create *passed = map_memory(PAGE, MAP_SHARED);
	__u32 ready = new_counter(dev);
	struct ferry_share_create share;
	pid_t child = spawn();
	__u8 *bytes;

	if (!child) {
		int fd = open_device();

		*passed = share_openly(fd, new_pattern(fd, PAGE, 0).handle, PAGE,
				       FERRY_SHARE_REVOCABLE);
		add_to_counter(dev, ready, 1);
		wait_to_be_killed();
	}
	CALL(dev, counter_wait, .handle = ready, .value = 1, .deadline_ns = now_ns() + PATIENCE);
	share = *passed;
	bytes = map_buffer(dev, IMPORT(dev, share, 0, 0).out_handle, PAGE);
	EXPECT_TRUE(has_pattern(bytes, PAGE, 0));
	kill_and_reap(child);
	EVENTUALLY(signal_of_reading(bytes) == SIGBUS);
}

TEST_F(ferry, shared_counter_fails_waits_once_its_other_holders_are_gone)
{
	int exporter = open_device(), third = open_device();
	__u32 counter = new_counter(exporter), imported;
	struct ferry_share_create share = share_openly(exporter, counter, 0, 0);
	struct queue queue = new_queue(dev), local = new_queue(dev);

	imported = IMPORT(dev, share, FERRY_IMPORT_COUNTER, 0).out_handle;
	IMPORT(third, share, FERRY_IMPORT_COUNTER, 0);
	SUBMIT(queue, WAIT(imported, 1), WAIT(imported, 2, .flags = STEP));
	SUBMIT(local, WAIT(imported, 2, .flags = FERRY_OP_LOCAL));
	add_to_counter(exporter, counter, 1);
	DESTROY(exporter, counter);
	STILL_WAITS(queue);
	close(third);
	EXPECT_EQ(1, FINISH_FAILS(EOWNERDEAD, queue).out_index);

	/* What was signalled before still counts. */
	RUN(queue, WAIT(imported, 1));
	RUN_FAILS(EOWNERDEAD, queue, WAIT(imported, 2));
	REFUSED(EOWNERDEAD, dev, counter_wait, .handle = imported, .value = 2,
		.deadline_ns = FERRY_FOREVER);
	REFUSED(ETIME, dev, counter_wait, .handle = imported, .value = 2,
		.flags = FERRY_COUNTER_LOCAL);
	add_to_counter(dev, imported, 1);
	FINISH(local);
}

TEST_F(ferry, exporter_of_a_counter_loses_its_importer)
{
	__u32 counter = new_counter(dev);
	struct ferry_share_create share = share_openly(dev, counter, 0, 0);
	struct queue queue = new_queue(dev);
	int importer = open_device();

	SUBMIT(queue, WAIT(counter, 1));
	STILL_WAITS(queue);
	IMPORT(importer, share, FERRY_IMPORT_COUNTER, 0);
	close(importer);
	FINISH_FAILS(EOWNERDEAD, queue);
}

TEST_F(ferry, revocation_fails_what_waits_on_the_import_and_frees_the_pages)
{
	int exporter = open_device();
	struct ferry_share_create share =
		share_openly(exporter, new_unmapped(exporter, PAGE), PAGE, FERRY_SHARE_REVOCABLE);
	__u32 import = IMPORT(dev, share, 0, 0).out_handle, group = join(dev, 1, 2, 0);
	const struct ferry_op parked[] = {
		WAIT(import, 1),
		SEND(group, 1, import, 8),
		RECEIVE(group, 1, import, 8),
		FILL(import, 0, PAGE, .link = FERRY_LINK_SIO),
	};
	struct queue queues[ARRAY_SIZE(parked)], behind = new_queue(dev);

	CALL(dev, link_config, .link = FERRY_LINK_SIO, .bytes_per_second = 1);
	for (size_t i = 0; i < ARRAY_SIZE(parked); i++) {
		queues[i] = new_queue(dev);
		SUBMIT(queues[i], parked[i]);
		STILL_WAITS(queues[i]);
	}
	SUBMIT(behind, WAIT(new_counter(dev), 1), FILL(import, 0, PAGE, .flags = STEP));
	close(exporter);
	for (size_t i = 0; i < ARRAY_SIZE(parked); i++) {
		EVENTUALLY(queues[i].status->completed);
		FINISH_FAILS(EKEYREVOKED, queues[i]);
	}
	/* The import and an operation on it are still there, but the exporter's buffer is not. */
	EVENTUALLY(CALL(dev, stats).out_objects == self->before.out_objects);
}

TEST_F(ferry, debugger_reads_and_writes_an_import)
{
	struct buffer buffer = new_pattern(dev, 2 * PAGE, 0);
	struct ferry_share_create share =
		share_openly(dev, buffer.handle, 2 * PAGE, FERRY_SHARE_REVOCABLE);
	__u8 *import = map_buffer(dev, IMPORT(dev, share, 0, 0).out_handle, 2 * PAGE), seen[64];
	int memory = MUST(open("/proc/self/mem", O_RDWR));
	off_t across = (off_t)POINTER(import + PAGE - 32);

	ASSERT_EQ(64, pread(memory, seen, 64, across));
	EXPECT_TRUE(has_pattern(seen, 64, PAGE - 32));
	ASSERT_EQ(1, pwrite(memory, "", 1, across));
	EXPECT_EQ(0, buffer.bytes[PAGE - 32]);
	DESTROY(dev, share.out_handle);
	EXPECT_EQ(-1, pread(memory, seen, 64, across));
}

TEST_HARNESS_MAIN
