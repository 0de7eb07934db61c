// SPDX-License-Identifier: MIT
/* Prints findings, logs them as JSON, and drops those that are suppressed or have been printed. */
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check/private.h"
#include "core/base/array.h"
#include "core/base/cookie.h"
#include "core/base/exit.h"
#include "core/base/file_turn.h"
#include "core/base/json.h"
#include "core/base/parse.h"

#define MAX_TEXT_BYTES 16384

struct suppression {
	uint32_t checks;
	char *function;
};

const char *const pipe_names[SHIM_PIPES + 1] = { "S", "V", "MTE2", "MTE3", "ALL" };

SHIM_PER_PROCESS uint64_t finding_count;
static SHIM_PER_PROCESS SHIM_ARRAY(struct suppression) suppressions;
static SHIM_PER_PROCESS void *printed; /* This tree has hashes in place of pointers. */
static SHIM_PER_PROCESS bool owed;
static char last_cause[SHIM_MESSAGE_BYTES];
static int log_file = -1;
static char log_path[PATH_MAX]; /* It is absolute, and empty unless the log is a plain file. */

static int parse_suppressions(void)
{
	const char *text = shim_env("FERRY_CHECK_SUPPRESS") ?: "", *rule;
	size_t length;

	while (suppressions.count)
		free(suppressions.at[--suppressions.count].function);
	while (shim_parse_item(&text, &rule, &length)) {
		size_t kind = strcspn(rule, ":");
		uint32_t checks = kind == 1 && *rule == '*' ? UINT32_MAX :
							      shim_check_of_name(rule, kind);

		if (!checks || kind + 1 >= length)
			return shim_fail(
				-EINVAL,
				"FERRY_CHECK_SUPPRESS: \"%.*s\" is not a rule. The variable is a comma-separated list of KIND:FUNCTION, where KIND is races, memory, kernels, deadlocks, leaks, unwritten, strict or *",
				(int)MIN(length, 200), rule);
		*APPEND(&suppressions) = (struct suppression){
			checks, must_have(strndup(rule + kind + 1, length - kind - 1))
		};
	}
	return 0;
}

/* The log is appended to, so that the processes of a job can share one. */
static int open_log(void)
{
	char path[PATH_MAX];
	int err = shim_env_path("FERRY_CHECK_LOG", path);
	struct stat status;

	if (err || !path[0])
		return err;
	log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (log_file < 0)
		return shim_fail(-EINVAL, "FERRY_CHECK_LOG: cannot write %s: %m", path);
	if (fstat(log_file, &status) || !S_ISREG(status.st_mode) || !realpath(path, log_path))
		log_path[0] = '\0';
	return 0;
}

static void close_log(void)
{
	if (log_file >= 0)
		close(log_file);
	log_file = -1;
}

SHIM_AFTER_FORK(leave_log_to_parent)
{
	close_log();
}

int reports_parse(void)
{
	close_log();
	return parse_suppressions() ?: open_log();
}

static struct party new_party(const char *role, uint32_t stream)
{
	struct party party = { .item = SHIM_NO_ITEM, .stream = stream, .pid = getpid() };

	SET_TEXT(party.role, "%s", role);
	return party;
}

struct party kernel_party(const char *role, const struct shim_step *step, uint32_t stream)
{
	struct party party = new_party(role, stream);
	const size_t length = strlen(step->file ?: "");

	SET_TEXT(party.call, "%s", step->name ?: "a call");
	SET_TEXT(party.kernel, "%s", step->kernel);
	SET_TEXT(party.pipe, "%s", pipe_names[step->pipe]);
	party.core = step->block;
	party.location.line = (int)step->line;
	if (step->instruction)
		party.location = *locate(step->instruction);
	else if (step->file)
		SET_TEXT(party.location.file, "%s",
			 step->file + length - MIN(length, sizeof(party.location.file) - 1));
	return party;
}

struct party make_party(const char *role, struct call call, uint32_t stream)
{
	struct party party;

