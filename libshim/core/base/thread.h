/* SPDX-License-Identifier: MIT */
/* The library's own threads, which run host tasks, kernels and timers. */
#ifndef SHIM_CORE_BASE_THREAD_H
#define SHIM_CORE_BASE_THREAD_H

#include "core/base/util.h"

/*
 * Starts a detached library thread. Signals other than faults are blocked in it, so that the
 * program's handlers run only on the program's threads. Fails with -EAGAIN.
 */
int shim_thread_start(const char *name, void *(*function)(void *), void *argument);

/* Tells whether shim_thread_start() made the calling thread. */
bool shim_on_library_thread(void);

#endif
