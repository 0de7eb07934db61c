// SPDX-License-Identifier: GPL-2.0-only
/*
 * libshim's mailboxes under random programs, kills and garbage. Ranks come early and late, so calls
 * meet, are withdrawn and go to the driver in every mixture. FERRY_SEED sets the seed, and
 * FERRY_KILLS how many kills there are.
 */
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <harness.h>

#include "../hccl/ranks.h"
#include "random.h"

#define MAX_RANKS 4
#define MESSAGES 6
/* The longer runs have too many messages for letters of data. */
#define RUN_ITEMS 100
/* A slot has room for one message, which may be too long for a mailbox, and for a guard after it. */
#define MAX_WORDS 4500
#define SLOT_WORDS (MAX_WORDS + 1)
#define GUARD 0x5afe5afe
#define I32 HCCL_DATA_TYPE_INT32

/* In microseconds. The first is nearly always too short, and the last nearly never. */
static const char *const waits[] = { "1", "50", "20000" };

static __thread struct box {
	uint64_t *own;
	const uint64_t *view;
	size_t words;
} last_box;

/* Stands before the C library's, to map each mailbox once more for the rank that scribbles. */
int ioctl(int fd, unsigned long command, ...)
{
	const struct ferry_mailbox_open *opened;
	va_list arguments;
	long result;

	va_start(arguments, command);
	opened = va_arg(arguments, void *);
	va_end(arguments);
	result = syscall(SYS_ioctl, fd, command, opened);
	if (!result && command == FERRY_IOCTL_MAILBOX_OPEN) {
		off_t offset = (off_t)FERRY_MMAP_OFFSET(opened->out_handle);
		char *view = mmap(NULL, getpagesize() + opened->length, PROT_READ, MAP_SHARED, fd,
				  offset);

		last_box.own = mmap(NULL, opened->length, PROT_WRITE, MAP_SHARED, fd, offset);
		MUST(view != MAP_FAILED && last_box.own != MAP_FAILED);
		last_box.view = (uint64_t *)(view + getpagesize());
		last_box.words = opened->length / sizeof(uint64_t);
	}
	return (int)result;
}

/* One rank's run of a program. All ranks draw the same choices, but for those from @own_random. */
struct run {
	struct rank *rank;
	uint32_t *out, *in; /* Each has a slot for every message. */
	unsigned int own_random;
	uint32_t step;
};

struct message {
	uint32_t from, to, words;
};

static struct run begin(struct rank *rank)
{
	const size_t bytes = sizeof(uint32_t) * MESSAGES * SLOT_WORDS;

	random_state = *(const __u64 *)rank->argument;
	return (struct run){ .rank = rank,
			     .out = (uint32_t *)device_pattern(bytes, 0),
			     .in = (uint32_t *)device_pattern(bytes, 0),
			     .own_random = random_state + rank->id };
}

static uint32_t word(const struct run *run, uint32_t rank, size_t index)
{
	return (run->step * 31 + rank + 1) * 2654435761U + index;
}

static uint32_t any_length(void)
{
	return 1 + below(ONE_OF(2, 2, 20, 20, 300, MAX_WORDS));
}

static void write_slot(const struct run *run, size_t slot, uint32_t words)
{
	uint32_t data[MAX_WORDS];

	for (uint32_t i = 0; i < words; i++)
		data[i] = word(run, run->rank->id, slot * SLOT_WORDS + i);
	upload(run->out + slot * SLOT_WORDS, data, words * sizeof(*data));
}

static void guard(uint32_t *end)
{
	upload(end, &(uint32_t){ GUARD }, sizeof(*end));
}

/* Checks the guard, and tells whether the words before it are @first and what follows in steps. */
static bool has_arrived(const uint32_t *device, uint32_t words, uint32_t first, uint32_t stride)
{
	uint32_t data[SLOT_WORDS], same = 0;

	download(data, device, (words + 1) * sizeof(*data));
	MUST_EQ(GUARD, data[words]);
	while (same < words && data[same] == first + same * stride)
		same++;
	return same == words;
}

static int do_nothing(void *unused)
{
	return 0;
}

/* Makes this rank late, or its stream busy, or neither. */
static void dawdle(struct run *run)
{
	int choice = rand_r(&run->own_random) % 16;

	if (choice == 0)
		usleep(rand_r(&run->own_random) % 300);
	else if (choice == 1)
		OK(ferry_stream_call(run->rank->stream, do_nothing, NULL));
}

static bool succeeds(const struct run *run, HcclResult queued)
{
	OK(queued);
	return aclrtSynchronizeStream(run->rank->stream) == ACL_SUCCESS;
}

