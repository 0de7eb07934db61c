// SPDX-License-Identifier: GPL-2.0-only
/*
 * Random ioctls, mostly valid ones, from several threads of several unprivileged processes, which
 * are killed now and then. The kernel's own checkers judge, and so does the teardown; besides, a
 * cancelled queue must drain, and no error may be one that the header does not name.
 *
 * A run does a fixed amount of work, and FERRY_FUZZ_SECONDS lengthens it. FERRY_SEED sets the seed.
 */
#include "fuzz_arguments.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#define GAP (64 * MIB)
/* Enough for the rarest ioctl and operation to succeed dozens of times, however threads interleave. */
#define LIVES 15
#define STEPS_PER_THREAD 1200

/* A spoiled count can cost the debug kernel a gigabyte's worth of poisoning. */
#define STUCK (2 * PATIENCE)

static atomic_int running_threads;
static atomic_uint highest_port;
static __thread sigjmp_buf after_bad_access;
static __thread volatile bool touching;

static __u64 fuzz_seconds(void)
{
	return setting("FERRY_FUZZ_SECONDS", on_debug_kernel() ? 60 : 0);
}

static void keep(struct open_file *file, enum kind kind, __u32 handle, __u64 extent, __u32 rank)
{
	struct object *slot = any_object(file, kind);
	__u32 replaced;

	for (int i = 0; i < SLOTS; i++)
		if (!file->objects[kind][i].handle)
			slot = &file->objects[kind][i];
	replaced = __atomic_exchange_n(&slot->handle, handle, __ATOMIC_RELAXED);
	slot->extent = extent;
	slot->rank = rank;
	if (replaced)
		TRY(file->fd, destroy, .handle = replaced);
}

static struct object *find(struct open_file *file, __u32 handle)
{
	static __thread struct object unknown;

	for (int kind = 0; kind < KINDS; kind++)
		for (int i = 0; i < SLOTS; i++)
			if (file->objects[kind][i].handle == handle)
				return &file->objects[kind][i];
	return &unknown;
}

static void leave_bad_access(int number)
{
	if (touching)
		siglongjmp(after_bad_access, 1);
	signal(number, SIG_DFL);
}

static void touch_window(void)
{
	touching = true;
	if (!sigsetjmp(after_bad_access, 1))
		((volatile __u8 *)window)[any_offset(any_buffer_length(), 1)] += 1;
	touching = false;
}

static void map_into_window(int fd, off_t offset, size_t length)
{
	int protection = one_in(4) ? PROT_READ : PROT_READ | PROT_WRITE;

	if (length <= MAX_BYTES &&
	    mmap(window, length, protection, MAP_SHARED | MAP_FIXED, fd, offset) != MAP_FAILED)
		touch_window();
}

/* Fills a box with garbage, which the driver reads in a withdrawal, a close and the statistics. */
static void scribble(int fd, __u32 mailbox, __u64 length)
{
	size_t words = length / sizeof(__u64);
	__u64 *box = try_map(fd, mailbox, length, PROT_READ | PROT_WRITE);

	if (box == MAP_FAILED)
		return;
	touching = true;
	/* The handle may have come to name something else, which can be revoked. */
	if (!sigsetjmp(after_bad_access, 1)) {
		for (size_t i = words - sizeof(struct ferry_mailbox_counts) / 8; i < words; i++)
			box[i] = edge_value();
		box[below(2) * words / 2] = one_in(2) ? below(9) : edge_value();
	}
	touching = false;
	munmap(box, length);
}

static void use_mappings(struct open_file *file)
{
	struct object *object = any_object(file, one_in(6) ? ONE_OF(QUEUE, MAILBOX) : BUFFER);
	struct object mailbox = *any_object(file, MAILBOX);
	__u8 *piece = window + below(4) * PAGE;

	scribble(file->fd, mailbox.handle, mailbox.extent);
	if (one_in(2))
		map_into_window(file->fd, (off_t)FERRY_MMAP_OFFSET(object->handle), object->extent);
	else if (one_in(3))
		madvise(piece, one_in(2) ? PAGE : MAX_BYTES, MADV_DONTNEED);
	else if (one_in(3))
		mprotect(piece, PAGE, PROT_READ);
	else
		touch_window();
}

