// SPDX-License-Identifier: MIT
/* Counts the ends of handles and regions, with which every precedent lapses. */
#include "hcomm/precedent.h"

uint64_t hcomm_epoch;

static void handle_ended(const void *handle SHIM_UNUSED)
{
	__atomic_add_fetch(&hcomm_epoch, 1, __ATOMIC_RELEASE);
}

static void region_ended(const struct shim_region *region SHIM_UNUSED)
{
	__atomic_add_fetch(&hcomm_epoch, 1, __ATOMIC_RELEASE);
}

/* Both are told once lookups fail, so a lookup that succeeds began in an earlier epoch. */
SHIM_CONSTRUCTOR(watch_ends)
{
	shim_observe(object_retired, handle_ended);
	shim_observe(region_removed, region_ended);
}
