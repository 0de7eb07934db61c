// SPDX-License-Identifier: MIT
/* "leaks": reports what the program has made and not ended by exit, once for each call site. */
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "check/private.h"
#include "core/base/array.h"
#include "core/base/object.h"

struct item {
	const void *key; /* This is its address, or its handle. */
	const char *noun;
	size_t bytes;
	struct call made;
};

typedef SHIM_ARRAY(struct item) item_list;

static SHIM_PER_PROCESS void *alive;

static int compare_keys(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return SHIM_COMPARE(a->key, b->key);
}

static void add(const void *key, const char *noun, size_t bytes)
{
	struct item *item = NEW(struct item);
	CHECK_LOCKED;

	*item = (struct item){ key, noun, bytes, current_call() };
	must_have(tsearch(item, &alive, compare_keys));
}

static void forget(const void *key)
{
	CHECK_LOCKED;
	struct item **found = tfind(&key, &alive, compare_keys), *item = found ? *found : NULL;

	if (item)
		tdelete(item, &alive, compare_keys);
	free(item);
}

static void add_object(const void *handle, const struct shim_object_type *type)
{
	add(handle, type->name, 0);
}

static void add_region(const struct shim_region *region)
{
	add(region->base, strchr(shim_region_noun(region), ' ') + 1, region->length);
}

static void forget_region(const struct shim_region *region)
{
	forget(region->base);
}

static void collect(const void *node, VISIT visit, void *list)
{
	if (visit == postorder || visit == leaf)
		*APPEND((item_list *)list) = **(struct item *const *)node;
}

static int compare_sites(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	const struct location *first = locate(a->made.caller), *second = locate(b->made.caller);
	int order = strcmp(first->file, second->file) ?: first->line - second->line;

	if (!order && !first->line)
		order = SHIM_COMPARE(first->offset, second->offset);
	return order ?: strcmp(a->noun, b->noun);
}

static void report_site(const struct item *items, size_t count)
{
	struct finding finding = {
		.check = SHIM_CHECK_LEAKS,
		.title = "leak",
		.parties = { make_party("made", items->made, 0) },
		.party_count = 1,
	};
	char size[48] = "";
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += items[i].bytes;
	if (bytes)
		SET_TEXT(size, ", %zu bytes", bytes);
	SET_TEXT(finding.problem, "still alive at exit: %s (%zu%s)", items->noun, count, size);
	SET_TEXT(finding.cure, "%s %s before the program ends", bytes ? "free" : "destroy",
		 count == 1 ? "it" : "them");
	report(&finding);
}

static void report_leaks(void)
{
	item_list items = { 0 };
	CHECK_LOCKED;

	twalk_r(alive, collect, &items);
	if (items.count)
		qsort(items.at, items.count, sizeof(*items.at), compare_sites);
	for (size_t first = 0, end = 0; first < items.count; first = end) {
		while (end < items.count && !compare_sites(&items.at[first], &items.at[end]))
			end++;
		report_site(&items.at[first], end - first);
	}
	free(items.at);
}

void leaks_attach(void)
{
	shim_observe(object_given, add_object);
	shim_observe(object_retired, forget);
	shim_observe(region_added, add_region);
	shim_observe(region_removed, forget_region);
	shim_observe(exiting, report_leaks);
}
