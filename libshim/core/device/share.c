// SPDX-License-Identifier: MIT
/* The share ioctls, with a cause for each of their errors. */
#include <string.h>

#include "core/base/error.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/device/share.h"

static int fail_ended(void)
{
	return shim_fail(
		-ENOKEY,
		"unknown key: its exporter has closed it, freed it, reset its device or exited, or it was never exported on this host (Ferry does not share between hosts)");
}

int shim_share_create(struct ferry_share_create *args, struct shim_key *key)
{
	int err = shim_sys_share_create(args);

	if (!err)
		memcpy(key->bytes, args->out_key, sizeof(key->bytes));
	return err;
}

static int fail_no_path(const struct ferry_share_import *args)
{
	return shim_fail(
		-EHOSTUNREACH,
		"on product %s, device %u has no direct path to device %u, so there is no peer access between them",
		shim_product()->name, args->device, args->out_device);
}

static int import(const struct shim_key *key, struct ferry_share_import *args)
{
	int err;

	memcpy(args->key, key->bytes, sizeof(args->key));
	err = shim_sys_share_import(args);
	switch (err) {
	case -ENOKEY:
		return fail_ended();
	case -EMEDIUMTYPE:
		return shim_fail(err, args->flags & FERRY_IMPORT_COUNTER ?
					      "the key names memory, not a notify or an event" :
					      "the key names a notify or an event, not memory");
	case -EACCES:
		return shim_fail(
			err,
			"this process (host pid %d) is not on the key's allow-list (whitelist); the exporter must add it, or export without pid validation",
			shim_limits()->out_host_pid);
	case -EHOSTUNREACH:
		if (!shim_has_direct_path(args->device, args->out_device))
			return fail_no_path(args);
		return shim_fail(
			err,
			"peer access between devices %u and %u is not enabled in both directions; enable it, or import with the peer access flag",
			args->device, args->out_device);
	default:
		return err;
	}
}

/*
 * Enabling peer access must fail between devices that have no path. The driver knows no topology,
 * and only an import tells the exporter's device, so a trial import without the flag comes first.
 * It stays open until the real one is made, because a counter fails its waiters when its last
 * import goes.
 */
int shim_share_import(const struct shim_key *key, struct ferry_share_import *args)
{
	struct ferry_share_import trial = *args;
	bool trial_is_open;
	int err;

	if (!(args->flags & FERRY_IMPORT_ENABLE_PEER) || !shim_product()->module_devices)
		return import(key, args);

	trial.flags &= ~FERRY_IMPORT_ENABLE_PEER;
	err = import(key, &trial);
	if (err && err != -EHOSTUNREACH)
		return err;
	trial_is_open = !err;
	err = shim_has_direct_path(trial.device, trial.out_device) ? import(key, args) :
								     fail_no_path(&trial);
	if (trial_is_open)
		shim_sys_destroy(trial.out_handle);
	return err;
}

static int configure(const struct shim_key *key, struct ferry_share_config *args)
{
	int err;

	memcpy(args->key, key->bytes, sizeof(args->key));
	err = shim_sys_share_config(args);
	switch (err) {
	case -ENOKEY:
		return fail_ended();
	case -EPERM:
		return shim_fail(err,
				 "another process exported the key; only the exporter may do this");
	case -EALREADY:
		return shim_fail(err,
				 "it was exported without pid validation, so it has no allow-list");
	case -ENOSPC:
		return shim_fail(err, "the allow-list is full: it holds %u processes",
				 shim_limits()->out_max_allowed_pids);
	default:
		return err;
	}
}

int shim_share_allow(const struct shim_key *key, const int32_t *pids, size_t count)
{
	struct ferry_share_config args = { .pids = (uintptr_t)pids, .count = count };

	if (args.count != count)
		return shim_fail(-EINVAL, "%zu pids are too many", count);
	return configure(key, &args);
}

int shim_share_set_link(const struct shim_key *key, enum ferry_link link)
{
	struct ferry_share_config args = { .link = link };

	return configure(key, &args);
}

bool shim_share_is_imported(const struct shim_key *key)
{
	return configure(key, &(struct ferry_share_config){ .flags = FERRY_SHARE_IF_UNUSED }) ==
	       -EBUSY;
}

bool shim_share_is_unknown(const struct shim_key *key)
{
	return shim_share_set_link(key, FERRY_LINK_NONE) == -ENOKEY;
}

bool shim_share_is_own(const struct shim_key *key)
{
	return shim_share_set_link(key, FERRY_LINK_NONE) == 0;
}
