// SPDX-License-Identifier: MIT
/* Starts the library's threads, and tells them from the program's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/base/thread.h"

static __thread bool is_library_thread;

SHIM_AFTER_FORK(become_program_thread)
{
	is_library_thread = false;
}

struct thread_start {
	void *(*function)(void *);
	void *argument;
	char name[16];
};

static void *run_thread(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);
	is_library_thread = true;
	pthread_setname_np(pthread_self(), start.name);
	shim_tell(thread_started);
	return start.function(start.argument);
}

int shim_thread_start(const char *name, void *(*function)(void *), void *argument)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	struct thread_start *start = malloc(sizeof(*start));
	sigset_t blocked, saved;
	pthread_t thread;
	int error;

	if (!start)
		return shim_fail(-EAGAIN, "no memory for a thread");
	*start = (struct thread_start){ .function = function, .argument = argument };
	snprintf(start->name, sizeof(start->name), "%s", name);

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &saved);
	error = pthread_create(&thread, NULL, run_thread, start);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error) {
		free(start);
		return shim_fail(-EAGAIN, "cannot start a thread: %s", strerror(error));
	}
	pthread_detach(thread);
	return 0;
}

bool shim_on_library_thread(void)
{
	return is_library_thread;
}
