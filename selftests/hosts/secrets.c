// SPDX-License-Identifier: GPL-2.0-only
/* Only a rank that knows the job's secret gets in, and the secret never travels. */
#include <harness.h>

#include "calls.h"
#include "lan.h"
#include "process.h"

#define SECRET_DIGITS 32
/* Half a secret is too much already. */
#define PART_DIGITS 16

static const char *token_of(const HcclRootInfo *root_info)
{
	const char *token = strchr(root_info->internal, ':');

	MUST(token && strspn(token + 1, "0123456789abcdef") >= SECRET_DIGITS);
	return token + 1;
}

/* It looks for the digits, and for the bytes that they stand for. */
static bool has_part_of(const struct recording *recording, const char *secret)
{
	for (size_t start = 0; start + PART_DIGITS <= SECRET_DIGITS; start += 2) {
		char digits[PART_DIGITS + 1] = "";
		uint64_t number, swapped;

		memcpy(digits, secret + start, PART_DIGITS);
		number = strtoull(digits, NULL, 16);
		swapped = __builtin_bswap64(number);
		if (memmem(recording->data, recording->bytes, digits, PART_DIGITS) ||
		    memmem(recording->data, recording->bytes, &number, sizeof(number)) ||
		    memmem(recording->data, recording->bytes, &swapped, sizeof(swapped)))
			return true;
	}
	return false;
}

/* The launcher does send the secret, which shows that it would be found. */
static void must_keep_secret(struct rank *rank, HcclResult (*join)(struct rank *rank),
			     const char *secret)
{
	struct recording job, launcher;
	int recorder = start_recording();
	char copy[SECRET_DIGITS];

	memcpy(copy, secret, sizeof(copy));
	meet(rank);
	share(rank, 0, copy, sizeof(copy));
	OK(join(rank));
	check_ring(ON(rank));
	cross_the_wire(rank);
	stop_recording(rank, recorder, &job, &launcher);
	MUST(job.bytes > RING_BYTES);
	MUST(has_part_of(&launcher, secret));
	MUST(!has_part_of(&job, secret));
}

TEST_RANKS(the_token_is_not_sent, .hosts = "01", .no_comm = true)
{
	must_keep_secret(rank, join_by_root_info, token_of(rank->root_info));
}

TEST_RANKS(the_name_of_the_job_is_not_sent, .hosts = "01", .no_root_info = true)
{
	const char *name = getenv("FERRY_JOB");

	MUST(name && strlen(name) >= SECRET_DIGITS);
	must_keep_secret(rank, join_by_table, name);
}

/* The job's third rank pretends to be the second of a communicator of two. */
static HcclResult join_pair_by_table(struct rank *rank)
{
	const char *const addresses[] = { host_address(0), host_address(1) };

	OK(aclrtSetDevice(!!rank->id));
	return join_servers(rank, !!rank->id, 2, addresses);
}

static HcclResult join_pair_by_root_info(struct rank *rank)
{
	HcclRootInfo root_info = *rank->root_info;
	size_t last = token_of(&root_info) - root_info.internal + SECRET_DIGITS - 1;

	if (rank->id == 2)
		root_info.internal[last] = root_info.internal[last] == '0' ? '1' : '0';
	return HcclCommInitRootInfo(2, &root_info, !!rank->id, &rank->comm);
}

static void must_keep_out(struct rank *rank, HcclResult (*join)(struct rank *rank))
{
	struct joiner *root = rank->id == 0 ? begin_join(rank, join) : NULL;

	if (root)
		await_open_ports();
	meet(rank);
	if (rank->id == 2) {
		OK(setenv("HCCL_CONNECT_TIMEOUT", "2", 1));
		MUST(join(rank) != HCCL_SUCCESS);
	}
	meet(rank);
	if (rank->id == 2)
		return;
	OK(root ? finish_join(root) : join(rank));
	check_ring(ON(rank));
}

static void keep_out_other_job(struct rank *rank)
{
	must_keep_out(rank, join_pair_by_table);
}

TEST(another_job_does_not_get_in)
{
	setenv_for_rank(2, "FERRY_JOB", "another job");
	EXPECT_TRUE(RUN(keep_out_other_job, .hosts = "011", .no_root_info = true));
}

TEST_RANKS(another_token_does_not_get_in, .hosts = "011", .no_comm = true)
{
	must_keep_out(rank, join_pair_by_root_info);
}

TEST_HARNESS_MAIN
