// SPDX-License-Identifier: GPL-2.0-only
/* What ends a wait for a value, a notify or an event, and so what that wait orders. */
#include "scene.h"

#define READS_A_FILL "aclrtMemcpyAsync reads memory that aclrtMemsetAsync writes"
#define UNORDERED "nothing orders the two"
#define WORD sizeof(uint64_t)
#define GEQ ACL_STREAM_WAIT_VALUE_GEQ

static char *new_word(uint64_t value)
{
	char *word = device_pattern(WORD, 0);

	upload(word, &value, WORD);
	return word;
}

/* Of the two stores, only that of @right ends the wait. */
static void wait_in_mode(uint32_t mode, uint64_t operand, uint64_t wrong, uint64_t right)
{
	char *word;

	set_up();
	word = new_word(wrong);
	OK(aclrtValueWrite(word, wrong, 0, one));
	if (!cured)
		OK(aclrtValueWrite(word, right, 0, one));
	ACCEPTED(FILL(a, one));
	if (cured)
		OK(aclrtValueWrite(word, right, 0, one));
	OK(aclrtValueWait(word, operand, mode, two));
	REFUSED(COPY(b, a, two));
	OK(aclrtSynchronizeDevice());
}

FINDS(equal_value_stored_too_early, READS_A_FILL)
{
	wait_in_mode(ACL_STREAM_WAIT_VALUE_EQ, 5, 6, 5);
}

FINDS(bit_set_too_early, READS_A_FILL)
{
	wait_in_mode(ACL_STREAM_WAIT_VALUE_AND, 1, 2, 3);
}

FINDS(bit_cleared_too_early, READS_A_FILL)
{
	wait_in_mode(ACL_STREAM_WAIT_VALUE_NOR, ~1ULL, 1, 2);
}

/* The first store would satisfy the wait, but a fill has replaced it. */
FINDS(flag_is_cleared_and_used_again, UNORDERED)
{
	char *word;

	set_up();
	word = new_word(0);
	OK(aclrtValueWrite(word, 1, 0, one));
	OK(aclrtMemsetAsync(word, WORD, 0, WORD, one));
	order(one, two);
	OK(aclrtValueWait(word, 1, GEQ, two));
	ACCEPTED(COPY(b, a, two));
	if (!cured)
		OK(aclrtValueWrite(word, 1, 0, one));
	REFUSED(FILL(a, one));
	if (cured)
		OK(aclrtValueWrite(word, 1, 0, one));
	OK(aclrtSynchronizeDevice());
}

FINDS(value_that_is_there_already_orders_nothing, READS_A_FILL)
{
	char *word;

	set_up();
	word = new_word(!cured);
	ACCEPTED(FILL(a, one));
	if (cured)
		OK(aclrtValueWrite(word, 1, 0, one));
	OK(aclrtValueWait(word, 1, GEQ, two));
	REFUSED(COPY(b, a, two));
	OK(aclrtSynchronizeDevice());
}

/* Each of these makes "two" wait for what "one" has so far. */
static void order_by_event(void)
{
	order(one, two);
}

static void order_by_notify(void)
{
	aclrtNotify notify;

	OK(aclrtCreateNotify(&notify, 0));
	OK(aclrtRecordNotify(notify, one));
	OK(aclrtWaitAndResetNotify(notify, two, 0));
}

static char *flag, *raised;

static void order_by_store(void)
{
	OK(aclrtValueWrite(flag, 1, 0, one));
	OK(aclrtValueWait(flag, 1, GEQ, two));
}

static void order_by_copy(void)
{
	OK(COPY_BYTES(flag, raised, WORD, one));
	OK(aclrtValueWait(flag, 1, GEQ, two));
}

/*
 * The checker cannot see the host's store, so both streams seem to wait until "two" has ended. It
 * must then work out that "one" went first.
 */
static void start_from_the_host(void (*order_streams)(void))
{
	uint64_t *start;

	set_up();
	start = (uint64_t *)pinned(WORD);
	flag = new_word(0);
	raised = new_word(1);
	OK(aclrtValueWait(start, 1, GEQ, one));
	if (!cured)
		order_streams();
	ACCEPTED(FILL(a, one));
	if (cured)
		order_streams();
	ACCEPTED(COPY(b, a, two));
	__atomic_store_n(start, 1, __ATOMIC_RELEASE);
	OWED(aclrtSynchronizeStream(two));
	OK(aclrtSynchronizeStream(one));
}

FINDS(event_behind_the_hosts_flag, UNORDERED)
{
	start_from_the_host(order_by_event);
}

FINDS(notify_behind_the_hosts_flag, UNORDERED)
{
	start_from_the_host(order_by_notify);
}

FINDS(store_behind_the_hosts_flag, UNORDERED)
{
	start_from_the_host(order_by_store);
}

FINDS(copied_value_behind_the_hosts_flag, UNORDERED)
{
	start_from_the_host(order_by_copy);
}

/* The wait that failed must not count as the one that takes the record. */
FINDS(notify_after_a_wait_that_timed_out, READS_A_FILL)
{
	struct capture capture;
	aclrtStream impatient;
	aclrtNotify notify;
	bool failed;

	set_up();
	OK(aclrtCreateStream(&impatient));
	OK(aclrtCreateNotify(&notify, 0));
	OK(aclrtWaitAndResetNotify(notify, impatient, 1));
	capture_begin(&capture);
	failed = aclrtSynchronizeStream(impatient);
	capture_end(&capture);
	MUST(failed && strstr(capture.text, "timed out") && !count_findings(capture.text));
	if (!cured)
		OK(aclrtRecordNotify(notify, one));
	ACCEPTED(FILL(a, one));
	if (cured)
		OK(aclrtRecordNotify(notify, one));
	OK(aclrtWaitAndResetNotify(notify, two, 0));
	REFUSED(COPY(b, a, two));
	OK(aclrtSynchronizeDevice());
}

FINDS(host_waits_for_its_own_ipc_event, READS_A_FILL)
{
	aclrtEvent event;

	set_up();
	OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
	FILL_AND_RECORD(event);
	OK(aclrtSynchronizeEvent(event));
	REFUSED(COPY(b, a, two));
	OK(aclrtSynchronizeDevice());
}

TEST_HARNESS_MAIN
