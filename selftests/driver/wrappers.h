/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The fixture of all driver tests, and the ioctls in expect-success and expect-errno forms.
 * A test never cleans up: its process ends, and then the teardown looks for what has remained.
 */
#ifndef SELFTESTS_WRAPPERS_H
#define SELFTESTS_WRAPPERS_H

#include <harness.h>

#include <fcntl.h>

#include "calls.h"
#include "waits.h"

/* When a test gives up on what must happen, and a timeout that is meant to run out. */
#define PATIENCE (60 * SECOND)
#define MOMENT (20 * MILLISECOND)

#define TEXT(token) #token
#define LINE_TEXT(line) TEXT(line)
#define HERE __FILE__ ":" LINE_TEXT(__LINE__)

/* With this, helpers can use the harness's assertions too. */
static struct __test_metadata *_metadata;
static char device_path[32] = "/dev/ferry";
/* The file that the fixture has opened. */
static int dev;

struct buffer {
	__u32 handle;
	__u8 *bytes;
};

struct queue {
	int fd;
	__u32 handle;
	const volatile struct ferry_queue_status *status;
	__u64 label;
};

static inline void check_errno(const char *where, const char *what, int expected, int seen)
{
	if (seen == expected)
		return;
	TH_LOG("%s: %s: expected \"%s\", got \"%s\"", where, what, strerror(expected),
	       strerror(seen));
	ASSERT_EQ(expected, seen);
}

