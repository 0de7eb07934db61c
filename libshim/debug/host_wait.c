// SPDX-License-Identifier: MIT
/*
 * Notices, by which other processes see what a thread waits for. A notice is a WAIT on a counter
 * that nobody signals, and its value and its cookie carry the news.
 *
 * Nothing tells which process a rank will be until it joins, so the notice of a join names
 * suspects. It names none while some process is free to join, because a cycle through them might be
 * false.
 */
#include <string.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/comm/hosts.h"
#include "core/device/ioctl.h"
#include "debug/waits.h"

#define MAX_SUSPECTS 8
/* A value has these bits, and below them the awaited stream or the suspect. */
#define NEVER (1ULL << 62)
#define STALLED (1ULL << 61)
#define JOINS (1ULL << 60)

struct notice {
	uint32_t count;
	struct ferry_op ops[MAX_SUSPECTS];
};

struct search {
	const struct shim_group *group;
	struct ferry_rank *ranks;
	struct ferry_wait_entry *waits;
	uint32_t wait_count;
	bool hopeful; /* A process of the job that has not joined is free to do so. */
	struct notice *notice;
};

static __thread struct notice posted;
static __thread uint32_t queue, counter;

SHIM_AFTER_FORK(forget_notice)
{
	posted.count = queue = counter = 0;
}

static void add(struct notice *notice, uint64_t value, uint64_t cookie)
{
	for (uint32_t i = 0; i < notice->count; i++) {
		if (notice->ops[i].value == (NEVER | value))
			return;
	}
	if (notice->count < MAX_SUSPECTS)
		notice->ops[notice->count++] = (struct ferry_op){ .opcode = FERRY_OP_WAIT,
								  .cookie = cookie,
								  .value = NEVER | value };
}

void notice_decode(struct ferry_wait_entry *entry)
{
	uint64_t value = entry->op.value;

	entry->waited_ns = value & STALLED ? FERRY_FOREVER : 0;
	entry->target = value & JOINS ? FERRY_TARGET_RANK : FERRY_TARGET_QUEUE;
	entry->target_id = value & JOINS ? 0 : (uint32_t)value;
	if (!(value & JOINS))
		return;
	entry->rank = entry->op.cookie >> 32;
	entry->peer = (uint32_t)entry->op.cookie;
	/* Another host's suspect has a pid that means nothing here. */
	entry->peer_pid = entry->pid < SHIM_FIRST_FOREIGN_PID ? (pid_t)value : 0;
}

static bool is_absent(const struct search *search, uint32_t rank)
{
	return rank < search->group->size && search->ranks[rank].state == FERRY_RANK_ABSENT;
}

static bool has_joined(const struct search *search, pid_t pid)
{
	for (uint32_t rank = 0; rank < search->group->size; rank++) {
		if (search->ranks[rank].pid == pid)
			return true;
	}
	return false;
}

/* The suspect is taken for the rank that it is elsewhere, if that one is missing here. */
static void add_suspect(struct search *search, pid_t pid, uint32_t rank)
{
	if (!is_absent(search, rank)) {
		for (rank = 0; rank + 1 < search->group->size && !is_absent(search, rank);)
			rank++;
	}
	add(search->notice, JOINS | (uint32_t)pid, (uint64_t)search->group->rank << 32 | rank);
}

static bool is_waiting(const struct search *search, pid_t pid)
{
	bool all_post = aid_settings->checks & SHIM_CHECK_DEADLOCKS, waits = false;

	for (const struct ferry_wait_entry *wait = search->waits;
	     wait < search->waits + search->wait_count; wait++) {
		if (wait->pid == pid && ends_by_itself(wait))
			return false;
		waits |= wait->pid == pid && (!all_post || is_notice(wait));
	}
	return waits;
}

static bool is_free_to_join(pid_t pid, const void *search)
{
	return !has_joined(search, pid) && !is_waiting(search, pid);
}

