// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fail the first allocation or user copy of a call, then the second, and so on until a run meets
 * none. Each failure must be a clean error that changes nothing. This needs fault injection.
 */
#include "../driver/samples.h"
#include "stress.h"

static int fail_nth_file, stored_file;
static unsigned int injected_faults;

static void prepare_injection(void)
{
	static const char *const knobs[] = {
		"failslab/ignore-gfp-wait",	   "failslab/verbose",
		"fail_page_alloc/ignore-gfp-wait", "fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order",	   "fail_page_alloc/verbose",
		"fail_usercopy/verbose",
	};
	char path[80];

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		snprintf(path, sizeof(path), "/sys/kernel/debug/%s", knobs[i]);
		write_text(path, "0");
	}
	become(USER);
	fail_nth_file = MUST(open("/proc/self/fail-nth", O_RDWR));
	stored_file = new_scratch_file(PAGE, 0);
}

static void arm(unsigned int nth)
{
	char text[16];

	MUST(pwrite(fail_nth_file, text, snprintf(text, sizeof(text), "%u", nth), 0));
}

/* Return whether the fault came before this call, whose own copies may be the ones to fail. */
static bool disarm(void)
{
	char left[16] = "";
	bool came = pread(fail_nth_file, left, sizeof(left) - 1, 0) > 0 && !strcmp(left, "0\n");

	if (pwrite(fail_nth_file, "0", 1, 0) < 0)
		arm(0);
	injected_faults += came;
	return came;
}

/* All that a failed call must leave as it was. */
struct snapshot {
	__u64 objects, pinned_pages, counter, submitted, records, failed, peer_access, next_fd;
};

static struct snapshot take_snapshot(const struct scene *scene)
{
	struct ferry_stats stats = CALL(dev, stats);
	int next_fd = MUST(dup(dev));

	close(next_fd);
	return (struct snapshot){
		stats.out_objects,
		stats.out_pinned_pages,
		read_counter(scene->fd, scene->counter).out_value,
		scene->queue.status->submitted,
		scene->queue.status->records,
		scene->queue.status->failed,
		CALL(scene->fd, peer_access, .peer = 1).out_enabled,
		next_fd,
	};
}

static void check_clean_failure(const char *what, unsigned int nth, int error,
				const struct scene *scene, struct snapshot before)
{
	struct snapshot after = take_snapshot(scene);

	EXPECT_TRUE(error == ENOMEM || error == EFAULT)
	TH_LOG("%s, fault %u: %s", what, nth, strerror(error));
	/* The last scene may have been on its way out. */
	if (after.objects < before.objects)
		after.objects = before.objects;
	for (size_t i = 0; i < sizeof(before) / sizeof(__u64); i++) {
		EXPECT_EQ(((__u64 *)&before)[i], ((__u64 *)&after)[i])
		TH_LOG("%s, fault %u: field %zu of the snapshot has changed", what, nth, i);
	}
}

/* Give the calls that take something a thing to lose. */
static void raise_stakes(struct scene *scene, unsigned int command, union argument *argument)
{
	if (command == command_counter_wait) {
		add_to_counter(scene->fd, scene->counter, 1);
		argument->counter_wait.flags = FERRY_COUNTER_CONSUME;
		argument->counter_wait.value = 1;
	} else if (command == command_queue_error) {
		SUBMIT(scene->queue, WAIT(scene->counter, 1, .timeout_ns = 1));
		EVENTUALLY(scene->queue.status->completed == 2);
	} else if (command == command_share_import) {
		argument->share_import.flags = FERRY_IMPORT_ENABLE_PEER;
		argument->share_import.device = 1;
	}
}

static bool fail_ioctl(const struct ioctl_description *ioctl, unsigned int nth)
{
	union argument argument, original;
	struct snapshot before;
	struct scene scene;
	bool injected;
	int error;

	open_scene(&scene, stored_file);
	sample_argument(&scene, ioctl->command, &original);
	raise_stakes(&scene, ioctl->command, &original);
	argument = original;
	before = take_snapshot(&scene);

	arm(nth);
	error = call(scene.fd, ioctl->command, &argument);
	injected = disarm();

	if (error && injected) {
		check_clean_failure(ioctl->name, nth, error, &scene, before);
		argument = original;
		error = call(scene.fd, ioctl->command, &argument);
	}
	check_errno(HERE, ioctl->name, 0, error);
	if (ioctl->command == command_buffer_export)
		close(argument.buffer_export.out_fd);
	close_scene(&scene);
	return injected;
}

TEST_F_TIMEOUT(ferry, each_ioctl, SLOW_TEST)
{
	prepare_injection();
	for (size_t i = 0; i < ARRAY_SIZE(ioctls); i++) {
		unsigned int nth = 1;

		while (fail_ioctl(&ioctls[i], nth))
			nth++;
		/* Each of them copies its argument at least. */
		EXPECT_GT(nth, 1) TH_LOG("%s", ioctls[i].name);
	}
	TH_LOG("%u faults", injected_faults);
}

