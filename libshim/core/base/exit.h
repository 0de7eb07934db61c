/* SPDX-License-Identifier: MIT */
/* The exit status of a process with faults that no call could return, or that it may ignore. */
#ifndef SHIM_CORE_BASE_EXIT_H
#define SHIM_CORE_BASE_EXIT_H

/* Makes the process exit with 66, as ThreadSanitizer does, if it would have exited with 0. */
void shim_spoil_exit(void);

#endif
