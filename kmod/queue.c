// SPDX-License-Identifier: GPL-2.0-only
/* The queue as an object: its life, its status page, its failure report and its controls. */

#include "engine.h"
#include "io.h"

static void close_queue(struct ferry_object *object)
{
	struct ferry_queue *queue = to_queue(object);

	spin_lock_irq(&queue->watchers.lock);
	queue->closed = true;
	spin_unlock_irq(&queue->watchers.lock);
	ferry_queue_cancel(queue);
}

static void release_queue(struct ferry_object *object)
{
	struct ferry_queue *queue = to_queue(object);

	ferry_engine_stop(queue);
	kvfree(queue->spare);
	kvfree(queue->records);
	/* A mapping has its own reference to the page. */
	if (queue->status)
		put_page(virt_to_page(queue->status));
	ferry_client_put(queue->client);
}

static const struct ferry_object_ops queue_ops = {
	.type = FERRY_QUEUE,
	.close = close_queue,
	.release = release_queue,
};

int ferry_ioctl_queue_create(struct ferry_call *call)
{
	struct ferry_queue_create *args = call->args;
	struct ferry_queue *queue;
	struct page *page;

	if (args->records > FERRY_MAX_RECORDS)
		return -EINVAL;
	queue = ferry_object_alloc(sizeof(*queue), &queue_ops);
	if (!queue)
		return -ENOMEM;
	queue->client = call->client;
	ferry_client_get(call->client);
	queue->label = args->label;
	mutex_init(&queue->collect_lock);
	ferry_engine_init(queue);
	ferry_io_init_queue(queue);

	queue->records_limit = args->records;
	page = ferry_alloc_mappable(FERRY_PAGE_GFP | __GFP_ZERO, 0);
	if (!page) {
		ferry_object_put(&queue->object);
		return -ENOMEM;
	}
	queue->status = page_address(page);
	return ferry_call_add_handle(call, &queue->object, &args->out_handle);
}

/* Records may be added whenever the lock is dropped, but none is taken away. */
static void move_records(struct ferry_queue *queue, struct ferry_record *ring, u32 size)
{
	u32 i;

	lockdep_assert_held(&queue->collect_lock);
	spin_lock_irq(&queue->watchers.lock);
	for (i = 0; i < queue->records_ready; i++) {
		ring[i] = queue->records[(queue->records_head + i) % queue->records_size];
		if (i % SZ_1K == SZ_1K - 1) {
			spin_unlock_irq(&queue->watchers.lock);
			cond_resched();
			spin_lock_irq(&queue->watchers.lock);
		}
	}
	swap(queue->records, ring);
	queue->records_size = size;
	queue->records_head = 0;
	spin_unlock_irq(&queue->watchers.lock);
	kvfree(ring);
}

int ferry_queue_grow_records(struct ferry_queue *queue, u32 more)
{
	u32 size = roundup_pow_of_two(READ_ONCE(queue->records_reserved) + more);
	struct ferry_record *ring;
	int ret = 0;

	size = min(size, queue->records_limit);
	if (mutex_lock_killable(&queue->collect_lock))
		return -EINTR;
	if (size > queue->records_size) {
		ret = ferry_make_room(PFN_UP(size * sizeof(*ring)), FERRY_FOR_BOOKKEEPING);
		ring = ret ? NULL : kvmalloc_array(size, sizeof(*ring), FERRY_GFP);
		if (ring)
			move_records(queue, ring, size);
		else
			ret = -ENOMEM;
	}
	mutex_unlock(&queue->collect_lock);
	return ret;
}

int ferry_queue_mmap(struct ferry_queue *queue, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;
	if (vma_pages(vma) != 1)
		return -ERANGE;
	vm_flags_clear(vma, VM_MAYWRITE);
	ferry_prepare_fixed_vma(vma);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(queue->status));
}

static int take_failure(struct ferry_call *call, struct ferry_queue *queue)
{
	struct ferry_queue_error *args = call->args;
	struct ferry_queue_error taken;
	int ret;

	spin_lock_irq(&queue->watchers.lock);
	taken = queue->failure;
	if (taken.out_error)
		queue->reported = min(queue->skipped, queue->submitted);
	memset(&queue->failure, 0, sizeof(queue->failure));
	WRITE_ONCE(queue->status->failed, 0);
	spin_unlock_irq(&queue->watchers.lock);

	taken.size = args->size;
	taken.handle = args->handle;
	*args = taken;
	ret = ferry_call_reply(call);
	if (!ret || !taken.out_error)
		return ret;

	/* The caller has not seen the failure, so put it back as the first. */
	spin_lock_irq(&queue->watchers.lock);
	if (queue->failure.out_error)
		taken.out_others += queue->failure.out_others + 1;
	queue->failure = taken;
	WRITE_ONCE(queue->status->failed, taken.out_position);
	spin_unlock_irq(&queue->watchers.lock);
	return ret;
}

int ferry_ioctl_queue_error(struct ferry_call *call)
{
	struct ferry_queue_error *args = call->args;
	struct ferry_queue *queue = ferry_object_lookup(call->client, args->handle, FERRY_QUEUE);
	int ret;

	if (!queue)
		return -ENOENT;
	ret = take_failure(call, queue);
	ferry_object_put(&queue->object);
	return ret;
}

int ferry_ioctl_queue_control(struct ferry_call *call)
{
	struct ferry_queue_control *args = call->args;
	struct ferry_queue *queue;

	if (args->action > FERRY_QUEUE_CONTINUE_ON_FAILURE)
		return -EOPNOTSUPP;
	queue = ferry_object_lookup(call->client, args->handle, FERRY_QUEUE);
	if (!queue)
		return -ENOENT;

	if (args->action == FERRY_QUEUE_CANCEL) {
		ferry_queue_cancel(queue);
	} else {
		spin_lock_irq(&queue->watchers.lock);
		queue->stop_on_failure = args->action == FERRY_QUEUE_STOP_ON_FAILURE;
		if (!queue->stop_on_failure)
			queue->skipped = min(queue->skipped, queue->submitted);
		spin_unlock_irq(&queue->watchers.lock);
	}
	ferry_object_put(&queue->object);
	return 0;
}