/* Both yield the argument as the driver left it. */
#define REFUSED(error, fd, name, ...)                                                  \
	({                                                                             \
		struct ferry_##name argument_ = ARGUMENT(name, __VA_ARGS__);           \
		check_errno(HERE, #name, error, call(fd, command_##name, &argument_)); \
		argument_;                                                             \
	})
#define CALL(fd, name, ...) REFUSED(0, fd, name, __VA_ARGS__)
#define DESTROY(fd, object) CALL(fd, destroy, .handle = (object))

#define EVENTUALLY(condition)                                            \
	do {                                                             \
		__u64 limit_ = now_ns() + PATIENCE;                      \
		bool came_true_;                                         \
                                                                         \
		while (!(came_true_ = (condition)) && now_ns() < limit_) \
			usleep(1000);                                    \
		ASSERT_TRUE(came_true_) TH_LOG("%s", #condition);        \
	} while (0)

static inline int open_device(void)
{
	int fd = open(device_path, O_RDWR | O_CLOEXEC);

	check_errno(HERE, device_path, 0, fd < 0 ? errno : 0);
	return fd;
}

static inline void *try_map(int fd, __u32 handle, size_t length, int protection)
{
	return mmap(NULL, length, protection, MAP_SHARED, fd, (off_t)FERRY_MMAP_OFFSET(handle));
}

static inline void *mapped(void *address)
{
	check_errno(HERE, "mmap", 0, address == MAP_FAILED ? errno : 0);
	return address;
}

static inline __u8 *map_buffer(int fd, __u32 handle, size_t length)
{
	return mapped(try_map(fd, handle, length, PROT_READ | PROT_WRITE));
}

/* @sharing is MAP_PRIVATE, or MAP_SHARED to have the memory in common with children. */
static inline void *map_memory(size_t length, int sharing)
{
	return mapped(mmap(NULL, length, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0));
}

static inline __u32 new_unmapped(int fd, __u64 length)
{
	return CALL(fd, buffer_alloc, .length = length).out_handle;
}

static inline struct buffer new_buffer(int fd, __u64 length)
{
	__u32 handle = new_unmapped(fd, length);

	return (struct buffer){ handle, map_buffer(fd, handle, length) };
}

static inline struct buffer pin(int fd, void *memory, __u64 length)
{
	return (struct buffer){
		CALL(fd, buffer_pin, .address = POINTER(memory), .length = length).out_handle,
		memory
	};
}

/* The period is odd, so that a page in the wrong place shows. */
static inline __u8 pattern_byte(size_t offset, unsigned int seed)
{
	return 1 + (offset + seed) % 251;
}

static inline void write_pattern(__u8 *bytes, size_t length, unsigned int seed)
{
	size_t done = 0;

	for (; done < length && done < 251; done++)
		bytes[done] = pattern_byte(done, seed);
	for (; done < length; done *= 2)
		memcpy(bytes + done, bytes, done < length - done ? done : length - done);
}

static inline bool has_pattern(const __u8 *bytes, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length && i < 251; i++)
		if (bytes[i] != pattern_byte(i, seed))
			return false;
	return length <= 251 || !memcmp(bytes, bytes + 251, length - 251);
}

static inline bool is_filled(const __u8 *bytes, size_t length, __u8 value)
{
	return !length || (bytes[0] == value && !memcmp(bytes, bytes + 1, length - 1));
}

static inline struct buffer new_pattern(int fd, __u64 length, unsigned int seed)
{
	struct buffer buffer = new_buffer(fd, length);

	write_pattern(buffer.bytes, length, seed);
	return buffer;
}

static inline __u32 new_counter(int fd)
{
	return CALL(fd, counter_create).out_handle;
}

static inline void add_to_counter(int fd, __u32 counter, __u64 amount)
{
	CALL(fd, counter_signal, .handle = counter, .mode = FERRY_SIGNAL_ADD, .value = amount);
}

static inline struct ferry_counter_wait read_counter(int fd, __u32 counter)
{
	return CALL(fd, counter_wait, .handle = counter);
}

static inline struct queue new_queue_with(int fd, __u32 records, __u64 label)
{
	__u32 handle = CALL(fd, queue_create, .records = records, .label = label).out_handle;

	return (struct queue){ fd, handle, mapped(try_map(fd, handle, PAGE, PROT_READ)), label };
}

static inline struct queue new_queue(int fd)
{
	static __u64 labels;

	return new_queue_with(fd, 64, __atomic_add_fetch(&labels, 1, __ATOMIC_RELAXED));
}

static inline struct ferry_queue_submit submit(const char *where, int error, struct queue queue,
					       const struct ferry_op *ops, __u32 count)
{
	struct ferry_queue_submit batch =
		ARGUMENT(queue_submit, .handle = queue.handle, .ops = POINTER(ops), .count = count);

	check_errno(where, "submission", error, call(queue.fd, FERRY_IOCTL_QUEUE_SUBMIT, &batch));
	return batch;
}

/* Wait for all that was submitted, and take the first failure, which must be @error. */
static inline struct ferry_queue_error finish(const char *where, int error, struct queue queue)
{
	struct ferry_queue_error failure;

	check_errno(where, "wait", 0,
		    TRY(queue.fd, queue_wait, .handle = queue.handle,
			.position = queue.status->submitted, .deadline_ns = now_ns() + PATIENCE));
	failure = CALL(queue.fd, queue_error, .handle = queue.handle);
	check_errno(where, "first failure", error, (int)failure.out_error);
	return failure;
}

#define OPS(...)                                  \
	(const struct ferry_op[]){ __VA_ARGS__ }, \
		sizeof((const struct ferry_op[]){ __VA_ARGS__ }) / sizeof(struct ferry_op)
#define SUBMIT_ARRAY(queue, ops, count) submit(HERE, 0, queue, ops, count)
#define SUBMIT(queue, ...) submit(HERE, 0, queue, OPS(__VA_ARGS__))
#define SUBMIT_REFUSED(error, queue, ...) submit(HERE, error, queue, OPS(__VA_ARGS__))
#define FINISH(queue) finish(HERE, 0, queue)
#define FINISH_FAILS(error, queue) finish(HERE, error, queue)
#define RUN(queue, ...) RUN_FAILS(0, queue, __VA_ARGS__)
#define RUN_FAILS(error, queue, ...) ((void)SUBMIT(queue, __VA_ARGS__), FINISH_FAILS(error, queue))
/* A poll also does what work it can. */
#define UNFINISHED(queue)                                                \
	REFUSED(ETIME, (queue).fd, queue_wait, .handle = (queue).handle, \
		.position = (queue).status->submitted)
#define WAITS_OF(queue) (UNFINISHED(queue), listed_waits((queue).fd, (queue).label))
#define STILL_WAITS(queue)                   \
	do {                                 \
		EVENTUALLY(WAITS_OF(queue)); \
		UNFINISHED(queue);           \
	} while (0)
#define CONTROL(queue, ACTION) \
	CALL((queue).fd, queue_control, .handle = (queue).handle, .action = FERRY_QUEUE_##ACTION)

static inline struct ferry_record next_record(struct queue queue)
{
	struct ferry_record record;
	struct ferry_queue_collect taken =
		CALL(queue.fd, queue_collect, .handle = queue.handle, .minimum = 1, .capacity = 1,
		     .records = POINTER(&record), .deadline_ns = now_ns() + PATIENCE);

	ASSERT_EQ(1, taken.out_count);
	return record;
}

/* @results is indexed by cookie. */
static inline void collect_results(struct queue queue, __s64 *results, __u32 count)
{
	for (__u32 i = 0; i < count; i++) {
		struct ferry_record record = next_record(queue);

		ASSERT_LT(record.cookie, count);
		results[record.cookie] = record.result;
	}
}

#define LIST(fd, KIND, array)                                                       \
	CALL(fd, list, .kind = FERRY_LIST_##KIND, .entry_size = sizeof((array)[0]), \
	     .entries = POINTER(array), .capacity = ARRAY_SIZE(array))              \
		.out_count

static inline __u32 waiting_ops(void)
{
	struct ferry_wait_entry entry[1];

	return LIST(dev, WAITS, entry);
}

static inline __u32 join(int fd, __u8 token, __u32 ranks, __u32 rank)
{
	return CALL(fd, group_join, .token = { token }, .ranks = ranks, .rank = rank).out_handle;
}

/* A rank as a process would have it: a file, a membership, a queue, and a buffer for each way. */
struct rank {
	int fd;
	__u32 group;
	struct queue queue;
	struct buffer out, in;
};

/* The pattern in "out" has the rank as its seed. */
static inline struct rank new_rank(__u32 ranks, __u32 rank, __u64 bytes)
{
	int fd = open_device();

	return (struct rank){ fd, join(fd, 1, ranks, rank), new_queue(fd),
			      new_pattern(fd, bytes, rank), new_buffer(fd, bytes) };
}

static inline struct ferry_share_import import_share(const char *where, int error, int fd,
						     const struct ferry_share_create *share,
						     __u32 flags, __u32 device)
{
	struct ferry_share_import request =
		ARGUMENT(share_import, .flags = flags, .device = device);

	memcpy(request.key, share->out_key, sizeof(request.key));
	check_errno(where, "import", error, call(fd, FERRY_IOCTL_SHARE_IMPORT, &request));
	return request;
}

#define IMPORT_REFUSED(error, fd, share, flags, device) \
	import_share(HERE, error, fd, &(share), flags, device)
#define IMPORT(fd, share, flags, device) import_share(HERE, 0, fd, &(share), flags, device)

/* Returns zero or the errno. */
static inline int configure_share(int fd, const struct ferry_share_create *share, const __s32 *pids,
				  __u32 count, __u32 link)
{
	struct ferry_share_config config =
		ARGUMENT(share_config, .pids = POINTER(pids), .count = count, .link = link);

	memcpy(config.key, share->out_key, sizeof(config.key));
	return call(fd, FERRY_IOCTL_SHARE_CONFIG, &config);
}

/* A share that needs only its key. @length is zero for a counter. */
static inline struct ferry_share_create share_openly(int fd, __u32 handle, __u64 length,
						     __u32 flags)
{
	return CALL(fd, share_create, .handle = handle, .length = length,
		    .flags = FERRY_SHARE_ANY_PROCESS | flags);
}

static inline __u32 register_file(int fd, int file)
{
	return CALL(fd, file_register, .fd = file).out_handle;
}

static inline __u32 new_port(int fd)
{
	return CALL(fd, port_create, .eventfd = -1).out_handle;
}

static inline struct ferry_port_entry next_entry(int fd, __u32 port)
{
	struct ferry_port_entry entry;

	CALL(fd, port_take, .handle = port, .capacity = 1, .entries = POINTER(&entry),
	     .deadline_ns = now_ns() + PATIENCE);
	return entry;
}

static inline void use_metadata(struct __test_metadata *metadata)
{
	_metadata = metadata;
}

FIXTURE(ferry)
{
	struct ferry_stats before;
};

FIXTURE_SETUP(ferry)
{
	use_metadata(_metadata);
	dev = open_device();
	self->before = CALL(dev, stats);
}

FIXTURE_TEARDOWN_PARENT(ferry)
{
	/* After a failed assertion the harness may come here before the test's process has ended. */
	if (_metadata->exit_code != KSFT_PASS)
		return;
	use_metadata(_metadata);
	dev = open_device();
	EVENTUALLY(CALL(dev, stats).out_objects <= self->before.out_objects);
	EVENTUALLY(CALL(dev, stats).out_pinned_pages <= self->before.out_pinned_pages);
}

#endif
