// SPDX-License-Identifier: GPL-2.0-only
/* The LIST ioctl, which shows processes' memory, shares and waits to those who may see them. */

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "buffer.h"
#include "counter.h"
#include "group.h"
#include "queue.h"

#define WAITS_PER_QUEUE 64

/* Entries are gathered in the kernel first, because they are found under locks. */
struct ferry_listing {
	struct ferry_client *caller;
	enum ferry_list_kind kind;
	u32 flags;
	void *entries;
	size_t entry_size;
	u32 capacity;
	u32 count;

	/* These describe the client that is being listed. */
	pid_t pid;
	unsigned int queue_waits;
	struct ferry_memory_entry devices[FERRY_MAX_DEVICES + 1];
};

void *ferry_listing_add(struct ferry_listing *listing)
{
	if (listing->count++ >= listing->capacity)
		return NULL;
	return listing->entries + (listing->count - 1) * listing->entry_size;
}

pid_t ferry_visible_pid(struct pid *pid, kuid_t uid)
{
	if (!uid_eq(uid, current_euid()) && !ns_capable_noaudit(&init_user_ns, CAP_SYS_PTRACE))
		return 0;
	return pid_vnr(pid);
}

static void count_buffer(struct ferry_object *object, void *data)
{
	struct ferry_listing *listing = data;
	struct ferry_buffer *buffer = to_buffer(object);
	struct ferry_memory_entry *sum;

	if (buffer->kind != FERRY_ALLOCATED && buffer->kind != FERRY_PINNED)
		return;
	sum = &listing->devices[min_t(u32, buffer->device, FERRY_MAX_DEVICES)];
	sum->buffers++;
	sum->bytes += buffer->length;
}

static void list_memory(struct ferry_client *client, struct ferry_listing *listing)
{
	u32 i;

	if (client == listing->caller && !(listing->flags & FERRY_LIST_OWN_MEMORY))
		return;
	memset(listing->devices, 0, sizeof(listing->devices));
	ferry_visit_objects(client, FERRY_BUFFER, count_buffer, listing);

	for (i = 0; i <= FERRY_MAX_DEVICES; i++) {
		bool host = i == FERRY_MAX_DEVICES;
		struct ferry_memory_entry *entry;

		entry = host || listing->devices[i].buffers ? ferry_listing_add(listing) : NULL;
		if (!entry)
			continue;
		*entry = listing->devices[i];
		entry->pid = listing->pid;
		entry->uid = from_kuid_munged(current_user_ns(), client->user->uid);
		entry->device = host ? FERRY_DEVICE_HOST : i;
	}
}

static void describe_target(struct ferry_request *request, struct ferry_wait_entry *entry)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	struct ferry_object *object = request->src;
	struct ferry_group *group;

	if (request->parked_on == &queue->paced) {
		entry->target = FERRY_TARGET_LINK;
	} else if (request->parked_on == &queue->io_backlog) {
		entry->target = FERRY_TARGET_FILE;
	} else if (request->op.opcode == FERRY_OP_HOST) {
		entry->target = FERRY_TARGET_HOST;
	} else if (entry->rank != FERRY_NO_RANK) {
		if (request->op.opcode != FERRY_OP_RECEIVE)
			object = request->dst;
		group = to_member(object)->group;
		entry->target = FERRY_TARGET_RANK;
		entry->target_id = group->id;
		if (request->op.opcode == FERRY_OP_AGREE)
			entry->peer = ferry_agree_missing_rank(group);
		if (entry->peer != FERRY_NO_RANK)
			entry->peer_pid = pid_vnr(READ_ONCE(group->ranks[entry->peer].pid));
	} else if (object->type == FERRY_COUNTER) {
		entry->target = FERRY_TARGET_COUNTER;
		entry->target_id = to_counter(object)->state->id;
	} else if (object->type == FERRY_QUEUE) {
		entry->target = FERRY_TARGET_QUEUE;
		entry->target_id = to_queue(object)->label;
	} else {
		entry->target = FERRY_TARGET_WORD;
	}
}

