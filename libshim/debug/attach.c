// SPDX-License-Identifier: MIT
/* Connects the debugging aids to the core, when the library reads its environment. */
#include "debug/private.h"

static const struct aid *const aids[] = {
	&sanitizer_aid, &checker_aid, &stall_aid,  &schedule_aid, &poison_aid,
	&fault_aid,	&trace_aid,   &in_use_aid, &overlap_aid,  &unreceived_aid,
};

const struct shim_settings *aid_settings;

static int attach_aids(const struct shim_settings *settings)
{
	aid_settings = settings;
	for (size_t i = 0; i < ARRAY_SIZE(aids); i++) {
		if (aids[i]->parse && aids[i]->parse())
			return -EINVAL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(aids); i++)
		aids[i]->attach();
	return 0;
}

SHIM_CONSTRUCTOR(observe_configuration)
{
	shim_observe(configuring, attach_aids);
}
