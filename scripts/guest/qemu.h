/* SPDX-License-Identifier: MIT */
/* A QEMU process of the relay, and what it and the guest's kernel print. */
#ifndef QEMU_H
#define QEMU_H

#include <stdbool.h>
#include <sys/types.h>

struct qemu {
	pid_t pid;
	int monitor, own_log, monitor_log, kernel_log;
};

/*
 * Start it, with the channel as its descriptor 3 and the console log as 4, and return our end of
 * the channel. It dies with the calling thread.
 */
int qemu_start(struct qemu *qemu, char **arguments);
/* The guest is up: forget the messages of its boot, and give the monitor these commands. */
void qemu_booted(const struct qemu *qemu, const char *commands);
/* Wait for QEMU to end, and say whether it did so without error. */
bool qemu_wait(const struct qemu *qemu);
bool qemu_kernel_complained(const struct qemu *qemu);
void qemu_show_kernel_log(const struct qemu *qemu);
void qemu_show_own_log(const struct qemu *qemu);

#endif
