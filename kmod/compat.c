// SPDX-License-Identifier: GPL-2.0-only
/* The stand-ins of compat.h that are too long for a header. */

#include <linux/cgroup.h>
#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <linux/sched/signal.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "compat.h"

#if defined(CONFIG_NET_NS) && !defined(FERRY_HAVE_NET_COOKIE)

/* These kernels give a namespace its cookie only when a BPF program asks, so number them here. */
static unsigned int network_id;
static atomic64_t last_network;

static int number_network(struct net *net)
{
	u64 *number = net_generic(net, network_id);

	*number = atomic64_inc_return(&last_network);
	return 0;
}

static struct pernet_operations network_ops = {
	.init = number_network,
	.id = &network_id,
	.size = sizeof(u64),
};

u64 ferry_current_network(void)
{
	return *(u64 *)net_generic(current->nsproxy->net_ns, network_id);
}

int ferry_networks_init(void)
{
	return register_pernet_subsys(&network_ops);
}

void ferry_networks_exit(void)
{
	unregister_pernet_subsys(&network_ops);
}

#else

u64 ferry_current_network(void)
{
#ifdef CONFIG_NET_NS
	return current->nsproxy->net_ns->net_cookie;
#else
	return 1;
#endif
}

int ferry_networks_init(void)
{
	return 0;
}

void ferry_networks_exit(void)
{
}

#endif

/*
 * Older kernels mark a page that is charged as kernel memory in the word that counts its mappings,
 * and so refuse to map it. Without the mark it is charged as a user's page is, and put_page()
 * refunds that. Only cgroup v1's separate count of kernel memory has to be refunded here.
 */
static void charge_as_user_page(struct page *page)
{
#if defined(PG_kmemcg) && defined(CONFIG_MEMCG)
	struct page_counter *counter;

	if (!PageKmemcg(page))
		return;
	page_mapcount_reset(page);
	if (!cgroup_subsys_on_dfl(memory_cgrp_subsys))
		for (counter = &page->mem_cgroup->kmem; counter; counter = counter->parent)
			atomic_long_dec(&counter->usage);
#endif
}

struct page *ferry_alloc_mappable(gfp_t gfp, unsigned int order)
{
	struct page *page = alloc_pages(gfp, order);
	unsigned int i;

	if (!page)
		return NULL;
	split_page(page, order);
	for (i = 0; i < 1U << order; i++)
		charge_as_user_page(page + i);
	return page;
}

#ifndef FERRY_HAVE_ACTIVE_MEMCG

/* The process may have called exec since it submitted, and its first thread may have exited. */
static struct mm_struct *grab_mm(struct pid *process)
{
	struct task_struct *leader, *thread;
	struct mm_struct *mm = NULL;

	rcu_read_lock();
	leader = pid_task(process, PIDTYPE_TGID);
	if (!leader)
		goto unlock;
	for_each_thread(leader, thread) {
		task_lock(thread);
		mm = thread->mm;
		if (mm)
			mmgrab(mm);
		task_unlock(thread);
		if (mm)
			break;
	}
unlock:
	rcu_read_unlock();
	return mm;
}

/*
 * The worker touches no user memory, so it keeps only the mm_struct, as a lazy TLB does. Keeping
 * the mappings too would let a hung read keep a dead process's Ferry file open.
 */
struct mm_struct *ferry_begin_cache_charge(struct pid *process)
{
	struct mm_struct *mm = current->mm ? NULL : grab_mm(process);

	if (mm)
		kthread_use_mm(mm);
	return mm;
}

void ferry_end_cache_charge(struct mm_struct *mm)
{
	if (mm) {
		kthread_unuse_mm(mm);
		mmdrop(mm);
	}
}

#endif
