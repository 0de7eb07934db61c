/* SPDX-License-Identifier: MIT */
/*
 * hosts/ is the plug-in for groups that span hosts; core/comm/hosts.h is its interface.
 *
 * A meeting (meeting.h) leaves each rank with a *session*: a worker of the transport, a thread, and
 * a *link* to every rank, which connects on first use. A *party* is one group's share of a session.
 * The group that met has one, and so has each of its children that spans hosts.
 *
 * The router replaces a message for another host, and every agreement, by a HOST operation on the
 * party's port. Its record here is a *transfer*. The driver so keeps order, timeouts and aborts,
 * and the session's thread does the rest. That thread copies each packet's bytes from or to the
 * buffer, so the transport never touches the program's memory.
 *
 * Only a session's thread uses the session and its parties, but for what is constant or atomic.
 * Other threads send it *errands*. Locks nest in this order:
 *
 *	attendees_lock (attendee.c)
 *	sessions_lock (session.c), which is held for the length of an errand
 *	parties_lock, which is the only one that a session's thread takes
 */
#ifndef HOSTS_PRIVATE_H
#define HOSTS_PRIVATE_H

#include <semaphore.h>

#include "core/base/array.h"
#include "core/comm/remote_op.h"
#include "hosts/wire.h"

/* A descriptor that a session's thread waits for. A *bell* is an eventfd that is never read. */
struct source {
	int fd;
	void (*ready)(struct source *source);
};

/* What has become of a link's rank. A later one in this list replaces an earlier one. */
enum fate {
	FATE_NONE,
	FATE_GONE, /* It has closed its session, or died. */
	FATE_DIED,
	FATE_BROKEN, /* It lives, but its connection has failed or has carried nonsense. */
	FATE_SILENT, /* Its host does not answer. */
};

struct link {
	/* These are constant. */
	struct session *session;
	struct card card;
	void *address;
	uint32_t host; /* This is the lowest rank on its host. */
	pid_t pid; /* On another host, this is a foreign pid. */

	/* link.c */
	struct endpoint *endpoint;
	bool broken;
	SHIM_ARRAY(uint8_t) outbox; /* Records wait here for a packet, from @outbox_start on. */
	size_t outbox_start;
	TAILQ_HEAD(, transfer) sending; /* These have data to send, and take turns. */
	uint32_t packets_in_flight;
	bool is_busy;
	TAILQ_ENTRY(link) busy;
	uint32_t farewells_due;

	/* watch.c */
	uint32_t waiters; /* So many transfers wait for this rank. */
	bool is_ward; /* This rank watches it even while nothing waits for it. */
	bool is_watcher; /* It watches this rank so. */
	_Atomic bool has_left; /* It has left the group that met, so its end is no death. */
	bool was_heard; /* A packet has come since the last tick. */
	uint64_t next_probe;
	struct source probe;
	bool probe_connected;
	uint32_t missed_probes;
	uint32_t answers_since_break; /* A process that is dying may still answer one. */
	_Atomic enum fate fate;
	uint64_t lost_at; /* Its transfers fail then. This is zero before and afterwards. */
	bool lost;
};

struct errand {
	/* This runs in each round of the session's thread, until it returns true. */
	bool (*step)(struct session *session, struct errand *errand);
	uint64_t deadline; /* The step may use this, which starts as zero. */
};

/* A record for a party that this rank has not made yet. */
struct early_record {
	struct link *link;
	struct record record;
};

/* What is kept of a party that this rank has left, to answer late greetings. */
struct left_party {
	uint64_t tag;
	uint32_t rank;
};

struct session {
	LIST_ENTRY(session) node;
	const struct transport *transport;
	struct worker *worker;
	char ip[INET6_ADDRSTRLEN];
	uint8_t name[NONCE_BYTES];
	uint32_t rank;
	uint32_t size;
	struct link *links;

	int epoll;
	struct source bell;
	struct source door;
	struct errand *_Atomic errand;
	sem_t errand_done;
	bool stopping;

	LIST_HEAD(, party) parties;
	SHIM_ARRAY(struct left_party) left;
	SHIM_ARRAY(struct early_record) early_records;
	size_t kept_records; /* It counts those, and the parties' early messages. */
	TAILQ_HEAD(, link) busy_links;
	TAILQ_HEAD(, transfer) finished;
	SLIST_HEAD(, packet) spare_packets;
	uint32_t large_packets;
	uint64_t packets_moved; /* It counts those sent and those received. */
	struct question *question;
};

