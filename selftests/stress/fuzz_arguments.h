/* SPDX-License-Identifier: GPL-2.0-only */
/* The fuzzer's random arguments of ioctls. */
#ifndef SELFTESTS_FUZZ_ARGUMENTS_H
#define SELFTESTS_FUZZ_ARGUMENTS_H

#include "fuzz_batch.h"

static __u64 any_deadline(void)
{
	return one_in(2) ? 0 : now_ns() + below(MILLISECOND / 2);
}

static __u32 any_device(void)
{
	return ONE_OF(0, 0, 1, 2, FERRY_DEVICE_HOST);
}

static __u64 any_address(__u64 length)
{
	return POINTER(one_in(4) ? window : memory) + any_offset(MAX_BYTES, length);
}

static __u64 any_buffer_length(void)
{
	return ONE_OF(PAGE, PAGE, 4 * PAGE, 16 * PAGE, 1 + below(16 * PAGE),
		      one_in(4) ? ONE_OF(MAX_BYTES / 3, MAX_BYTES) : 2 * PAGE);
}

static void make_share_argument(struct open_file *file, unsigned int command, union argument *to)
{
	struct object *buffer = any_object(file, BUFFER);
	struct key *key = &common->keys[below(KEYS)];
	__u64 length = one_in(2) ? buffer->extent : any_length(buffer->extent);
	__u32 flags = below(16) | (one_in(4) ? 0 : FERRY_SHARE_ANY_PROCESS);

	if (command == command_share_import) {
		to->share_import = ARGUMENT(share_import, .device = any_device(),
					    .flags = key->is_counter | below(2) << 1);
		memcpy(to->share_import.key, key->bytes, FERRY_KEY_BYTES);
	} else if (command == command_share_config) {
		memcpy(batch, common->pids, sizeof(common->pids));
		to->share_config = ARGUMENT(share_config, .flags = one_in(4),
					    .pids = POINTER(batch), .count = below(PROCESSES + 1),
					    .link = any_link());
		/* Only its creator may configure a share. */
		memcpy(to->share_config.key, one_in(2) ? file->last_key : key->bytes,
		       FERRY_KEY_BYTES);
	} else if (one_in(3)) {
		to->share_create = ARGUMENT(share_create, .flags = flags & ~FERRY_SHARE_REVOCABLE,
					    .handle = any_object(file, COUNTER)->handle);
	} else {
		to->share_create = ARGUMENT(share_create, .flags = flags, .handle = buffer->handle,
					    .length = length,
					    .offset = any_offset(buffer->extent, length));
	}
}

static __u32 make_parts(struct open_file *file)
{
	__u32 count = 1 + below(3);

	for (__u32 i = 0; i < count; i++)
		((__u32 *)batch)[i] = any_object(file, BUFFER)->handle;
	return count;
}

#define MAKE(name, ...)                                 \
	case command_##name:                            \
		to->name = ARGUMENT(name, __VA_ARGS__); \
		break

