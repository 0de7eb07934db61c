// SPDX-License-Identifier: MIT
/* Who waits for whom: the driver's list of waiting operations, as a graph and in words. */
#include <unistd.h>

#include <ferry/device.h>

#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "debug/private.h"

#define LINES_PER_STREAM 8
/* Every rank of a stalled job reports, so each names only so many waits and ranks of the others. */
#define LINES_OF_OTHERS 2
#define NAMES_IN_CYCLE 8

struct node {
	bool shown;
	bool has_successor;
	enum {
		UNVISITED,
		ON_PATH,
		VISITED
	} search;
	uint32_t from; /* the node before it on the search's path */
	uint32_t next; /* the first successor that the search has not tried */
};

struct graph {
	struct ferry_wait_entry *waits;
	struct node *nodes;
	uint32_t count;
	uint32_t others; /* The search has reached this many waits of other processes. */
};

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
			return keys[i][0] < keys[i][1] ? -1 : 1;
	}
	return 0;
}

static int load_graph(struct graph *graph)
{
	void *waits;
	int err = shim_list(FERRY_LIST_WAITS, 0, sizeof(*graph->waits), &waits, &graph->count);

	if (err)
		return err;
	graph->waits = waits;
	graph->others = 0;
	graph->nodes = calloc(graph->count + 1, sizeof(*graph->nodes));
	if (!graph->nodes) {
		free(waits);
		return shim_fail(-ENOMEM, "no memory for a list of waits");
	}
	qsort(waits, graph->count, sizeof(*graph->waits), compare_waits);
	return 0;
}

static void free_graph(struct graph *graph)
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
static bool depends_on(const struct ferry_wait_entry *wait, const struct ferry_wait_entry *other)
{
	if (wait->target == FERRY_TARGET_QUEUE)
		return other->pid == wait->pid && other->queue_label == wait->target_id;
	if (wait->target != FERRY_TARGET_RANK || other == wait)
		return false;
	if (other->target == FERRY_TARGET_RANK && other->target_id == wait->target_id)
		return other->rank == wait->peer;
	/* The peer's process is stuck elsewhere: in another group, or behind an event. */
	return other->pid == wait->peer_pid && other->pid != wait->pid;
}

static void print_target(FILE *out, const struct ferry_wait_entry *wait)
{
	char action[128];

	shim_describe_op(action, sizeof(action), &wait->op, wait->rank);
	switch (wait->target) {
	case FERRY_TARGET_RANK:
		fputs(action, out);
		if (wait->op.opcode == FERRY_OP_AGREE)
			fprintf(out, ", and waits for rank %u", wait->peer);
		if (wait->peer_pid)
			fprintf(out, " (pid %d)", wait->peer_pid);
		break;
	case FERRY_TARGET_QUEUE:
		fprintf(out, "it waits for stream %llu", wait->target_id);
		break;
	case FERRY_TARGET_COUNTER:
		fputs("it waits for a notify or an event", out);
		break;
	case FERRY_TARGET_HOST:
		fputs("it waits for a kernel or a host task to end", out);
		break;
	case FERRY_TARGET_WORD:
		fprintf(out, "it waits for the value %#llx in memory", wait->op.value);
		break;
	case FERRY_TARGET_LINK:
		fprintf(out, "%s, on the slowed %s link", action, shim_link_name(wait->op.link));
		break;
	default:
		fputs(action, out);
	}
}

static void print_wait(FILE *out, const struct ferry_wait_entry *wait)
{
	/* The cookie holds the tag as a number, which only the submitting process can look up. */
	const char *tag = wait->pid == getpid() ? shim_cookie_tag(wait->op.cookie) : NULL;
	char call[128];

	shim_name_call(call, sizeof(call), wait->op.cookie);
	fprintf(out, "  pid %d, stream %llu, %s", wait->pid, wait->queue_label, call);
	if (tag && *tag)
		fprintf(out, " in \"%s\"", tag);
	fputs(": ", out);
	print_target(out, wait);
	fprintf(out, ", for %.1f s\n", (double)wait->waited_ns / NSEC_PER_SEC);
}

static void print_name(FILE *out, const struct ferry_wait_entry *wait)
{
	if (wait->rank != FERRY_NO_RANK)
		fprintf(out, "rank %u (pid %d)", wait->rank, wait->pid);
	else
		fprintf(out, "stream %llu (pid %d)", wait->queue_label, wait->pid);
}

/* On the search's path, a node's successor is the last one that it tried. */
static void print_cycle(FILE *out, const struct graph *graph, uint32_t first, uint32_t max_names)
{
	uint32_t at = first, count = 0;

	/* The line starts at the lowest rank, so that every process prints the same one. */
	for (uint32_t i = graph->nodes[at].next - 1; i != at; i = graph->nodes[i].next - 1) {
		if (graph->waits[i].rank < graph->waits[first].rank)
			first = i;
	}
	at = first;
	fputs("  cycle: ", out);
	do {
		if (count++ < max_names) {
			print_name(out, &graph->waits[at]);
			fputs(" -> ", out);
		}
		at = graph->nodes[at].next - 1;
	} while (at != first);
	if (count > max_names)
		fprintf(out, "%u more -> ", count - max_names);
	print_name(out, &graph->waits[first]);
	fputc('\n', out);
}

