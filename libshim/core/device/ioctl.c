// SPDX-License-Identifier: MIT
/* Makes the system calls on the device. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "core/base/describe.h"
#include "core/base/error.h"
#include "core/base/observer.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/device/private.h"

#define MAX_LIST_ENTRIES 65536

int shim_ioctl_on(int fd, unsigned long command, void *args)
{
	return ioctl(fd, command, args);
}

int shim_ioctl(unsigned long command, const char *name, void *args)
{
	int err = shim_open();

	if (unlikely(err))
		return err;
	while (unlikely(ioctl(shim_device_fd(), command, args) < 0)) {
		err = -errno;
		/* Polls end this way all the time, so their cause must be cheap to set. */
		if (err == -ETIME)
			return shim_fail(err, "the time ran out");
		if (err != -EINTR)
			return shim_fail(err, "%s (FERRY_IOCTL_%s)", shim_errno_text(-err), name);
	}
	shim_tell(ioctl_done, command, args);
	return 0;
}

SHIM_WRAPPER(counter_create, COUNTER_CREATE)
SHIM_WRAPPER(counter_signal, COUNTER_SIGNAL)

int shim_counter_create(uint32_t *handle)
{
	struct ferry_counter_create args = { 0 };
	int err = shim_sys_counter_create(&args);

	if (!err)
		*handle = args.out_handle;
	return err;
}

int shim_counter_signal(uint32_t handle, enum ferry_signal_mode mode, uint64_t value,
			uint32_t status)
{
	struct ferry_counter_signal args = {
		.handle = handle, .mode = mode, .value = value, .status = status
	};

	shim_tell(counter_signalling, &args);
	return shim_sys_counter_signal(&args);
}

int shim_list(enum ferry_list_kind kind, uint32_t flags, size_t entry_size, void **entries,
	      uint32_t *count)
{
	struct ferry_list args = {
		.flags = flags, .kind = kind, .entry_size = entry_size, .capacity = 256
	};

	for (;;) {
		void *array = calloc(args.capacity, entry_size);
		int err;

		if (!array)
			return shim_fail(-ENOMEM, "no memory for a list of %u", args.capacity);
		args.entries = (uintptr_t)array;
		err = shim_sys_list(&args);
		if (!err &&
		    (args.out_count <= args.capacity || args.capacity == MAX_LIST_ENTRIES)) {
			*entries = array;
			*count = args.out_count < args.capacity ? args.out_count : args.capacity;
			return 0;
		}
		free(array);
		if (err)
			return err;
		/* The list may grow before the next try. */
		args.capacity = MIN(2 * args.out_count, MAX_LIST_ENTRIES);
		args.out_count = 0;
	}
}
