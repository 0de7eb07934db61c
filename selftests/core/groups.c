// SPDX-License-Identifier: GPL-2.0-only
/* Messages between processes, and what one exchange costs the library. */
#include "helpers.h"

#include <malloc.h>
#include <signal.h>
#include <sys/syscall.h>

#define LENGTH 5000

static unsigned int ioctls, allocations;

/* These two stand in front of the C library's, for libshim too. */
int ioctl(int fd, unsigned long command, void *args);
int ioctl(int fd, unsigned long command, void *args)
{
	ioctls++;
	return (int)syscall(SYS_ioctl, fd, command, args);
}

/* A sanitizer has to keep malloc() for itself, and offers a hook instead. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
void __sanitizer_malloc_hook(const volatile void *memory, size_t size)
{
	allocations++;
}
#else
void *malloc(size_t size)
{
	allocations++;
	return memalign(16, size);
}
#endif

struct rank {
	ferry_group_t group;
	ferry_stream_t stream;
	char *out, *in;
	pid_t child; /* zero in rank 1 */
	uint32_t peer;
};

/* Forks, and returns in both processes. */
static int start_pair(struct rank *self)
{
	char name[32];

	snprintf(name, sizeof(name), "pair %d", getpid());
	self->child = fork();
	self->peer = !!self->child;
	return ferry_group_open(name, 2, !self->peer, -1, &self->group)		   ?:
		       ferry_stream_create(FERRY_DEVICE_HOST, &self->stream)	   ?:
		       ferry_alloc(FERRY_DEVICE_HOST, LENGTH, (void **)&self->out) ?:
		       ferry_alloc(FERRY_DEVICE_HOST, LENGTH, (void **)&self->in);
}

static int exchange(struct rank *self, size_t send_length, size_t receive_length)
{
	struct ferry_message messages[] = {
		{ FERRY_SEND, self->peer, self->out, send_length },
		{ FERRY_RECEIVE, self->peer, self->in, receive_length },
	};

	return ferry_group_exchange(self->group, messages, 2, self->stream) ?:
		       ferry_stream_synchronize(self->stream, -1);
}

TEST(messages_for_one_peer_pair_in_order)
{
	struct ferry_message messages[2 * LENGTH / 10];
	struct rank self;
	bool right;

	ASSERT_EQ(0, start_pair(&self));
	pattern_fill(self.out, LENGTH, self.peer);
	for (size_t i = 0; i < LENGTH / 10; i++) {
		messages[2 * i] =
			(struct ferry_message){ FERRY_SEND, self.peer, self.out + 10 * i, 10 };
		messages[2 * i + 1] =
			(struct ferry_message){ FERRY_RECEIVE, self.peer, self.in + 10 * i, 10 };
	}
	right = !ferry_group_exchange(self.group, messages, ARRAY_SIZE(messages), self.stream) &&
		!ferry_stream_synchronize(self.stream, -1) &&
		pattern_holds(self.in, LENGTH, !self.peer);
	if (!self.child)
		_exit(!right);
	EXPECT_TRUE(right);
	EXPECT_EQ(0, child_status(self.child));
}

TEST(exchange_takes_two_ioctls_and_no_allocation)
{
	unsigned int ioctls_before, allocations_before;
	struct rank self;

	/* This counts the cost in the driver, with no aid on. */
	unsetenv("FERRY_SCHEDULE");
	unsetenv("FERRY_TRACE");
	setenv("FERRY_MAILBOX", "0", 1);
	ASSERT_EQ(0, start_pair(&self));
	ASSERT_EQ(0, exchange(&self, 8, 8));
	ioctls_before = ioctls;
	allocations_before = allocations;
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, exchange(&self, 8, 8));
	if (!self.child)
		_exit(0);
	EXPECT_GE(ioctls - ioctls_before, 100);
	EXPECT_LE(ioctls - ioctls_before, 200);
	EXPECT_EQ(allocations_before, allocations);

	ioctls_before = ioctls;
	EXPECT_EQ(0, ferry_stream_synchronize(self.stream, -1));
	EXPECT_EQ(ioctls_before, ioctls);
	EXPECT_EQ(0, child_status(self.child));
}

TEST(mismatch_gives_both_lengths)
{
	struct rank self;

	ASSERT_EQ(0, start_pair(&self));
	if (!self.child)
		_exit(exchange(&self, 32, 8) != -EMSGSIZE);
	EXPECT_REFUSED(
		EMSGSIZE, exchange(&self, 8, 64),
		"ferry_group_exchange item 1: rank 0 receives 64 bytes from rank 1, which sends 32 bytes");
	EXPECT_EQ(0, child_status(self.child));
}

TEST(death_of_a_peer_is_an_error)
{
	struct rank self;

	ASSERT_EQ(0, start_pair(&self));
	if (!self.child)
		raise(SIGKILL);
	EXPECT_REFUSED(EPIPE, exchange(&self, 8, 8), "rank 1 has left the group or died");
	EXPECT_EQ(128 + SIGKILL, child_status(self.child));
}

TEST(bad_groups_and_messages_are_refused)
{
	struct ferry_message messages[2] = { { FERRY_SEND, 0, NULL, 0 },
					     { FERRY_RECEIVE, 1, NULL, 0 } };
	char name[FERRY_TOKEN_BYTES + 1] = { 0 };
	ferry_stream_t stream;
	ferry_group_t group;

	memset(name, 'x', FERRY_TOKEN_BYTES);
	EXPECT_REFUSED(EINVAL, ferry_group_open(name, 1, 0, -1, &group), "longer than 63");
	EXPECT_REFUSED(EINVAL, ferry_group_open("g", 2, 2, -1, &group), "no rank 2 among 2");
	EXPECT_REFUSED(ETIME, ferry_group_open("g", 2, 0, 1, &group),
		       "rank 1 of \"g\" did not come");
	ASSERT_EQ(0, ferry_group_open(name + 1, 1, 0, -1, &group));
	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	EXPECT_REFUSED(EINVAL, ferry_group_exchange(group, messages, 2, stream),
		       "item 1: there is no rank 1");
	messages[1] = (struct ferry_message){ FERRY_RECEIVE, 0, name, 1 };
	EXPECT_REFUSED(EFAULT, ferry_group_exchange(group, messages, 2, stream), "item 1");
	messages[1] = (struct ferry_message){ FERRY_SEND + FERRY_RECEIVE + 1, 0, NULL, 0 };
	EXPECT_REFUSED(EINVAL, ferry_group_exchange(group, messages, 2, stream), "not a direction");
	EXPECT_REFUSED(EINVAL, ferry_group_exchange(group, NULL, 1, stream), "messages");
	EXPECT_EQ(-EBADF, ferry_group_exchange(group, messages, 1, group));
	EXPECT_REFUSED(EINVAL, ferry_group_open("g", UINT32_MAX, 0, -1, &group), "at most");
	EXPECT_EQ(1, ferry_stream_query(stream));
	EXPECT_EQ(0, ferry_group_close(group));
	EXPECT_EQ(-EBADF, ferry_group_close(group));
}

TEST_HARNESS_MAIN
