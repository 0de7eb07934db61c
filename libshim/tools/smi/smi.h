/* SPDX-License-Identifier: MIT */
/*
 * What the files of ferry-smi share. The state is gathered into one JSON value, which is then
 * printed either as it is or as tables, so the two outputs cannot disagree.
 */
#ifndef FERRY_SMI_H
#define FERRY_SMI_H

#include <jansson.h>

/*
 * Returns the driver's state as --json prints it, or NULL with the cause set. The caller owns
 * the reference.
 */
json_t *smi_snapshot(void);

/*
 * Returns a row for each device, which names its link to each device. This needs no driver. The
 * caller owns the reference.
 */
json_t *smi_topology(void);

/* Prints a result of smi_topology() to stdout, as a table. */
void smi_print_topology(const json_t *topology);

/* Prints a result of smi_snapshot() to stdout, as tables. */
void smi_print_snapshot(const json_t *snapshot);

/*
 * Merges trace files into @output, or to stdout if that is NULL. Returns 0, or a negative errno
 * with the cause set. A bad input leaves @output untouched.
 */
int smi_merge_traces(char *const *paths, int count, const char *output);

#endif
