// SPDX-License-Identifier: MIT
/*
 * Follows waits through other hosts, for stall reports. Only a process itself knows for whom its
 * HOST operations wait, so each process on the way is asked for its own.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/host.h"
#include "core/device/ioctl.h"
#include "hosts/private.h"

/* A foreign pid has its host's place in the table, plus one, in its upper bits. */
#define MAX_HOSTS (INT32_MAX / SHIM_FIRST_FOREIGN_PID)
/* Every rank of a stalled job asks, so each asks only so many processes, for only so long. */
#define MAX_ASKED 256
#define ANSWER_MS 1000
#define SEARCH_MS 3000
#define MAX_TOLD_WAITS (MAX_PAYLOAD_BYTES / sizeof(struct told_wait))

typedef SHIM_ARRAY(struct ferry_wait_entry) wait_list;

struct question {
	struct errand errand;
	pid_t pid;
	const struct link *asked;
	uint64_t number;
	bool answered;
	wait_list answer;
};

/* An entry is added under parties_lock, and never changes. */
static struct {
	uint64_t id;
	char name[HOST_NAME_BYTES];
} hosts[MAX_HOSTS];
static SHIM_PER_PROCESS _Atomic uint32_t host_count;

static pid_t pid_on(uint64_t host, pid_t pid)
{
	if (host == shim_driver_id() || !pid)
		return pid;
	for (uint32_t i = 0; i < host_count; i++) {
		if (hosts[i].id == host)
			return (pid_t)(i + 1) * SHIM_FIRST_FOREIGN_PID + pid;
	}
	return 0;
}

pid_t waits_pid_of(const struct card *card)
{
	SHIM_LOCKED(&parties_lock);

	if (!pid_on(card->host, 1) && host_count < MAX_HOSTS) {
		hosts[host_count].id = card->host;
		memcpy(hosts[host_count].name, card->name, HOST_NAME_BYTES);
		host_count++;
	}
	return pid_on(card->host, card->pid);
}

const char *waits_host_of(pid_t pid)
{
	uint32_t index = pid / SHIM_FIRST_FOREIGN_PID - 1;

	return index < host_count ? hosts[index].name : "another host";
}

/* The drivers number a party's group differently, so all ranks call it by this instead. */
static uint64_t id_of(const struct party *party)
{
	return shim_hash(party->tag, party->session->name, NONCE_BYTES);
}

/* Fills in whom one of this process's waits is for. Returns false if it no longer waits. */
static bool resolve(struct told_wait *told)
{
	SHIM_LOCKED(&parties_lock);
	struct ferry_wait_entry *wait = &told->entry;
	struct ferry_op *op = &wait->op;
	const struct transfer *transfer;
	const struct party *party;
	uint64_t value = op->value;

	told->peer_host = shim_driver_id();
	if (!shim_restore_remote_wait(wait)) {
		party = party_of_handle(op->opcode == FERRY_OP_RECEIVE ? op->src : op->dst);
		if (party && wait->target == FERRY_TARGET_RANK)
			wait->target_id = id_of(party);
		return true;
	}
	transfer = route_find(value);
	if (!transfer || transfer->state > TRANSFER_WAITING)
		return false;
	party = transfer->batch->party;
	*(op->opcode == FERRY_OP_RECEIVE ? &op->src : &op->dst) = party->handle;
	if (op->opcode == FERRY_OP_AGREE)
		wait->peer = party->rank == CHAIR ? party->tally.first_missing : CHAIR;
	wait->target_id = id_of(party);
	wait->peer_pid = party->peers[wait->peer].link->card.pid;
	told->peer_host = party->peers[wait->peer].link->card.host;
	return true;
}

/* Returns this process's waits, as far as they fit a record. The caller frees them. */
static struct told_wait *list_own_waits(size_t *bytes)
{
	struct told_wait *told = calloc(MAX_TOLD_WAITS, sizeof(*told));
	struct ferry_wait_entry *waits = NULL;
	uint32_t count = 0, kept = 0;
	pid_t pid = getpid();

