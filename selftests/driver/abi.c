// SPDX-License-Identifier: GPL-2.0-only
/* The conventions that hold for every ioctl and every opcode. */
#include "samples.h"

#include <stddef.h>

#define UNKNOWN_HANDLE 0x7fff0000

typedef void spoil_argument(const struct scene *scene, const struct ioctl_description *ioctl,
			    union argument *argument);

static void expect(int error, const struct scene *scene, const struct ioctl_description *ioctl,
		   void *argument)
{
	check_errno(HERE, ioctl->name, error, call(scene->fd, ioctl->command, argument));
}

/* The unspoiled argument must work afterwards, or the refusal would prove nothing. */
static void with_each_ioctl(spoil_argument *spoil)
{
	int file = new_scratch_file(PAGE, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ioctls); i++) {
		union argument argument;
		struct scene scene;

		open_scene(&scene, file);
		sample_argument(&scene, ioctls[i].command, &argument);
		spoil(&scene, &ioctls[i], &argument);
		sample_argument(&scene, ioctls[i].command, &argument);
		/* A longer struct with a zero tail is as good as the exact one. */
		argument.size += 16;
		argument.bytes[argument.size] = 0xee;
		expect(0, &scene, &ioctls[i], &argument);
		ASSERT_TRUE(is_filled(argument.bytes + ioctls[i].size, 16, 0));
		ASSERT_EQ(0xee, argument.bytes[ioctls[i].size + 16]);
		close_scene(&scene);
	}
}

static void spoil_size(const struct scene *scene, const struct ioctl_description *ioctl,
		       union argument *argument)
{
	const __u32 short_sizes[] = { 0, 4, ioctl->size - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(short_sizes); i++) {
		argument->size = short_sizes[i];
		expect(EINVAL, scene, ioctl, argument);
	}
	argument->size = ioctl->size + 16;
	argument->bytes[ioctl->size + 15] = 1;
	expect(E2BIG, scene, ioctl, argument);
	argument->size = UINT32_MAX;
	expect(E2BIG, scene, ioctl, argument);
	expect(EFAULT, scene, ioctl, NULL);
}

TEST_F(ferry, struct_sizes)
{
	with_each_ioctl(spoil_size);
}

#define RESERVED(name) [_IOC_NR(command_##name)] = offsetof(struct ferry_##name, reserved)

static void spoil_flags_and_reserved(const struct scene *scene,
				     const struct ioctl_description *ioctl,
				     union argument *argument)
{
	static const size_t reserved_offsets[ARRAY_SIZE(ioctls)] = {
		RESERVED(destroy),	  RESERVED(buffer_pin),	  RESERVED(counter_create),
		RESERVED(counter_signal), RESERVED(counter_wait), RESERVED(queue_submit),
		RESERVED(queue_wait),	  RESERVED(group_join),	  RESERVED(share_create),
		RESERVED(peer_access),	  RESERVED(link_config),  RESERVED(device_config),
		RESERVED(port_take),	  RESERVED(port_finish),  RESERVED(mailbox_open),
	};
	static const int known_flags[ARRAY_SIZE(ioctls)] = {
		[_IOC_NR(command_buffer_pin)] = 1,   [_IOC_NR(command_buffer_copy)] = 1,
		[_IOC_NR(command_counter_wait)] = 2, [_IOC_NR(command_share_create)] = 4,
		[_IOC_NR(command_share_import)] = 2, [_IOC_NR(command_peer_access)] = 2,
		[_IOC_NR(command_link_config)] = 1,  [_IOC_NR(command_group_join)] = 1,
		[_IOC_NR(command_list)] = 2,	     [_IOC_NR(command_share_config)] = 1,
		[_IOC_NR(command_port_finish)] = 1,
	};
	size_t reserved = reserved_offsets[_IOC_NR(ioctl->command)];

	for (int bit = known_flags[_IOC_NR(ioctl->command)]; bit < 32; bit++) {
		argument->flags ^= 1U << bit;
		expect(EOPNOTSUPP, scene, ioctl, argument);
		argument->flags ^= 1U << bit;
	}
	if (reserved) {
		argument->bytes[reserved + 3] = 0x80;
		expect(EINVAL, scene, ioctl, argument);
	}
}

TEST_F(ferry, unknown_flags_and_reserved_fields)
{
	with_each_ioctl(spoil_flags_and_reserved);
}

static void spoil_handle(const struct scene *scene, const struct ioctl_description *ioctl,
			 union argument *argument)
{
	__u32 handle = argument->handle;

