// SPDX-License-Identifier: MIT
/* The memory that endpoints and communicators register, so that their channels can expose it. */
#include <sys/random.h>

#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "hcomm/private.h"

#define STAGING_TAG "HcclBuffer"

int hcomm_domain_init(struct hcomm_domain *domain, uint32_t device)
{
	domain->device = device;
	pthread_mutex_init(&domain->memory_lock, NULL);
	pthread_mutex_init(&domain->lock, NULL);
	TAILQ_INIT(&domain->channels);
	if (getrandom(&domain->id, sizeof(domain->id), 0) != sizeof(domain->id))
		return shim_fail(-EAGAIN, "getrandom: %m");
	return 0;
}

static void release_memory(void *object)
{
	struct hcomm_memory *memory = object;

	shim_sys_destroy(memory->share);
	shim_sys_destroy(memory->pin);
	free(memory);
}

static const struct shim_object_type memory_type = { "registered memory", release_memory };

static void remove_memory(struct hcomm_memory *memory)
{
	LIST_REMOVE(memory, link);
	shim_object_destroy(memory->object.handle, &memory_type);
}

void hcomm_domain_revoke(struct hcomm_domain *domain)
{
	SHIM_LOCKED(&domain->memory_lock);

	while (!LIST_EMPTY(&domain->memories))
		remove_memory(LIST_FIRST(&domain->memories));
}

void hcomm_domain_release(void *domain)
{
	hcomm_domain_revoke(domain);
	hcomm_close_domain_windows(domain);
	free(domain);
}

/* Finds the driver's buffer behind memory that is being registered. Pageable memory is pinned. */
static int find_pages(struct hcomm_memory *memory, struct shim_span *span)
{
	const CommMem *range = &memory->range;
	bool host = range->type == COMM_MEM_TYPE_HOST;
	uint32_t device = memory->domain->device;
	struct shim_region region;
	int err;

	if (host && !shim_region_find(range->addr, &region)) {
		err = shim_pin_buffer(range->addr, range->size, SHIM_WRITE, &memory->pin);
		*span = (struct shim_span){ .handle = memory->pin };
		return err;
	}
	err = hcomm_resolve_local(device, range->addr, range->size, SHIM_WRITE, span);
	if (!err && host != (span->device == FERRY_DEVICE_HOST))
		return shim_fail(-EINVAL, "%p is %s memory, but its type is COMM_MEM_TYPE_%s",
				 range->addr, host ? "device" : "host", host ? "HOST" : "DEVICE");
	return err;
}

static int share_memory(struct hcomm_memory *memory)
{
	struct ferry_share_create share = {
		.flags = FERRY_SHARE_REVOCABLE | FERRY_SHARE_ANY_PROCESS,
		.length = memory->range.size,
	};
	struct shim_span span;
	int err = find_pages(memory, &span);

	if (err)
		return err;
	share.handle = span.handle;
	share.offset = span.offset;
	err = shim_share_create(&share, &memory->ticket.key);
	if (err == -EPERM)
		return shim_fail(-EINVAL, "%p is imported, and only its owner can expose it",
				 memory->range.addr);
	if (err)
		return err;
	memory->share = share.out_handle;
	memory->ticket.mark = shim_key_mark(&memory->ticket.key);
	return 0;
}

static int check_range(const CommMem *range)
{
	if (!range->addr)
		return shim_fail(-SHIM_ENULL, "the memory's address is NULL");
	if (range->type != COMM_MEM_TYPE_DEVICE && range->type != COMM_MEM_TYPE_HOST)
		return shim_fail(-EINVAL, "the memory's type %d is no CommMemType", range->type);
	return range->size ? 0 : shim_fail(-EINVAL, "the memory's size is 0");
}

static int register_memory(struct hcomm_domain *domain, const char *tag, const CommMem *range,
			   void **handle)
{
	int err = hcomm_check_tag(tag) ?: check_range(range);
	struct hcomm_memory *memory;

	if (err)
		return err;
	memory = calloc(1, sizeof(*memory));
	if (!memory)
		return shim_no_memory();
	memory->domain = domain;
	memory->range = *range;
	memory->ticket.magic = HCOMM_TICKET_MAGIC;
	memory->ticket.type = range->type;
	memory->ticket.domain = domain->id;
	memory->ticket.misalignment = (uintptr_t)range->addr % sizeof(uint64_t);
	snprintf(memory->ticket.tag, sizeof(memory->ticket.tag), "%s", tag);

	err = shim_object_finish(memory, &memory_type, share_memory(memory), handle);
	if (err)
		return err;
	SHIM_LOCKED(&domain->memory_lock);
	LIST_INSERT_HEAD(&domain->memories, memory, link);
	return 0;
}

