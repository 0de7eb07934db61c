/* SPDX-License-Identifier: MIT */
/*
 * A forked child starts afresh. It has no device, handle, memory or library thread, and it reads
 * the environment again. The parent's objects are leaked in it, because another thread may have
 * been changing them at the fork.
 */
#ifndef SHIM_CORE_BASE_FORK_H
#define SHIM_CORE_BASE_FORK_H

#include "core/base/util.h"

/*
 * Marks a static variable that a forked child gets back as it was when the library was loaded.
 * Every lock, list and counter of the process needs it.
 */
#define SHIM_PER_PROCESS __attribute__((section("shim_per_process"), used))

/*
 * Defines a function that runs in the child's only thread, for what SHIM_PER_PROCESS cannot reset:
 * the thread's own variables, and descriptors. It must take no lock, and it must not rely on
 * whether the SHIM_PER_PROCESS variables have been reset yet.
 */
#define SHIM_AFTER_FORK(name)                     \
	static void name(void);                   \
	SHIM_CONSTRUCTOR(name##_register)         \
	{                                         \
		pthread_atfork(NULL, NULL, name); \
	}                                         \
	static void name(void)

#endif
