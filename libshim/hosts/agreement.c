// SPDX-License-Identifier: MIT
/*
 * Agreements between hosts. Each rank sends the chair a *vote*, and gets a *verdict*. Rounds open,
 * fail and close as in the driver, so that a failed collective leaves all ranks in step.
 *
 * Only the chair decides. A rank that times out or is aborted withdraws its vote, and still waits
 * for the verdict: if that is a success, the others have gone on and need its messages to fail.
 */
#include <string.h>

#include "core/base/clock.h"
#include "hosts/private.h"

/* A rank that has withdrawn waits so long for a chair that is stopped, or has not joined. */
#define VERDICT_MS 2000

static void send_verdict(struct party *party, uint32_t rank, uint64_t round, uint32_t error,
			 const struct vote *about)
{
	struct record verdict = {
		.kind = RECORD_VERDICT, .number = round, .error = error, .peer = about->rank
	};

	memcpy(verdict.words, about->words, sizeof(verdict.words));
	party_post(party, rank, verdict);
}

static bool has_voted(const struct party *party, uint32_t rank)
{
	return party->peers[rank].next_round > party->tally.round;
}

static void open_next_round(struct tally *tally)
{
	tally->round++;
	tally->votes = 0;
	tally->first_missing = 0;
}

/* A timeout or a departure is passed on as it is, and any other error becomes EREMOTEIO. */
static void fail_round(struct party *party, uint32_t culprit, uint32_t error)
{
	struct tally *tally = &party->tally;

	for (uint32_t rank = 0; rank < party->size; rank++) {
		if (has_voted(party, rank))
			send_verdict(party, rank, tally->round,
				     error == ETIMEDOUT || error == EPIPE ? error : EREMOTEIO,
				     &(struct vote){ culprit, { error } });
	}
	tally->failed_rank = culprit;
	tally->failed_error = error;
	open_next_round(tally);
}

/* If any two votes differ, each rank is shown one that differs from its own. */
static void close_round(struct party *party)
{
	struct tally *tally = &party->tally;
	uint32_t error = tally->other.rank == FERRY_NO_RANK ? 0 : EBADE;

	for (uint32_t rank = 0; rank < party->size; rank++)
		send_verdict(party, rank, tally->round, error,
			     party->peers[rank].differs ? &tally->first : &tally->other);
	open_next_round(tally);
}

static void count_vote(struct party *party, const struct record *record)
{
	struct vote vote = { .rank = record->rank };
	struct tally *tally = &party->tally;
	struct peer *peer = &party->peers[record->rank];

	memcpy(vote.words, record->words, sizeof(vote.words));
	if (!tally->votes++) {
		tally->first = vote;
		tally->other = (struct vote){ .rank = FERRY_NO_RANK };
	}
	peer->differs = memcmp(vote.words, tally->first.words, sizeof(vote.words)) != 0;
	if (peer->differs && tally->other.rank == FERRY_NO_RANK)
		tally->other = vote;
	if (tally->votes == party->size)
		close_round(party);
}

static bool hear_vote(struct party *party, const struct record *record)
{
	struct peer *peer = &party->peers[record->rank];
	struct tally *tally = &party->tally;
	bool is_new = record->number == peer->next_round;

	if (party->rank != CHAIR)
		return false;
	if (party->first_gone != FERRY_NO_RANK) {
		send_verdict(party, record->rank, record->number, EPIPE,
			     &(struct vote){ .rank = party->first_gone });
		return true;
	}
	if (record->number > tally->round ||
	    (!is_new && (record->number + 1 != peer->next_round || !record->error)))
		return false;
	peer->next_round += is_new;
	if (record->number < tally->round) {
		if (is_new)
			send_verdict(party, record->rank, record->number, EREMOTEIO,
				     &(struct vote){ tally->failed_rank, { tally->failed_error } });
		return true;
	}
	while (tally->first_missing + 1 < party->size && has_voted(party, tally->first_missing))
		tally->first_missing++;
	if (record->error)
		fail_round(party, record->error == ETIMEDOUT ? tally->first_missing : record->rank,
			   record->error);
	else
		count_vote(party, record);
	return true;
}

/*
 * After a rank has gone, no agreement succeeds any more, but some ranks may have got a success from
 * a chair that then died. So the messages keep their places, and fail those ranks too.
 */
static void conclude(struct transfer *transfer, uint32_t error, uint32_t peer,
		     const uint64_t *detail)
{
	bool agreed = !error || error == EPIPE;

	transfer->batch->disagreed = !agreed;
	transfer->result.flags = agreed ? FERRY_FINISH_AGREED : 0;
	if (error == EBADE)
		route_keep_descriptor(transfer);
	transfer_finish(transfer, error, peer, detail);
}

static bool hear_verdict(struct party *party, const struct record *record)
{
	if (record->rank != CHAIR || (record->error && record->peer >= party->size))
		return false;
	if (!party->agreement || record->number + 1 != party->next_round)
		party->out_of_step |= !record->error;
	else if (party->out_of_step && !record->error)
		conclude(party->agreement, EREMOTEIO, party->rank, (uint64_t[3]){ ETIMEDOUT });
	else
		conclude(party->agreement, record->error, record->peer, record->words);
	return true;
}

bool agreement_hear(struct party *party, const struct record *record)
{
	return record->kind == RECORD_VOTE ? hear_vote(party, record) : hear_verdict(party, record);
}

static void vote(struct party *party, const struct ferry_op *op, uint32_t error)
{
	party_post(party, CHAIR,
		   (struct record){ .kind = RECORD_VOTE,
				    .number = party->next_round - 1,
				    .error = error,
				    .words = { op->src_offset, op->length, op->value } });
}

void agreement_start(struct transfer *transfer, uint32_t error)
{
	struct party *party = transfer->batch->party;

	if (party->agreement) {
		conclude(transfer, error ?: EALREADY, FERRY_NO_RANK, NULL);
		return;
	}
	if (has_gone(&party->peers[CHAIR])) {
		conclude(transfer, error ?: EPIPE, party->first_gone, NULL);
		return;
	}
	party->next_round++;
	party->withdrawn_for = 0;
	if (error || party->out_of_step) {
		vote(party, &transfer->op, error ?: ETIMEDOUT);
		conclude(transfer, error ?: EREMOTEIO, party->rank, (uint64_t[3]){ ETIMEDOUT });
		return;
	}
	party->agreement = transfer;
	transfer_announce(transfer, 0);
	transfer_await(transfer, CHAIR);
	vote(party, &transfer->op, 0);
}

void agreement_withdraw(struct party *party, uint32_t error)
{
	vote(party, &party->agreement->op, error);
	party->withdrawn_for = error;
	party->gives_up_at = shim_deadline_ms(VERDICT_MS);
}

void agreement_lose(struct party *party, uint32_t rank)
{
	if (party->rank == CHAIR && party->tally.votes)
		fail_round(party, rank, EPIPE);
	if (rank == CHAIR && party->agreement)
		conclude(party->agreement, EPIPE, rank, NULL);
}

/*
 * A success may still come for a round that this rank has given up. Its messages have then taken no
 * place, so it is *out of step*, and fails every later round.
 */
uint32_t agreement_tick(struct party *party, uint64_t now)
{
	if (party->agreement && party->withdrawn_for && now >= party->gives_up_at)
		conclude(party->agreement, party->withdrawn_for, CHAIR, NULL);
	return party->rank == CHAIR && party->tally.votes ? party->tally.first_missing :
							    FERRY_NO_RANK;
}
