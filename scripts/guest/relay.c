// SPDX-License-Identifier: MIT
/*
 * Usage: relay [--lan [--each]] BOOT-SECONDS RUN-SECONDS GUEST [--and GUEST]...
 * where GUEST is: MONITOR-COMMANDS JOB-FILE QEMU...
 *
 * Stands in on the host for the command that runs in the guest. When the guest is up, QEMU's
 * monitor gets its commands and the guest its job. With an empty JOB-FILE argument there is no job,
 * and the commands must end QEMU. With --lan the guests are the hosts of a cluster. The command
 * runs on the first, or with --each on all.
 *
 * A thread for each guest passes output on, another reads the input, and the main one minds signals
 * and the clock, so that neither a full pipe nor a silent one can hold up a timeout.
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
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "lan.h"
#include "lines.h"
#include "qemu.h"

/* Time is counted in ticks, so that a suspended or starved host does not count against the guest. */
#define TICKS_PER_SECOND 10L
#define HANG_SECONDS 60
#define KILL_SECONDS (REPORT_SECONDS + TERMINATE_SECONDS + 20)

struct guest {
	const char *commands, *job;
	char **arguments;
	struct qemu qemu;
	struct channel channel;
	atomic_long silent_ticks;
	atomic_bool writing;
	/* How many stages it has reached, counting its exit as one. */
	atomic_int progress;
	atomic_int status;
};

#define for_each_guest(guest) for (struct guest *guest = guests; guest < guests + hosts; guest++)

static struct guest guests[MAX_HOSTS];
static int hosts;
static bool has_lan, on_each;
/* It keeps the news of the command's start from overtaking the order to start on other hosts. */
static pthread_mutex_t stage_lock = PTHREAD_MUTEX_INITIALIZER;
static long boot_ticks, run_ticks;
static sigset_t signals;
static struct start start;
static sem_t input_taken;
static atomic_bool started, timed_out, raw, command_stopped;
/* We have passed on a SIGTSTP, and no SIGCONT since. */
static bool suspending;
/* It guards the terminal's modes. Whichever thread ends the run keeps it, so no other can. */
static pthread_mutex_t terminal_lock = PTHREAD_MUTEX_INITIALIZER;

static int host_of(const struct guest *guest)
{
	return (int)(guest - guests);
}

static void tell_all(enum message_type type, int value, const void *data, size_t length)
{
	for_each_guest(guest)
		message_send(&guest->channel, type, value, data, length);
}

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

static void __attribute__((noreturn))
give_up(const struct guest *guest, int status, const char *reason)
{
	lock_and_restore_terminal();
	if (!started)
		qemu_show_own_log(&guest->qemu);
	qemu_show_kernel_log(&guest->qemu);
	if (has_lan)
		errx(status, "host %d: %s", host_of(guest), reason);
	errx(status, "%s", reason);
}

static void __attribute__((noreturn)) finish(void)
{
	int status = 0;

	for_each_guest(guest) {
		if (qemu_kernel_complained(&guest->qemu))
			give_up(guest, STATUS_RUNNER_FAILED,
				"the guest's kernel reported a fault; its log is above");
		status = status ?: guest->status;
	}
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
			tell_all(MSG_RESIZE, 0, &window, sizeof(window));
	} else if (started) {
		if (number == SIGTSTP || number == SIGCONT)
			suspending = number == SIGTSTP;
		tell_all(MSG_SIGNAL, number, NULL, 0);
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

/* The guest that is furthest behind is the one to blame for a delay. */
static const struct guest *slowest(void)
{
	const struct guest *found = guests;

	for_each_guest(guest)
		if (guest->progress < found->progress)
			found = guest;
	return found;
}

static bool output_is_stuck(void)
{
	for_each_guest(guest)
		if (guest->writing && guest->silent_ticks > TICKS_PER_SECOND)
			return true;
	return false;
}

static void enforce_timeout(long overdue)
{
	if (overdue == 0) {
		timed_out = true;
		tell_all(MSG_TIMEOUT, 0, NULL, 0);
	} else if (overdue > TERMINATE_SECONDS * TICKS_PER_SECOND && output_is_stuck()) {
		/* Nobody reads our output, and the news of the command's end is queued behind it. */
		finish();
	} else if (overdue == KILL_SECONDS * TICKS_PER_SECOND) {
		give_up(slowest(), STATUS_TIMEOUT,
			"timed out, and the command hangs in the guest's kernel");
	}
}

static void __attribute__((noreturn)) supervise(void)
{
	const struct timespec tick = { .tv_nsec = 1000000000 / TICKS_PER_SECOND };
	long booting = 0, running = 0;

	for (;;) {
		int number = sigtimedwait(&signals, NULL, &tick);

		if (number > 0) {
			pass_signal(number);
			continue;
		}
		for_each_guest(guest)
			guest->silent_ticks++;
		if (!started) {
			if (++booting > boot_ticks)
				give_up(slowest(), STATUS_RUNNER_FAILED,
					"the guest did not start in time");
			continue;
		}
		if (atomic_exchange(&command_stopped, false) && (raw || suspending))
			suspend();
		/* A shell's "fg" sends no signal to a job that is running. */
		take_terminal();
		if (run_ticks)
			enforce_timeout(++running - run_ticks);
		for_each_guest(guest)
			if (!guest->writing &&
			    guest->silent_ticks > HANG_SECONDS * TICKS_PER_SECOND)
				give_up(guest, STATUS_RUNNER_FAILED, "the guest hangs");
	}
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
		message_send(&guests->channel, MSG_INPUT, 0, bytes, length);
		sem_wait(&input_taken);
	}
	message_send(&guests->channel, MSG_INPUT, 0, NULL, 0);
	return NULL;
}

