// SPDX-License-Identifier: MIT
/* Turns addresses into files, lines and functions, with elfutils' libdw. */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "check/private.h"

/* A program that has names to demangle has loaded this. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status)
	__attribute__((weak));

struct known {
	const void *address;
	struct location location;
};

static SHIM_PER_PROCESS Dwfl *process;
static SHIM_PER_PROCESS void *known_addresses;

static Dwfl_Module *find_module(const void *address)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_linux_proc_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};
	Dwfl_Module *module = process ? dwfl_addrmodule(process, (uintptr_t)address) : NULL;
	Dwarf_Addr start, end;
	FILE *maps;

	if (module && dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL) &&
	    (uintptr_t)address - start < end - start)
		return module;
	/* The program may have loaded a library since the last look. */
	process = process ?: must_have(dwfl_begin(&callbacks));
	maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return NULL;
	dwfl_report_begin(process);
	dwfl_linux_proc_maps_report(process, maps);
	dwfl_report_end(process, NULL, NULL);
	fclose(maps);
	return dwfl_addrmodule(process, (uintptr_t)address);
}

/* Leaves out a symbol's version, its parameters, and the compiler's suffixes such as ".cold". */
static void name_symbol(Dwfl_Module *module, const void *address, char *name, size_t size)
{
	const char *symbol = module ? dwfl_module_addrname(module, (uintptr_t)address) : NULL;
	char *demangled = NULL;
	int status;

	if (symbol && __cxa_demangle && !strncmp(symbol, "_Z", 2))
		demangled = __cxa_demangle(symbol, NULL, NULL, &status);
	symbol = demangled ?: symbol;
	if (symbol)
		snprintf(name, size, "%.*s", (int)strcspn(symbol + 1, ".@(") + 1, symbol);
	free(demangled);
}

void name_export(const void *address, char *name, size_t size)
{
	snprintf(name, size, "a call");
	name_symbol(find_module(address), address, name, size);
}

static void read_function(Dwarf_Die *unit, Dwarf_Addr address, struct location *location)
{
	Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &scopes);

	for (int i = 0; i < count && !location->function[0]; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			SET_TEXT(location->function, "%s", dwarf_diename(&scopes[i]) ?: "");
	}
	free(scopes);
}

/* The file is named as the compiler was given it. */
static void read_line(Dwarf_Die *unit, Dwarf_Addr address, struct location *location)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)) ?: "";
	size_t length = strlen(folder);

	if (!file || dwarf_lineno(line, &location->line))
		return;
	if (length && !strncmp(file, folder, length) && file[length] == '/')
		file += length + 1;
	length = strlen(file);
	SET_TEXT(location->file, "%s", file + length - MIN(length, sizeof(location->file) - 1));
}

static void read_location(const void *address, struct location *location)
{
	Dwfl_Module *module = find_module(address);
	Dwarf_Addr start = 0, bias;
	Dwarf_Die *unit = NULL;

	if (module)
		SET_TEXT(location->file, "%s",
			 dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL));
	location->offset = (uintptr_t)address - start;
	name_symbol(module, address, location->symbol, sizeof(location->symbol));
	/* Clang leaves out the index by which libdw would find the unit. */
	while (module && (unit = dwfl_module_nextcu(module, unit, &bias)) &&
	       dwarf_haspc(unit, (uintptr_t)address - bias) <= 0)
		;
	if (unit) {
		read_line(unit, (uintptr_t)address - bias, location);
		read_function(unit, (uintptr_t)address - bias, location);
	}
	if (!location->function[0])
		memcpy(location->function, location->symbol, sizeof(location->function));
}

static int compare_addresses(const void *left, const void *right)
{
	const struct known *a = left, *b = right;

	return SHIM_COMPARE(a->address, b->address);
}

const struct location *locate(const void *address)
{
	struct known **found = tfind(&address, &known_addresses, compare_addresses), *known;

	if (found)
		return &(*found)->location;
	known = NEW(struct known);
	known->address = address;
	read_location(address, &known->location);
	must_have(tsearch(known, &known_addresses, compare_addresses));
	return &known->location;
}
