// SPDX-License-Identifier: GPL-2.0-only
/* Runs a job's ranks as children of the test. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "launch.h"

struct shared {
	HcclRootInfo root_info;
	pthread_barrier_t barrier;
	sem_t death;
};

void meet(struct rank *rank)
{
	pthread_barrier_wait(&rank->shared->barrier);
}

void await_death(struct rank *rank)
{
	OK(sem_wait(&rank->shared->death));
	OK(sem_post(&rank->shared->death));
}

void prepare_rank(struct rank *rank)
{
	rank->root_info = &rank->shared->root_info;
}

/* Runs the ranks from @first on, @count of them. */
static void start_process(const struct job *job, struct shared *shared, uint32_t first,
			  uint32_t count)
{
	struct rank *ranks = calloc(count, sizeof(*ranks));

	MUST(ranks);
	for (uint32_t i = 0; i < count; i++)
		ranks[i] = (struct rank){ .id = first + i,
					  .size = job->size,
					  .argument = job->argument,
					  .job = job,
					  .shared = shared };
	run_process(ranks, count);
}

/* After a failure, the others might wait for ever. They end with the test's process. */
static bool wait_for_processes(const struct job *job, struct shared *shared, uint32_t count)
{
	bool kill_expected = job->one_is_killed;
	int status;

	while (count--) {
		MUST(wait(&status) > 0);
		if (kill_expected && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
			kill_expected = false;
			OK(sem_post(&shared->death));
		} else if (status != 0) {
			fprintf(stderr, "# a rank ended with wait status %#x\n", status);
			return false;
		}
	}
	return !kill_expected;
}

bool run_job(const struct job *job)
{
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint32_t processes = job->threads ? 1 : job->size;
	pthread_barrierattr_t attributes;
	bool passed;

	MUST(shared != MAP_FAILED);
	OK(sem_init(&shared->death, true, 0));
	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	OK(pthread_barrier_init(&shared->barrier, &attributes, job->size));
	OK(HcclGetRootInfo(&shared->root_info));
	for (uint32_t i = 0; i < processes; i++) {
		pid_t child = fork();

		MUST(child >= 0);
		if (child == 0)
			start_process(job, shared, i, job->size / processes);
	}
	passed = wait_for_processes(job, shared, processes);
	munmap(shared, sizeof(*shared));
	return passed;
}
