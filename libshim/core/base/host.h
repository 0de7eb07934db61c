/* SPDX-License-Identifier: MIT */
/* A *host* is one running kernel, and so one driver. Containers on it are the same host. */
#ifndef SHIM_CORE_BASE_HOST_H
#define SHIM_CORE_BASE_HOST_H

#include "core/base/util.h"

/*
 * Returns a number that is the same in all processes of this host, and that no other host has. It
 * is zero where /proc is missing.
 */
uint64_t shim_host_id(void);

#endif
