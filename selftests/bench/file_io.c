// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: file_io NULL-DISK FOLDER
 *
 * A hipFile batch beside io_uring, with registered buffers and files, and beside a pool of threads
 * that each run one synchronous transfer at a time. All three are driven by one loop, which keeps
 * the queue full and takes whatever has finished.
 */
#include <fcntl.h>
#include <hipfile.h>
#include <liburing.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"
#include "scratch_file.h"

#define MAX_DEPTH 128
#define MAX_THREADS 32
#define HUGE_PAGE (2L << 20)
#define MIB (1L << 20)
#define FILE_MIBS 128
/* io_uring takes the tags of this many requests at once, and only once in each system call. */
#define URING_BURST 32

struct job;

/* The speeds that a row must reach and aims for, as multiples of its peers'. Zero means none. */
struct bounds {
	double must;
	double aim;
	double pool_must;
};

static const struct bounds null_disk_bounds = { .must = 1.05, .aim = 1.25, .pool_must = 1 };
static const struct bounds nvme_bounds = { .must = 0.98, .aim = 1.05 };

/* A transfer is named by its slot: the block of memory that it uses, and its entry in offsets[]. */
struct engine {
	void (*submit)(struct job *job, const int *slots, int count);
	/* Waits for at least one, and lists those that have finished. */
	int (*reap)(struct job *job, int *slots);
};

struct pool {
	pthread_t threads[MAX_THREADS];
	int size;
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_results;
	int work[MAX_DEPTH], results[MAX_DEPTH];
	int work_count, result_count;
	bool stopping;
};

struct job {
	int fd;
	int depth;
	long block;
	long blocks; /* of the file; a power of two */
	bool write;
	bool stores_data;
	off_t offsets[MAX_DEPTH];
	long issued;
	char generation;

	/* The host can reach HIP's memory here, so one stamp and one check serve all three. */
	char *device_memory;
	char *host_memory;
	hipFileHandle_t file;
	hipFileBatchHandle_t batch;
	struct io_uring ring;
	struct pool pool;
};

static void ferry_submit(struct job *job, const int *slots, int count)
{
	hipFileIOParams_t entries[MAX_DEPTH];

	for (int i = 0; i < count; i++)
		entries[i] = (hipFileIOParams_t){
			.mode = hipFileBatch,
			.u.batch = { job->device_memory, job->offsets[slots[i]],
				     slots[i] * job->block, job->block },
			.fh = job->file,
			.opcode = job->write ? hipFileBatchWrite : hipFileBatchRead,
			.cookie = &job->offsets[slots[i]],
		};
	BENCH_CHECK(!hipFileBatchIOSubmit(job->batch, count, entries, 0).err);
}

static int ferry_reap(struct job *job, int *slots)
{
	hipFileIOEvents_t events[MAX_DEPTH];
	unsigned int count = job->depth;

	BENCH_CHECK(!hipFileBatchIOGetStatus(job->batch, 1, &count, events, NULL).err);
	for (unsigned int i = 0; i < count; i++) {
		BENCH_CHECK(events[i].status == hipFileComplete &&
			    (long)events[i].ret == job->block);
		slots[i] = (int)((off_t *)events[i].cookie - job->offsets);
	}
	return (int)count;
}

static void uring_submit(struct job *job, const int *slots, int count)
{
	for (int i = 0; i < count; i++) {
		struct io_uring_sqe *sqe;

		if (i && !(i % URING_BURST))
			BENCH_CHECK(io_uring_submit(&job->ring) == URING_BURST);
		sqe = io_uring_get_sqe(&job->ring);
		io_uring_prep_rw(job->write ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED, sqe, 0,
				 job->host_memory + slots[i] * job->block, job->block,
				 job->offsets[slots[i]]);
		sqe->flags = IOSQE_FIXED_FILE;
		sqe->user_data = slots[i];
	}
}

/* One system call both submits the last burst and waits. */
static int uring_reap(struct job *job, int *slots)
{
	struct io_uring_cqe *cqes[MAX_DEPTH];
	int count;

	BENCH_CHECK(io_uring_submit_and_wait(&job->ring, 1) >= 0);
	count = (int)io_uring_peek_batch_cqe(&job->ring, cqes, MAX_DEPTH);
	for (int i = 0; i < count; i++) {
		BENCH_CHECK(cqes[i]->res == job->block);
		slots[i] = (int)cqes[i]->user_data;
	}
	io_uring_cq_advance(&job->ring, count);
	return count;
}