/* The party of the group that met has this tag. */
#define WORLD_TAG 0
/* This rank of a party counts the votes of its agreements, and hears of every rank's coming. */
#define CHAIR 0

struct peer {
	struct link *link;
	_Atomic enum ferry_rank_state state;
	_Atomic bool said_left; /* Otherwise a rank that has gone may yet turn out to have died. */
	bool greeted;
	bool has_greeted;
	uint64_t started[SHIM_LANE_SPARE][2]; /* It counts this rank's messages, by their side. */
	/* So many bytes have gone to this rank, and come from it, before their receives started. */
	uint64_t bytes_lent;
	uint64_t bytes_kept;
	/* Only the chair uses these two. */
	uint64_t next_round;
	bool differs; /* Its vote differs from the first of the round. */
};

struct vote {
	uint32_t rank;
	uint64_t words[3];
};

/* The chair's count of the open round. */
struct tally {
	uint64_t round;
	uint32_t votes;
	struct vote first, other; /* The other differs, unless its rank is FERRY_NO_RANK. */
	_Atomic uint32_t first_missing;
	uint32_t failed_rank; /* The latest round that failed did so because of this rank. */
	uint32_t failed_error;
};

struct party {
	/* These are constant. */
	LIST_ENTRY(party) in_process, in_session;
	struct session *session;
	const struct shim_group *group;
	uint32_t handle; /* the group's */
	uint64_t tag;
	uint32_t rank;
	uint32_t size;
	uint32_t port;
	struct source bell;

	LIST_HEAD(, routed_batch) batches; /* parties_lock guards this and the next. */
	/* This is the latest batch that had only one operation, and that a send. */
	struct {
		const struct shim_stream *stream;
		uint64_t position;
		uint64_t value;
	} last_send;
	TAILQ_HEAD(, transfer) running;
	void *messages; /* This tree has the running messages, by their key. */
	void *early_messages; /* This one has what partners have said of those yet to start. */
	uint32_t joined;
	uint32_t first_gone;

	struct transfer *agreement; /* It waits for the verdict of the round before @next_round. */
	uint64_t next_round;
	uint64_t gives_up_at;
	uint32_t withdrawn_for;
	bool out_of_step;
	struct tally tally;

	struct peer peers[];
};

/* Two ends with the same key pair, if one swaps the side and the peer. */
struct message_key {
	uint64_t number;
	uint32_t peer;
	uint16_t lane;
	uint16_t side;
};

enum transfer_state {
	TRANSFER_QUEUED,
	TRANSFER_WAITING,
	TRANSFER_MOVING, /* The partner has come. */
	TRANSFER_FINISHED,
};

/* What a partner has said of a message before that started here. A DATA stands for all so far. */
struct early_message {
	struct message_key key;
	struct record record;
	uint8_t *payload;
	uint64_t came_at;
};

struct transfer {
	struct message_key key; /* It comes first, so that a key can be looked up in the tree. */
	struct routed_batch *batch;
	struct ferry_op op; /* This is what the HOST operation has replaced. */
	_Atomic enum transfer_state state;
	struct link *awaited;
	TAILQ_ENTRY(transfer) node; /* in party->running, and then in session->finished */
	TAILQ_ENTRY(transfer) turn; /* in link->sending */
	bool is_sending;
	uint64_t moved;
	uint64_t lent; /* A send has taken this much of its peer's credit. */
	bool said_ready;
	struct early_message *unconfirmed; /* A receive holds this until its sender next speaks. */
	_Atomic bool followed; /* The stream's next work is a send to the same rank. */
	struct ferry_port_finish result; /* It has no ticket unless the operation has started. */
};

struct routed_batch {
	uint32_t first_serial;
	uint32_t count;
	uint32_t unfinished;
	bool disagreed; /* Its agreement has failed on all ranks, so its messages take no place. */
	LIST_ENTRY(routed_batch) node;
	struct party *party;
	struct shim_stream *stream;
	struct transfer transfers[];
};

