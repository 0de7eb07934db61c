// SPDX-License-Identifier: GPL-2.0-only
/* Everything that can pile up has a limit, which an ordinary user meets as a clear error. */
#include "../driver/cgroup.h"
#include "stress.h"

#define CGROUP_BYTES (256 * MIB)

static struct ferry_info become_user(void)
{
	become(USER);
	return CALL(dev, info);
}

static void *untouched_memory(size_t length)
{
	void *memory = mapped(
		mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

	madvise(memory, length, MADV_HUGEPAGE);
	return memory;
}

static void fill_handle_table(void)
{
	__u32 limit = become_user().out_max_handles, last = 0;

	ASSERT_EQ(1000, limit);
	for (__u32 i = 0; i < limit; i++)
		last = new_counter(dev);
	REFUSED(EMFILE, dev, counter_create);
	REFUSED(EMFILE, dev, buffer_alloc, .length = 1);
	REFUSED(EMFILE, dev, queue_create);
	REFUSED(EMFILE, dev, share_create, .handle = last);
	new_counter(open_device());
	DESTROY(dev, last);
	new_counter(dev);
}

/* Reaching the usual limit would take minutes on the debug kernel. */
TEST_F(ferry, handles)
{
	const char *parameter = "/sys/module/ferry/parameters/max_handles";
	char usual[16];
	int status;

	snprintf(usual, sizeof(usual), "%u", CALL(dev, info).out_max_handles);
	write_text(parameter, "1000");
	status = run_in_child(fill_handle_table);
	write_text(parameter, usual);
	EXPECT_EQ(0, status);
}

TEST_F(ferry, queued_operations_and_records)
{
	struct ferry_info info = become_user();
	const struct ferry_op *nops = untouched_memory(info.out_max_queued_ops * sizeof(*nops));
	struct queue queue = new_queue(dev);

	submit(HERE, ENOSPC, queue, nops, UINT32_MAX);
	SUBMIT(queue, WAIT(new_counter(dev), 1));
	submit(HERE, ENOSPC, queue, nops, info.out_max_queued_ops);
	REFUSED(EINVAL, dev, queue_create, .records = info.out_max_records + 1);
}

TEST_F(ferry, ranks)
{
	__u32 limit = become_user().out_max_ranks;
	__u32 first = join(dev, 1, limit, 0), last = join(dev, 1, limit, limit - 1);
	struct queue queue = new_queue(dev);

	REFUSED(EINVAL, dev, group_join, .ranks = limit + 1);
	REFUSED(EINVAL, dev, group_join, .ranks = UINT32_MAX);
	RUN(queue, SEND(first, limit - 1, 0, 0), RECEIVE(last, 0, 0, 0));
}

TEST_F(ferry, waiters)
{
	__u32 limit = become_user().out_max_waiters, counter = new_counter(dev);
	struct ferry_op *waits = map_memory(limit * sizeof(*waits), MAP_PRIVATE);
	struct queue many = new_queue(dev), one_more = new_queue(dev);

	for (__u32 i = 0; i < limit; i++)
		waits[i] = WAIT(counter, 1);
	waits[limit - 1].flags = RECORD;
	SUBMIT_ARRAY(many, waits, limit);
	SUBMIT(many, OP(NOP));
	EVENTUALLY(many.status->finished_ops == 1);
	RUN_FAILS(EUSERS, one_more, WAIT(counter, 1));
	add_to_counter(dev, counter, 1);
	FINISH(many);
}

TEST_F(ferry, allow_list_and_parts)
{
	struct ferry_info info = become_user();
	__u32 count = info.out_max_allowed_pids + info.out_max_join_parts;
	__s32 *numbers = map_memory(count * sizeof(*numbers), MAP_PRIVATE);
	__u32 page = new_unmapped(dev, PAGE);
	struct ferry_share_create share = CALL(dev, share_create, .handle = page, .length = 1);

	for (__u32 i = 0; i < count; i++)
		numbers[i] = getpid();
	EXPECT_EQ(ENOSPC, configure_share(dev, &share, numbers, info.out_max_allowed_pids + 1, 0));
	IMPORT_REFUSED(EACCES, dev, share, 0, 0);

	for (__u32 i = 0; i < count; i++)
		numbers[i] = (__s32)page;
	REFUSED(EINVAL, dev, buffer_join, .parts = POINTER(numbers),
		.count = info.out_max_join_parts + 1);
	CALL(dev, buffer_join, .parts = POINTER(numbers), .count = info.out_max_join_parts);

	page = new_unmapped(dev, 16 * MIB);
	count = info.out_memory_total / (16 * MIB) + 1;
	for (__u32 i = 0; i < count; i++)
		numbers[i] = (__s32)page;
	REFUSED(ENOSPC, dev, buffer_join, .parts = POINTER(numbers), .count = count);

	/* The limit is the user's, whatever the file. */
	CALL(dev, buffer_join, .parts = POINTER(numbers), .count = count / 2);
	dev = open_device();
	page = new_unmapped(dev, 16 * MIB);
	for (__u32 i = 0; i < count; i++)
		numbers[i] = (__s32)page;
	REFUSED(ENOSPC, dev, buffer_join, .parts = POINTER(numbers), .count = count / 2 + 1);
}

TEST_F(ferry, device_memory)
{
	__u64 total = become_user().out_memory_total;

	REFUSED(ENOMEM, dev, buffer_alloc, .length = total);
	/* Cut to 32 bits, this would be one page. */
	REFUSED(ENOMEM, dev, buffer_alloc, .length = (total | UINT32_MAX) + 1 + PAGE);
}

TEST_F(ferry, pins_of_all_of_a_users_processes_count)
{
	__u8 *memory = map_memory(16 * PAGE, MAP_PRIVATE);
	pid_t child;
	__u32 held;

	set_limit(RLIMIT_MEMLOCK, 16 * PAGE);
	/* The limit binds neither root nor allocated buffers. */
	pin(dev, map_memory(32 * PAGE, MAP_PRIVATE), 32 * PAGE);
	become(OTHER_USER);
	new_buffer(dev, 32 * PAGE);

	held = pin(dev, memory, 10 * PAGE).handle;
	child = spawn();
	if (!child) {
		int fd = open_device();

		REFUSED(EDQUOT, fd, buffer_pin, .address = POINTER(memory + 1), .length = 6 * PAGE);
		DESTROY(fd, pin(fd, memory, 6 * PAGE).handle);
		_exit(0);
	}
	reap(child);
	DESTROY(dev, held);
}

TEST_F(ferry, pin_quota_is_back_when_destroy_returns)
{
	__u8 *memory = map_memory(16 * PAGE, MAP_PRIVATE);
	struct queue queue;

	set_limit(RLIMIT_MEMLOCK, 16 * PAGE);
	become(OTHER_USER);
	queue = new_queue(dev);
	for (int i = 0; i < 500; i++) {
		__u32 handle = pin(dev, memory, 16 * PAGE).handle;

		RUN(queue, FILL(handle, 1, 16 * PAGE));
		DESTROY(dev, handle);
	}
}

TEST_F(ferry, pin_quota_is_back_when_the_last_operation_ends)
{
	__u8 *memory = map_memory(16 * PAGE, MAP_PRIVATE);
	struct queue queue;
	__u32 gate;

	set_limit(RLIMIT_MEMLOCK, 16 * PAGE);
	become(OTHER_USER);
	queue = new_queue(dev);
	gate = new_counter(dev);
	for (int i = 1; i <= 200; i++) {
		__u32 handle = pin(dev, memory, 16 * PAGE).handle;

		SUBMIT(queue, WAIT(gate, i), FILL(handle, 1, 16 * PAGE, .flags = STEP));
		DESTROY(dev, handle);
		add_to_counter(dev, gate, 1);
		FINISH(queue);
	}
}

/* 2 GiB that take only the memory of two parts of 16 MiB. */
static __u32 new_long_buffer(__u32 repeated, __u32 last)
{
	__u32 parts[128];

	for (size_t i = 0; i < 128; i++)
		parts[i] = i < 127 ? repeated : last;
	return CALL(dev, buffer_join, .parts = POINTER(parts), .count = 128).out_handle;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus));
}

