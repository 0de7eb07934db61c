// SPDX-License-Identifier: GPL-2.0-only
/* Buffers: allocated, pinned, joined, mapped and exported. */
#include "system.h"

#include <linux/dma-buf.h>

static __u64 pinned_pages(void)
{
	return CALL(dev, stats).out_pinned_pages;
}

TEST_F(ferry, allocation_is_zeroed_and_has_its_exact_length)
{
	const __u64 lengths[] = { 1, PAGE - 1, PAGE, PAGE + 1, 2 * MIB + 5 };
	struct queue queue = new_queue(dev);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		__u64 length = lengths[i], whole_pages = (length + PAGE - 1) / PAGE * PAGE;
		struct buffer buffer = new_buffer(dev, length);

		ASSERT_TRUE(is_filled(buffer.bytes, whole_pages, 0));
		SUBMIT_REFUSED(ERANGE, queue, FILL(buffer.handle, 7, length + 1));
		RUN(queue, FILL(buffer.handle, 7, length));
		ASSERT_TRUE(is_filled(buffer.bytes, length, 7));
		ASSERT_TRUE(is_filled(buffer.bytes + length, whole_pages - length, 0));
	}
}

/* This bites on the debug kernel, which does not zero every allocation by itself. */
TEST_F(ferry, freed_memory_comes_back_zeroed)
{
	for (int round = 0; round < 20; round++) {
		size_t length = round % 2 ? PAGE : 2 * MIB + PAGE;
		struct buffer buffer = new_buffer(dev, length);

		ASSERT_TRUE(is_filled(buffer.bytes, length, 0));
		memset(buffer.bytes, 0xa5, length);
		DESTROY(dev, buffer.handle);
		munmap(buffer.bytes, length);
		ASSERT_TRUE(is_filled((const __u8 *)new_queue(dev).status, PAGE, 0));
	}
}

TEST_F(ferry, bad_allocations)
{
	REFUSED(EINVAL, dev, buffer_alloc, .length = 0);
	REFUSED(EINVAL, dev, buffer_alloc, .length = 1, .device = FERRY_MAX_DEVICES);
	CALL(dev, buffer_alloc, .length = 1, .device = FERRY_MAX_DEVICES - 1);
	CALL(dev, buffer_alloc, .length = 1, .device = FERRY_DEVICE_HOST);
	EXPECT_NE(0, TRY(dev, buffer_alloc, .length = CALL(dev, info).out_max_buffer_bytes + 1));
	EXPECT_NE(0, TRY(dev, buffer_alloc, .length = UINT64_MAX));
	EXPECT_NE(0, TRY(dev, buffer_alloc, .length = -PAGE + 1));
}

TEST_F(ferry, copies_at_any_alignment)
{
	const __u64 size = 3 * MIB, offsets[] = { 0, 1, PAGE - 1 };
	const __u64 lengths[] = { 0, 1, 9, PAGE, PAGE + 2, 2 * MIB + PAGE + 3 };
	struct buffer from = new_pattern(dev, size, 0);
	struct buffer to = pin(dev, (__u8 *)map_memory(size + 77, MAP_PRIVATE) + 77, size);
	struct queue queue = new_queue(dev);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(offsets); j++) {
			__u64 source = offsets[j], target = offsets[(j + i) % 3] + 1;

			RUN(queue, FILL(to.handle, 0, target + lengths[i] + 1),
			    COPY(to.handle, from.handle, lengths[i], .dst_offset = target,
				 .src_offset = source, .flags = STEP));
			ASSERT_TRUE(has_pattern(to.bytes + target, lengths[i], source));
			ASSERT_EQ(0, to.bytes[target - 1]);
			ASSERT_EQ(0, to.bytes[target + lengths[i]]);
		}
	}
	SUBMIT_REFUSED(EINVAL, queue, FILL(to.handle, 256, 1));
}