/* Puts a wait on the search's path. It is shown if it is one of @pid's, or among the nearest. */
static void enter(struct graph *graph, uint32_t at, uint32_t from, pid_t pid)
{
	const struct ferry_wait_entry *wait = &graph->waits[at];

	graph->nodes[at] = (struct node){
		.shown = !pid || wait->pid == pid || graph->others++ < LINES_OF_OTHERS,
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
		} else if (depends_on(&waits[at], &waits[next])) {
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

/* Searches from each wait of @pid, or of every process if that is zero. */
static uint32_t search_all(struct graph *graph, pid_t pid, bool stop_at_cycle)
{
	uint32_t cycle = graph->count;

	graph->others = 0;
	for (uint32_t i = 0; i < graph->count; i++)
		graph->nodes[i] = (struct node){ 0 };
	for (uint32_t i = 0; i < graph->count && cycle == graph->count; i++) {
		if (graph->nodes[i].search == UNVISITED && (!pid || graph->waits[i].pid == pid))
			cycle = search(graph, i, pid, stop_at_cycle);
	}
	return cycle;
}

/* Returns the oldest wait that the search has reached and that depends on no other. */
static uint32_t find_root(const struct graph *graph)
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

static void print_cause(FILE *out, const struct ferry_wait_entry *root)
{
	fputs("  cause: ", out);
	if (root->target != FERRY_TARGET_RANK) {
		print_name(out, root);
		fputs(" is held up: ", out);
		print_target(out, root);
	} else if (root->peer_pid) {
		fprintf(out, "rank %u (pid %d) has not made the call that ", root->peer,
			root->peer_pid);
		print_name(out, root);
		fputs(" waits for", out);
	} else {
		fprintf(out, "rank %u has not joined, or is out of this process's sight",
			root->peer);
	}
	fputc('\n', out);
}

static void print_lines(FILE *out, const struct graph *graph)
{
	uint32_t lines = 0;

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct ferry_wait_entry *wait = &graph->waits[i];

		if (graph->nodes[i].shown && lines++ < LINES_PER_STREAM)
			print_wait(out, wait);
		if (i + 1 < graph->count && wait[1].pid == wait->pid &&
		    wait[1].queue_label == wait->queue_label)
			continue;
		if (lines > LINES_PER_STREAM)
			fprintf(out, "  pid %d, stream %llu: at least %u more\n", wait->pid,
				wait->queue_label, lines - LINES_PER_STREAM);
		lines = 0;
	}
}

void wait_graph_print_own(FILE *out)
{
	pid_t pid = getpid();
	uint32_t cycle, root;
	struct graph graph;

	if (load_graph(&graph))
		return;
	cycle = search_all(&graph, pid, true);
	if (cycle < graph.count)
		print_cycle(out, &graph, cycle, NAMES_IN_CYCLE);
	search_all(&graph, pid, false);
	root = find_root(&graph);
	if (cycle == graph.count && root < graph.count) {
		print_cause(out, &graph.waits[root]);
		graph.others -= !graph.nodes[root].shown;
		graph.nodes[root].shown = true;
	}
	print_lines(out, &graph);
	if (graph.others > LINES_OF_OTHERS)
		fprintf(out, "  and %u more of other processes, which \"ferry-smi waits\" shows\n",
			graph.others - LINES_OF_OTHERS);
	free_graph(&graph);
}

static int print_all(FILE *out)
{
	struct graph graph;
	int err = load_graph(&graph);
	uint32_t cycle;

	if (err)
		return err;
	search_all(&graph, 0, false);
	print_lines(out, &graph);
	cycle = search_all(&graph, 0, true);
	if (cycle < graph.count)
		print_cycle(out, &graph, cycle, UINT32_MAX);
	free_graph(&graph);
	return (int)graph.count;
}

int ferry_print_waits(FILE *out)
{
	int count = out ? print_all(out) : shim_fail(-EINVAL, "the file is NULL");

	return count < 0 ? shim_report(count, "%s: %s", __func__, shim_cause()) : count;
}

bool wait_graph_has_old_wait(uint64_t age_ns)
{
	pid_t pid = getpid();
	struct graph graph;
	bool found = false;

	if (load_graph(&graph))
		return false;
	for (const struct ferry_wait_entry *wait = graph.waits; wait < graph.waits + graph.count;
	     wait++)
		found |= wait->pid == pid && wait->waited_ns >= age_ns &&
			 wait->target != FERRY_TARGET_LINK && wait->target != FERRY_TARGET_QUEUE;
	free_graph(&graph);
	return found;
}