/* The killer needs the very CPU that the copy runs on. */
static void kill_once_begun(pid_t copier, const __u8 *first_byte)
{
	EVENTUALLY(!*first_byte);
	MUST(kill(copier, SIGKILL));
	EXPECT_EQ(SIGKILL, timely_exit_status(copier));
}

TEST_F_TIMEOUT(ferry, long_copy_yields_and_can_be_killed, SLOW_TEST)
{
	struct ferry_op copies[1000];
	struct buffer first, last;
	struct queue queue;
	__u32 whole;
	pid_t child;

	become(USER);
	stay_on_this_cpu();
	first = new_buffer(dev, 16 * MIB);
	last = new_pattern(dev, 16 * MIB, 0);
	whole = new_long_buffer(first.handle, last.handle);

	first.bytes[0] = 1;
	child = spawn();
	if (!child) {
		CALL(dev, buffer_copy, .flags = FERRY_COPY_TO_BUFFER, .handle = whole,
		     .address = POINTER(untouched_memory(2 * GIB)), .length = 2 * GIB);
		_exit(0);
	}
	kill_once_begun(child, first.bytes);
	EXPECT_TRUE(has_pattern(last.bytes, 16 * MIB, 0));

	/* These would take many minutes. */
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		copies[i] = COPY(whole, whole, 2 * GIB - PAGE, .src_offset = PAGE);
	queue = new_queue(dev);
	first.bytes[0] = 1;
	child = spawn();
	if (!child) {
		SUBMIT_ARRAY(queue, copies, ARRAY_SIZE(copies));
		CALL(dev, queue_wait, .handle = queue.handle, .position = 1,
		     .deadline_ns = FERRY_FOREVER);
		_exit(0);
	}
	kill_once_begun(child, first.bytes);
	DESTROY(dev, queue.handle);
	EVENTUALLY(queue.status->completed == 1);
}

