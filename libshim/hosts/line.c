// SPDX-License-Identifier: MIT
/* Writes, reads and proves the frames of a meeting. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/line.h"
#include "hosts/socket.h"

_Static_assert(KEY_BYTES == crypto_auth_hmacsha256_KEYBYTES &&
		       PROOF_BYTES == crypto_auth_hmacsha256_BYTES,
	       "the sizes are those of HMAC-SHA-256");

int key_from_secret(const char *secret, struct key *key)
{
	if (sodium_init() < 0)
		return shim_fail(-EIO, "libsodium cannot be initialised");
	crypto_hash_sha256(key->bytes, (const uint8_t *)secret, strlen(secret));
	return 0;
}

void key_name(const struct key *key, const uint8_t nonce[NONCE_BYTES], uint8_t name[NONCE_BYTES])
{
	uint8_t code[PROOF_BYTES];

	crypto_auth_hmacsha256(code, nonce, NONCE_BYTES, key->bytes);
	memcpy(name, code, NONCE_BYTES);
}

void line_open(struct line *line, int fd, enum line_end end)
{
	*line = (struct line){ .fd = fd, .end = end };
	randombytes_buf(line->nonces[end], NONCE_BYTES);
}

void line_close(struct line *line)
{
	socket_close(&line->fd);
	free(line->input.at);
	free(line->output.at);
	*line = (struct line){ .fd = -1 };
}

static size_t frame_bytes(const struct frame_header *header)
{
	return sizeof(*header) + header->bytes +
	       (header->kind == FRAME_CHALLENGE ? 0 : PROOF_BYTES);
}

/* @frame has a header and a body, which together are @bytes long. */
static void prove(const struct line *line, const struct key *key, enum line_end author,
		  const uint8_t *frame, size_t bytes, uint8_t proof[PROOF_BYTES])
{
	const uint64_t place[] = { author, line->proofs[author] };
	crypto_auth_hmacsha256_state state;

	crypto_auth_hmacsha256_init(&state, key->bytes, KEY_BYTES);
	crypto_auth_hmacsha256_update(&state, (const uint8_t *)line->nonces, sizeof(line->nonces));
	crypto_auth_hmacsha256_update(&state, (const uint8_t *)place, sizeof(place));
	crypto_auth_hmacsha256_update(&state, frame, bytes);
	crypto_auth_hmacsha256_final(&state, proof);
}

bool line_check_proof(struct line *line, const struct frame *frame, const struct key *key)
{
	size_t bytes = sizeof(frame->header) + frame->header.bytes;
	uint8_t proof[PROOF_BYTES];

	if (frame->header.kind == FRAME_CHALLENGE)
		return false;
	prove(line, key, !line->end, line->input.at, bytes, proof);
	if (sodium_memcmp(proof, line->input.at + bytes, PROOF_BYTES))
		return false;
	line->key = *key;
	line->proofs[!line->end]++;
	return true;
}

bool line_flush(struct line *line)
{
	while (line->written < line->output.count) {
		ssize_t sent = send(line->fd, line->output.at + line->written,
				    line->output.count - line->written, MSG_NOSIGNAL);

		if (sent < 0 && errno == EAGAIN)
			return false;
		/* What the other end has said before it hung up must still be read. */
		line->written = sent < 0 ? line->output.count : line->written + sent;
	}
	free(line->output.at);
	memset(&line->output, 0, sizeof(line->output));
	line->written = 0;
	return true;
}

void line_send(struct line *line, enum frame_kind kind, const void *body, size_t bytes)
{
	const struct frame_header header = { WIRE_MAGIC, WIRE_VERSION, kind, bytes };
	uint8_t *frame;

	if (shim_array_reserve(&line->output, line->output.count + frame_bytes(&header))) {
		shutdown(line->fd, SHUT_RDWR);
		return;
	}
	frame = line->output.at + line->output.count;
	memcpy(frame, &header, sizeof(header));
	if (bytes)
		memcpy(frame + sizeof(header), body, bytes);
	if (kind != FRAME_CHALLENGE) {
		prove(line, &line->key, line->end, frame, sizeof(header) + bytes,
		      frame + sizeof(header) + bytes);
		line->proofs[line->end]++;
	}
	line->output.count += frame_bytes(&header);
	line_flush(line);
}

static int read_up_to(struct line *line, size_t total)
{
	if (shim_array_reserve(&line->input, total))
		return -EPIPE;
	while (line->input.count < total) {
		ssize_t got = recv(line->fd, line->input.at + line->input.count,
				   total - line->input.count, 0);

		if (got <= 0)
			return got < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
		line->input.count += got;
	}
	return 0;
}

int line_receive(struct line *line, size_t limit, struct frame *frame)
{
	struct frame_header *header = &frame->header;
	int err = read_up_to(line, sizeof(*header));

	if (err)
		return err;
	memcpy(header, line->input.at, sizeof(*header));
	if (header->magic == WIRE_MAGIC && header->version != WIRE_VERSION)
		return -EPROTONOSUPPORT;
	if (header->magic != WIRE_MAGIC || header->bytes > limit)
		return -EPROTO;
	err = read_up_to(line, frame_bytes(header));
	if (err)
		return err;
	frame->body = (struct reader){ line->input.at + sizeof(*header), header->bytes };
	line->input.count = 0;
	return 0;
}
