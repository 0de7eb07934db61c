// SPDX-License-Identifier: GPL-2.0-only
/*
 * What one item costs in a job of ten times the size, beside the smaller job. Each measurement has
 * a process of its own, and the two sizes take turns.
 */
#include "bench.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <acl/acl.h>
#include <ferry/ferry.h>
#include <hccl/hccl.h>
#include <hip/hip_runtime_api.h>

#define GROWTH 10
#define MAX_PAIRS 3
#define CGROUP "/sys/fs/cgroup/ferry-bench"

struct growth {
	const char *work;
	const char *unit;
	double (*measure)(int size); /* Returns the cost of one item. */
	int small;
	int pairs;
};

static void *new_array(size_t count, size_t size)
{
	void *array =
		mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	BENCH_CHECK(array != MAP_FAILED);
	return array;
}

static double microseconds_each(double start, int count)
{
	return (bench_seconds() - start) * 1e6 / count;
}

static void reap(struct rusage *usage)
{
	int status;

	BENCH_CHECK(wait3(&status, 0, usage) > 0 && !status);
}

static void scratch_path(char path[PATH_MAX], const char *name)
{
	snprintf(path, PATH_MAX, "%s/%s", getenv("FERRY_SCRATCH") ?: "/tmp", name);
}

static double free_oldest_first(int count)
{
	void **blocks = new_array(count, sizeof(*blocks));
	double start;

	BENCH_CHECK(!aclrtSetDevice(0));
	for (int i = 0; i < count; i++)
		BENCH_CHECK(!aclrtMalloc(&blocks[i], 64, ACL_MEM_MALLOC_NORMAL_ONLY));
	start = bench_seconds();
	for (int i = 0; i < count; i++)
		BENCH_CHECK(!aclrtFree(blocks[i]));
	return microseconds_each(start, count);
}

static double make_communicators(int count)
{
	int32_t devices[] = { 0, 1 };
	HcclComm comms[2];
	double start;

	BENCH_CHECK(!aclrtSetDevice(0) && !HcclCommInitAll(2, devices, comms));
	start = bench_seconds();
	for (int i = 0; i < count; i++)
		BENCH_CHECK(!HcclCommInitAll(2, devices, comms));
	return microseconds_each(start, count);
}

/* Each stream has had work. hipFree waits for the streams, and also checks them as aclrtFree does. */
static double allocate_beside_streams(int count)
{
	const int rounds = 2000;
	hipStream_t stream;
	double start = 0;
	void *block;

	BENCH_CHECK(!hipMalloc(&block, 64));
	for (int i = 0; i < count; i++)
		BENCH_CHECK(!hipStreamCreate(&stream) && !hipMemsetAsync(block, 1, 64, stream));
	for (int i = -1; i < rounds; i++) {
		start = i ? start : bench_seconds();
		BENCH_CHECK(!hipFree(block) && !hipMalloc(&block, 64));
	}
	return microseconds_each(start, rounds);
}

/* Each rank passes a message on. The first holds it back until all the others have reported. */
static void be_a_stage(int rank, int ranks, _Atomic int *posted, _Atomic int *reported)
{
	struct ferry_message in = { FERRY_RECEIVE, rank - 1, NULL, 8 };
	struct ferry_message out = { FERRY_SEND, rank + 1, NULL, 8 };
	ferry_stream_t stream;
	ferry_group_t group;

	BENCH_CHECK(!ferry_alloc(0, 8, &in.address) && !ferry_stream_create(0, &stream));
	BENCH_CHECK(!ferry_group_open("pipeline", ranks, rank, -1, &group));
	out.address = in.address;
	if (rank)
		BENCH_CHECK(!ferry_group_exchange(group, &in, 1, stream));
	for (++*posted; *posted < ranks;)
		usleep(500000);
	if (rank)
		BENCH_CHECK(ferry_stream_synchronize(stream, 1500) == -ETIME);
	for (++*reported; *reported < ranks;)
		usleep(500000);
	if (rank < ranks - 1)
		BENCH_CHECK(!ferry_group_exchange(group, &out, 1, stream));
	BENCH_CHECK(!ferry_stream_synchronize(stream, 60000));
}

static double report_a_stall(int ranks)
{
	_Atomic int *counts = new_array(2, sizeof(*counts));
	char path[PATH_MAX], line[1024];
	int lines = 0, reports = 0;
	FILE *log;

	scratch_path(path, "stalls.txt");
	log = fopen(path, "a+");
	BENCH_CHECK(log && !unlink(path) && !setenv("FERRY_STALL", "1", 1));
	for (int rank = 0; rank < ranks; rank++) {
		if (fork())
			continue;
		dup2(fileno(log), STDERR_FILENO);
		be_a_stage(rank, ranks, &counts[0], &counts[1]);
		_exit(0);
	}
	for (int rank = 0; rank < ranks; rank++)
		reap(NULL);
	for (rewind(log); fgets(line, sizeof(line), log);) {
		reports += !!strstr(line, "ferry: stall:");
		lines += !strstr(line, "did not finish");
	}
	BENCH_CHECK(reports >= ranks - 1);
	return (double)lines / reports;
}

/* Returns the KiB that are charged to the process's cgroup, and those of its untouched heap. */
static double kibibytes_in_use(void)
{
	FILE *file = fopen(CGROUP "/memory.current", "r");
	char line[64];

	BENCH_CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	return (strtod(line, NULL) + (double)mallinfo2().hblkhd) / 1024;
}

