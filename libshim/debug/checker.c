// SPDX-License-Identifier: MIT
/* FERRY_CHECK: loads the checker, which is in check/. */
#include "core/base/plugin.h"
#include "core/stream/stream.h"
#include "debug/private.h"

static const struct shim_checker *checker;

static int parse(void)
{
	const void *entry;

	if (!aid_settings->checks)
		return 0;
	if (shim_load_plugin("check", &entry))
		return shim_fail(-EINVAL, "FERRY_CHECK: the checker cannot be loaded: %s",
				 shim_cause());
	checker = entry;
	return checker->parse(aid_settings);
}

static void attach(void)
{
	if (!aid_settings->checks)
		return;
	shim_forbid_shortcuts();
	checker->attach();
}

const struct aid checker_aid = { parse, attach };
