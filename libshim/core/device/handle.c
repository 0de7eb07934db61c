// SPDX-License-Identifier: MIT
/* Gives up the driver's handles, and puts that off for those that are held. */
#include <search.h>
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/device/ioctl.h"
#include "core/device/private.h"

struct hold {
	uint32_t handle;
	uint32_t holders;
	bool given_up;
};

/* Nothing is taken under it. */
static SHIM_PER_PROCESS pthread_mutex_t holds_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *holds;

static int compare_handles(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;

	return SHIM_COMPARE(a->handle, b->handle);
}

static struct hold *find_hold(uint32_t handle)
{
	void **node = tfind(&(struct hold){ .handle = handle }, &holds, compare_handles);

	return node ? *node : NULL;
}

static void destroy(uint32_t handle)
{
	struct ferry_destroy args = { .size = sizeof(args), .handle = handle };

	shim_ioctl_on(shim_device_fd(), FERRY_IOCTL_DESTROY, &args);
}

static bool leave_to_holders(uint32_t handle)
{
	SHIM_LOCKED(&holds_lock);
	struct hold *hold = find_hold(handle);

	if (hold)
		hold->given_up = true;
	return hold;
}

void shim_sys_destroy(uint32_t handle)
{
	if (!handle)
		return;
	shim_tell(handle_closing, handle);
	if (!leave_to_holders(handle))
		destroy(handle);
}

int shim_handle_hold(uint32_t handle)
{
	SHIM_LOCKED(&holds_lock);
	struct hold *hold = find_hold(handle);

	if (hold)
		hold->holders++;
	if (hold || !handle)
		return 0;
	hold = malloc(sizeof(*hold));
	if (!hold)
		return shim_no_memory();
	*hold = (struct hold){ .handle = handle, .holders = 1 };
	if (tsearch(hold, &holds, compare_handles))
		return 0;
	free(hold);
	return shim_no_memory();
}

/* Returns true if the handle is now to be destroyed. */
static bool drop_holder(uint32_t handle)
{
	SHIM_LOCKED(&holds_lock);
	struct hold *hold = find_hold(handle);
	bool given_up = hold->given_up;

	if (--hold->holders)
		return false;
	tdelete(hold, &holds, compare_handles);
	free(hold);
	return given_up;
}

void shim_handle_release(uint32_t handle)
{
	if (handle && drop_holder(handle))
		destroy(handle);
}
