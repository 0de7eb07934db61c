// SPDX-License-Identifier: MIT
/* The warning for a queued copy whose kind contradicts its addresses. */
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/memory/direction.h"

static SHIM_PER_PROCESS _Atomic bool warned[SHIM_ON_EITHER + 1][SHIM_ON_EITHER + 1];

static bool contradicts(enum shim_place said, enum shim_place found)
{
	return said != found && said != SHIM_ON_EITHER && found != SHIM_ON_EITHER;
}

int shim_check_direction(struct shim_direction said, struct shim_direction found)
{
	static const char *const names[] = { "host", "device", "host or device" };
	bool wrong_target = contradicts(said.to, found.to);

	if (likely(!wrong_target && !contradicts(said.from, found.from)))
		return 0;
	return shim_warn_once(
		&warned[said.to][said.from],
		"the kind of a queued copy says from %s to %s, but its %s is %s memory",
		names[said.from], names[said.to], wrong_target ? "destination" : "source",
		names[wrong_target ? found.to : found.from]);
}
