// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts copies by redirecting the entries for memcpy() and memmove() in the offset table of each
 * loaded object. A preloaded library would be simpler, but it would slow the timed runs too.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../check.h"
#include "count.h"

#define MAX_SLOTS 2048

/* An entry of an offset table, and the function that it does not hold at present. */
struct slot {
	void **address;
	void *other;
	bool read_only;
};

struct object {
	uintptr_t base;
	const Elf64_Dyn *dynamic;
	uintptr_t read_only_start;
	uintptr_t read_only_end;
};

static struct slot slots[MAX_SLOTS];
static int slot_count;
static atomic_size_t copied;
static void *(*real_move)(void *target, const void *source, size_t bytes);

static void *counting_move(void *target, const void *source, size_t bytes)
{
	atomic_fetch_add_explicit(&copied, bytes, memory_order_relaxed);
	return real_move(target, source, bytes);
}

static void *counting_checked_move(void *target, const void *source, size_t bytes, size_t room)
{
	BENCH_CHECK(bytes <= room);
	return counting_move(target, source, bytes);
}

static void *replacement(const char *name)
{
	if (!strcmp(name, "memcpy") || !strcmp(name, "memmove"))
		return counting_move;
	if (!strcmp(name, "__memcpy_chk") || !strcmp(name, "__memmove_chk"))
		return counting_checked_move;
	return NULL;
}

static uintptr_t page_of(uintptr_t address)
{
	return address & -(uintptr_t)getpagesize();
}

static uintptr_t dynamic_value(const struct object *object, long tag)
{
	for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

static void find_slots(const struct object *object, long table_tag, long size_tag)
{
	const Elf64_Rela *table = (void *)dynamic_value(object, table_tag);
	const Elf64_Sym *symbols = (void *)dynamic_value(object, DT_SYMTAB);
	const char *names = (void *)dynamic_value(object, DT_STRTAB);
	size_t count = dynamic_value(object, size_tag) / sizeof(*table);

	/* The entries that come first have no symbol, and they are the most. */
	for (size_t i = table_tag == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; i < count;
	     i++) {
		const char *name = names + symbols[ELF64_R_SYM(table[i].r_info)].st_name;
		uintptr_t address = object->base + table[i].r_offset;
		struct slot slot = { (void **)address, replacement(name),
				     address >= object->read_only_start &&
					     address < object->read_only_end };

		if (!slot.other)
			continue;
		/* The other table also lists variables, which may have been changed since. */
		if (table_tag != DT_JMPREL && *slot.address != dlsym(RTLD_DEFAULT, name))
			continue;
		BENCH_CHECK(slot_count < MAX_SLOTS);
		slots[slot_count++] = slot;
	}
}

static int search_object(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct object object = { .base = info->dlpi_addr };

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uintptr_t start = object.base + segment->p_vaddr;

		if (segment->p_type == PT_DYNAMIC)
			object.dynamic = (void *)start;
		if (segment->p_type == PT_GNU_RELRO) {
			object.read_only_start = page_of(start);
			object.read_only_end = page_of(start + segment->p_memsz);
		}
	}
	if (object.dynamic) {
		find_slots(&object, DT_JMPREL, DT_PLTRELSZ);
		find_slots(&object, DT_RELA, DT_RELASZ);
	}
	return 0;
}

static void swap(struct slot *slot)
{
	void *page = (void *)page_of((uintptr_t)slot->address), *present = *slot->address;

	if (slot->read_only)
		BENCH_CHECK(!mprotect(page, 1, PROT_READ | PROT_WRITE));
	*slot->address = slot->other;
	slot->other = present;
	if (slot->read_only)
		BENCH_CHECK(!mprotect(page, 1, PROT_READ));
}

void count_user_copies_start(void)
{
	real_move = dlsym(RTLD_DEFAULT, "memmove");
	dl_iterate_phdr(search_object, NULL);
	for (int i = 0; i < slot_count; i++)
		swap(&slots[i]);
	copied = 0;
}

double count_user_copies_stop(void)
{
	size_t bytes = copied;

	while (slot_count)
		swap(&slots[--slot_count]);
	return (double)bytes;
}