TEST_F_TIMEOUT(ferry, message_does_not_wait_for_a_long_copy_beside_it, SLOW_TEST)
{
	struct rank sender = new_rank(2, 0, 64 * KIB);
	__u32 part = new_unmapped(dev, 16 * MIB), whole = new_long_buffer(part, part);
	struct queue queue = new_queue(dev);
	struct ferry_op step[200];

	step[0] = RECEIVE(join(dev, 1, 2, 1), 0, part, 64 * KIB);
	for (size_t i = 1; i < ARRAY_SIZE(step); i++)
		step[i] = FILL(whole, 0, 2 * GIB);
	SUBMIT_ARRAY(queue, step, ARRAY_SIZE(step));
	RUN(sender.queue, SEND(sender.group, 1, sender.out.handle, 64 * KIB));
	UNFINISHED(queue);
}

TEST_F_TIMEOUT(ferry, refused_batches_leave_no_memory_behind, SLOW_TEST)
{
	__u32 count = become_user().out_max_queued_ops / 8;
	struct queue queue = new_queue(dev);
	long long before = read_number("/proc/meminfo", "VmallocUsed:");

	for (int i = 0; i < 4; i++)
		submit(HERE, EFAULT, queue, NULL, count);
	EXPECT_LT(read_number("/proc/meminfo", "VmallocUsed:") - before,
		  (long long)(32 * MIB / KIB));
}

/* Take memory in one way until the driver refuses, and return the errno. */
typedef int hoard(void);

static int hoard_buffers(void)
{
	struct ferry_info info = CALL(dev, info);
	int error;

	EXPECT_EQ(CGROUP_BYTES, info.out_memory_total);
	EXPECT_GT(info.out_memory_available, CGROUP_BYTES / 2);
	REFUSED(ENOMEM, dev, buffer_alloc, .length = CGROUP_BYTES);
	/* What the query reports can really be had. */
	new_unmapped(dev, info.out_memory_available);
	while (!(error = TRY(dev, buffer_alloc, .length = 64 * KIB)))
		continue;
	/* Buffers leave room for the caller to go on. */
	memset(map_memory(2 * MIB, MAP_PRIVATE), 1, 2 * MIB);
	return error;
}