	if (handle != scene->from && handle != scene->to && handle != scene->counter &&
	    handle != scene->queue.handle && handle != scene->rank[0] &&
	    handle != scene->busy_port && handle != scene->mailbox)
		return;
	/* These have another field in that place, which may hold the same number. */
	if (ioctl->command == command_file_register || ioctl->command == command_link_config ||
	    ioctl->command == command_list)
		return;
	argument->handle = 0;
	expect(ENOENT, scene, ioctl, argument);
	argument->handle = UNKNOWN_HANDLE;
	expect(ENOENT, scene, ioctl, argument);
	argument->handle = scene->file;
	if (ioctl->command != command_destroy)
		expect(ENOENT, scene, ioctl, argument);
}

TEST_F(ferry, unknown_handles_and_wrong_kinds)
{
	with_each_ioctl(spoil_handle);
}

#ifdef __x86_64__
/* The 32-bit entry, which a 64-bit program can take too. */
static int call_as_32_bit(int fd, unsigned int command, void *argument)
{
	int result = 54;

	asm volatile("int $0x80"
		     : "+a"(result)
		     : "b"(fd), "c"(command), "d"(argument)
		     : "memory", "r8", "r9", "r10", "r11");
	return -result;
}

TEST_F(ferry, caller_with_32_bits)
{
	union argument *argument = map_memory(PAGE, MAP_PRIVATE | MAP_32BIT);
	int file = new_scratch_file(PAGE, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ioctls); i++) {
		struct scene scene;

		open_scene(&scene, file);
		scene.memory = map_memory(SCENE_BYTES, MAP_PRIVATE | MAP_32BIT);
		sample_argument(&scene, ioctls[i].command, argument);
		check_errno(HERE, ioctls[i].name, 0,
			    call_as_32_bit(scene.fd, ioctls[i].command, argument));
		close_scene(&scene);
	}
}

/* Returns the address, or a negative errno. The sixth argument goes in the frame's register. */
static int map_as_32_bit(int fd, __u32 page)
{
	int result = 192;

	asm volatile("xchg %%rbp, %q[page]; int $0x80; xchg %%rbp, %q[page]"
		     : "+a"(result), [page] "+r"(page)
		     : "b"(0), "c"(PAGE), "d"(PROT_READ), "S"(MAP_SHARED), "D"(fd)
		     : "memory", "r8", "r9", "r10", "r11");
	return result;
}

/* A 32-bit offset in pages reaches FERRY_MMAP_OFFSET() of only the first 4,095 handles. */
TEST_F(ferry, caller_with_32_bits_maps_a_high_handle)
{
	struct buffer buffer;
	__u32 address;

	while (new_counter(dev) < 4096)
		continue;
	buffer = new_pattern(dev, PAGE, 3);
	address = map_as_32_bit(dev, FERRY_MMAP_PAGE(buffer.handle));
	ASSERT_LT(address, (__u32)-PAGE);
	EXPECT_TRUE(has_pattern((__u8 *)(uintptr_t)address, PAGE, 3));
	EXPECT_EQ(-EINVAL, map_as_32_bit(dev, FERRY_MMAP_PAGE(buffer.handle + 1)));
}
#endif

TEST_F(ferry, unknown_commands)
{
	struct ferry_info info = ARGUMENT(info);

	EXPECT_EQ(ENOTTY, call(dev, _IO(FERRY_IOCTL_TYPE, ARRAY_SIZE(ioctls)), &info));
	EXPECT_EQ(ENOTTY, call(dev, _IO(FERRY_IOCTL_TYPE, 0xff), &info));
	EXPECT_EQ(ENOTTY, call(dev, _IO(FERRY_IOCTL_TYPE - 1, 0), &info));
	EXPECT_EQ(ENOTTY, call(dev, _IOWR(FERRY_IOCTL_TYPE, 0, struct ferry_info), &info));
}

