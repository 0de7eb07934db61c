/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A scene is a small program with one fault, and with its cure. It is played in a child under the
 * checker, because a finding spoils the exit status. The harness's own checks do not work there.
 */
#ifndef SELFTESTS_CHECKER_SCENE_H
#define SELFTESTS_CHECKER_SCENE_H

#include "helpers.h"
#include "scratch_file.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <hip/hip_runtime_api.h>
#include <hipfile.h>

#include "../hccl/ranks.h"

#define PAGE ((size_t)4096)
/* Exit statuses. A broken scene has failed one of its own checks. */
#define BROKEN 1
#define SPOILT 66
#define KILLED (128 + SIGSEGV)
#define MAX_BLAMED 3

struct scene {
	void (*play)(void);
	const char *report; /* The only finding has these words. */
	const char *detail; /* It has these too, if they are set. */
	const char *checks; /* FERRY_CHECK, if that is not 1 */
	int status; /* of the faulty scene, if that is not SPOILT */
};

/* The scene's processes share this with the test. */
static struct stage {
	int lines[MAX_BLAMED];
	pthread_barrier_t barrier;
	char props[256];
} * stage;

static bool cured;

/* The report must name the line of each of these. A call is refused only in the faulty scene. */
#define BLAMED(expression) (blame(__LINE__), expression)
#define ACCEPTED(call) OK(BLAMED(call))
#define REFUSED(call) MUST_EQ(!cured, BLAMED(call) != 0)
/* This call fails for a finding that could not fail its own. */
#define OWED(call) MUST_EQ(!cured, (call) != 0)

#define COPY(dst, src, stream) COPY_BYTES(dst, src, PAGE, stream)
#define COPY_BYTES(dst, src, bytes, stream) \
	aclrtMemcpyAsync(dst, bytes, src, bytes, ACL_MEMCPY_DEFAULT, stream)
#define FILL(dst, stream) aclrtMemsetAsync(dst, PAGE, 7, PAGE, stream)

/* Fills "a" on the first stream, and records @event after that only in the cure. */
#define FILL_AND_RECORD(event)                            \
	do {                                              \
		if (!cured)                               \
			OK(aclrtRecordEvent(event, one)); \
		ACCEPTED(FILL(a, one));                   \
		if (cured)                                \
			OK(aclrtRecordEvent(event, one)); \
	} while (0)

static inline void blame(int line)
{
	for (int *slot = stage->lines; slot < stage->lines + MAX_BLAMED; slot++) {
		int old = __sync_val_compare_and_swap(slot, 0, line);

		if (!old || old == line)
			return;
	}
	abort();
}

/* Returns the worst status of the scene's processes. */
static inline int play(const struct scene *scene, struct capture *capture)
{
	pthread_barrierattr_t shared;
	int status, worst = 0;
	pid_t leader;

	if (stage)
		munmap(stage, sizeof(*stage));
	stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&stage->barrier, &shared, 2);
	setenv("FERRY_CHECK", scene->checks ?: "1", 1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	fflush(NULL);
	capture_begin(capture);
	leader = fork();
	if (!leader) {
		setpgid(0, 0);
		scene->play();
		exit(0);
	}
	while (wait(&status) > 0) {
		status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		if (status && (!worst || worst == SPOILT))
			worst = status;
		if (status == BROKEN)
			kill(-leader, SIGKILL);
	}
	capture_end(capture);
	return worst;
}

static inline int count_findings(const char *text)
{
	static const char *const titles[] = {
		"ferry: race: ",    "ferry: use after free: ", "ferry: bad access: ",
		"ferry: overrun: ", "ferry: leak: ",	       "ferry: unwritten memory: ",
		"ferry: misuse: ",  "ferry: deadlock: ",
	};
	int count = 0;

	for (size_t i = 0; i < COUNT_OF(titles); i++)
		count += count_occurrences(text, titles[i]);
	return count;
}

static inline void expect_silence(struct __test_metadata *_metadata, const struct scene *scene)
{
	struct capture capture;

	cured = true;
	EXPECT_EQ(0, play(scene, &capture));
	EXPECT_STREQ("", capture.text);
}

