// SPDX-License-Identifier: GPL-2.0-only
/* The identity and limits of whoever submits file I/O, and taking them on in a worker. */

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/ioprio.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "submitter.h"

#ifdef CONFIG_BLK_CGROUP
static struct cgroup_subsys_state *get_io_cgroup(void)
{
	return task_get_css(current, io_cgrp_id);
}

static void put_io_cgroup(struct cgroup_subsys_state *cgroup)
{
	css_put(cgroup);
}

static void use_io_cgroup(struct cgroup_subsys_state *cgroup)
{
	kthread_associate_blkcg(cgroup);
}
#else
static struct cgroup_subsys_state *get_io_cgroup(void)
{
	return NULL;
}

static void put_io_cgroup(struct cgroup_subsys_state *cgroup)
{
}

static void use_io_cgroup(struct cgroup_subsys_state *cgroup)
{
}
#endif

void ferry_submitter_capture(struct ferry_submitter *submitter)
{
	submitter->cred = get_current_cred();
	submitter->memcg = get_mem_cgroup_from_mm(current->mm);
	submitter->io_cgroup = get_io_cgroup();
	submitter->file_size_limit = rlimit(RLIMIT_FSIZE);
	submitter->io_priority = get_current_ioprio();
	/* The I/O can outlive the Ferry file that asked for it, so it keeps the module loaded. */
	__module_get(THIS_MODULE);
}

void ferry_submitter_put(struct ferry_submitter *submitter)
{
	put_cred(submitter->cred);
	mem_cgroup_put(submitter->memcg);
	put_io_cgroup(submitter->io_cgroup);
	module_put(THIS_MODULE);
}

struct ferry_impersonation ferry_submitter_enter(const struct ferry_submitter *submitter)
{
	struct ferry_impersonation state = {
		.cred = get_cred(submitter->cred),
		.memcg = submitter->memcg,
	};

	ferry_memcg_get(state.memcg);
	state.own_cred = override_creds(state.cred);
	state.own_memcg = set_active_memcg(state.memcg);
	use_io_cgroup(submitter->io_cgroup);
	return state;
}

void ferry_submitter_leave(const struct ferry_impersonation *state)
{
	use_io_cgroup(NULL);
	set_active_memcg(state->own_memcg);
	revert_creds(state->own_cred);
	mem_cgroup_put(state->memcg);
	put_cred(state->cred);
}
