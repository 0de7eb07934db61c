// SPDX-License-Identifier: MIT
/*
 * How the two ends of a channel connect. Each sends the other an offer, which has the keys of its
 * counters and of its list of tickets. Each imports what it was offered, and then signals a counter
 * of its own. An end is ready when the other has signalled, so it can be destroyed at any later
 * time without withdrawing a key that its peer has yet to use.
 */
#include "core/device/ioctl.h"
#include "core/device/wait.h"
#include "core/memory/alloc.h"
#include "hcomm/private.h"

struct offer {
	struct hcomm_terms terms;
	struct shim_key counter_keys[HCOMM_CHANNEL_NOTIFIES + 1];
	struct shim_key tickets_key;
};

/* These lie in host memory that the driver knows. The peer reads the tickets through a share. */
struct offers {
	struct offer sent;
	struct offer received;
	struct hcomm_ticket tickets[];
};

struct hcomm_connection {
	struct hcomm_meeting meeting;
	uint64_t deadline; /* The peer must have imported the offer by then. */
	struct offers *offers;
	uint32_t buffer; /* This is their handle in the driver. */
	struct shim_stream *stream; /* It carries the offers, and is NULL once they have crossed. */
	bool imported;
	uint32_t share_count;
	uint32_t shares[HCOMM_CHANNEL_NOTIFIES + 2];
};

static int share(struct hcomm_connection *connection, struct ferry_share_create *args,
		 struct shim_key *key)
{
	int err;

	args->flags = FERRY_SHARE_ANY_PROCESS;
	err = shim_share_create(args, key);
	if (!err)
		connection->shares[connection->share_count++] = args->out_handle;
	return err;
}

static int offer_counters(struct hcomm_channel *channel, struct offer *offer)
{
	int err = 0;

	for (uint32_t i = 0; !err && i <= offer->terms.notify_count; i++) {
		struct ferry_share_create args = { .device = channel->domain->device };

		err = shim_counter_create(&args.handle);
		channel->local.counters[i] = args.handle;
		err = err ?: share(channel->connection, &args, &offer->counter_keys[i]);
	}
	return err;
}

static int write_offer(struct hcomm_channel *channel)
{
	struct hcomm_connection *connection = channel->connection;
	struct ferry_share_create tickets = {
		.offset = offsetof(struct offers, tickets),
		.length = channel->local.tickets.count * sizeof(struct hcomm_ticket),
	};
	size_t bytes = tickets.offset + tickets.length;
	struct shim_span span;
	struct offer *offer;
	void *offers = NULL;
	int err = shim_alloc(FERRY_DEVICE_HOST, bytes, 0, NULL, &offers);

	connection->offers = offers;
	err = err ?: shim_resolve(offers, bytes, SHIM_WRITE, &span);
	if (err)
		return err;
	connection->buffer = tickets.handle = span.handle;

	offer = &connection->offers->sent;
	offer->terms = channel->local.terms;
	offer->terms.ticket_count = channel->local.tickets.count;
	if (tickets.length) {
		memcpy(connection->offers->tickets, channel->local.tickets.at, tickets.length);
		err = share(connection, &tickets, &offer->tickets_key);
	}
	return err ?: offer_counters(channel, offer);
}

static int post_offer(struct hcomm_connection *connection)
{
	const struct shim_stream_config config = { .api = SHIM_API_HCOMM,
						   .device = FERRY_DEVICE_HOST };
	const struct hcomm_meeting *meeting = &connection->meeting;
	const struct ferry_op message = {
		.cookie = hcomm_cookie(meeting->call),
		.timeout_ns = meeting->timeout_ns,
	};
	struct ferry_op ops[] = { message, message };
	struct shim_block block = { .handle = connection->buffer, .bytes = sizeof(struct offer) };

	if (meeting->peer == meeting->group->rank) {
		connection->offers->received = connection->offers->sent;
		return 0;
	}
	ops[0].opcode = FERRY_OP_RECEIVE;
	block.offset = offsetof(struct offers, received);
	shim_group_set_message(meeting->group, &ops[0], meeting->lane, meeting->peer, block);
	ops[1].opcode = FERRY_OP_SEND;
	block.offset = offsetof(struct offers, sent);
	shim_group_set_message(meeting->group, &ops[1], meeting->lane, meeting->peer, block);
	return shim_stream_create(&config, &connection->stream) ?:
		       shim_stream_submit(connection->stream, ops, ARRAY_SIZE(ops), NULL);
}

int hcomm_connect_start(struct hcomm_channel *channel, const struct hcomm_meeting *meeting)
{
	struct hcomm_connection *connection = calloc(1, sizeof(*connection));
	int err;

	if (!connection)
		return shim_no_memory();
	connection->meeting = *meeting;
	channel->connection = connection;
	err = write_offer(channel) ?: post_offer(connection);
	if (err)
		hcomm_connect_cancel(channel);
	return err;
}

void hcomm_connect_cancel(struct hcomm_channel *channel)
{
	struct hcomm_connection *connection = channel->connection;

	if (!connection)
		return;
	SHIM_KEEP_CAUSE;
	if (connection->stream) {
		/* The offers are withdrawn on purpose, so that is no failure to print. */
		shim_stream_abort(connection->stream);
		shim_stream_sync(connection->stream, FERRY_FOREVER, NULL);
		shim_stream_destroy(connection->stream, true);
	}
	for (uint32_t i = 0; i < connection->share_count; i++)
		shim_sys_destroy(connection->shares[i]);
	if (connection->offers)
		shim_free(connection->offers, SHIM_MEMORY_HOST);
	free(connection);
	channel->connection = NULL;
}

