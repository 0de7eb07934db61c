// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ferry/uapi.h>

#include "ioctls.h"

__thread unsigned int ioctls;
__thread unsigned int ops_submitted;
_Atomic unsigned int copies_submitted;
static __thread unsigned long awaited_command;
static __thread int awaited_error;

void intercept_ioctl(unsigned long command, int error)
{
	awaited_command = command;
	awaited_error = error;
}

bool ioctl_was_intercepted(void)
{
	return !awaited_command;
}

static void count_ops(const struct ferry_queue_submit *submit)
{
	const struct ferry_op *ops = (const void *)(uintptr_t)submit->ops;

	ops_submitted += submit->count;
	for (uint32_t i = 0; i < submit->count; i++)
		copies_submitted += ops[i].opcode == FERRY_OP_COPY;
}

/* Stands before the C library's. */
int ioctl(int fd, unsigned long command, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, command);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	ioctls++;
	if (command == FERRY_IOCTL_QUEUE_SUBMIT)
		count_ops(argument);
	if (command == awaited_command) {
		awaited_command = 0;
		if (awaited_error) {
			errno = awaited_error;
			return -1;
		}
	}
	return (int)syscall(SYS_ioctl, fd, command, argument);
}