	if (call.step) {
		party = kernel_party(role, call.step, stream);
		party.core = call.block;
		return party;
	}
	party = new_party(role, stream);
	party.location = *locate(call.caller);
	if (call.cookie != NO_COOKIE) {
		SET_TEXT(party.call, "%s", shim_cookie_name(call.cookie));
		party.item = shim_cookie_item(call.cookie);
	} else if (call.callee) {
		name_export(call.callee, party.call, sizeof(party.call));
	} else {
		SET_TEXT(party.call, "the host");
	}
	return party;
}

static bool matches(const char *pattern, const struct party *party)
{
	return !fnmatch(pattern, party->location.function, 0) ||
	       !fnmatch(pattern, party->location.symbol, 0) || !fnmatch(pattern, party->call, 0) ||
	       (party->kernel[0] && !fnmatch(pattern, party->kernel, 0));
}

static bool is_suppressed(const struct finding *finding)
{
	for (const struct suppression *rule = suppressions.at;
	     rule < suppressions.at + suppressions.count; rule++) {
		for (unsigned int i = 0; rule->checks & finding->check && i < finding->party_count;
		     i++) {
			if (matches(rule->function, &finding->parties[i]))
				return true;
		}
	}
	return false;
}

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

	/* A warning may come from no call at all, as at exit. Its first words tell it from others. */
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

static json_t *text_or_none(const char *text)
{
	return text && *text ? shim_json_text(text, MAX_TEXT_BYTES) : NULL;
}

static json_t *number_or_none(bool has_one, json_int_t number)
{
	return has_one ? json_integer(number) : NULL;
}

static json_t *party_to_json(const struct party *party)
{
	const struct location *location = &party->location;

	return json_pack("{so* so* so* so* si so* so* so* sI so* so* so*}", "role",
			 text_or_none(party->role), "call", text_or_none(party->call), "item",
			 number_or_none(party->item != SHIM_NO_ITEM, party->item), "stream",
			 number_or_none(party->stream, party->stream), "pid", party->pid, "file",
			 text_or_none(location->file), "line",
			 number_or_none(location->line, location->line), "function",
			 text_or_none(location->function), "offset", (json_int_t)location->offset,
			 "kernel", text_or_none(party->kernel), "core",
			 number_or_none(party->kernel[0], party->core), "pipe",
			 text_or_none(party->pipe));
}

static json_t *memory_to_json(const struct finding *finding, const struct party *maker)
{
	const struct origin *memory = finding->memory;

	return json_pack("{ss so sI so* sI sI so*}", "kind", memory->noun, "address",
			 json_sprintf("%p", (void *)memory->base), "size",
			 (json_int_t)memory->length, "device",
			 number_or_none(memory->device != FERRY_DEVICE_HOST, memory->device),
			 "offset", (json_int_t)finding->start, "length",
			 (json_int_t)(finding->end - finding->start), "made",
			 maker ? party_to_json(maker) : NULL);
}

/* On a shared file system, O_APPEND writes where this host last saw the file end. */
static bool append_to_log(const char *line, size_t length)
{
	static struct shim_file_turn turn;
	struct statx status;
	bool written;

	if (log_path[0]) {
		shim_begin_file_turn(&turn, log_path);
		statx(log_file, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status);
	}
	written = write(log_file, line, length) == (ssize_t)length;
	if (log_path[0])
		shim_end_file_turn(&turn, log_file);
	return written;
}

static void write_log(const struct finding *finding, const struct party *maker)
{
	json_t *calls = json_array(), *entry;
	struct utsname system;
	char *line;
	size_t length;

	uname(&system);
	for (unsigned int i = 0; i < finding->party_count; i++)
		json_array_append_new(calls, party_to_json(&finding->parties[i]));
	entry = json_pack("{ss si so* so* so* so* so so*}", "kind", shim_check_name(finding->check),
			  "pid", getpid(), "host", text_or_none(system.nodename), "message",
			  text_or_none(finding->problem), "waits", text_or_none(finding->lines),
			  "memory", finding->memory ? memory_to_json(finding, maker) : NULL,
			  "calls", calls, "cure", text_or_none(finding->cure));
	line = must_have(json_dumps(entry, 0));
	length = strlen(line);
	line[length++] = '\n';
	if (!append_to_log(line, length))
		shim_print("FERRY_CHECK_LOG: the finding above cannot be written");
	free(line);
	json_decref(entry);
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
	if (log_file >= 0)
		write_log(finding, has_maker ? &maker : NULL);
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
