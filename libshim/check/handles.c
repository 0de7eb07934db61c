// SPDX-License-Identifier: MIT
/*
 * Follows the driver's buffers, counters and shares. Several handles may name the same thing: a
 * process may import its own share, and a joined buffer has the pages of others.
 */
#include <search.h>

#include "check/order.h"

#define CACHED_HANDLES 256

struct handle {
	uint32_t number;
	struct share *share; /* This is set for a share, and for an import. */
	struct counter *counter;
	uint32_t piece_count;
	struct piece pieces[];
};

/* These trees are of the handles by number, and of the shares by name. */
static SHIM_PER_PROCESS void *handles, *shares;
static SHIM_PER_PROCESS struct handle *cache[CACHED_HANDLES];

static int compare_numbers(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return SHIM_COMPARE(a, b);
}

static int compare_names(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return SHIM_COMPARE(a, b);
}

static struct handle *find(uint32_t number)
{
	struct handle **cached = &cache[number % CACHED_HANDLES], **found;

	if (likely(*cached && (*cached)->number == number))
		return *cached;
	found = tfind(&number, &handles, compare_numbers);
	if (found)
		*cached = *found;
	return found ? *found : NULL;
}

bool find_piece(uint32_t number, uint64_t offset, uint64_t length, uint32_t index,
		struct piece *piece)
{
	const struct handle *handle = find(number);

	for (uint32_t i = 0; handle && length && i < handle->piece_count; i++) {
		const struct piece *whole = &handle->pieces[i];
		uint64_t skipped = MIN(offset, whole->end - whole->start);
		uint64_t taken = MIN(length, whole->end - whole->start - skipped);

		*piece = (struct piece){ whole->memory, whole->start + skipped,
					 whole->start + skipped + taken };
		if (taken && !index--)
			return true;
		offset -= skipped;
		length -= taken;
	}
	return false;
}

bool find_piece_at(const void *address, uint64_t length, struct piece *piece)
{
	struct shim_region region;

	return shim_region_find(address, &region) &&
	       find_piece(region.handle, (const char *)address - (char *)region.base, length, 0,
			  piece);
}

struct memory *find_memory(uint32_t number)
{
	const struct handle *handle = find(number);

	return handle && handle->piece_count ? handle->pieces[0].memory : NULL;
}

struct counter *find_counter(uint32_t number)
{
	const struct handle *handle = find(number);

	return handle ? handle->counter : NULL;
}

void memory_put(struct memory *memory)
{
	if (!memory || --memory->references)
		return;
	unwritten_forget(memory);
	protect_forget(memory);
	free(memory);
}

void counter_put(struct counter *counter)
{
	if (!counter || --counter->references)
		return;
	clock_put(counter->clock);
	free(counter);
}

static struct handle *add_handle(uint32_t number, uint32_t piece_count)
{
	struct handle *handle =
		must_have(calloc(1, sizeof(*handle) + piece_count * sizeof(struct piece)));

	handle->number = number;
	must_have(tsearch(handle, &handles, compare_numbers));
	return handle;
}

static void add_piece(struct handle *handle, struct piece piece)
{
	piece.memory->references++;
	handle->pieces[handle->piece_count++] = piece;
}

static struct memory *new_memory(uint32_t number, uint64_t length, uint32_t device)
{
	struct memory *memory = NEW(struct memory);

	memory->handle = number;
	memory->origin = (struct origin){ .length = length, .device = device };
	return memory;
}

static struct counter *new_counter(void)
{
	struct counter *counter = NEW(struct counter);

	TAILQ_INIT(&counter->unconsumed);
	return counter;
}

static void set_counter(struct handle *handle, struct counter *counter)
{
	handle->counter = counter;
	counter->references++;
}

static void on_alloc(const void *result)
{
	const struct ferry_buffer_alloc *args = result;

	add_piece(add_handle(args->out_handle, 1),
		  (struct piece){ new_memory(args->out_handle, args->length, args->device), 0,
				  args->length });
}

/* HCOMM and file I/O also pin memory that becomes no region. */
static void on_pin(const void *result)
{
	const struct ferry_buffer_pin *args = result;
	struct memory *memory = new_memory(args->out_handle, args->length, FERRY_DEVICE_HOST);

	memory->kind = SHIM_MEMORY_PINNED;
	memory->flags = args->flags & FERRY_PIN_READ_ONLY ? SHIM_REGION_READ_ONLY : 0;
	memory->origin.noun = "a pinned range";
	memory->origin.base = (char *)(uintptr_t)args->address;
	memory->origin.made = current_call();
	add_piece(add_handle(args->out_handle, 1), (struct piece){ memory, 0, args->length });
}

static void on_join(const void *result)
{
	const struct ferry_buffer_join *args = result;
	const uint32_t *parts = (const uint32_t *)(uintptr_t)args->parts;
	struct handle *handle = add_handle(args->out_handle, args->count);
	struct piece piece;

	for (uint32_t i = 0; i < args->count && find_piece(parts[i], 0, UINT64_MAX, 0, &piece); i++)
		add_piece(handle, piece);
}

