// SPDX-License-Identifier: GPL-2.0-only
/* The checker agrees with a brute-force oracle on random programs, under every schedule. */
#include "scene.h"

#include "oracle.h"

#define GATE_PROGRAMS 300
#define SLOW_PROGRAMS 10000
#define WORKERS 2

/* The checker sees the host's loads only on pages that a range wholly covers. */
#define SLOT_BYTES ((size_t)getpagesize())

static struct program program;
static char *device, *host;
static uint64_t *words;
static void *streams[STREAMS];
static hipFileHandle_t file;

/* Each token has one of these. */
static struct {
	void *object;
	sem_t called;
	size_t size;
	hoff_t file_offset, buffer_offset;
	ssize_t result;
} tokens[2 * MAX_STEPS];

static char *slot(int number)
{
	return number < DEVICE_SLOTS ? device + number * SLOT_BYTES :
				       host + (number - DEVICE_SLOTS) * SLOT_BYTES;
}

static void post(void *semaphore)
{
	sem_post(semaphore);
}

/* A notify may be waited for before its record. */
static aclrtNotify notify_of(const struct step *step)
{
	void **notify = &tokens[step->token].object;

	if (!*notify)
		OK(aclrtCreateNotify(notify, 0));
	return *notify;
}

static int poll_acl(const struct step *step)
{
	aclrtEventRecordedStatus event = ACL_EVENT_RECORDED_STATUS_NOT_READY;
	aclrtStreamStatus stream = ACL_STREAM_STATUS_NOT_READY;
	int err = 0;

	while (!err && stream != ACL_STREAM_STATUS_COMPLETE &&
	       event != ACL_EVENT_RECORDED_STATUS_COMPLETE)
		err = step->verb == POLL_STREAM ?
			      aclrtStreamQuery(streams[step->stream], &stream) :
			      aclrtQueryEventStatus(tokens[step->token].object, &event);
	return err;
}

static int perform_acl(const struct step *step)
{
	void **event = &tokens[step->token].object, *stream = streams[step->stream];
	size_t bytes = step->slots * SLOT_BYTES;

	switch (step->verb) {
	case QUEUED_COPY:
		return COPY_BYTES(slot(step->to), slot(step->from), bytes, stream);
	case QUEUED_FILL:
		return aclrtMemsetAsync(slot(step->to), bytes, 1, bytes, stream);
	case RECORD_EVENT:
		return aclrtCreateEvent(event) ?: aclrtRecordEvent(*event, stream);
	case AWAIT_EVENT:
		return aclrtStreamWaitEvent(stream, *event);
	case RECORD_NOTIFY:
		return aclrtRecordNotify(notify_of(step), stream);
	case AWAIT_NOTIFY:
		return aclrtWaitAndResetNotify(notify_of(step), stream, 0);
	case WRITE_VALUE:
		return aclrtValueWrite(&words[step->token], 1, 0, stream);
	case AWAIT_VALUE:
		return aclrtValueWait(&words[step->token], 1, ACL_STREAM_WAIT_VALUE_GEQ, stream);
	case CALLBACK:
		return aclrtLaunchHostFunc(stream, post, &tokens[step->token].called);
	case PLAIN_COPY:
		return aclrtMemcpy(slot(step->to), bytes, slot(step->from), bytes,
				   ACL_MEMCPY_DEFAULT);
	case SYNC_STREAM:
		return aclrtSynchronizeStream(stream);
	case SYNC_EVENT:
		return aclrtSynchronizeEvent(*event);
	case SYNC_DEVICE:
		return aclrtSynchronizeDevice();
	case FREE_DEVICE_MEMORY:
		return aclrtFree(device);
	default:
		return poll_acl(step);
	}
}

