// SPDX-License-Identifier: GPL-2.0-only
/* A use after a queued free is found however it interleaves with the thread that does the free. */
#include "scene.h"

#include <dlfcn.h>

#define TRIALS 40
#define PAUSE_US 1000

static unsigned int seed;

/* While this is set, the library's threads stop before they take a lock. */
static _Atomic bool holding;
static sem_t held, released;
static __thread unsigned int locks_owned;
/* The program's thread lets them run before it takes its lock of this number. */
static unsigned int chosen_lock, locks_taken;

static void release_others(void)
{
	holding = false;
	sem_post(&released);
	await_others_asleep();
}

static void take_turns(void)
{
	if (gettid() == getpid()) {
		if (++locks_taken == chosen_lock)
			release_others();
	} else if (!locks_owned) {
		sem_post(&held);
		sem_wait(&released);
		sem_post(&released);
	}
}

/* It stands before the C library's, and lets other threads overtake the caller. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	static int (*lock)(pthread_mutex_t * mutex);
	static __thread unsigned int state;

	if (!lock)
		lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
	state = state ?: seed;
	if (seed && rand_r(&state) % 6 == 0)
		usleep(PAUSE_US);
	if (holding)
		take_turns();
	locks_owned++;
	return lock(mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	static int (*unlock)(pthread_mutex_t * mutex);

	if (!unlock)
		unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
	/* A lock may also have been taken by a trylock. */
	locks_owned -= locks_owned > 0;
	return unlock(mutex);
}

static void use_while_the_free_runs(void)
{
	hipStream_t stream = hip_stream(hipStreamDefault);
	void *memory;

	/* The first round starts the thread. */
	for (int round = 0; round < 2; round++) {
		OK(hipStreamSynchronize(stream));
		OK(hipMallocAsync(&memory, PAGE, stream));
		OK(hipFreeAsync(memory, stream));
	}
	usleep(rand_r(&seed) % (3 * PAUSE_US));
	REFUSED(hipMemsetAsync(memory, 0, PAGE, stream));
	OK(hipStreamSynchronize(stream));
}

TEST(use_is_found_at_every_moment)
{
	const struct scene scene = { use_while_the_free_runs, "use after free: hipMemsetAsync " };

	for (seed = 1; seed <= TRIALS; seed++)
		expect_finding(_metadata, &scene);
}

static void free_in_the_middle_of_the_use(void)
{
	hipStream_t stream = hip_stream(hipStreamDefault);
	unsigned int chosen = chosen_lock;
	void *memory;

	sem_init(&held, 0, 0);
	sem_init(&released, 0, 0);
	/* This starts the thread. */
	OK(hipMallocAsync(&memory, PAGE, stream) || hipFreeAsync(memory, stream));
	OK(hipStreamSynchronize(stream));
	OK(hipMallocAsync(&memory, PAGE, stream));
	await_others_asleep();

	chosen_lock = 0;
	holding = true;
	OK(hipFreeAsync(memory, stream));
	sem_wait(&held);
	locks_taken = 0;
	chosen_lock = chosen;
	REFUSED(hipMemsetAsync(memory, 0, PAGE, stream));
	stage->props[0] = !holding;
	release_others();
	OK(hipStreamSynchronize(stream));
}

/* One of these comes after the call has looked its address up, and before the checker sees it. */
TEST(use_is_found_if_the_free_runs_before_any_of_its_locks)
{
	const struct scene scene = { free_in_the_middle_of_the_use,
				     "use after free: hipMemsetAsync " };
	bool was_past_the_last = false;

	while (!was_past_the_last) {
		chosen_lock++;
		expect_finding(_metadata, &scene);
		was_past_the_last = !stage->props[0];
	}
	EXPECT_GT(chosen_lock, 1);
}

TEST_HARNESS_MAIN
