/* SPDX-License-Identifier: MIT */
/*
 * The one channel between the relay, on the host, and the guest's init: messages over a virtio
 * serial port. Both ends are built together and have the same byte order. The two ends of ferry-on
 * talk in such messages too.
 */
#ifndef CHANNEL_H
#define CHANNEL_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>

#define STATUS_TIMEOUT 124
#define STATUS_RUNNER_FAILED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
/* After a timeout: how long the report on waits may take, and then the command, to end itself. */
#define REPORT_SECONDS 10
#define TERMINATE_SECONDS 3
#define MESSAGE_MAX 32000
#define MAX_HOSTS 8

enum message_type {
	/* To the guest */
	MSG_JOB, /* a piece of the job: "key=value" strings, each ended by a zero byte */
	MSG_START, /* struct start */
	MSG_INPUT, /* bytes, or none for the end; the next waits for MSG_INPUT_TAKEN */
	MSG_SIGNAL, /* value: the signal */
	MSG_TIMEOUT,
	MSG_RESIZE, /* struct winsize */
	MSG_OUTPUT_CLOSED, /* value: the descriptor that nobody reads any more */
	MSG_TIME, /* struct timespec */
	MSG_PROCEED, /* value: the stage that all hosts have reached */
	/* To the host */
	MSG_ALIVE,
	MSG_STARTED,
	MSG_INPUT_TAKEN,
	MSG_OUTPUT, /* value: the descriptor; bytes */
	MSG_STOPPED,
	MSG_EXIT, /* value: the wait status */
	MSG_FAILED, /* why the command could not be started */
	MSG_ASK_TIME,
	MSG_REACHED, /* value: the stage */
	/* From one guest to another. value: the call; bytes, or none to hang up */
	MSG_CALL,
	MSG_TO_CALLEE,
	MSG_TO_CALLER,
	/* Within a call: the next MSG_OUTPUT waits for this. */
	MSG_OUTPUT_TAKEN,
};

/* Where the hosts of a cluster wait for each other. */
enum stage {
	STAGE_PREPARED,
	STAGE_REPORTED,
	STAGE_EXITED,
	STAGES
};

/* The number of a call tells the relay between which hosts it runs. */
#define CALL(serial, caller, callee) (((serial)*MAX_HOSTS + (caller)) * MAX_HOSTS + (callee))
#define CALLER(call) ((unsigned int)(call) / MAX_HOSTS % MAX_HOSTS)
#define CALLEE(call) ((unsigned int)(call) % MAX_HOSTS)

/* What only the relay knows about the caller. */
struct start {
	struct timespec now;
	uint8_t seed[32];
	bool is_terminal[3];
	bool outputs_are_one_file;
	struct termios modes;
	struct winsize window;
};

struct message {
	struct message_header {
		uint16_t type;
		uint16_t length;
		int32_t value;
	} header;
	union {
		char bytes[MESSAGE_MAX];
		struct start start;
		struct winsize window;
		struct timespec time;
	};
};

struct channel {
	int fd;
	pthread_mutex_t send_lock;
};

/* Keeps a closed standard stream from becoming one of our own files. */
void occupy_standard_streams(void);
/* Returns the signals that it has blocked. What nohup ignores is left out, and stays ignored. */
sigset_t block_signals(const int *numbers, size_t count);
bool write_all(int fd, const void *data, size_t length);
/* Any thread may send. A lost peer shows when receiving. */
void message_send(struct channel *to, enum message_type type, int value, const void *data,
		  size_t length);
bool message_receive(const struct channel *from, struct message *message);

/* A program in a guest has only this channel, and these two functions use it. */
extern struct channel channel;
void channel_send(enum message_type type, int value, const void *data, size_t length);
bool channel_receive(struct message *message);

#endif
