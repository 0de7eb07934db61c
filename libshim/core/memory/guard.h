/* SPDX-License-Identifier: MIT */
/* The guard, which makes the host fault on device memory, as it does with a card. */
#ifndef SHIM_CORE_MEMORY_GUARD_H
#define SHIM_CORE_MEMORY_GUARD_H

#include "core/base/util.h"

/* Lets this thread touch guarded memory, as a kernel must, or not. Returns the former setting. */
bool shim_guard_allow(bool allow);

/* Tells whether this machine gives the guard a protection key, whatever FERRY_HOST_ACCESS says. */
bool shim_guard_is_available(void);

/* Tells whether the guard has a protection key. Without one, it guards nothing. */
bool shim_guard_has_key(void);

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

/* Does the latter, and handles SIGBUS too, so that observers of "fault_stands" hear of both. */
void shim_catch_faults(void);

/* Gives this thread its access again, after it has jumped out of a signal handler. */
void shim_guard_restore(void);

#endif
