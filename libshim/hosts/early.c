// SPDX-License-Identifier: MIT
/* Keeps what has come for a message until that starts here. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "hosts/private.h"

/* This covers a round trip. In a large party each peer gets less, to bound the total. */
#define MAX_CREDIT (2 << 20)
#define TOTAL_CREDIT (32 << 20)

uint64_t early_credit(const struct party *party)
{
	return MIN(TOTAL_CREDIT / party->size, MAX_CREDIT);
}

static struct early_message *find(struct party *party, const struct message_key *key)
{
	void **node = tfind(key, &party->early_messages, compare_keys);

	return node ? *node : NULL;
}

static struct early_message *add(struct party *party, const struct message_key *key)
{
	struct early_message *early = malloc(sizeof(*early));

	if (early)
		*early = (struct early_message){ *key, { .kind = RECORD_DATA }, NULL, shim_now() };
	if (early && count_kept_record(party->session) &&
	    tsearch(early, &party->early_messages, compare_keys))
		return early;
	free(early);
	return NULL;
}

static bool append(struct party *party, struct early_message *early, const struct record *record,
		   const void *payload)
{
	struct peer *peer = &party->peers[early->key.peer];
	uint32_t kept = early->record.payload_bytes, more = record->payload_bytes;

	if (early->record.kind != RECORD_DATA || record->words[2] != kept ||
	    more > early_credit(party) - peer->bytes_kept)
		return false;
	if (more) {
		uint8_t *all = realloc(early->payload, kept + more);

		if (!all)
			return false;
		memcpy(all + kept, payload, more);
		early->payload = all;
	}
	peer->bytes_kept += more;
	early->record = *record;
	early->record.words[2] = 0;
	early->record.payload_bytes += kept;
	return true;
}

bool early_keep(struct party *party, const struct message_key *key, const struct record *record,
		const void *payload)
{
	struct early_message *early = find(party, key) ?: add(party, key);

	if (!early)
		return false;
	if (record->kind == RECORD_DATA)
		return append(party, early, record, payload);
	party->peers[key->peer].bytes_kept -= early->record.payload_bytes;
	free(early->payload);
	*early = (struct early_message){ .key = *key, .record = *record };
	return true;
}

struct early_message *early_take(struct party *party, const struct message_key *key)
{
	struct early_message *early = find(party, key);

	if (!early)
		return NULL;
	party->peers[key->peer].bytes_kept -= early->record.payload_bytes;
	party->session->kept_records--;
	tdelete(early, &party->early_messages, compare_keys);
	return early;
}

void early_free(void *early)
{
	if (early)
		free(((struct early_message *)early)->payload);
	free(early);
}

static void uncount(const void *node SHIM_UNUSED, VISIT visit, void *session)
{
	((struct session *)session)->kept_records -= visit == postorder || visit == leaf;
}

void early_forget_all(struct party *party)
{
	twalk_r(party->early_messages, uncount, party->session);
	tdestroy(party->early_messages, early_free);
	party->early_messages = NULL;
}
