/* SPDX-License-Identifier: MIT */
/*
 * The size of each device's memory, and how much of it is in use. The driver keeps the ledger,
 * which the processes of a job share. FERRY_DEVICE_MEMORY is a limit. Without it a device has the
 * size that another process has set, or else the product's, and going past that only warns.
 */
#ifndef SHIM_CORE_MEMORY_CAPACITY_H
#define SHIM_CORE_MEMORY_CAPACITY_H

#include "core/base/util.h"

struct shim_capacity {
	uint64_t total;
	uint64_t used; /* by the whole job */
	uint64_t free; /* It is less than the difference if the machine has less. */
};

/* Describes a device. -EINVAL: another process of the job has another FERRY_DEVICE_MEMORY. */
int shim_device_capacity(uint32_t device, struct shim_capacity *capacity);

/* Does the same for an onlooker, whose FERRY_DEVICE_MEMORY counts only if the job has none. */
int shim_peek_capacity(uint32_t device, struct shim_capacity *capacity);

#endif
