/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the fuzzer remembers. Threads read and write all of it without locks: a stale or torn
 * entry is just one more wrong argument.
 */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include "stress.h"

#define PROCESSES 3
#define THREADS 2
#define FILES 2
#define SLOTS 6
#define KEYS 16
#define MAX_BATCH 24
#define MAX_BYTES (2 * MIB)

enum kind {
	BUFFER,
	COUNTER,
	QUEUE,
	MEMBER,
	STORED_FILE,
	SHARE,
	PORT,
	MAILBOX,
	KINDS
};

struct object {
	__u32 handle;
	__u32 rank;
	/* A buffer's or a box's length, a group's ranks, a queue's last position, or a port's last ticket. */
	__u64 extent;
};

struct open_file {
	int fd;
	struct object objects[KINDS][SLOTS];
	__u8 last_key[FERRY_KEY_BYTES];
};

/* In memory that all the processes share. */
struct common {
	struct key {
		__u8 bytes[FERRY_KEY_BYTES];
		bool is_counter;
	} keys[KEYS];
	pid_t pids[PROCESSES];
	atomic_ullong calls, successes[ARRAY_SIZE(ioctls)], op_successes[OPCODES];
};

static struct common *common;
static struct open_file files[FILES];
static int stored_files[3], event_file;

/*
 * The driver is given pointers only into these three, each of which an unmapped gap follows, so
 * that a wild length cannot harm the fuzzer itself. Buffers are mapped into the window.
 */
static __thread __u8 *memory, *window;
static __thread struct ferry_op *batch;

static struct object *any_object(struct open_file *file, enum kind kind)
{
	return &file->objects[kind][below(SLOTS)];
}

static __u64 any_length(__u64 limit)
{
	__u64 length = ONE_OF(8, 8, 64, 64, PAGE, PAGE, 0, below(3 * PAGE), below(limit), limit);

	return length < limit ? length : limit;
}

static __u64 any_offset(__u64 size, __u64 length)
{
	__u64 room = size > length ? size - length : 0;

	return ONE_OF(0, 0, room, below(room), below(room) & ~7ULL, below(room) & -PAGE);
}

static __u32 any_link(void)
{
	return one_in(3) ? below(FERRY_LINKS) : FERRY_LINK_NONE;
}

static __u64 edge_value(void)
{
	return ONE_OF(0, 1, below(64), 1ULL << below(64), (1ULL << below(64)) - 1, -below(9), -PAGE,
		      INT32_MAX, UINT32_MAX, INT64_MAX, random_bits());
}

/* Spoil one byte, or one aligned field of 4 or 8. */
static void mutate(void *bytes, size_t size)
{
	size_t width = ONE_OF(1, 4, 8), offset = below(size / width) * width;
	__u64 value = edge_value();

	memcpy((__u8 *)bytes + offset, &value, width);
}

#endif