TEST_F(ferry, copies_with_pageable_memory)
{
	const __u64 length = MIB + 11;
	struct buffer buffer = new_buffer(dev, length + 5);
	__u8 *memory = map_memory(2 * MIB, MAP_PRIVATE);

	write_pattern(memory + 3, length, 1);
	CALL(dev, buffer_copy, .flags = FERRY_COPY_TO_BUFFER, .handle = buffer.handle, .offset = 5,
	     .address = POINTER(memory + 3), .length = length);
	EXPECT_TRUE(is_filled(buffer.bytes, 5, 0));
	EXPECT_TRUE(has_pattern(buffer.bytes + 5, length, 1));
	CALL(dev, buffer_copy, .handle = buffer.handle, .offset = 6, .address = POINTER(memory),
	     .length = length - 1);
	EXPECT_TRUE(has_pattern(memory, length - 1, 2));

	REFUSED(ERANGE, dev, buffer_copy, .handle = buffer.handle, .offset = 6,
		.address = POINTER(memory), .length = length);
	REFUSED(EOVERFLOW, dev, buffer_copy, .handle = buffer.handle, .offset = -1,
		.address = POINTER(memory), .length = 2);
	REFUSED(EINVAL, dev, buffer_copy, .handle = buffer.handle, .link = FERRY_LINKS,
		.address = POINTER(memory), .length = 1);
	MUST(munmap(memory + PAGE, PAGE));
	for (__u32 flags = 0; flags <= FERRY_COPY_TO_BUFFER; flags++)
		REFUSED(EFAULT, dev, buffer_copy, .flags = flags, .handle = buffer.handle,
			.address = POINTER(memory), .length = 2 * PAGE);
}

TEST_F(ferry, copy_to_a_mapping_that_is_yet_to_fault)
{
	struct buffer from = new_pattern(dev, 4 * PAGE, 0), to = new_buffer(dev, 4 * PAGE);

	CALL(dev, buffer_copy, .handle = from.handle, .address = POINTER(to.bytes),
	     .length = 4 * PAGE);
	EXPECT_TRUE(has_pattern(to.bytes, 4 * PAGE, 0));
}

TEST_F(ferry, bad_mappings)
{
	__u32 buffer = new_unmapped(dev, PAGE + 1);

	EXPECT_EQ(MAP_FAILED, try_map(dev, buffer, 2 * PAGE + 1, PROT_READ));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, dev, FERRY_MMAP_OFFSET(buffer)));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dev,
				   FERRY_MMAP_OFFSET(buffer) + 2 * PAGE));
	EXPECT_EQ(MAP_FAILED, try_map(dev, 0, PAGE, PROT_READ));
	EXPECT_EQ(MAP_FAILED, try_map(dev, new_counter(dev), PAGE, PROT_READ));
	EXPECT_EQ(MAP_FAILED, try_map(open_device(), buffer, PAGE, PROT_READ));
	buffer = pin(dev, map_memory(PAGE, MAP_PRIVATE), PAGE).handle;
	EXPECT_EQ(MAP_FAILED, try_map(dev, buffer, PAGE, PROT_READ));
}

