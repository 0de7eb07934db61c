// SPDX-License-Identifier: MIT
/*
 * Usage: relay BOOT-SECONDS MONITOR-COMMANDS JOB-FILE RUN-SECONDS QEMU...
 *
 * Stands in on the host for the command that runs in the guest. When the guest is up, QEMU's
 * monitor gets its commands and the guest its job. With an empty JOB-FILE argument there is no job,
 * and the commands must end QEMU.
 *
 * The main thread passes output on, a second reads the input, and a third minds signals and the
 * clock, so that neither a full pipe nor a silent one can hold up a timeout.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "qemu.h"

/* Time is counted in ticks, so that a suspended or starved host does not count against the guest. */
#define TICKS_PER_SECOND 10L
#define HANG_SECONDS 60
#define KILL_SECONDS (REPORT_SECONDS + TERMINATE_SECONDS + 20)

static long boot_ticks, run_ticks;
static sigset_t signals;
static struct start start;
static sem_t input_taken;
static atomic_bool started, timed_out, writing, raw, command_stopped;
/* We have passed on a SIGTSTP, and no SIGCONT since. */
static bool suspending;
/* It guards the terminal's modes. Whichever thread ends the run keeps it, so no other can. */
static pthread_mutex_t terminal_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long silent_ticks;

static bool in_background(void)
{
	pid_t owner = tcgetpgrp(STDIN_FILENO);

	return owner > 0 && owner != getpgrp();
}

/* While we are in the foreground, echo, line editing and Ctrl-C are the guest's business. */
static void take_terminal(void)
{
	struct termios modes = start.modes;

	if (!start.is_terminal[0] || raw || in_background())
		return;
	cfmakeraw(&modes);
	pthread_mutex_lock(&terminal_lock);
	raw = !tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	pthread_mutex_unlock(&terminal_lock);
}

static void lock_and_restore_terminal(void)
{
	pthread_mutex_lock(&terminal_lock);
	if (raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &start.modes);
	raw = false;
}

static void __attribute__((noreturn)) die_of(int number)
{
	sigset_t only;

	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	_exit(128 + number);
}

static void __attribute__((noreturn)) give_up(int status, const char *reason)
{
	lock_and_restore_terminal();
	if (!started)
		qemu_show_own_log();
	qemu_show_kernel_log();
	errx(status, "%s", reason);
}

static void __attribute__((noreturn)) finish(int status)
{
	if (qemu_kernel_complained())
		give_up(STATUS_RUNNER_FAILED,
			"the guest's kernel reported a fault; its log is above");
	lock_and_restore_terminal();
	if (timed_out)
		errx(STATUS_TIMEOUT, "timed out after %ld s", run_ticks / TICKS_PER_SECOND);
	if (WIFSIGNALED(status))
		die_of(WTERMSIG(status));
	exit(WEXITSTATUS(status));
}

/* Sends SIGTSTP to @target, which includes us, and returns once we are continued. */
static void stop(pid_t target)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	kill(target, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
}

static void pass_signal(int number)
{
	struct winsize window;

	if (number == SIGWINCH) {
		if (started && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &window))
			channel_send(MSG_RESIZE, 0, &window, sizeof(window));
	} else if (started) {
		if (number == SIGTSTP || number == SIGCONT)
			suspending = number == SIGTSTP;
		channel_send(MSG_SIGNAL, number, NULL, 0);
	} else if (number == SIGTSTP) {
		stop(getpid());
	} else if (number != SIGCONT) {
		die_of(number);
	}
}

/* Stops with the command. A terminal in raw mode has sent no signal to the rest of our job. */
static void suspend(void)
{
	pid_t target = raw ? 0 : getpid();

	lock_and_restore_terminal();
	pthread_mutex_unlock(&terminal_lock);
	stop(target);
	take_terminal();
	pass_signal(SIGWINCH);
	pass_signal(SIGCONT);
}

static void enforce_timeout(long overdue)
{
	if (overdue == 0) {
		timed_out = true;
		channel_send(MSG_TIMEOUT, 0, NULL, 0);
	} else if (overdue > TERMINATE_SECONDS * TICKS_PER_SECOND && writing &&
		   silent_ticks > TICKS_PER_SECOND) {
		/* Nobody reads our output, and the news of the command's end is queued behind it. */
		finish(0);
	} else if (overdue == KILL_SECONDS * TICKS_PER_SECOND) {
		give_up(STATUS_TIMEOUT, "timed out, and the command hangs in the guest's kernel");
	}
}

static void *supervise(void *unused)
{
	const struct timespec tick = { .tv_nsec = 1000000000 / TICKS_PER_SECOND };
	long booting = 0, running = 0;

	for (;;) {
		int number = sigtimedwait(&signals, NULL, &tick);

		if (number > 0) {
			pass_signal(number);
			continue;
		}
		silent_ticks++;
		if (!started) {
			if (++booting > boot_ticks)
				give_up(STATUS_RUNNER_FAILED, "the guest did not start in time");
			continue;
		}
		if (atomic_exchange(&command_stopped, false) && (raw || suspending))
			suspend();
		/* A shell's "fg" sends no signal to a job that is running. */
		take_terminal();
		if (run_ticks)
			enforce_timeout(++running - run_ticks);
		if (!writing && silent_ticks > HANG_SECONDS * TICKS_PER_SECOND)
			give_up(STATUS_RUNNER_FAILED, "the guest hangs");
	}
	return NULL;
}

