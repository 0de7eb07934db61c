/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The identity of whoever submitted file I/O. A worker takes it on while it issues that I/O, so
 * that permissions, charges and limits apply as if the submitter had issued it.
 */
#ifndef FERRY_SUBMITTER_H
#define FERRY_SUBMITTER_H

#include <linux/types.h>

/* Each batch has one. It owns references to the credentials, the cgroups and the module. */
struct ferry_submitter {
	/* NULL if the batch has no file I/O; the other fields are then unused. */
	const struct cred *cred;
	struct mem_cgroup *memcg;
	struct cgroup_subsys_state *io_cgroup;
	u64 file_size_limit;
	u16 io_priority;
};

/*
 * What a worker needs in order to become itself again. The batch may be gone by then, so this
 * has its own references to the submitter's @cred and @memcg.
 */
struct ferry_impersonation {
	const struct cred *cred;
	const struct cred *own_cred;
	struct mem_cgroup *memcg;
	struct mem_cgroup *own_memcg;
};

/* Fill in @submitter from the current task, and take its references. */
void ferry_submitter_capture(struct ferry_submitter *submitter);

/* Drop the references of a captured @submitter, in any context. */
void ferry_submitter_put(struct ferry_submitter *submitter);

/*
 * Act with @submitter's credentials and cgroups until the result is passed to
 * ferry_submitter_leave(). Only a kernel thread may do this. The caller applies the file size
 * limit and the I/O priority itself.
 */
struct ferry_impersonation ferry_submitter_enter(const struct ferry_submitter *submitter);
void ferry_submitter_leave(const struct ferry_impersonation *state);

#endif /* FERRY_SUBMITTER_H */