static int perform_file_io(const struct step *step)
{
	typeof(&tokens[0]) token = &tokens[step->token];
	bool reads = step->to != NO_SLOT;
	char *memory = slot(reads ? step->to : step->from);
	hipFileIOParams_t entry = file_read(file, memory, token->size = step->slots * SLOT_BYTES);

	if (step->verb == QUEUED_FILE_IO)
		return (reads ? hipFileReadAsync : hipFileWriteAsync)(
			       file, memory, &token->size, &token->file_offset,
			       &token->buffer_offset, &token->result, streams[step->stream])
			.err;
	if (step->verb == PLAIN_FILE_IO)
		return (reads ? hipFileRead(file, memory, token->size, 0, 0) :
				hipFileWrite(file, memory, token->size, 0, 0)) < 0;
	entry.opcode = reads ? hipFileBatchRead : hipFileBatchWrite;
	OK(hipFileBatchIOSetUp(&token->object, 1).err);
	return hipFileBatchIOSubmit(token->object, 1, &entry, 0).err;
}

static int poll_hip(const struct step *step)
{
	int err = hipErrorNotReady;

	while (err == hipErrorNotReady)
		err = step->verb == POLL_STREAM ? hipStreamQuery(streams[step->stream]) :
						  hipEventQuery(tokens[step->token].object);
	return err;
}

static int perform_hip(const struct step *step)
{
	hipEvent_t *event = (hipEvent_t *)&tokens[step->token].object;
	hipStream_t stream = streams[step->stream];
	size_t bytes = step->slots * SLOT_BYTES;

	switch (step->verb) {
	case QUEUED_COPY:
		return hipMemcpyAsync(slot(step->to), slot(step->from), bytes, hipMemcpyDefault,
				      stream);
	case QUEUED_FILL:
		return hipMemsetAsync(slot(step->to), 1, bytes, stream);
	case RECORD_EVENT:
		return hipEventCreate(event) ?: hipEventRecord(*event, stream);
	case AWAIT_EVENT:
		return hipStreamWaitEvent(stream, *event, 0);
	case WRITE_VALUE:
		return hipStreamWriteValue64(stream, &words[step->token], 1, 0);
	case AWAIT_VALUE:
		return hipStreamWaitValue64(stream, &words[step->token], 1, hipStreamWaitValueGte,
					    UINT64_MAX);
	case CALLBACK:
		return hipLaunchHostFunc(stream, post, &tokens[step->token].called);
	case PLAIN_COPY:
		return hipMemcpy(slot(step->to), slot(step->from), bytes, hipMemcpyDefault);
	case COLLECT:
		collect(tokens[step->token].object, 1);
		return 0;
	case SYNC_STREAM:
		return hipStreamSynchronize(stream);
	case SYNC_EVENT:
		return hipEventSynchronize(*event);
	case SYNC_DEVICE:
		return hipDeviceSynchronize();
	case FREE_DEVICE_MEMORY:
		return hipFree(device);
	case POLL_STREAM:
	case POLL_EVENT:
		return poll_hip(step);
	default:
		return perform_file_io(step);
	}
}

static int perform(const struct step *step)
{
	if (step->verb == AWAIT_CALLBACK)
		return sem_wait(&tokens[step->token].called);
	if (step->verb != TOUCH)
		return program.hip ? perform_hip(step) : perform_acl(step);
	if (step->to != NO_SLOT)
		*(volatile char *)slot(step->to) = 1;
	else
		(void)*(volatile char *)slot(step->from);
	return 0;
}

static void set_up_program(void)
{
	const size_t host_bytes = (SLOTS - DEVICE_SLOTS) * SLOT_BYTES,
		     word_bytes = 8 * COUNT_OF(tokens);

	for (size_t i = 0; i < COUNT_OF(tokens); i++)
		sem_init(&tokens[i].called, 0, 0);
	if (program.hip) {
		for (int i = 1; i < STREAMS; i++)
			streams[i] = hip_stream(i < STREAMS - 1 ? 0 : hipStreamNonBlocking);
		device = hip_memory(DEVICE_SLOTS * SLOT_BYTES);
		words = (uint64_t *)hip_memory(word_bytes);
		OK(hipHostMalloc((void **)&host, host_bytes, 0));
		file = new_file(2 * SLOT_BYTES);
	} else {
		OK(aclrtSetDevice(0));
		for (int i = 0; i < STREAMS; i++)
			OK(aclrtCreateStream(&streams[i]));
		device = device_pattern(DEVICE_SLOTS * SLOT_BYTES, 0);
		words = (uint64_t *)device_pattern(word_bytes, 0);
		host = pinned(host_bytes);
	}
}

