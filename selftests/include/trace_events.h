/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that read a merged trace. */
#ifndef SELFTESTS_TRACE_EVENTS_H
#define SELFTESTS_TRACE_EVENTS_H

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

/* A member of an event's arguments, or else of the event. */
static inline json_t *event_field(json_t *event, const char *key)
{
	return json_object_get(json_object_get(event, "args"), key) ?: json_object_get(event, key);
}

static inline double event_number(json_t *event, const char *key)
{
	return json_number_value(event_field(event, key));
}

static inline const char *event_text(json_t *event, const char *key)
{
	return json_string_value(event_field(event, key)) ?: "";
}

static inline bool event_has(json_t *event, const char *key, const char *text)
{
	return !strcmp(event_text(event, key), text);
}

/* Returns the first event whose @key is @text. */
static inline json_t *find_event(json_t *events, const char *key, const char *text)
{
	json_t *event;
	size_t index;

	json_array_foreach(events, index, event)
		if (event_has(event, key, text))
			return event;
	return NULL;
}

/* An arrow's end follows its slice. The slack is for the rounding of a sum. */
static inline bool is_in_its_slice(json_t *events, size_t index)
{
	json_t *slice = json_array_get(events, index - 1), *end = json_array_get(events, index);
	double offset = event_number(end, "ts") - event_number(slice, "ts");

	return offset >= 0 && offset <= event_number(slice, "dur") + 1e-4 &&
	       json_equal(event_field(slice, "pid"), event_field(end, "pid"));
}

/* Counts the arrows of a category that have one end of each kind, in their slices, and run forwards. */
static inline int count_sound_arrows(json_t *events, const char *category)
{
	json_t *tail, *other;
	size_t i, j;
	int count = 0;

	json_array_foreach(events, i, tail) {
		int ends = 0, heads = 0;

		if (!event_has(tail, "ph", "s") || !event_has(tail, "cat", category))
			continue;
		json_array_foreach(events, j, other) {
			if (!event_has(other, "id", event_text(tail, "id")))
				continue;
			ends++;
			heads += event_has(other, "ph", "f") && is_in_its_slice(events, j) &&
				 event_number(other, "ts") >= event_number(tail, "ts");
		}
		count += ends == 2 && heads == 1 && is_in_its_slice(events, i);
	}
	return count;
}

#endif
