// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: checker RELEASED_LIBRARY
 *
 * What FERRY_CHECK costs when it is on, and when it is off. A process reads the variable once, so
 * each side is a team of two ranks, which sleep until they are given work.
 */
#include "bench.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <hccl/hccl.h>

#define PAGE ((size_t)4096)
#define MESSAGES 64
#define COPIES 10000
#define BYTES (MESSAGES * PAGE)
#define SOCKET 100

enum task {
	CLEAR,
	VERIFY,
	WEIGH,
	EXCHANGE,
	COPY,
	CYCLE,
};

struct order {
	enum task task;
	long iterations;
};

struct team {
	int sockets[2];
};

/* The two sides of a row. */
struct match {
	const struct team *teams[2];
	enum task task;
};

static uint32_t rank;
static HcclComm comm;
static aclrtStream streams[2];
static aclrtEvent event;
static char *source, *target, *host;
static int expected;

static void exchange(void)
{
	static HcclSendRecvItem items[2 * MESSAGES];

	for (size_t i = 0; i < 2 * MESSAGES && !items[i].buf; i++)
		items[i] = (HcclSendRecvItem){ i % 2 ? HCCL_RECV : HCCL_SEND,
					       (i % 2 ? target : source) + i / 2 * PAGE, PAGE,
					       HCCL_DATA_TYPE_INT8, !rank };
	BENCH_CHECK(!HcclBatchSendRecv(items, 2 * MESSAGES, comm, streams[0]));
	BENCH_CHECK(!aclrtSynchronizeStream(streams[0]));
	expected = 1 + !rank;
}

static void queue_copy(void *to, const void *from, size_t bytes, aclrtStream stream)
{
	BENCH_CHECK(!aclrtMemcpyAsync(to, bytes, from, bytes, ACL_MEMCPY_DEFAULT, stream));
}

static void copy(void)
{
	for (size_t i = 0; i < COPIES; i++)
		queue_copy(target + i * 256 % BYTES, source + i * 256 % BYTES, 256, streams[0]);
	BENCH_CHECK(!aclrtSynchronizeStream(streams[0]));
	expected = 1 + (int)rank;
}

/* It has two streams, an event and a watch on pinned memory, which all leave state behind. */
static void cycle(void)
{
	queue_copy(target, source, 64, streams[0]);
	BENCH_CHECK(!aclrtRecordEvent(event, streams[0]));
	BENCH_CHECK(!aclrtStreamWaitEvent(streams[1], event));
	queue_copy(host, target, 64, streams[1]);
	BENCH_CHECK(!aclrtSynchronizeStream(streams[1]));
	BENCH_CHECK(host[63] == 1 + (int)rank);
}

