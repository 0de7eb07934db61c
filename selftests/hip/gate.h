/* SPDX-License-Identifier: GPL-2.0-only */
/* A gate holds a stream, and whatever is ordered after it, until the test opens it. */
#ifndef HIP_GATE_H
#define HIP_GATE_H

#include <hip/hip_runtime_api.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "waits.h"

struct gate {
	sem_t opened;
	_Atomic bool passed;
};

static inline void gate_wait(void *argument)
{
	struct gate *gate = argument;

	while (sem_wait(&gate->opened))
		;
	gate->passed = true;
}

static inline hipError_t gate_close(struct gate *gate, hipStream_t stream)
{
	gate->passed = false;
	sem_init(&gate->opened, 0, 0);
	return hipLaunchHostFunc(stream, gate_wait, gate);
}

static inline void gate_open(struct gate *gate)
{
	sem_post(&gate->opened);
}

static inline void *gate_open_after_others(void *gate)
{
	await_others_asleep();
	gate_open(gate);
	return NULL;
}

/* For a call that must wait. One that does not finds the gate still closed. */
static inline void gate_open_once_blocked(struct gate *gate)
{
	pthread_t thread;

	pthread_create(&thread, NULL, gate_open_after_others, gate);
	pthread_detach(thread);
}

#endif