static inline void expect_finding(struct __test_metadata *_metadata, const struct scene *scene)
{
	struct capture capture;
	char place[128];

	cured = false;
	EXPECT_EQ(scene->status ?: SPOILT, play(scene, &capture)) TH_LOG("%s", capture.text);
	EXPECT_EQ(1, count_findings(capture.text)) TH_LOG("%s", capture.text);
	EXPECT_CONTAINS(capture.text, scene->report);
	EXPECT_CONTAINS(capture.text, scene->detail ?: "");
	for (int i = 0; i < MAX_BLAMED && stage->lines[i]; i++) {
		snprintf(place, sizeof(place), " at %s:%d in ", __BASE_FILE__, stage->lines[i]);
		EXPECT_CONTAINS(capture.text, place);
	}
}

/* These define a test whose scene is the block after it. FINDS() takes fields of struct scene. */
#define FINDS(name, ...)                                                  \
	static void name##_scene(void);                                   \
	TEST(name)                                                        \
	{                                                                 \
		const struct scene scene = { name##_scene, __VA_ARGS__ }; \
                                                                          \
		expect_finding(_metadata, &scene);                        \
		expect_silence(_metadata, &scene);                        \
	}                                                                 \
	static void name##_scene(void)

#define ACCEPTS(name, ...)                                                               \
	static void name##_scene(void);                                                  \
	TEST(name)                                                                       \
	{                                                                                \
		expect_silence(_metadata, &(struct scene){ name##_scene, __VA_ARGS__ }); \
	}                                                                                \
	static void name##_scene(void)

/* Two streams and two pages of device memory, which most scenes need. */
static aclrtStream one, two;
static char *a, *b;

static inline void set_up_on(int32_t device)
{
	OK(aclrtSetDevice(device));
	OK(aclrtCreateStream(&one));
	OK(aclrtCreateStream(&two));
	a = device_pattern(PAGE, 1);
	b = device_pattern(PAGE, 2);
}

static inline void set_up(void)
{
	set_up_on(0);
}

static inline void order(aclrtStream earlier, aclrtStream later)
{
	aclrtEvent event;

	OK(aclrtCreateEvent(&event));
	OK(aclrtRecordEvent(event, earlier));
	OK(aclrtStreamWaitEvent(later, event));
}

static inline char *pinned(size_t bytes)
{
	void *memory;

	OK(aclrtMallocHost(&memory, bytes));
	memset(memory, 0, bytes);
	return memory;
}

static inline char *hip_memory(size_t bytes)
{
	void *memory;

	OK(hipMalloc(&memory, bytes));
	OK(hipMemset(memory, 0, bytes));
	OK(hipDeviceSynchronize());
	return memory;
}

static inline hipStream_t hip_stream(unsigned int flags)
{
	hipStream_t stream;

	OK(hipStreamCreateWithFlags(&stream, flags));
	return stream;
}

static inline hipFileHandle_t new_file(size_t bytes)
{
	hipFileDescr_t descriptor = { .type = hipFileHandleTypeOpaqueFD };
	hipFileHandle_t file;

	descriptor.handle.fd = open_scratch_file(getenv("FERRY_SCRATCH") ?: "/tmp", 0);
	OK(ftruncate(descriptor.handle.fd, (off_t)bytes));
	OK(hipFileHandleRegister(&file, &descriptor).err);
	return file;
}

static inline hipFileIOParams_t file_read(hipFileHandle_t file, void *memory, size_t bytes)
{
	return (hipFileIOParams_t){ .mode = hipFileBatch,
				    .u.batch = { .devPtr_base = memory, .size = bytes },
				    .fh = file,
				    .opcode = hipFileBatchRead };
}

static inline void collect(hipFileBatchHandle_t batch, unsigned int count)
{
	hipFileIOEvents_t events[count];

	OK(hipFileBatchIOGetStatus(batch, count, &count, events, NULL).err);
}

static inline void follow_broken_child(int number, siginfo_t *info, void *context)
{
	if (info->si_status == BROKEN)
		_exit(BROKEN);
}

/* Returns 0 in this process and 1 in a new one. */
static inline uint32_t split(void)
{
	struct sigaction action = { .sa_sigaction = follow_broken_child,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	sigaction(SIGCHLD, &action, NULL);
	return !fork();
}

/* Returns once both have called it. Ferry does not see that. */
static inline void meet_other(void)
{
	pthread_barrier_wait(&stage->barrier);
}

/* Splits, and makes the two processes ranks of a communicator. */
static inline uint32_t split_into_ranks(HcclComm *comm)
{
	HcclRootInfo root;
	uint32_t rank;

	OK(HcclGetRootInfo(&root));
	rank = split();
	set_up_on((int32_t)rank);
	OK(HcclCommInitRootInfo(2, &root, rank, comm));
	return rank;
}

#endif
