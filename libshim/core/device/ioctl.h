/* SPDX-License-Identifier: MIT */
/* One typed wrapper for each ioctl. <ferry/uapi.h> says what they do. */
#ifndef SHIM_CORE_DEVICE_IOCTL_H
#define SHIM_CORE_DEVICE_IOCTL_H

#include "core/base/util.h"

/*
 * Each shim_sys_*() opens the device if need be, fills in the struct's size, and repeats the call
 * after a signal. It returns 0 or the driver's negative errno, with a plain cause that the caller
 * may improve on.
 *
 * Observers hear only "ioctl_done". So the program's work goes through core/stream, and the
 * program's waits go through wait.h.
 */
int shim_ioctl(unsigned long command, const char *name, void *args);

#define SHIM_WRAPPER(name, command)                                       \
	static inline int shim_sys_##name(struct ferry_##name *args)      \
	{                                                                 \
		args->size = sizeof(*args);                               \
		return shim_ioctl(FERRY_IOCTL_##command, #command, args); \
	}

SHIM_WRAPPER(device_config, DEVICE_CONFIG)
SHIM_WRAPPER(buffer_alloc, BUFFER_ALLOC)
SHIM_WRAPPER(buffer_pin, BUFFER_PIN)
SHIM_WRAPPER(buffer_join, BUFFER_JOIN)
SHIM_WRAPPER(buffer_copy, BUFFER_COPY)
SHIM_WRAPPER(buffer_export, BUFFER_EXPORT)
SHIM_WRAPPER(queue_create, QUEUE_CREATE)
SHIM_WRAPPER(queue_submit, QUEUE_SUBMIT)
SHIM_WRAPPER(queue_wait, QUEUE_WAIT)
SHIM_WRAPPER(queue_collect, QUEUE_COLLECT)
SHIM_WRAPPER(queue_error, QUEUE_ERROR)
SHIM_WRAPPER(queue_control, QUEUE_CONTROL)
SHIM_WRAPPER(port_create, PORT_CREATE)
SHIM_WRAPPER(port_take, PORT_TAKE)
SHIM_WRAPPER(port_finish, PORT_FINISH)
SHIM_WRAPPER(group_join, GROUP_JOIN)
SHIM_WRAPPER(group_wait, GROUP_WAIT)
SHIM_WRAPPER(mailbox_open, MAILBOX_OPEN)
SHIM_WRAPPER(mailbox_withdraw, MAILBOX_WITHDRAW)
SHIM_WRAPPER(file_register, FILE_REGISTER)
SHIM_WRAPPER(share_create, SHARE_CREATE)
SHIM_WRAPPER(share_config, SHARE_CONFIG)
SHIM_WRAPPER(share_import, SHARE_IMPORT)
SHIM_WRAPPER(peer_access, PEER_ACCESS)
SHIM_WRAPPER(link_config, LINK_CONFIG)
SHIM_WRAPPER(stats, STATS)
SHIM_WRAPPER(list, LIST)

/* Makes one ioctl on a descriptor that is still being opened. Returns as ioctl() does. */
int shim_ioctl_on(int fd, unsigned long command, void *args);

/* Makes a counter whose value is zero. */
int shim_counter_create(uint32_t *handle);

/* Sets a counter, or adds to it. A @status other than zero is a positive errno for its waiters. */
int shim_counter_signal(uint32_t handle, enum ferry_signal_mode mode, uint64_t value,
			uint32_t status);

/* Gives up a driver handle of any kind. Zero is ignored, and the cause is left alone. */
void shim_sys_destroy(uint32_t handle);

/*
 * A held handle stays valid until it is released, even if it is given up meanwhile. That lets a
 * library thread use the buffer of a HOST operation. Holding fails with -ENOMEM. Zero is ignored.
 */
int shim_handle_hold(uint32_t handle);
void shim_handle_release(uint32_t handle);

/* Does FERRY_IOCTL_INFO, and counts the clean page cache of the caller's cgroup as available. */
int shim_read_info(struct ferry_info *info);

/* Tells whether the memory in @info is that of a cgroup, and not the machine's. */
bool shim_limited_by_cgroup(const struct ferry_info *info);

/*
 * Maps a buffer, a queue's status or a mailbox. A non-NULL *address is replaced, as with MAP_FIXED.
 * This leaves the last few mappings that vm.max_map_count allows to the program.
 */
int shim_sys_map(uint32_t handle, size_t length, int protection, void **address);

/* Maps a buffer anywhere, for reading and writing, at a cost that does not grow with its length. */
int shim_sys_map_lazily(uint32_t handle, size_t length, void **address);

/* Removes such a mapping. */
void shim_sys_unmap(void *address, size_t length);

/* Fetches one of the driver's lists, up to 65,536 entries, into an array that the caller frees. */
int shim_list(enum ferry_list_kind kind, uint32_t flags, size_t entry_size, void **entries,
	      uint32_t *count);

#endif
