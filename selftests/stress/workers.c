// SPDX-License-Identifier: GPL-2.0-only
/* What the driver does for a process that does not wait is that process's work, under its limits. */
#include "../driver/cgroup.h"
#include "stress.h"

#include <linux/ioprio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#define FILL_BYTES (4 * MIB)
#define FILLS 50000

/* Queues hours of work, and waits for none of it. The buffer is made before any limit holds. */
static pid_t start_job(struct queue queue, bool moves_later)
{
	struct ferry_op *fills = map_memory(FILLS * sizeof(*fills), MAP_PRIVATE);
	__u32 buffer = new_unmapped(dev, FILL_BYTES);
	pid_t child;

	for (int i = 0; i < FILLS; i++)
		fills[i] = FILL(buffer, 1, FILL_BYTES, .flags = STEP);
	child = moves_later ? spawn() : spawn_in_cgroup();
	if (!child) {
		if (moves_later) {
			SUBMIT(queue, FILL(buffer, 1, 1));
			write_text(CGROUP "/cgroup.procs", "0");
		}
		queue.fd = MUST(dup(queue.fd));
		become(USER);
		SUBMIT_ARRAY(queue, fills, on_debug_kernel() ? FILLS / 10 : FILLS);
		wait_to_be_killed();
	}
	EVENTUALLY(queue.status->finished_ops >= 4);
	return child;
}

static void end_job(pid_t job, struct queue queue)
{
	kill_and_reap(job);
	DESTROY(dev, queue.handle);
	remove_cgroup();
}

static void await_progress(struct queue queue)
{
	__u64 before = queue.status->finished_ops;

	EVENTUALLY(queue.status->finished_ops > before + 1);
}

/* The job's own thread sleeps, so only its workers can use up a period's share. */
static void check_cpu_limit(bool moves_later)
{
	struct queue queue = new_queue(dev);
	long long throttled;
	pid_t job;

	create_cgroup();
	job = start_job(queue, moves_later);
	write_text(CGROUP "/cpu.max", "5000 100000");
	throttled = read_number(CGROUP "/cpu.stat", "nr_throttled");
	EVENTUALLY(read_number(CGROUP "/cpu.stat", "nr_throttled") > throttled + 5);
	write_text(CGROUP "/cpu.max", "max");
	await_progress(queue);
	end_job(job, queue);
}

TEST_F_TIMEOUT(ferry, work_is_charged_and_throttled, SLOW_TEST)
{
	check_cpu_limit(false);
}

TEST_F_TIMEOUT(ferry, workers_follow_a_process_to_its_new_cgroup, SLOW_TEST)
{
	check_cpu_limit(true);
}

/* Returns a thread of the cgroup other than @job. */
static pid_t worker_of(pid_t job)
{
	FILE *threads = fopen(CGROUP "/cgroup.threads", "r");
	pid_t thread = job;
	char line[32];

	while (thread == job && fgets(line, sizeof(line), threads))
		thread = (pid_t)strtol(line, NULL, 10);
	fclose(threads);
	ASSERT_NE(job, thread) TH_LOG("the cgroup has no worker");
	return thread;
}

TEST_F_TIMEOUT(ferry, workers_keep_to_the_cpuset, SLOW_TEST)
{
	struct queue queue = new_queue(dev);
	cpu_set_t cpus;
	pid_t job;

	create_cgroup();
	write_text(CGROUP "/cpuset.cpus", "0");
	job = start_job(queue, false);
	MUST(sched_getaffinity(worker_of(job), sizeof(cpus), &cpus));
	EXPECT_EQ(1, CPU_COUNT(&cpus));
	EXPECT_TRUE(CPU_ISSET(0, &cpus));
	end_job(job, queue);
}

/* The other queue does as much work meanwhile as this one would have. */
static bool stands_still(struct queue queue)
{
	__u64 before = queue.status->finished_ops;
	__u32 buffer = new_unmapped(dev, FILL_BYTES);
	struct queue other = new_queue(dev);

	for (int i = 0; i < 50; i++)
		RUN(other, FILL(buffer, 1, FILL_BYTES));
	DESTROY(dev, buffer);
	return queue.status->finished_ops == before;
}

