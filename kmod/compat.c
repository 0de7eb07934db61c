// SPDX-License-Identifier: GPL-2.0-only
/* The stand-ins of compat.h that are too long for a header. */

#include <linux/cgroup.h>
#include <linux/kthread.h>
#include <linux/magic.h>
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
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
