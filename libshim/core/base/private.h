/* SPDX-License-Identifier: MIT */
/*
 * core/base holds what needs no device: errors in words, the handles that programs get, settings,
 * the product table, cookies, threads, fork handling and the list of observers. It calls no other
 * folder.
 *
 * It has two locks. slots_lock (object.c) guards the free slots, and nothing is taken under it.
 * settings_lock (settings.c) is held once, while the environment is read and the "configuring"
 * observers run. A thread may take either while it holds any other lock of the library.
 */
#ifndef SHIM_CORE_BASE_PRIVATE_H
#define SHIM_CORE_BASE_PRIVATE_H

#include "core/base/product.h"

/* The product table. Its first entry is the default. */
extern const struct shim_product shim_products[];

/* Finds a product by name, in any case. NULL gives the default. Fails with -EINVAL. */
int shim_parse_product(const char *name, const struct shim_product **product);

#endif
