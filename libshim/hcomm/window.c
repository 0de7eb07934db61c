// SPDX-License-Identifier: MIT
/*
 * Windows, and how an address becomes an operand. A window is a range of addresses that stands for
 * a peer's memory. The CPU cannot use them.
 */
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "hcomm/private.h"

struct hcomm_window {
	LIST_ENTRY(hcomm_window) link;
	uint32_t users; /* Opening a ticket again gives the same window, and counts here. */
	uint32_t buffer;
	CommMem range;
	struct hcomm_ticket ticket;
};

/* Its address is the owner of the regions that are windows. */
static char window_owner;

static bool same_ticket(const struct hcomm_ticket *a, const struct hcomm_ticket *b)
{
	return !memcmp(&a->key, &b->key, sizeof(a->key));
}

static struct hcomm_window *find_window(struct hcomm_domain *domain,
					const struct hcomm_ticket *ticket)
{
	struct hcomm_window *window;

	LIST_FOREACH(window, &domain->windows, link)
		if (same_ticket(&window->ticket, ticket))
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
	int err = shim_share_import(&window->ticket.key, &import);

	if (err == -ENOKEY && shim_key_check_host(&window->ticket.key, window->ticket.mark))
		return shim_fail(
			-EOPNOTSUPP,
			"memory \"%s\" is on another host, and Ferry does not share memory between hosts",
			window->ticket.tag);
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
	if (err)
		shim_sys_destroy(import.out_handle);
	window->buffer = region.handle;
	window->range = (CommMem){ window->ticket.type, region.base, region.length };
	return err;
}

static int open_window(struct hcomm_domain *domain, const struct hcomm_ticket *ticket,
		       struct hcomm_window **result)
{
	SHIM_LOCKED(&domain->memory_lock);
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

/* Undoes one opening. Unless this is a @teardown, it can fail as shim_free() does. */
static int close_window(struct hcomm_window *window, bool teardown)
{
	int err = 0;

	if (window->users == 1 && teardown)
		shim_free_anyway(window->range.addr, SHIM_MEMORY_IMPORT);
	else if (window->users == 1)
		err = shim_free(window->range.addr, SHIM_MEMORY_IMPORT);
	if (!err && !--window->users) {
		LIST_REMOVE(window, link);
		free(window);
	}
	return err;
}

int hcomm_open_windows(struct hcomm_channel *channel)
{
	size_t count = channel->peer.tickets.count;

	channel->windows = calloc(count, sizeof(*channel->windows));
	channel->ranges = calloc(count, sizeof(*channel->ranges));
	channel->tags = calloc(count, sizeof(*channel->tags));
	if (!channel->windows || !channel->ranges || !channel->tags)
		return shim_no_memory();
	for (size_t i = 0; i < count; i++) {
		int err = open_window(channel->domain, &channel->peer.tickets.at[i],
				      &channel->windows[i]);

		if (err)
			return err;
		channel->ranges[i] = channel->windows[i]->range;
		channel->tags[i] = channel->windows[i]->ticket.tag;
		channel->window_count++;
	}
	return 0;
}

void hcomm_close_windows(struct hcomm_channel *channel)
{
	SHIM_LOCKED(&channel->domain->memory_lock);

	for (uint32_t i = 0; i < channel->window_count; i++)
		close_window(channel->windows[i], true);
	free(channel->windows);
	free(channel->ranges);
	free(channel->tags);
}

void hcomm_close_domain_windows(struct hcomm_domain *domain)
{
	for (struct hcomm_window *window = LIST_FIRST(&domain->windows), *next; window;
	     window = next) {
		next = LIST_NEXT(window, link);
		window->users = 1;
		close_window(window, true);
	}
}

/* Copies a ticket out of the bytes that the program has carried from the peer. */
static int parse_ticket(const void *bytes, uint32_t length, struct hcomm_ticket *ticket)
{
	if (length != sizeof(*ticket))
		return shim_fail(-EINVAL, "descLen is %u, but HcommMemExport gives %zu bytes",
				 length, sizeof(*ticket));
	memcpy(ticket, bytes, sizeof(*ticket));
	ticket->tag[HCCL_RES_TAG_MAX_LEN] = '\0';
	if (ticket->magic != HCOMM_TICKET_MAGIC)
		return shim_fail(-EINVAL, "memDesc does not hold what HcommMemExport gave");
	return 0;
}

HcommResult HcommMemImport(EndpointHandle endpointHandle, const void *memDesc, uint32_t descLen,
			   CommMem *outMem)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	struct hcomm_window *window = NULL;
	struct hcomm_ticket ticket;
	int err = hcomm_endpoint_get(endpointHandle, &domain) ?: hcomm_need_both(memDesc, outMem);