/* Returns false if the batch failed. The data of @distrusted may be anything. */
static bool exchange(struct run *run, const struct message *messages, size_t count,
		     uint32_t distrusted)
{
	HcclSendRecvItem items[MESSAGES];
	struct rank *rank = run->rank;
	uint32_t own = 0, part;
	bool one_pair = true;

	for (size_t i = 0; i < count; i++) {
		struct message it = messages[i];

		one_pair &= (1 << it.from | 1 << it.to) ==
			    (1 << messages->from | 1 << messages->to);
		if (it.from == rank->id) {
			write_slot(run, i, it.words);
			items[own++] = (HcclSendRecvItem){ HCCL_SEND, run->out + i * SLOT_WORDS,
							   it.words, I32, it.to };
		} else if (it.to == rank->id) {
			guard(run->in + i * SLOT_WORDS + it.words);
			items[own++] = (HcclSendRecvItem){ HCCL_RECV, run->in + i * SLOT_WORDS,
							   it.words, I32, it.from };
		}
	}
	dawdle(run);
	/* Two ranks may cut one list into batches differently. */
	part = one_pair && rand_r(&run->own_random) % 4 == 0 && distrusted == FERRY_NO_RANK ? 1 :
											      own;
	for (uint32_t i = 0; i < own; i += part)
		OK(HcclBatchSendRecv(items + i, part, rank->comm, rank->stream));
	if (!succeeds(run, HCCL_SUCCESS))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct message it = messages[i];

		if (it.to == rank->id)
			MUST(has_arrived(run->in + i * SLOT_WORDS, it.words,
					 word(run, it.from, i * SLOT_WORDS), 1) ||
			     it.from == distrusted);
	}
	return true;
}

static struct message any_message(uint32_t ranks)
{
	uint32_t from = below(ranks), to = (from + 1 + below(ranks - 1)) % ranks;

	return (struct message){ from, to, any_length() };
}

static bool exchange_any(struct run *run)
{
	struct message messages[MESSAGES];
	size_t count = 1 + below(MESSAGES);

	for (size_t i = 0; i < count; i++)
		messages[i] = any_message(run->rank->size);
	return exchange(run, messages, count, FERRY_NO_RANK);
}

static bool all_reduce(struct run *run)
{
	struct rank *rank = run->rank;
	uint32_t words = any_length(), first = 0;

	write_slot(run, 0, words);
	guard(run->in + words);
	dawdle(run);
	if (!succeeds(run, HcclAllReduce(run->out, run->in, words, I32, HCCL_REDUCE_SUM, rank->comm,
					 rank->stream)))
		return false;
	for (uint32_t id = 0; id < rank->size; id++)
		first += word(run, id, 0);
	MUST(has_arrived(run->in, words, first, rank->size));
	return true;
}

static bool broadcast(struct run *run)
{
	struct rank *rank = run->rank;
	uint32_t words = any_length(), root = below(rank->size);

	write_slot(run, 0, words);
	guard(run->out + words);
	dawdle(run);
	if (!succeeds(run, HcclBroadcast(run->out, words, I32, root, rank->comm, rank->stream)))
		return false;
	MUST(has_arrived(run->out, words, word(run, root, 0), 1));
	return true;
}

/* Every rank sends the next one a run of like messages. Now and then all list them backwards. */
static bool pass_runs(struct run *run)
{
	struct rank *rank = run->rank;
	uint32_t next = (rank->id + 1) % rank->size,
		 previous = (rank->id + rank->size - 1) % rank->size;
	uint32_t count = 4 + below(RUN_ITEMS - 3), words = 1 + below(MAX_WORDS / count);
	bool backwards = one_in(4);
	HcclSendRecvItem items[2 * RUN_ITEMS];

	for (size_t i = 0; i < count; i++) {
		size_t at = (backwards ? count - 1 - i : i) * words;

		items[2 * i] = (HcclSendRecvItem){ HCCL_SEND, run->out + at, words, I32, next };
		items[2 * i + 1] =
			(HcclSendRecvItem){ HCCL_RECV, run->in + at, words, I32, previous };
	}
	write_slot(run, 0, count * words);
	guard(run->in + (size_t)count * words);
	dawdle(run);
	if (!succeeds(run, HcclBatchSendRecv(items, 2 * count, rank->comm, rank->stream)))
		return false;
	MUST(has_arrived(run->in, count * words, word(run, previous, 0), 1));
	return true;
}

/* The ends of a message, or the ranks of a collective, differ. All must fail. */
static void differ(struct run *run)
{
	struct rank *rank = run->rank;
	struct message it = any_message(rank->size);
	bool collective = one_in(2);

	it.words += rank->id == it.to;
	if (collective)
		MUST(!succeeds(run,
			       HcclBroadcast(run->in, it.words, I32, 0, rank->comm, rank->stream)));
	else if (rank->id == it.from)
		MUST(!succeeds(run,
			       HcclSend(run->out, it.words, I32, it.to, rank->comm, rank->stream)));
	else if (rank->id == it.to)
		MUST(!succeeds(run, HcclRecv(run->in, it.words, I32, it.from, rank->comm,
					     rank->stream)));
}