static void *pool_thread(void *argument)
{
	struct job *job = argument;
	struct pool *pool = &job->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->stopping) {
		char *memory;
		off_t offset;
		int slot;

		if (!pool->work_count) {
			pthread_cond_wait(&pool->has_work, &pool->lock);
			continue;
		}
		slot = pool->work[--pool->work_count];
		pthread_mutex_unlock(&pool->lock);

		memory = job->host_memory + slot * job->block;
		offset = job->offsets[slot];
		BENCH_CHECK((job->write ?
				     pwrite(job->fd, memory, job->block, offset) :
				     pread(job->fd, memory, job->block, offset)) == job->block);

		pthread_mutex_lock(&pool->lock);
		pool->results[pool->result_count++] = slot;
		pthread_cond_signal(&pool->has_results);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static void pool_submit(struct job *job, const int *slots, int count)
{
	struct pool *pool = &job->pool;

	pthread_mutex_lock(&pool->lock);
	memcpy(pool->work + pool->work_count, slots, count * sizeof(*slots));
	pool->work_count += count;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_work);
}

static int pool_reap(struct job *job, int *slots)
{
	struct pool *pool = &job->pool;
	int count;

	pthread_mutex_lock(&pool->lock);
	while (!pool->result_count)
		pthread_cond_wait(&pool->has_results, &pool->lock);
	count = pool->result_count;
	memcpy(slots, pool->results, count * sizeof(*slots));
	pool->result_count = 0;
	pthread_mutex_unlock(&pool->lock);
	return count;
}

/* An odd stride visits every block once before any again. */
static off_t nth_offset(const struct job *job, long n)
{
	return (off_t)(n * 0x9e3779b1UL & (job->blocks - 1)) * job->block;
}

static void drive(struct job *job, const struct engine *engine, long transfers)
{
	int slots[MAX_DEPTH], idle = job->depth;

	for (int i = 0; i < idle; i++)
		slots[i] = i;
	job->issued = 0;
	for (long finished = 0; finished < transfers; finished += idle) {
		if (idle > transfers - job->issued)
			idle = (int)(transfers - job->issued);
		for (int i = 0; i < idle; i++)
			job->offsets[slots[i]] = nth_offset(job, job->issued++);
		if (idle)
			engine->submit(job, slots, idle);
		idle = engine->reap(job, slots);
	}
}

static void run_ferry(void *job, long transfers)
{
	drive(job, &(struct engine){ ferry_submit, ferry_reap }, transfers);
}

static void run_uring(void *job, long transfers)
{
	drive(job, &(struct engine){ uring_submit, uring_reap }, transfers);
}

static void run_pool(void *job, long transfers)
{
	drive(job, &(struct engine){ pool_submit, pool_reap }, transfers);
}

/* Each page of a block begins with a mark: for reads its MiB's number, for writes the run's. */
static void mark(const struct job *job, char *block, char value)
{
	for (long at = 0; at < job->block; at += 4096)
		block[at] = value;
}

static void check_marks(const struct job *job, const char *block, char value)
{
	for (long at = 0; at < job->block; at += 4096)
		BENCH_CHECK(block[at] == value);
}

static void prepare(void *context)
{
	struct job *job = context;
	char value = (char)(job->write ? ++job->generation : -1);

	for (int slot = 0; job->stores_data && slot < job->depth; slot++) {
		mark(job, job->device_memory + slot * job->block, value);
		mark(job, job->host_memory + slot * job->block, value);
	}
}

static void verify(const struct job *job, char *memory)
{
	for (int slot = 0; job->stores_data && slot < job->depth; slot++) {
		char *block = memory + slot * job->block;

		if (job->write) {
			BENCH_CHECK(pread(job->fd, job->host_memory, job->block,
					  job->offsets[slot]) == job->block);
			check_marks(job, job->host_memory, job->generation);
		} else {
			check_marks(job, block, (char)(job->offsets[slot] / MIB));
		}
	}
}

static void verify_ferry(void *job)
{
	verify(job, ((struct job *)job)->device_memory);
}

static void verify_peer(void *job)
{
	verify(job, ((struct job *)job)->host_memory);
}

/* Huge pages, as Ferry's own memory has, so that neither side's requests have more segments. */
static char *host_memory(size_t size)
{
	char *memory = aligned_alloc(HUGE_PAGE, size + HUGE_PAGE);

	BENCH_CHECK(memory);
	madvise(memory, size + HUGE_PAGE, MADV_HUGEPAGE);
	return memset(memory, 0, size);
}

