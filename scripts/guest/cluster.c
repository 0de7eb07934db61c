// SPDX-License-Identifier: MIT
/* Makes the guest one of several hosts, and keeps it in step with the others. */
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "cluster.h"
#include "init.h"

#define NS_PER_SECOND 1000000000L
#define CLOCK_SAMPLES 32

static sem_t all_reached[STAGES];

bool in_cluster(void)
{
	char **numbers = job_values("host");
	bool found = *numbers;

	free(numbers);
	return found;
}

/* Until the command has started, the relay sends nothing but answers. */
static const struct message *ask(enum message_type question, int value, enum message_type answer)
{
	static struct message message;

	channel_send(question, value, NULL, 0);
	if (!channel_receive(&message) || message.header.type != answer)
		fail("the relay did not answer message %u", question);
	return &message;
}

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return nanoseconds(time);
}

/* The time that came with the job was late by another amount on each host. */
static void correct_clock(void)
{
	int64_t quickest = INT64_MAX, offset = 0, time;

	for (int sample = 0; sample < CLOCK_SAMPLES; sample++) {
		int64_t asked = now();
		int64_t theirs = nanoseconds(ask(MSG_ASK_TIME, 0, MSG_TIME)->time);
		int64_t round_trip = now() - asked;

		if (round_trip < quickest) {
			quickest = round_trip;
			offset = theirs - (asked + round_trip / 2);
		}
	}
	time = now() + offset;
	if (clock_settime(CLOCK_REALTIME,
			  &(struct timespec){ time / NS_PER_SECOND, time % NS_PER_SECOND }))
		fail("cannot set the clock: %m");
}

void cluster_join(void)
{
	for (int stage = 0; stage < STAGES; stage++)
		sem_init(&all_reached[stage], 0, 0);
	network_join_lan();
	make_folders(CLUSTER_FOLDER "/bin");
	write_file(CLUSTER_FOLDER "/rank_table.json", job_value("rank_table"));
	write_file(CLUSTER_FOLDER "/mpi_hosts", job_value("mpi_hosts"));
	if (symlink(job_value("ferry_on"), FERRY_ON))
		fail("cannot create " FERRY_ON ": %m");
	calls_start();
	correct_clock();
	ask(MSG_REACHED, STAGE_PREPARED, MSG_PROCEED);
}

void cluster_meet(enum stage stage)
{
	channel_send(MSG_REACHED, stage, NULL, 0);
	while (sem_wait(&all_reached[stage]))
		continue;
}

void cluster_proceed(enum stage stage)
{
	if (stage == STAGE_EXITED)
		calls_stop();
	sem_post(&all_reached[stage]);
}
