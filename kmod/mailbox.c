// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mailboxes: making and mapping them, and deciding their meetings.
 *
 * A party can write anything into its box at any time. The driver only compares
 * and counts what it reads there, and never reads the state page back.
 *
 * selftests/protocol/mailbox.pml is a model of this file and of libshim's half.
 */

#include <linux/mm.h>

#include "buffer.h"
#include "mailbox.h"

/* One party's access to a mailbox, which is what a handle names. */
struct ferry_party {
	struct ferry_object object;
	/* The party has a reference to it, which keeps the group and so @mailbox alive. */
	struct ferry_member *member;
	struct ferry_mailbox *mailbox;
	u32 index;
};

/* All mailboxes of the machine. Its lock guards their tallies. */
static DEFINE_XARRAY_ALLOC1(mailboxes);

static struct ferry_party *to_party(struct ferry_object *object)
{
	return container_of(object, struct ferry_party, object);
}

/* Return the index of the first page of a box. The one after the last gives the page count. */
static u32 box_start(struct ferry_mailbox *mailbox, u32 party)
{
	return 1 + party * mailbox->box_pages;
}

static void *box_address(struct ferry_mailbox *mailbox, u32 party, size_t offset)
{
	return page_address(mailbox->pages[box_start(mailbox, party) + PFN_DOWN(offset)]) +
	       offset_in_page(offset);
}

/* Return @party's greatest stamp up to @end. With a greater one it may have skipped meetings. */
static u64 stamp_up_to(struct ferry_mailbox *mailbox, u32 party, u64 end)
{
	size_t half = PFN_PHYS(mailbox->box_pages) / 2;
	u64 first = READ_ONCE(*(u64 *)box_address(mailbox, party, 0));
	u64 second = READ_ONCE(*(u64 *)box_address(mailbox, party, half));

	return max(first <= end ? first : 0, second <= end ? second : 0);
}

/*
 * Decide the meetings below @end: those that every party has posted to take place.
 *
 * One range of void meetings is enough to remember. Another can begin only after every party has
 * posted to a later meeting, and so has had its answer about this range.
 */
static void decide_below(struct ferry_mailbox *mailbox, u64 end)
{
	u64 before = mailbox->decided, posted = end;
	u32 party;

	lockdep_assert_held(&mailbox->lock);
	if (end <= before)
		return;
	mailbox->decided = end;
	WRITE_ONCE(mailbox->state->decided, end);
	/*
	 * Pairs with a party's sequentially consistent store of its stamp and load of "decided".
	 * Either its post is seen here, or it sees that it must ask.
	 */
	smp_mb();
	for (party = 0; party < mailbox->parties; party++)
		posted = min(posted, stamp_up_to(mailbox, party, end));
	if (posted > before)
		mailbox->void_from = posted;
}

void ferry_mailbox_close(struct ferry_mailbox *mailbox)
{
	if (!mailbox)
		return;
	spin_lock(&mailbox->lock);
	decide_below(mailbox, FERRY_MAILBOX_CLOSED);
	spin_unlock(&mailbox->lock);
}

int ferry_ioctl_mailbox_withdraw(struct ferry_call *call)
{
	struct ferry_mailbox_withdraw *args = call->args;
	struct ferry_mailbox *mailbox;
	struct ferry_party *party;

	if (args->meeting == FERRY_MAILBOX_CLOSED)
		return -EINVAL;
	party = ferry_object_lookup(call->client, args->handle, FERRY_MAILBOX);
	if (!party)
		return -ENOENT;
	mailbox = party->mailbox;
	spin_lock(&mailbox->lock);
	decide_below(mailbox, args->meeting + 1);
	args->out_met = args->meeting < mailbox->void_from;
	spin_unlock(&mailbox->lock);
	ferry_object_put(&party->object);
	return 0;
}

/*
 * All users share the totals, so they must never fall or wrap. No party makes a transfer in less
 * than a nanosecond, or one that is longer than its box. A smaller lie only inflates a statistic.
 */
static void count_link(struct ferry_mailbox *mailbox, u32 party, enum ferry_link link)
{
	size_t length = PFN_PHYS(mailbox->box_pages);
	struct ferry_mailbox_counts *shown = box_address(mailbox, party, length - sizeof(*shown));
	struct ferry_mailbox_tally *tally = &mailbox->tallies[party];
	/* Pairs with the party's release store, which follows that of the bytes. */
	u64 ops = smp_load_acquire(&shown->link_ops[link]) - tally->counts.ops[link];
	u64 bytes = READ_ONCE(shown->link_bytes[link]) - tally->counts.bytes[link];
	ktime_t now = ktime_get();

	lockdep_assert_held(&mailboxes.xa_lock);
	if (!ops || ops > now - tally->since[link] || bytes / length > ops)
		return;
	tally->counts.bytes[link] += bytes;
	tally->counts.ops[link] += ops;
	tally->since[link] = now;
	this_cpu_add(ferry_link_counts.bytes[link], bytes);
	this_cpu_add(ferry_link_counts.ops[link], ops);
}

