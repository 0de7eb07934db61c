// SPDX-License-Identifier: MIT
/* Finds the cause of a SIGSEGV among the checker's protections. */
#include "check/order.h"
#include "core/memory/segfault.h"

struct fault {
	void *address;
	struct call call;
	bool by_kernel;
	int verdict;
};

static void *explain(void *argument)
{
	struct fault *fault = argument;

	fault->verdict = watch_explain_fault(fault->address, fault->call, fault->by_kernel);
	fault->verdict = fault->verdict ?: quarantine_explain_fault(fault->address, fault->call);
	fault->verdict = fault->verdict ?: guard_explain_fault(fault->address, fault->call);
	return NULL;
}

/* A handler may have a small stack of its own, and libdw needs a large one, so a thread reports. */
static int handle_fault(void *address)
{
	static __thread uint64_t lifted_at_last_fault;
	struct fault fault = { address, .by_kernel = in_kernel() };
	uint64_t lifted_before = lifted_at_last_fault;
	pthread_t thread;
	CHECK_LOCKED;

	if (fault.by_kernel && guard_open(address))
		return SHIM_FAULT_MENDED;
	fault.call = faulting_call();
	if (pthread_create(&thread, NULL, explain, &fault))
		explain(&fault);
	else
		pthread_join(thread, NULL);
	lifted_at_last_fault = watches_lifted();
	/* Another thread may have lifted the protection since the fault. */
	if (!fault.verdict && lifted_at_last_fault != lifted_before)
		return SHIM_FAULT_MENDED;
	return fault.verdict;
}

void faults_attach(void)
{
	shim_observe(host_faulted, handle_fault);
}