/* It orders the trees of things that begin with a key. */
static inline int compare_keys(const void *left, const void *right)
{
	const struct message_key *a = left, *b = right;

	if (a->number != b->number)
		return SHIM_COMPARE(a->number, b->number);
	return (int)(a->peer - b->peer) ?: 2 * (a->lane - b->lane) + a->side - b->side;
}

static inline uint32_t buffer_of(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_RECEIVE ? op->dst : op->src;
}

static inline uint64_t offset_of(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_RECEIVE ? op->dst_offset : op->src_offset;
}

static inline struct link *own_link(const struct session *session)
{
	return &session->links[session->rank];
}

static inline bool is_remote(const struct link *link)
{
	return link->host != own_link(link->session)->host;
}

static inline bool has_gone(const struct peer *peer)
{
	return peer->state == FERRY_RANK_LEFT || peer->state == FERRY_RANK_DIED;
}

/* session.c */

/* Loads the transport, and makes a session that knows no other rank yet. */
int session_open(const struct shim_interface *interface, struct session **session);

/* Writes this rank's card and its address, and returns their length. */
size_t session_write_card(const struct session *session, const struct shim_group *group,
			  uint64_t note, void *to);

/*
 * Gives the session its links, the party of @group and its thread. It then ends with its last
 * party.
 */
int session_start(struct session *session, const struct shim_group *group,
		  const uint8_t name[NONCE_BYTES], struct reader roster);

/* Frees a session that has no thread. */
void session_free(struct session *session);

/* These two are those of struct shim_hosts. */
int session_join(const struct shim_group *group, const struct shim_group *parent,
		 const uint32_t *members, uint64_t tag);
void session_leave(const struct shim_group *group);

/* Runs an errand in a session that has a link to the process @pid, if there is one. */
void session_run_for(pid_t pid, struct errand *errand);

/* Returns such a link, or NULL. */
struct link *session_link_to(const struct session *session, pid_t pid);

/* loop.c */

/* This is the session's thread. */
void *loop_run(void *session);

/* Makes that thread call source->ready() whenever one of these epoll events is there. */
int loop_watch(struct session *session, struct source *source, uint32_t events);
void loop_unwatch(struct session *session, struct source *source);

/* Has the thread run an errand, and waits for its end. The caller holds sessions_lock. */
void loop_run_errand(struct session *session, struct errand *errand);

/* link.c */

/* Makes a link for each card of a roster. Fails with -EPROTO or -ENOMEM. */
int links_create(struct session *session, struct reader roster);
void links_free(struct session *session);

/* Queues a record, unless the link has failed. @payload has record->payload_bytes. */
void link_post(struct link *link, const struct record *record, const void *payload);

/* Begin and end a send's turns in its link's packets. */
void link_begin_sending(struct transfer *transfer);
void link_end_sending(struct transfer *transfer);

/* Sends some of what is queued. Returns true if more could be sent at once. */
bool links_flush(struct session *session);

/* Drops the connection, and all that is queued. */
void link_disconnect(struct link *link);

/* These three are those of struct transport_events. */
void links_receive(void *session, const void *bytes, size_t length);
void link_packet_sent(void *packet);
void link_break(void *link);

/* party.c */

extern pthread_mutex_t parties_lock;

/* These find a party of this process, or return NULL. The caller holds parties_lock. */
struct party *party_of_group(const struct shim_group *group);
struct party *party_of_handle(uint32_t handle);

/* Makes a party, as a child of @parent if that is set. Nobody can find it yet. */
int party_create(struct session *session, const struct shim_group *group,
		 const struct party *parent, const uint32_t *members, uint64_t tag,
		 struct party **party);

/* Makes it known to this process and to the other ranks. */
void party_join(struct party *party);

/* Ends its port, and so all its operations. With @farewell, the other ranks hear of it. */
void party_leave(struct party *party, bool farewell);
void party_free(struct party *party);

/* Sends a record of the party to one of its ranks. */
void party_post(struct party *party, uint32_t rank, struct record record);

/* Makes sure that @rank will say when it leaves. */
void party_greet(struct party *party, uint32_t rank);

/* Acts on a record that concerns a group. Returns false if it is nonsense. */
bool parties_hear(struct link *link, const struct record *record, const void *payload);

/* Fails all that waits for a link's rank, in every party. */
void parties_lose(struct link *link);