TEST_F_TIMEOUT(ferry, frozen_cgroup_does_no_work, SLOW_TEST)
{
	struct queue queue = new_queue(dev);
	pid_t job;

	create_cgroup();
	job = start_job(queue, false);
	write_text(CGROUP "/cgroup.freeze", "1");
	EVENTUALLY(stands_still(queue));
	EXPECT_LT(queue.status->completed, queue.status->submitted);
	write_text(CGROUP "/cgroup.freeze", "0");
	await_progress(queue);
	end_job(job, queue);
}

/* A trial suspend freezes all tasks, waits, and thaws them. It is refused if one will not freeze. */
TEST_F_TIMEOUT(ferry, suspend_freezes_the_work, SLOW_TEST)
{
	struct queue queue = new_queue(dev);
	__u64 before, during, start;
	pid_t job;

	create_cgroup();
	job = start_job(queue, false);
	write_text("/sys/power/pm_test", "freezer");
	write_text("/sys/module/suspend/parameters/pm_test_delay", "3");
	write_text("/sys/power/sync_on_suspend", "0");
	before = queue.status->finished_ops;
	start = now_ns();
	write_text("/sys/power/state", "freeze");
	during = queue.status->finished_ops - before;
	usleep((now_ns() - start) / 2000);
	EXPECT_LT(during, queue.status->finished_ops - before - during);
	end_job(job, queue);
}

/* The page cache takes the priority of a read from the task that asks. */
TEST_F(ferry, workers_take_the_submitters_io_priority)
{
	const int idle = IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT;
	struct queue queue = new_queue(dev);
	bool found = false;
	char line[32];
	FILE *threads;
	pid_t job;

	create_cgroup();
	job = spawn_in_cgroup();
	if (!job) {
		__u32 file = register_file(dev, new_scratch_file(PAGE, 0));

		SUBMIT(queue, FILL(new_unmapped(dev, 1), 1, 1));
		MUST(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, idle));
		SUBMIT(queue, WRITE(file, new_unmapped(dev, 1), 1, .mode = FERRY_IO_SYNC));
		wait_to_be_killed();
	}
	EVENTUALLY(queue.status->completed == 2);
	threads = fopen(CGROUP "/cgroup.threads", "r");
	while (fgets(line, sizeof(line), threads)) {
		pid_t thread = (pid_t)strtol(line, NULL, 10);

		found |= thread != job &&
			 syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, thread) == idle;
	}
	fclose(threads);
	EXPECT_TRUE(found);
	end_job(job, queue);
}

/* Only a worker does a synchronous write, and on a file in memory nothing drops the pages. */
TEST_F(ferry, page_cache_that_workers_fill_is_charged)
{
	int file = MUST(memfd_create("memory", 0));
	__u32 handle = register_file(dev, file), from = new_unmapped(dev, 16 * MIB);
	pid_t job;

	create_cgroup();
	job = spawn_in_cgroup();
	if (!job) {
		struct queue queue = new_queue(dev);

		RUN(queue, WRITE(handle, from, 16 * MIB, .mode = FERRY_IO_SYNC));
		_exit(0);
	}
	reap(job);
	EXPECT_GE(read_number(CGROUP "/memory.current", ""), (long long)(16 * MIB));
	MUST(ftruncate(file, 0));
	remove_cgroup();
}

TEST_F(ferry, process_that_may_have_no_worker_is_refused)
{
	struct queue queue;

	become(OTHER_USER);
	queue = new_queue(dev);
	MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 100 }));
	SUBMIT_REFUSED(EAGAIN, queue, FILL(new_unmapped(dev, 1), 1, 1));
	set_limit(RLIMIT_NPROC, 100);
	RUN(queue, FILL(new_unmapped(dev, 1), 1, 1));
}

