// SPDX-License-Identifier: MIT
/*
 * FERRY_STALL: reports a wait that has seen no progress for too long. The program's waits are cut
 * into slices, so that a stall is noticed while it lasts.
 */
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/thread.h"
#include "core/device/wait.h"
#include "debug/private.h"

#define DEFAULT_STALL_NS (10 * NSEC_PER_SEC)
#define SLICES_PER_STALL 4
#define MIN_SLICE_NS (20 * NSEC_PER_MSEC)

#define load(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/*
 * Since when something has shown no progress. A stream keeps one, so that a series of short waits
 * adds up, and its waiters share that without a lock. Any other wait has its thread's.
 */
struct watch {
	uint64_t progress;
	uint64_t since; /* It is zero until a slice has run out. */
	bool reported;
};

static uint64_t stall_ns;
static SHIM_PER_PROCESS uint64_t last_report;
static __thread struct watch thread_watch;

static void report(const struct shim_wait *wait, const struct shim_stream *stream)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return;
	fprintf(out, "ferry: stall: pid %d has waited %g s for ", getpid(),
		(double)stall_ns / NSEC_PER_SEC);
	if (stream)
		fprintf(out, "stream %u", stream->id);
	else
		fprintf(out, "%s", wait->awaited);
	fputs(" with no progress\n", out);
	if (wait->advice)
		fprintf(out, "  %s\n", wait->advice);
	wait_graph_print_own(out);
	fclose(out);
	shim_write_stderr(text, length);
	free(text);
}

static void check_progress(const struct shim_wait *wait)
{
	struct shim_stream *stream = wait->awaited ? NULL : wait->stream;
	struct watch *watch = stream ? stream->aid_data[AID_STALL] : &thread_watch;
	uint64_t progress = stream ? load(stream->status->finished_ops) : wait->collected;
	uint64_t now = shim_now(), last;

	if (!load(watch->since) || progress != load(watch->progress)) {
		store(watch->progress, progress);
		store(watch->since, wait->slice_start);
		store(watch->reported, false);
	}
	if (load(watch->reported) || now - load(watch->since) < stall_ns)
		return;
	/* A stream may just be busy with a long copy, or be behind another that is moving. */
	if (stream && !wait_graph_has_old_wait(stall_ns))
		return;
	store(watch->reported, true);
	/* A report covers the whole process, so its other threads need not repeat it. */
	last = __atomic_exchange_n(&last_report, now, __ATOMIC_RELAXED);
	if (!last || (int64_t)(now - last) >= (int64_t)stall_ns)
		report(wait, stream);
}

/* A library thread may rightly wait for ever, as a worker does for its next task. */
static void slice_wait(struct shim_wait *wait)
{
	if (shim_on_library_thread())
		return;
	wait->slice_ns = MAX(stall_ns / SLICES_PER_STALL, MIN_SLICE_NS);
	if (wait->awaited)
		thread_watch.since = 0;
}

static int add_watch(struct shim_stream *stream, uint32_t *records SHIM_UNUSED)
{
	return aid_add_data(stream, AID_STALL, sizeof(struct watch));
}

static int parse(void)
{
	stall_ns = DEFAULT_STALL_NS;
	return shim_env_seconds("FERRY_STALL", 0, INT32_MAX, &stall_ns);
}

static void attach(void)
{
	if (stall_ns < SLICES_PER_STALL)
		return;
	shim_observe(stream_creating, add_watch);
	shim_observe(wait_beginning, slice_wait);
	shim_observe(wait_idle, check_progress);
}

const struct aid stall_aid = { parse, attach };