static void suspect_members(const struct shim_group *other, void *context)
{
	struct search *search = context;
	struct ferry_rank *members = shim_group_ranks(other);

	for (uint32_t rank = 0; members && !search->hopeful && rank < other->size; rank++) {
		pid_t pid = members[rank].pid;

		if (members[rank].state != FERRY_RANK_PRESENT || has_joined(search, pid))
			continue;
		search->hopeful = !is_waiting(search, pid);
		add_suspect(search, pid, rank);
	}
	free(members);
}

/* Ranks that make two communicators in different orders may have met nowhere yet. */
static void suspect_joiners(struct search *search)
{
	for (uint32_t i = 0; i < search->wait_count; i++) {
		struct ferry_wait_entry *wait = &search->waits[i];

		if (is_notice(wait))
			notice_decode(wait);
		if (is_join(wait) && is_absent(search, wait->rank) &&
		    !has_joined(search, wait->pid) && shares_network(wait->pid))
			add_suspect(search, wait->pid, wait->rank);
	}
}

/* The ranks of one process would all find the same suspects, so only the first one searches. */
static bool is_first_in_process(const struct search *search)
{
	pid_t pid = getpid();

	for (uint32_t rank = 0; rank < search->group->rank; rank++) {
		if (search->ranks[rank].pid == pid)
			return false;
	}
	return true;
}

uint32_t count_arrivals(const struct shim_group *group)
{
	struct ferry_rank *ranks = shim_group_ranks(group);
	uint32_t count = 0;

	for (uint32_t rank = 0; ranks && rank < group->size; rank++)
		count += ranks[rank].state != FERRY_RANK_ABSENT;
	free(ranks);
	return count;
}

static void describe_join(const struct shim_group *group, struct notice *notice)
{
	const uint32_t arrivals = count_arrivals(group);
	struct search search = { group, shim_group_ranks(group), .notice = notice };

	if (!search.ranks)
		return;
	if (arrivals < group->size && is_first_in_process(&search) &&
	    !shim_list(FERRY_LIST_WAITS, 0, sizeof(*search.waits), (void **)&search.waits,
		       &search.wait_count)) {
		shim_for_each_group(suspect_members, &search);
		suspect_joiners(&search);
		if (search.hopeful || (notice->count && any_twin(is_free_to_join, &search)))
			notice->count = 0;
		/* The rank that was missed may have joined, and even ended, during the search. */
		if (count_arrivals(group) != arrivals)
			notice->count = 0;
	}
	/* Ranks on several hosts may all have come, and still be starting their transport. */
	if (!notice->count && arrivals < group->size)
		add_suspect(&search, 0, 0);
	free(search.waits);
	free(search.ranks);
}

/* A failure only hides this thread from the others' reports. */
static void submit(const struct notice *notice)
{
	struct ferry_queue_create create = { .label = NOTICE_LABEL };
	struct notice copy = *notice;

	if (shim_counter_create(&counter) || shim_sys_queue_create(&create))
		return;
	queue = create.out_handle;
	for (uint32_t i = 0; i < copy.count; i++)
		copy.ops[i].src = counter;
	if (!shim_sys_queue_submit(&(struct ferry_queue_submit){
		    .handle = queue, .count = copy.count, .ops = (uintptr_t)copy.ops }))
		posted = *notice;
}

void notice_post(const struct shim_wait *wait, bool stalled)
{
	struct notice notice = { 0 };

	if (wait->group)
		describe_join(wait->group, &notice);
	else
		add(&notice, wait->stream ? wait->stream->id : 0, 0);
	for (uint32_t i = 0; stalled && i < notice.count; i++)
		notice.ops[i].value |= STALLED;
	if (notice.count == posted.count &&
	    !memcmp(notice.ops, posted.ops, notice.count * sizeof(*notice.ops)))
		return;
	notice_withdraw();
	submit(&notice);
}

void notice_withdraw(void)
{
	if (!counter)
		return;
	shim_sys_destroy(queue);
	shim_sys_destroy(counter);
	posted.count = queue = counter = 0;
}
