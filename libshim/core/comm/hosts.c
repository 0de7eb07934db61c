// SPDX-License-Identifier: MIT
/* Loads the plug-in for groups that may span hosts, and waits for their ranks in both places. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/plugin.h"
#include "core/comm/hosts.h"
#include "core/device/ioctl.h"

/* The driver's wait cannot include a socket, so a rank looks at its meeting this often. */
#define LOOK_NS (20 * NSEC_PER_MSEC)

struct shim_meeting {
	bool attends; /* Otherwise there is only the advice. */
	enum shim_meeting_stage stage;
	uint64_t hopeless_at;
	const char *advice;
	char trouble[SHIM_MESSAGE_BYTES / 4];
};

static SHIM_PER_PROCESS const struct shim_hosts *_Atomic hosts;
static SHIM_PER_PROCESS pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;

static int load(void)
{
	SHIM_LOCKED(&load_lock);
	const void *entry;

	if (hosts)
		return 0;
	if (shim_load_plugin("hosts", &entry))
		return shim_fail(
			-ELIBACC,
			"Ferry's plug-in for other hosts cannot be loaded (%s); install libsodium, and an SDK that has the plug-in",
			shim_cause());
	hosts = entry;
	return 0;
}

int shim_root_listen(struct shim_root *root, const char *secret, bool once)
{
	return load() ?: hosts->listen(root, secret, once);
}

static int own_note(const struct shim_group *group, uint64_t *note)
{
	struct ferry_rank *ranks = shim_group_ranks(group);

	if (!ranks)
		return shim_no_memory();
	*note = ranks[group->rank].note;
	free(ranks);
	return 0;
}

int shim_group_invite(struct shim_group *group, const struct shim_invitation *invitation)
{
	struct shim_meeting *meeting = calloc(1, sizeof(*meeting));
	uint64_t note = 0;
	int err;

	if (!meeting)
		return shim_no_memory();
	meeting->hopeless_at = invitation->hopeless_at;
	meeting->advice = invitation->advice;
	group->meeting = meeting;
	if (!invitation->root.ip[0])
		return 0;
	err = load();
	/* The ranks may yet turn out to be all on this host. */
	if (err && !invitation->root_is_up) {
		snprintf(meeting->trouble, sizeof(meeting->trouble), "%s", shim_cause());
		return 0;
	}
	err = err ?: own_note(group, &note);
	err = err ?: hosts->attend(group, invitation, note);
	meeting->attends = !err;
	return err;
}

const char *shim_hosts_advice(const struct shim_group *group)
{
	const struct shim_meeting *meeting = group->meeting;

	if (!meeting)
		return NULL;
	return meeting->advice ?: (meeting->trouble[0] ? meeting->trouble : NULL);
}

void shim_hosts_add_ranks(const struct shim_group *group, struct ferry_rank *ranks)
{
	if (hosts)
		hosts->add_ranks(group, ranks);
}

static uint32_t count_in_state(const struct shim_group *group, const struct ferry_rank *ranks,
			       enum ferry_rank_state state)
{
	uint32_t count = 0;

	for (uint32_t rank = 0; rank < group->size; rank++)
		count += ranks[rank].state == state;
	return count;
}

/* The driver's own answer says nothing here, because its group is never complete. */
static int poll_spanning_group(const struct shim_group *group, struct ferry_group_wait *args)
{
	struct ferry_rank *ranks = (struct ferry_rank *)(uintptr_t)args->ranks;
	uint32_t absent;
	int err;

	args->deadline_ns = 0;
	err = shim_sys_group_wait(args);
	if (err && err != -ETIME && err != -EPIPE)
		return err;
	shim_hosts_add_ranks(group, ranks);
	absent = count_in_state(group, ranks, FERRY_RANK_ABSENT);
	if (!absent)
		return 0;
	return absent + count_in_state(group, ranks, FERRY_RANK_PRESENT) < group->size ? -EPIPE :
											 -ETIME;
}

