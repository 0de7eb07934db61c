// SPDX-License-Identifier: MIT
/*
 * Decides which devices a program sees. ROCR_VISIBLE_DEVICES chooses among the machine's devices,
 * and HIP_VISIBLE_DEVICES, or else CUDA_VISIBLE_DEVICES, among those. The devices that they hide
 * get the ids after the visible ones, so a program that uses such an id can go on with a warning.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/product.h"
#include "core/device/open.h"
#include "hip/private.h"

/* None of these changes once @is_known has been set. */
static uint32_t physical[FERRY_MAX_DEVICES];
static uint32_t visible_count;
static const char *last_variable;

static SHIM_PER_PROCESS pthread_mutex_t visible_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS atomic_bool is_known;
static SHIM_PER_PROCESS atomic_bool warned[FERRY_MAX_DEVICES];

hipUUID hip_device_uuid(uint32_t device)
{
	char text[sizeof(hipUUID) + 1];
	hipUUID uuid;

	snprintf(text, sizeof(text), "fe441000%08x", device);
	memcpy(uuid.bytes, text, sizeof(uuid));
	return uuid;
}

/* Returns the id that an entry of a list gives as a number or as a UUID, or -1. */
static int find_entry(const char *entry, size_t length)
{
	for (uint32_t id = 0; id < visible_count; id++) {
		char number[16], uuid[32];

		snprintf(number, sizeof(number), "%u", id);
		snprintf(uuid, sizeof(uuid), "GPU-%.16s", hip_device_uuid(physical[id]).bytes);
		if ((length == strlen(number) && !strncmp(entry, number, length)) ||
		    (length == strlen(uuid) && !strncmp(entry, uuid, length)))
			return (int)id;
	}
	return -1;
}

/* As on a card, a repeated device is skipped, and an entry that names none ends the list. */
static void apply(const char *variable)
{
	const char *list = shim_env(variable);
	bool taken[FERRY_MAX_DEVICES] = { false };
	uint32_t chosen[FERRY_MAX_DEVICES], count = 0;

	if (!list)
		return;
	for (const char *entry = list; *entry;) {
		size_t length = strcspn(entry, ",");
		int id = find_entry(entry, length);

		if (id < 0) {
			shim_print(
				"warning: %s=%.200s: \"%.*s\" names no device, and ends the list",
				variable, list, (int)length, entry);
			break;
		}
		if (!taken[id])
			chosen[count++] = physical[id];
		taken[id] = true;
		entry += length + (entry[length] == ',');
	}
	visible_count = count;
	for (uint32_t id = 0; id < shim_device_count(); id++)
		if (!taken[id])
			chosen[count++] = physical[id];
	memcpy(physical, chosen, count * sizeof(*physical));
	last_variable = variable;
}

static SHIM_RARE void read_variables(void)
{
	SHIM_LOCKED(&visible_lock);

	if (is_known)
		return;
	visible_count = shim_device_count();
	for (uint32_t id = 0; id < FERRY_MAX_DEVICES; id++)
		physical[id] = id;
	apply("ROCR_VISIBLE_DEVICES");
	apply(shim_env("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
	is_known = true;
}

static int find_devices(void)
{
	int err = shim_open();

	if (!err && unlikely(!is_known))
		read_variables();
	return err;
}

/* A program is told once of each id, since it may set its device before every call. */
static SHIM_RARE int warn_of_hidden(int id)
{
	if (warned[id])
		return 0;
	if (shim_warn("device %d is outside the list of %s, which leaves %u visible", id,
		      last_variable, visible_count))
		return visible_count ? -ENXIO : -ENODEV;
	warned[id] = true;
	return 0;
}

int hip_physical_device(int id, uint32_t *device)
{
	int err = find_devices() ?: shim_check_device(id);

	if (!err && unlikely((uint32_t)id >= visible_count))
		err = warn_of_hidden(id);
	if (!err)
		*device = physical[id];
	return err;
}

int hip_device_id(uint32_t device)
{
	if (!is_known)
		read_variables();
	for (int id = 0; id < FERRY_MAX_DEVICES; id++)
		if (physical[id] == device)
			return id;
	return (int)device;
}

hipError_t hipGetDeviceCount(int *count)
{
	int err;

	if (!count)
		return hip_fail(-EINVAL, "count is NULL");
	err = find_devices();
	*count = err ? 0 : (int)visible_count;
	if (!err && !visible_count)
		err = warn_of_hidden(0);
	return hip_result(err);
}