int hcomm_memory_get(const struct hcomm_domain *domain, void *handle, struct hcomm_memory **memory)
{
	SHIM_AUTO struct hcomm_memory *found = shim_object_get(handle, &memory_type);

	if (!found)
		return handle ? -EINVAL : shim_fail(-SHIM_ENULL, "the memory handle is NULL");
	if (found->domain != domain)
		return shim_fail(
			-EINVAL,
			"memory \"%s\" is registered with another endpoint or communicator",
			found->ticket.tag);
	*memory = shim_object_ref(found);
	return 0;
}

SHIM_RARE int hcomm_resolve_registered(struct hcomm_domain *domain, const void *address,
				       uint64_t length, enum shim_access access,
				       struct shim_span *span)
{
	SHIM_LOCKED(&domain->memory_lock);
	const struct hcomm_memory *memory;

	LIST_FOREACH(memory, &domain->memories, link) {
		if (!hcomm_range_has(&memory->range, address, length))
			continue;
		if (!memory->pin)
			return shim_resolve(address, length, access, span);
		*span = (struct shim_span){
			.handle = memory->pin,
			.device = FERRY_DEVICE_HOST,
			.offset = (uintptr_t)address - (uintptr_t)memory->range.addr,
			.kind = SHIM_MEMORY_PINNED,
		};
		return 0;
	}
	return shim_fail(-ENOENT, "the %" PRIu64 " bytes at %p are not in registered memory",
			 length, address);
}

HcommResult HcommMemReg(EndpointHandle endpointHandle, const char *memTag, const CommMem *mem,
			HcommMemHandle *memHandle)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &domain) ?: hcomm_need_both(mem, memHandle);

	return hcomm_result(err ?: register_memory(domain, memTag ?: "", mem, memHandle));
}

HcommResult HcommMemUnreg(EndpointHandle endpointHandle, HcommMemHandle memHandle)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	SHIM_AUTO struct hcomm_memory *memory = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &domain);

	if (err)
		return hcomm_result(err);
	SHIM_LOCKED(&domain->memory_lock);
	err = hcomm_memory_get(domain, memHandle, &memory);
	if (!err)
		remove_memory(memory);
	return hcomm_result(err);
}

HcommResult HcommMemExport(EndpointHandle endpointHandle, HcommMemHandle memHandle, void **memDesc,
			   uint32_t *memDescLen)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	SHIM_AUTO struct hcomm_memory *memory = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &domain);

	err = err ?: hcomm_need_both(memDesc, memDescLen);
	err = err ?: hcomm_memory_get(domain, memHandle, &memory);
	if (err)
		return hcomm_result(err);
	*memDesc = &memory->ticket;
	*memDescLen = sizeof(memory->ticket);
	return HCCL_SUCCESS;
}

/* Unlike an endpoint, a communicator gives each tag to one range only. */
static int check_new_tag(struct hcomm_domain *domain, const char *tag)
{
	SHIM_LOCKED(&domain->memory_lock);
	bool taken = !strcmp(tag, STAGING_TAG);
	const struct hcomm_memory *memory;

	LIST_FOREACH(memory, &domain->memories, link)
		taken |= !strcmp(memory->ticket.tag, tag);
	return taken ? shim_fail(-EEXIST, "the tag \"%s\" is taken", tag) : 0;
}

HcclResult HcclCommMemReg(HcclComm comm, const char *memTag, const CommMem *mem,
			  HcclMemHandle *memHandle)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?:
			  shim_require(SHIM_FEATURE_REGISTERED_MEMORY, "registered memory");

	err = err ?: hcomm_need_both(mem, memHandle);
	if (!err)
		err = hcomm_check_tag(memTag) ?: check_new_tag(&resources->domain, memTag);
	return hcomm_result(err ?: register_memory(&resources->domain, memTag, mem, memHandle));
}

int hcomm_need_staging(struct hcomm_resources *resources)
{
	CommMem staging = { COMM_MEM_TYPE_DEVICE, NULL, 2 * resources->domain.comm->buffer_bytes };
	int err;

	if (resources->staging.addr)
		return 0;
	err = hcomm_alloc_device(resources, staging.size, &staging.addr);
	if (err)
		return shim_fail(err, "the staging buffer, which is twice HCCL_BUFFSIZE: %s",
				 shim_cause());
	err = register_memory(&resources->domain, STAGING_TAG, &staging,
			      &resources->staging_handle);
	if (err)
		hcomm_free_device(resources, staging.addr);
	else
		resources->staging = staging;
	return err;
}

HcclResult HcclGetHcclBuffer(HcclComm comm, void **buffer, uint64_t *size)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(buffer, size);

	err = err ?: hcomm_need_staging(resources);
	if (err)
		return hcomm_result(err);
	*buffer = resources->staging.addr;
	*size = resources->staging.size;
	return HCCL_SUCCESS;
}
