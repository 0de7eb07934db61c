// SPDX-License-Identifier: MIT
/*
 * A rank's side of a meeting. It has no thread: whichever rank waits for its group advances all
 * attendees of the process, because one thread may make several ranks before it waits for any.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/host.h"
#include "hosts/meeting.h"
#include "hosts/private.h"
#include "hosts/socket.h"

#define PAUSE_MS 250
/* One of several ports may have a service that says nothing, and must not hold up the search. */
#define ANSWER_MS 2000
/* To hang up on a root that is only slow would end its meeting, so a root gets longer. */
#define ADMISSION_MS 20000

struct attendee {
	LIST_ENTRY(attendee) link;
	const struct shim_group *group;
	struct shim_invitation invitation;
	struct key key;
	uint64_t note;
	enum shim_meeting_stage stage;
	int error;
	char trouble[SHIM_MESSAGE_BYTES]; /* With an error, this is its cause. */

	struct line line;
	uint32_t attempts;
	uint64_t due; /* The next attempt begins then, or the present one ends. */
	bool connected;
	bool challenged;
	struct session *session; /* It is this attendee's until the roster starts it. */
	uint8_t states[];
};

/* It guards the list and its attendees. */
static SHIM_PER_PROCESS pthread_mutex_t attendees_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, attendee) attendees;

#define note_trouble(attendee, ...) \
	snprintf((attendee)->trouble, sizeof((attendee)->trouble), __VA_ARGS__)

static struct attendee *find(const struct shim_group *group)
{
	struct attendee *attendee;

	LIST_FOREACH(attendee, &attendees, link) {
		if (attendee->group == group)
			break;
	}
	return attendee;
}

int attendee_create(struct shim_group *group, const struct shim_invitation *invitation,
		    uint64_t note)
{
	struct attendee *attendee = calloc(1, sizeof(*attendee) + group->size);
	int err = attendee ? key_from_secret(invitation->secret, &attendee->key) : shim_no_memory();

	if (err) {
		free(attendee);
		return err;
	}
	attendee->group = group;
	attendee->invitation = *invitation;
	attendee->note = note;
	attendee->line.fd = -1;
	/* A job whose ranks all come to this host at once never uses the network. */
	attendee->due = invitation->root_is_up ? 0 : shim_deadline_ms(PAUSE_MS / 5);
	note_trouble(attendee, "the root at %s has not answered", invitation->root.ip);

	SHIM_LOCKED(&attendees_lock);
	LIST_INSERT_HEAD(&attendees, attendee, link);
	return 0;
}

static uint16_t present_port(const struct attendee *attendee)
{
	const struct shim_root *root = &attendee->invitation.root;

	return root->port + attendee->attempts % root->port_count;
}

static void fail(struct attendee *attendee, int err)
{
	attendee->error = err;
	note_trouble(attendee, "%s", shim_cause());
	line_close(&attendee->line);
}

static void hang_up(struct attendee *attendee)
{
	bool ends_round = ++attendee->attempts % attendee->invitation.root.port_count == 0;

	line_close(&attendee->line);
	attendee->stage = SHIM_SEEKING;
	attendee->connected = attendee->challenged = false;
	attendee->due = ends_round ? shim_deadline_ms(PAUSE_MS) : 0;
	memset(attendee->states, FERRY_RANK_ABSENT, attendee->group->size);
}

static void miss_root(struct attendee *attendee, int err)
{
	const struct shim_root *root = &attendee->invitation.root;

	if (err == -ECONNREFUSED && attendee->invitation.root_is_up) {
		fail(attendee,
		     shim_fail(
			     -EHOSTUNREACH,
			     "nothing listens at %s port %u; the process that made the root info must run until all ranks have joined",
			     root->ip, root->port));
		return;
	}
	/* What an open port has answered says more than that the others are closed. */
	if (present_port(attendee) == root->port)
		note_trouble(attendee, "the root at %s port %u cannot be reached: %s", root->ip,
			     root->port, strerror(-err));
	hang_up(attendee);
}

