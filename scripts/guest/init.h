/* SPDX-License-Identifier: MIT */
#ifndef INIT_H
#define INIT_H

#include <sys/types.h>

#include "channel.h"

/* Report to the host, or to the console before there is a channel, and stop. */
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void start_thread(void *(*function)(void *), void *argument);

/* The job's values for a key, in order and ended by NULL; or its first, which must exist. */
char **job_values(const char *key);
const char *job_value(const char *key);

/* system.c */
void system_boot(void);
void system_prepare(const struct start *start);
void system_flush_shares(void);

/* network.c */
void network_start(void);
void network_take_name(const char *name);

/* session.c: as fork(), for a process that has @streams and is the foreground job of a session. */
pid_t session_fork(const int streams[3]);

/* command.c */
void command_start(const struct start *start);
void command_handle(const struct message *message);

#endif