static void start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, argument);
	if (errno)
		err(STATUS_RUNNER_FAILED, "cannot start a thread");
}

static bool same_file(int one, int other)
{
	struct stat a, b;

	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void describe_streams(void)
{
	start.outputs_are_one_file = same_file(STDOUT_FILENO, STDERR_FILENO);
	if (tcgetattr(STDOUT_FILENO, &start.modes))
		return;
	/* In raw mode, Ctrl-C would reach only the host that has the input. */
	start.is_terminal[0] = !on_each && same_file(STDIN_FILENO, STDOUT_FILENO) &&
			       !in_background();
	start.is_terminal[1] = true;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &start.window);
}

static void send_job(struct guest *guest)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int fd = open(guest->job, O_RDONLY);
	char bytes[MESSAGE_MAX];
	struct start own;
	ssize_t length;

	if (fd < 0)
		err(STATUS_RUNNER_FAILED, "cannot read the job");
	while ((length = read(fd, bytes, sizeof(bytes))) > 0)
		message_send(&guest->channel, MSG_JOB, 0, bytes, length);
	close(fd);

	pthread_once(&once, describe_streams);
	own = start;
	if (getentropy(own.seed, sizeof(own.seed)))
		err(STATUS_RUNNER_FAILED, "cannot get random bytes");
	clock_gettime(CLOCK_REALTIME, &own.now);
	message_send(&guest->channel, MSG_START, 0, &own, sizeof(own));
}

static void tell_time(struct guest *guest)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	message_send(&guest->channel, MSG_TIME, 0, &now, sizeof(now));
}

static void reach_stage(struct guest *guest, unsigned int stage)
{
	static int arrivals[STAGES];

	pthread_mutex_lock(&stage_lock);
	guest->progress++;
	if (stage < STAGES && ++arrivals[stage] == hosts)
		tell_all(MSG_PROCEED, (int)stage, NULL, 0);
	pthread_mutex_unlock(&stage_lock);
}

static void command_started(struct guest *guest)
{
	pthread_mutex_lock(&stage_lock);
	take_terminal();
	started = true;
	pthread_mutex_unlock(&stage_lock);
	if (guest == guests)
		start_thread(pass_input, NULL);
	else
		message_send(&guest->channel, MSG_INPUT, 0, NULL, 0);
}

/* With no bytes, it writes what has been held back. */
static void pass_output(struct guest *guest, int fd, const char *bytes, size_t length)
{
	bool written;

	guest->writing = true;
	if (on_each && length)
		written = lines_write_whole(host_of(guest), fd, bytes, length);
	else
		written = lines_write(host_of(guest), fd, bytes, length);
	if (!written) {
		if (errno != EPIPE) {
			lock_and_restore_terminal();
			err(STATUS_RUNNER_FAILED, "cannot write the command's output");
		}
		message_send(&guest->channel, MSG_OUTPUT_CLOSED, fd, NULL, 0);
	}
	guest->silent_ticks = 0;
	guest->writing = false;
}

static void flush_output(struct guest *guest)
{
	pass_output(guest, STDOUT_FILENO, NULL, 0);
	pass_output(guest, STDERR_FILENO, NULL, 0);
}