static void write_text(const char *path, const char *text)
{
	int file = open(path, O_WRONLY);

	BENCH_CHECK(write(file, text, strlen(text)) > 0 && !close(file));
}

static double trace_streams(int count)
{
	ferry_stream_t stream;
	char path[PATH_MAX];
	double before;
	void *block;

	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	BENCH_CHECK(!mkdir(CGROUP, 0755) || errno == EEXIST);
	write_text(CGROUP "/cgroup.procs", "0");
	scratch_path(path, "streams.json");
	BENCH_CHECK(!setenv("FERRY_TRACE", path, 1) && !ferry_alloc(0, 64, &block));
	before = kibibytes_in_use();
	for (int i = 0; i < count; i++)
		BENCH_CHECK(!ferry_stream_create(0, &stream) &&
			    !ferry_stream_fill(stream, block, 1, 64) &&
			    !ferry_stream_synchronize(stream, -1));
	BENCH_CHECK(!unlink(path));
	return (kibibytes_in_use() - before) / count;
}

/* Returns the peak of ferry-smi's memory, for each byte of a trace with so many thousand events. */
static double merge_a_trace(int thousands)
{
	char path[PATH_MAX], program[PATH_MAX];
	struct rusage usage;
	double bytes;
	FILE *file;

	scratch_path(path, "long.json");
	file = fopen(path, "w");
	BENCH_CHECK(file);
	for (int i = 0; i < 1000 * thousands; i++)
		fprintf(file,
			"%s\n{\"ph\":\"X\",\"pid\":1,\"tid\":1024,\"ts\":%d.125,\"dur\":1.5,\"name\":\"copy\",\"args\":{\"bytes\":64,\"op\":\"copy\"}}",
			i ? "," : "{\"traceEvents\":[", 1000000 + i);
	fputs("\n]}\n", file);
	bytes = (double)ftell(file);
	BENCH_CHECK(!fclose(file));
	snprintf(program, sizeof(program), "%s/bin/ferry-smi", getenv("FERRY_SDK"));
	if (!fork())
		_exit(execl(program, program, "trace", "merge", "-o", path, path, NULL));
	reap(&usage);
	BENCH_CHECK(!unlink(path));
	return (double)usage.ru_maxrss * 1024 / bytes;
}

/* Returns the seconds for which all CPUs together have been idle. */
static double idle_seconds(void)
{
	FILE *file = fopen("/proc/uptime", "r");
	char line[64];

	BENCH_CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtod(strchr(line, ' '), NULL);
}

static double percent_of_a_cpu(void)
{
	double start = bench_seconds(), idle = idle_seconds();

	sleep(5);
	idle = (idle_seconds() - idle) / (bench_seconds() - start);
	return 100 * ((double)sysconf(_SC_NPROCESSORS_ONLN) - idle);
}

static double wait_on_words(int count)
{
	double quiet = percent_of_a_cpu();
	hipStream_t stream;
	uint64_t *word;

	for (int i = 0; i < count; i++) {
		BENCH_CHECK(!hipExtMallocWithFlags((void **)&word, 8, hipMallocSignalMemory));
		BENCH_CHECK(!hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
		BENCH_CHECK(
			!hipStreamWaitValue64(stream, word, 1, hipStreamWaitValueEq, UINT64_MAX));
	}
	sleep(1);
	quiet = percent_of_a_cpu() - quiet;
	*word = 1;
	BENCH_CHECK(!hipStreamSynchronize(stream));
	return quiet;
}

static double measure_apart(double (*measure)(int size), int size)
{
	double *result = new_array(1, sizeof(*result));

	if (!fork()) {
		*result = measure(size);
		_exit(0);
	}
	reap(NULL);
	return *result;
}

static void compare(const struct growth *growth)
{
	double large[MAX_PAIRS], small[MAX_PAIRS], ratios[MAX_PAIRS];
	char work[96], peer[32];

	for (int i = 0; i < growth->pairs; i++) {
		large[i] = measure_apart(growth->measure, GROWTH * growth->small);
		small[i] = measure_apart(growth->measure, growth->small);
		ratios[i] = large[i] / small[i];
	}
	snprintf(work, sizeof(work), "%s %d", growth->work, GROWTH * growth->small);
	snprintf(peer, sizeof(peer), "with %d", growth->small);
	bench_print(&(struct bench_row){ work, peer, growth->unit,
					 bench_median(large, growth->pairs),
					 bench_median(small, growth->pairs),
					 bench_median(ratios, growth->pairs), 1.5, 0, true });
}

int main(void)
{
	static const struct growth growths[] = {
		{ "aclrtFree, oldest first, of", "us", free_oldest_first, 4000, MAX_PAIRS },
		{ "HcclCommInitAll, all kept, of", "us", make_communicators, 400, MAX_PAIRS },
		{ "hipMalloc and hipFree, idle streams", "us", allocate_beside_streams, 200,
		  MAX_PAIRS },
		{ "A stall report in a pipeline, ranks", "lines", report_a_stall, 26, 1 },
		{ "Memory of a traced stream, of", "KiB", trace_streams, 400, 1 },
		{ "Memory to merge a trace, thousand events", "B/B", merge_a_trace, 15, 1 },
	};
	double percent = measure_apart(wait_on_words, 200);

	bench_print(&(struct bench_row){ "200 idle waits on words", "one CPU", "%", percent, 100,
					 percent / 100, 0.02, 0, true });
	for (size_t i = 0; i < sizeof(growths) / sizeof(*growths); i++)
		compare(&growths[i]);
	BENCH_CHECK(!rmdir(CGROUP));
	return 0;
}
