// SPDX-License-Identifier: MIT
/* A queued free is a host task, which does nothing if its block has been allocated again. */
#include <search.h>
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/memory/alloc.h"
#include "core/stream/ordered_memory.h"
#include "core/stream/task.h"

struct queued_free {
	struct shim_region region;
	uint32_t stream; /* This is its id. */
	bool listed; /* It is in by_base, so the block is still the task's to free. */
};

/* It guards two tsearch() trees of the frees that are yet to run. */
static SHIM_PER_PROCESS pthread_mutex_t frees_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *by_base, *by_fit;

static int compare_bases(const void *left, const void *right)
{
	const struct queued_free *a = left, *b = right;

	return SHIM_COMPARE((uintptr_t)a->region.base, (uintptr_t)b->region.base);
}

/* A key with no base is equal to every block that fits. */
static int compare_fits(const void *left, const void *right)
{
	const struct queued_free *a = left, *b = right;

	if (a->stream != b->stream)
		return SHIM_COMPARE(a->stream, b->stream);
	if (a->region.length != b->region.length)
		return SHIM_COMPARE(a->region.length, b->region.length);
	if (a->region.owner != b->region.owner)
		return SHIM_COMPARE((uintptr_t)a->region.owner, (uintptr_t)b->region.owner);
	return a->region.base && b->region.base ? compare_bases(a, b) : 0;
}

/* Returns whether the free was still listed. The caller holds frees_lock. */
static bool unlist(struct queued_free *queued)
{
	if (!queued->listed)
		return false;
	tdelete(queued, &by_base, compare_bases);
	tdelete(queued, &by_fit, compare_fits);
	queued->listed = false;
	return true;
}

/* The program may have freed the block by another call, and its address may have a new owner. */
static bool is_still_there(const struct shim_region *region)
{
	struct shim_region now;

	return shim_region_find(region->base, &now) && now.handle == region->handle;
}

static void *reuse(const struct queued_free *wanted)
{
	SHIM_LOCKED(&frees_lock);
	struct queued_free **found = tfind(wanted, &by_fit, compare_fits);
	struct queued_free *queued = found ? *found : NULL;

	if (!queued || !is_still_there(&queued->region))
		return NULL;
	unlist(queued);
	return queued->region.base;
}

int shim_stream_alloc(struct shim_stream *stream, size_t length, uint32_t flags, void *owner,
		      void **address)
{
	const struct queued_free wanted = {
		.region = { .length = length, .owner = owner },
		.stream = stream->id,
	};

	/* The checker must be able to tell a stale pointer from a new one. */
	*address = shim_settings()->checks ? NULL : reuse(&wanted);
	return *address ? 0 : shim_alloc(stream->config.device, length, flags, owner, address);
}

static bool claim(struct queued_free *queued)
{
	SHIM_LOCKED(&frees_lock);

	return unlist(queued);
}

static enum shim_failure_kind run(void *argument)
{
	struct queued_free *queued = argument;
	int err;

	if (!claim(queued))
		return SHIM_FAILURE_NONE;
	if (is_still_there(&queued->region))
		err = shim_free(queued->region.base, queued->region.kind);
	else
		err = shim_fail(-EFAULT, "%p has been freed by another call", queued->region.base);
	return err ? SHIM_FAILURE_MEMORY : SHIM_FAILURE_NONE;
}

/* If the task was skipped, the program has given the block up all the same. */
static void release(void *argument)
{
	struct queued_free *queued = argument;

	if (claim(queued) && is_still_there(&queued->region))
		shim_free_anyway(queued->region.base, queued->region.kind);
	free(queued);
}

/* The lock keeps the task from running until its free is listed. */
static int launch(struct shim_stream *stream, const struct shim_task *task)
{
	SHIM_LOCKED(&frees_lock);
	struct queued_free *queued = task->argument;
	struct queued_free **entry = tsearch(queued, &by_base, compare_bases);
	int err;

	if (!entry)
		return shim_no_memory();
	if (*entry != queued)
		return shim_fail(-EINVAL, "%p was freed already, in the order of stream %u",
				 queued->region.base, (*entry)->stream);
	err = shim_stream_launch(stream, task);
	/* Without memory for the second entry, the block is only not reused. */
	if (err)
		unlist(queued);
	else if (queued->region.device == stream->config.device)
		tsearch(queued, &by_fit, compare_fits);
	return err;
}

int shim_stream_free(struct shim_stream *stream, uint64_t cookie, const struct shim_region *region)
{
	struct queued_free *queued = malloc(sizeof(*queued));
	const struct shim_use use = { SHIM_USE_FREE, region->base, region->length };
	const struct shim_task task = { cookie,		run,	      release,	     queued,
					.finite = true, .uses = &use, .use_count = 1 };
	int err;

	if (!queued)
		return shim_no_memory();
	*queued = (struct queued_free){ *region, stream->id, .listed = true };
	err = launch(stream, &task);
	if (err)
		free(queued);
	return err;
}
