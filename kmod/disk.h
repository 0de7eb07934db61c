/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Guessing whether direct I/O would sleep for room in a disk's queue.
 *
 * A block device refuses IOCB_NOWAIT I/O when its queue is full, but a file system on it waits.
 * So a submit issues such I/O only while the driver fills less than half of the queue. Others may
 * fill the rest. If that makes one piece sleep, the disk is left to workers for a while.
 */
#ifndef FERRY_DISK_H
#define FERRY_DISK_H

#include <linux/blkdev.h>
#include <linux/sizes.h>

struct ferry_disk_load {
	/* The direct I/O in flight, as ferry_disk_units() counts it. */
	atomic_t units;
	/* Until then, in jiffies, only workers issue direct I/O. */
	u64 congested_until;
};

/* The disk below an open file, which keeps it alive. */
struct ferry_disk {
	/* These two are NULL if there is no disk. */
	struct ferry_disk_load *load;
	struct block_device *device;
	/* The file is the device itself. The I/O of a file in a file system must be counted. */
	bool raw;
};

/* Return the disk that @file is or lies on. It is all zero if there is none. */
struct ferry_disk ferry_disk_below(struct file *file);

/* A unit is a request of the size that nearly every disk takes whole. */
static inline int ferry_disk_units(size_t length)
{
	return DIV_ROUND_UP(length, SZ_128K);
}

/* Return how many requests the queue of a disk holds. */
static inline unsigned int ferry_disk_depth(const struct ferry_disk *disk)
{
	return READ_ONCE(bdev_get_queue(disk->device)->nr_requests);
}

/* Return true if direct I/O of @length bytes can be expected not to sleep. */
static inline bool ferry_disk_has_room(const struct ferry_disk *disk, size_t length)
{
	if (!disk->load || time_is_after_jiffies64(READ_ONCE(disk->load->congested_until)))
		return false;
	return disk->raw || atomic_read(&disk->load->units) + ferry_disk_units(length) <=
				    ferry_disk_depth(disk) / 2;
}

/* These two count such I/O as in flight, and then as finished. Any context. */
static inline void ferry_disk_begin(const struct ferry_disk *disk, size_t length)
{
	if (disk->load && !disk->raw)
		atomic_add(ferry_disk_units(length), &disk->load->units);
}

static inline void ferry_disk_end(const struct ferry_disk *disk, size_t length)
{
	if (disk->load && !disk->raw)
		atomic_sub(ferry_disk_units(length), &disk->load->units);
}

/* Record that direct I/O for which there seemed to be room has slept for @slept jiffies. */
void ferry_disk_congested(struct ferry_disk_load *load, unsigned long slept);

#endif /* FERRY_DISK_H */