static void start_job(struct job *job, int threads)
{
	hipFileDescr_t description = { .type = hipFileHandleTypeOpaqueFD, .handle.fd = job->fd };
	size_t size = job->depth * job->block;
	struct iovec buffer = { host_memory(size), size };
	pthread_attr_t anywhere;
	cpu_set_t cpus;

	BENCH_CHECK(!hipMalloc((void **)&job->device_memory, size));
	BENCH_CHECK(!hipFileBufRegister(job->device_memory, size, 0).err);
	BENCH_CHECK(!hipFileHandleRegister(&job->file, &description).err);
	BENCH_CHECK(!hipFileBatchIOSetUp(&job->batch, job->depth).err);

	job->host_memory = buffer.iov_base;
	BENCH_CHECK(!io_uring_queue_init(job->depth, &job->ring,
					 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN));
	BENCH_CHECK(io_uring_register_ring_fd(&job->ring) == 1);
	BENCH_CHECK(!io_uring_register_buffers(&job->ring, &buffer, 1));
	BENCH_CHECK(!io_uring_register_files(&job->ring, &job->fd, 1));

	/* The pool alone may use every CPU. */
	job->pool = (struct pool){ .size = threads,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_work = PTHREAD_COND_INITIALIZER,
				   .has_results = PTHREAD_COND_INITIALIZER };
	memset(&cpus, 0xff, sizeof(cpus));
	pthread_attr_init(&anywhere);
	pthread_attr_setaffinity_np(&anywhere, sizeof(cpus), &cpus);
	for (int i = 0; i < threads; i++)
		BENCH_CHECK(!pthread_create(&job->pool.threads[i], &anywhere, pool_thread, job));
	pthread_attr_destroy(&anywhere);
}

static void end_job(struct job *job)
{
	pthread_mutex_lock(&job->pool.lock);
	job->pool.stopping = true;
	pthread_mutex_unlock(&job->pool.lock);
	pthread_cond_broadcast(&job->pool.has_work);
	for (int i = 0; i < job->pool.size; i++)
		pthread_join(job->pool.threads[i], NULL);
	io_uring_queue_exit(&job->ring);
	BENCH_CHECK(!hipFileDriverClose().err && !hipFree(job->device_memory));
	free(job->host_memory);
	close(job->fd);
}

static void compare(struct job *job, const char *work, long transfers, const struct bounds *bounds)
{
	struct bench bench = {
		.work = work,
		.peer_name = "io_uring",
		.ferry = { prepare, run_ferry, verify_ferry },
		.peer = { prepare, run_uring, verify_peer },
		.context = job,
		.iterations = transfers,
		.bytes = (double)job->block,
		.must = bounds->must,
		.aim = bounds->aim,
	};

	bench_compare(&bench);
	bench.peer_name = "thread pool";
	bench.peer.run = run_pool;
	bench.must = bounds->pool_must;
	bench.aim = 0;
	bench_compare(&bench);
}

/* This disk never blocks, so more threads than CPUs would only slow the pool down. */
static void null_disk_reads(const char *disk)
{
	struct job job = { .fd = open(disk, O_RDONLY | O_DIRECT), .depth = 128, .block = 4096 };
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	BENCH_CHECK(job.fd >= 0);
	job.blocks = lseek(job.fd, 0, SEEK_END) / job.block;
	start_job(&job, cpus < MAX_THREADS ? (int)cpus : MAX_THREADS);
	compare(&job, "4 KiB random reads, depth 128, null_blk", 8192, &null_disk_bounds);
	end_job(&job);
}

static int marked_file(const char *folder)
{
	int fd = open_scratch_file(folder, O_DIRECT);
	char *block = host_memory(MIB);

	BENCH_CHECK(fd >= 0);
	for (int i = 0; i < FILE_MIBS; i++) {
		memset(block, i, MIB);
		BENCH_CHECK(write(fd, block, MIB) == MIB);
	}
	BENCH_CHECK(!fsync(fd));
	free(block);
	return fd;
}

static void start_file_job(struct job *job, const char *folder, int depth, long block)
{
	*job = (struct job){
		.fd = marked_file(folder),
		.depth = depth,
		.block = block,
		.blocks = FILE_MIBS * MIB / block,
		.stores_data = true,
	};
	start_job(job, MAX_THREADS);
}

static void small_reads(const char *folder)
{
	struct job job;

	start_file_job(&job, folder, 128, 4096);
	compare(&job, "4 KiB random reads, depth 128, ext4 on NVMe", 4096, &nvme_bounds);
	end_job(&job);
}

static void large_transfers(const char *folder)
{
	struct job job;

	start_file_job(&job, folder, 32, MIB);
	compare(&job, "1 MiB reads, depth 32, ext4 on NVMe", 512, &nvme_bounds);
	job.write = true;
	compare(&job, "1 MiB overwrites, depth 32, ext4 on NVMe", 512, &nvme_bounds);
	end_job(&job);
}

int main(int argc, char **argv)
{
	BENCH_CHECK(argc == 3);
	bench_pin(0);
	null_disk_reads(argv[1]);
	small_reads(argv[2]);
	large_transfers(argv[2]);
	return 0;
}