static void remember_share(struct open_file *file, const struct ferry_share_create *share)
{
	struct key *key = &common->keys[below(KEYS)];

	memcpy(key->bytes, share->out_key, FERRY_KEY_BYTES);
	memcpy(file->last_key, share->out_key, FERRY_KEY_BYTES);
	key->is_counter = !share->length;
	keep(file, SHARE, share->out_handle, 0, 0);
}

static void remember_port(struct open_file *file, __u32 handle)
{
	unsigned int seen = 0;

	while (seen < handle && !atomic_compare_exchange_weak(&highest_port, &seen, handle))
		continue;
	keep(file, PORT, handle, 0, 0);
}

static void remember_records(__u32 count)
{
	const struct ferry_record *records = (const struct ferry_record *)batch;

	for (__u32 i = 0; i < count && i < MAX_BATCH; i++) {
		ASSERT_GT(records[i].result, -512);
		ASSERT_LE(records[i].start_ns, records[i].end_ns);
		if (records[i].result >= 0 && records[i].cookie < OPCODES)
			common->op_successes[records[i].cookie]++;
	}
}

/* Most are finished at once, or the queues would seldom get past a HOST. */
static void use_entries(struct open_file *file, const struct ferry_port_take *take)
{
	const struct ferry_port_entry *entries = (const struct ferry_port_entry *)batch;

	for (__u32 i = 0; i < take->out_count && take->entries == POINTER(batch); i++) {
		ASSERT_LE(entries[i].kind, FERRY_PORT_STOP);
		ASSERT_EQ(entries[i].kind == FERRY_PORT_START, !entries[i].error);
		if (entries[i].kind == FERRY_PORT_START && one_in(2))
			find(file, take->handle)->extent = entries[i].ticket;
		else
			TRY(file->fd, port_finish, .handle = take->handle,
			    .ticket = entries[i].ticket);
	}
}

static __u64 joined_length(struct open_file *file, __u32 count)
{
	__u64 length = 0;

	for (__u32 i = 0; i < count; i++)
		length += find(file, ((__u32 *)batch)[i])->extent;
	return length < MAX_BYTES ? length : MAX_BYTES;
}

static void remember(struct open_file *file, unsigned int command, const union argument *done)
{
	switch (command) {
	case command_destroy:
		find(file, done->handle)->handle = 0;
		break;
	case command_buffer_alloc:
		keep(file, BUFFER, done->buffer_alloc.out_handle, done->buffer_alloc.length, 0);
		break;
	case command_buffer_pin:
		keep(file, BUFFER, done->buffer_pin.out_handle, done->buffer_pin.length, 0);
		break;
	case command_buffer_join:
		keep(file, BUFFER, done->buffer_join.out_handle,
		     joined_length(file, done->buffer_join.count), 0);
		break;
	case command_buffer_export:
		map_into_window(done->buffer_export.out_fd, 0, find(file, done->handle)->extent);
		close(done->buffer_export.out_fd);
		break;
	case command_counter_create:
		keep(file, COUNTER, done->counter_create.out_handle, 0, 0);
		break;
	case command_queue_create:
		keep(file, QUEUE, done->queue_create.out_handle, 0, 0);
		break;
	case command_queue_submit:
		find(file, done->handle)->extent = done->queue_submit.out_position;
		break;
	case command_queue_collect:
		remember_records(done->queue_collect.out_count);
		break;
	case command_group_join:
		keep(file, MEMBER, done->group_join.out_handle, done->group_join.ranks,
		     done->group_join.rank);
		break;
	case command_mailbox_open:
		keep(file, MAILBOX, done->mailbox_open.out_handle, done->mailbox_open.length, 0);
		scribble(file->fd, done->mailbox_open.out_handle, done->mailbox_open.length);
		break;
	case command_file_register:
		keep(file, STORED_FILE, done->file_register.out_handle, 0, 0);
		break;
	case command_port_create:
		remember_port(file, done->port_create.out_handle);
		break;
	case command_port_take:
		use_entries(file, &done->port_take);
		break;
	case command_share_create:
		remember_share(file, &done->share_create);
		break;
	case command_share_import:
		keep(file, done->share_import.out_length ? BUFFER : COUNTER,
		     done->share_import.out_handle, done->share_import.out_length, 0);
		break;
	default:
		break;
	}
}

