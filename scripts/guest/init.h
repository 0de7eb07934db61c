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
unsigned long job_number(const char *key);

/* system.c */
void system_boot(void);
void system_prepare(const struct start *start);
void system_flush_shares(void);
void make_folders(const char *path);
void write_file(const char *path, const char *text);

/* network.c */
void network_start(void);
/* The first makes way for the LAN's card, and so comes before the search for devices. */
void network_drop_dummy(void);
void network_join_lan(void);
void network_take_name(const char *name);

/* session.c: as fork(), for a process that has @streams and is the foreground job of a session. */
pid_t session_fork(const int streams[3]);

/* command.c */
void command_start(const struct start *start);
void command_handle(const struct message *message);
/* In a child of init: take the caller's place, and run a program. */
void execute_as_caller(char **arguments) __attribute__((noreturn));

/* cluster.c */
bool in_cluster(void);
/* Makes this guest a host of the cluster, and returns when all are. Only for the main thread. */
void cluster_join(void);
/* Returns when every host has reached @stage. Not for the main thread, which brings that news. */
void cluster_meet(enum stage stage);
void cluster_proceed(enum stage stage);

/* calls.c */
void calls_start(void);
void calls_handle(const struct message *message);
/* From now on, no call starts a process. */
void calls_stop(void);

#endif