static void on_counter(const void *result)
{
	const struct ferry_counter_create *args = result;

	set_counter(add_handle(args->out_handle, 0), new_counter());
}

static uint64_t name_of(const uint8_t *key)
{
	return shim_hash(SHIM_HASH_START, key, FERRY_KEY_BYTES) | 1;
}

/* It has the counter, or else the piece. */
static struct share *new_share(const uint8_t *key, struct counter *counter, struct piece piece)
{
	struct share *share = NEW(struct share);

	*share = (struct share){ name_of(key), 0,	  counter, piece.memory,
				 piece.start,  piece.end, { 0 } };
	must_have(tsearch(share, &shares, compare_names));
	if (counter) {
		counter->references++;
		counter->name = share->name;
	} else {
		piece.memory->references++;
		LIST_INSERT_HEAD(&piece.memory->shares, share, link);
	}
	across_begin_sharing(share);
	return share;
}

static void set_share(struct handle *handle, struct share *share)
{
	handle->share = share;
	share->references++;
}

static void share_put(struct share *share)
{
	if (!share || --share->references)
		return;
	tdelete(share, &shares, compare_names);
	if (share->memory)
		LIST_REMOVE(share, link);
	memory_put(share->memory);
	counter_put(share->counter);
	free(share);
}

static void on_export(const void *result)
{
	const struct ferry_share_create *args = result;
	struct counter *counter = find_counter(args->handle);
	struct piece piece = { 0 };

	if (counter || find_piece(args->handle, args->offset, args->length, 0, &piece))
		set_share(add_handle(args->out_handle, 0),
			  new_share(args->out_key, counter, piece));
	/* A wait for the counter now has an end that this process cannot know. */
	timelines_resume();
}

static void on_import(const void *result)
{
	const struct ferry_share_import *args = result;
	struct share **known = tfind(&(uint64_t){ name_of(args->key) }, &shares, compare_names),
		     *share;
	struct handle *handle = add_handle(args->out_handle, 1);

	if (known) {
		share = *known;
	} else if (args->flags & FERRY_IMPORT_COUNTER) {
		share = new_share(args->key, new_counter(), (struct piece){ 0 });
		share->counter->imported = true;
	} else {
		share = new_share(args->key, NULL,
				  (struct piece){ new_memory(args->out_handle, args->out_length,
							     args->out_device),
						  0, args->out_length });
	}
	set_share(handle, share);
	if (share->counter) {
		set_counter(handle, share->counter);
		share->counter->has_own_import = !share->counter->imported;
	} else {
		add_piece(handle, (struct piece){ share->memory, share->start, share->end });
	}
}

static void follow_ioctl(unsigned long command, const void *args)
{
	static void (*const followers[])(const void *result) = {
		[_IOC_NR(FERRY_IOCTL_BUFFER_ALLOC)] = on_alloc,
		[_IOC_NR(FERRY_IOCTL_BUFFER_PIN)] = on_pin,
		[_IOC_NR(FERRY_IOCTL_BUFFER_JOIN)] = on_join,
		[_IOC_NR(FERRY_IOCTL_COUNTER_CREATE)] = on_counter,
		[_IOC_NR(FERRY_IOCTL_SHARE_CREATE)] = on_export,
		[_IOC_NR(FERRY_IOCTL_SHARE_IMPORT)] = on_import,
	};

	if (_IOC_NR(command) >= ARRAY_SIZE(followers) || !followers[_IOC_NR(command)])
		return;

	CHECK_LOCKED;
	followers[_IOC_NR(command)](args);
}

static void forget_handle(uint32_t number)
{
	CHECK_LOCKED;
	struct handle *handle = find(number);

	if (!handle)
		return;
	cache[number % CACHED_HANDLES] = NULL;
	tdelete(handle, &handles, compare_numbers);
	for (uint32_t i = 0; i < handle->piece_count; i++) {
		struct memory *memory = handle->pieces[i].memory;

		if (memory->handle == number) {
			watches_end(memory);
			memory->handle = 0;
		}
		memory_put(memory);
	}
	share_put(handle->share);
	counter_put(handle->counter);
	free(handle);
}

/* A report names the first of the regions that show the same memory. */
static void add_region(const struct shim_region *region)
{
	CHECK_LOCKED;
	struct memory *memory = find_memory(region->handle);

	if (!memory || memory->mappings++ ||
	    (memory->origin.base && memory->handle != region->handle))
		return;
	memory->kind = region->kind;
	memory->flags = region->flags;
	memory->origin.noun = shim_region_noun(region);
	memory->origin.base = region->base;
	memory->origin.made = current_call();
}

static void remove_region(const struct shim_region *region)
{
	CHECK_LOCKED;
	struct memory *memory = find_memory(region->handle);

	if (memory)
		memory->mappings--;
}

void handles_attach(void)
{
	shim_observe(ioctl_done, follow_ioctl);
	shim_observe(handle_closing, forget_handle);
	shim_observe(region_added, add_region);
	shim_observe(region_removed, remove_region);
}