/* This runs under the lock of the list that @request is parked on, and leaves it there. */
static bool describe_wait(struct ferry_request *request, void *data)
{
	struct ferry_listing *listing = data;
	struct ferry_wait_entry *entry = ferry_listing_add(listing);

	listing->queue_waits++;
	if (entry) {
		entry->op = request->op;
		entry->queue_label = ferry_request_queue(request)->label;
		entry->position = request->batch->position;
		entry->waited_ns = ktime_get() - request->started;
		entry->index = ferry_request_index(request);
		entry->pid = listing->pid;
		ferry_request_ranks(request, &entry->rank, &entry->peer);
		describe_target(request, entry);
	}
	return false;
}

static bool list_request(struct ferry_request *request, void *data)
{
	struct ferry_listing *listing = data;

	ferry_withdraw_if(request, describe_wait, listing);
	return listing->queue_waits < WAITS_PER_QUEUE;
}

static void list_queue(struct ferry_object *object, void *data)
{
	struct ferry_listing *listing = data;

	listing->queue_waits = 0;
	ferry_queue_visit(to_queue(object), list_request, listing);
}

static void list_share(struct ferry_object *object, void *data)
{
	struct ferry_listing *listing = data;

	ferry_share_list(object, listing, listing->pid);
}

static bool on_same_machine(struct ferry_client *client, struct ferry_client *other)
{
	struct ferry_machine *machine = READ_ONCE(client->machine);

	return machine && machine == READ_ONCE(other->machine);
}

static void list_client(struct ferry_client *client, void *data)
{
	struct ferry_listing *listing = data;

	listing->pid = ferry_visible_pid(client->pid, client->user->uid);
	if (!listing->pid || ((listing->flags & FERRY_LIST_SAME_MACHINE) &&
			      !on_same_machine(client, listing->caller)))
		return;
	if (listing->kind == FERRY_LIST_SHARES)
		ferry_visit_objects(client, FERRY_SHARE, list_share, listing);
	else if (listing->kind == FERRY_LIST_WAITS)
		ferry_visit_objects(client, FERRY_QUEUE, list_queue, listing);
	else
		list_memory(client, listing);
}

/* Entries may grow as ioctl structs do, so each is cut or zero-padded to the caller's size. */
static int copy_entries(struct ferry_listing *listing, struct ferry_list *args)
{
	size_t known = min_t(size_t, listing->entry_size, args->entry_size);
	void __user *to = u64_to_user_ptr(args->entries);
	u32 i;

	for (i = 0; i < min(listing->count, listing->capacity); i++, to += args->entry_size) {
		if (copy_to_user(to, listing->entries + i * listing->entry_size, known) ||
		    clear_user(to + known, args->entry_size - known))
			return -EFAULT;
		cond_resched();
	}
	args->out_count = listing->count;
	return 0;
}

int ferry_ioctl_list(struct ferry_call *call)
{
	static const size_t entry_sizes[] = {
		[FERRY_LIST_MEMORY] = sizeof(struct ferry_memory_entry),
		[FERRY_LIST_SHARES] = sizeof(struct ferry_share_entry),
		[FERRY_LIST_WAITS] = sizeof(struct ferry_wait_entry),
	};
	struct ferry_list *args = call->args;
	struct ferry_listing *listing;
	int ret = -ENOMEM;

	if (args->kind >= ARRAY_SIZE(entry_sizes))
		return -EOPNOTSUPP;
	if (args->capacity > FERRY_MAX_LIST_ENTRIES || !args->entry_size ||
	    args->entry_size > PAGE_SIZE)
		return -EINVAL;
	listing = kzalloc(sizeof(*listing), FERRY_GFP);
	if (!listing)
		return -ENOMEM;
	listing->caller = call->client;
	listing->kind = args->kind;
	listing->flags = args->flags;
	listing->capacity = args->capacity;
	listing->entry_size = entry_sizes[args->kind];
	listing->entries = kvcalloc(args->capacity, listing->entry_size, FERRY_GFP);

	if (listing->entries) {
		ferry_visit_clients(list_client, listing);
		ret = copy_entries(listing, args);
	}
	kvfree(listing->entries);
	kfree(listing);
	return ret;
}
