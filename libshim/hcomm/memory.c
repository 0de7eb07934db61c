// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <sys/random.h>

#include "core/base/error.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "hcomm/memory.h"

#define TICKET_MAGIC 0x314d4846 /* "FHM1" */

/* Its address is the owner of the regions that are windows. */
static char window_owner;

int hcomm_domain_init(struct hcomm_domain *domain, uint32_t device)
{
	domain->device = device;
	pthread_mutex_init(&domain->lock, NULL);
	LIST_INIT(&domain->memories);
	LIST_INIT(&domain->windows);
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
	SHIM_AUTO struct hcomm_memory *held = shim_object_ref(memory);

	if (shim_object_retire(held))
		LIST_REMOVE(held, link);
}

void hcomm_domain_revoke(struct hcomm_domain *domain)
{
	SHIM_LOCKED(&domain->lock);

	while (!LIST_EMPTY(&domain->memories))
		remove_memory(LIST_FIRST(&domain->memories));
}

static void free_window(struct hcomm_window *window)
{
	shim_free_anyway(window->range.addr, SHIM_MEMORY_IMPORT);
	free(window);
}

void hcomm_domain_release(struct hcomm_domain *domain)
{
	struct hcomm_window *window, *next;

	hcomm_domain_revoke(domain);
	for (window = LIST_FIRST(&domain->windows); window; window = next) {
		next = LIST_NEXT(window, link);
		free_window(window);
	}
	pthread_mutex_destroy(&domain->lock);
}

/* The driver's buffer behind a range that is to be registered; pageable memory gets pinned. */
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
	err = shim_sys_share_create(&share);
	if (err == -EPERM)
		return shim_fail(-EINVAL, "%p is imported, and only its owner can expose it",
				 memory->range.addr);
	if (err)
		return err;
	memory->share = share.out_handle;
	memcpy(memory->ticket.key, share.out_key, sizeof(share.out_key));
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

int hcomm_memory_register(struct hcomm_domain *domain, const char *tag, const CommMem *range,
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
	memory->ticket.magic = TICKET_MAGIC;
	memory->ticket.type = range->type;
	memory->ticket.domain = domain->id;
	memory->ticket.misalignment = (uintptr_t)range->addr % sizeof(uint64_t);
	snprintf(memory->ticket.tag, sizeof(memory->ticket.tag), "%s", tag);

	err = share_memory(memory) ?: shim_object_publish(memory, &memory_type);
	if (err) {
		release_memory(memory);
		return err;
	}
	SHIM_LOCKED(&domain->lock);
	LIST_INSERT_HEAD(&domain->memories, memory, link);
	*handle = memory->object.handle;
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

int hcomm_memory_unregister(struct hcomm_domain *domain, void *handle)
{
	SHIM_AUTO struct hcomm_memory *memory = NULL;
	SHIM_LOCKED(&domain->lock);
	int err = hcomm_memory_get(domain, handle, &memory);

	if (!err)
		remove_memory(memory);
	return err;
}

bool hcomm_memory_has_tag(struct hcomm_domain *domain, const char *tag)
{
	SHIM_LOCKED(&domain->lock);
	const struct hcomm_memory *memory;

	LIST_FOREACH(memory, &domain->memories, link)
		if (!strcmp(memory->ticket.tag, tag))
			return true;
	return false;
}

int hcomm_ticket_parse(const void *bytes, uint32_t length, struct hcomm_ticket *ticket)
{
	if (length != sizeof(*ticket))
		return shim_fail(-EINVAL, "descLen is %u, but HcommMemExport gives %zu bytes",
				 length, sizeof(*ticket));
	memcpy(ticket, bytes, sizeof(*ticket));
	ticket->tag[HCCL_RES_TAG_MAX_LEN] = '\0';
	if (ticket->magic != TICKET_MAGIC)
		return shim_fail(-EINVAL, "memDesc does not hold what HcommMemExport gave");
	return 0;
}

static struct hcomm_window *find_window(struct hcomm_domain *domain,
					const struct hcomm_ticket *ticket)
{
	struct hcomm_window *window;

	LIST_FOREACH(window, &domain->windows, link)
		if (hcomm_same_ticket(&window->ticket, ticket))
			break;
	return window;
}

static int import_window(uint32_t device, struct hcomm_window *window)
{
	struct ferry_share_import import = { .device = device };
	struct shim_region region = {
		.kind = SHIM_MEMORY_IMPORT,
		.flags = SHIM_REGION_UNMAPPED,
		.owner = &window_owner,
	};
	int err;

	memcpy(import.key, window->ticket.key, sizeof(import.key));
	err = shim_sys_share_import(&import);
	if (err == -ENOKEY)
		return shim_fail(err,
				 "the peer has unregistered or freed memory \"%s\", or is gone",
				 window->ticket.tag);
	if (err)
		return err;
	region.handle = import.out_handle;
	region.length = import.out_length;
	region.device = import.out_device;
	region.link = shim_link_between(device, import.out_device);
	err = shim_region_map(&region);
	if (err) {
		shim_sys_destroy(import.out_handle);
		return err;
	}
	window->buffer = region.handle;
	window->range = (CommMem){ window->ticket.type, region.base, region.length };
	return 0;
}

int hcomm_window_open(struct hcomm_domain *domain, const struct hcomm_ticket *ticket,
		      struct hcomm_window **result)
{
	SHIM_LOCKED(&domain->lock);
	struct hcomm_window *window = find_window(domain, ticket);
	int err;

	if (!window) {
		window = calloc(1, sizeof(*window));
		if (!window)
			return shim_no_memory();
		window->ticket = *ticket;
		err = import_window(domain->device, window);
		if (err) {
			free(window);
			return err;
		}
		LIST_INSERT_HEAD(&domain->windows, window, link);
	}
	window->users++;
	*result = window;
	return 0;
}

int hcomm_window_close(struct hcomm_domain *domain, const struct hcomm_ticket *ticket)
{
	SHIM_LOCKED(&domain->lock);
	struct hcomm_window *window = find_window(domain, ticket);
	int err;

	if (!window)
		return shim_fail(-ENOKEY, "memory \"%s\" is not imported here", ticket->tag);
	if (window->users > 1) {
		window->users--;
		return 0;
	}
	err = shim_free(window->range.addr, SHIM_MEMORY_IMPORT);
	if (err)
		return err;
	LIST_REMOVE(window, link);
	free(window);
	return 0;
}

void hcomm_window_put(struct hcomm_domain *domain, struct hcomm_window *window)
{
	SHIM_LOCKED(&domain->lock);

	if (!--window->users) {
		LIST_REMOVE(window, link);
		free_window(window);
	}
}

int hcomm_resolve_local(uint32_t device, const void *address, uint64_t length,
			enum shim_access access, struct shim_span *span)
{
	int err = shim_resolve(address, length, access, span);
	struct shim_region region;

	if (err)
		return err;
	if (unlikely(span->kind == SHIM_MEMORY_IMPORT)) {
		if (shim_region_find(address, &region) && region.owner == &window_owner)
			return shim_fail(-EINVAL,
					 "%p is a peer's memory, where local memory is due",
					 address);
	} else if (span->device != device && span->device != FERRY_DEVICE_HOST &&
		   device != FERRY_DEVICE_HOST) {
		return shim_fail(-EINVAL, "%p is on device %u, not on the local device %u", address,
				 span->device, device);
	}
	return 0;
}

SHIM_RARE int hcomm_resolve_registered(struct hcomm_domain *domain, const void *address,
				       uint64_t length, enum shim_access access,
				       struct shim_span *span)
{
	SHIM_LOCKED(&domain->lock);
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