TEST_F(ferry, mapping_cannot_grow)
{
	struct buffer buffer = new_buffer(dev, PAGE);

	EXPECT_EQ(MAP_FAILED, mremap(buffer.bytes, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED,
		  mremap((void *)new_queue(dev).status, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
}

TEST_F(ferry, mapping_outlives_handle_and_file)
{
	int fd = open_device();
	struct buffer buffer = new_pattern(fd, 16 * PAGE, 3);
	__u8 *untouched = map_buffer(fd, buffer.handle, 16 * PAGE);

	DESTROY(fd, buffer.handle);
	close(fd);
	for (int i = 0; i < 8; i++)
		new_pattern(dev, 16 * PAGE, 4);
	EXPECT_TRUE(has_pattern(buffer.bytes, 16 * PAGE, 3));
	EXPECT_TRUE(has_pattern(untouched, 16 * PAGE, 3));
}

TEST_F(ferry, mapping_is_split_moved_and_unmapped_in_pieces)
{
	struct buffer buffer = new_pattern(dev, 8 * PAGE, 0);
	__u8 *moved = map_memory(2 * PAGE, MAP_PRIVATE);

	/* Untouched, so that each piece has to find its own pages. */
	buffer.bytes = map_buffer(dev, buffer.handle, 8 * PAGE);
	DESTROY(dev, buffer.handle);
	MUST(mprotect(buffer.bytes + PAGE, PAGE, PROT_READ));
	MUST(munmap(buffer.bytes + 3 * PAGE, PAGE));
	ASSERT_EQ(moved, mremap(buffer.bytes + 5 * PAGE, 2 * PAGE, 2 * PAGE,
				MREMAP_MAYMOVE | MREMAP_FIXED, moved));
	MUST(munmap(buffer.bytes, 3 * PAGE));
	EXPECT_TRUE(has_pattern(moved, 2 * PAGE, 5 * PAGE));
	EXPECT_TRUE(has_pattern(buffer.bytes + 7 * PAGE, PAGE, 7 * PAGE));
}

TEST_F(ferry, child_inherits_no_mapping)
{
	struct buffer buffer = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);
	pid_t child = spawn();

	if (!child) {
		EXPECT_EQ(SIGSEGV, signal_of_reading(buffer.bytes));
		EXPECT_EQ(SIGSEGV, signal_of_reading((const __u8 *)queue.status));
		_exit(0);
	}
	reap(child);
}

TEST_F(ferry, queued_operation_keeps_its_buffers)
{
	struct buffer from = new_pattern(dev, PAGE, 1), to = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);

	SUBMIT(queue, WAIT(gate, 1), COPY(to.handle, from.handle, PAGE, .flags = STEP));
	MUST(munmap(from.bytes, PAGE));
	DESTROY(dev, from.handle);
	DESTROY(dev, to.handle);
	new_pattern(dev, PAGE, 2);
	add_to_counter(dev, gate, 1);
	FINISH(queue);
	EXPECT_TRUE(has_pattern(to.bytes, PAGE, 1));
}

TEST_F(ferry, pin_holds_the_pages_that_it_touches)
{
	__u8 *memory = map_memory(3 * PAGE, MAP_PRIVATE);
	struct buffer to = new_buffer(dev, PAGE + 2), from = pin(dev, memory + PAGE - 1, PAGE + 2);
	struct queue queue = new_queue(dev);

	EXPECT_EQ(self->before.out_pinned_pages + 3, pinned_pages());
	write_pattern(from.bytes, PAGE + 2, 5);
	MUST(munmap(memory, 3 * PAGE));
	SUBMIT_REFUSED(ERANGE, queue, FILL(from.handle, 0, PAGE + 3));
	RUN(queue, COPY(to.handle, from.handle, PAGE + 2));
	EXPECT_TRUE(has_pattern(to.bytes, PAGE + 2, 5));
	DESTROY(dev, from.handle);
	EVENTUALLY(pinned_pages() == self->before.out_pinned_pages);
}

TEST_F(ferry, pin_survives_a_fork)
{
	struct buffer buffer = pin(dev, map_memory(PAGE, MAP_PRIVATE), PAGE);
	struct queue queue = new_queue(dev);
	pid_t child = spawn();

	if (!child)
		wait_to_be_killed();
	buffer.bytes[0] = 1;
	RUN(queue, FILL(buffer.handle, 9, PAGE));
	EXPECT_TRUE(is_filled(buffer.bytes, PAGE, 9));
	kill_and_reap(child);
}

TEST_F(ferry, read_only_pin)
{
	__u8 *memory = map_memory(PAGE, MAP_PRIVATE);
	struct buffer to = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);
	__u32 pinned;

	write_pattern(memory, PAGE, 1);
	MUST(mprotect(memory, PAGE, PROT_READ));
	REFUSED(EFAULT, dev, buffer_pin, .address = POINTER(memory), .length = PAGE);
	pinned = CALL(dev, buffer_pin, .flags = FERRY_PIN_READ_ONLY, .address = POINTER(memory),
		      .length = PAGE)
			 .out_handle;

	SUBMIT_REFUSED(EROFS, queue, COPY(pinned, to.handle, 8));
	SUBMIT_REFUSED(EROFS, queue, FILL(pinned, 0, 8));
	SUBMIT_REFUSED(EROFS, queue, OP(STORE, .dst = pinned));
	SUBMIT_REFUSED(EROFS, queue, OP(TIMESTAMP, .dst = pinned));
	SUBMIT_REFUSED(EROFS, queue, RECEIVE(join(dev, 1, 2, 0), 1, pinned, 8));
	SUBMIT_REFUSED(EROFS, queue, READ(pinned, register_file(dev, new_scratch_file(8, 0)), 8));
	SUBMIT_REFUSED(EROFS, queue,
		       OP(REDUCE, .dst = pinned, .src = to.handle, .length = 8,
			  .mode = FERRY_REDUCE_SUM, .element = FERRY_ELEMENT_U8));
	REFUSED(EROFS, dev, buffer_copy, .flags = FERRY_COPY_TO_BUFFER, .handle = pinned,
		.address = POINTER(to.bytes), .length = 8);
	RUN(queue, COPY(to.handle, pinned, PAGE));
	EXPECT_TRUE(has_pattern(to.bytes, PAGE, 1));
}

