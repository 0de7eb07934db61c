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

/* Gives this thread its access again, after it has jumped out of a signal handler. */
void shim_guard_restore(void);

#endif
