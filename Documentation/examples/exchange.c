// SPDX-License-Identifier: MIT
/* Two processes swap a megabyte through the native API, and check every byte. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ferry/ferry.h>

#define BYTES (1 << 20)
#define TIMEOUT_MS 60000

/* A call that fails has already printed why. */
static void check(int result)
{
	if (result < 0)
		exit(1);
}

static void run_rank(const char *job, uint32_t rank)
{
	const uint32_t peer = 1 - rank;
	struct ferry_message messages[] = {
		{ FERRY_SEND, peer, NULL, BYTES },
		{ FERRY_RECEIVE, peer, NULL, BYTES },
	};
	ferry_stream_t stream;
	ferry_group_t group;

	check(ferry_alloc(rank, BYTES, &messages[0].address));
	check(ferry_alloc(rank, BYTES, &messages[1].address));
	check(ferry_stream_create(rank, &stream));
	check(ferry_group_open(job, 2, rank, TIMEOUT_MS, &group));

	check(ferry_stream_fill(stream, messages[0].address, 'a' + rank, BYTES));
	check(ferry_group_exchange(group, messages, 2, stream));
	check(ferry_stream_synchronize(stream, TIMEOUT_MS));

	for (size_t i = 0; i < BYTES; i++) {
		if (((uint8_t *)messages[1].address)[i] != 'a' + peer) {
			fprintf(stderr, "rank %u: byte %zu is wrong\n", rank, i);
			exit(1);
		}
	}
	printf("rank %u received %d correct bytes from rank %u\n", rank, BYTES, peer);

	check(ferry_group_close(group));
	check(ferry_stream_destroy(stream));
	check(ferry_free(messages[0].address));
	check(ferry_free(messages[1].address));
}

int main(void)
{
	int status = 0;
	char job[32];
	pid_t child;

	/* Ranks meet by name, so the name must differ from that of the user's other jobs. */
	snprintf(job, sizeof(job), "exchange %d", getpid());
	child = fork();
	if (child < 0) {
		perror("fork");
		return 1;
	}
	run_rank(job, child == 0);
	if (child > 0)
		waitpid(child, &status, 0);
	return status != 0;
}
