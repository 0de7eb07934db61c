/* SPDX-License-Identifier: MIT */
/* The FERRY_* variables that the core needs. Each debugging aid parses its own. */
#ifndef SHIM_CORE_BASE_SETTINGS_H
#define SHIM_CORE_BASE_SETTINGS_H

#include "core/base/checks.h"
#include "core/base/product.h"

struct shim_product;

struct shim_settings {
	const struct shim_product *product; /* FERRY_PRODUCT */
	uint64_t devices; /* FERRY_DEVICES */
	uint32_t checks; /* FERRY_CHECK, as enum shim_check bits */
	uint64_t strict; /* FERRY_STRICT, whose default is 1 if there are checks */
	uint64_t host_access; /* FERRY_HOST_ACCESS */
	uint64_t device_memory; /* FERRY_DEVICE_MEMORY, or zero */
	uint64_t mailbox_wait_ns; /* FERRY_MAILBOX */
	uint64_t job; /* a hash of FERRY_JOB, or zero */
};

/*
 * Reads the environment, unless that has succeeded before. It needs no device. On -EINVAL the cause
 * names the wrong variable, and the next call tries again.
 */
int shim_configure(void);

extern const struct shim_settings *shim_parsed_settings;
const struct shim_settings *shim_settings_slow(void);

/* Configures if need be, and returns the settings. A wrong variable gives the defaults. */
static inline const struct shim_settings *shim_settings(void)
{
	const struct shim_settings *settings =
		__atomic_load_n(&shim_parsed_settings, __ATOMIC_ACQUIRE);

	return likely(settings) ? settings : shim_settings_slow();
}

#endif
