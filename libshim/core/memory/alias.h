/* SPDX-License-Identifier: MIT */
/*
 * Aliases: second mappings of allocations, outside the guard, through which the library copies
 * short messages. Switching the guard's key would do too, but makes an emulator flush its TLB.
 */
#ifndef SHIM_CORE_MEMORY_ALIAS_H
#define SHIM_CORE_MEMORY_ALIAS_H

#include "core/base/util.h"

/* Keeps all aliases mapped until shim_aliases_release(). Returns false rather than wait. */
bool shim_aliases_hold(void);
void shim_aliases_release(void);

/*
 * Returns the alias of a checked range of the driver's buffer @handle, or NULL. Only an allocation
 * gets one, and only when it has been asked for a few times. The caller holds the aliases.
 */
void *shim_alias(uint32_t handle, uint64_t offset);

#endif