static void *pass_input(void *unused)
{
	static char bytes[MESSAGE_MAX];

	for (;;) {
		ssize_t length;

		poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
		/* Reading the terminal now would stop us, though the command may never read. */
		if (in_background()) {
			usleep(100000);
			continue;
		}
		length = read(STDIN_FILENO, bytes, sizeof(bytes));
		if (length < 0 && errno == EAGAIN)
			continue;
		if (length <= 0)
			break;
		channel_send(MSG_INPUT, 0, bytes, length);
		sem_wait(&input_taken);
	}
	channel_send(MSG_INPUT, 0, NULL, 0);
	return NULL;
}

static void start_thread(void *(*function)(void *))
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, NULL);
	if (errno)
		err(STATUS_RUNNER_FAILED, "cannot start a thread");
}

static bool same_file(int one, int other)
{
	struct stat a, b;

	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void send_job(const char *path)
{
	static char bytes[MESSAGE_MAX];
	int fd = open(path, O_RDONLY);
	ssize_t length;

	if (fd < 0)
		err(STATUS_RUNNER_FAILED, "cannot read the job");
	while ((length = read(fd, bytes, sizeof(bytes))) > 0)
		channel_send(MSG_JOB, 0, bytes, length);
	close(fd);

	start.outputs_are_one_file = same_file(STDOUT_FILENO, STDERR_FILENO);
	if (!tcgetattr(STDOUT_FILENO, &start.modes)) {
		start.is_terminal[0] = same_file(STDIN_FILENO, STDOUT_FILENO) && !in_background();
		start.is_terminal[1] = true;
		ioctl(STDOUT_FILENO, TIOCGWINSZ, &start.window);
	}
	if (getentropy(start.seed, sizeof(start.seed)))
		err(STATUS_RUNNER_FAILED, "cannot get random bytes");
	clock_gettime(CLOCK_REALTIME, &start.now);
	channel_send(MSG_START, 0, &start, sizeof(start));
}

static void command_started(void)
{
	take_terminal();
	started = true;
	start_thread(pass_input);
}

static void pass_output(const struct message *message)
{
	int fd = message->header.value == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO;

	writing = true;
	if (!write_all(fd, message->bytes, message->header.length)) {
		if (errno != EPIPE) {
			lock_and_restore_terminal();
			err(STATUS_RUNNER_FAILED, "cannot write the command's output");
		}
		channel_send(MSG_OUTPUT_CLOSED, fd, NULL, 0);
	}
	silent_ticks = 0;
	writing = false;
}

static void handle(const struct message *message)
{
	switch (message->header.type) {
	case MSG_STARTED:
		command_started();
		break;
	case MSG_INPUT_TAKEN:
		sem_post(&input_taken);
		break;
	case MSG_OUTPUT:
		pass_output(message);
		break;
	case MSG_STOPPED:
		command_stopped = true;
		break;
	case MSG_EXIT:
		finish(message->header.value);
	case MSG_FAILED:
		warnx("%.*s", message->header.length, message->bytes);
		give_up(STATUS_RUNNER_FAILED, "the guest gave up");
	default:
		break;
	}
}

static void take_over_signals(void)
{
	static const int passed[] = { SIGHUP,  SIGINT,	 SIGQUIT, SIGTERM, SIGUSR1,
				      SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT };

	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(passed) / sizeof(passed[0]); i++) {
		struct sigaction action;

		/* What nohup ignores stays ignored. */
		if (!sigaction(passed[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals, passed[i]);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
}

int main(int argc, char **argv)
{
	static struct message message;
	const char *commands, *job;
	bool booted = false;

	program_invocation_short_name = "ferry-run";
	if (argc < 6)
		errx(STATUS_RUNNER_FAILED, "the relay lacks arguments");
	boot_ticks = strtol(argv[1], NULL, 10) * TICKS_PER_SECOND;
	commands = argv[2];
	job = argv[3];
	run_ticks = strtol(argv[4], NULL, 10) * TICKS_PER_SECOND;

	/* A closed standard stream must not become one of our own files. */
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			err(STATUS_RUNNER_FAILED, "cannot open /dev/null");
	sem_init(&input_taken, 0, 0);
	take_over_signals();
	qemu_start(argv + 5);
	start_thread(supervise);

	while (channel_receive(&message)) {
		silent_ticks = 0;
		if (!booted) {
			booted = true;
			qemu_booted(commands);
			if (*job)
				send_job(job);
		}
		handle(&message);
	}
	if (qemu_wait() && booted && !*job)
		return 0;
	give_up(STATUS_RUNNER_FAILED, qemu_kernel_complained() ?
					      "the guest's kernel crashed; its log is above" :
					      "the guest stopped before the command ended");
}
