/* SPDX-License-Identifier: MIT */
/* Memory that is allocated and freed in stream order. */
#ifndef SHIM_CORE_STREAM_ORDERED_MEMORY_H
#define SHIM_CORE_STREAM_ORDERED_MEMORY_H

#include "core/memory/region.h"
#include "core/stream/stream.h"

/*
 * Allocates memory of the stream's device for the work that is queued on it next. That may be a
 * block which the stream has yet to free, if it has the same length and owner. So a loop that runs
 * ahead of its stream does not pile memory up. Fails as shim_alloc() does.
 */
int shim_stream_alloc(struct shim_stream *stream, size_t length, uint32_t flags, void *owner,
		      void **address);

/* Frees an allocation when the stream gets there. -EINVAL: such a free is queued already. */
int shim_stream_free(struct shim_stream *stream, uint64_t cookie, const struct shim_region *region);

#endif
