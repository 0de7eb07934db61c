// SPDX-License-Identifier: MIT
/* Writes each finding to FERRY_CHECK_LOG, as one line of JSON. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check/private.h"
#include "core/base/cookie.h"
#include "core/base/file_turn.h"
#include "core/base/json.h"
#include "core/base/parse.h"

#define MAX_TEXT_BYTES 16384

static int log_file = -1;
static char log_path[PATH_MAX]; /* It is absolute, and empty unless the log is a plain file. */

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

/* The log is appended to, so that the processes of a job can share one. */
int log_open(void)
{
	char path[PATH_MAX];
	int err = shim_env_path("FERRY_CHECK_LOG", path);
	struct stat status;

	close_log();
	if (err || !path[0])
		return err;
	log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (log_file < 0)
		return shim_fail(-EINVAL, "FERRY_CHECK_LOG: cannot write %s: %m", path);
	if (fstat(log_file, &status) || !S_ISREG(status.st_mode) || !realpath(path, log_path))
		log_path[0] = '\0';
	return 0;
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

void log_write(const struct finding *finding, const struct party *maker)
{
	json_t *calls, *entry;
	struct utsname system;
	char *line;
	size_t length;

	if (log_file < 0)
		return;
	uname(&system);
	calls = json_array();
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
