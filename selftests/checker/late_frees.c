// SPDX-License-Identifier: GPL-2.0-only
/* A use after a queued free is found however it interleaves with the thread that does the free. */
#include "scene.h"

#include <dlfcn.h>

#define TRIALS 40
#define PAUSE_US 1000

static unsigned int seed;

/* It stands before the C library's, and lets other threads overtake the caller now and then. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	static int (*lock)(pthread_mutex_t * mutex);
	static __thread unsigned int state;

	lock = lock ?: dlsym(RTLD_NEXT, "pthread_mutex_lock");
	state = state ?: seed;
	if (seed && rand_r(&state) % 6 == 0)
		usleep(PAUSE_US);
	return lock(mutex);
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

TEST_HARNESS_MAIN
