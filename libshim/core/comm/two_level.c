// SPDX-License-Identifier: MIT
/*
 * Builds the steps of collectives that span hosts, such that each block crosses to a host once.
 *
 * Every rank has a *delegate* on each host, and on its own host that is the rank itself. A block
 * that all need goes to its owner's delegates, which hand it to their neighbours. A block that is
 * reduced goes the other way: each delegate sums up its host's part, and sends that to the owner.
 *
 * The order of a reduction is fixed: within a host as in steps.c, and then the hosts below the
 * owner's, wrapping around.
 */
#include <sys/param.h>

#include "core/comm/steps.h"
#include "core/device/ioctl.h"

/* Up to this size, all hosts' sums arrive in one step. */
#define MIN_SUMS_BYTES (256 << 10)

static uint32_t host_size(const struct shim_layout *layout, uint32_t host)
{
	return layout->starts[host + 1] - layout->starts[host];
}

static uint32_t host_above(const struct shim_layout *layout, uint32_t turn)
{
	return (layout->own_host + turn) % layout->hosts;
}

static uint32_t host_below(const struct shim_layout *layout, uint32_t turn)
{
	return host_above(layout, layout->hosts - turn);
}

/* Counting on from the host's own first place makes each of its ranks its own delegate. */
static uint32_t delegate_of(const struct shim_group *group, uint32_t rank, uint32_t host)
{
	const struct shim_layout *layout = group->layout;
	uint32_t start = layout->starts[host];

	return layout->ranks[start + (layout->places[rank] + group->size - start) % group->size %
					     host_size(layout, host)];
}

/* Returns the rank of this host that is @turn places above this one, wrapping around. */
static uint32_t neighbour(const struct shim_group *group, uint32_t turn)
{
	const struct shim_layout *layout = group->layout;
	uint32_t start = layout->starts[layout->own_host];

	return layout->ranks[start + (layout->places[group->rank] - start + turn) %
					     host_size(layout, layout->own_host)];
}

static uint32_t count_neighbours(const struct shim_group *group)
{
	return host_size(group->layout, group->layout->own_host) - 1;
}

/* Visits the ranks whose delegate is @delegate, a rank of this host, beginning with itself. */
#define for_each_client(rank, group, delegate)                                              \
	for (uint32_t place_ = (group)->layout->places[delegate], rank;                     \
	     place_ < (group)->layout->starts[(group)->layout->own_host] + (group)->size && \
	     (rank = (group)->layout->ranks[place_ % (group)->size], true);                 \
	     place_ += count_neighbours(group) + 1)

static void give_to_neighbours(struct shim_collective *collective, struct shim_block block)
{
	for (uint32_t turn = 1; turn <= count_neighbours(collective->group); turn++)
		add_message(collective, FERRY_OP_SEND, neighbour(collective->group, turn), block,
			    false);
}

void shim_two_level_gather(struct shim_collective *collective, struct shim_block own,
			   const struct shim_buffer *all)
{
	const struct shim_group *group = collective->group;

	collective->new_step = true;
	for (uint32_t turn = 1; turn < group->layout->hosts; turn++)
		add_message(collective, FERRY_OP_SEND,
			    delegate_of(group, group->rank, host_above(group->layout, turn)), own,
			    false);
	for_each_client(rank, group, group->rank) {
		if (rank != group->rank)
			add_message(collective, FERRY_OP_RECEIVE, rank, shim_block_of(all, rank),
				    false);
	}
	add_local(collective, FERRY_OP_COPY, shim_block_of(all, group->rank), own);

	collective->new_step = true;
	for_each_client(rank, group, group->rank)
		give_to_neighbours(collective, shim_block_of(all, rank));
	for (uint32_t turn = 1; turn <= count_neighbours(group); turn++) {
		uint32_t from = neighbour(group, turn);

		for_each_client(rank, group, from)
			add_message(collective, FERRY_OP_RECEIVE, from, shim_block_of(all, rank),
				    false);
	}
}

/*
 * Gives a buffer of at least @bytes. Work that is deferred may name an outgrown one, so those are
 * kept. They are host memory, because the program has not asked the device for them.
 */
static int get_sums(struct shim_sequence *sequence, uint64_t bytes, struct shim_block *sums)
{
	struct ferry_buffer_alloc args = { .device = FERRY_DEVICE_HOST };
	SHIM_LOCKED(&sequence->lock);

	*sums = (struct shim_block){ 0 };
	if (sequence->sums.count)
		*sums = sequence->sums.at[sequence->sums.count - 1];
	if (sums->bytes >= bytes)
		return 0;
	args.length = MAX(bytes, 2 * sums->bytes);
	if (shim_array_reserve(&sequence->sums, sequence->sums.count + 1) ||
	    shim_sys_buffer_alloc(&args))
		return shim_fail(-ENOMEM, "no memory for %llu bytes of partial sums", args.length);
	*sums = (struct shim_block){ .handle = args.out_handle, .bytes = args.length };
	sequence->sums.at[sequence->sums.count++] = *sums;
	return 0;
}

