// SPDX-License-Identifier: MIT
/* Keeps allocations within a device's size, and says what is full when memory runs out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/memory/capacity.h"
#include "core/memory/private.h"

#define NAMED_HOLDERS 3
#define HOLDERS_BYTES 256

static SHIM_PER_PROCESS _Atomic bool declared[FERRY_MAX_DEVICES];
static SHIM_PER_PROCESS bool warned[FERRY_MAX_DEVICES];

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

/* Gives the device the size @limit unless that is zero, and reads all but the machine's room. */
static int read_ledger(uint32_t device, uint64_t limit, struct shim_capacity *capacity)
{
	const struct shim_settings *settings = shim_settings();
	struct ferry_device_config args = { .device = device,
					    .machine = settings->job,
					    .capacity = limit };
	int err = shim_sys_device_config(&args);

	if (err == -EBADE)
		return shim_fail(
			-EINVAL,
			"FERRY_DEVICE_MEMORY is %.1f MiB here, but another process has given device %u %.1f MiB; set the same in both, or keep the jobs apart with FERRY_JOB",
			mebibytes(limit), device, mebibytes(args.out_capacity));
	capacity->total = args.out_capacity ?: settings->device_memory;
	capacity->total = capacity->total ?: settings->product->memory_bytes;
	capacity->used = args.out_used;
	capacity->free = capacity->total - MIN(capacity->total, capacity->used);
	return err;
}

static int limit_to_machine(struct shim_capacity *capacity)
{
	struct ferry_info info;
	int err = shim_read_info(&info);

	capacity->free = MIN(capacity->free, info.out_memory_available);
	return err;
}

int shim_device_capacity(uint32_t device, struct shim_capacity *capacity)
{
	return read_ledger(device, shim_settings()->device_memory, capacity) ?:
		       limit_to_machine(capacity);
}

int shim_peek_capacity(uint32_t device, struct shim_capacity *capacity)
{
	return read_ledger(device, 0, capacity) ?: limit_to_machine(capacity);
}

static int largest_first(const void *left, const void *right)
{
	const struct ferry_memory_entry *a = left, *b = right;

	return SHIM_COMPARE(b->bytes, a->bytes);
}

/* Leaves one entry for each process that has memory on @device, and returns how many they are. */
static uint32_t sum_by_process(struct ferry_memory_entry *entries, uint32_t count, uint32_t device)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (!entries[i].bytes ||
		    (device != FERRY_DEVICE_HOST && entries[i].device != device))
			continue;
		if (kept && entries[kept - 1].pid == entries[i].pid)
			entries[kept - 1].bytes += entries[i].bytes;
		else
			entries[kept++] = entries[i];
	}
	return kept;
}

/* Writes "; pid 7 holds 3.0 MiB" for the largest holders. The host stands for the whole machine. */
static void name_holders(uint32_t device, char text[HOLDERS_BYTES])
{
	uint32_t flags = device == FERRY_DEVICE_HOST ? 0 : FERRY_LIST_SAME_MACHINE, count;
	struct ferry_memory_entry *entries;

	*text = '\0';
	if (shim_list(FERRY_LIST_MEMORY, flags | FERRY_LIST_OWN_MEMORY, sizeof(*entries),
		      (void **)&entries, &count))
		return;
	count = sum_by_process(entries, count, device);
	qsort(entries, count, sizeof(*entries), largest_first);
	for (uint32_t i = 0; i < MIN(count, NAMED_HOLDERS); i++)
		text += sprintf(text, "%s pid %d holds %.1f MiB", i ? "," : ";", entries[i].pid,
				mebibytes(entries[i].bytes));
	if (count > NAMED_HOLDERS)
		sprintf(text, ", and ferry-smi shows %u more", count - NAMED_HOLDERS);
	free(entries);
}

static int fail_device_full(const struct ferry_buffer_alloc *args,
			    const struct shim_capacity *capacity)
{
	char holders[HOLDERS_BYTES];

	name_holders(args->device, holders);
	return shim_fail(-ENOMEM,
			 "out of memory: device %u is full: %llu bytes were asked for, and %" PRIu64
			 " of its %.1f MiB are free%s. FERRY_DEVICE_MEMORY sets its size",
			 args->device, args->length, capacity->free, mebibytes(capacity->total),
			 holders);
}

static int fail_machine_full(const struct ferry_buffer_alloc *args)
{
	char holders[HOLDERS_BYTES];
	struct ferry_info info;
	bool in_cgroup;

	shim_read_info(&info);
	in_cgroup = shim_limited_by_cgroup(&info);
	name_holders(FERRY_DEVICE_HOST, holders);
	return shim_fail(
		-ENOMEM,
		"out of memory: %llu bytes were asked for, and %llu are available, because %s of %.1f MiB is full%s. %s%s",
		args->length, info.out_memory_available, in_cgroup ? "the cgroup" : "the machine",
		mebibytes(info.out_memory_total), holders,
		in_cgroup ? "Raise its memory.max" : "A guest gets more with ferry-run --mem",
		args->device == FERRY_DEVICE_HOST ?
			"" :
			", or make the devices look smaller with FERRY_DEVICE_MEMORY");
}

static int explain_refusal(const struct ferry_buffer_alloc *args, int err)
{
	const struct shim_settings *settings = shim_settings();
	struct shim_capacity capacity;

	if (args->device == FERRY_DEVICE_HOST || read_ledger(args->device, 0, &capacity))
		return fail_machine_full(args);
	if (err == -ENOSPC ||
	    (args->length > capacity.free && (settings->device_memory || settings->strict)))
		return fail_device_full(args, &capacity);
	return fail_machine_full(args);
}

/* The driver enforces only a size that this process has set. */
static int check_overrun(const struct ferry_buffer_alloc *args)
{
	struct shim_capacity capacity;
	int err = read_ledger(args->device, 0, &capacity);

	if (err || capacity.used <= capacity.total)
		return err;
	if (shim_settings()->strict)
		return -ENOSPC;
	if (!__atomic_exchange_n(&warned[args->device], true, __ATOMIC_RELAXED))
		shim_warn(
			"device %u now holds %.1f MiB, but has only %.1f MiB, so a card would be out of memory; FERRY_DEVICE_MEMORY sets another size",
			args->device, mebibytes(capacity.used), mebibytes(capacity.total));
	return 0;
}

/* The driver counts a process's allocations from its first DEVICE_CONFIG on. */
static int declare(uint32_t device)
{
	int err = 0;

	if (!declared[device])
		err = read_ledger(device, shim_settings()->device_memory,
				  &(struct shim_capacity){ 0 });
	declared[device] = !err;
	return err;
}

int shim_alloc_within_capacity(struct ferry_buffer_alloc *args)
{
	bool on_device = args->device != FERRY_DEVICE_HOST;
	int err = on_device ? declare(args->device) : 0;

	if (err)
		return err;
	err = args->length > shim_limits()->out_max_buffer_bytes ? -ENOMEM :
								   shim_sys_buffer_alloc(args);
	if (!err && on_device && !shim_settings()->device_memory) {
		err = check_overrun(args);
		if (err)
			shim_sys_destroy(args->out_handle);
	}
	return err == -ENOMEM || err == -ENOSPC ? explain_refusal(args, err) : err;
}
