/* SPDX-License-Identifier: MIT */
/* A *host* is one running kernel, and so one driver. Containers on it are the same host. */
#ifndef SHIM_CORE_BASE_HOST_H
#define SHIM_CORE_BASE_HOST_H

#include "core/base/util.h"

/*
 * Returns a number that no other host has, and that lasts until this one reboots. It is zero where
 * /proc is missing, and some containers are given one of their own.
 */
uint64_t shim_host_id(void);

/*
 * Returns a number that is the same in just those processes that use the same loaded driver. It is
 * zero where /sys is missing. The device must be open.
 */
uint64_t shim_driver_id(void);

#endif