/* Cuts @bytes from the front of @room. */
static struct shim_block cut(struct shim_block *room, uint64_t bytes)
{
	struct shim_block block = { room->handle, FERRY_LINK_NONE, room->offset, bytes };

	room->offset += bytes;
	return bytes ? block : (struct shim_block){ 0 };
}

/*
 * Returns where this host's part of a client's block is summed up. Each loop needs a fresh @room.
 */
static struct shim_block sum_for(const struct shim_collective *collective, uint32_t client,
				 struct shim_block result, struct shim_block *room)
{
	struct shim_block part = shim_block_of(&collective->send, client);

	if (client == collective->group->rank)
		return result;
	return count_neighbours(collective->group) ? cut(room, part.bytes) : part;
}

static void reduce_within_host(struct shim_collective *collective, struct shim_block result,
			       const struct shim_block sums)
{
	const struct shim_group *group = collective->group;
	uint32_t neighbours = count_neighbours(group);
	struct shim_block room = sums;

	collective->new_step = true;
	for_each_client(rank, group, group->rank)
		add_local(collective, FERRY_OP_COPY, sum_for(collective, rank, result, &room),
			  shim_block_of(&collective->send, rank));
	for (uint32_t turn = 1; turn <= neighbours; turn++) {
		uint32_t to = neighbour(group, turn),
			 from = neighbour(group, neighbours + 1 - turn);

		collective->new_step = true;
		for_each_client(rank, group, to)
			add_message(collective, FERRY_OP_SEND, to,
				    shim_block_of(&collective->send, rank), false);
		room = sums;
		for_each_client(rank, group, group->rank)
			add_message(collective, FERRY_OP_RECEIVE, from,
				    sum_for(collective, rank, result, &room), true);
	}
}

/* Returns how many hosts above this one the host of @rank is. */
static uint32_t turn_of(const struct shim_group *group, uint32_t rank, uint32_t from_turn)
{
	const struct shim_layout *layout = group->layout;
	uint32_t place = layout->places[rank], turn = from_turn;

	while (place < layout->starts[host_above(layout, turn)] ||
	       place >= layout->starts[host_above(layout, turn) + 1])
		turn++;
	return turn;
}

/* Trades sums with the hosts that are @first up to before @end turns away. */
static void reduce_between_hosts(struct shim_collective *collective, struct shim_block result,
				 struct shim_block room, uint32_t first, uint32_t end)
{
	const struct shim_group *group = collective->group;
	struct shim_block arrivals;
	uint32_t turn = 0;

	collective->new_step = true;
	for_each_client(rank, group, group->rank) {
		struct shim_block sum = sum_for(collective, rank, result, &room);

		turn = turn_of(group, rank, turn);
		if (turn >= first && turn < end)
			add_message(collective, FERRY_OP_SEND, rank, sum, false);
	}
	arrivals = room;
	for (turn = first; turn < end; turn++)
		add_message(collective, FERRY_OP_RECEIVE,
			    delegate_of(group, group->rank, host_below(group->layout, turn)),
			    cut(&room, result.bytes), false);
	for (turn = first; turn < end; turn++) {
		collective->new_step = true;
		add_local(collective, FERRY_OP_REDUCE, result, cut(&arrivals, result.bytes));
	}
}

/* Returns from how many hosts a rank takes sums at once. All ranks must find the same number. */
static uint32_t hosts_per_step(const struct shim_collective *collective)
{
	uint64_t total = 0, largest = 1;

	for (uint32_t rank = 0; rank < collective->group->size; rank++) {
		uint64_t bytes = shim_block_of(&collective->send, rank).bytes;

		total += bytes;
		largest = MAX(largest, bytes);
	}
	return MIN(MAX(total, MIN_SUMS_BYTES) / largest, collective->group->layout->hosts - 1);
}

int shim_two_level_reduce(struct shim_collective *collective, struct shim_block result)
{
	const struct shim_group *group = collective->group;
	uint32_t hosts = group->layout->hosts, at_once = hosts_per_step(collective);
	struct shim_block sums = { 0 };
	int err;

	for_each_client(rank, group, group->rank)
		sum_for(collective, rank, result, &sums);
	err = get_sums(collective->sequence, sums.offset + at_once * result.bytes, &sums);
	if (err)
		return err;
	reduce_within_host(collective, result, sums);
	for (uint32_t first = 1; first < hosts; first += at_once)
		reduce_between_hosts(collective, result, sums, first, MIN(first + at_once, hosts));
	return 0;
}
