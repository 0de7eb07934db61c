// SPDX-License-Identifier: MIT
/* Runs one meeting at the root, among ranks that have proved its key. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/meeting.h"

static void dismiss(struct visitor *visitor)
{
	struct agenda *agenda = visitor->agenda;

	visitor->dismissed = true;
	visitor->agenda = NULL;
	if (!agenda)
		return;
	agenda->visitors[visitor->hello.rank] = NULL;
	agenda->has_news = true;
	if (--agenda->present)
		return;
	free(agenda->visitors);
	agenda->visitors = NULL;
	agenda->size = agenda->cards = 0;
	agenda->spans = agenda->has_news = false;
}

static void tell_all(struct agenda *agenda, enum frame_kind kind, const void *body, size_t bytes)
{
	for (uint32_t rank = 0; rank < agenda->size; rank++) {
		if (agenda->visitors[rank])
			line_send(&agenda->visitors[rank]->line, kind, body, bytes);
	}
}

static void dismiss_all(struct agenda *agenda)
{
	for (uint32_t rank = 0; rank < agenda->size; rank++) {
		if (agenda->visitors[rank])
			dismiss(agenda->visitors[rank]);
	}
}

static void refuse(struct visitor *visitor, int error)
{
	struct {
		uint32_t error;
		char text[MAX_TEXT_BYTES];
	} refusal = { .error = error };

	snprintf(refusal.text, sizeof(refusal.text), "%s", shim_cause());
	line_send(&visitor->line, FRAME_REFUSAL, &refusal,
		  sizeof(refusal.error) + strlen(refusal.text));
	dismiss(visitor);
}

void agenda_refuse_all(struct agenda *agenda, int error)
{
	for (uint32_t rank = 0; rank < agenda->size; rank++) {
		if (agenda->visitors[rank])
			refuse(agenda->visitors[rank], error);
	}
}

static void list_states(const struct agenda *agenda, uint8_t states[SHIM_MAX_RANKS])
{
	for (uint32_t rank = 0; rank < agenda->size; rank++)
		states[rank] = agenda->visitors[rank] ? FERRY_RANK_PRESENT : FERRY_RANK_ABSENT;
}

void agenda_spread_news(struct agenda *agenda)
{
	uint8_t states[SHIM_MAX_RANKS];

	if (!agenda->has_news)
		return;
	list_states(agenda, states);
	tell_all(agenda, FRAME_STATES, states, agenda->size);
	agenda->has_news = false;
}

/* Ranks of one host need no root. The driver tells them of each other's end. */
static void end_because_of(struct agenda *agenda, uint32_t rank, enum ferry_rank_state state)
{
	uint8_t states[SHIM_MAX_RANKS];

	if (agenda->spans) {
		list_states(agenda, states);
		states[rank] = state;
		tell_all(agenda, FRAME_STATES, states, agenda->size);
	}
	dismiss_all(agenda);
}

void agenda_cancel(struct agenda *agenda)
{
	end_because_of(agenda, 0, FERRY_RANK_LEFT);
}

void agenda_lose(struct visitor *visitor, enum ferry_rank_state state)
{
	if (visitor->agenda && visitor->agenda->spans)
		end_because_of(visitor->agenda, visitor->hello.rank, state);
	dismiss(visitor);
}

static int find_place(struct agenda *agenda, const struct hello *hello)
{
	if (!agenda->size) {
		agenda->visitors = calloc(hello->size, sizeof(struct visitor *));
		if (!agenda->visitors)
			return shim_fail(-ENOMEM, "the root is out of memory");
		agenda->size = hello->size;
		agenda->first_host = 0;
	}
	if (hello->size != agenda->size)
		return shim_fail(
			-EINVAL,
			"EI0005: rank %u gives the communicator %u ranks, but an earlier rank gave it %u",
			hello->rank, hello->size, agenda->size);
	if (agenda->visitors[hello->rank])
		return shim_fail(-EINVAL, "another caller is already rank %u of the communicator",
				 hello->rank);
	return 0;
}

void agenda_admit(struct agenda *agenda, struct visitor *visitor)
{
	uint8_t states[SHIM_MAX_RANKS];
	int err = find_place(agenda, &visitor->hello);

	if (err) {
		refuse(visitor, -err);
		return;
	}
	visitor->agenda = agenda;
	agenda->visitors[visitor->hello.rank] = visitor;
	agenda->has_news = agenda->present++;
	list_states(agenda, states);
	line_send(&visitor->line, FRAME_STATES, states, agenda->size);
	/* A rank that does not know its host gives zero, which is no second host. */
	agenda->first_host = agenda->first_host ?: visitor->hello.host;
	if (agenda->spans) {
		line_send(&visitor->line, FRAME_PROCEED, NULL, 0);
	} else if (visitor->hello.host && visitor->hello.host != agenda->first_host) {
		agenda->spans = agenda->has_spanned = true;
		tell_all(agenda, FRAME_PROCEED, NULL, 0);
	}
}

static void send_roster(struct agenda *agenda)
{
	size_t bytes = NONCE_BYTES;
	uint8_t *roster, *end;

	for (uint32_t rank = 0; rank < agenda->size; rank++)
		bytes += agenda->visitors[rank]->card.left;
	roster = malloc(bytes);
	if (!roster) {
		agenda_refuse_all(agenda, shim_fail(ENOMEM, "the root is out of memory"));
		return;
	}
	randombytes_buf(roster, NONCE_BYTES);
	end = roster + NONCE_BYTES;
	for (uint32_t rank = 0; rank < agenda->size; rank++)
		end = mempcpy(end, agenda->visitors[rank]->card.at,
			      agenda->visitors[rank]->card.left);
	tell_all(agenda, FRAME_ROSTER, roster, bytes);
	free(roster);
	dismiss_all(agenda);
	agenda->ended |= agenda->once;
}

static bool take_card(struct visitor *visitor, const struct reader body)
{
	struct reader reader = body;
	const void *address;
	struct card card;
	uint8_t *copy;

	if (!visitor->agenda->spans || visitor->card.at || !read_card(&reader, &card, &address) ||
	    reader.left || card.host != visitor->hello.host)
		return false;
	copy = malloc(body.left);
	if (copy)
		visitor->card = (struct reader){ memcpy(copy, body.at, body.left), body.left };
	return copy;
}

void agenda_hear(struct visitor *visitor, struct frame *frame)
{
	struct agenda *agenda = visitor->agenda;
	char text[MAX_TEXT_BYTES];

	if (frame->header.kind == FRAME_TROUBLE && agenda->spans) {
		read_text(&frame->body, text);
		shim_set_cause("rank %u cannot reach other hosts: %s", visitor->hello.rank, text);
		agenda_refuse_all(agenda, ELIBACC);
	} else if (frame->header.kind != FRAME_CARD || !take_card(visitor, frame->body)) {
		agenda_lose(visitor, FERRY_RANK_LEFT);
	} else if (++agenda->cards == agenda->size) {
		send_roster(agenda);
	}
}
