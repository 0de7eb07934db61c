/* SPDX-License-Identifier: MIT */
/*
 * All that crosses the network. Numbers are little-endian, as on every machine that Ferry runs on,
 * and no struct has padding. Any change here needs a new WIRE_VERSION.
 *
 * A meeting is an exchange of *frames* over TCP:
 *
 *	root: CHALLENGE		rank: HELLO		root: STATES, and again as they change
 *	root: PROCEED, once ranks of two hosts have said hello
 *	rank: CARD		root: ROSTER, once it has all cards
 *
 * A rank may say TROUBLE or LEAVE instead of going on, and the root REFUSAL. Each frame but the
 * first ends with a *proof*, which is an HMAC under the job's key. That covers both ends' nonces
 * and the frame's number, so it is of no use to anybody who records it.
 *
 * Afterwards the ranks send each other *packets* of *records*, through the transport.
 */
#ifndef HOSTS_WIRE_H
#define HOSTS_WIRE_H

#include "core/comm/hosts.h"
#include "hosts/transport.h"

#define WIRE_MAGIC 0x79727246 /* "Frry" */
#define WIRE_VERSION 1

#define KEY_BYTES 32
#define PROOF_BYTES 32
#define NONCE_BYTES 16
#define HOST_NAME_BYTES 64
#define MAX_TEXT_BYTES 512
/* The driver takes only errnos below this one. */
#define MAX_ERRNO 512

enum frame_kind {
	FRAME_CHALLENGE = 1, /* a nonce */
	FRAME_HELLO, /* a struct hello */
	FRAME_STATES, /* an enum ferry_rank_state in a byte, for each rank */
	FRAME_PROCEED,
	FRAME_CARD, /* a struct card, and then its address */
	FRAME_ROSTER, /* a nonce, and then each rank's card and address */
	FRAME_TROUBLE, /* text */
	FRAME_LEAVE,
	FRAME_REFUSAL, /* a uint32_t errno, and then text */
};

struct frame_header {
	uint32_t magic;
	uint16_t version;
	uint16_t kind;
	uint32_t bytes; /* of the body, which is between this and the proof */
};

struct hello {
	uint8_t nonce[NONCE_BYTES];
	uint64_t host;
	uint32_t rank;
	uint32_t size;
};

struct card {
	uint64_t host;
	uint64_t note;
	uint32_t device;
	int32_t pid;
	uint32_t door; /* This is a TCP port; see watch.c. */
	uint32_t address_bytes;
	char name[HOST_NAME_BYTES];
	char ip[48];
};

struct packet_header {
	uint8_t session[NONCE_BYTES]; /* Only those who have the job's key can work it out. */
	uint32_t sender;
	uint32_t receiver;
};

enum record_kind {
	/* These concern the group with the record's tag. */
	RECORD_HELLO = 1, /* The sender has joined, and wants to hear when the receiver leaves. */
	RECORD_COMPLETE, /* All ranks have joined. */
	RECORD_LEFT,
	/*
	 * The words of the next three are the message's length and type, and the payload's offset.
	 */
	RECORD_READY, /* The receive has started, and wants all the data. */
	RECORD_DATA,
	RECORD_END,
	RECORD_VOTE, /* The words are a descriptor. An error withdraws the vote. */
	RECORD_VERDICT, /* It has what FERRY_IOCTL_PORT_FINISH needs. */

	/* These concern the session. */
	RECORD_FAREWELL, /* It answers LEFT. */
	RECORD_LOSS, /* The peer has met the enum fate in the error. */
	RECORD_QUESTION,
	RECORD_ANSWER, /* The payload has a struct told_wait for each wait of the sender. */
};

enum side {
	SENDER,
	RECEIVER,
};

struct record {
	uint8_t kind;
	uint8_t lane;
	uint8_t side;
	uint8_t notice; /* The operation has FERRY_OP_NOTICE. */
	uint32_t payload_bytes;
	uint64_t tag;
	uint32_t rank; /* This is the sender's, in the group. */
	uint32_t peer;
	uint32_t error;
	uint8_t needs_ready; /* The rest of this message is sent only after READY. */
	uint8_t needs_data; /* This READY must be answered with DATA, even if none is left. */
	uint16_t followed; /* READY is as good as END to this send. */
	uint64_t number; /* It counts a lane's messages, the agreements or the questions. */
	uint64_t words[3];
};

/* A rank that has many packets in flight makes small ones. Any record but DATA must fit one. */
#define SMALL_PACKET_BYTES (32 << 10)
#define MAX_PAYLOAD_BYTES \
	(SMALL_PACKET_BYTES - sizeof(struct packet_header) - sizeof(struct record))

struct told_wait {
	struct ferry_wait_entry entry;
	uint64_t peer_host; /* The entry's peer_pid is a process of this host. */
};

/* Bytes from the wire that are yet to be read. */
struct reader {
	const uint8_t *at;
	size_t left;
};

/* Returns the next @bytes, which may be unaligned, or NULL if there are fewer. */
const void *read_bytes(struct reader *reader, size_t bytes);

/* These copy the next thing out, and return false if it is cut short or has a bad value. */
bool read_into(struct reader *reader, void *to, size_t bytes);
bool read_hello(struct reader *reader, struct hello *hello);
bool read_card(struct reader *reader, struct card *card, const void **address);
bool read_record(struct reader *reader, struct record *record, const void **payload);
bool read_told_wait(struct reader *reader, struct told_wait *wait);

/* Reads all that is left, as far as it fits, as one line that is safe to print. */
void read_text(struct reader *reader, char text[MAX_TEXT_BYTES]);

#endif