static void verify(void)
{
	BENCH_CHECK(!aclrtMemcpy(host, BYTES, target, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
	BENCH_CHECK(!expected || (host[0] == expected && !memcmp(host, host + 1, BYTES - 1)));
}

static void clear(void)
{
	BENCH_CHECK(!aclrtMemset(target, BYTES, 0, BYTES));
	expected = 0;
}

static long resident_kib(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	BENCH_CHECK(file && fgets(line, sizeof(line), file) && !fclose(file));
	return strtol(strchr(line, ' '), NULL, 10) * getpagesize() / 1024;
}

static void serve(void)
{
	static void (*const tasks[])(void) = { [CLEAR] = clear,
					       [VERIFY] = verify,
					       [EXCHANGE] = exchange,
					       [COPY] = copy,
					       [CYCLE] = cycle };
	struct order order;
	HcclRootInfo root;

	BENCH_CHECK(read(SOCKET, &rank, sizeof(rank)) > 0);
	bench_pin((int)rank);
	BENCH_CHECK(!aclrtSetDevice((int)rank));
	if (rank == 0)
		BENCH_CHECK(!HcclGetRootInfo(&root) && write(SOCKET, &root, sizeof(root)) > 0);
	else
		BENCH_CHECK(read(SOCKET, &root, sizeof(root)) > 0);
	BENCH_CHECK(!HcclCommInitRootInfo(2, &root, rank, &comm));
	BENCH_CHECK(!aclrtCreateStream(&streams[0]) && !aclrtCreateStream(&streams[1]));
	BENCH_CHECK(!aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
	BENCH_CHECK(!aclrtMalloc((void **)&source, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
	BENCH_CHECK(!aclrtMalloc((void **)&target, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
	BENCH_CHECK(!aclrtMallocHost((void **)&host, BYTES));
	BENCH_CHECK(!aclrtMemset(source, BYTES, 1 + (int)rank, BYTES));
	while (read(SOCKET, &order, sizeof(order)) > 0) {
		long answer = order.task == WEIGH ? resident_kib() : 0;

		for (long i = 0; i < order.iterations; i++)
			tasks[order.task]();
		BENCH_CHECK(write(SOCKET, &answer, sizeof(answer)) > 0);
	}
}

/* The team's processes get @variable, as NAME=VALUE. */
static struct team hire(char *variable)
{
	struct team team;
	HcclRootInfo root;

	for (uint32_t id = 0; id < 2; id++) {
		int ends[2];

		BENCH_CHECK(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
		if (!fork()) {
			dup2(ends[1], SOCKET);
			putenv(variable);
			BENCH_CHECK(!execl("/proc/self/exe", "checker", NULL));
		}
		close(ends[1]);
		team.sockets[id] = ends[0];
		BENCH_CHECK(write(ends[0], &id, sizeof(id)) > 0);
	}
	/* A team makes its own root info, since the released library cannot read today's. */
	BENCH_CHECK(read(team.sockets[0], &root, sizeof(root)) > 0 &&
		    write(team.sockets[1], &root, sizeof(root)) > 0);
	return team;
}

/* Returns rank 0's answer. Rank 1 rests while rank 0 works alone. */
static long command(const struct team *team, enum task task, long iterations)
{
	const struct order order = { task, iterations };
	int ranks = task >= COPY ? 1 : 2;
	long answer = 0;

	for (int id = 0; id < ranks; id++)
		BENCH_CHECK(write(team->sockets[id], &order, sizeof(order)) > 0);
	while (ranks--)
		BENCH_CHECK(read(team->sockets[ranks], &answer, sizeof(answer)) > 0);
	return answer;
}

static void run_first(void *context, long iterations)
{
	const struct match *match = context;

	command(match->teams[0], match->task, iterations);
}

static void run_second(void *context, long iterations)
{
	const struct match *match = context;

	command(match->teams[1], match->task, iterations);
}

static void verify_and_clear(void *context)
{
	const struct match *match = context;

	for (int side = 0; side < 2; side++) {
		command(match->teams[side], VERIFY, 1);
		command(match->teams[side], CLEAR, 1);
	}
}

static void compare(const char *state, const struct team *team, const char *peer_name,
		    const struct team *peer, double limit)
{
	for (enum task task = EXCHANGE; task <= COPY; task++) {
		char work[96];

		snprintf(work, sizeof(work), "%s, checker %s",
			 task == COPY ? "10,000 queued copies" : "Exchange 64 x 4 KiB", state);
		bench_compare(&(struct bench){ work,
					       peer_name,
					       { NULL, run_first, verify_and_clear },
					       { NULL, run_second, verify_and_clear },
					       &(struct match){ { team, peer }, task },
					       .iterations = task == COPY ? 1 : 100,
					       .must = limit,
					       .cost = true });
	}
}

static void weigh(const struct team *team)
{
	double early, late;

	command(team, CYCLE, 10000);
	early = (double)command(team, WEIGH, 0);
	command(team, CYCLE, 990000);
	late = (double)command(team, WEIGH, 0);
	bench_print(&(struct bench_row){ "Memory after a million checked iterations",
					 "after 10,000", "KiB", late, early, late / early, 1.01, 0,
					 true });
}

int main(int argc, char **argv)
{
	struct team teams[3];
	char *preload;
	int status;

	if (argc < 2) {
		serve();
		return 0;
	}
	BENCH_CHECK(!access(argv[1], R_OK));
	BENCH_CHECK(asprintf(&preload, "LD_PRELOAD=%s", argv[1]) > 0);
	teams[0] = hire(preload);
	teams[1] = hire("FERRY_CHECK=0");
	teams[2] = hire("FERRY_CHECK=1");
	compare("off", &teams[1], "the last release", &teams[0], 1.1);
	compare("on", &teams[2], "off", &teams[1], 3);
	weigh(&teams[2]);
	for (int i = 0; i < 6; i++) {
		close(teams[i / 2].sockets[i % 2]);
		BENCH_CHECK(wait(&status) > 0 && !status);
	}
	return 0;
}