	err = err ?: parse_ticket(memDesc, descLen, &ticket);
	err = err ?: open_window(domain, &ticket, &window);
	if (!err)
		*outMem = window->range;
	return hcomm_result(err);
}

static int unimport(struct hcomm_domain *domain, const struct hcomm_ticket *ticket)
{
	SHIM_LOCKED(&domain->memory_lock);
	struct hcomm_window *window = find_window(domain, ticket);

	if (!window)
		return shim_fail(-ENOKEY, "memory \"%s\" is not imported here", ticket->tag);
	return close_window(window, false);
}

HcommResult HcommMemUnimport(EndpointHandle endpointHandle, const void *memDesc, uint32_t descLen)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	struct hcomm_ticket ticket;
	int err = hcomm_endpoint_get(endpointHandle, &domain) ?: shim_need(memDesc);

	err = err ?: parse_ticket(memDesc, descLen, &ticket);
	return hcomm_result(err ?: unimport(domain, &ticket));
}

bool hcomm_end_exposes(const struct hcomm_end *end, const struct hcomm_ticket *ticket)
{
	if (end->terms.all_memory)
		return ticket->domain == end->terms.domain;
	for (size_t i = 0; i < end->tickets.count; i++)
		if (same_ticket(&end->tickets.at[i], ticket))
			return true;
	return false;
}

static SHIM_RARE int refuse_window(const void *address)
{
	struct shim_region region;

	if (shim_region_find(address, &region) && region.owner == &window_owner)
		return shim_fail(-EINVAL, "%p is a peer's memory, where local memory is due",
				 address);
	return 0;
}

int hcomm_resolve_local(uint32_t device, const void *address, uint64_t length,
			enum shim_access access, struct shim_span *span)
{
	int err = shim_resolve(address, length, access, span);

	if (err)
		return err;
	if (unlikely(span->kind == SHIM_MEMORY_IMPORT))
		return refuse_window(address);
	if (span->device != device && span->device != FERRY_DEVICE_HOST &&
	    device != FERRY_DEVICE_HOST)
		return shim_fail(-EINVAL, "%p is on device %u, not on the local device %u", address,
				 span->device, device);
	return 0;
}

static int resolve_in_window(const struct hcomm_window *window, const void *address,
			     uint64_t length, uint32_t alignment, struct shim_span *span)
{
	span->handle = window->buffer;
	span->limit = window->range.size;
	span->offset = (uintptr_t)address - (uintptr_t)window->range.addr;
	if (length > window->range.size - span->offset)
		return shim_fail(-ERANGE,
				 "%" PRIu64 " bytes at offset %" PRIu64 " run past the end of the "
				 "peer's memory \"%s\", which has %" PRIu64,
				 length, span->offset, window->ticket.tag, window->range.size);
	if ((window->ticket.misalignment + span->offset) & (alignment - 1))
		return shim_fail(-EINVAL,
				 "offset %" PRIu64 " of the peer's memory \"%s\" is not aligned to "
				 "%u bytes",
				 span->offset, window->ticket.tag, alignment);
	return 0;
}

int hcomm_resolve_remote(const struct hcomm_channel *channel, const void *address, uint64_t length,
			 uint32_t alignment, struct shim_span *span)
{
	const struct hcomm_window *window;

	for (uint32_t i = 0; i < channel->window_count; i++) {
		window = channel->windows[i];
		if (hcomm_range_has(&window->range, address, 0))
			return resolve_in_window(window, address, length, alignment, span);
	}
	if (!channel->domain->comm) {
		SHIM_LOCKED(&channel->domain->memory_lock);

		LIST_FOREACH(window, &channel->domain->windows, link)
			if (hcomm_range_has(&window->range, address, 0) &&
			    hcomm_end_exposes(&channel->peer, &window->ticket))
				return resolve_in_window(window, address, length, alignment, span);
	}
	return shim_fail(-ERANGE, "%p is not in memory that %s exposes on this channel", address,
			 channel->peer_name);
}
