/* SPDX-License-Identifier: GPL-2.0-only */
/* The ioctls and operations by name, with no opinion on how they should end. */
#ifndef SELFTESTS_CALLS_H
#define SELFTESTS_CALLS_H

#include <errno.h>
#include <ferry/uapi.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <time.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define PAGE ((__u64)getpagesize())
#define MILLISECOND 1000000ULL
#define SECOND (1000 * MILLISECOND)
#define POINTER(address) ((__u64)(uintptr_t)(address))

/* clang-format off */
#define EACH_IOCTL(X)									\
	X(info, INFO) X(destroy, DESTROY) X(buffer_alloc, BUFFER_ALLOC)			\
	X(buffer_pin, BUFFER_PIN) X(buffer_join, BUFFER_JOIN) X(buffer_copy, BUFFER_COPY) \
	X(buffer_export, BUFFER_EXPORT) X(counter_create, COUNTER_CREATE)		\
	X(counter_signal, COUNTER_SIGNAL) X(counter_wait, COUNTER_WAIT)			\
	X(queue_create, QUEUE_CREATE) X(queue_submit, QUEUE_SUBMIT)			\
	X(queue_wait, QUEUE_WAIT) X(queue_error, QUEUE_ERROR)				\
	X(queue_collect, QUEUE_COLLECT) X(queue_control, QUEUE_CONTROL)			\
	X(group_join, GROUP_JOIN) X(group_wait, GROUP_WAIT) X(file_register, FILE_REGISTER) \
	X(share_create, SHARE_CREATE) X(share_config, SHARE_CONFIG)			\
	X(share_import, SHARE_IMPORT) X(peer_access, PEER_ACCESS)			\
	X(link_config, LINK_CONFIG) X(stats, STATS) X(list, LIST)			\
	X(device_config, DEVICE_CONFIG) X(port_create, PORT_CREATE)			\
	X(port_take, PORT_TAKE) X(port_finish, PORT_FINISH)				\
	X(mailbox_open, MAILBOX_OPEN) X(mailbox_withdraw, MAILBOX_WITHDRAW)
/* clang-format on */

#define AS_COMMAND(name, NAME) command_##name = FERRY_IOCTL_##NAME,
#define AS_MEMBER(name, NAME) struct ferry_##name name;
#define AS_DESCRIPTION(name, NAME) { #name, FERRY_IOCTL_##NAME, sizeof(struct ferry_##name) },

enum {
	EACH_IOCTL(AS_COMMAND)
};

union argument {
	struct {
		__u32 size;
		__u32 flags;
		__u32 handle; /* in those that begin with one */
	};
	EACH_IOCTL(AS_MEMBER)
	__u8 bytes[256];
};

static const struct ioctl_description {
	const char *name;
	unsigned int command;
	__u32 size;
} ioctls[] = { EACH_IOCTL(AS_DESCRIPTION) };

#define OPCODES (FERRY_OP_HOST + 1)

/* Returns zero or the errno. */
static inline int call(int fd, unsigned int command, void *argument)
{
	return ioctl(fd, command, argument) ? errno : 0;
}

#define ARGUMENT(name, ...) \
	((struct ferry_##name){ .size = sizeof(struct ferry_##name), __VA_ARGS__ })
#define TRY(fd, name, ...) call(fd, command_##name, &ARGUMENT(name, __VA_ARGS__))

#define STEP FERRY_OP_STEP
#define RECORD FERRY_OP_RECORD
#define OP(NAME, ...) ((struct ferry_op){ .opcode = FERRY_OP_##NAME, __VA_ARGS__ })
#define COPY(to, from, bytes, ...) \
	OP(COPY, .dst = (to), .src = (from), .length = (bytes), __VA_ARGS__)
#define FILL(to, byte, bytes, ...) \
	OP(FILL, .dst = (to), .value = (byte), .length = (bytes), __VA_ARGS__)
#define SEND(group, peer, from, bytes, ...)                                              \
	OP(SEND, .dst = (group), .dst_offset = (peer), .src = (from), .length = (bytes), \
	   __VA_ARGS__)
#define RECEIVE(group, peer, to, bytes, ...)                                              \
	OP(RECEIVE, .src = (group), .src_offset = (peer), .dst = (to), .length = (bytes), \
	   __VA_ARGS__)
#define READ(to, file, bytes, ...) \
	OP(READ, .dst = (to), .src = (file), .length = (bytes), __VA_ARGS__)
#define WRITE(file, from, bytes, ...) \
	OP(WRITE, .dst = (file), .src = (from), .length = (bytes), __VA_ARGS__)
#define ADD(counter, amount, ...) \
	OP(SIGNAL, .dst = (counter), .mode = FERRY_SIGNAL_ADD, .value = (amount), __VA_ARGS__)
#define HOST(port, ...) OP(HOST, .dst = (port), __VA_ARGS__)
#define WAIT(object, awaited, ...) OP(WAIT, .src = (object), .value = (awaited), __VA_ARGS__)

static inline __u64 now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

#endif