/* Were the kernel's page of zeros pinned, the first write would go to another page. */
TEST_F(ferry, read_only_pin_sees_later_writes)
{
	__u8 *memory = map_memory(PAGE, MAP_PRIVATE);
	struct ferry_buffer_pin pinned = CALL(dev, buffer_pin, .flags = FERRY_PIN_READ_ONLY,
					      .address = POINTER(memory), .length = PAGE);
	struct buffer to = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);

	write_pattern(memory, PAGE, 0);
	RUN(queue, COPY(to.handle, pinned.out_handle, PAGE));
	EXPECT_TRUE(has_pattern(to.bytes, PAGE, 0));
}

/* Some of these are neighbours in physical memory, where a hardened user copy sees two objects. */
TEST_F(ferry, user_copy_across_pinned_huge_pages)
{
	__u8 *memory = map_memory(34 * MIB, MAP_PRIVATE), bytes[128];

	memory += -POINTER(memory) % (2 * MIB);
	MUST(madvise(memory, 32 * MIB, MADV_HUGEPAGE));
	for (__u64 boundary = 2 * MIB; boundary < 32 * MIB; boundary += 2 * MIB) {
		struct buffer across = pin(dev, memory + boundary - 64, sizeof(bytes));

		write_pattern(across.bytes, sizeof(bytes), boundary);
		CALL(dev, buffer_copy, .handle = across.handle, .address = POINTER(bytes),
		     .length = sizeof(bytes));
		EXPECT_TRUE(has_pattern(bytes, sizeof(bytes), boundary));
	}
}

static long long kernel_pins(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	return read_number("/proc/vmstat", "nr_foll_pin_acquired") -
	       read_number("/proc/vmstat", "nr_foll_pin_released");
}

TEST_F(ferry, bad_pins_leave_nothing_pinned)
{
	__u8 *memory = map_memory(8 * MIB, MAP_PRIVATE);
	long long before = kernel_pins();

	REFUSED(EINVAL, dev, buffer_pin, .address = POINTER(memory), .length = 0);
	REFUSED(EOVERFLOW, dev, buffer_pin, .address = -PAGE, .length = 2 * PAGE);
	REFUSED(EFAULT, dev, buffer_pin, .address = 0, .length = PAGE);
	REFUSED(EFAULT, dev, buffer_pin, .address = -2 * GIB, .length = PAGE);
	MUST(munmap(memory + 7 * MIB, PAGE));
	REFUSED(EFAULT, dev, buffer_pin, .address = POINTER(memory), .length = 8 * MIB);
	REFUSED(EFAULT, dev, buffer_pin, .address = POINTER(memory), .length = 4 * GIB + PAGE);
	EXPECT_EQ(self->before.out_pinned_pages, pinned_pages());
	EVENTUALLY(kernel_pins() <= before);
}

TEST_F(ferry, pin_of_one_page_mapped_many_times)
{
	__u8 *memory = map_memory(8 * PAGE, MAP_PRIVATE);
	struct buffer to = new_buffer(dev, 8 * PAGE);
	int file = MUST(memfd_create("pages", 0));
	struct queue queue = new_queue(dev);
	__u32 pinned, disk_file;

	MUST(ftruncate(file, 8 * PAGE));
	for (int i = 0; i < 8; i++)
		mapped(mmap(memory + i * PAGE, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			    file, 0));
	write_pattern(memory, PAGE, 0);
	pinned = pin(dev, memory, 8 * PAGE).handle;
	RUN(queue, COPY(to.handle, pinned, 8 * PAGE));
	for (int i = 0; i < 8; i++) {
		EXPECT_TRUE(has_pattern(to.bytes + i * PAGE, PAGE, 0));
	}

	/* File I/O merges adjacent frames, which these are not. */
	memset(to.bytes, 0, 8 * PAGE);
	disk_file = register_file(dev, new_scratch_file(0, 0));
	RUN(queue, WRITE(disk_file, pinned, 8 * PAGE, .mode = FERRY_IO_DIRECT),
	    READ(to.handle, disk_file, 8 * PAGE, .flags = STEP));
	for (int i = 0; i < 8; i++) {
		EXPECT_TRUE(has_pattern(to.bytes + i * PAGE, PAGE, 0));
	}
}

