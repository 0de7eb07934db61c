// SPDX-License-Identifier: MIT
/* Reads the FERRY_* variables once, and lets the debugging aids read theirs. */
#include <string.h>

#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/base/parse.h"
#include "core/base/private.h"
#include "core/base/settings.h"

SHIM_PER_PROCESS const struct shim_settings *shim_parsed_settings;
static SHIM_PER_PROCESS pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;

#define DEFAULT_MAILBOX_WAIT_US 50
#define MAX_MAILBOX_WAIT_US 60000000

static int parse(struct shim_settings *settings)
{
	const char *job = shim_env("FERRY_JOB");
	uint64_t mailbox_wait_us = DEFAULT_MAILBOX_WAIT_US;

	*settings = (struct shim_settings){ 0 };
	if (job)
		settings->job = shim_hash(SHIM_HASH_START, job, strlen(job)) | 1;
	if (shim_parse_product(shim_env("FERRY_PRODUCT"), &settings->product) ||
	    shim_parse_checks(&settings->checks))
		return -EINVAL;
	settings->strict = settings->checks != 0;
	settings->devices = settings->product->default_devices;
	if (shim_env_number("FERRY_DEVICES", 1, FERRY_MAX_DEVICES, &settings->devices) ||
	    shim_env_number("FERRY_STRICT", 0, 1, &settings->strict) ||
	    shim_env_number("FERRY_HOST_ACCESS", 0, 1, &settings->host_access) ||
	    shim_env_number("FERRY_MAILBOX", 0, MAX_MAILBOX_WAIT_US, &mailbox_wait_us) ||
	    shim_env_size("FERRY_DEVICE_MEMORY", &settings->device_memory))
		return -EINVAL;
	settings->mailbox_wait_ns = mailbox_wait_us * 1000;
	return shim_ask(configuring, settings);
}

static SHIM_RARE int configure_once(void)
{
	static struct shim_settings settings;
	SHIM_LOCKED(&settings_lock);
	int err;

	if (shim_parsed_settings)
		return 0;
	err = parse(&settings);
	if (!err)
		__atomic_store_n(&shim_parsed_settings, &settings, __ATOMIC_RELEASE);
	return err;
}

int shim_configure(void)
{
	return __atomic_load_n(&shim_parsed_settings, __ATOMIC_ACQUIRE) ? 0 : configure_once();
}

SHIM_RARE const struct shim_settings *shim_settings_slow(void)
{
	static const struct shim_settings defaults = { .product = shim_products, .devices = 8 };

	return shim_configure() ? &defaults : shim_parsed_settings;
}
