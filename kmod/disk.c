// SPDX-License-Identifier: GPL-2.0-only
/*
 * Guessing whether direct I/O would sleep for room in a disk's queue.
 *
 * A block device refuses IOCB_NOWAIT I/O when its queue is full, but a file system on it waits.
 * So a submit issues such I/O only while the driver fills less than half of the queue. Others may
 * fill the rest. If that makes one piece sleep, the disk is left to workers for a while.
 */

#include <linux/blkdev.h>
#include <linux/hash.h>

#include "io.h"

#define LOAD_BITS	6
#define CONGESTED_FOR	HZ

/* Disks that share an entry only seem busier than they are. */
static struct disk_load {
	atomic_t units;
	u64 congested_until;
} loads[1 << LOAD_BITS];

static struct block_device *disk_below(struct file *file)
{
	struct inode *inode = file->f_mapping->host;

	return S_ISBLK(inode->i_mode) ? I_BDEV(inode) : inode->i_sb->s_bdev;
}

static struct disk_load *load_of(struct block_device *disk)
{
	return &loads[hash_ptr(bdev_get_queue(disk), LOAD_BITS)];
}

static bool refuses_when_full(struct file *file)
{
	return S_ISBLK(file->f_mapping->host->i_mode);
}

/* A unit is a request of the size that nearly every disk takes whole. */
static int units_of(size_t length)
{
	return DIV_ROUND_UP(length, SZ_128K);
}

bool ferry_disk_has_room(struct file *file, size_t length)
{
	struct block_device *disk = disk_below(file);

	if (!disk || time_is_after_jiffies64(READ_ONCE(load_of(disk)->congested_until)))
		return false;
	return refuses_when_full(file) ||
	       atomic_read(&load_of(disk)->units) + units_of(length) <=
		       READ_ONCE(bdev_get_queue(disk)->nr_requests) / 2;
}

static void add_load(struct file *file, int units)
{
	if (!refuses_when_full(file) && disk_below(file))
		atomic_add(units, &load_of(disk_below(file))->units);
}

void ferry_disk_begin(struct file *file, size_t length)
{
	add_load(file, units_of(length));
}

void ferry_disk_end(struct file *file, size_t length)
{
	add_load(file, -units_of(length));
}

void ferry_disk_congested(struct file *file)
{
	WRITE_ONCE(load_of(disk_below(file))->congested_until, get_jiffies_64() + CONGESTED_FOR);
}