/* @err is the driver's answer for the ranks of this host. Returns the answer for all ranks. */
static int look_at_meeting(const struct shim_group *group, const struct ferry_rank *ranks, int err)
{
	struct shim_meeting *meeting = group->meeting;
	int stage = SHIM_SEEKING;

	if (meeting->attends)
		stage = hosts->advance(group, meeting->trouble, sizeof(meeting->trouble));
	if (stage < 0)
		return stage;
	meeting->stage = stage;
	if (stage == SHIM_MET)
		return 0;
	if (stage == SHIM_DESERTED)
		return -EPIPE;
	if (stage == SHIM_INTRODUCED && err == -EPIPE) {
		usleep(LOOK_NS / 1000);
		return -ETIME;
	}
	if (stage == SHIM_SEEKING && meeting->hopeless_at && shim_now() >= meeting->hopeless_at &&
	    ranks[0].state == FERRY_RANK_ABSENT)
		return shim_fail(-EHOSTUNREACH, "rank %u cannot reach rank 0: %s", group->rank,
				 shim_hosts_advice(group));
	return err;
}

static int wait_at_meeting(const struct shim_group *group, struct ferry_group_wait *args)
{
	struct ferry_rank *ranks = (struct ferry_rank *)(uintptr_t)args->ranks;
	const struct shim_meeting *meeting = group->meeting;
	uint64_t deadline = args->deadline_ns;
	int err;

	do {
		if (meeting->attends || meeting->hopeless_at)
			args->deadline_ns = MIN(shim_now() + LOOK_NS, deadline);
		err = shim_sys_group_wait(args);
		if (err != -ETIME && err != -EPIPE)
			return err;
		err = look_at_meeting(group, ranks, err);
	} while (err == -ETIME && shim_now() < deadline);
	/* The last ranks of this host may have come since the driver was asked. */
	if (!err)
		return poll_spanning_group(group, args) ? -EPIPE : 0;
	shim_hosts_add_ranks(group, ranks);
	return err;
}

int shim_hosts_wait(const struct shim_group *group, struct ferry_group_wait *args)
{
	struct ferry_group_wait copy = *args;
	void *own_array = NULL;
	int err;

	if (!copy.ranks) {
		own_array = calloc(group->size, sizeof(struct ferry_rank));
		if (!own_array)
			return shim_no_memory();
		copy.ranks = (uintptr_t)own_array;
		copy.capacity = group->size;
	}
	err = group->meeting ? wait_at_meeting(group, &copy) : poll_spanning_group(group, &copy);
	free(own_array);
	return err;
}

static void forget_meeting(struct shim_group *group)
{
	free(group->meeting);
	group->meeting = NULL;
}

int shim_group_settle(struct shim_group *group)
{
	bool met = group->meeting && group->meeting->stage == SHIM_MET;

	if (group->meeting && group->meeting->attends)
		hosts->settle(group);
	forget_meeting(group);
	if (!met)
		return 0;
	shim_router = &hosts->router;
	return shim_place_hosts(group);
}

int shim_group_inherit_hosts(struct shim_group *group, const struct shim_group *parent,
			     const uint32_t *members, uint64_t tag)
{
	int err = parent->layout ? shim_place_hosts(group) : 0;

	return err || !group->layout ? err : hosts->join(group, parent, members, tag);
}

void shim_hosts_leave(struct shim_group *group)
{
	SHIM_KEEP_CAUSE;

	if (hosts)
		hosts->leave(group);
	forget_meeting(group);
	free(group->layout);
	group->layout = NULL;
}

void shim_group_add_loss(const struct shim_group *group, uint32_t peer)
{
	if (hosts)
		hosts->add_loss(group, peer);
}

void shim_follow_waits(struct ferry_wait_entry **waits, uint32_t *count)
{
	if (shim_router)
		hosts->follow_waits(waits, count);
}

struct shim_process_name shim_name_process(pid_t pid)
{
	struct shim_process_name name;

	if (pid < SHIM_FIRST_FOREIGN_PID)
		snprintf(name.text, sizeof(name.text), "%d", pid);
	else
		snprintf(name.text, sizeof(name.text), "%d on %s", pid % SHIM_FIRST_FOREIGN_PID,
			 hosts->host_of(pid));
	return name;
}
