// SPDX-License-Identifier: MIT
/*
 * FERRY_STALL: reports a wait that has seen no progress for too long. The program's waits are cut
 * into slices, so that a stall is noticed while it lasts. The check "deadlocks" also ends a wait
 * that is part of a cycle.
 */
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/thread.h"
#include "core/comm/group.h"
#include "debug/waits.h"

#define DEFAULT_STALL_NS (10 * NSEC_PER_SEC)
#define SLICES_PER_STALL 4
#define MIN_SLICE_NS (20 * NSEC_PER_MSEC)
#define MAX_DEADLOCK_SLICE_NS (500 * NSEC_PER_MSEC)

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

static uint64_t stall_ns, slice_ns;
static bool ends_deadlocks;
static SHIM_PER_PROCESS uint64_t last_report;
static __thread struct watch thread_watch;

static void print_absent(FILE *out, const struct shim_group *group)
{
	struct ferry_rank *ranks = shim_group_ranks(group);
	char absent[SHIM_MESSAGE_BYTES / 4];

	if (ranks && shim_group_name_ranks(group, ranks, FERRY_RANK_ABSENT, absent, sizeof(absent)))
		fprintf(out, "  rank %u of %s misses %s\n", group->rank, group->name ?: "its group",
			absent);
	else if (ranks && group->meeting)
		fprintf(out, "  all ranks of %s have come, but not all have started UCX yet\n",
			group->name ?: "its group");
	if (shim_group_advice(group))
		fprintf(out, "  %s\n", shim_group_advice(group));
	free(ranks);
}

/* Returns the lines that explain a wait, which the caller frees, or NULL. */
static char *explain(const struct shim_wait *wait, struct graph *graph)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	if (wait->group)
		print_absent(out, wait->group);
	graph_print_own(out, graph);
	fclose(out);
	return text;
}

static void report(const struct shim_wait *wait)
{
	char stream[32], *lines, *text;
	struct graph graph;
	int length;

	if (graph_load(&graph, 0))
		return;
	lines = explain(wait, &graph);
	graph_free(&graph);
	if (!wait->awaited)
		snprintf(stream, sizeof(stream), "stream %u", wait->stream->id);
	length = asprintf(&text, "ferry: stall: pid %d has waited %g s for %s with no progress\n%s",
			  getpid(), (double)stall_ns / NSEC_PER_SEC, wait->awaited ?: stream,
			  lines ?: "");
	free(lines);
	if (length < 0)
		return;
	shim_write_stderr(text, length);
	free(text);
}

static void abort_stuck_streams(const struct graph *graph)
{
	pid_t pid = getpid();

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct ferry_wait_entry *wait = &graph->waits[i];
		SHIM_AUTO struct shim_stream *stream = NULL;

		if (wait->pid == pid && !is_notice(wait) && graph->nodes[i].shown)
			stream = shim_stream_above(wait->queue_label - 1, false);
		if (stream && stream->id == wait->queue_label)
			shim_stream_abort(stream);
	}
}

static int end_if_deadlocked(const struct shim_wait *wait)
{
	struct graph graph;
	char *lines = NULL;
	int err = 0;

	if (graph_load(&graph, stall_ns))
		return 0;
	if (graph_search(&graph, getpid(), true) < graph.count)
		lines = explain(wait, &graph);
	if (lines)
		err = shim_ask(deadlock_found, lines);
	if (err) {
		SHIM_KEEP_CAUSE;

		/* The others in the cycle must see it too, or some might wait on for a timeout. */
		usleep(2 * slice_ns / 1000);
		abort_stuck_streams(&graph);
	}
	free(lines);
	graph_free(&graph);
	return err;
}

static uint64_t progress_of(const struct shim_wait *wait)
{
	if (wait->group)
		return count_arrivals(wait->group);
	return wait->awaited ? wait->collected : load(wait->stream->status->finished_ops);
}

/* Tells whether the wait has seen no progress for FERRY_STALL. */
static bool is_stalled(const struct shim_wait *wait, struct watch *watch)
{
	uint64_t progress = progress_of(wait);

	if (!load(watch->since) || progress != load(watch->progress)) {
		store(watch->progress, progress);
		store(watch->since, wait->slice_start);
		store(watch->reported, false);
	}
	return shim_now() - load(watch->since) >= stall_ns;
}

static void report_once(const struct shim_wait *wait, struct watch *watch)
{
	uint64_t now = shim_now(), last;

	/* A stream may just be busy with a long copy, or be behind another that is moving. */
	if (load(watch->reported) || (!wait->awaited && !graph_has_old_wait(stall_ns)))
		return;
	store(watch->reported, true);
	/* A report covers the whole process, so its other threads need not repeat it. */
	last = __atomic_exchange_n(&last_report, now, __ATOMIC_RELAXED);
	if (!last || (int64_t)(now - last) >= (int64_t)stall_ns)
		report(wait);
}

static int check_progress(const struct shim_wait *wait)
{
	struct watch *watch = wait->awaited ? &thread_watch : wait->stream->aid_data[AID_STALL];
	bool stalled = is_stalled(wait, watch);

	if (wait->group || (stalled && ends_deadlocks))
		notice_post(wait, stalled);
	else
		notice_withdraw();
	if (!stalled)
		return 0;
	report_once(wait, watch);
	return ends_deadlocks ? end_if_deadlocked(wait) : 0;
}

/* A library thread may rightly wait for ever, as a worker does for its next task. */
static void slice_wait(struct shim_wait *wait)
{
	if (shim_on_library_thread())
		return;
	wait->slice_ns = slice_ns;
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
	ends_deadlocks = aid_settings->checks & SHIM_CHECK_DEADLOCKS;
	slice_ns = MAX(stall_ns / SLICES_PER_STALL, MIN_SLICE_NS);
	if (ends_deadlocks)
		slice_ns = MIN(slice_ns, MAX_DEADLOCK_SLICE_NS);
	shim_observe(stream_creating, add_watch);
	shim_observe(wait_beginning, slice_wait);
	shim_observe(wait_idle, check_progress);
	shim_observe(idling_ended, notice_withdraw);
}

const struct aid stall_aid = { parse, attach };
