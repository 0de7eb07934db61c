/* SPDX-License-Identifier: MIT */
/* A *line* is one end of a connection between a rank and the root. It never blocks. */
#ifndef HOSTS_LINE_H
#define HOSTS_LINE_H

#include "core/base/array.h"
#include "hosts/wire.h"

struct key {
	uint8_t bytes[KEY_BYTES];
};

enum line_end {
	AT_ROOT,
	AT_RANK,
};

struct line {
	int fd;
	enum line_end end;
	struct key key;
	/* These two are indexed by the end that made them. */
	uint8_t nonces[2][NONCE_BYTES];
	uint64_t proofs[2];
	SHIM_ARRAY(uint8_t) input, output;
	size_t written;
};

struct frame {
	struct frame_header header;
	struct reader body; /* It is valid until the line next receives. */
};

/* Makes a job's key from its secret. Fails with -EIO if there are no random numbers for nonces. */
int key_from_secret(const char *secret, struct key *key);

/* Writes the name that only the holders of @key can give to @nonce. */
void key_name(const struct key *key, const uint8_t nonce[NONCE_BYTES], uint8_t name[NONCE_BYTES]);

/* Takes over a connected socket, and chooses this end's nonce. */
void line_open(struct line *line, int fd, enum line_end end);
void line_close(struct line *line);

/* Queues a frame and begins to write it. A failure shows when the line next receives. */
void line_send(struct line *line, enum frame_kind kind, const void *body, size_t bytes);

/* Writes some more. Returns true if nothing is left to write. */
bool line_flush(struct line *line);

/*
 * Gives the next frame, whose proof is yet to be checked. -EAGAIN: it has not all come. -EPIPE: the
 * line has ended. -EPROTONOSUPPORT: it has another version, which the header gives. -EPROTO: it is
 * no frame, or its body is longer than @limit.
 */
int line_receive(struct line *line, size_t limit, struct frame *frame);

/* Tells whether that frame was made with @key, which then becomes the line's. */
bool line_check_proof(struct line *line, const struct frame *frame, const struct key *key);

#endif
