// SPDX-License-Identifier: MIT
/* The plug-in's entry, and its answers to questions about a group. */
#include "hosts/meeting.h"
#include "hosts/private.h"

static void settle(struct shim_group *group)
{
	const struct party *party;

	attendee_destroy(group, true);

	SHIM_LOCKED(&parties_lock);
	party = party_of_group(group);
	for (uint32_t rank = 0; party && rank < party->size; rank++)
		group->peers[rank].host = party->peers[rank].link->host;
}

static void leave(const struct shim_group *group)
{
	attendee_destroy(group, false);
	session_leave(group);
}

/* A death is told at once, although the rank's last packets may still finish their transfers. */
static enum ferry_rank_state state_of(const struct peer *peer)
{
	return peer->link->fate > FATE_GONE && !peer->said_left ? FERRY_RANK_DIED : peer->state;
}

static void add_ranks(const struct shim_group *group, struct ferry_rank *ranks)
{
	const struct party *party;

	if (attendee_add_ranks(group, ranks))
		return;

	SHIM_LOCKED(&parties_lock);
	party = party_of_group(group);
	for (uint32_t rank = 0; party && rank < party->size; rank++) {
		const struct peer *peer = &party->peers[rank];

		if (is_remote(peer->link))
			ranks[rank] = (struct ferry_rank){ .state = state_of(peer),
							   .device = peer->link->card.device,
							   .note = peer->link->card.note };
	}
}

/* Returns @peer if it has met a fate, or else a rank that has met a worse one than to leave. */
static uint32_t find_loss(const struct party *party, uint32_t peer)
{
	if (peer < party->size && party->peers[peer].link->fate)
		return peer;
	for (uint32_t rank = 0; rank < party->size; rank++) {
		if (party->peers[rank].link->fate > FATE_GONE)
			return rank;
	}
	return peer < party->size && is_remote(party->peers[peer].link) ? peer : FERRY_NO_RANK;
}

static void add_loss(const struct shim_group *group, uint32_t peer)
{
	SHIM_LOCKED(&parties_lock);
	const struct party *party = party_of_group(group);
	uint32_t rank = party ? find_loss(party, peer) : FERRY_NO_RANK;

	if (rank != FERRY_NO_RANK)
		watch_explain(party->peers[rank].link, rank);
}

const struct shim_hosts ferry_hosts = {
	.router = { route_submit, route_restore },
	.listen = root_listen,
	.attend = attendee_create,
	.advance = attendee_advance,
	.settle = settle,
	.join = session_join,
	.leave = leave,
	.add_ranks = add_ranks,
	.add_loss = add_loss,
	.follow_waits = waits_follow,
	.host_of = waits_host_of,
};
