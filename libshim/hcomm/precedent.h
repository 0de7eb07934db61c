/* SPDX-License-Identifier: MIT */
/*
 * A precedent is what the lookups of a deferred copy found. It has no references, so that an open
 * batch keeps no channel or memory alive. Instead it lapses when the process ends any handle or
 * region.
 */
#ifndef SHIM_HCOMM_PRECEDENT_H
#define SHIM_HCOMM_PRECEDENT_H

#include "hcomm/private.h"

/* The arguments of a copy that decide how its addresses are looked up. */
struct hcomm_way {
	ThreadHandle thread;
	ChannelHandle channel;
	unsigned int kind; /* It tells a read, a write and a local copy apart. */
};

/* The addresses that one of the driver's buffers stands for. There may be none. */
struct hcomm_extent {
	uintptr_t base;
	uint64_t size;
	uint32_t handle;
};

struct hcomm_precedent {
	uint64_t epoch;
	struct hcomm_way way;
	struct hcomm_extent dst, src;
	enum ferry_link link;
	struct shim_stream *stream; /* The batch has a reference. NULL means no precedent. */
};

/* It grows whenever a handle or a region ends. */
extern uint64_t hcomm_epoch;

/* Replaces the precedent by one that the caller's lookups are about to fill in. */
static inline void hcomm_precedent_begin(struct hcomm_precedent *precedent, struct hcomm_way way)
{
	precedent->epoch = __atomic_load_n(&hcomm_epoch, __ATOMIC_ACQUIRE);
	precedent->way = way;
	precedent->stream = NULL;
}

/* Returns the extent around an address that has been resolved to @span. */
static inline struct hcomm_extent hcomm_extent_of(const void *address, const struct shim_span *span)
{
	return (struct hcomm_extent){ (uintptr_t)address - span->offset, span->limit,
				      span->handle };
}

/* Tells whether the extent has the byte at @address, and all @length bytes from there. */
static inline bool hcomm_extent_has(const struct hcomm_extent *extent, const void *address,
				    uint64_t length)
{
	uint64_t offset = (uintptr_t)address - extent->base;

	return offset < extent->size && length <= extent->size - offset;
}

/* Tells whether the lookups of a copy would succeed, and find what the precedent has. */
static inline bool hcomm_precedent_covers(const struct hcomm_precedent *precedent,
					  struct hcomm_way way, const void *dst, const void *src,
					  uint64_t length)
{
	return precedent->stream && way.thread == precedent->way.thread &&
	       way.channel == precedent->way.channel && way.kind == precedent->way.kind &&
	       hcomm_extent_has(&precedent->dst, dst, length) &&
	       hcomm_extent_has(&precedent->src, src, length) &&
	       precedent->epoch == __atomic_load_n(&hcomm_epoch, __ATOMIC_RELAXED) &&
	       !acl_check_stream(precedent->stream);
}

#endif