	if (told)
		shim_list(FERRY_LIST_WAITS, 0, sizeof(*waits), (void **)&waits, &count);
	for (uint32_t i = 0; i < count && kept < MAX_TOLD_WAITS; i++) {
		told[kept].entry = waits[i];
		kept += waits[i].pid == pid && resolve(&told[kept]);
	}
	free(waits);
	*bytes = kept * sizeof(*told);
	return told;
}

static bool read_answer(struct question *question, struct reader reader)
{
	while (reader.left) {
		struct ferry_wait_entry *wait;
		struct told_wait told;

		if (!read_told_wait(&reader, &told))
			return false;
		wait = shim_array_add(&question->answer);
		if (!wait)
			break;
		*wait = told.entry;
		wait->pid = question->pid;
		wait->peer_pid = pid_on(told.peer_host, wait->peer_pid);
	}
	question->answered = true;
	return true;
}

bool waits_hear(struct link *link, const struct record *record, const void *payload)
{
	struct question *question = link->session->question;
	struct record answer = { .kind = RECORD_ANSWER, .number = record->number };
	struct told_wait *told;
	size_t bytes;

	if (record->kind == RECORD_ANSWER)
		return !question || question->asked != link || question->number != record->number ||
		       read_answer(question, (struct reader){ payload, record->payload_bytes });
	told = list_own_waits(&bytes);
	answer.payload_bytes = bytes;
	link_post(link, &answer, told);
	free(told);
	return true;
}

static bool await_answer(struct session *session, struct errand *errand)
{
	struct question *question = container_of(errand, struct question, errand);
	struct link *link = session_link_to(session, question->pid);

	if (link && !errand->deadline) {
		question->asked = link;
		question->number = errand->deadline = shim_deadline_ms(ANSWER_MS);
		link_post(link,
			  &(struct record){ .kind = RECORD_QUESTION, .number = question->number },
			  NULL);
	}
	session->question = !question->answered && shim_now() < errand->deadline ? question : NULL;
	return !session->question;
}

static void ask(struct question *question)
{
	struct told_wait *told;
	size_t bytes;

	if (question->pid != getpid()) {
		session_run_for(question->pid, &question->errand);
		return;
	}
	told = list_own_waits(&bytes);
	if (told)
		read_answer(question, (struct reader){ (const uint8_t *)told, bytes });
	free(told);
}

/* Replaces what the list has of a process by that process's own answer, if it gives one. */
static void update(wait_list *list, pid_t pid)
{
	struct question question = { .errand.step = await_answer, .pid = pid };
	size_t kept = 0;

	ask(&question);
	if (question.answered && !shim_array_reserve(list, list->count + question.answer.count)) {
		for (size_t i = 0; i < list->count; i++) {
			if (list->at[i].pid != pid)
				list->at[kept++] = list->at[i];
		}
		for (size_t i = 0; i < question.answer.count; i++)
			list->at[kept++] = question.answer.at[i];
		list->count = kept;
	}
	free(question.answer.at);
}

static bool contains(const pid_t *pids, size_t count, pid_t pid)
{
	while (count && pids[count - 1] != pid)
		count--;
	return count;
}

void waits_follow(struct ferry_wait_entry **waits, uint32_t *count)
{
	wait_list list = { *waits, *count, *count };
	uint64_t deadline = shim_deadline_ms(SEARCH_MS);
	pid_t pids[MAX_ASKED] = { getpid() };
	size_t found = 1;

	for (size_t next = 0; next < found && shim_now() < deadline; next++) {
		update(&list, pids[next]);
		for (const struct ferry_wait_entry *wait = list.at;
		     wait < list.at + list.count && found < MAX_ASKED; wait++) {
			if (wait->pid == pids[next] && wait->peer_pid &&
			    !contains(pids, found, wait->peer_pid))
				pids[found++] = wait->peer_pid;
		}
	}
	*waits = list.at;
	*count = list.count;
}
