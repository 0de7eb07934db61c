// SPDX-License-Identifier: MIT
/* Takes transfers from a party's port, and gives the driver their results. */
#include <string.h>

#include "core/device/ioctl.h"
#include "hosts/private.h"

/* The driver gives no more at once. */
#define ENTRIES_PER_TAKE 16

static struct transfer *find(uint64_t value)
{
	SHIM_LOCKED(&parties_lock);

	return route_find(value);
}

static void start(struct party *party, struct transfer *transfer,
		  const struct ferry_port_entry *entry)
{
	transfer->result.handle = party->port;
	transfer->result.ticket = entry->kind == FERRY_PORT_START ? entry->ticket : 0;
	transfer->state = TRANSFER_WAITING;
	TAILQ_INSERT_TAIL(&party->running, transfer, node);
	if (transfer->op.opcode == FERRY_OP_AGREE)
		agreement_start(transfer, entry->error);
	else
		message_start(transfer, entry->error);
}

static void take_entry(struct party *party, const struct ferry_port_entry *entry)
{
	struct transfer *transfer = find(entry->value);

	if (entry->kind != FERRY_PORT_STOP)
		start(party, transfer, entry);
	else if (transfer == party->agreement)
		agreement_withdraw(party, entry->error);
	else if (transfer->state != TRANSFER_FINISHED)
		message_fail(transfer, entry->error);
}

void transfers_take(struct party *party)
{
	struct ferry_port_entry entries[ENTRIES_PER_TAKE];
	struct ferry_port_take take = { .handle = party->port,
					.capacity = ENTRIES_PER_TAKE,
					.entries = (uintptr_t)entries };

	do {
		take.out_count = 0;
		if (shim_sys_port_take(&take))
			return;
		for (uint32_t i = 0; i < take.out_count; i++)
			take_entry(party, &entries[i]);
	} while (take.out_count == ENTRIES_PER_TAKE);
}

/* Observers are added before the device opens, so the lists no longer change. */
void transfer_announce(const struct transfer *transfer, uint64_t id)
{
	const struct shim_observers *observers = shim_observer_lists();

	for (int i = 0; observers->remote_message_started[i]; i++)
		observers->remote_message_started[i](transfer->batch->stream, transfer->op.cookie,
						     id);
}

void transfer_await(struct transfer *transfer, uint32_t rank)
{
	struct party *party = transfer->batch->party;

	party_greet(party, rank);
	transfer->awaited = party->peers[rank].link;
	transfer->awaited->waiters++;
}

void transfer_finish(struct transfer *transfer, uint32_t error, uint32_t peer,
		     const uint64_t *detail)
{
	struct party *party = transfer->batch->party;

	if (transfer == party->agreement)
		party->agreement = NULL;
	else if (transfer->awaited)
		message_unlist(transfer);
	if (transfer->awaited)
		transfer->awaited->waiters--;
	transfer->result.error = error;
	transfer->result.peer = peer;
	if (detail)
		memcpy(transfer->result.detail, detail, sizeof(transfer->result.detail));
	transfer->state = TRANSFER_FINISHED;
	TAILQ_REMOVE(&party->running, transfer, node);
	TAILQ_INSERT_TAIL(&party->session->finished, transfer, node);
}

/* The program may exit as soon as it sees the end, so its last words must have been sent. */
void transfers_report(struct session *session)
{
	for (struct transfer *transfer; (transfer = TAILQ_FIRST(&session->finished));) {
		TAILQ_REMOVE(&session->finished, transfer, node);
		route_release_buffer(transfer);
		if (transfer->result.ticket)
			shim_sys_port_finish(&transfer->result);
		route_release(transfer);
	}
}
