// SPDX-License-Identifier: MIT
/*
 * Changes the protection of pinned pages. That *cuts* a mapping in two, and the kernel never joins
 * the driver's mappings again. So the cuts are counted, and a mapping with many is made anew.
 */
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check/order.h"
#include "core/device/ioctl.h"
#include "core/memory/segfault.h"

/* This leaves most of vm.max_map_count to the program. */
#define MAX_CUTS 8192

struct cuts {
	size_t protections; /* These are in force. */
	size_t count;
	uint8_t before_page[]; /* It has a bit for each page, and for the end. */
};

static SHIM_PER_PROCESS size_t all_cuts;

static size_t page_of(const struct memory *memory, uint64_t address)
{
	return address / getpagesize() - (uintptr_t)memory->origin.base / getpagesize();
}

static bool cut(struct memory *memory, uint64_t address)
{
	size_t page = page_of(memory, address);

	if (isset(memory->cuts->before_page, page))
		return true;
	if (all_cuts == MAX_CUTS)
		return false;
	setbit(memory->cuts->before_page, page);
	memory->cuts->count++;
	all_cuts++;
	return true;
}

bool protect_allow(struct memory *memory, uint64_t start, uint64_t end)
{
	size_t pages = page_of(memory, (uintptr_t)memory->origin.base + memory->origin.length) + 2;

	/* The program's own protection of such memory is not known, and could not be put back. */
	if (memory->flags & SHIM_REGION_READ_ONLY)
		return false;
	memory->cuts = memory->cuts ?:
			       must_have(calloc(1, sizeof(struct cuts) + howmany(pages, CHAR_BIT)));
	if (!cut(memory, start) || !cut(memory, end))
		return false;
	/* The program may have installed a handler of its own since the last time. */
	if (!memory->cuts->protections++)
		shim_explain_segfaults(true);
	return true;
}

void protect_pages(uint64_t start, uint64_t end, int protection)
{
	mprotect((void *)(uintptr_t)start, end - start, protection);
}

void protect_forget(struct memory *memory)
{
	all_cuts -= memory->cuts ? memory->cuts->count : 0;
	free(memory->cuts);
	memory->cuts = NULL;
}

/* The kernel itself joins the program's own mappings. */
void protect_done(struct memory *memory)
{
	void *base = memory->origin.base;
	SHIM_KEEP_CAUSE;

	if (--memory->cuts->protections ||
	    (memory->kind == SHIM_MEMORY_HOST && all_cuts < MAX_CUTS / 2))
		return;
	if (memory->kind != SHIM_MEMORY_HOST ||
	    !shim_sys_map(memory->handle, memory->origin.length, PROT_READ | PROT_WRITE, &base))
		protect_forget(memory);
}
