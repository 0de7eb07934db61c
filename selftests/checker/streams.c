// SPDX-License-Identifier: GPL-2.0-only
/* Races between the streams of one process, and what orders them. */
#include "scene.h"

#include <malloc.h>

#define READS_A_FILL "aclrtMemcpyAsync reads memory that aclrtMemsetAsync writes"

FINDS(read_of_a_queued_write, READS_A_FILL,
      "cure: record an event on stream 2 after the write, and make stream 3 wait for it")
{
	set_up();
	ACCEPTED(FILL(a, one));
	if (cured)
		order(one, two);
	REFUSED(COPY(b, a, two));
	OK(aclrtSynchronizeDevice());
	/* A refused call has queued nothing. */
	MUST_EQ(!cured, holds_pattern(b, PAGE, 2));
}

FINDS(write_over_a_queued_read, "aclrtMemsetAsync writes memory that aclrtMemcpyAsync reads",
      "bytes 100 to 109 of a device allocation of 4096 bytes")
{
	set_up();
	ACCEPTED(COPY_BYTES(b, a + 100, 50, one));
	REFUSED(aclrtMemsetAsync(a, PAGE, 0, cured ? 100 : 110, two));
}

ACCEPTS(two_reads)
{
	set_up();
	OK(COPY(b, a, one));
	OK(COPY(device_pattern(PAGE, 0), a, two));
}

/* The work has finished, which the program cannot know. */
FINDS(work_that_has_long_ended, READS_A_FILL)
{
	aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;

	set_up();
	ACCEPTED(FILL(a, one));
	usleep(300000);
	while (cured && status != ACL_STREAM_STATUS_COMPLETE)
		OK(aclrtStreamQuery(one, &status));
	REFUSED(COPY(b, a, two));
}

FINDS(event_recorded_too_early, READS_A_FILL)
{
	aclrtEvent event;

	set_up();
	OK(aclrtCreateEvent(&event));
	OK(aclrtRecordEvent(event, one));
	ACCEPTED(FILL(a, one));
	if (cured)
		OK(aclrtRecordEvent(event, one));
	OK(aclrtStreamWaitEvent(two, event));
	REFUSED(COPY(b, a, two));
}

FINDS(synchronise_of_the_wrong_stream, "aclrtMemcpy reads memory that aclrtMemsetAsync writes",
      "cure: synchronise stream 2 first")
{
	char host[PAGE];

	set_up();
	ACCEPTED(FILL(a, one));
	OK(aclrtSynchronizeStream(cured ? one : two));
	REFUSED(aclrtMemcpy(host, PAGE, a, PAGE, ACL_MEMCPY_DEVICE_TO_HOST));
}

/* The wait comes first, so the copy can be judged only once the record is queued. */
FINDS(notify_recorded_too_early, "nothing orders the two")
{
	aclrtNotify notify;

	set_up();
	OK(aclrtCreateNotify(&notify, 0));
	OK(aclrtWaitAndResetNotify(notify, two, 0));
	ACCEPTED(COPY(b, a, two));
	if (!cured)
		OK(aclrtRecordNotify(notify, one));
	REFUSED(FILL(a, one));
	if (cured)
		OK(aclrtRecordNotify(notify, one));
	OK(aclrtSynchronizeDevice());
}

FINDS(wait_for_an_earlier_value, READS_A_FILL)
{
	char *word;

	set_up();
	word = device_pattern(8, 0);
	OK(aclrtValueWrite(word, 1, 0, one));
	ACCEPTED(FILL(a, one));
	OK(aclrtValueWrite(word, 2, 0, one));
	OK(aclrtValueWait(word, cured ? 2 : 1, ACL_STREAM_WAIT_VALUE_GEQ, two));
	REFUSED(COPY(b, a, two));
}

static void post(void *semaphore)
{
	sem_post(semaphore);
}

FINDS(callback_before_the_work, READS_A_FILL)
{
	sem_t done;

	set_up();
	sem_init(&done, 0, 0);
	if (!cured)
		OK(aclrtLaunchHostFunc(one, post, &done));
	ACCEPTED(FILL(a, one));
	if (cured)
		OK(aclrtLaunchHostFunc(one, post, &done));
	sem_wait(&done);
	REFUSED(COPY(b, a, two));
}

FINDS(work_behind_a_callback_that_blocks, "nothing orders the two")
{
	struct gate gate;

	set_up();
	OK(gate_close(&gate, one));
	ACCEPTED(FILL(a, one));
	if (cured)
		order(one, two);
	ACCEPTED(COPY(b, a, two));
	gate_open(&gate);
	OWED(aclrtSynchronizeStream(one));
}

static void *synchronise(void *stream)
{
	OK(ferry_stream_synchronize(stream, -1));
	return NULL;
}

ACCEPTS(wait_of_another_thread)
{
	pthread_t thread;

	set_up();
	OK(FILL(a, one));
	OK(pthread_create(&thread, NULL, synchronise, one) || pthread_join(thread, NULL));
	OK(COPY(b, a, two));
}

