/* SPDX-License-Identifier: MIT */
/* The devices, the driver and its links, and the text of the last failure. */
#ifndef FERRY_DEVICE_H
#define FERRY_DEVICE_H

#include <stdio.h>
#include <ferry/uapi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * ferry_last_error() - Get the text of this thread's last failure, in any API
 *
 * A call that succeeds does not clear the text.
 *
 * Return: The text, or "" if nothing has failed. It belongs to the library, and the thread's next
 * failure overwrites it.
 */
const char *ferry_last_error(void);

/**
 * ferry_device_count() - Count the devices, as ``FERRY_DEVICES`` chose them
 *
 * Return: The number of devices, or a negative errno.
 */
int ferry_device_count(void);

/**
 * ferry_product_name() - Name the product that ``FERRY_PRODUCT`` chose
 *
 * This call works without the driver.
 *
 * Return: A constant string such as "a3", or NULL if one of Ferry's environment variables is wrong.
 */
const char *ferry_product_name(void);

/**
 * ferry_get_info() - Get the driver's version and limits, and the memory that is available
 * @info: receives them; the caller need not initialise it
 *
 * Return: 0 or a negative errno.
 */
int ferry_get_info(struct ferry_info *info);

/**
 * ferry_get_stats() - Get the driver's count of objects, and the bytes moved on each link
 * @stats: receives the totals of all processes; the caller need not initialise it
 *
 * Return: 0 or a negative errno.
 */
int ferry_get_stats(struct ferry_stats *stats);

/**
 * ferry_link_impair() - Take a link down or slow it, for this process's transfers
 * @link: any link but %FERRY_LINK_NONE
 * @down: whether transfers on the link fail, with %-ENOLINK
 * @bytes_per_second: the rate that the transfers share, or 0 for full speed
 *
 * The call replaces the link's earlier setting, also one from ``FERRY_FAULT``.
 *
 * Return: 0, or %-EINVAL if @link is not a link.
 */
int ferry_link_impair(enum ferry_link link, int down, __u64 bytes_per_second);

/**
 * ferry_print_waits() - Print who waits for whom among this user's processes
 * @out: where to print; the text is that of ``ferry-smi waits``
 *
 * Return: The number of operations that wait, or a negative errno.
 */
int ferry_print_waits(FILE *out);

#ifdef __cplusplus
}
#endif

#endif
