// SPDX-License-Identifier: GPL-2.0-only
/* The identity and limits of whoever submits file I/O, and taking them on in a worker. */

#include <linux/cred.h>
#include <linux/ioprio.h>
#include <linux/module.h>

#include "submitter.h"

int ferry_submitter_capture(struct ferry_submitter *submitter, struct ferry_client *client)
{
	int ret;

	submitter->pool = ferry_pool_get(client);
	if (IS_ERR(submitter->pool))
		return PTR_ERR(submitter->pool);
	ret = ferry_pool_staff(submitter->pool);
	if (ret) {
		ferry_pool_put(submitter->pool);
		return ret;
	}
	submitter->cred = get_current_cred();
	submitter->file_size_limit = rlimit(RLIMIT_FSIZE);
	submitter->io_priority = get_current_ioprio();
	/* The I/O can outlive the Ferry file that asked for it, so it keeps the module loaded. */
	__module_get(THIS_MODULE);
	return 0;
}

void ferry_submitter_put(struct ferry_submitter *submitter)
{
	put_cred(submitter->cred);
	ferry_pool_put(submitter->pool);
	module_put(THIS_MODULE);
}

struct ferry_impersonation ferry_submitter_enter(const struct ferry_submitter *submitter)
{
	struct ferry_impersonation state = { .cred = get_cred(submitter->cred) };

	/* I/O for the page cache goes by the task's priority, and not by the kiocb's. */
#ifdef CONFIG_BLOCK
	if (get_current_ioprio() != submitter->io_priority)
		set_task_ioprio(current, submitter->io_priority);
#endif
	state.mm = ferry_begin_cache_charge(submitter->pool->process);
	state.own_cred = override_creds(state.cred);
	return state;
}

void ferry_submitter_leave(const struct ferry_impersonation *state)
{
	revert_creds(state->own_cred);
	ferry_end_cache_charge(state->mm);
	put_cred(state->cred);
}
