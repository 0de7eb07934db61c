/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the ioctls that the library makes on this thread, and stands in for a driver at a limit. */
#ifndef SELFTESTS_HCOMM_IOCTLS_H
#define SELFTESTS_HCOMM_IOCTLS_H

#include <stdbool.h>

extern __thread unsigned int ioctls;
extern __thread unsigned int ops_submitted;
/* The COPY operations that any thread of the process has offered to the driver. */
extern _Atomic unsigned int copies_submitted;

/* The next ioctl with @command fails with the errno @error, or with zero is only noted. */
void intercept_ioctl(unsigned long command, int error);
bool ioctl_was_intercepted(void);

#endif
