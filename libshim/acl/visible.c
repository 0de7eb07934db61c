// SPDX-License-Identifier: MIT
/* Decides which devices a program sees, and by which ids. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/device/open.h"

#define VISIBLE_VARIABLE "ASCEND_RT_VISIBLE_DEVICES"

/* This gives the physical device for each id. It never changes once the count has been set. */
static uint32_t visible[FERRY_MAX_DEVICES];
static SHIM_PER_PROCESS _Atomic uint32_t visible_count;
static SHIM_PER_PROCESS pthread_mutex_t visible_lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * Fills visible[], and returns the count. As on a card, a device that does not exist ends the list.
 */
static int parse_visible(const char *list)
{
	uint64_t seen = 0;
	int count = 0;

	for (const char *next = list; *next; next += strspn(next, " ")) {
		char *end;
		long device = strtol(next, &end, 10);
		bool is_number = end != next;

		next = end + strspn(end, " ");
		if (!is_number || (*next && *next++ != ','))
			return shim_fail(-EINVAL, "%s=%s is not a list of device ids, such as 2,3",
					 VISIBLE_VARIABLE, list);
		if (device < 0 || device >= shim_device_count())
			break;
		if (seen & 1ULL << device)
			return shim_fail(-EINVAL, "%s=%s names device %ld twice", VISIBLE_VARIABLE,
					 list, device);
		seen |= 1ULL << device;
		visible[count++] = device;
	}
	for (int id = 1; id < count; id++) {
		if (visible[id] > visible[id - 1])
			continue;
		if (shim_warn("EE1001: %s=%s does not ascend, and a card then finds no device",
			      VISIBLE_VARIABLE, list))
			return -ENODEV;
		break;
	}
	if (!count)
		return shim_fail(-ENODEV, "%s=%s begins with none of the devices 0 to %u",
				 VISIBLE_VARIABLE, list, shim_device_count() - 1);
	return count;
}

static int find_devices(void)
{
	const char *list;
	int err, count;

	if (likely(visible_count))
		return 0;
	err = shim_open();
	if (err)
		return err;

	SHIM_LOCKED(&visible_lock);
	if (visible_count)
		return 0;
	list = getenv(VISIBLE_VARIABLE);
	if (list && *list) {
		count = parse_visible(list);
		if (count < 0)
			return count;
	} else {
		for (count = 0; count < (int)shim_device_count(); count++)
			visible[count] = count;
	}
	visible_count = count;
	return 0;
}

int acl_physical_device(int32_t id, uint32_t *device)
{
	int err = find_devices();

	if (err)
		return err;
	if (id < 0 || (uint32_t)id >= visible_count)
		return shim_fail(-ENXIO, "there is no device %d: the ids are 0 to %u (see %s)", id,
				 visible_count - 1,
				 visible_count < shim_device_count() ? VISIBLE_VARIABLE :
								       "FERRY_DEVICES");
	*device = visible[id];
	return 0;
}

int32_t acl_device_id(uint32_t device)
{
	for (uint32_t id = 0; id < visible_count; id++)
		if (visible[id] == device)
			return (int32_t)id;
	return (int32_t)device;
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
	int err = shim_need(count) ?: find_devices();

	if (count)
		*count = visible_count;
	return acl_result(err);
}

aclError aclrtGetLogicDevIdByUserDevId(int32_t userDevId, int32_t *logicDevId)
{
	return acl_result(shim_need(logicDevId) ?:
				  acl_physical_device(userDevId, (uint32_t *)logicDevId));
}

/* A card's logical and physical ids differ only in a container. Here they are always the same. */
aclError aclrtGetPhyDevIdByLogicDevId(int32_t logicDevId, int32_t *phyDevId)
{
	int err = shim_need(phyDevId) ?: shim_check_device(logicDevId);

	if (!err)
		*phyDevId = logicDevId;
	return acl_result(err);
}