static void make_argument(struct open_file *file, const struct object *queue,
			  const struct object *port, unsigned int command, union argument *to)
{
	struct object *buffer = any_object(file, BUFFER);
	__u64 length = any_length(buffer->extent), new_length = any_buffer_length();
	__u32 counter = any_object(file, COUNTER)->handle, ranks = ONE_OF(1, 2, 2, 2, 3);

	switch (command) {
		MAKE(info);
		MAKE(destroy, .handle = any_object(file, below(KINDS))->handle);
		MAKE(buffer_alloc, .length = new_length, .device = any_device());
		MAKE(buffer_pin, .flags = one_in(6), .address = any_address(new_length),
		     .length = new_length);
		MAKE(buffer_join, .parts = POINTER(batch), .count = make_parts(file));
		MAKE(buffer_copy, .flags = below(2), .handle = buffer->handle, .link = any_link(),
		     .offset = any_offset(buffer->extent, length), .address = any_address(length),
		     .length = length);
		MAKE(buffer_export, .handle = buffer->handle);
		MAKE(counter_create, .value = below(2));
		MAKE(counter_signal, .handle = counter, .mode = below(2), .value = below(4),
		     .status = one_in(8));
		MAKE(counter_wait, .flags = below(4), .handle = counter, .mode = below(4),
		     .value = below(4), .deadline_ns = any_deadline());
		MAKE(queue_create, .records = ONE_OF(0, 4, 64, 64, 64, 256), .label = below(9));
		MAKE(queue_submit, .handle = queue->handle, .ops = POINTER(batch),
		     .count = make_batch(file));
		MAKE(queue_wait, .handle = queue->handle, .position = queue->extent,
		     .deadline_ns = any_deadline());
		MAKE(queue_error, .handle = queue->handle);
		MAKE(queue_collect, .handle = queue->handle, .minimum = below(3),
		     .records = POINTER(batch), .capacity = 2 + below(MAX_BATCH),
		     .deadline_ns = any_deadline());
		MAKE(queue_control, .handle = queue->handle, .action = ONE_OF(0, 0, 0, 1, 2, 2, 2));
		MAKE(group_join, .token = { ranks }, .ranks = ranks, .rank = below(ranks),
		     .flags = one_in(8));
		MAKE(group_wait, .handle = any_object(file, MEMBER)->handle, .capacity = below(5),
		     .ranks = any_address(PAGE), .deadline_ns = any_deadline());
		MAKE(file_register, .fd = stored_files[below(ARRAY_SIZE(stored_files))]);
		MAKE(peer_access, .flags = below(3), .device = below(3), .peer = below(3));
		MAKE(link_config, .flags = one_in(6), .link = below(FERRY_LINKS),
		     .bytes_per_second = ONE_OF(0, 0, 0, 0, 100 * MIB, GIB, one_in(4)));
		MAKE(stats);
		MAKE(list, .kind = below(3), .entry_size = ONE_OF(24, 48, 120, 1 + below(200)),
		     .entries = any_address(4 * PAGE), .capacity = below(32),
		     .flags = one_in(2) ? 0 : below(4));
		MAKE(device_config, .device = below(3), .machine = below(2),
		     .capacity = ONE_OF(0, 0, 64 * MIB, 64 * MIB, 4 * MIB));
		MAKE(port_create, .eventfd = one_in(2) ? -1 : event_file);
		MAKE(port_take, .handle = port->handle, .entries = POINTER(batch),
		     .capacity = 1 + below(MAX_BATCH), .deadline_ns = any_deadline());
		MAKE(port_finish, .flags = one_in(4), .handle = port->handle,
		     .ticket = port->extent - one_in(4), .error = one_in(4) ? below(EHWPOISON) : 0);
		MAKE(mailbox_open, .handle = any_object(file, MEMBER)->handle, .lane = one_in(4),
		     .peer = ONE_OF(0, 1, 2, FERRY_NO_RANK),
		     .length = ONE_OF(1, 1, 1, 1, 3) * PAGE);
		MAKE(mailbox_withdraw, .handle = any_object(file, MAILBOX)->handle,
		     .meeting = below(8));
	default:
		make_share_argument(file, command, to);
	}
}

static void mutate_argument(const struct ioctl_description *ioctl, union argument *argument)
{
	union argument before = *argument;

	mutate(argument, ioctl->size);
	/* A pointer may be spoiled only so far that it points nowhere. */
	for (size_t i = 0; i < ioctl->size; i += sizeof(__u64)) {
		__u64 old, new;

		memcpy(&old, before.bytes + i, sizeof(old));
		memcpy(&new, argument->bytes + i, sizeof(new));
		if (new != old && old >> 40 && new >> 40 == old >> 40)
			memset(argument->bytes + i, 0, sizeof(new));
	}
	/* Zeroing gigabytes finds nothing new, and the log must not become a target. */
	if (ioctl->command == command_buffer_alloc && argument->buffer_alloc.length < 16 * GIB)
		argument->buffer_alloc.length %= 4 * MAX_BYTES;
	if (ioctl->command == command_file_register && argument->file_register.fd >= 0 &&
	    argument->file_register.fd < stored_files[0])
		argument->file_register.fd = -1;
}

#endif
