// SPDX-License-Identifier: MIT
/* Joins and leaves the driver's groups, and reads the states of their ranks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/comm/hosts.h"
#include "core/comm/mailbox.h"
#include "core/comm/private.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"

#define MAX_NAMED_RANKS 16

static SHIM_PER_PROCESS pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, shim_group) groups;

/* Cards meet over the network, so a job is a network namespace unless FERRY_JOB names one. */
static void confine_to_job(struct ferry_group_join *args)
{
	uint64_t job = shim_settings()->job;

	if (!job)
		args->flags = FERRY_GROUP_PRIVATE;
	for (size_t i = 0; i < sizeof(job); i++)
		args->token[i] ^= job >> (8 * i);
}

int shim_group_join(struct shim_group *group, const void *token, size_t token_bytes, uint64_t note,
		    uint32_t *found_size)
{
	struct ferry_group_join args = {
		.ranks = group->size, .rank = group->rank, .device = group->device, .note = note
	};
	int err;

	memcpy(args.token, token, token_bytes);
	if (group->job_scoped)
		confine_to_job(&args);
	err = shim_sys_group_join(&args);
	group->handle = err ? 0 : args.out_handle;
	*found_size = args.out_ranks;

	SHIM_LOCKED(&groups_lock);
	if (!err)
		LIST_INSERT_HEAD(&groups, group, link);
	return err;
}

static uint32_t take_handle(struct shim_group *group)
{
	SHIM_LOCKED(&groups_lock);

	if (group->handle)
		LIST_REMOVE(group, link);
	return __atomic_exchange_n(&group->handle, 0, __ATOMIC_RELAXED);
}

void shim_group_leave(struct shim_group *group)
{
	shim_hosts_leave(group);
	shim_mailboxes_free(group);
	shim_sys_destroy(take_handle(group));
}

static SHIM_RARE int leave_out_of_step(struct shim_group *group, int err)
{
	shim_sys_destroy(take_handle(group));
	return shim_fail(err, "%s; a part of the call was done already, so rank %u has left %s",
			 shim_cause(), group->rank, group->name ?: "its group");
}

int shim_finish_in_driver(struct shim_group *group, struct shim_stream *stream,
			  struct ferry_op *ops, uint32_t left, uint32_t count,
			  struct shim_mark *mark)
{
	int err = shim_stream_submit_seized(stream, ops, left, mark);

	return likely(!err) || left == count ? err : leave_out_of_step(group, err);
}

void shim_for_each_group(void (*visit)(const struct shim_group *group, void *context),
			 void *context)
{
	SHIM_LOCKED(&groups_lock);
	const struct shim_group *group;

	LIST_FOREACH(group, &groups, link)
		visit(group, context);
}

SHIM_RARE int shim_group_wait(const struct shim_group *group, uint64_t deadline,
			      struct ferry_rank **ranks)
{
	struct ferry_group_wait args = { .handle = group->handle, .deadline_ns = deadline };

	if (ranks) {
		*ranks = calloc(group->size, sizeof(**ranks));
		if (!*ranks)
			return shim_no_memory();
		args.ranks = (uintptr_t)*ranks;
		args.capacity = group->size;
	}
	return shim_wait_group(&args, group,
			       group->meeting || group->layout ? shim_hosts_wait : NULL);
}

struct ferry_rank *shim_group_ranks(const struct shim_group *group)
{
	struct ferry_rank *ranks = calloc(group->size, sizeof(*ranks));
	struct ferry_group_wait args = { .handle = group->handle,
					 .capacity = group->size,
					 .ranks = (uintptr_t)ranks };
	int err = ranks ? shim_sys_group_wait(&args) : -ENOMEM;

	if (err && err != -ETIME && err != -EPIPE) {
		free(ranks);
		return NULL;
	}
	shim_hosts_add_ranks(group, ranks);
	return ranks;
}

uint32_t shim_group_name_ranks(const struct shim_group *group, const struct ferry_rank *ranks,
			       enum ferry_rank_state state, char *text, size_t size)
{
	char list[MAX_NAMED_RANKS * sizeof(", 4294967295")] = "";
	uint32_t count = 0;
	int used = 0;

	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (ranks[rank].state == state && count++ < MAX_NAMED_RANKS)
			used += sprintf(list + used, "%s%u", used ? ", " : "", rank);
	}
	snprintf(text, size, "rank%s %s%s", count == 1 ? "" : "s", list,
		 count > MAX_NAMED_RANKS ? " and more" : "");
	return count;
}

const char *shim_group_advice(const struct shim_group *group)
{
	if (shim_hosts_advice(group))
		return shim_hosts_advice(group);
	if (!group->job_scoped)
		return NULL;
	if (shim_settings()->job)
		return "only ranks with the same FERRY_JOB can meet this one";
	return "ranks in another container or network namespace can meet this one only if all set the same FERRY_JOB=name";
}

void shim_group_add_advice(const struct shim_group *group)
{
	if (shim_group_advice(group))
		shim_set_cause("%s; %s", shim_cause(), shim_group_advice(group));
}

uint32_t shim_group_find(const struct shim_group *group, enum ferry_rank_state state,
			 uint32_t first)
{
	struct ferry_rank *ranks;
	int err = shim_group_wait(group, 0, &ranks);
	uint32_t rank = !err || err == -ETIME || err == -EPIPE ? first : group->size;

	while (rank < group->size && ranks[rank].state != state)
		rank++;
	free(ranks);
	return rank < group->size ? rank : FERRY_NO_RANK;
}

void shim_messages_to_copy(struct ferry_op *send, struct ferry_op *receive)
{
	*receive = (struct ferry_op){
		.opcode = FERRY_OP_COPY,
		.link = receive->link ?: send->link,
		.cookie = receive->cookie,
		.dst = receive->dst,
		.dst_offset = receive->dst_offset,
		.src = send->src,
		.src_offset = send->src_offset,
		.length = send->length,
	};
	*send = (struct ferry_op){ .opcode = FERRY_OP_NOP, .cookie = send->cookie };
}

void shim_read_disagreement(const struct ferry_queue_error *error, union shim_descriptor *ours,
			    union shim_descriptor *theirs)
{
	const struct ferry_op *op = &error->out_op;

	*ours = (union shim_descriptor){ .words = { op->src_offset, op->length, op->value } };
	memcpy(theirs->words, error->out_detail, sizeof(theirs->words));
}