static bool is_documented(int error)
{
	static const int errors[] = {
		0,	    E2BIG,	 EOPNOTSUPP,  EINVAL,  ENOENT,	     EOVERFLOW,
		ERANGE,	    EROFS,	 EKEYREVOKED, ENOLINK, EMFILE,	     ENOMEM,
		ETIME,	    EINTR,	 EFAULT,      EDQUOT,  ENOSPC,	     EPERM,
		EOWNERDEAD, EBUSY,	 EEXIST,      EBADE,   EPIPE,	     EBADF,
		ENOKEY,	    EMEDIUMTYPE, EALREADY,    EACCES,  EHOSTUNREACH,
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (error == errors[i])
			return true;
	return false;
}

static void log_slow_call(const struct ioctl_description *ioctl, const union argument *argument,
			  __u64 duration)
{
	__u64 words[4];

	memcpy(words, argument->bytes, sizeof(words));
	TH_LOG("%s %llx %llx %llx took %llu s", ioctl->name, words[1], words[2], words[3],
	       duration / SECOND);
}

static void try_ioctl(struct open_file *file, unsigned int command, union argument *argument)
{
	const struct ioctl_description *ioctl = &ioctls[_IOC_NR(command)];
	__u64 start;
	int error;

	if (one_in(10))
		mutate_argument(ioctl, argument);
	start = now_ns();
	error = call(file->fd, command, argument);
	if (now_ns() - start > 5 * SECOND)
		log_slow_call(ioctl, argument, now_ns() - start);
	ASSERT_TRUE(is_documented(error)) TH_LOG("%s: %s", ioctl->name, strerror(error));
	common->calls++;
	if (!error) {
		common->successes[_IOC_NR(command)]++;
		remember(file, command, argument);
	}
}

static void fuzz_ioctl(struct open_file *file, unsigned int command)
{
	union argument argument = { .bytes = { 0 } };

	make_argument(file, any_object(file, QUEUE), any_object(file, PORT), command, &argument);
	try_ioctl(file, command, &argument);
}

/* Chance alone seldom takes a HOST through all of its steps, on one queue and one port. */
static void follow_a_host(struct open_file *file)
{
	static const unsigned int steps[] = { command_queue_control, command_queue_submit,
					      command_port_take, command_port_finish,
					      command_queue_collect };
	const struct object *queue = any_object(file, QUEUE), *port = any_object(file, PORT);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		union argument argument = { .bytes = { 0 } };

		make_argument(file, queue, port, steps[i], &argument);
		if (steps[i] == command_queue_submit) {
			batch[0] = HOST(port->handle, .flags = RECORD, .cookie = FERRY_OP_HOST);
			argument.queue_submit.count = 1;
		}
		try_ioctl(file, steps[i], &argument);
	}
}

static void fill_slots(struct open_file *file)
{
	static const unsigned int makers[] = { command_buffer_alloc,  command_counter_create,
					       command_queue_create,  command_group_join,
					       command_file_register, command_port_create,
					       command_mailbox_open };

	for (size_t i = 0; i < SLOTS * ARRAY_SIZE(makers); i++)
		fuzz_ioctl(file, makers[i % ARRAY_SIZE(makers)]);
}

/* The old file is released while other threads may be inside it. */
static void replace_file(struct open_file *file)
{
	int fresh = open_device();

	MUST(dup2(fresh, file->fd));
	close(fresh);
	memset(file->objects, 0, sizeof(file->objects));
	fill_slots(file);
}

static void fuzz_once(void)
{
	struct open_file *file = &files[below(FILES)];

	if (one_in(2000))
		replace_file(file);
	else if (one_in(32))
		use_mappings(file);
	else if (one_in(16))
		follow_a_host(file);
	else if (one_in(3))
		fuzz_ioctl(file, ioctls[below(ARRAY_SIZE(ioctls))].command);
	else
		fuzz_ioctl(file,
			   ONE_OF(command_queue_submit, command_queue_submit, command_queue_submit,
				  command_queue_collect, command_queue_wait, command_queue_control,
				  command_port_take));
}

