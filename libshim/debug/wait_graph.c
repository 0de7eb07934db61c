// SPDX-License-Identifier: MIT
/* The driver's list of waiting operations, as a graph. */
#include <unistd.h>

#include "core/comm/hosts.h"
#include "core/comm/remote_op.h"
#include "core/device/ioctl.h"
#include "debug/waits.h"

static int compare_waits(const void *left, const void *right)
{
	const struct ferry_wait_entry *a = left, *b = right;
	const uint64_t keys[][2] = {
		{ a->pid, b->pid },
		{ a->queue_label, b->queue_label },
		{ a->position, b->position },
		{ a->index, b->index },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return SHIM_COMPARE(keys[i][0], keys[i][1]);
	}
	return 0;
}

static void keep_stuck_processes(struct graph *graph, uint64_t stuck_ns)
{
	struct ferry_wait_entry *waits = graph->waits;
	uint32_t kept = 0;

	for (uint32_t first = 0, end; first < graph->count; first = end) {
		bool stuck = true;

		for (end = first; end < graph->count && waits[end].pid == waits[first].pid; end++)
			stuck &= waits[end].waited_ns >= stuck_ns && !ends_by_itself(&waits[end]);
		/* Notices sort last. */
		while (stuck && is_notice(&waits[end - 1]) && first < end)
			waits[kept++] = waits[first++];
	}
	graph->count = kept;
}

static void drop_threads(struct graph *graph)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < graph->count; i++) {
		if (!is_thread(&graph->waits[i]))
			graph->waits[kept++] = graph->waits[i];
	}
	graph->count = kept;
}

int graph_load(struct graph *graph, uint64_t stuck_ns)
{
	void *waits;
	int err = shim_list(FERRY_LIST_WAITS, 0, sizeof(*graph->waits), &waits, &graph->count);

	if (err)
		return err;
	graph->waits = waits;
	shim_follow_waits(&graph->waits, &graph->count);
	waits = graph->waits;
	graph->others = 0;
	graph->stuck_only = stuck_ns;
	graph->nodes = calloc(graph->count + 1, sizeof(*graph->nodes));
	if (!graph->nodes) {
		free(waits);
		return shim_fail(-ENOMEM, "no memory for a list of waits");
	}
	for (struct ferry_wait_entry *wait = waits; wait < graph->waits + graph->count; wait++) {
		shim_restore_remote_wait(wait);
		if (is_notice(wait))
			notice_decode(wait);
		else if (stuck_ns && wait->target == FERRY_TARGET_COUNTER)
			wait->target_id = wait->pid == getpid() ?
						  shim_ask(signaller_sought, wait->op.src) :
						  0;
	}
	qsort(waits, graph->count, sizeof(*graph->waits), compare_waits);
	if (stuck_ns)
		keep_stuck_processes(graph, stuck_ns);
	else
		drop_threads(graph);
	return 0;
}

void graph_free(struct graph *graph)
{
	free(graph->nodes);
	free(graph->waits);
}

/* Returns the process whose waits @wait may depend on. */
static pid_t awaited_process(const struct ferry_wait_entry *wait)
{
	return wait->target == FERRY_TARGET_RANK ? wait->peer_pid : wait->pid;
}

/* Returns the first wait whose process is not below @pid. */
static uint32_t first_of(const struct graph *graph, pid_t pid)
{
	uint32_t low = 0, high = graph->count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (graph->waits[middle].pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Tells whether @wait may be unable to end before @other does. */
static bool depends_on(const struct graph *graph, const struct ferry_wait_entry *wait,
		       const struct ferry_wait_entry *other)
{
	if (wait->target == FERRY_TARGET_QUEUE ||
	    (graph->stuck_only && wait->target == FERRY_TARGET_COUNTER))
		return other->pid == wait->pid && other->queue_label == wait->target_id;
	if (wait->target != FERRY_TARGET_RANK || other == wait)
		return false;
	/* Whatever else a peer waits for, it may yet make the call unless its thread waits too. */
	if (graph->stuck_only && other->pid != wait->pid)
		return is_notice(other);
	if (other->target == FERRY_TARGET_RANK && !is_join(other) &&
	    other->target_id == wait->target_id)
		return other->rank == wait->peer;
	/* The peer's process is stuck elsewhere: in another group, or behind an event. */
	return other->pid == wait->peer_pid && other->pid != wait->pid;
}

/* Puts a wait on the search's path. It is shown if it is one of @pid's, or among the nearest. */
static void enter(struct graph *graph, uint32_t at, uint32_t from, pid_t pid)
{
	const struct ferry_wait_entry *wait = &graph->waits[at];

	graph->nodes[at] = (struct node){
		.shown = !is_thread(wait) &&
			 (!pid || wait->pid == pid || graph->others++ < LINES_OF_OTHERS),
		.search = ON_PATH,
		.from = from,
		.next = first_of(graph, awaited_process(wait)),
	};
}

/* Visits all that @root leads to. Returns a node of a cycle, or else the count. */
static uint32_t search(struct graph *graph, uint32_t root, pid_t pid, bool stop_at_cycle)
{
	const struct ferry_wait_entry *waits = graph->waits;
	struct node *nodes = graph->nodes;
	uint32_t at = root;

	enter(graph, root, graph->count, pid);
	while (at < graph->count) {
		uint32_t next = nodes[at].next++;

		if (next == graph->count || waits[next].pid != awaited_process(&waits[at])) {
			nodes[at].search = VISITED;
			at = nodes[at].from;
		} else if (depends_on(graph, &waits[at], &waits[next])) {
			nodes[at].has_successor = true;
			if (nodes[next].search == ON_PATH && stop_at_cycle)
				return next;
			if (nodes[next].search != UNVISITED)
				continue;
			enter(graph, next, at, pid);
			at = next;
		}
	}
	return graph->count;
}

uint32_t graph_search(struct graph *graph, pid_t pid, bool stop_at_cycle)
{
	uint32_t cycle = graph->count;

	graph->others = 0;
	for (uint32_t i = 0; i < graph->count; i++)
		graph->nodes[i] = (struct node){ 0 };
	for (uint32_t i = 0; i < graph->count && cycle == graph->count; i++) {
		const struct ferry_wait_entry *wait = &graph->waits[i];

		if (graph->nodes[i].search == UNVISITED && (!pid || wait->pid == pid) &&
		    (!graph->stuck_only || is_notice(wait)))
			cycle = search(graph, i, pid, stop_at_cycle);
	}
	return cycle;
}

uint32_t graph_find_root(const struct graph *graph)
{
	uint32_t root = graph->count;

	for (uint32_t i = 0; i < graph->count; i++) {
		if (graph->nodes[i].search == VISITED && !graph->nodes[i].has_successor &&
		    (root == graph->count ||
		     graph->waits[i].waited_ns > graph->waits[root].waited_ns))
			root = i;
	}
	return root;
}

bool graph_has_old_wait(uint64_t age_ns)
{
	pid_t pid = getpid();
	struct graph graph;
	bool found = false;

	if (graph_load(&graph, 0))
		return false;
	for (const struct ferry_wait_entry *wait = graph.waits; wait < graph.waits + graph.count;
	     wait++)
		found |= wait->pid == pid && wait->waited_ns >= age_ns &&
			 wait->target != FERRY_TARGET_LINK && wait->target != FERRY_TARGET_QUEUE;
	graph_free(&graph);
	return found;
}
