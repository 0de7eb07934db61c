/* SPDX-License-Identifier: MIT */
/* Memory that is exposed to peers, and windows onto what peers expose. */
#ifndef SHIM_HCOMM_MEMORY_H
#define SHIM_HCOMM_MEMORY_H

#include <sys/queue.h>

#include <hccl/hccl_res.h>

#include "core/base/object.h"
#include "core/memory/region.h"
#include "hcomm/calls.h"

/* All that a peer needs to reach some memory. These are the bytes of HcommMemExport(). */
struct hcomm_ticket {
	uint32_t magic;
	int32_t type; /* a CommMemType */
	uint64_t domain; /* the exporter's id */
	uint8_t key[FERRY_KEY_BYTES];
	uint64_t misalignment; /* of the exporter's address; a window's own is page-aligned */
	char tag[HCCL_RES_TAG_MAX_LEN + 1];
};

struct hcomm_memory {
	struct shim_object object;
	const struct hcomm_domain *domain;
	LIST_ENTRY(hcomm_memory) link;
	CommMem range;
	uint32_t pin; /* the buffer, if the range was pageable */
	uint32_t share;
	struct hcomm_ticket ticket;
};

/* Addresses that stand for a peer's memory in operands. The CPU cannot use them. */
struct hcomm_window {
	LIST_ENTRY(hcomm_window) link;
	uint32_t users;
	uint32_t buffer;
	CommMem range;
	struct hcomm_ticket ticket;
};

/* One side of channels: an endpoint, or a communicator's rank. It is their first member. */
struct hcomm_domain {
	struct shim_object object;
	uint64_t id; /* random */
	uint32_t device; /* or FERRY_DEVICE_HOST */
	pthread_mutex_t lock; /* guards the lists */
	LIST_HEAD(, hcomm_memory) memories;
	LIST_HEAD(, hcomm_window) windows;
};

int hcomm_domain_init(struct hcomm_domain *domain, uint32_t device);

/* Takes all its memory back from the peers. */
void hcomm_domain_revoke(struct hcomm_domain *domain);

/* For the release function of its object. */
void hcomm_domain_release(struct hcomm_domain *domain);

/* The handle is the domain's until it is unregistered. */
int hcomm_memory_register(struct hcomm_domain *domain, const char *tag, const CommMem *range,
			  void **handle);
int hcomm_memory_unregister(struct hcomm_domain *domain, void *handle);
bool hcomm_memory_has_tag(struct hcomm_domain *domain, const char *tag);

/* Gives a reference. */
int hcomm_memory_get(const struct hcomm_domain *domain, void *handle, struct hcomm_memory **memory);

/* Opening a ticket again gives the same window, which must then be closed as often. */
int hcomm_window_open(struct hcomm_domain *domain, const struct hcomm_ticket *ticket,
		      struct hcomm_window **window);

/* The first fails as shim_free() does, and then changes nothing. The second is for a teardown. */
int hcomm_window_close(struct hcomm_domain *domain, const struct hcomm_ticket *ticket);
void hcomm_window_put(struct hcomm_domain *domain, struct hcomm_window *window);

/* Copies a ticket out of bytes that the program carried. */
int hcomm_ticket_parse(const void *bytes, uint32_t length, struct hcomm_ticket *ticket);

static inline bool hcomm_same_ticket(const struct hcomm_ticket *a, const struct hcomm_ticket *b)
{
	return !memcmp(a->key, b->key, sizeof(a->key));
}

static inline bool hcomm_range_has(const CommMem *range, const void *address, uint64_t length)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)range->addr;

	return offset < range->size && length <= range->size - offset;
}

/* An operand that is not the peer's, for work on @device. */
int hcomm_resolve_local(uint32_t device, const void *address, uint64_t length,
			enum shim_access access, struct shim_span *span);

/* Likewise, but it must be registered with @domain (else -ENOENT), and can then be pageable. */
int hcomm_resolve_registered(struct hcomm_domain *domain, const void *address, uint64_t length,
			     enum shim_access access, struct shim_span *span);

#endif