static void connect_to_root(struct attendee *attendee)
{
	while (!attendee->error && !attendee->connected) {
		int result;

		if (attendee->line.fd >= 0) {
			result = socket_outcome(attendee->line.fd);
			attendee->connected = !result;
			if (result == -EINPROGRESS && shim_now() < attendee->due)
				return;
		} else if (shim_now() < attendee->due) {
			return;
		} else {
			result = socket_connect(attendee->invitation.root.ip,
						present_port(attendee));
			if (result >= 0)
				line_open(&attendee->line, result, AT_RANK);
			attendee->due = shim_deadline_ms(ANSWER_MS);
		}
		if (result < 0)
			miss_root(attendee, result == -EINPROGRESS ? -ETIMEDOUT : result);
	}
}

static int say_hello(struct attendee *attendee, struct frame *frame)
{
	struct hello hello = { .host = shim_driver_id(),
			       .rank = attendee->group->rank,
			       .size = attendee->group->size };
	struct line *line = &attendee->line;

	if (frame->header.kind != FRAME_CHALLENGE ||
	    !read_into(&frame->body, line->nonces[AT_ROOT], NONCE_BYTES))
		return -EPROTO;
	memcpy(hello.nonce, line->nonces[AT_RANK], NONCE_BYTES);
	line->key = attendee->key;
	line_send(line, FRAME_HELLO, &hello, sizeof(hello));
	attendee->challenged = true;
	attendee->due = shim_deadline_ms(ADMISSION_MS);
	return 0;
}

static int take_states(struct attendee *attendee, struct reader body)
{
	if (body.left != attendee->group->size)
		return -EPROTO;
	for (size_t rank = 0; rank < body.left; rank++) {
		if (body.at[rank] > FERRY_RANK_DIED)
			return -EPROTO;
	}
	memcpy(attendee->states, body.at, body.left);
	attendee->trouble[0] = '\0';
	if (memchr(body.at, FERRY_RANK_LEFT, body.left) ||
	    memchr(body.at, FERRY_RANK_DIED, body.left))
		attendee->stage = SHIM_DESERTED;
	else if (attendee->stage == SHIM_SEEKING)
		attendee->stage = SHIM_ADMITTED;
	return 0;
}

static int open_session(struct attendee *attendee)
{
	struct shim_interface interface = attendee->invitation.interface;
	char ip[INET6_ADDRSTRLEN];

	/* Other hosts cannot reach a loopback address, even if it is the one that was named. */
	if (!interface.name[0] || shim_is_loopback(interface.ip)) {
		socket_name(attendee->line.fd, ip);
		if (!shim_interface_of(ip, &interface))
			return shim_fail(-ENETDOWN, "no interface has the address %s", ip);
	}
	return session_open(&interface, &attendee->session);
}

/* The root passes a failure on, so that the other ranks need not wait for this one. */
static void introduce(struct attendee *attendee)
{
	uint8_t card[sizeof(struct card) + MAX_ADDRESS_BYTES];
	int err = open_session(attendee);

	if (err) {
		line_send(&attendee->line, FRAME_TROUBLE, shim_cause(), strlen(shim_cause()));
		fail(attendee, err);
		return;
	}
	line_send(&attendee->line, FRAME_CARD, card,
		  session_write_card(attendee->session, attendee->group, attendee->note, card));
	attendee->stage = SHIM_INTRODUCED;
}

static int take_roster(struct attendee *attendee, struct reader body)
{
	const uint8_t *nonce = read_bytes(&body, NONCE_BYTES);
	uint8_t name[NONCE_BYTES];
	int err;

	if (!nonce)
		return -EPROTO;
	key_name(&attendee->key, nonce, name);
	err = session_start(attendee->session, attendee->group, name, body);
	if (err) {
		fail(attendee, err);
		return 0;
	}
	attendee->session = NULL;
	attendee->stage = SHIM_MET;
	/* This shows only if the driver misses a rank that the root has placed on this host. */
	note_trouble(attendee, "the ranks on one host must all run as one user");
	line_close(&attendee->line);
	return 0;
}

static int take_refusal(struct attendee *attendee, struct reader body)
{
	char text[MAX_TEXT_BYTES];
	uint32_t error;

	if (!read_into(&body, &error, sizeof(error)) ||
	    (error != EINVAL && error != ENOMEM && error != EMFILE && error != ELIBACC))
		return -EPROTO;
	read_text(&body, text);
	fail(attendee, shim_fail(-(int)error, "%s", text));
	return 0;
}

