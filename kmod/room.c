// SPDX-License-Identifier: GPL-2.0-only
/*
 * Leaving room for others.
 *
 * The driver's memory cannot be reclaimed. If it took the last page of the machine or of a cgroup,
 * the next page fault there would wake the OOM killer. So a margin is kept free below each limit.
 *
 * A cgroup's usage includes its page cache, and only reclaim can tell how much of that would go.
 * So where the margin seems to be missing, pages are charged to find out, and are freed again.
 */

#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>

#include "private.h"

#define MAX_CGROUP_MARGIN (SZ_16M >> PAGE_SHIFT)

/* The caller's cgroups, in pages. @spare is what the tightest one has free beyond its @margin. */
struct cgroup_room {
	unsigned long limit;
	unsigned long margin;
	long spare;
};

static unsigned long margin_below(unsigned long limit, enum ferry_use use)
{
	return limit / (use == FERRY_FOR_BUFFERS ? 32 : 64);
}

static long machine_spare(enum ferry_use use)
{
	return si_mem_available() - margin_below(totalram_pages(), use);
}

static struct cgroup_room cgroup_room(enum ferry_use use)
{
	struct cgroup_room room = { .limit = totalram_pages(), .spare = LONG_MAX };
#ifdef CONFIG_MEMCG
	struct mem_cgroup *own = get_mem_cgroup_from_mm(current->mm), *memcg;

	for (memcg = own; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long limit = READ_ONCE(memcg->memory.max);
		unsigned long margin = margin_below(min(limit, 32UL * MAX_CGROUP_MARGIN), use);
		long spare = limit - page_counter_read(&memcg->memory) - margin;

		if (limit >= totalram_pages())
			continue;
		room.limit = min(room.limit, limit);
		if (spare < room.spare) {
			room.spare = spare;
			room.margin = margin;
		}
	}
	mem_cgroup_put(own);
#endif
	return room;
}

unsigned long ferry_available_pages(unsigned long *total)
{
	struct cgroup_room room = cgroup_room(FERRY_FOR_BUFFERS);

	*total = room.limit;
	return max(min(machine_spare(FERRY_FOR_BUFFERS), room.spare), 0L);
}

bool ferry_could_fit(unsigned long pages)
{
	return (long)pages <= machine_spare(FERRY_FOR_BUFFERS) &&
	       pages < cgroup_room(FERRY_FOR_BUFFERS).limit;
}

/*
 * Return how many of @wanted pages could be charged at once. They are taken in blocks of @order,
 * because a block that is refused leaves what room there is to the cgroup's other tasks.
 */
static unsigned long try_charging(unsigned long wanted, unsigned int order, enum ferry_use use)
{
	struct page *page, *next;
	unsigned long charged = 0;
	LIST_HEAD(blocks);

	while (charged < wanted && !fatal_signal_pending(current)) {
		page = alloc_pages(FERRY_PAGE_GFP | __GFP_COMP, order);
		if (page) {
			list_add(&page->lru, &blocks);
			charged += 1UL << order;
		} else {
			struct cgroup_room room = cgroup_room(use);

			/* Smaller blocks help only if the machine, and not the cgroup, refused. */
			if (!order || room.spare < (1L << order) - (long)room.margin)
				break;
			order--;
		}
		cond_resched();
	}
	list_for_each_entry_safe(page, next, &blocks, lru)
		put_page(page);
	return charged;
}

int ferry_make_room(unsigned long pages, enum ferry_use use)
{
	struct cgroup_room room = cgroup_room(use);
	unsigned long needed = pages + room.margin;

	if ((long)pages > machine_spare(use) || needed >= room.limit)
		return -ENOMEM;
	if ((long)pages <= room.spare)
		return 0;
	/* Ask for a second margin, so that the next calls find room without this. */
	if (try_charging(needed + room.margin, ilog2(room.margin / 8 + 1), use) < needed)
		return -ENOMEM;
	return 0;
}
