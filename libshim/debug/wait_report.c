// SPDX-License-Identifier: MIT
/* Puts a graph of waits into words. */
#include <unistd.h>

#include <ferry/device.h>

#include "core/base/product.h"
#include "core/comm/hosts.h"
#include "debug/waits.h"

#define LINES_PER_STREAM 8
#define NAMES_IN_CYCLE 8

#define process(pid) shim_name_process(pid).text

static void print_target(FILE *out, const struct ferry_wait_entry *wait)
{
	char action[128];

	shim_describe_op(action, sizeof(action), &wait->op, wait->rank);
	switch (wait->target) {
	case FERRY_TARGET_RANK:
		fputs(action, out);
		if (wait->op.opcode == FERRY_OP_AGREE && wait->peer != FERRY_NO_RANK)
			fprintf(out, ", and waits for rank %u", wait->peer);
		if (wait->peer_pid)
			fprintf(out, " (pid %s)", process(wait->peer_pid));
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

static void print_join(FILE *out, const struct ferry_wait_entry *wait)
{
	fprintf(out, "  pid %s: rank %u waits for rank %u", process(wait->pid), wait->rank,
		wait->peer);
	if (wait->peer_pid)
		fprintf(out, " (probably pid %d)", wait->peer_pid);
	fputs(" to join\n", out);
}

static void print_wait(FILE *out, const struct ferry_wait_entry *wait)
{
	/* The cookie holds the tag as a number, which only the submitting process can look up. */
	const char *tag = wait->pid == getpid() ? shim_cookie_tag(wait->op.cookie) : NULL;
	char call[128];

	shim_name_call(call, sizeof(call), wait->op.cookie);
	fprintf(out, "  pid %s, stream %llu, %s", process(wait->pid), wait->queue_label, call);
	if (tag && *tag)
		fprintf(out, " in \"%s\"", tag);
	fputs(": ", out);
	print_target(out, wait);
	fprintf(out, ", for %.1f s\n", (double)wait->waited_ns / NSEC_PER_SEC);
}

static void print_name(FILE *out, const struct ferry_wait_entry *wait)
{
	if (wait->rank != FERRY_NO_RANK)
		fprintf(out, "rank %u (pid %s)", wait->rank, process(wait->pid));
	else
		fprintf(out, "stream %llu (pid %s)", wait->queue_label, process(wait->pid));
}

/* On the search's path, a node's successor is the last one that it tried. */
static void print_cycle(FILE *out, const struct graph *graph, uint32_t first, uint32_t max_names)
{
	uint32_t at = first, count = 0;

	/* The line starts at the lowest rank, so that every process prints the same one. */
	for (uint32_t i = graph->nodes[at].next - 1; i != at; i = graph->nodes[i].next - 1) {
		if (graph->waits[i].rank < graph->waits[first].rank ||
		    is_thread(&graph->waits[first]))
			first = i;
	}
	at = first;
	fputs("  cycle: ", out);
	do {
		if (!is_thread(&graph->waits[at]) && count++ < max_names) {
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

static void print_cause(FILE *out, const struct ferry_wait_entry *root)
{
	fputs("  cause: ", out);
	if (root->target != FERRY_TARGET_RANK) {
		print_name(out, root);
		fputs(" is held up: ", out);
		print_target(out, root);
	} else if (root->peer_pid) {
		fprintf(out, "rank %u (pid %s) has not made the call that ", root->peer,
			process(root->peer_pid));
		print_name(out, root);
		fputs(" waits for", out);
	} else if (root->peer == FERRY_NO_RANK) {
		print_name(out, root);
		fputs(" waits for ranks on several hosts, and does not say for which", out);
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
			(is_join(wait) ? print_join : print_wait)(out, wait);
		if (i + 1 < graph->count && wait[1].pid == wait->pid &&
		    wait[1].queue_label == wait->queue_label)
			continue;
		if (lines > LINES_PER_STREAM && is_notice(wait))
			fprintf(out, "  pid %s: %u more of its ranks wait to join\n",
				process(wait->pid), lines - LINES_PER_STREAM);
		else if (lines > LINES_PER_STREAM)
			fprintf(out, "  pid %s, stream %llu: at least %u more\n",
				process(wait->pid), wait->queue_label, lines - LINES_PER_STREAM);
		lines = 0;
	}
}

struct naming {
	FILE *out;
	const struct graph *graph;
};

static void print_group_if_awaited(const struct shim_group *group, void *context)
{
	const struct naming *naming = context;
	pid_t pid = getpid();

	for (uint32_t i = 0; group->name && i < naming->graph->count; i++) {
		const struct ferry_wait_entry *wait = &naming->graph->waits[i];

		if (wait->pid == pid && naming->graph->nodes[i].shown && !is_notice(wait) &&
		    (wait->op.dst == group->handle || wait->op.src == group->handle)) {
			fprintf(naming->out, "  pid %d waits as rank %u of the communicator %s\n",
				pid, group->rank, group->name);
			return;
		}
	}
}

void graph_print_own(FILE *out, struct graph *graph)
{
	pid_t pid = getpid();
	uint32_t cycle = graph_search(graph, pid, true), root;

	if (cycle < graph->count)
		print_cycle(out, graph, cycle, NAMES_IN_CYCLE);
	graph_search(graph, pid, false);
	root = graph_find_root(graph);
	if (cycle == graph->count && root < graph->count) {
		print_cause(out, &graph->waits[root]);
		graph->others -= !graph->nodes[root].shown;
		graph->nodes[root].shown = true;
	}
	print_lines(out, graph);
	if (graph->others > LINES_OF_OTHERS)
		fprintf(out, "  and %u more of other processes, which \"ferry-smi waits\" shows\n",
			graph->others - LINES_OF_OTHERS);
	shim_for_each_group(print_group_if_awaited, &(struct naming){ out, graph });
}

static int print_all(FILE *out)
{
	struct graph graph;
	int err = graph_load(&graph, 0);
	uint32_t cycle;

	if (err)
		return err;
	graph_search(&graph, 0, false);
	print_lines(out, &graph);
	cycle = graph_search(&graph, 0, true);
	if (cycle < graph.count)
		print_cycle(out, &graph, cycle, UINT32_MAX);
	graph_free(&graph);
	return (int)graph.count;
}

int ferry_print_waits(FILE *out)
{
	int count = out ? print_all(out) : shim_fail(-EINVAL, "the file is NULL");

	return count < 0 ? shim_report(count, "%s: %s", __func__, shim_cause()) : count;
}
