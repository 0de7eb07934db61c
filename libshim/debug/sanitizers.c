// SPDX-License-Identifier: MIT
/*
 * Tells a program's sanitizer, or Valgrind, what it cannot see: the order that the driver keeps,
 * and the bytes that the driver reads and writes. Without such a tool nothing here attaches.
 */
#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>
#include <valgrind/memcheck.h>

#include "core/device/wait.h"
#include "core/stream/sink.h"
#include "debug/private.h"

#pragma weak __asan_region_is_poisoned
#pragma weak __asan_report_error
#pragma weak __tsan_acquire
#pragma weak __tsan_release

/*
 * To ThreadSanitizer, all work passes through this one address. That shows it more order than there
 * is, and never less. FERRY_CHECK finds the races between streams.
 */
static char all_work;

static void release(void)
{
	__tsan_release(&all_work);
}

static void acquire(void)
{
	__tsan_acquire(&all_work);
}

static int before_work(struct shim_stream *stream SHIM_UNUSED,
		       const struct shim_work *work SHIM_UNUSED)
{
	release();
	return 0;
}

static void before_signal(const struct ferry_counter_signal *signal SHIM_UNUSED)
{
	release();
}

static void before_task(const struct shim_task *task SHIM_UNUSED, struct shim_mark mark SHIM_UNUSED)
{
	acquire();
}

static void after_task(const struct shim_task *task SHIM_UNUSED, struct shim_mark mark SHIM_UNUSED)
{
	release();
}

static void after_mark(struct shim_mark mark SHIM_UNUSED, int err)
{
	if (!err)
		acquire();
}

static void after_wait(const struct shim_wait *wait SHIM_UNUSED, int err)
{
	if (!err)
		acquire();
}

static void attach_tsan(void)
{
	shim_observe(work_offered, before_work);
	shim_observe(stream_seized, acquire);
	shim_observe(stream_let_go, release);
	shim_observe(counter_signalling, before_signal);
	shim_observe(task_starting, before_task);
	shim_observe(task_ended, after_task);
	shim_observe(mark_awaited, after_mark);
	shim_observe(wait_ended, after_wait);
	shim_observe(object_dropping, __tsan_release);
	shim_observe(object_releasing, __tsan_acquire);
}

static int check_bytes(const void *address, size_t length, bool write)
{
	void *bad = __asan_region_is_poisoned ? __asan_region_is_poisoned((void *)address, length) :
						NULL;

	if (bad)
		__asan_report_error(__builtin_return_address(0), __builtin_frame_address(0), &bad,
				    bad, write, length);
	VALGRIND_CHECK_MEM_IS_ADDRESSABLE(address, length);
	return 0;
}

/* Whatever is pinned may be written later, with no call to say so. */
static void follow_ioctl(unsigned long command, const void *args)
{
	const struct ferry_queue_collect *collect = args;
	const struct ferry_buffer_copy *copy = args;
	const struct ferry_buffer_pin *pin = args;

	if (command == FERRY_IOCTL_BUFFER_COPY && !(copy->flags & FERRY_COPY_TO_BUFFER))
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(copy->address, copy->length);
	else if (command == FERRY_IOCTL_QUEUE_COLLECT)
		VALGRIND_MAKE_MEM_DEFINED(collect->records,
					  collect->out_count * sizeof(struct ferry_record));
	else if (command == FERRY_IOCTL_BUFFER_PIN && !(pin->flags & FERRY_PIN_READ_ONLY))
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(pin->address, pin->length);
}

static void attach(void)
{
	if (__tsan_acquire)
		attach_tsan();
	if (__asan_region_is_poisoned || RUNNING_ON_VALGRIND)
		shim_observe(host_accessing, check_bytes);
	if (RUNNING_ON_VALGRIND)
		shim_observe(ioctl_done, follow_ioctl);
}

const struct aid sanitizer_aid = { NULL, attach };
