// SPDX-License-Identifier: MIT
/* The lists of observers. A forked child gets them back as the constructors left them. */
#include "core/base/fork.h"
#include "core/base/observer.h"

SHIM_PER_PROCESS struct shim_observers shim_observers;

struct shim_observers *shim_observer_lists(void)
{
	return &shim_observers;
}