TEST_F(ferry, read_only_pin_sees_later_writes_beyond_a_read_only_page)
{
	struct buffer to = new_buffer(dev, 2 * PAGE);
	__u8 *memory = map_memory(2 * PAGE, MAP_PRIVATE);
	struct queue queue = new_queue(dev);
	__u32 pinned;

	MUST(mprotect(memory, PAGE, PROT_READ));
	pinned = CALL(dev, buffer_pin, .flags = FERRY_PIN_READ_ONLY, .address = POINTER(memory),
		      .length = 2 * PAGE)
			 .out_handle;
	write_pattern(memory + PAGE, PAGE, 0);
	RUN(queue, COPY(to.handle, pinned, 2 * PAGE));
	EXPECT_TRUE(has_pattern(to.bytes + PAGE, PAGE, 0));
}

TEST_F(ferry, pin_of_a_disk_file_must_be_private)
{
	int file = new_scratch_file(PAGE, 0), access = PROT_READ | PROT_WRITE;
	void *shared = mapped(mmap(NULL, PAGE, access, MAP_SHARED, file, 0));

	REFUSED(EFAULT, dev, buffer_pin, .address = POINTER(shared), .length = PAGE);
	pin(dev, mapped(mmap(NULL, PAGE, access, MAP_PRIVATE, file, 0)), PAGE);
}

TEST_F(ferry, pin_of_an_allocated_buffer)
{
	struct buffer allocated = new_buffer(dev, 2 * PAGE);
	__u32 pinned = pin(dev, allocated.bytes, 2 * PAGE).handle;
	struct queue queue = new_queue(dev);

	DESTROY(dev, allocated.handle);
	RUN(queue, FILL(pinned, 3, 2 * PAGE));
	EXPECT_TRUE(is_filled(allocated.bytes, 2 * PAGE, 3));
}

#define JOIN(error, ...)                                                               \
	REFUSED(error, dev, buffer_join, .parts = POINTER(((__u32[]){ __VA_ARGS__ })), \
		.count = sizeof((__u32[]){ __VA_ARGS__ }) / sizeof(__u32))

TEST_F(ferry, joined_buffer_is_its_parts_in_order)
{
	struct buffer first = new_buffer(dev, 2 * PAGE), second = new_buffer(dev, PAGE);
	struct buffer from = new_pattern(dev, 3 * PAGE, 0);
	struct ferry_share_create share = share_openly(dev, second.handle, PAGE, 0);
	__u32 imported = IMPORT(dev, share, 0, 0).out_handle;
	__u32 joined = JOIN(0, imported, first.handle).out_handle;
	struct queue queue = new_queue(dev);

	DESTROY(dev, first.handle);
	DESTROY(dev, imported);
	SUBMIT_REFUSED(ERANGE, queue, FILL(joined, 0, 3 * PAGE + 1));
	RUN(queue, COPY(joined, from.handle, 3 * PAGE));
	EXPECT_TRUE(has_pattern(second.bytes, PAGE, 0));
	EXPECT_TRUE(has_pattern(first.bytes, 2 * PAGE, PAGE));
}

TEST_F(ferry, bad_joins)
{
	__u32 whole = new_unmapped(dev, PAGE), ragged = new_unmapped(dev, PAGE + 1);
	__u32 pinned = pin(dev, map_memory(PAGE, MAP_PRIVATE), PAGE).handle;
	struct ferry_share_create share = share_openly(dev, whole, PAGE, FERRY_SHARE_REVOCABLE);
	__u32 revocable = IMPORT(dev, share, 0, 0).out_handle, counter = new_counter(dev);

	JOIN(EINVAL, whole, ragged);
	JOIN(EINVAL, whole, pinned);
	JOIN(EINVAL, whole, revocable);
	JOIN(ENOENT, whole, counter);
	REFUSED(EINVAL, dev, buffer_join, .parts = POINTER(&whole), .count = 0);
	REFUSED(EFAULT, dev, buffer_join, .parts = 0, .count = 1);
}

