/* SPDX-License-Identifier: MIT */
/* The guard, which makes the host fault on ACL's device memory, as it does with a card. */
#ifndef SHIM_CORE_MEMORY_GUARD_H
#define SHIM_CORE_MEMORY_GUARD_H

#include "core/base/util.h"

/* Lets this thread touch guarded memory, as a kernel must, or not. Returns the former setting. */
bool shim_guard_allow(bool allow);

#endif