static void count_links(struct ferry_mailbox *mailbox)
{
	enum ferry_link link;
	u32 party;

	for (party = 0; party < mailbox->parties; party++)
		for (link = FERRY_LINK_NONE + 1; link < FERRY_LINKS; link++)
			count_link(mailbox, party, link);
}

void ferry_mailboxes_count_links(void)
{
	struct ferry_mailbox *mailbox;
	unsigned long id;

	xa_lock(&mailboxes);
	xa_for_each(&mailboxes, id, mailbox) {
		count_links(mailbox);
		xa_unlock(&mailboxes);
		cond_resched();
		xa_lock(&mailboxes);
	}
	xa_unlock(&mailboxes);
}

static void free_mailbox(struct ferry_mailbox *mailbox)
{
	u32 i, count = box_start(mailbox, mailbox->parties);

	for (i = 0; mailbox->pages && i < count && mailbox->pages[i]; i++)
		put_page(mailbox->pages[i]);
	kvfree(mailbox->pages);
	kfree(mailbox);
}

void ferry_mailboxes_free(struct ferry_group *group)
{
	struct ferry_mailbox *mailbox, *next;

	list_for_each_entry_safe(mailbox, next, &group->mailboxes, group_node) {
		xa_lock(&mailboxes);
		count_links(mailbox);
		__xa_erase(&mailboxes, mailbox->id);
		xa_unlock(&mailboxes);
		free_mailbox(mailbox);
		cond_resched();
	}
}

static int alloc_pages_of(struct ferry_mailbox *mailbox)
{
	u32 i, count = box_start(mailbox, mailbox->parties);

	if (ferry_make_room(count, FERRY_FOR_BUFFERS))
		return -ENOMEM;
	mailbox->pages = kvcalloc(count, sizeof(*mailbox->pages), FERRY_GFP);
	if (!mailbox->pages)
		return -ENOMEM;
	for (i = 0; i < count; i++) {
		mailbox->pages[i] = ferry_alloc_mappable(FERRY_PAGE_GFP | __GFP_ZERO, 0);
		if (!mailbox->pages[i])
			return -ENOMEM;
	}
	mailbox->state = page_address(mailbox->pages[0]);
	return 0;
}

static struct ferry_mailbox *create_mailbox(struct ferry_member *member, u32 parties, u32 box_pages)
{
	struct ferry_group_rank *maker = &member->group->ranks[member->rank];
	struct ferry_mailbox *mailbox;
	ktime_t now = ktime_get();
	u32 party, link;

	lockdep_assert_held(&member->group->lock);
	if (parties > FERRY_MAILBOX_MAX_PARTIES || maker->mailboxes == FERRY_MAILBOXES_PER_RANK)
		return ERR_PTR(-ENOSPC);
	mailbox = kzalloc(struct_size(mailbox, tallies, parties), FERRY_GFP);
	if (!mailbox)
		return ERR_PTR(-ENOMEM);
	mailbox->parties = parties;
	mailbox->box_pages = box_pages;
	spin_lock_init(&mailbox->lock);
	for (party = 0; party < parties; party++)
		for (link = 0; link < FERRY_LINKS; link++)
			mailbox->tallies[party].since[link] = now;
	if (alloc_pages_of(mailbox) ||
	    xa_alloc(&mailboxes, &mailbox->id, mailbox, xa_limit_32b, GFP_KERNEL)) {
		free_mailbox(mailbox);
		return ERR_PTR(-ENOMEM);
	}

	maker->mailboxes++;
	list_add(&mailbox->group_node, &member->group->mailboxes);
	return mailbox;
}

static void attach_to_fifo(struct ferry_mailbox *mailbox, struct ferry_fifo *fifo)
{
	spin_lock(&fifo->unmatched.lock);
	fifo->mailbox = mailbox;
	ferry_mailbox_show_side(fifo, FERRY_SENDER);
	ferry_mailbox_show_side(fifo, FERRY_RECEIVER);
	spin_unlock(&fifo->unmatched.lock);
}

