// SPDX-License-Identifier: MIT
/*
 * Gives each process a trace file of its own, although many may be given the same name.
 *
 * The processes of one host keep each other out with flock(). That is not enough between hosts:
 * they may not share their locks, and one may finish before another starts. So a trace begins by
 * naming its host, and other hosts leave it alone.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file_turn.h"
#include "core/base/host.h"
#include "core/base/json.h"
#include "core/base/parse.h"
#include "debug/private.h"

static json_t *host_name(void)
{
	struct utsname system;

	uname(&system);
	return shim_json_text(system.nodename, sizeof(system.nodename));
}

static json_t *host_id(void)
{
	return shim_host_id() ? json_sprintf("0x%" PRIx64, shim_host_id()) : NULL;
}

json_t *trace_describe_host(void)
{
	int64_t offset = (int64_t)(shim_read_clock(CLOCK_REALTIME) - shim_now());

	return json_pack("{so so* sI}", "host", host_name(), "host_id", host_id(), "wall_clock_us",
			 (json_int_t)(offset / 1000));
}

/* Returns the first event of a trace, or NULL. The caller releases it. */
static json_t *read_first_event(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[4096];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));
	const char *newline = length > 0 ? memchr(text, '\n', length) : NULL;

	if (fd >= 0)
		close(fd);
	return newline ?
		       json_loadb(newline, text + length - newline, JSON_DISABLE_EOF_CHECK, NULL) :
		       NULL;
}

/* Clones can have one name, but they make one job only over a network that the user has named. */
static bool may_have_namesakes(void)
{
	return (shim_env("HCCL_IF_IP") || shim_env("HCCL_SOCKET_IFNAME")) &&
	       !shim_env("FERRY_HOSTS");
}

/* A host gets a new id when it restarts, and its name then tells that the file is its own. */
static bool is_of_another_host(const char *path)
{
	json_t *event = read_first_event(path), *id = host_id(), *name = host_name();
	const json_t *theirs = json_object_get(event, "args");
	const json_t *their_id = json_object_get(theirs, "host_id");
	bool other = their_id && !json_equal(their_id, id) &&
		     (!json_equal(json_object_get(theirs, "host"), name) || may_have_namesakes());

	json_decref(event);
	json_decref(id);
	json_decref(name);
	return other;
}

/* What was last written before this host started is from an earlier job, whoever wrote it. */
static bool is_recent(const char *path, time_t now)
{
	struct stat status;

	return stat(path, &status) ||
	       now - status.st_mtime <=
		       (time_t)(shim_read_clock(CLOCK_BOOTTIME) / NSEC_PER_SEC) + 1;
}

static int fail_to_create(const char *path)
{
	return shim_fail(-EINVAL, "FERRY_TRACE: cannot create %s: %m", path);
}

static int take_over(const struct trace_claim *claim, void (*begin)(void))
{
	struct shim_file_turn turn;
	int err = 0;

	shim_begin_file_turn(&turn, claim->path);
	if (is_of_another_host(claim->path) && is_recent(claim->path, turn.began))
		err = -EREMOTE;
	else if (ftruncate(claim->fd, 0))
		err = fail_to_create(claim->path);
	else
		begin();
	shim_end_file_turn(&turn, claim->fd);
	return err;
}

/* -EBUSY: another process is tracing there. -EREMOTE: the file is another host's. */
static int try_path(struct trace_claim *claim, void (*begin)(void))
{
	struct stat status;
	int err = 0;

	claim->fd = open(claim->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (claim->fd < 0)
		return fail_to_create(claim->path);
	if (fstat(claim->fd, &status) || !S_ISREG(status.st_mode))
		begin();
	else if (flock(claim->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		err = is_of_another_host(claim->path) ? -EREMOTE : -EBUSY;
	else
		err = take_over(claim, begin);
	if (err) {
		close(claim->fd);
		claim->fd = -1;
	}
	return err;
}

/*
 * "t.json" becomes "t.HOST.json", "t.PID.json" or "t.HOST.PID.json". Containers may share a pid, so
 * later tries add their number.
 */
static void choose_path(struct trace_claim *claim, const char *path, bool with_host,
			unsigned int attempt)
{
	const char *extension = strrchr(basename(path), '.') ?: strchr(path, '\0');
	struct utsname system = { 0 };
	char process[32] = "";

	if (with_host)
		uname(&system);
	for (char *slash; (slash = strchr(system.nodename, '/'));)
		*slash = '_';
	if (attempt > 1)
		snprintf(process, sizeof(process), ".%d-%u", getpid(), attempt);
	else if (attempt)
		snprintf(process, sizeof(process), ".%d", getpid());
	snprintf(claim->path, sizeof(claim->path), "%.*s%s%s%s%s", (int)(extension - path), path,
		 with_host ? "." : "", system.nodename, process, extension);
}

int trace_claim_file(struct trace_claim *claim, const char *path, void (*begin)(void))
{
	unsigned int attempt = 0;
	bool with_host = false;
	int err;

	for (;;) {
		choose_path(claim, path, with_host, attempt);
		err = try_path(claim, begin);
		if (err != -EBUSY && err != -EREMOTE)
			break;
		if (err == -EREMOTE && !with_host)
			with_host = true;
		else
			attempt++;
	}
	if (!err && (with_host || attempt))
		shim_print(
			"FERRY_TRACE: another %s traces to %s, so pid %d traces to %s; \"ferry-smi trace merge\" joins them",
			with_host ? "host" : "process", path, getpid(), claim->path);
	return err;
}
