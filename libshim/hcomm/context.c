// SPDX-License-Identifier: MIT
/*
 * Engine contexts, which are scratch memory in which an operator keeps its handles between calls.
 */
#include "core/memory/alloc.h"
#include "core/memory/copy.h"
#include "hcomm/private.h"

#define FREED_BY_PROGRAM "the program freed %p, which belongs to a communicator"

struct hcomm_context {
	LIST_ENTRY(hcomm_context) link;
	CommEngine engine;
	void *memory;
	uint64_t size;
	char tag[HCCL_RES_TAG_MAX_LEN + 1];
};

int hcomm_alloc_device(struct hcomm_resources *resources, uint64_t size, void **memory)
{
	return shim_alloc(resources->domain.device, size, SHIM_REGION_GUARDED, resources, memory);
}

static bool owns_device(const struct hcomm_resources *resources, const void *memory)
{
	struct shim_region region;

	return shim_region_find(memory, &region) && region.owner == resources;
}

void hcomm_free_device(const struct hcomm_resources *resources, void *memory)
{
	if (owns_device(resources, memory))
		shim_free_anyway(memory, SHIM_MEMORY_DEVICE);
	else
		shim_print("warning: " FREED_BY_PROGRAM, memory);
}

static bool runs_on_host(CommEngine engine)
{
	return engine == COMM_ENGINE_CPU || engine == COMM_ENGINE_CPU_TS ||
	       engine == COMM_ENGINE_CCU;
}

static void forget(struct hcomm_context *context)
{
	if (runs_on_host(context->engine))
		free(context->memory);
	LIST_REMOVE(context, link);
	free(context);
}

/* A context stays if its memory does, so that the program can try again. */
static int destroy(const struct hcomm_resources *resources, struct hcomm_context *context)
{
	int err = 0;

	if (!runs_on_host(context->engine)) {
		if (!owns_device(resources, context->memory))
			err = shim_warn(FREED_BY_PROGRAM, context->memory);
		else if (shim_free(context->memory, SHIM_MEMORY_DEVICE))
			return -EINVAL;
	}
	forget(context);
	return err;
}

void hcomm_destroy_contexts(struct hcomm_resources *resources)
{
	struct hcomm_context *context, *next;

	for (context = LIST_FIRST(&resources->contexts); context; context = next) {
		next = LIST_NEXT(context, link);
		if (!runs_on_host(context->engine))
			hcomm_free_device(resources, context->memory);
		forget(context);
	}
}

/* Fails with -ENOKEY if there is no such context. */
static int find(struct hcomm_resources *resources, const char *tag, CommEngine engine,
		struct hcomm_context **context)
{
	int err = hcomm_check_tag(tag) ?: hcomm_check_engine(engine, HCOMM_ANY_ENGINE);

	if (err)
		return err;
	LIST_FOREACH(*context, &resources->contexts, link)
		if ((*context)->engine == engine && !strcmp((*context)->tag, tag))
			return 0;
	return shim_fail(-ENOKEY, "engine %d has no context \"%s\"", engine, tag);
}

static int create(struct hcomm_resources *resources, const char *tag, CommEngine engine,
		  uint64_t size, void **memory)
{
	struct hcomm_context *context;
	int err = find(resources, tag, engine, &context);

	if (err != -ENOKEY)
		return err ?: shim_fail(-EEXIST, "engine %d has a context \"%s\"", engine, tag);
	if (!size)
		return shim_fail(-EINVAL, "size is 0");
	context = calloc(1, sizeof(*context));
	if (!context)
		return shim_no_memory();
	if (runs_on_host(engine)) {
		context->memory = calloc(1, size);
		err = context->memory ? 0 : shim_no_memory();
	} else {
		err = hcomm_alloc_device(resources, size, &context->memory);
	}
	if (err) {
		free(context);
		return err;
	}
	context->engine = engine;
	context->size = size;
	snprintf(context->tag, sizeof(context->tag), "%s", tag);
	LIST_INSERT_HEAD(&resources->contexts, context, link);
	*memory = context->memory;
	return 0;
}

HcclResult HcclEngineCtxCreate(HcclComm comm, const char *ctxTag, CommEngine engine, uint64_t size,
			       void **ctx)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: shim_need(ctx);

	return hcomm_result(err ?: create(resources, ctxTag, engine, size, ctx));
}

HcclResult HcclEngineCtxGet(HcclComm comm, const char *ctxTag, CommEngine engine, void **ctx,
			    uint64_t *size)
{
	struct hcomm_context *context = NULL;
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(ctx, size);

	err = err ?: find(resources, ctxTag, engine, &context);
	/* This is how an operator learns that it runs for the first time, so nothing is printed. */
	if (err == -ENOKEY)
		return HCCL_E_NOT_FOUND;
	if (err)
		return hcomm_result(err);
	*ctx = context->memory;
	*size = context->size;
	return HCCL_SUCCESS;
}

HcclResult HcclEngineCtxCopy(HcclComm comm, CommEngine engine, const char *ctxTag,
			     const void *srcCtx, uint64_t size, uint64_t dstCtxOffset)
{
	struct hcomm_context *context = NULL;
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: shim_need(srcCtx);

	err = err ?: find(resources, ctxTag, engine, &context);
	if (err)
		return hcomm_result(err);
	if (dstCtxOffset > context->size || size > context->size - dstCtxOffset)
		return hcomm_result(shim_fail(-ERANGE,
					      "%" PRIu64 " bytes at offset %" PRIu64 " do not fit "
					      "context \"%s\", which has %" PRIu64,
					      size, dstCtxOffset, ctxTag, context->size));
	return hcomm_result(shim_copy((char *)context->memory + dstCtxOffset, srcCtx, size));
}

HcclResult HcclEngineCtxDestroy(HcclComm comm, const char *ctxTag, CommEngine engine)
{
	struct hcomm_context *context = NULL;
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: find(resources, ctxTag, engine, &context);

	if (err == -ENOKEY)
		err = -EINVAL;
	return hcomm_result(err ?: destroy(resources, context));
}