TEST_F(ferry, info)
{
	struct ferry_info info = CALL(dev, info);

	EXPECT_EQ(FERRY_ABI_VERSION, info.out_abi_version);
	EXPECT_EQ(FERRY_FEATURE_FILES | FERRY_FEATURE_DMABUF | FERRY_FEATURE_SHARES |
			  FERRY_FEATURE_REDUCE | FERRY_FEATURE_APPEND | FERRY_FEATURE_TYPED_WORDS |
			  FERRY_FEATURE_HOST | FERRY_FEATURE_PRIVATE_GROUPS |
			  FERRY_FEATURE_DEVICE_MEMORY | FERRY_FEATURE_MMAP_PAGE |
			  FERRY_FEATURE_UNUSED_SHARES | FERRY_FEATURE_MAILBOXES |
			  FERRY_FEATURE_COPY_PIECES,
		  info.out_features);
	EXPECT_EQ(getpid(), info.out_host_pid);
	EXPECT_GE(info.out_max_queued_ops, 1 << 20);
	EXPECT_GT(info.out_max_buffer_bytes, 4 * GIB);
	EXPECT_GT(info.out_memory_available, 0);
	EXPECT_LT(info.out_memory_available, info.out_memory_total);
	EXPECT_LE(info.out_memory_total, read_number("/proc/meminfo", "MemTotal:") * KIB);
}

TEST_F(ferry, node_is_private)
{
	struct stat node;

	MUST(stat(device_path, &node));
	EXPECT_EQ(S_IFCHR | 0600, node.st_mode);
}

TEST_F(ferry, handles_belong_to_the_file_and_are_not_reused)
{
	__u32 first = new_counter(dev);

	ASSERT_NE(0, first);
	REFUSED(ENOENT, open_device(), destroy, .handle = first);
	CALL(dup(dev), destroy, .handle = first);
	REFUSED(ENOENT, dev, destroy, .handle = first);
	for (int i = 0; i < 1000; i++) {
		__u32 later = new_counter(dev);

		ASSERT_NE(first, later);
		DESTROY(dev, later);
	}
}

TEST_F(ferry, refused_reply_leaves_no_object)
{
	struct ferry_counter_create *argument = map_memory(PAGE, MAP_PRIVATE);

	*argument = ARGUMENT(counter_create);
	MUST(mprotect(argument, PAGE, PROT_READ));
	EXPECT_EQ(EFAULT, call(open_device(), FERRY_IOCTL_COUNTER_CREATE, argument));
	EVENTUALLY(CALL(dev, stats).out_objects <= self->before.out_objects);
}

#define BIT(NAME) (1U << FERRY_OP_##NAME)
#define MESSAGES (BIT(SEND) | BIT(RECEIVE))
#define FILE_IO (BIT(READ) | BIT(WRITE))
#define TRANSFERS (BIT(COPY) | BIT(FILL) | BIT(REDUCE) | MESSAGES | FILE_IO | BIT(HOST))
#define WITH_DST (~(BIT(NOP) | BIT(WAIT)))
#define WITH_SRC ((TRANSFERS & ~BIT(FILL)) | BIT(WAIT))
#define WITH_MODE (BIT(REDUCE) | BIT(RECEIVE) | FILE_IO | BIT(SIGNAL) | BIT(WAIT) | BIT(HOST))
#define FIELD(name, users)                                    \
	{                                                     \
#name, offsetof(struct ferry_op, name), users \
	}

/* The header's table of operations, by column. */
static const struct {
	const char *name;
	size_t offset;
	unsigned int users;
} op_fields[] = {
	FIELD(link, TRANSFERS),
	FIELD(mode, WITH_MODE),
	/* WAIT and STORE take only two elements, and the one that is tried is neither. */
	FIELD(element, BIT(REDUCE) | BIT(RECEIVE)),
	FIELD(lane, MESSAGES),
	FIELD(reserved, 0),
	FIELD(timeout_ns, MESSAGES | BIT(AGREE) | BIT(WAIT) | BIT(HOST)),
	FIELD(dst, WITH_DST),
	FIELD(src, WITH_SRC),
	FIELD(dst_offset, (TRANSFERS & ~BIT(HOST)) | BIT(STORE) | BIT(TIMESTAMP)),
	/* WAIT uses it only for a word, and the sample waits on a counter. */
	FIELD(src_offset, (WITH_SRC & ~BIT(WAIT)) | BIT(AGREE)),
	FIELD(length, TRANSFERS | BIT(AGREE)),
	FIELD(value, BIT(COPY) | BIT(FILL) | MESSAGES | BIT(AGREE) | BIT(SIGNAL) | BIT(WAIT) |
			     BIT(STORE) | BIT(HOST)),
};

static void expect_refusal(int error, const struct scene *scene, struct ferry_op op,
			   const char *fault)
{
	char where[64];

	snprintf(where, sizeof(where), "opcode %d with a bad %s", op.opcode, fault);
	ASSERT_EQ(1, submit(where, error, scene->queue, OPS(OP(NOP), op)).out_index);
}

