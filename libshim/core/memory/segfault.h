/* SPDX-License-Identifier: MIT */
/* The handler that explains a fault on the library's memory, and lets observers mend one. */
#ifndef SHIM_CORE_MEMORY_SEGFAULT_H
#define SHIM_CORE_MEMORY_SEGFAULT_H

#include <stdbool.h>

/* What observers of "host_faulted" answer. */
enum shim_fault_verdict {
	SHIM_FAULT_UNKNOWN,
	SHIM_FAULT_EXPLAINED, /* The signal goes on to the program. */
	SHIM_FAULT_MENDED, /* The access is tried again. */
};

/*
 * Installs a handler that explains a fault on a region, and then passes SIGSEGV on. With @again it
 * also puts that in front of a handler which the program has installed since.
 */
void shim_explain_segfaults(bool again);

/* Does that with @again, and for SIGBUS too, so that observers of "fault_stands" hear of both. */
void shim_catch_faults(void);

#endif