static int import(const struct hcomm_channel *channel, const struct shim_key *key, uint32_t flags,
		  uint32_t *handle)
{
	struct ferry_share_import args = { .flags = flags, .device = channel->domain->device };
	int err = shim_share_import(key, &args);

	if (!err)
		*handle = args.out_handle;
	return err == -ENOKEY ? -EPIPE : err;
}

static int read_tickets(struct hcomm_channel *channel, const struct offer *offer)
{
	uint32_t count = offer->terms.ticket_count;
	struct ferry_buffer_copy copy = { .length = count * sizeof(struct hcomm_ticket) };
	int err = shim_array_reserve(&channel->peer.tickets, count);

	if (err)
		return err;
	channel->peer.tickets.count = count;
	copy.address = (uintptr_t)channel->peer.tickets.at;
	err = import(channel, &offer->tickets_key, 0, &copy.handle) ?: shim_sys_buffer_copy(&copy);
	shim_sys_destroy(copy.handle);
	for (uint32_t i = 0; i < count; i++)
		channel->peer.tickets.at[i].tag[HCCL_RES_TAG_MAX_LEN] = '\0';
	return err || !channel->domain->comm ? err : hcomm_open_windows(channel);
}

static int accept_offer(struct hcomm_channel *channel, const struct offer *offer)
{
	const struct hcomm_terms *local = &channel->local.terms, *peer = &offer->terms;
	int err = 0;

	if (peer->notify_count > HCOMM_CHANNEL_NOTIFIES)
		return shim_fail(-EPROTO, "%s offers %u notifies", channel->peer_name,
				 peer->notify_count);
	if (peer->protocol != local->protocol)
		return shim_fail(-EPROTO, "EI0005: this end has protocol %d, but %s has %d",
				 local->protocol, channel->peer_name, peer->protocol);
	if (peer->role == local->role && local->role != HCOMM_SOCKET_ROLE_RESERVED)
		return shim_fail(-EPROTO, "EI0005: this end and %s are both %s", channel->peer_name,
				 local->role == HCOMM_SOCKET_ROLE_SERVER ? "servers" : "clients");

	channel->peer.terms = *peer;
	for (uint32_t i = 0; !err && i <= peer->notify_count; i++)
		err = import(channel, &offer->counter_keys[i], FERRY_IMPORT_COUNTER,
			     &channel->peer.counters[i]);
	if (err || !peer->ticket_count)
		return err;
	return read_tickets(channel, offer);
}

static uint32_t handshake_counter(const struct hcomm_end *end)
{
	return end->counters[end->terms.notify_count];
}

/* Waits for the peer's offer and imports it. The signal tells the peer if that has failed. */
static int exchange(struct hcomm_channel *channel, uint64_t deadline)
{
	struct hcomm_connection *connection = channel->connection;
	int err;

	if (connection->stream) {
		err = shim_stream_sync(connection->stream, deadline, NULL);
		if (err)
			return err;
		shim_stream_destroy(connection->stream, false);
		connection->stream = NULL;
	}
	err = accept_offer(channel, &connection->offers->received);
	connection->imported = true;
	connection->deadline = shim_now() + connection->meeting.timeout_ns;
	return shim_counter_signal(handshake_counter(&channel->local), FERRY_SIGNAL_SET, 1, -err) ?:
		       err;
}

static int await_peer(struct hcomm_channel *channel, uint64_t deadline)
{
	uint64_t limit = channel->connection->deadline;
	struct ferry_counter_wait wait = {
		.handle = handshake_counter(&channel->peer),
		.value = 1,
		.deadline_ns = deadline < limit ? deadline : limit,
	};
	int err = shim_wait_counter(&wait);

	if (err == -ETIME && shim_now() >= limit)
		return -ETIMEDOUT;
	if (!err && wait.out_status) {
		err = wait.out_status == ENOMEM || wait.out_status == EMFILE ? -ENOBUFS :
									       -ECONNREFUSED;
		shim_set_cause("%s could not set up its end: %s", channel->peer_name,
			       strerror((int)wait.out_status));
	}
	return err;
}

int hcomm_connect_advance(struct hcomm_channel *channel, uint64_t deadline)
{
	struct hcomm_connection *connection = channel->connection;
	int err = connection->imported ? 0 : exchange(channel, deadline);

	err = err ?: await_peer(channel, deadline);
	if (err == -ETIME)
		return -EINPROGRESS;
	if (err == -ETIMEDOUT)
		shim_set_cause("EI0006: %s did not ask for the same channel within %g s "
			       "(HCCL_CONNECT_TIMEOUT)",
			       channel->peer_name, (double)connection->meeting.timeout_ns / 1e9);
	else if (err == -EPIPE || err == -EOWNERDEAD || err == -EREMOTEIO)
		shim_set_cause("%s left, or gave up, before the channel was connected",
			       channel->peer_name);
	/* The ranks of a communicator have met already. */
	if (err == -ETIMEDOUT && !channel->domain->comm) {
		shim_group_add_advice(connection->meeting.group);
		shim_set_cause("%s; or it is on another host, and " HCOMM_NOT_BETWEEN_HOSTS,
			       shim_cause());
	}
	hcomm_connect_cancel(channel);
	__atomic_store_n(&channel->ready, !err, __ATOMIC_RELEASE);
	return err;
}
