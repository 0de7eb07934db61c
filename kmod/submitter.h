/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whoever submitted file I/O. A worker of that process issues the I/O, so it is in the right
 * cgroups already. It takes on the rest, which threads need not share.
 */
#ifndef FERRY_SUBMITTER_H
#define FERRY_SUBMITTER_H

#include "pool.h"

/* Each batch has one. It owns references to the credentials, the pool and the module. */
struct ferry_submitter {
	/* NULL if the batch has no file I/O; the other fields are then unused. */
	const struct cred *cred;
	struct ferry_pool *pool;
	u64 file_size_limit;
	u16 io_priority;
};

/*
 * What a worker needs in order to become itself again. The batch may be gone by then, so this
 * has its own reference to the submitter's @cred.
 */
struct ferry_impersonation {
	const struct cred *cred;
	const struct cred *own_cred;
	struct mm_struct *mm;
};

/* Fill in @submitter from the current task. Return zero or a negative errno. May sleep. */
int ferry_submitter_capture(struct ferry_submitter *submitter, struct ferry_client *client);

/* Drop the references of a captured @submitter, in any context. */
void ferry_submitter_put(struct ferry_submitter *submitter);

/*
 * Act with @submitter's credentials until the result is passed to ferry_submitter_leave(), and
 * take its I/O priority. Only a worker may do this. The caller applies the file size limit.
 */
struct ferry_impersonation ferry_submitter_enter(const struct ferry_submitter *submitter);
void ferry_submitter_leave(const struct ferry_impersonation *state);

#endif /* FERRY_SUBMITTER_H */