TEST_F(ferry, dma_buf_shares_and_keeps_the_pages)
{
	int fd = open_device();
	struct buffer buffer = new_pattern(fd, 2 * PAGE + 1, 1);
	int dma_buf = CALL(fd, buffer_export, .handle = buffer.handle).out_fd;
	__u8 *view = mapped(mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, dma_buf, 0));

	EXPECT_EQ(FD_CLOEXEC, fcntl(dma_buf, F_GETFD));
	EXPECT_EQ(3 * PAGE, lseek(dma_buf, 0, SEEK_END));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 4 * PAGE, PROT_READ, MAP_SHARED, dma_buf, 0));
	EXPECT_EQ(MAP_FAILED, mremap(view, 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE));
	MUST(ioctl(dma_buf, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){ DMA_BUF_SYNC_RW }));
	EXPECT_TRUE(has_pattern(view, 2 * PAGE + 1, 1));
	write_pattern(view, 2 * PAGE, 2);
	EXPECT_TRUE(has_pattern(buffer.bytes, 2 * PAGE, 2));

	MUST(munmap(buffer.bytes, 3 * PAGE));
	MUST(munmap(view, 3 * PAGE));
	close(fd);
	new_pattern(dev, 3 * PAGE, 3);
	view = mapped(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dma_buf, PAGE));
	EXPECT_TRUE(has_pattern(view, PAGE, 2 + PAGE));
}

/* Mapping all of a huge buffer at once would hold the CPU for many seconds. */
TEST_F(ferry, dma_buf_is_mapped_as_it_is_touched)
{
	struct buffer buffer = new_buffer(dev, 16 * MIB);
	int dma_buf = CALL(dev, buffer_export, .handle = buffer.handle).out_fd;
	int pagemap = MUST(open("/proc/self/pagemap", O_RDONLY));
	__u8 *view = mapped(mmap(NULL, 15 * MIB, PROT_READ, MAP_SHARED, dma_buf, MIB));
	__u8 *last = view + 15 * MIB - PAGE;
	const __u64 present = 1ULL << 63;
	__u64 entry;

	write_pattern(buffer.bytes + 16 * MIB - PAGE, PAGE, 1);
	EXPECT_EQ(0, view[0]);
	MUST(pread(pagemap, &entry, sizeof(entry), POINTER(last) / PAGE * sizeof(entry)));
	EXPECT_FALSE(entry & present);
	EXPECT_TRUE(has_pattern(last, PAGE, 1));
	MUST(pread(pagemap, &entry, sizeof(entry), POINTER(last) / PAGE * sizeof(entry)));
	EXPECT_TRUE(entry & present);
}

TEST_F(ferry, only_own_allocations_are_exported)
{
	__u32 own = new_unmapped(dev, PAGE);
	struct ferry_share_create share = share_openly(dev, own, PAGE, 0);

	REFUSED(EPERM, dev, buffer_export, .handle = IMPORT(dev, share, 0, 0).out_handle);
	REFUSED(EPERM, dev, buffer_export,
		.handle = pin(dev, map_memory(PAGE, MAP_PRIVATE), PAGE).handle);
}

TEST_F(ferry, export_with_no_free_descriptor)
{
	int fd = open_device();
	__u32 buffer = new_unmapped(fd, PAGE);

	set_limit(RLIMIT_NOFILE, 0);
	REFUSED(EMFILE, fd, buffer_export, .handle = buffer);
	DESTROY(fd, buffer);
	EVENTUALLY(CALL(dev, stats).out_objects <= self->before.out_objects);
}

TEST_F(ferry, read_only_pin_leaves_its_file_clean)
{
	const struct timespec past[] = { { 1000, 0 }, { 1000, 0 } };
	int file = new_scratch_file(0, 0);
	struct stat status;
	void *bytes;

	MUST(ftruncate(file, MIB));
	MUST(futimens(file, past));
	bytes = mapped(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
	CALL(dev, buffer_pin, .flags = FERRY_PIN_READ_ONLY, .address = POINTER(bytes),
	     .length = MIB);
	MUST(fsync(file));
	MUST(fstat(file, &status));
	EXPECT_EQ(1000, status.st_mtime);
	EXPECT_EQ(0, status.st_blocks);
}

TEST_F(ferry, buffer_counts_in_its_owners_oom_score)
{
	long long before = read_number("/proc/self/status", "VmRSS:");

	new_buffer(dev, 64 * MIB);
	EXPECT_GT(read_number("/proc/self/status", "VmRSS:") - before, (long long)(60 * MIB / KIB));
}

TEST_HARNESS_MAIN
