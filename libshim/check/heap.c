// SPDX-License-Identifier: MIT
/*
 * Finds a synchronous copy that starts at a block of glibc's main heap and runs past its end.
 * AddressSanitizer finds far more such copies, but needs the program to be built for it.
 *
 * Before each block lies its size, and the next block follows at that distance. Any data may look
 * like a size, so a report needs the whole chain, from the heap's start to its end.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "check/private.h"

#define HEADER_BYTES (2 * sizeof(size_t))
#define MIN_BLOCK_BYTES (2 * HEADER_BYTES)
#define SIZE_FLAGS 7
/*
 * The chain is as long as the heap, so data that only looks like a size may not cost it for ever.
 */
#define MAX_VAIN_WALKS 64
#define START_BRK_FIELD 47

static const char *heap_start;
static SHIM_PER_PROCESS unsigned int vain_walks;

/* Returns the size of the block whose first byte is at @data, or zero if that cannot be one. */
static __attribute__((no_sanitize("address", "thread"))) size_t block_size(const char *data,
									   const char *heap_end)
{
	size_t size = ((const size_t *)data)[-1] & ~SIZE_FLAGS;

	return size >= MIN_BLOCK_BYTES && size % HEADER_BYTES == 0 &&
			       size <= (size_t)(heap_end - data) + HEADER_BYTES ?
		       size :
		       0;
}

static bool is_block(const char *wanted, const char *heap_end)
{
	const char *data = heap_start + HEADER_BYTES;
	bool met = false;

	for (size_t size; data < heap_end && (size = block_size(data, heap_end)); data += size)
		met |= data == wanted;
	return met && data == heap_end + HEADER_BYTES;
}

static int report_overrun(const char *address, size_t length, size_t room, bool write)
{
	struct origin block = { "a heap block", (char *)address, room, FERRY_DEVICE_HOST, { 0 } };
	struct finding finding = {
		.check = SHIM_CHECK_MEMORY,
		.title = "overrun",
		.memory = &block,
		.start = room,
		.end = length,
		.parties = { make_party(write ? "write" : "read", current_call(), 0) },
		.party_count = 1,
		.cure = "allocate as many bytes as are copied",
	};
	uint64_t before = finding_count;

	SET_TEXT(finding.problem, "%s %s %zu bytes past the end of a block from malloc()",
		 finding.parties[0].call, write ? "writes" : "reads", length - room);
	if (!report(&finding))
		return 0;
	return fail_if_found(before) ?: shim_fail(-ERANGE, "%s", finding.problem);
}

static int check_copy(const void *address, size_t length, bool write)
{
	const char *data = address, *heap_end = sbrk(0);
	size_t room;

	if (data < heap_start + HEADER_BYTES || data >= heap_end || (uintptr_t)data % HEADER_BYTES)
		return 0;
	/* A block may also use the first word of the next one's header. */
	room = block_size(data, heap_end) - sizeof(size_t);
	if (length <= room)
		return 0;

	CHECK_LOCKED;
	if (vain_walks < MAX_VAIN_WALKS && is_block(data, heap_end))
		return report_overrun(data, length, room, write);
	vain_walks++;
	return 0;
}

/* The [heap] of /proc/self/maps will not do, as older kernels may include the program's data. */
static const char *find_heap_start(void)
{
	FILE *file = fopen("/proc/self/stat", "re");
	char text[2048], *field;

	if (!file)
		return NULL;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	/* The second field is the program's name, in brackets. */
	field = strrchr(text, ')');
	for (int number = 2; field && number < START_BRK_FIELD; number++)
		field = strchr(field + 1, ' ');
	return field ? (const char *)strtoul(field, NULL, 10) : NULL;
}

void heap_attach(void)
{
	heap_start = find_heap_start();
	if (heap_start)
		shim_observe(host_accessing, check_copy);
}