#define SPOILED(error, field, bad)                             \
	do {                                                   \
		struct ferry_op spoiled = op;                  \
                                                               \
		spoiled.field = (bad);                         \
		expect_refusal(error, scene, spoiled, #field); \
	} while (0)

static void spoil_unused_fields(const struct scene *scene, struct ferry_op op)
{
	for (size_t i = 0; i < ARRAY_SIZE(op_fields); i++) {
		struct ferry_op spoiled = op;

		((__u8 *)&spoiled)[op_fields[i].offset] = 1;
		if (!(op_fields[i].users & 1U << op.opcode))
			expect_refusal(EINVAL, scene, spoiled, op_fields[i].name);
	}
}

static void spoil_used_fields(const struct scene *scene, struct ferry_op op)
{
	unsigned int bit = 1U << op.opcode;

	SPOILED(EOPNOTSUPP, flags, FERRY_OP_NOTICE << 1);
	SPOILED(EOPNOTSUPP, flags, 0x80);
	if (bit & WITH_MODE)
		SPOILED(EOPNOTSUPP, mode, 0x40);
	if (bit & TRANSFERS)
		SPOILED(EINVAL, link, FERRY_LINKS);
	if (bit & MESSAGES)
		SPOILED(EINVAL, lane, FERRY_LANES);
	if (bit & WITH_DST) {
		SPOILED(ENOENT, dst, UNKNOWN_HANDLE);
		SPOILED(ENOENT, dst, scene->share.out_handle);
	}
	if (bit & WITH_SRC) {
		SPOILED(ENOENT, src, UNKNOWN_HANDLE);
		SPOILED(ENOENT, src, scene->share.out_handle);
	}
	if (bit & TRANSFERS)
		SPOILED(ERANGE, length, SCENE_BYTES + 8);
	if (op.dst == scene->to) {
		SPOILED(ERANGE, dst_offset, SCENE_BYTES);
		SPOILED(ERANGE, dst_offset, 4 * GIB);
		SPOILED(EOVERFLOW, dst_offset, -8);
	}
	if (op.src == scene->from) {
		SPOILED(ERANGE, src_offset, SCENE_BYTES);
		SPOILED(EOVERFLOW, src_offset, -8);
	}
}

TEST_F(ferry, fields_of_each_opcode)
{
	struct scene scene;

	open_scene(&scene, new_scratch_file(PAGE, 0));
	for (int opcode = 0; opcode < OPCODES; opcode++) {
		__u64 submitted = scene.queue.status->submitted;
		struct ferry_op batch[2];

		sample_batch(&scene, opcode, batch);
		spoil_unused_fields(&scene, batch[0]);
		spoil_used_fields(&scene, batch[0]);
		ASSERT_EQ(submitted, scene.queue.status->submitted);
		batch[0].flags = STEP | RECORD;
		batch[0].cookie = UINT64_MAX;
		run_sample(&scene, batch);
	}
	expect_refusal(EOPNOTSUPP, &scene, (struct ferry_op){ .opcode = OPCODES }, "opcode");
	expect_refusal(EOPNOTSUPP, &scene, (struct ferry_op){ .opcode = 0xff }, "opcode");
}

TEST_F(ferry, flags_of_other_opcodes)
{
	struct scene scene;

	open_scene(&scene, new_scratch_file(PAGE, 0));
	for (int opcode = 0; opcode < OPCODES; opcode++) {
		for (int flag = FERRY_OP_CONSUME; flag <= FERRY_OP_NOTICE; flag *= 2) {
			unsigned int users = flag == FERRY_OP_NOTICE ? BIT(SIGNAL) | MESSAGES :
								       BIT(WAIT);
			struct ferry_op batch[2];

			sample_batch(&scene, opcode, batch);
			batch[0].flags = flag;
			if (!(users & 1U << opcode))
				expect_refusal(EINVAL, &scene, batch[0], "flag");
		}
	}
}

/* Enough of them to share the slots of any small table. */
TEST_F(ferry, each_of_many_handles_names_its_own_object)
{
	__u32 counters[300];

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		counters[i] = CALL(dev, counter_create, .value = i).out_handle;
	for (size_t i = 0; i < ARRAY_SIZE(counters); i += 3)
		DESTROY(dev, counters[i]);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		if (i % 3) {
			EXPECT_EQ(i, read_counter(dev, counters[i]).out_value);
		} else {
			REFUSED(ENOENT, dev, counter_wait, .handle = counters[i]);
		}
	}
}

TEST_HARNESS_MAIN