static void guest_exited(struct guest *guest, int status)
{
	static atomic_int exits;

	flush_output(guest);
	guest->status = status;
	guest->progress++;
	if (++exits == hosts)
		finish();
}

static void forward(const struct message *message, unsigned int host)
{
	if (host < (unsigned int)hosts)
		message_send(&guests[host].channel, message->header.type, message->header.value,
			     message->bytes, message->header.length);
}

static void handle(struct guest *guest, const struct message *message)
{
	int value = message->header.value;

	switch (message->header.type) {
	case MSG_ASK_TIME:
		tell_time(guest);
		break;
	case MSG_REACHED:
		reach_stage(guest, value);
		break;
	case MSG_STARTED:
		command_started(guest);
		break;
	case MSG_INPUT_TAKEN:
		sem_post(&input_taken);
		break;
	case MSG_OUTPUT:
		pass_output(guest, value == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO,
			    message->bytes, message->header.length);
		break;
	case MSG_STOPPED:
		command_stopped = true;
		break;
	case MSG_CALL:
	case MSG_TO_CALLEE:
		forward(message, CALLEE(value));
		break;
	case MSG_TO_CALLER:
		forward(message, CALLER(value));
		break;
	case MSG_EXIT:
		guest_exited(guest, value);
		break;
	case MSG_FAILED:
		warnx("%.*s", message->header.length, message->bytes);
		give_up(guest, STATUS_RUNNER_FAILED, "the guest gave up");
	default:
		break;
	}
}

static void *attend(void *argument)
{
	struct guest *guest = argument;
	struct message message;
	bool booted = false, ended_well;

	while (message_receive(&guest->channel, &message)) {
		guest->silent_ticks = 0;
		if (!booted) {
			booted = true;
			qemu_booted(&guest->qemu, guest->commands);
			if (*guest->job)
				send_job(guest);
		}
		handle(guest, &message);
	}
	flush_output(guest);
	ended_well = qemu_wait(&guest->qemu);
	if (ended_well && booted && !*guest->job)
		exit(EXIT_SUCCESS);
	if (!ended_well && started)
		qemu_show_own_log(&guest->qemu);
	give_up(guest, STATUS_RUNNER_FAILED,
		qemu_kernel_complained(&guest->qemu) ?
			"the guest's kernel crashed; its log is above" :
			"the guest stopped before the command ended");
}

static void take_over_signals(void)
{
	static const int passed[] = { SIGHUP,  SIGINT,	 SIGQUIT, SIGTERM, SIGUSR1,
				      SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT };

	signals = block_signals(passed, sizeof(passed) / sizeof(passed[0]));
	signal(SIGPIPE, SIG_IGN);
}

static char *take_argument(char ***next)
{
	if (!**next)
		errx(STATUS_RUNNER_FAILED, "the relay lacks arguments");
	return *(*next)++;
}

static bool take_flag(char ***next, const char *flag)
{
	if (!**next || strcmp(**next, flag) != 0)
		return false;
	/* This ends the list of arguments that comes before the flag. */
	*(*next)++ = NULL;
	return true;
}

static void parse_arguments(char **next)
{
	has_lan = take_flag(&next, "--lan");
	on_each = take_flag(&next, "--each");
	boot_ticks = strtol(take_argument(&next), NULL, 10) * TICKS_PER_SECOND;
	run_ticks = strtol(take_argument(&next), NULL, 10) * TICKS_PER_SECOND;
	do {
		struct guest *guest = &guests[hosts++];

		guest->commands = take_argument(&next);
		guest->job = take_argument(&next);
		guest->arguments = next;
		do
			take_argument(&next);
		while (*next && !take_flag(&next, "--and"));
	} while (*next && hosts < MAX_HOSTS);
}

static void start_guests(void)
{
	if (has_lan)
		lan_lay_wires(hosts);
	for_each_guest(guest) {
		if (has_lan)
			guest->arguments = lan_connect(host_of(guest), guest->arguments);
		guest->channel.fd = qemu_start(&guest->qemu, guest->arguments);
		pthread_mutex_init(&guest->channel.send_lock, NULL);
		if (has_lan)
			lan_hand_over(host_of(guest));
	}
	for_each_guest(guest)
		start_thread(attend, guest);
}

int main(int argc, char **argv)
{
	program_invocation_short_name = "ferry-run";
	parse_arguments(argv + 1);
	occupy_standard_streams();
	sem_init(&input_taken, 0, 0);
	take_over_signals();
	start_guests();
	supervise();
}