static struct ferry_mailbox *mailbox_of_pair(struct ferry_member *member,
					     struct ferry_mailbox_open *args)
{
	struct ferry_fifo *out = ferry_member_fifo(member, FERRY_SENDER, args->peer, args->lane);
	struct ferry_fifo *in = ferry_member_fifo(member, FERRY_RECEIVER, args->peer, args->lane);
	struct ferry_group *group = member->group;
	struct ferry_mailbox *mailbox;

	if (!out || !in)
		return ERR_PTR(-ENOMEM);
	mutex_lock(&group->lock);
	if (ferry_rank_gone(group, member->rank) || ferry_rank_gone(group, args->peer))
		mailbox = ERR_PTR(-EPIPE);
	else
		mailbox = out->mailbox ?: create_mailbox(member, 2, PFN_DOWN(args->length));
	if (!IS_ERR(mailbox)) {
		attach_to_fifo(mailbox, out);
		attach_to_fifo(mailbox, in);
	}
	mutex_unlock(&group->lock);
	return mailbox;
}

static struct ferry_mailbox *mailbox_of_group(struct ferry_member *member,
					      struct ferry_mailbox_open *args)
{
	struct ferry_group *group = member->group;
	struct ferry_mailbox *mailbox;
	u32 rank;

	mutex_lock(&group->lock);
	if (group->first_to_leave != FERRY_NO_RANK)
		mailbox = ERR_PTR(-EPIPE);
	else
		mailbox = group->mailbox ?:
			  create_mailbox(member, group->size, PFN_DOWN(args->length));
	if (!IS_ERR(mailbox)) {
		spin_lock_irq(&group->agreeing.lock);
		group->mailbox = mailbox;
		for (rank = 0; rank < group->size; rank++)
			ferry_mailbox_show_round(group, rank);
		spin_unlock_irq(&group->agreeing.lock);
	}
	mutex_unlock(&group->lock);
	return mailbox;
}

static int find_mailbox(struct ferry_party *party, struct ferry_mailbox_open *args)
{
	struct ferry_member *member = party->member;
	bool for_all = args->peer == FERRY_NO_RANK;
	struct ferry_mailbox *mailbox;

	if (args->peer == member->rank || (for_all && args->lane))
		return -EINVAL;
	if (!for_all && args->peer >= member->group->size)
		return -ERANGE;
	party->index = for_all ? member->rank : member->rank > args->peer;
	mailbox = for_all ? mailbox_of_group(member, args) : mailbox_of_pair(member, args);
	if (IS_ERR(mailbox))
		return PTR_ERR(mailbox);
	party->mailbox = mailbox;
	return mailbox->box_pages == PFN_DOWN(args->length) ? 0 : -EBADE;
}

static void release_party(struct ferry_object *object)
{
	struct ferry_member *member = to_party(object)->member;

	if (member)
		ferry_object_put(&member->object);
}

static const struct ferry_object_ops party_ops = {
	.type = FERRY_MAILBOX,
	.release = release_party,
};

int ferry_ioctl_mailbox_open(struct ferry_call *call)
{
	struct ferry_mailbox_open *args = call->args;
	struct ferry_party *party;
	int ret;

	if (args->reserved || args->lane >= FERRY_LANES || !args->length ||
	    !PAGE_ALIGNED(args->length) || args->length > FERRY_MAILBOX_MAX_LENGTH)
		return -EINVAL;
	party = ferry_object_alloc(sizeof(*party), &party_ops);
	if (!party)
		return -ENOMEM;
	party->member = ferry_object_lookup(call->client, args->handle, FERRY_MEMBER);
	ret = party->member ? find_mailbox(party, args) : -ENOENT;
	if (ret) {
		ferry_object_put(&party->object);
		return ret;
	}
	return ferry_call_add_handle(call, &party->object, &args->out_handle);
}

int ferry_mailbox_mmap(struct ferry_object *object, struct vm_area_struct *vma)
{
	struct ferry_party *party = to_party(object);
	struct ferry_mailbox *mailbox = party->mailbox;
	unsigned long count = vma_pages(vma);
	u32 first = 0, end = box_start(mailbox, mailbox->parties);

	if (vma->vm_flags & VM_WRITE) {
		first = box_start(mailbox, party->index);
		end = first + mailbox->box_pages;
	} else {
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	if (count > end - first)
		return -ERANGE;
	ferry_prepare_fixed_vma(vma);
	return vm_insert_pages(vma, vma->vm_start, mailbox->pages + first, &count);
}