static int take_frame(struct attendee *attendee, struct frame *frame)
{
	enum frame_kind kind = frame->header.kind;

	if (!attendee->challenged)
		return say_hello(attendee, frame);
	if (!line_check_proof(&attendee->line, frame, &attendee->key))
		return -EPROTO;
	if (kind == FRAME_STATES)
		return take_states(attendee, frame->body);
	if (kind == FRAME_REFUSAL)
		return take_refusal(attendee, frame->body);
	if (kind == FRAME_ROSTER && attendee->stage == SHIM_INTRODUCED)
		return take_roster(attendee, frame->body);
	if (kind != FRAME_PROCEED || attendee->stage != SHIM_ADMITTED)
		return -EPROTO;
	introduce(attendee);
	return 0;
}

static void lose_line(struct attendee *attendee, int err, const struct frame *frame)
{
	const char *ip = attendee->invitation.root.ip;
	uint16_t port = present_port(attendee);

	if (attendee->stage == SHIM_INTRODUCED) {
		fail(attendee,
		     shim_fail(-ECONNRESET, "the root at %s was lost before all ranks had joined",
			       ip));
		return;
	}
	if (err == -EPROTONOSUPPORT)
		note_trouble(
			attendee,
			"the root at %s port %u speaks version %u of Ferry's protocol, and this rank version %u; install one release on all hosts",
			ip, port, frame->header.version, WIRE_VERSION);
	else if (attendee->challenged && attendee->stage == SHIM_SEEKING)
		note_trouble(
			attendee,
			"the root at %s port %u does not know this job's secret; all ranks need the same root info, or the same rank table and FERRY_JOB",
			ip, port);
	if (err == -EPROTONOSUPPORT && attendee->invitation.root_is_up)
		fail(attendee, shim_fail(-EHOSTUNREACH, "%s", attendee->trouble));
	else
		hang_up(attendee);
}

static size_t longest_body(const struct attendee *attendee)
{
	size_t size = attendee->group->size;

	if (attendee->stage == SHIM_INTRODUCED)
		return NONCE_BYTES + size * (sizeof(struct card) + MAX_ADDRESS_BYTES);
	return size + sizeof(uint32_t) + MAX_TEXT_BYTES;
}

static bool is_under_way(const struct attendee *attendee)
{
	return !attendee->error && attendee->stage < SHIM_MET;
}

static void advance(struct attendee *attendee)
{
	struct frame frame;
	int err = 0;

	if (is_under_way(attendee))
		connect_to_root(attendee);
	while (!err && is_under_way(attendee) && attendee->connected) {
		line_flush(&attendee->line);
		err = line_receive(&attendee->line, longest_body(attendee), &frame) ?:
			      take_frame(attendee, &frame);
	}
	if (err == -EAGAIN && (attendee->stage != SHIM_SEEKING || shim_now() < attendee->due ||
			       attendee->invitation.root.port_count == 1))
		return;
	if (err)
		lose_line(attendee, err, &frame);
}

int attendee_advance(const struct shim_group *group, char *trouble, size_t size)
{
	SHIM_LOCKED(&attendees_lock);
	struct attendee *attendee;

	LIST_FOREACH(attendee, &attendees, link)
		advance(attendee);
	attendee = find(group);
	if (attendee->error)
		return shim_fail(attendee->error, "rank %u: %s", group->rank, attendee->trouble);
	snprintf(trouble, size, "%s", attendee->trouble);
	return attendee->stage;
}

static struct attendee *unlist(const struct shim_group *group)
{
	SHIM_LOCKED(&attendees_lock);
	struct attendee *attendee = find(group);

	if (attendee)
		LIST_REMOVE(attendee, link);
	return attendee;
}

void attendee_destroy(const struct shim_group *group, bool complete)
{
	struct attendee *attendee = unlist(group);

	if (!attendee)
		return;
	if (attendee->line.fd >= 0 && attendee->challenged)
		line_send(&attendee->line, FRAME_LEAVE, NULL, 0);
	line_close(&attendee->line);
	if (attendee->session)
		session_free(attendee->session);
	if (complete || attendee->invitation.opened_root)
		root_forget(&attendee->key, attendee->invitation.opened_root);
	free(attendee);
}

bool attendee_add_ranks(const struct shim_group *group, struct ferry_rank *ranks)
{
	SHIM_LOCKED(&attendees_lock);
	const struct attendee *attendee = find(group);

	if (!attendee || attendee->stage == SHIM_MET)
		return false;
	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (ranks[rank].state == FERRY_RANK_ABSENT)
			ranks[rank].state = attendee->states[rank];
	}
	return true;
}
