/* SPDX-License-Identifier: MIT */
/*
 * Writes what several hosts print to our descriptors 1 and 2, so that no line has text of two.
 * Each host has one thread that calls these. They return false, with errno set, if a write fails.
 */
#ifndef LINES_H
#define LINES_H

#include <stdbool.h>
#include <stddef.h>

/* Writes at once what has been held back of this host, and then @bytes. */
bool lines_write(int host, int fd, const char *bytes, size_t length);
/* The same, but it holds back a last line that has not ended. */
bool lines_write_whole(int host, int fd, const char *bytes, size_t length);

#endif
