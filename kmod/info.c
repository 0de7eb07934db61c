// SPDX-License-Identifier: GPL-2.0-only
/* What the driver says about itself and about the memory that is left. */

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "buffer.h"

#ifdef CONFIG_MEMCG
static unsigned long zone_cached_pages(struct lruvec *lru, int zone)
{
	return mem_cgroup_get_zone_lru_size(lru, LRU_INACTIVE_FILE, zone) +
	       mem_cgroup_get_zone_lru_size(lru, LRU_ACTIVE_FILE, zone);
}

/* Count the page cache of @memcg and its descendants, which a new charge would reclaim. */
static unsigned long cached_pages(struct mem_cgroup *memcg)
{
	struct cgroup_subsys_state *css;
	unsigned long pages = 0;
	int node, zone;

	rcu_read_lock();
	css_for_each_descendant_pre(css, &memcg->css) {
		for_each_node_state(node, N_MEMORY) {
			struct lruvec *lru = &mem_cgroup_from_css(css)->nodeinfo[node]->lruvec;

			for (zone = 0; zone < MAX_NR_ZONES; zone++)
				pages += zone_cached_pages(lru, zone);
		}
	}
	rcu_read_unlock();
	return pages;
}

static void apply_cgroup_limits(long *available, unsigned long *total)
{
	struct mem_cgroup *own = get_mem_cgroup_from_mm(current->mm);
	struct mem_cgroup *memcg;

	for (memcg = own; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long limit = READ_ONCE(memcg->memory.max);
		long unused;

		if (limit >= totalram_pages())
			continue;
		unused = limit - page_counter_read(&memcg->memory) + cached_pages(memcg);
		*available = min_t(long, *available, unused - limit / 32);
		*total = min(*total, limit);
	}
	mem_cgroup_put(own);
}
#else
static void apply_cgroup_limits(long *available, unsigned long *total)
{
}
#endif

/*
 * A thirty-second of each limit is kept back. Buffers cannot be reclaimed, so if they took the
 * last page, the next page fault of any process would wake the OOM killer.
 */
unsigned long ferry_available_pages(unsigned long *total)
{
	long available = si_mem_available() - totalram_pages() / 32;

	*total = totalram_pages();
	apply_cgroup_limits(&available, total);
	return max(available, 0L);
}

int ferry_ioctl_info(struct ferry_call *call)
{
	struct ferry_info *args = call->args;
	unsigned long total, available = ferry_available_pages(&total);

	args->out_abi_version = FERRY_ABI_VERSION;
	args->out_features = FERRY_FEATURE_FILES | FERRY_FEATURE_SHARES | FERRY_FEATURE_REDUCE;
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
	ferry_link_totals(args);
	return 0;
}
