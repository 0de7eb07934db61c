// SPDX-License-Identifier: MIT
/* Prints each finding once, and makes a call fail for it. */
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "check/private.h"
#include "core/base/cookie.h"
#include "core/base/exit.h"

SHIM_PER_PROCESS uint64_t finding_count;
static SHIM_PER_PROCESS void *printed; /* This tree has hashes in place of pointers. */
static SHIM_PER_PROCESS bool owed;
static char last_cause[SHIM_MESSAGE_BYTES];

/* A compiler may make several calls of one line, so the line counts where there is one. */
static uint64_t hash_party(const struct party *party)
{
	const struct location *location = &party->location;
	uint64_t place = location->line ? (uint64_t)location->line : location->offset;
	uint64_t hash = shim_hash(SHIM_HASH_START, location->file, strlen(location->file));

	hash = shim_hash(hash, party->pipe, strlen(party->pipe));
	return shim_hash(shim_hash(hash, party->call, strlen(party->call)), &place, sizeof(place));
}

static bool is_first(const struct finding *finding)
{
	uintptr_t hash = shim_hash(finding->check, finding->title, strlen(finding->title));

	/*
	 * A warning may come from no call at all, as at exit. Its first words tell it from others.
	 */
	if (finding->check == SHIM_CHECK_STRICT)
		hash = shim_hash(hash, finding->problem, strcspn(finding->problem, "0123456789"));
	for (unsigned int i = 0; i < finding->party_count; i++)
		hash += hash_party(&finding->parties[i]);
	if (tfind((void *)hash, &printed, shim_compare_numbers))
		return false;
	return must_have(tsearch((void *)hash, &printed, shim_compare_numbers));
}

static void print_party(FILE *out, const struct party *party)
{
	const struct location *location = &party->location;

	fprintf(out, "  %s: %s", party->role, party->call);
	if (party->item != SHIM_NO_ITEM)
		fprintf(out, " item %u", party->item);
	if (party->kernel[0])
		fprintf(out, " on %s, core %u of kernel %s", party->pipe, party->core,
			party->kernel);
	if (party->stream)
		fprintf(out, " on stream %u", party->stream);
	if (party->pid != getpid())
		fprintf(out, " of pid %d", party->pid);
	if (location->line)
		fprintf(out, ", at %s:%d", location->file, location->line);
	else if (location->file[0] || !party->kernel[0])
		fprintf(out, ", at %s+%#" PRIxPTR, location->file, location->offset);
	fprintf(out, "%s%s\n", location->function[0] ? " in " : "", location->function);
}

static void print_memory(FILE *out, const struct finding *finding)
{
	const struct origin *memory = finding->memory;

	if (finding->end - finding->start == 1)
		fprintf(out, "  byte %" PRIu64, finding->start);
	else
		fprintf(out, "  bytes %" PRIu64 " to %" PRIu64, finding->start, finding->end - 1);
	fprintf(out, " of %s of %zu bytes at %p", memory->noun, memory->length,
		(void *)memory->base);
	if (memory->device != FERRY_DEVICE_HOST)
		fprintf(out, ", on device %u", memory->device);
	fputc('\n', out);
}

static void print(const struct finding *finding, const struct party *maker)
{
	char *text;
	size_t length;
	FILE *out = must_have(open_memstream(&text, &length));

	fprintf(out, "ferry: %s: %s\n%s", finding->title, finding->problem, finding->lines ?: "");
	if (finding->memory)
		print_memory(out, finding);
	if (maker)
		print_party(out, maker);
	for (unsigned int i = 0; i < finding->party_count; i++)
		print_party(out, &finding->parties[i]);
	if (finding->cure[0])
		fprintf(out, "  cure: %s\n", finding->cure);
	fclose(out);
	/* The names of files and functions are the program's, and must not steer a terminal. */
	for (size_t i = 0; i < length; i++) {
		if ((unsigned char)text[i] < ' ' && text[i] != '\n')
			text[i] = '?';
	}
	shim_write_stderr(text, length);
	free(text);
}

bool report(const struct finding *finding)
{
	bool has_maker = finding->memory && finding->memory->made.caller;
	struct party maker;

	if (is_suppressed(finding))
		return false;
	if (!is_first(finding))
		return true;
	if (has_maker)
		maker = make_party("made", finding->memory->made, 0);
	print(finding, has_maker ? &maker : NULL);
	log_write(finding, has_maker ? &maker : NULL);
	SET_TEXT(last_cause, "FERRY_CHECK=%s: %.900s", shim_check_name(finding->check),
		 finding->problem);
	finding_count++;
	owed = true;
	shim_spoil_exit();
	return true;
}

int fail_if_owed(void)
{
	if (!owed)
		return 0;
	owed = false;
	return shim_fail(-EINVAL, "%s", last_cause);
}

int fail_if_found(uint64_t before)
{
	return finding_count == before ? 0 : fail_if_owed();
}
