/* SPDX-License-Identifier: MIT */
/*
 * What the two ends of ferry-on say. The caller sends MSG_JOB, with "directory=", "variable=" and
 * "argument=" entries, and MSG_START. Then MSG_SIGNAL goes one way and MSG_OUTPUT the other, until
 * the server sends MSG_EXIT.
 */
#ifndef FERRY_ON_H
#define FERRY_ON_H

/* Runs one command for the caller that is on standard input. */
int serve(void);

#endif
