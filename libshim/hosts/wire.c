// SPDX-License-Identifier: MIT
/* Reads the structs of the wire, and checks what can be checked without any context. */
#include <string.h>
#include <sys/param.h>

#include "hosts/wire.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs go on the wire as they are");

const void *read_bytes(struct reader *reader, size_t bytes)
{
	const uint8_t *start = reader->at;

	if (bytes > reader->left)
		return NULL;
	reader->at += bytes;
	reader->left -= bytes;
	return start;
}

bool read_into(struct reader *reader, void *to, size_t bytes)
{
	const void *from = read_bytes(reader, bytes);

	if (from)
		memcpy(to, from, bytes);
	return from;
}

static void make_printable(char *text)
{
	for (; *text; text++) {
		if (*text < ' ' || *text > '~')
			*text = '?';
	}
}

void read_text(struct reader *reader, char text[MAX_TEXT_BYTES])
{
	size_t length = MIN(reader->left, MAX_TEXT_BYTES - 1);

	read_into(reader, text, length);
	text[length] = '\0';
	make_printable(text);
}

bool read_hello(struct reader *reader, struct hello *hello)
{
	return read_into(reader, hello, sizeof(*hello)) && hello->size <= SHIM_MAX_RANKS &&
	       hello->rank < hello->size;
}

static bool is_pid(int32_t pid)
{
	return pid >= 0 && pid < SHIM_FIRST_FOREIGN_PID;
}

bool read_card(struct reader *reader, struct card *card, const void **address)
{
	char ip[INET6_ADDRSTRLEN];

	if (!read_into(reader, card, sizeof(*card)))
		return false;
	card->name[sizeof(card->name) - 1] = card->ip[sizeof(card->ip) - 1] = '\0';
	make_printable(card->name);
	*address = read_bytes(reader, card->address_bytes);
	return *address && card->address_bytes && card->address_bytes <= MAX_ADDRESS_BYTES &&
	       card->device < FERRY_MAX_DEVICES && is_pid(card->pid) && card->door &&
	       card->door <= UINT16_MAX && shim_parse_ip(card->ip, ip);
}

bool read_record(struct reader *reader, struct record *record, const void **payload)
{
	if (!read_into(reader, record, sizeof(*record)))
		return false;
	*payload = read_bytes(reader, record->payload_bytes);
	if (record->payload_bytes && record->kind != RECORD_DATA && record->kind != RECORD_ANSWER)
		return false;
	return *payload && record->kind >= RECORD_HELLO && record->kind <= RECORD_ANSWER &&
	       record->lane < SHIM_LANE_SPARE && record->side <= RECEIVER &&
	       record->error < MAX_ERRNO && record->rank < SHIM_MAX_RANKS;
}

bool read_told_wait(struct reader *reader, struct told_wait *wait)
{
	const struct ferry_wait_entry *entry = &wait->entry;

	return read_into(reader, wait, sizeof(*wait)) && entry->op.opcode <= FERRY_OP_HOST &&
	       entry->op.link < FERRY_LINKS && entry->target <= FERRY_TARGET_HOST &&
	       is_pid(entry->peer_pid);
}
