// SPDX-License-Identifier: MIT
/* Tells the observers of the process's exit, and replaces its status. */
#include <stdlib.h>

#include "core/base/exit.h"
#include "core/base/fork.h"
#include "core/base/observer.h"

#define SPOILT_STATUS 66

static SHIM_PER_PROCESS _Atomic bool spoilt;

void shim_spoil_exit(void)
{
	spoilt = true;
}

/* glibc lets a handler call exit() again. That goes on with the other handlers, and flushes. */
static void finish(int status, void *unused SHIM_UNUSED)
{
	shim_tell(exiting);
	if (spoilt && !(status & 0xff))
		exit(SPOILT_STATUS);
}

/* A handler that is added this late runs after all destructors, which may still free memory. */
static void __attribute__((destructor)) finish_last(void)
{
	on_exit(finish, NULL);
}
