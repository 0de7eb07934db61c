/* SPDX-License-Identifier: GPL-2.0-only */
/* A valid use of every ioctl and every opcode, for tests that then spoil one thing about it. */
#ifndef SELFTESTS_SAMPLES_H
#define SELFTESTS_SAMPLES_H

#include "system.h"

/* One object of each kind, in a file of their own, and the memory that arguments point to. */
struct scene {
	int fd, file_fd;
	__u32 from, to, counter, file, rank[2], mailbox;
	struct queue queue;
	/* One HOST has been taken from @busy_port, and another is there to take. */
	__u32 port, busy_port;
	__u64 ticket;
	struct ferry_share_create share;
	__u32 parts[2];
	__s32 pid;
	struct ferry_op op;
	__u8 *memory;
};

#define SCENE_BYTES (4 * PAGE)

static inline void open_scene(struct scene *scene, int file_fd)
{
	int fd = open_device();
	struct queue hosts = new_queue(fd);

	*scene = (struct scene){
		.fd = fd,
		.file_fd = file_fd,
		.from = new_unmapped(fd, SCENE_BYTES),
		.to = new_unmapped(fd, SCENE_BYTES),
		.counter = new_counter(fd),
		.file = register_file(fd, file_fd),
		.rank = { join(fd, 1, 2, 0), join(fd, 1, 2, 1) },
		.queue = new_queue(fd),
		.port = new_port(fd),
		.busy_port = new_port(fd),
		.pid = CALL(fd, info).out_host_pid,
		.op = OP(NOP),
		.memory = map_memory(SCENE_BYTES, MAP_PRIVATE),
	};
	scene->mailbox = CALL(fd, mailbox_open, .handle = scene->rank[0], .peer = FERRY_NO_RANK,
			      .length = PAGE)
				 .out_handle;
	scene->parts[0] = scene->from;
	scene->parts[1] = scene->to;
	scene->share = CALL(fd, share_create, .handle = scene->from, .length = PAGE);
	ASSERT_EQ(0, configure_share(fd, &scene->share, &scene->pid, 1, FERRY_LINK_NONE));
	RUN(scene->queue, OP(NOP, .flags = RECORD));
	SUBMIT(hosts, HOST(scene->busy_port), HOST(scene->busy_port));
	scene->ticket = next_entry(fd, scene->busy_port).ticket;
	munmap((void *)hosts.status, PAGE);
}

static inline void close_scene(struct scene *scene)
{
	munmap(scene->memory, SCENE_BYTES);
	munmap((void *)scene->queue.status, PAGE);
	close(scene->fd);
}

#define SAMPLE(name, ...)                                   \
	case command_##name:                                \
		sample->name = ARGUMENT(name, __VA_ARGS__); \
		break

static inline void sample_argument(const struct scene *scene, unsigned int command,
				   union argument *sample)
{
	__u64 memory = POINTER(scene->memory);
	__u32 queue = scene->queue.handle;

