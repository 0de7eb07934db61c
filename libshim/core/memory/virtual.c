// SPDX-License-Identifier: MIT
/* Keeps the program's reservations of addresses, and the physical memory that it maps into them. */
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/object.h"
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "core/memory/private.h"
#include "core/memory/virtual.h"

/* A share of physical memory has this in its note, with the granularity's logarithm below. */
#define PHYSICAL_NOTE 0x7068797300ULL
#define NOTE_SHIFT_MASK 0xffULL

struct physical {
	struct shim_object object;
	uint32_t buffer; /* zero once the pages are let go */
	uint32_t share;
	size_t length;
	size_t granularity;
	uint32_t home; /* where the pages are */
	uint32_t user; /* the device that it was made or imported for */
	enum ferry_link link;
	bool imported;
	uint64_t claims; /* frees that the program may still make */
	uint64_t mappings;
	void *ballast; /* See keep_ballast(). */
};

struct reservation {
	char *start;
	size_t length;
};

static const struct shim_object_type physical_type = { "physical memory handle", free };

/* Guards the reservations, and every struct physical. */
static SHIM_PER_PROCESS pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *reservations;

static size_t round_up(size_t value, size_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/*
 * The OOM killer weighs a process by what it has mapped. So pages that the program has not mapped
 * are mapped here, where nothing can touch them. A failure only makes the process seem smaller.
 */
static void keep_ballast(struct physical *memory)
{
	bool wanted = memory->buffer && !memory->imported && !memory->mappings;

	if (wanted && !memory->ballast)
		shim_sys_map(memory->buffer, memory->length, PROT_NONE, &memory->ballast);
	if (!wanted && memory->ballast) {
		shim_sys_unmap(memory->ballast, memory->length);
		memory->ballast = NULL;
	}
}

/* Gives a copy of @model a handle. It takes over the buffer, and destroys it on failure. */
static int publish(const struct physical *model, void **handle)
{
	SHIM_LOCKED(&lock);
	struct physical *memory = malloc(sizeof(*memory));
	int err;

	if (memory) {
		*memory = *model;
		memory->claims = 1;
	}
	err = memory ? shim_object_publish(memory, &physical_type) : shim_no_memory();
	if (err) {
		shim_sys_destroy(model->buffer);
		free(memory);
		return err;
	}
	keep_ballast(memory);
	*handle = shim_object_give(memory);
	return 0;
}

int shim_physical_create(uint32_t device, size_t length, size_t granularity, void **handle)
{
	struct physical model = {
		.length = round_up(length, granularity),
		.granularity = granularity,
		.home = device,
		.user = device,
	};
	int err;

	if (model.length < length)
		return shim_fail(-ENOMEM, "%zu bytes are more than any machine has", length);
	err = shim_alloc_buffer(device, model.length, &model.buffer);
	return err ? err : publish(&model, handle);
}

int shim_physical_import(const struct shim_key *key, uint32_t device, void **handle)
{
	struct ferry_share_import share = { .device = device };
	struct physical model = { .user = device, .imported = true };
	int err = shim_share_import(key, &share);

	if (err)
		return err;
	if ((share.out_note & ~NOTE_SHIFT_MASK) != PHYSICAL_NOTE) {
		shim_sys_destroy(share.out_handle);
		return shim_fail(-EMEDIUMTYPE, "the handle does not name physical memory");
	}
	model.buffer = share.out_handle;
	model.length = share.out_length;
	model.granularity = (size_t)1 << (share.out_note & 31);
	model.home = share.out_device;
	model.link = shim_import_link(device, share.out_device, share.out_link);
	return publish(&model, handle);
}

static int fail_freed(const void *handle)
{
	return shim_fail(-EBADF, "physical memory handle %p has been freed", handle);
}

static int check_usable(const struct physical *memory)
{
	if (!memory)
		return -EBADF;
	return memory->claims && memory->buffer ? 0 : fail_freed(memory->object.handle);
}

static void let_pages_go(struct physical *memory)
{
	shim_sys_destroy(memory->share);
	shim_sys_destroy(memory->buffer);
	memory->share = 0;
	memory->buffer = 0;
	keep_ballast(memory);
	if (!memory->claims)
		shim_object_retire(memory);
}

/*
 * Some programs free once for each retain, and others once in all. So the first free after the
 * last unmap lets the pages go, and the handle stays only to accept the frees that remain.
 */
int shim_physical_free(void *handle)
{
	SHIM_AUTO struct physical *memory = shim_object_get(handle, &physical_type);

	if (!memory)
		return -EBADF;

	SHIM_LOCKED(&lock);
	if (!memory->claims)
		return fail_freed(handle);
	memory->claims--;
	if (!memory->mappings)
		let_pages_go(memory);
	return 0;
}

size_t shim_physical_count(void)
{
	size_t count = 0;

	SHIM_LOCKED(&lock);
	shim_for_each_object(physical, memory, &physical_type)
		count += memory->buffer != 0;
	return count;
}

static int find_mapping(const void *address, struct shim_region *region)
{
	if (shim_region_find(address, region) && region->kind == SHIM_MEMORY_MAPPING)
		return 0;
	return shim_fail(-EFAULT, "no physical memory is mapped at %p", address);
}

int shim_physical_retain(const void *address, void **handle)
{
	struct shim_region region;
	struct physical *memory;
	int err;

	SHIM_LOCKED(&lock);
	err = find_mapping(address, &region);
	if (err)
		return err;
	memory = region.owner;
	memory->claims++;
	*handle = memory->object.handle;
	return 0;
}

int shim_physical_export(void *handle, uint32_t flags, struct shim_key *key)
{
	SHIM_AUTO struct physical *memory = shim_object_get(handle, &physical_type);
	struct ferry_share_create args = { .flags = flags };
	int err;

	SHIM_LOCKED(&lock);
	err = check_usable(memory);
	if (err)
		return err;
	if (memory->imported)
		return shim_fail(-EEXIST,
				 "the memory is imported, and only its owner can export it");
	if (memory->share)
		return shim_fail(-EEXIST, "the memory is exported already, which is allowed once");

	args.handle = memory->buffer;
	args.length = memory->length;
	args.note = PHYSICAL_NOTE | __builtin_ctzl(memory->granularity);
	err = shim_share_create(&args, key);
	if (!err)
		memory->share = args.out_handle;
	return err;
}

/* Ranges that overlap compare equal, so one byte finds the reservation that holds it. */
static int compare_ranges(const void *left, const void *right)
{
	const struct reservation *a = left, *b = right;

	return (a->start >= b->start + b->length) - (b->start >= a->start + a->length);
}

static struct reservation *find_reservation(void *address)
{
	struct reservation byte = { .start = address, .length = 1 };
	struct reservation **node = tfind(&byte, &reservations, compare_ranges);

	return node ? *node : NULL;
}

static int reserve_range(struct reservation *range)
{
	char *wanted = range->start;

	if ((uintptr_t)wanted % SHIM_HUGE_PAGE_BYTES)
		return shim_fail(-EINVAL, "%p is not aligned to 2 MiB", wanted);
	if (!wanted)
		range->start = shim_reserve_aligned(range->length, SHIM_HUGE_PAGE_BYTES);
	else if (shim_reserve(wanted, range->length, MAP_FIXED_NOREPLACE) == MAP_FAILED)
		range->start = NULL;
	if (range->start)
		return 0;
	if (errno == EEXIST)
		return shim_fail(-EEXIST, "the addresses at %p are in use", wanted);
	return shim_fail(-ENOMEM, "cannot reserve %zu bytes of addresses: %m", range->length);
}

int shim_address_reserve(size_t length, void **address)
{
	struct reservation *range;
	int err;

	if (length > SIZE_MAX / 2)
		return shim_fail(-ENOMEM, "%zu bytes are more than the address space", length);
	range = malloc(sizeof(*range));
	if (!range)
		return shim_no_memory();
	range->start = *address;
	range->length = round_up(length, SHIM_HUGE_PAGE_BYTES);

	SHIM_LOCKED(&lock);
	err = reserve_range(range);
	if (!err && !tsearch(range, &reservations, compare_ranges)) {
		munmap(range->start, range->length);
		err = shim_no_memory();
	}
	if (err)
		free(range);
	else
		*address = range->start;
	return err;
}

int shim_address_release(void *address)
{
	struct reservation *range;
	struct shim_region region;

	SHIM_LOCKED(&lock);
	range = find_reservation(address);
	if (!range || range->start != address)
		return shim_fail(-EFAULT, "no reservation starts at %p", address);
	if (shim_region_next(range->start - 1, &region) &&
	    (char *)region.base < range->start + range->length)
		return shim_fail(-EBUSY, "the mapping at %p must be unmapped first", region.base);

	tdelete(range, &reservations, compare_ranges);
	munmap(range->start, range->length);
	free(range);
	return 0;
}

static int check_placement(char *address, size_t length)
{
	struct reservation *range = find_reservation(address);

	if (!range)
		return shim_fail(-EFAULT, "%p is not in a reservation", address);
	if ((uintptr_t)address % getpagesize())
		return shim_fail(-EINVAL, "%p does not begin a page", address);
	if (length > range->length - (address - range->start))
		return shim_fail(-EFAULT,
				 "%zu bytes at offset %td run beyond the reservation of %zu",
				 length, address - range->start, range->length);
	return 0;
}

int shim_virtual_map(void *address, size_t length, void *handle, uint32_t device_flags)
{
	SHIM_AUTO struct physical *memory = shim_object_get(handle, &physical_type);
	struct shim_region region = { .base = address,
				      .kind = SHIM_MEMORY_MAPPING,
				      .owner = memory };
	int err;

	SHIM_LOCKED(&lock);
	err = check_usable(memory);
	if (err)
		return err;
	if (round_up(length, memory->granularity) != memory->length)
		return shim_fail(-EINVAL, "the size is %zu, but the physical memory has %zu bytes",
				 length, memory->length);
	err = check_placement(address, memory->length);
	if (err)
		return err;

	region.length = memory->length;
	region.handle = memory->buffer;
	region.device = memory->home;
	region.link = memory->link;
	region.flags = memory->home == FERRY_DEVICE_HOST ? 0 : device_flags;
	err = shim_region_map(&region);
	if (!err)
		memory->mappings++;
	keep_ballast(memory);
	return err;
}

int shim_virtual_unmap(void *address)
{
	SHIM_AUTO struct physical *memory = NULL;
	struct shim_region region;
	int err;

	SHIM_LOCKED(&lock);
	err = find_mapping(address, &region);
	if (!err)
		err = shim_free(address, SHIM_MEMORY_MAPPING);
	if (err)
		return err;
	memory = shim_object_ref(region.owner);
	if (!--memory->mappings && !memory->claims)
		let_pages_go(memory);
	keep_ballast(memory);
	return 0;
}

static int check_whole_mappings(char *address, size_t length)
{
	struct shim_region region;

	for (size_t done = 0; done < length; done += region.length) {
		int err = find_mapping(address + done, &region);
		const struct physical *memory;

		if (err)
			return err;
		memory = region.owner;
		if (region.base != address + done ||
		    round_up(length - done, memory->granularity) < region.length)
			return shim_fail(
				-EFAULT,
				"the range has only part of the mapping of %zu bytes at %p",
				region.length, region.base);
	}
	return 0;
}

int shim_virtual_set_access(void *address, size_t length, uint32_t device, uint32_t flags)
{
	struct shim_region region;
	int err;

	SHIM_LOCKED(&lock);
	err = check_whole_mappings(address, length);
	for (size_t done = 0; !err && done < length; done += region.length) {
		shim_region_find((char *)address + done, &region);
		if (((struct physical *)region.owner)->user == device)
			err = shim_region_set_access(region.base, flags);
	}
	return err;
}
