// SPDX-License-Identifier: GPL-2.0-only
/* What the driver says about itself and about the memory that is left. */

#include <linux/device.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched.h>

#include "buffer.h"
#include "mailbox.h"

#define FEATURES									\
	(FERRY_FEATURE_FILES | FERRY_FEATURE_SHARES | FERRY_FEATURE_REDUCE |		\
	 FERRY_FEATURE_APPEND | FERRY_FEATURE_TYPED_WORDS | FERRY_FEATURE_HOST |	\
	 FERRY_FEATURE_PRIVATE_GROUPS | FERRY_FEATURE_DEVICE_MEMORY |			\
	 FERRY_FEATURE_MMAP_PAGE | FERRY_FEATURE_UNUSED_SHARES | FERRY_FEATURE_MAILBOXES | \
	 FERRY_FEATURE_COPY_PIECES)

int ferry_ioctl_info(struct ferry_call *call)
{
	struct ferry_info *args = call->args;
	unsigned long total, available = ferry_available_pages(&total);

	args->out_abi_version = FERRY_ABI_VERSION;
	args->out_features = FEATURES;
	if (IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		args->out_features |= FERRY_FEATURE_DMABUF;
	args->out_host_pid = task_tgid_nr(current);
	args->out_max_handles = READ_ONCE(ferry_max_handles);
	args->out_max_queued_ops = FERRY_MAX_QUEUED_OPS;
	args->out_max_records = FERRY_MAX_RECORDS;
	args->out_max_ranks = FERRY_MAX_RANKS;
	args->out_max_waiters = FERRY_MAX_WAITERS;
	args->out_max_allowed_pids = FERRY_MAX_ALLOWED_PIDS;
	args->out_max_join_parts = FERRY_MAX_JOIN_PARTS;
	args->out_max_buffer_bytes = FERRY_MAX_BUFFER_BYTES;
	args->out_memory_total = (u64)total << PAGE_SHIFT;
	/* Leave room for a buffer's page array, and for drift until it is allocated. */
	args->out_memory_available = (u64)(available - available / 64) << PAGE_SHIFT;
	return 0;
}

int ferry_ioctl_stats(struct ferry_call *call)
{
	struct ferry_stats *args = call->args;
	long others = ferry_count_objects() - atomic_read(&call->client->nr_handles);

	args->out_objects = max(others, 0L);
	args->out_pinned_pages = ferry_pinned_pages();
	ferry_mailboxes_count_links();
	ferry_link_totals(args);
	return 0;
}

/* Processes that read the same value can share objects, whatever their containers hide. */
static ssize_t instance_show(struct device *device, struct device_attribute *attribute, char *buf)
{
	static atomic64_t instance;

	atomic64_cmpxchg(&instance, 0, get_random_u64());
	return sysfs_emit(buf, "%016llx\n", atomic64_read(&instance));
}
static DEVICE_ATTR_RO(instance);

static struct attribute *device_attrs[] = { &dev_attr_instance.attr, NULL };
static const struct attribute_group device_group = { .attrs = device_attrs };
const struct attribute_group *ferry_device_groups[] = { &device_group, NULL };
