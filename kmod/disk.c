// SPDX-License-Identifier: GPL-2.0-only
/* Finding the load of the disk below a file. */

#include <linux/hash.h>

#include "disk.h"

#define LOAD_BITS	6
/* After a sleep, the disk is left to workers for this many times as long. */
#define BACKOFF		64

/* Disks that share an entry only seem busier than they are. */
static struct ferry_disk_load loads[1 << LOAD_BITS];

struct ferry_disk ferry_disk_below(struct file *file)
{
	struct inode *inode = file->f_mapping->host;
	struct block_device *device = S_ISBLK(inode->i_mode) ? I_BDEV(inode) : inode->i_sb->s_bdev;

	if (!device)
		return (struct ferry_disk){};
	return (struct ferry_disk){
		.load = &loads[hash_ptr(bdev_get_queue(device), LOAD_BITS)],
		.device = device,
		.raw = S_ISBLK(inode->i_mode),
	};
}

void ferry_disk_congested(struct ferry_disk_load *load, unsigned long slept)
{
	WRITE_ONCE(load->congested_until,
		   get_jiffies_64() + clamp_t(unsigned long, BACKOFF * slept, 2, 60 * HZ));
}
