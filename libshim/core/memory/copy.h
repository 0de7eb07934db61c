/* SPDX-License-Identifier: MIT */
/* Synchronous copies and fills. They are ordered with no stream. */
#ifndef SHIM_CORE_MEMORY_COPY_H
#define SHIM_CORE_MEMORY_COPY_H

#include "core/memory/region.h"

/*
 * Copy or fill any memory, pageable memory included. They fail as shim_resolve_any() does, or with
 * -EKEYREVOKED for a revoked import, or with -ENOLINK for a link that is down.
 */
int shim_copy(void *dst, const void *src, size_t length);
int shim_fill(void *dst, uint8_t byte, size_t length);

/* Fills a span that has a handle. */
int shim_fill_span(const struct shim_span *span, uint8_t byte, size_t length);

/* Returns the operation that fills such a span. */
struct ferry_op shim_fill_op(const struct shim_span *span, uint8_t byte, size_t length);

#endif
