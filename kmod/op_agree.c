// SPDX-License-Identifier: GPL-2.0-only
/*
 * AGREE: all ranks of a group meet and compare descriptors.
 *
 * A group has one open round. It closes when the last rank comes, or as soon as
 * it cannot succeed. A rank that comes to a closed round fails, and so catches up.
 */

#include "group.h"
#include "mailbox.h"
#include "ops.h"

static struct ferry_group *group_of(struct ferry_request *request)
{
	return to_member(request->dst)->group;
}

static u32 rank_of(struct ferry_request *request)
{
	return to_member(request->dst)->rank;
}

static void fail(struct ferry_request *request, int error, const struct ferry_detail *detail)
{
	WRITE_ONCE(request->batch->disagreed, true);
	ferry_request_finish(request, error, detail);
}

/*
 * Fail @request because @rank had @error. A timeout or a departure is passed on as it is, and
 * any other error becomes EREMOTEIO.
 */
static void fail_because_of(struct ferry_request *request, u32 rank, int error)
{
	struct ferry_detail detail = { rank, { -error } };

	fail(request, error == -ETIMEDOUT || error == -EPIPE ? error : -EREMOTEIO, &detail);
}

u32 ferry_agree_missing_rank(struct ferry_group *group)
{
	u32 rank;

	lockdep_assert_held(&group->agreeing.lock);
	for (rank = 0; rank < group->size; rank++)
		if (group->ranks[rank].next_round <= group->round)
			return rank;
	return FERRY_NO_RANK;
}

static void close_round(struct ferry_group *group, struct list_head *waiting)
{
	struct ferry_request *request, *next;

	lockdep_assert_held(&group->agreeing.lock);
	list_for_each_entry_safe(request, next, &group->agreeing.requests, node) {
		ferry_unpark(&group->agreeing, request);
		list_add_tail(&request->node, waiting);
	}
	group->round++;
	group->arrived = 0;
}

static void fail_round_and_unlock(struct ferry_group *group, u32 rank, int error)
	__releases(&group->agreeing.lock)
{
	struct ferry_request *request, *next;
	LIST_HEAD(waiting);

	close_round(group, &waiting);
	group->failed_rank = rank;
	group->failed_error = error;
	spin_unlock_irq(&group->agreeing.lock);

	list_for_each_entry_safe(request, next, &waiting, node)
		fail_because_of(request, rank, error);
}

void ferry_agree_fail_stranded(struct ferry_group *group)
{
	lockdep_assert_held(&group->lock);
	spin_lock_irq(&group->agreeing.lock);
	if (group->arrived)
		fail_round_and_unlock(group, group->first_to_leave, -EPIPE);
	else
		spin_unlock_irq(&group->agreeing.lock);
}

static struct ferry_detail descriptor_of(struct ferry_request *request)
{
	struct ferry_op *op = &request->op;

	return (struct ferry_detail){ rank_of(request), { op->src_offset, op->length, op->value } };
}

static bool describes(const struct ferry_detail *descriptor, struct ferry_request *request)
{
	struct ferry_detail own = descriptor_of(request);

	return !memcmp(descriptor->words, own.words, sizeof(own.words));
}

/*
 * Finish a round that every rank has come to. If any two descriptors differ, each rank fails and
 * is shown one that differs from its own.
 */
static void compare_and_finish(struct list_head *all, struct ferry_pass *pass)
{
	struct ferry_request *request = list_first_entry(all, typeof(*request), node), *next;
	struct ferry_detail first = descriptor_of(request), other = { FERRY_NO_RANK };

	list_for_each_entry(request, all, node)
		if (other.peer == FERRY_NO_RANK && !describes(&first, request))
			other = descriptor_of(request);

	if (other.peer != FERRY_NO_RANK) {
		list_for_each_entry_safe(request, next, all, node)
			fail(request, -EBADE, describes(&first, request) ? &other : &first);
		return;
	}
	/* The last to come is the caller's own. */
	list_move_tail(all->prev, &pass->succeeded);
	list_for_each_entry(request, all, node)
		ferry_pass_offer_help(pass, request->batch);
	list_splice_tail(all, &pass->succeeded_elsewhere);
}

/* Give @request its rank's next round. Return false if the rank is still in the open one. */
static bool take_round(struct ferry_group *group, struct ferry_request *request)
{
	struct ferry_group_rank *rank = &group->ranks[rank_of(request)];

	lockdep_assert_held(&group->agreeing.lock);
	if (rank->next_round > group->round)
		return false;
	request->agree.posted = true;
	request->agree.round = rank->next_round++;
	ferry_mailbox_show_round(group, rank_of(request));
	return true;
}

static int start_agree(struct ferry_request *request, struct ferry_pass *pass)
{
	struct ferry_group *group = group_of(request);
	struct ferry_detail detail = { FERRY_NO_RANK };
	LIST_HEAD(all);
	int error = 0;

	spin_lock_irq(&group->agreeing.lock);
	detail.peer = READ_ONCE(group->first_to_leave);
	if (detail.peer != FERRY_NO_RANK) {
		error = -EPIPE;
	} else if (!take_round(group, request)) {
		error = -EALREADY;
	} else if (request->agree.round < group->round) {
		error = -EREMOTEIO;
		detail = (struct ferry_detail){ group->failed_rank, { -group->failed_error } };
	} else {
		ferry_park(&group->agreeing, request);
		group->arrived++;
		/* Count only the parked ones. One that was just withdrawn will fail the round. */
		if (group->agreeing.count == group->size)
			close_round(group, &all);
	}
	spin_unlock_irq(&group->agreeing.lock);

	if (error)
		fail(request, error, &detail);
	else if (!list_empty(&all))
		compare_and_finish(&all, pass);
	return FERRY_HANDED_OFF;
}

static void abort_agree(struct ferry_request *request, int error)
{
	struct ferry_group *group = group_of(request);
	struct ferry_detail detail = { FERRY_NO_RANK };

	spin_lock_irq(&group->agreeing.lock);
	if ((request->agree.posted || take_round(group, request)) &&
	    request->agree.round == group->round) {
		if (error == -ETIMEDOUT)
			detail.peer = ferry_agree_missing_rank(group);
		fail_round_and_unlock(group, error == -ETIMEDOUT ? detail.peer : rank_of(request),
				      error);
	} else {
		if (error == -ETIMEDOUT)
			detail.peer = group->failed_rank;
		spin_unlock_irq(&group->agreeing.lock);
	}
	fail(request, error, &detail);
}

const struct ferry_op_type ferry_agree = {
	.fields = FERRY_USES_TIMEOUT | FERRY_USES_SRC_OFFSET | FERRY_USES_LENGTH | FERRY_USES_VALUE,
	.dst_types = FERRY_MEMBER,
	.waits = true,
	.start = start_agree,
	.abort = abort_agree,
};