FINDS(null_stream_ignores_a_non_blocking_one, "hipMemcpy reads memory that hipMemsetAsync writes")
{
	hipStream_t stream = hip_stream(cured ? hipStreamDefault : hipStreamNonBlocking);
	char *memory = hip_memory(PAGE), *other = hip_memory(PAGE);

	ACCEPTED(hipMemsetAsync(memory, 1, PAGE, stream));
	REFUSED(hipMemcpy(other, memory, PAGE, hipMemcpyDeviceToDevice));
}

FINDS(blocking_streams_meet_only_in_the_null_stream, "nothing orders the two")
{
	hipStream_t first = hip_stream(hipStreamDefault), second = hip_stream(hipStreamDefault);
	char *memory = hip_memory(2 * PAGE);

	ACCEPTED(hipMemsetAsync(memory, 1, PAGE, first));
	if (cured)
		OK(hipMemsetAsync(memory + PAGE, 1, PAGE, NULL));
	REFUSED(hipMemsetAsync(memory, 2, PAGE, second));
}

FINDS(two_mappings_of_the_same_pages, READS_A_FILL)
{
	char key[65], *alias;

	set_up();
	OK(aclrtIpcMemGetExportKey(a, PAGE, key, sizeof(key), 1));
	OK(aclrtIpcMemImportByKey((void **)&alias, key, 0));
	ACCEPTED(FILL(a, one));
	REFUSED(COPY(b, alias, cured ? one : two));
}

FINDS(free_after_work_that_has_ended, "aclrtFree frees memory that aclrtMemcpyAsync reads")
{
	set_up();
	ACCEPTED(COPY(b, a, one));
	usleep(300000);
	if (cured)
		OK(aclrtSynchronizeStream(one));
	REFUSED(aclrtFree(a));
	OK(aclrtSynchronizeStream(one));
	/* A refused free leaves the memory. */
	if (!cured)
		OK(aclrtFree(a));
}

FINDS(free_on_another_stream, "hipFreeAsync frees memory that hipMemsetAsync writes")
{
	hipStream_t user = hip_stream(hipStreamNonBlocking),
		    other = hip_stream(hipStreamNonBlocking);
	void *memory;

	OK(hipMallocAsync(&memory, PAGE, user));
	ACCEPTED(hipMemsetAsync(memory, 1, PAGE, user));
	REFUSED(hipFreeAsync(memory, cured ? user : other));
	OK(hipDeviceSynchronize());
}

ACCEPTS(hip_free_waits_for_the_device)
{
	char *memory = hip_memory(PAGE);

	OK(hipMemsetAsync(memory, 1, PAGE, hip_stream(hipStreamNonBlocking)));
	OK(hipFree(memory));
}

ACCEPTS(destroying_a_stream_waits_for_it)
{
	set_up();
	OK(FILL(a, one));
	OK(aclrtDestroyStream(one));
	OK(aclrtCreateStream(&one));
	OK(COPY(b, a, two));
}

FINDS(write_behind_a_long_backlog, READS_A_FILL)
{
	char *other;

	set_up();
	other = device_pattern(8, 0);
	ACCEPTED(FILL(a, one));
	for (int i = 0; i < 5000; i++)
		OK(COPY_BYTES(other, other + 4, 4, one));
	if (cured)
		order(one, two);
	REFUSED(COPY(b, a, two));
}

static size_t heap_after_rounds(int count)
{
	static aclrtEvent event;
	static char *host;

	if (!host) {
		host = pinned(PAGE);
		OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
	}
	while (count--) {
		OK(COPY_BYTES(a, host, 8, one));
		OK(aclrtRecordEvent(event, one) || aclrtStreamWaitEvent(two, event));
		OK(COPY(host, a, two) || aclrtSynchronizeStream(two));
	}
	return mallinfo2().uordblks;
}

ACCEPTS(synchronised_rounds_leave_nothing_behind)
{
	size_t early;

	set_up();
	early = heap_after_rounds(100);
	MUST(heap_after_rounds(5000) < early + 5000);
}

/* The fill is one operation on two physical allocations. */
FINDS(fill_across_two_mappings, READS_A_FILL, "bytes 0 to 99 of")
{
	const aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
					    .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	const size_t grain = 2 << 20;
	aclrtDrvMemHandle physical;
	char *range;

	set_up();
	OK(aclrtReserveMemAddress((void **)&range, 2 * grain, 0, NULL, 0));
	for (size_t i = 0; i < 2; i++) {
		OK(aclrtMallocPhysical(&physical, grain, &prop, 0));
		OK(aclrtMapMem(range + i * grain, grain, 0, physical, 0));
	}
	OK(aclrtMemset(range + grain, 2 * PAGE, 0, 2 * PAGE));
	ACCEPTED(FILL(range + grain + 100 - PAGE, one));
	REFUSED(COPY(b, range + grain + (cured ? 100 : 0), two));
	OK(aclrtSynchronizeDevice());
}

TEST_HARNESS_MAIN