/* The sample comes @copies times, so that a long batch is made too. */
static bool fail_batch(int opcode, __u32 copies, unsigned int nth)
{
	static struct ferry_op ops[256];
	struct ferry_queue_error failure;
	struct snapshot before;
	struct scene scene;
	char what[32];
	bool injected;
	int error;

	open_scene(&scene, stored_file);
	for (size_t i = 0; i < copies; i++) {
		sample_batch(&scene, opcode, ops + 2 * i);
		ops[2 * i].flags = STEP | (i < 32 ? RECORD : 0);
	}
	snprintf(what, sizeof(what), "opcode %d", opcode);
	before = take_snapshot(&scene);

	arm(nth);
	error = TRY(scene.fd, queue_submit, .handle = scene.queue.handle, .ops = POINTER(ops),
		    .count = 2 * copies);
	injected = disarm();

	if (error)
		check_clean_failure(what, nth, error, &scene, before);
	else
		serve_sample(&scene, opcode);
	EVENTUALLY(scene.queue.status->completed == scene.queue.status->submitted);
	failure = CALL(scene.fd, queue_error, .handle = scene.queue.handle);
	/* Only a file system allocates once a batch is queued. */
	if (opcode != FERRY_OP_READ && opcode != FERRY_OP_WRITE)
		check_errno(HERE, what, 0, (int)failure.out_error);
	run_sample(&scene, ops);
	close_scene(&scene);
	return injected;
}

TEST_F_TIMEOUT(ferry, each_kind_of_batch, SLOW_TEST)
{
	unsigned int nth;

	prepare_injection();
	for (int opcode = 0; opcode < OPCODES; opcode++) {
		for (nth = 1; fail_batch(opcode, 1, nth);)
			nth++;
		EXPECT_GT(nth, 2);
	}
	for (nth = 1; fail_batch(FERRY_OP_SEND, 128, nth);)
		nth++;
	TH_LOG("%u faults", injected_faults);
}

/* The first submit of a process starts its worker, which takes many allocations. */
static bool fail_first_submit(unsigned int nth)
{
	pid_t child = spawn();

	if (!child) {
		struct queue queue = new_queue(open_device());
		__u32 buffer = new_unmapped(queue.fd, 2 * MIB);
		bool injected;
		int error;

		fail_nth_file = MUST(open("/proc/self/fail-nth", O_RDWR));
		arm(nth);
		error = TRY(queue.fd, queue_submit, .handle = queue.handle, .count = 1,
			    .ops = POINTER(&FILL(buffer, 1, 1)));
		injected = disarm();
		ASSERT_TRUE(!error || error == ENOMEM || error == EFAULT || error == EAGAIN);
		ASSERT_EQ(!error, queue.status->submitted);
		SUBMIT(queue, FILL(buffer, 1, 2 * MIB));
		EVENTUALLY(queue.status->completed == queue.status->submitted);
		_exit(injected ? KSFT_XFAIL : KSFT_PASS);
	}
	return WEXITSTATUS(exit_status(child)) == KSFT_XFAIL;
}

TEST_F_TIMEOUT(ferry, first_submit, SLOW_TEST)
{
	unsigned int nth = 1;

	prepare_injection();
	while (fail_first_submit(nth))
		nth++;
	EXPECT_GT(nth, 6);
}

/* Return whether the import's first byte could be read through a new mapping. */
static bool open_import_and_map(const struct ferry_share_create *share)
{
	struct ferry_share_import request = ARGUMENT(share_import);
	int fd = open(device_path, O_RDWR);
	volatile __u8 *bytes = MAP_FAILED;
	bool right;

	memcpy(request.key, share->out_key, FERRY_KEY_BYTES);
	if (!call(fd, FERRY_IOCTL_SHARE_IMPORT, &request))
		bytes = try_map(fd, request.out_handle, 4 * PAGE, PROT_READ);
	close(fd);
	if (bytes == MAP_FAILED)
		return false;
	right = bytes[0] == pattern_byte(0, 0);
	munmap((void *)bytes, 4 * PAGE);
	return right;
}

TEST_F_TIMEOUT(ferry, open_map_and_release, SLOW_TEST)
{
	prepare_injection();
	for (__u32 flags = 0; flags <= FERRY_SHARE_REVOCABLE; flags++) {
		struct ferry_share_create share =
			share_openly(dev, new_pattern(dev, 4 * PAGE, 0).handle, 4 * PAGE, flags);
		unsigned int nth = 0;
		bool worked;

		do {
			arm(++nth);
			worked = open_import_and_map(&share);
		} while (disarm());
		EXPECT_TRUE(worked);
	}
	TH_LOG("%u faults", injected_faults);
}

TEST_HARNESS_MAIN