/* It ends at the first call that fails, because later ones may wait for that one's work. */
static void run_program(void)
{
	alarm(100);
	set_up_program();
	for (int i = 0; i < program.count && !perform(&program.steps[i]); i++)
		;
}

/* Returns the slot of the first byte that a report names, or NO_SLOT. */
static int reported_slot(const char *report)
{
	const char *bytes = strstr(report, "\n  byte"), *host_memory;

	if (!bytes || strncmp(report, "ferry: race: ", strlen("ferry: race: ")) != 0)
		return NO_SLOT;
	host_memory = strstr(bytes, " of a host allocation ");
	return (int)(strtoul(bytes + strlen("\n  bytes"), NULL, 10) / SLOT_BYTES) +
	       (host_memory && host_memory < strchr(bytes + 1, '\n') ? DEVICE_SLOTS : 0);
}

static void print_program(unsigned int seed, uint32_t racy, int status, const char *output)
{
	printf("# %s program %u: racy slots %#x, status %d, and it said:\n%s",
	       program.hip ? "HIP" : "ACL", seed, racy, status, output);
	for (const struct step *step = program.steps; step < program.steps + program.count; step++)
		printf("#   verb %d, stream %d, %d slots from %d to %d, token %d\n", step->verb,
		       step->stream, step->slots, step->from, step->to, step->token);
}

static bool checker_agrees(unsigned int seed, bool *races)
{
	static const char *const schedules[] = { "", "late,hold=20ms", "random:1,hold=20ms" };
	struct capture capture;
	int status, named;
	uint32_t racy;

	generate(&program, seed);
	racy = racy_slots(&program);
	*races = racy;
	setenv("FERRY_SCHEDULE", schedules[seed % COUNT_OF(schedules)], 1);
	status = play(&(struct scene){ run_program }, &capture);
	named = reported_slot(capture.text);
	if (racy ? status == SPOILT && named != NO_SLOT && racy >> named & 1 :
		   !status && !capture.text[0])
		return true;
	print_program(seed, racy, status, capture.text);
	fflush(stdout);
	return false;
}

static void compare_with_oracle(struct __test_metadata *_metadata, unsigned int count)
{
	unsigned int first = (strtoul(getenv("FERRY_SEED") ?: "1", NULL, 10) - 1) * SLOW_PROGRAMS;
	struct {
		_Atomic unsigned int agreed, racy;
	} *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);

	for (unsigned int worker = 0; worker < WORKERS; worker++) {
		bool races;

		if (fork())
			continue;
		for (unsigned int i = worker; i < count; i += WORKERS) {
			tally->agreed += checker_agrees(first + i + 1, &races);
			tally->racy += races;
		}
		exit(0);
	}
	while (wait(NULL) > 0)
		;
	TH_LOG("%u of %u programs race", tally->racy, count);
	EXPECT_EQ(count, (unsigned int)tally->agreed);
	EXPECT_GT((unsigned int)tally->racy, count * 35 / 100);
	EXPECT_LT((unsigned int)tally->racy, count * 65 / 100);
}

TEST(some_hundreds)
{
	compare_with_oracle(_metadata, GATE_PROGRAMS);
}

LONG_TEST(ten_thousand, slow, 1500)
{
	compare_with_oracle(_metadata, SLOW_PROGRAMS);
}

TEST_HARNESS_MAIN