static int hoard_queues(void)
{
	int error;

	new_unmapped(dev, CALL(dev, info).out_memory_available);
	while (!(error = TRY(dev, queue_create, .records = 65536)))
		continue;
	return error;
}

static int hoard_groups(void)
{
	struct ferry_group_join request =
		ARGUMENT(group_join, .ranks = CALL(dev, info).out_max_ranks);
	int error = 0;

	for (__u32 token = 0; !error; token++) {
		memcpy(request.token, &token, sizeof(token));
		error = call(dev, FERRY_IOCTL_GROUP_JOIN, &request);
	}
	return error;
}

static int hoard_operations(void)
{
	const struct ferry_op *nops = untouched_memory(10000 * sizeof(*nops));
	struct queue queue = new_queue(dev);
	int error;

	SUBMIT(queue, WAIT(new_counter(dev), 1), OP(NOP, .flags = STEP));
	while (!(error = TRY(dev, queue_submit, .handle = queue.handle, .ops = POINTER(nops),
			     .count = 10000)))
		continue;
	return error;
}

/* So small a batch can be queued until not one page is left. */
static int hoard_single_operations(void)
{
	struct queue queue = new_queue(dev);
	int error;

	new_unmapped(dev, CALL(dev, info).out_memory_available);
	SUBMIT(queue, WAIT(new_counter(dev), 1), OP(NOP, .flags = STEP));
	while (!(error = TRY(dev, queue_submit, .handle = queue.handle, .ops = POINTER(&OP(NOP)),
			     .count = 1)))
		continue;
	return error;
}

static long long available_bytes(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	return read_number("/proc/meminfo", "MemAvailable:") * 1024;
}

static void check_cgroup_bounds(hoard *take)
{
	long long before = available_bytes();
	pid_t child;
	int status;

	create_cgroup();
	write_text(CGROUP "/memory.max", "256M");
	child = spawn_in_cgroup();
	if (!child) {
		become(USER);
		check_errno(HERE, "the last request", ENOMEM, take());
		/* The refusal leaves room for the caller to go on. */
		memset(map_memory(MIB, MAP_PRIVATE), 1, MIB);
		raise(SIGSTOP);
	}
	MUST(waitpid(child, &status, WUNTRACED));
	EXPECT_TRUE(WIFSTOPPED(status));
	EXPECT_EQ(0, read_number(CGROUP "/memory.events", "oom_kill"));
	/* KASAN and kmemleak keep their own books outside the cgroup. */
	EXPECT_LT(before - available_bytes(), (long long)(CGROUP_BYTES * 3 / 2));
	if (WIFSTOPPED(status))
		kill_and_reap(child);
	remove_cgroup();
}

/* Cancelling a million operations takes the debug kernel longer than the teardown waits. */
static void await_objects(__u64 count)
{
	while (CALL(dev, stats).out_objects > count)
		usleep(10000);
}

#define CGROUP_TEST(what)                                          \
	TEST_F_TIMEOUT(ferry, cgroup_bounds_##what, 3 * SLOW_TEST) \
	{                                                          \
		check_cgroup_bounds(hoard_##what);                 \
		await_objects(self->before.out_objects);           \
	}

CGROUP_TEST(buffers)
CGROUP_TEST(queues)
CGROUP_TEST(groups)
CGROUP_TEST(operations)
CGROUP_TEST(single_operations)

static void fill_cache(size_t bytes)
{
	int file = new_scratch_file(0, 0);
	__u8 *chunk = map_memory(MIB, MAP_PRIVATE);

	MUST(ftruncate(file, bytes));
	while (MUST(read(file, chunk, MIB)))
		continue;
}

TEST_F_TIMEOUT(ferry, clean_cache_gives_way_to_a_buffer, SLOW_TEST)
{
	pid_t child;

	create_cgroup();
	write_text(CGROUP "/memory.max", "64M");
	child = spawn_in_cgroup();
	if (!child) {
		fill_cache(60 * MIB);
		ASSERT_GT(read_number(CGROUP "/memory.current", ""), (long long)(48 * MIB));
		new_unmapped(dev, 32 * MIB);
		_exit(0);
	}
	reap(child);
	remove_cgroup();
}

TEST_HARNESS_MAIN