/* Linux 5.10 and 5.15 reach a cgroup only by its files, and must refuse the work without them. */
TEST_F(ferry, no_worker_starts_outside_a_cgroup_that_is_hidden)
{
	struct ferry_op fill = FILL(new_unmapped(dev, 1), 1, 1);
	struct queue queue = new_queue(dev);
	int status;
	pid_t job;

	create_cgroup();
	job = spawn_in_cgroup();
	if (!job) {
		int error;

		MUST(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL));
		error = TRY(dev, queue_submit, .handle = queue.handle, .ops = POINTER(&fill),
			    .count = 1);
		MUST(umount("/sys/fs/cgroup"));
		if (error) {
			ASSERT_EQ(EAGAIN, error);
			SUBMIT(queue, fill);
		}
		raise(SIGSTOP);
	}
	MUST(waitpid(job, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	EXPECT_EQ(1, queue.status->submitted);
	EXPECT_GT(worker_of(job), 0);
	end_job(job, queue);
}

TEST_F(ferry, work_that_moves_nothing_starts_no_thread)
{
	struct queue queue = new_queue(dev);

	SUBMIT(queue, WAIT(new_counter(dev), 1, .timeout_ns = MOMENT), OP(NOP, .flags = STEP));
	EVENTUALLY(queue.status->completed);
	EXPECT_EQ(1, read_number("/proc/self/status", "Threads:"));
}

TEST_F(ferry, work_of_a_dead_process_goes_on_when_another_waits)
{
	struct buffer to = new_buffer(dev, FILL_BYTES);
	struct queue queue = new_queue(dev);
	__u32 gate = new_counter(dev);
	pid_t child = spawn();

	if (!child) {
		SUBMIT(queue, WAIT(gate, 1), FILL(to.handle, 7, FILL_BYTES, .flags = STEP));
		_exit(0);
	}
	reap(child);
	add_to_counter(dev, gate, 1);
	FINISH(queue);
	EXPECT_TRUE(is_filled(to.bytes, FILL_BYTES, 7));
}

/* Counts how often the CPUs have switched tasks, which each wake of a worker makes them do. */
static long long task_switches(void)
{
	return read_number("/proc/stat", "ctxt");
}

TEST_F_TIMEOUT(ferry, idle_waits_on_words_wake_no_task, SLOW_TEST)
{
	struct buffer words = new_buffer(dev, PAGE);
	struct queue queues[200];
	long long idle, waiting;

	idle = -task_switches();
	sleep(1);
	idle += task_switches();
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		queues[i] = new_queue(dev);
		SUBMIT(queues[i], WAIT(words.handle, 1, .src_offset = 8 * i));
	}
	waiting = -task_switches();
	sleep(1);
	waiting += task_switches();
	EXPECT_LT(waiting, 2 * idle + 500);

	/* A plain store wakes nobody, and must be found all the same. */
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		((volatile __u64 *)words.bytes)[i] = 1;
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		EVENTUALLY(queues[i].status->completed);
}

TEST_F(ferry, more_waits_on_words_than_the_timer_looks_at)
{
	struct buffer words = new_buffer(dev, 1000 * sizeof(__u64));
	struct queue queue = new_queue(dev);
	struct ferry_op waits[1000];

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		waits[i] = WAIT(words.handle, 1, .src_offset = 8 * i);
	SUBMIT_ARRAY(queue, waits, ARRAY_SIZE(waits));
	STILL_WAITS(queue);
	((volatile __u64 *)words.bytes)[999] = 1;
	EVENTUALLY(queue.status->finished_ops == 1);
	memset(words.bytes, 1, sizeof(__u64) * 1000);
	EVENTUALLY(queue.status->completed);
}

TEST_F(ferry, many_operations_need_a_worker_too)
{
	struct ferry_op *nops = map_memory(17 * sizeof(*nops), MAP_PRIVATE);

	become(OTHER_USER);
	set_limit(RLIMIT_NPROC, 0);
	submit(HERE, 0, new_queue(dev), nops, 16);
	submit(HERE, EAGAIN, new_queue(dev), nops, 17);
}

TEST_F(ferry, dead_process_leaves_its_words_to_the_next_waiter)
{
	struct buffer word = new_buffer(dev, PAGE);
	struct queue queue = new_queue(dev);
	pid_t child = spawn();

	if (!child) {
		SUBMIT(queue, WAIT(word.handle, 1));
		_exit(0);
	}
	reap(child);
	/* The poller asks for a sweep as it gives up. */
	EVENTUALLY(queue.status->has_work);
	UNFINISHED(queue);
	word.bytes[0] = 1;
	EVENTUALLY(queue.status->completed);
}

TEST_F_TIMEOUT(ferry, process_killed_while_frozen_leaves_no_worker, SLOW_TEST)
{
	struct queue queue = new_queue(dev);
	pid_t job;

	create_cgroup();
	job = start_job(queue, false);
	write_text(CGROUP "/cgroup.freeze", "1");
	end_job(job, queue);
}

TEST_HARNESS_MAIN