static bool take_step(struct run *run)
{
	static bool (*const steps[])(struct run *) = { all_reduce,   broadcast,	   pass_runs,
						       exchange_any, exchange_any, exchange_any };

	run->step++;
	return steps[below(COUNT_OF(steps))](run);
}

static void run_program(struct rank *rank)
{
	struct run run = begin(rank);

	for (int i = 0; i < 400; i++) {
		MUST(take_step(&run));
		if (one_in(100))
			differ(&run);
	}
	MUST(last_box.own);
}

/* Runs a job from a child, which reads the environment afresh. */
static bool run_with_wait(const char *wait, struct job job)
{
	__u64 seed = random_bits();
	pid_t child = fork();
	int status;

	job.argument = &seed;
	if (!child) {
		setenv("FERRY_MAILBOX", wait, 1);
		_exit(!run_job(&job));
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

LONG_TEST(programs, random, 900)
{
	random_state = setting("FERRY_SEED", 1);
	for (size_t i = 0; i < COUNT_OF(waits); i++) {
		for (uint32_t size = 2; size <= MAX_RANKS; size++) {
			struct job job = { .run = run_program, .size = size, .threads = one_in(3) };

			ASSERT_TRUE(run_with_wait(waits[i], job))
			TH_LOG("%u ranks that wait %s us", size, waits[i]);
		}
	}
}

static void die(int number)
{
	raise(SIGKILL);
}

/* The victim's timer starts once the mailboxes are in use. A survivor ends at its first failure. */
static void run_until_a_death(struct rank *rank)
{
	struct run run = begin(rank);
	uint32_t victim = below(rank->size), fuse = 1 + below(20000);

	for (int i = 0; i < 30; i++)
		MUST(take_step(&run));
	meet(rank);
	if (rank->id == victim) {
		signal(SIGALRM, die);
		ualarm(fuse, 0);
	}
	while (take_step(&run))
		continue;
	SAID(" rank");
}

LONG_TEST(kills, random, 300 + 5 * setting("FERRY_KILLS", 40))
{
	random_state = setting("FERRY_SEED", 1);
	for (__u64 kills = (setting("FERRY_KILLS", 40) + 3) / 4; kills; kills--) {
		struct job job = { .run = run_until_a_death,
				   .size = 2 + below(2),
				   .one_is_killed = true };

		ASSERT_TRUE(run_with_wait(waits[below(COUNT_OF(waits))], job));
	}
}

/* It writes noise, and stamps and digests that mirror the victim's, so that some of it is believed. */
static void *scribble(void *argument)
{
	const struct box *box = argument;

	for (random_state = 1;; usleep(below(100))) {
		size_t half = below(2) * box->words / 2;
		volatile uint64_t *own = box->own + half;
		const volatile uint64_t *victim = box->view + half;

		box->own[below(box->words)] = random_bits();
		own[below(8)] = random_bits();
		for (size_t i = 0; i < 4 && !one_in(8); i++)
			own[i < 2 ? i : 5 - i] = victim[i];
	}
	return NULL;
}

/* Rank 2 scribbles on its mailbox with rank 0, whose messages to and from rank 1 must stay right. */
static void run_beside_garbage(struct rank *rank)
{
	static struct box box;
	struct run run = begin(rank);
	bool talking = true;
	pthread_t thread;

	for (run.step = 0; run.step < 600; run.step++) {
		const struct message sound[] = { { 0, 1, any_length() }, { 1, 0, any_length() } };
		const struct message spoiled[] = { { 0, 2, 1 + below(20) },
						   { 2, 0, 1 + below(20) } };

		if (rank->id == 2 && last_box.own && !box.own) {
			box = last_box;
			OK(pthread_create(&thread, NULL, scribble, &box));
		}
		if (rank->id != 2)
			MUST(exchange(&run, sound, 2, FERRY_NO_RANK));
		if (rank->id != 1 && talking)
			talking = exchange(&run, spoiled, 2, rank->id ? 0 : 2);
		/* Their messages may now pair wrongly, so they go on only until both have noticed. */
		if (!talking && rank->id == 2)
			break;
	}
	MUST(rank->id != 2 || box.own);
}

LONG_TEST(garbage, random, 900)
{
	random_state = setting("FERRY_SEED", 1);
	for (size_t i = 0; i < COUNT_OF(waits); i++)
		ASSERT_TRUE(run_with_wait(waits[i],
					  (struct job){ .run = run_beside_garbage, .size = 3 }));
}

TEST_HARNESS_MAIN