	memset(sample, 0, sizeof(*sample));
	switch (command) {
		SAMPLE(info);
		SAMPLE(destroy, .handle = scene->from);
		SAMPLE(buffer_alloc, .length = 5 * PAGE);
		SAMPLE(buffer_pin, .address = memory, .length = SCENE_BYTES);
		SAMPLE(buffer_join, .parts = POINTER(scene->parts), .count = 2);
		SAMPLE(buffer_copy, .handle = scene->from, .address = memory, .length = 2 * PAGE);
		SAMPLE(buffer_export, .handle = scene->from);
		SAMPLE(counter_create);
		SAMPLE(counter_signal, .handle = scene->counter);
		SAMPLE(counter_wait, .handle = scene->counter);
		SAMPLE(queue_create, .records = 4);
		SAMPLE(queue_submit, .handle = queue, .ops = POINTER(&scene->op), .count = 1);
		SAMPLE(queue_wait, .handle = queue, .position = 1);
		SAMPLE(queue_error, .handle = queue);
		SAMPLE(queue_collect, .handle = queue, .records = memory, .capacity = 1);
		SAMPLE(queue_control, .handle = queue);
		SAMPLE(group_join, .ranks = 2);
		SAMPLE(group_wait, .handle = scene->rank[0], .ranks = memory, .capacity = 2);
		SAMPLE(file_register, .fd = scene->file_fd);
		SAMPLE(share_create, .handle = scene->to, .length = PAGE);
		SAMPLE(share_config, .pids = POINTER(&scene->pid), .count = 1);
		SAMPLE(share_import);
		SAMPLE(peer_access, .flags = FERRY_PEER_ENABLE, .peer = 1);
		SAMPLE(link_config, .link = FERRY_LINK_SIO);
		SAMPLE(stats);
		SAMPLE(list, .kind = FERRY_LIST_SHARES, .entries = memory, .capacity = 4,
		       .entry_size = sizeof(struct ferry_share_entry));
		SAMPLE(device_config, .capacity = GIB);
		SAMPLE(port_create, .eventfd = -1);
		SAMPLE(port_take, .handle = scene->busy_port, .entries = memory, .capacity = 1);
		SAMPLE(port_finish, .handle = scene->busy_port, .ticket = scene->ticket);
		SAMPLE(mailbox_open, .handle = scene->rank[0], .peer = 1, .length = 2 * PAGE);
		SAMPLE(mailbox_withdraw, .handle = scene->mailbox);
	default:
		ASSERT_TRUE(false) TH_LOG("no sample of ioctl %#x", command);
	}
	if (command == FERRY_IOCTL_SHARE_CONFIG)
		memcpy(sample->share_config.key, scene->share.out_key, FERRY_KEY_BYTES);
	if (command == FERRY_IOCTL_SHARE_IMPORT)
		memcpy(sample->share_import.key, scene->share.out_key, FERRY_KEY_BYTES);
}

/* Make a batch that succeeds: the operation, and then its partner or a NOP. */
static inline void sample_batch(const struct scene *scene, int opcode, struct ferry_op batch[2])
{
	struct ferry_op send = SEND(scene->rank[0], 1, scene->from, PAGE);
	struct ferry_op receive = RECEIVE(scene->rank[1], 0, scene->to, PAGE);
	const struct ferry_op samples[OPCODES][2] = {
		{ OP(NOP) },
		{ COPY(scene->to, scene->from, PAGE) },
		{ FILL(scene->to, 1, PAGE) },
		{ OP(REDUCE, .dst = scene->to, .src = scene->from, .length = PAGE,
		     .mode = FERRY_REDUCE_SUM, .element = FERRY_ELEMENT_U32) },
		{ send, receive },
		{ receive, send },
		{ OP(AGREE, .dst = scene->rank[0]), OP(AGREE, .dst = scene->rank[1]) },
		{ READ(scene->to, scene->file, PAGE) },
		{ WRITE(scene->file, scene->from, PAGE) },
		{ ADD(scene->counter, 1) },
		{ WAIT(scene->counter, 1), ADD(scene->counter, 1) },
		{ OP(STORE, .dst = scene->to, .value = 1) },
		{ OP(TIMESTAMP, .dst = scene->to) },
		{ HOST(scene->port, .src = scene->from, .length = PAGE) },
	};

	memcpy(batch, samples[opcode], sizeof(samples[opcode]));
	ASSERT_EQ(opcode, batch[0].opcode);
}

/* Play the thread that a sample batch with this opcode waits for, if it waits for one. */
static inline void serve_sample(const struct scene *scene, int opcode)
{
	if (opcode == FERRY_OP_HOST)
		CALL(scene->fd, port_finish, .handle = scene->port,
		     .ticket = next_entry(scene->fd, scene->port).ticket);
}

static inline void run_sample(const struct scene *scene, const struct ferry_op batch[2])
{
	SUBMIT_ARRAY(scene->queue, batch, 2);
	serve_sample(scene, batch->opcode);
	FINISH(scene->queue);
}

#endif
