/* SPDX-License-Identifier: MIT */
/*
 * core/device is the library's side of /dev/ferry, and the only folder that calls ioctl(). It opens
 * the device on first use, wraps each ioctl, and puts the driver's errnos into words. It speaks of
 * the driver's handles, and knows nothing of addresses or streams.
 *
 * Nothing is taken under allowance_lock (mapping.c) or holds_lock (handle.c). open_lock is held
 * while the device is opened and across fork(). The settings' lock is taken under it, and the
 * "device_opening" observers run under it.
 */
#ifndef SHIM_CORE_DEVICE_PRIVATE_H
#define SHIM_CORE_DEVICE_PRIVATE_H

/* Returns the device's descriptor, or -1 until shim_open() has succeeded. */
int shim_device_fd(void);

#endif
