/* SPDX-License-Identifier: MIT */
/* Copies and fills in stream order, and many copies in one call. */
#ifndef SHIM_CORE_STREAM_COPY_H
#define SHIM_CORE_STREAM_COPY_H

#include "core/stream/stream.h"

/*
 * Queue a copy or a fill. The driver cannot reach pageable memory later, so with that they wait for
 * the stream, and finish before they return. They fail as shim_copy() does.
 */
int shim_stream_copy(struct shim_stream *stream, uint64_t cookie, void *dst, const void *src,
		     size_t length);
int shim_stream_fill(struct shim_stream *stream, uint64_t cookie, void *dst, uint8_t byte,
		     size_t length);

struct shim_copy_item {
	void *dst;
	const void *src;
	size_t length; /* may be zero */
};

struct shim_copy_list {
	size_t count;
	struct shim_copy_item (*item)(const void *context, size_t index);
	const void *context;
};

struct shim_copy_rows {
	void *dst;
	size_t dst_pitch;
	const void *src;
	size_t src_pitch;
	size_t width; /* at most either pitch */
	size_t height;
};

/*
 * Makes many copies, in no order, after checking them all. With a NULL @stream they are
 * synchronous. Otherwise they are one batch, whose cookies carry the indexes; or, if any memory is
 * pageable, they wait for the stream and finish before the call returns. They fail as shim_copy()
 * does, and *failed is then the index at fault, or SIZE_MAX.
 */
int shim_copy_list(struct shim_stream *stream, uint64_t cookie, const struct shim_copy_list *list,
		   size_t *failed);

/* Copies the rows of a rectangle in the same way. */
int shim_copy_rows(struct shim_stream *stream, uint64_t cookie, const struct shim_copy_rows *rows);

#endif
