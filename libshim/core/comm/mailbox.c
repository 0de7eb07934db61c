// SPDX-License-Identifier: MIT
/*
 * Opens mailboxes, and holds their meetings. selftests/protocol/mailbox.pml is a model of this file
 * and of the driver's half. These barriers pair, on any architecture:
 *
 * - The store of a stamp releases its letter, and the other parties' loads of it acquire that.
 * - The same pair frees a letter for reuse. A box has two, and meetings that take place use them
 *   in turn. One is written again only after a later meeting, to which each party has posted after
 *   it had read that letter.
 * - That store, those loads and the load of "decided" are sequentially consistent, and pair with
 *   smp_mb() in the driver's decide_below(). If a party sees all posts and no decision, then the
 *   driver sees all posts when it decides.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/settings.h"
#include "core/comm/mailbox.h"
#include "core/device/ioctl.h"
#include "core/memory/alias.h"

/* A group that makes only a few calls is not worth the pages. */
#define CALLS_TO_OPEN 4
/* Between two looks at the driver's state, and between two at the clock. */
#define LOOKS_PER_STATE 16
#define LOOKS_PER_CLOCK 256
/* Ranks with a CPU each are seldom further apart than this, so they make no system call. */
#define UNYIELDING_NS 20000
/*
 * However long other tasks run, a wait has this many rounds, unless it lasts for so many budgets.
 */
#define MIN_ROUNDS 10
#define MAX_STRETCH 40
/* The longest rest lasts for two to this power of operations. */
#define MAX_MISSES 10

#define load(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)

/* Visits the parties other than the caller, without a branch to skip that one. */
#define for_each_other(other, mailbox)                                       \
	for (uint32_t other = !(mailbox)->party; other < (mailbox)->parties; \
	     other += 1 + (other + 1 == (mailbox)->party))

struct shim_mailboxes {
	bool crowded;
	uint32_t count;
	struct shim_mailbox at[SHIM_MAILBOX_PEERS];
};

static SHIM_RARE bool make_mailboxes(struct shim_group *group)
{
	if (!shim_settings()->mailbox_wait_ns || ++group->short_calls < CALLS_TO_OPEN)
		return false;
	group->mailboxes = calloc(1, sizeof(*group->mailboxes));
	if (group->mailboxes)
		group->mailboxes->crowded = group->size > sysconf(_SC_NPROCESSORS_ONLN);
	return group->mailboxes;
}

bool shim_mailboxes_crowded(const struct shim_group *group)
{
	return group->mailboxes->crowded;
}

size_t shim_letter_bytes(const struct shim_group *group, uint32_t peer)
{
	return peer == FERRY_NO_RANK && shim_mailboxes_crowded(group) ? SHIM_CROWDED_LETTER_BYTES :
									SHIM_LETTER_BYTES;
}

bool shim_mailboxes_take(struct shim_group *group)
{
	/* A mailbox needs every party in one driver's group. */
	if (group->layout || __atomic_exchange_n(&group->mailboxes_taken, true, __ATOMIC_ACQUIRE))
		return false;
	if ((likely(group->mailboxes) || make_mailboxes(group)) && shim_aliases_hold())
		return true;
	__atomic_store_n(&group->mailboxes_taken, false, __ATOMIC_RELEASE);
	return false;
}

void shim_mailboxes_give_back(struct shim_group *group)
{
	__atomic_store_n(&group->mailboxes_taken, false, __ATOMIC_RELEASE);
	shim_aliases_release();
}

static size_t view_bytes(const struct shim_mailbox *mailbox)
{
	return getpagesize() + mailbox->parties * mailbox->box_bytes;
}

static void close_mailbox(struct shim_mailbox *mailbox)
{
	if (mailbox->own)
		shim_sys_unmap(mailbox->own, mailbox->box_bytes);
	if (mailbox->state)
		shim_sys_unmap((void *)mailbox->state, view_bytes(mailbox));
	shim_sys_destroy(mailbox->handle);
	*mailbox = (struct shim_mailbox){ .peer = mailbox->peer };
}

void shim_mailboxes_free(struct shim_group *group)
{
	for (uint32_t i = 0; group->mailboxes && i < group->mailboxes->count; i++)
		close_mailbox(&group->mailboxes->at[i]);
	free(group->mailboxes);
	group->mailboxes = NULL;
}

