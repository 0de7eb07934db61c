// SPDX-License-Identifier: MIT
/* Keys as programs carry them: as text, and with the mark of the host that made them. */
#include <stdio.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/host.h"
#include "core/device/share.h"

#define KEY_TEXT_LENGTH (FERRY_KEY_TEXT_BYTES - 1)

static struct shim_host_mark make_mark(const struct shim_key *key, const void *host)
{
	struct shim_host_mark mark;
	uint64_t check =
		shim_hash(shim_hash(SHIM_HASH_START, host, sizeof(mark.host)), key, sizeof(*key));

	memcpy(mark.host, host, sizeof(mark.host));
	memcpy(mark.check, &check, sizeof(mark.check));
	return mark;
}

static bool same_mark(struct shim_host_mark a, struct shim_host_mark b)
{
	return !memcmp(&a, &b, sizeof(a));
}

static bool is_whole(const struct shim_key *key, struct shim_host_mark mark)
{
	return same_mark(mark, make_mark(key, mark.host));
}

struct shim_host_mark shim_key_mark(const struct shim_key *key)
{
	uint64_t host = shim_host_id();

	return host ? make_mark(key, &host) : (struct shim_host_mark){ 0 };
}

/* The driver has the last word, because some containers make up a boot id of their own. */
int shim_key_check_host(const struct shim_key *key, struct shim_host_mark mark)
{
	if (!shim_host_id() || !is_whole(key, mark) || same_mark(mark, shim_key_mark(key)) ||
	    !shim_share_is_unknown(key))
		return 0;
	return shim_fail(
		-ENOKEY,
		"the key was exported on another host, or before this one restarted; Ferry does not share memory, notifies or events between hosts");
}

/*
 * The second half is the complement of the first, so that damage on the way can be told. The mark
 * is laid over its start, and so the text of a key without a mark has the same form.
 */
static void write_text(const struct shim_key *key, struct shim_host_mark mark, char *text)
{
	uint8_t bytes[2][FERRY_KEY_BYTES] = { 0 };

	memcpy(bytes[0], key, sizeof(*key));
	memcpy(bytes[1], &mark, sizeof(mark));
	for (size_t i = 0; i < FERRY_KEY_BYTES; i++)
		bytes[1][i] ^= ~key->bytes[i];
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i / FERRY_KEY_BYTES][i % FERRY_KEY_BYTES]);
}

void shim_key_to_text(const struct shim_key *key, char text[FERRY_KEY_TEXT_BYTES])
{
	write_text(key, shim_key_mark(key), text);
}

static unsigned int digit_value(char digit)
{
	return (digit <= '9' ? digit - '0' : digit - 'a' + 10) & 0xf;
}

static uint8_t byte_at(const char *text, size_t index)
{
	return digit_value(text[2 * index]) << 4 | digit_value(text[2 * index + 1]);
}

static int read_text(const char *text, struct shim_key *key, struct shim_host_mark *mark)
{
	size_t length = strnlen(text, FERRY_KEY_TEXT_BYTES);
	char expected[FERRY_KEY_TEXT_BYTES];

	if (!length)
		return shim_fail(-EINVAL, "the key is empty");
	if (length > KEY_TEXT_LENGTH)
		return shim_fail(-EINVAL, "the key is longer than %d characters, or lacks its NUL",
				 KEY_TEXT_LENGTH);
	if (length < KEY_TEXT_LENGTH)
		return shim_fail(-ENOKEY, "unknown key: it has %zu characters, and a key has %d",
				 length, KEY_TEXT_LENGTH);

	for (size_t i = 0; i < FERRY_KEY_BYTES; i++)
		key->bytes[i] = byte_at(text, i);
	for (size_t i = 0; i < sizeof(*mark); i++)
		((uint8_t *)mark)[i] = byte_at(text, FERRY_KEY_BYTES + i) ^ ~key->bytes[i];
	if (!is_whole(key, *mark))
		*mark = (struct shim_host_mark){ 0 };
	write_text(key, *mark, expected);
	if (strcmp(text, expected) != 0)
		return shim_fail(-ENOKEY, "unknown key: it is damaged, or no export made it");
	return 0;
}

int shim_key_from_text(const char *text, struct shim_key *key)
{
	struct shim_host_mark mark;
	int err = read_text(text, key, &mark);

	return err ? err : shim_key_check_host(key, mark);
}

int shim_any_key_from_text(const char *text, struct shim_key *key)
{
	struct shim_host_mark mark;

	return read_text(text, key, &mark);
}