static void *before_a_gap(size_t length)
{
	__u8 *area =
		mapped(mmap(NULL, length + GAP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	MUST(mprotect(area, length, PROT_READ | PROT_WRITE));
	return area;
}

static void *fuzz_thread(void *seed)
{
	random_state = *(__u64 *)seed;
	memory = before_a_gap(MAX_BYTES);
	window = before_a_gap(MAX_BYTES);
	batch = before_a_gap(PAGE);
	fill_slots(&files[below(FILES)]);
	for (int step = 0; step < STEPS_PER_THREAD; step++)
		fuzz_once();
	running_threads--;
	return NULL;
}

/* A cancel rightly waits for a HOST that has been taken. Racing threads may have lost a handle. */
static void end_ports(struct open_file *file)
{
	for (__u32 handle = highest_port; handle; handle--)
		if (TRY(file->fd, port_take, .handle = handle, .capacity = 1) != ENOENT)
			DESTROY(file->fd, handle);
}

static void check_queues_drain(struct open_file *file)
{
	end_ports(file);
	for (int i = 0; i < SLOTS; i++) {
		struct queue queue = { .fd = file->fd, .handle = file->objects[QUEUE][i].handle };

		if (TRY(queue.fd, queue_control, .handle = queue.handle))
			continue;
		queue.status = mapped(try_map(queue.fd, queue.handle, PAGE, PROT_READ));
		EVENTUALLY(queue.status->completed == queue.status->submitted);
	}
}

static void fuzz_process(void)
{
	__u64 seeds[THREADS], limit = now_ns() + STUCK;
	pthread_t threads[THREADS];

	signal(SIGBUS, leave_bad_access);
	signal(SIGSEGV, leave_bad_access);
	interrupt_every(0);
	for (int i = 0; i < FILES; i++)
		files[i].fd = open_device();
	running_threads = THREADS;
	for (int i = 0; i < THREADS; i++) {
		seeds[i] = random_bits();
		threads[i] = start_thread(fuzz_thread, &seeds[i]);
	}
	/* The signals also end the waits whose deadlines were spoiled. */
	while (running_threads) {
		usleep(10000);
		ASSERT_LT(now_ns(), limit) TH_LOG("a thread is stuck");
		for (int i = 0; i < THREADS; i++)
			pthread_kill(threads[i], SIGALRM);
	}
	for (int i = 0; i < FILES; i++)
		check_queues_drain(&files[i]);
}

static void start_process(int index)
{
	__u64 seed = random_bits();
	pid_t child = spawn();

	if (!child) {
		random_state = seed;
		fuzz_process();
		_exit(0);
	}
	common->pids[index] = child;
}

static void check_everything_succeeded(void)
{
	__u64 rarest = common->calls;

	for (size_t i = 0; i < ARRAY_SIZE(ioctls); i++) {
		EXPECT_TRUE(common->successes[i] > 0) TH_LOG("%s never succeeded", ioctls[i].name);
		rarest = MIN(rarest, common->successes[i]);
	}
	for (int i = 0; i < OPCODES; i++) {
		EXPECT_TRUE(common->op_successes[i] > 0) TH_LOG("opcode %d never succeeded", i);
		rarest = MIN(rarest, common->op_successes[i]);
	}
	TH_LOG("%llu calls; the rarest kind succeeded %llu times", common->calls, rarest);
}

TEST_F_TIMEOUT(ferry, fuzz, fuzz_seconds() + 3ULL * SLOW_TEST)
{
	__u64 end = now_ns() + fuzz_seconds() * SECOND;

	seed_from_environment();
	common = map_memory(sizeof(*common), MAP_SHARED);
	become(USER);
	signal(SIGXFSZ, SIG_IGN);
	stored_files[0] = new_scratch_file(MAX_BYTES, 0);
	stored_files[1] = reopen(stored_files[0], O_RDONLY);
	stored_files[2] = MUST(memfd_create("fuzz", 0));
	event_file = MUST(eventfd(0, 0));

	for (int i = 0; i < PROCESSES; i++)
		start_process(i);
	for (int life = PROCESSES; life < LIVES || now_ns() < end; life++) {
		int i = life % PROCESSES, status;

		if (one_in(3))
			kill(common->pids[i], SIGKILL);
		status = exit_status(common->pids[i]);
		ASSERT_TRUE(!status || status == SIGKILL) TH_LOG("status %#x", status);
		ASSERT_EQ(KSFT_PASS, _metadata->exit_code);
		start_process(i);
	}
	for (int i = 0; i < PROCESSES; i++)
		reap(common->pids[i]);
	check_everything_succeeded();
}

TEST_HARNESS_MAIN
