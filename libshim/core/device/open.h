/* SPDX-License-Identifier: MIT */
/* The open device. A process has one descriptor, which owns all its objects in the driver. */
#ifndef SHIM_CORE_DEVICE_OPEN_H
#define SHIM_CORE_DEVICE_OPEN_H

/*
 * Configures the library and opens the device, unless that is done. Every function that needs the
 * device calls it. -ENODEV means that it is missing, forbidden or too old, as the cause tells.
 *
 * The device is never closed, so the library works from a program's static destructors too.
 */
int shim_open(void);

/* Returns what FERRY_IOCTL_INFO gave when the device was opened. Call shim_open() first. */
const struct ferry_info *shim_limits(void);

#endif