/* A failure is no error. The work then goes to the driver, which reports whatever is wrong. */
static SHIM_RARE void open_mailbox(const struct shim_group *group, uint32_t peer,
				   struct shim_mailbox *mailbox)
{
	bool for_all = peer == FERRY_NO_RANK;
	size_t letter_bytes = shim_letter_bytes(group, peer);
	struct ferry_mailbox_open args = {
		.handle = group->handle,
		.peer = peer,
		.lane = for_all ? 0 : SHIM_LANE_POINT_TO_POINT,
		.length = roundup(2 * (letter_bytes + sizeof(*mailbox->counts)), getpagesize()),
	};
	void *own = NULL, *view = NULL;
	SHIM_KEEP_CAUSE;
	int err;

	mailbox->peer = peer;
	if (shim_sys_mailbox_open(&args))
		return;
	mailbox->handle = args.out_handle;
	mailbox->parties = for_all ? group->size : 2;
	mailbox->party = for_all ? group->rank : group->rank > peer;
	mailbox->crowded = shim_mailboxes_crowded(group);
	mailbox->box_bytes = args.length;
	err = shim_sys_map(mailbox->handle, mailbox->box_bytes, PROT_READ | PROT_WRITE, &own);
	err = err ?: shim_sys_map(mailbox->handle, view_bytes(mailbox), PROT_READ, &view);
	mailbox->own = own;
	mailbox->state = view;
	if (err) {
		close_mailbox(mailbox);
		return;
	}
	mailbox->boxes = (const char *)view + getpagesize();
	mailbox->counts = (struct ferry_mailbox_counts *)(mailbox->own + mailbox->box_bytes) - 1;
	mailbox->letter_offset = mailbox->box_bytes / 2;
}

static struct shim_mailbox *find_mailbox(const struct shim_group *group, uint32_t peer)
{
	struct shim_mailboxes *all = group->mailboxes;
	uint32_t i = 0;

	while (i < all->count && all->at[i].peer != peer)
		i++;
	if (unlikely(i == all->count)) {
		if (i == SHIM_MAILBOX_PEERS)
			return NULL;
		open_mailbox(group, peer, &all->at[all->count++]);
	}
	return likely(all->at[i].handle) ? &all->at[i] : NULL;
}

/* Tells whether nothing of these parties is unmatched in the driver, where it would come first. */
static bool driver_is_even(const struct shim_mailbox *mailbox)
{
	const __u64(*started)[2] = mailbox->state->started;
	uint64_t sends = load(started[mailbox->party][0]);
	uint64_t receives = load(started[mailbox->party][1]);

	for_each_other(party, mailbox) {
		if (load(started[party][1]) != sends || load(started[party][0]) != receives)
			return false;
	}
	return true;
}

/* Returns how much this party has started in the driver. All have the same while that is even. */
static uint64_t driver_progress(const struct shim_mailbox *mailbox)
{
	const __u64 *started = mailbox->state->started[mailbox->party];

	return load(started[0]) + load(started[1]);
}

struct shim_mailbox *shim_mailbox_ready(struct shim_group *group, uint32_t peer)
{
	struct shim_mailbox *mailbox = find_mailbox(group, peer);

	if (!mailbox ||
	    (unlikely(mailbox->misses) && driver_progress(mailbox) < mailbox->rest_until) ||
	    load(mailbox->state->decided) == FERRY_MAILBOX_CLOSED || !driver_is_even(mailbox))
		return NULL;
	return mailbox;
}

void *shim_mailbox_draft(const struct shim_mailbox *mailbox)
{
	return mailbox->own + mailbox->draft_offset;
}

const void *shim_mailbox_letter(const struct shim_mailbox *mailbox, uint32_t party)
{
	return mailbox->boxes + party * mailbox->box_bytes + mailbox->letter_offset;
}

void shim_mailbox_post(struct shim_mailbox *mailbox)
{
	struct shim_envelope *envelope = shim_mailbox_draft(mailbox);
	uint64_t decided = load(mailbox->state->decided);

	/* If the mailbox has just been closed, any number is void. */
	if (unlikely(decided > mailbox->stamp) && decided != FERRY_MAILBOX_CLOSED)
		mailbox->stamp = decided;
	__atomic_store_n(&envelope->stamp, ++mailbox->stamp, __ATOMIC_SEQ_CST);
}