/* Counts one more record that is kept for later. Returns false if that would be too many. */
bool count_kept_record(struct session *session);

/* route.c */

int route_submit(struct shim_stream *stream, struct ferry_queue_submit *args);
void route_restore(struct ferry_queue_error *error);

/* Returns the transfer of a HOST operation's value, or NULL. The caller holds parties_lock. */
struct transfer *route_find(uint64_t value);

/* Keeps the descriptor of an agreement that is about to fail with EBADE, for its report. */
void route_keep_descriptor(const struct transfer *agreement);

/* Lets go of a finished transfer's buffer, and then of the transfer. */
void route_release_buffer(struct transfer *transfer);
void route_release(struct transfer *transfer);

/* Frees the batches of a party whose port has ended. */
void route_release_all(struct party *party);

/* transfer.c */

/* Takes all news from a party's port. */
void transfers_take(struct party *party);

/* Tells the observers that a transfer has started. */
void transfer_announce(const struct transfer *transfer, uint64_t id);

/* Notes that a running transfer waits for @rank. */
void transfer_await(struct transfer *transfer, uint32_t rank);

/* Ends a transfer. The driver hears of it only once what has been queued is sent. */
void transfer_finish(struct transfer *transfer, uint32_t error, uint32_t peer,
		     const uint64_t *detail);
void transfers_report(struct session *session);

/* message.c */

/* With an @error, the message has failed before its start, and only takes its place. */
void message_start(struct transfer *transfer, uint32_t error);

/* Ends a running message, and tells its partner. */
void message_fail(struct transfer *transfer, uint32_t error);

/* Forgets a running message. This serves only transfer_finish(). */
void message_unlist(struct transfer *transfer);

/* Acts on READY, DATA or END. Returns false if it is nonsense. */
bool message_hear(struct party *party, const struct record *record, const void *payload);

/* Writes a send's next record, with as much data as fits @room. Returns its length, or zero. */
size_t message_write_data(struct transfer *transfer, uint8_t *to, size_t room);

/* early.c keeps what partners have said of messages that have not started here. */

/* A sender may have so many bytes for one rank of a party under way before their receives start. */
uint64_t early_credit(const struct party *party);

/* Returns false if the record is nonsense, or cannot be kept. */
bool early_keep(struct party *party, const struct message_key *key, const struct record *record,
		const void *payload);

/* Returns what was kept for a key, or NULL. The caller frees it. */
struct early_message *early_take(struct party *party, const struct message_key *key);
void early_free(void *early);
void early_forget_all(struct party *party);

/* agreement.c */

/* These two are as for messages. */
void agreement_start(struct transfer *transfer, uint32_t error);
void agreement_withdraw(struct party *party, uint32_t error);

/* Acts on VOTE or VERDICT. Returns false if it is nonsense. */
bool agreement_hear(struct party *party, const struct record *record);

/* Fails what can no longer succeed, because @rank has gone. */
void agreement_lose(struct party *party, uint32_t rank);

/* Ends a withdrawn vote's wait when due. Returns a rank that the chair misses, or FERRY_NO_RANK. */
uint32_t agreement_tick(struct party *party, uint64_t now);

/* watch.c */

/* Opens the session's door. */
int watch_open(struct session *session);

/* Chooses this rank's wards, and greets them and its own watchers in the world's party. */
void watch_begin(struct party *world);

/* Probes the ranks that are awaited, and ends the transfers of those that are lost. */
void watch_tick(struct session *session, uint64_t now);

/* Gives a link a fate that this rank has found by itself. */
void watch_condemn(struct link *link, enum fate fate);

/* Acts on LOSS. Returns false if it is nonsense. */
bool watch_hear(struct link *from, const struct record *record);

/* Adds to the cause what has become of a link's rank, which is @rank of its group. */
void watch_explain(const struct link *link, uint32_t rank);

/* waits.c */

/* Returns the pid by which this process knows that of a card, or zero if it has no room for one. */
pid_t waits_pid_of(const struct card *card);
const char *waits_host_of(pid_t pid);

void waits_follow(struct ferry_wait_entry **waits, uint32_t *count);

/* Acts on QUESTION or ANSWER. Returns false if it is nonsense. */
bool waits_hear(struct link *link, const struct record *record, const void *payload);

#endif
