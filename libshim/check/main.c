// SPDX-License-Identifier: MIT
/* Starts the checks that are on, and turns warnings and deadlocks into findings. */
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check/order.h"
#include "core/device/ioctl.h"

SHIM_PER_PROCESS pthread_mutex_t check_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
const struct shim_settings *check_settings;

void *must_have(void *memory)
{
	if (!memory) {
		shim_print("FERRY_CHECK: the checker is out of memory");
		abort();
	}
	return memory;
}

bool read_buffer(uint32_t handle, uint64_t offset, void *bytes, size_t length)
{
	SHIM_KEEP_CAUSE;

	return !shim_sys_buffer_copy(&(struct ferry_buffer_copy){ .handle = handle,
								  .offset = offset,
								  .address = (uintptr_t)bytes,
								  .length = length });
}

bool read_program(const void *address, void *bytes, size_t length)
{
	struct iovec to = { bytes, length }, from = { (void *)address, length };

	return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)length;
}

static int report_warning(const char *text)
{
	struct finding finding = { .check = SHIM_CHECK_STRICT,
				   .title = "misuse",
				   .party_count = 1 };
	struct call call = current_call();
	CHECK_LOCKED;
	uint64_t before = finding_count;
	bool counts;

	SET_TEXT(finding.problem, "%s", text);
	finding.parties[0] = make_party("call", call, 0);
	counts = report(&finding);
	/* The warning's own error pays for the finding. */
	fail_if_found(before);
	return !counts;
}

static int report_deadlock(const char *graph)
{
	struct finding finding = {
		.check = SHIM_CHECK_DEADLOCKS,
		.title = "deadlock",
		.problem =
			"a cycle of waits has stood for FERRY_STALL seconds, and none of them can end",
		.lines = graph,
		.party_count = 1,
		.cure = "make the calls in the same order on all sides; a send and a receive that must overlap go into one HcclBatchSendRecv",
	};
	struct call call = current_call();
	CHECK_LOCKED;
	uint64_t before = finding_count;

	finding.parties[0] = make_party("wait", call, 0);
	if (!report(&finding))
		return 0;
	fail_if_found(before);
	return shim_fail(-EDEADLK, "FERRY_CHECK has ended the wait, which is part of a deadlock");
}

static int parse(const struct shim_settings *settings)
{
	check_settings = settings;
	return suppressions_parse() ?: log_open();
}

/* Observers run in this order, so each file hears of a free before the files that it relies on. */
static void attach(void)
{
	sites_attach();
	shim_observe(warning_failing, report_warning);
	shim_observe(deadlock_found, report_deadlock);
	if (is_on(SHIM_CHECK_RACES | SHIM_CHECK_UNWRITTEN | SHIM_CHECK_DEADLOCKS |
		  SHIM_CHECK_MEMORY)) {
		work_attach();
		host_attach();
	}
	if (is_on(SHIM_CHECK_RACES))
		watches_attach();
	if (is_on(SHIM_CHECK_MEMORY)) {
		quarantine_attach();
		heap_attach();
	}
	if (is_on(SHIM_CHECK_LEAKS))
		leaks_attach();
	if (is_on(SHIM_CHECK_UNWRITTEN))
		unwritten_attach();
	kernels_attach();
	guard_attach();
	faults_attach();
	handles_attach();
}

const struct shim_checker ferry_check = { parse, attach };