static const struct shim_envelope *awaited_from(const struct shim_mailbox *mailbox, uint32_t party)
{
	return (const void *)(mailbox->boxes + party * mailbox->box_bytes + mailbox->draft_offset);
}

static bool is_decided(const struct shim_mailbox *mailbox)
{
	return load(mailbox->state->decided) >= mailbox->stamp;
}

static bool has_overstayed(const struct shim_patience *patience)
{
	return patience->last_look - patience->began >
	       MAX_STRETCH * shim_settings()->mailbox_wait_ns;
}

/* Returns false if the wait must end. Before that, a missing rank may need this very CPU. */
static SHIM_RARE bool keep_waiting(const struct shim_mailbox *mailbox,
				   struct shim_patience *patience)
{
	uint64_t budget = shim_settings()->mailbox_wait_ns, now;

	if (!patience->began)
		patience->began = patience->last_look = shim_now();
	if (mailbox->crowded || patience->spent >= UNYIELDING_NS)
		sched_yield();
	now = shim_now();
	patience->spent += MIN(now - patience->last_look, budget / MIN_ROUNDS);
	patience->last_look = now;
	return patience->spent < budget && !has_overstayed(patience);
}

static bool await_post(const struct shim_mailbox *mailbox, uint32_t party,
		       struct shim_patience *patience)
{
	const uint64_t *stamp = &awaited_from(mailbox, party)->stamp, own = mailbox->stamp;

	for (unsigned int looks = 1; load(*stamp) != own; looks++) {
		if (likely(looks % LOOKS_PER_STATE))
			continue;
		if (is_decided(mailbox) || !driver_is_even(mailbox) ||
		    (looks % LOOKS_PER_CLOCK == 0 && !keep_waiting(mailbox, patience)))
			return load(*stamp) == own;
	}
	return true;
}

static SHIM_RARE bool met_after_all(const struct shim_mailbox *mailbox)
{
	struct ferry_mailbox_withdraw args = { .handle = mailbox->handle,
					       .meeting = mailbox->stamp - 1 };
	SHIM_KEEP_CAUSE;

	return !shim_sys_mailbox_withdraw(&args) && args.out_met;
}

static bool await_all(const struct shim_mailbox *mailbox, struct shim_patience *patience)
{
	for_each_other(party, mailbox) {
		if (unlikely(!await_post(mailbox, party, patience)))
			return false;
	}
	return true;
}

bool shim_mailbox_meet(struct shim_mailbox *mailbox, struct shim_patience *patience)
{
	size_t offset = mailbox->draft_offset;

	if (unlikely(!await_all(mailbox, patience) || is_decided(mailbox))) {
		/* After the driver's answer, it is the second wait that acquires the letters. */
		if (!met_after_all(mailbox) || !await_all(mailbox, patience))
			return false;
	}
	mailbox->draft_offset = mailbox->letter_offset;
	mailbox->letter_offset = offset;
	return true;
}

/* A rest ends at a multiple of its length, so that the parties come back at the same operation. */
void shim_mailbox_judge(struct shim_mailbox *mailbox, bool useful,
			const struct shim_patience *patience)
{
	if (likely(useful && (!patience->began || !has_overstayed(patience)))) {
		mailbox->misses -= mailbox->misses > 0;
		return;
	}
	mailbox->rest_until = (driver_progress(mailbox) | ((1ULL << mailbox->misses) - 1)) + 1;
	mailbox->misses = MIN(mailbox->misses + 1, MAX_MISSES);
}

void shim_mailbox_count(const struct shim_mailbox *mailbox, enum ferry_link link, uint64_t bytes,
			uint64_t transfers)
{
	struct ferry_mailbox_counts *counts = mailbox->counts;

	__atomic_store_n(&counts->link_bytes[link], counts->link_bytes[link] + bytes,
			 __ATOMIC_RELAXED);
	__atomic_store_n(&counts->link_ops[link], counts->link_ops[link] + transfers,
			 __ATOMIC_RELEASE);
}
