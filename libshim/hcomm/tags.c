// SPDX-License-Identifier: MIT
/*
 * The tags of batches, and their statistics. A cookie has room only for a number, so each tag has
 * one. Beyond FERRY_MAX_TAGS, the tag that has been idle for longest is forgotten.
 */
#include <search.h>

#include "core/base/fork.h"
#include "hcomm/private.h"

/* The lock guards all below. The two trees are tsearch()'s. */
static SHIM_PER_PROCESS pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *by_name, *by_number;
/* These tags have no open batch. The oldest is first. */
static SHIM_PER_PROCESS TAILQ_HEAD(, hcomm_tag) idle = TAILQ_HEAD_INITIALIZER(idle);
static SHIM_PER_PROCESS uint32_t tag_count, last_number;

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct hcomm_tag *)a)->name, ((const struct hcomm_tag *)b)->name);
}

static int compare_numbers(const void *a, const void *b)
{
	return (int)((const struct hcomm_tag *)a)->number -
	       (int)((const struct hcomm_tag *)b)->number;
}

static struct hcomm_tag *find_name(const char *name)
{
	struct hcomm_tag **node =
		tfind(&(struct hcomm_tag){ .name = name }, &by_name, compare_names);

	return node ? *node : NULL;
}

static struct hcomm_tag *find_number(uint32_t number)
{
	struct hcomm_tag key = { .number = number };
	struct hcomm_tag **node = tfind(&key, &by_number, compare_numbers);

	return node ? *node : NULL;
}

static void remove_tag(struct hcomm_tag *tag)
{
	TAILQ_REMOVE(&idle, tag, idle);
	tdelete(tag, &by_name, compare_names);
	tdelete(tag, &by_number, compare_numbers);
	tag_count--;
	free(tag);
}

static struct hcomm_tag *add_tag(const char *name)
{
	size_t size = strlen(name) + 1;
	struct hcomm_tag *tag = calloc(1, sizeof(*tag) + size);

	if (!tag)
		return NULL;
	if (tag_count >= FERRY_MAX_TAGS && !TAILQ_EMPTY(&idle))
		remove_tag(TAILQ_FIRST(&idle));

	/* Numbers go round, so that queued work is not named after a later tag. */
	do
		last_number = (last_number + 1) & SHIM_MAX_EXTRA;
	while (!last_number || find_number(last_number));
	tag->number = last_number;
	tag->name = memcpy(tag + 1, name, size);

	TAILQ_INSERT_TAIL(&idle, tag, idle);
	tag_count++;
	if (tsearch(tag, &by_name, compare_names) && tsearch(tag, &by_number, compare_numbers))
		return tag;
	remove_tag(tag);
	return NULL;
}

struct hcomm_tag *hcomm_tag_get(const char *name)
{
	SHIM_LOCKED(&lock);
	struct hcomm_tag *tag = find_name(name) ?: add_tag(name);

	if (tag && !tag->users++)
		TAILQ_REMOVE(&idle, tag, idle);
	return tag;
}

void hcomm_tag_put(struct hcomm_tag *tag, const struct ferry_tag_stats *done)
{
	SHIM_LOCKED(&lock);

	tag->stats.runs += done->runs;
	tag->stats.operations += done->operations;
	tag->stats.bytes += done->bytes;
	if (!--tag->users)
		TAILQ_INSERT_TAIL(&idle, tag, idle);
}

const char *hcomm_tag_of_cookie(uint64_t cookie)
{
	static __thread char name[256];
	SHIM_LOCKED(&lock);
	const struct hcomm_tag *tag = find_number(shim_cookie_extra(cookie));

	if (!tag)
		return NULL;
	snprintf(name, sizeof(name), "%s", tag->name);
	return name;
}

static struct hcomm_tag *find_or_fail(const char *name)
{
	struct hcomm_tag *tag = name ? find_name(name) : NULL;

	if (!name || !*name)
		shim_set_cause("a batch without a tag is temporary, and nothing is kept of it");
	else if (!tag)
		shim_set_cause("no batch has had the tag \"%s\", or it was forgotten", name);
	return tag;
}

int ferry_tag_get_stats(const char *name, struct ferry_tag_stats *stats)
{
	SHIM_LOCKED(&lock);
	const struct hcomm_tag *tag = find_or_fail(name);

	if (!stats)
		return shim_report(-EINVAL, "%s: stats is NULL", __func__);
	if (!tag)
		return shim_report(-ENOENT, "%s: %s", __func__, shim_cause());
	*stats = tag->stats;
	return 0;
}

int ferry_tag_forget(const char *name)
{
	SHIM_LOCKED(&lock);
	struct hcomm_tag *tag = find_or_fail(name);

	if (!tag)
		return shim_report(-ENOENT, "%s: %s", __func__, shim_cause());
	if (tag->users)
		return shim_report(-EBUSY, "%s: batch \"%s\" is open", __func__, name);
	remove_tag(tag);
	return 0;
}
