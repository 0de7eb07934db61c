// SPDX-License-Identifier: GPL-2.0-only
/*
 * Host access to ACL's device memory. Each access is made by a child, which it may kill. On a CPU
 * without protection keys there is no guard, and the same accesses must succeed.
 */
#include "jobs.h"

#include <sys/resource.h>

#define KILLED (128 + SIGSEGV)
#define HANDLED 77

FIXTURE(guard)
{
	struct capture capture;
	bool has_keys;
};

FIXTURE_SETUP(guard)
{
	int key = pkey_alloc(0, 0);

	self->has_keys = key >= 0;
	if (self->has_keys) {
		pkey_set(key, PKEY_DISABLE_ACCESS);
		pkey_free(key);
	}
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
}

FIXTURE_TEARDOWN(guard)
{
}

static int in_child(struct capture *capture, int (*action)(char *memory))
{
	char *memory;
	pid_t child;
	int status;

	capture_begin(capture);
	child = fork();
	if (!child) {
		if (aclrtSetDevice(2) ||
		    aclrtMalloc((void **)&memory, 100, ACL_MEM_MALLOC_NORMAL_ONLY) ||
		    aclrtMemset(memory, 100, 5, 100))
			_exit(1);
		_exit(action(memory));
	}
	status = child_status(child);
	capture_end(capture);
	return status;
}

/* The guard ends @action with @status and says @words. With no guard, it returns @result. */
#define EXPECT_STOPPED(action, status, words, result)                                              \
	do {                                                                                       \
		EXPECT_EQ(self->has_keys ? (status) : (result), in_child(&self->capture, action)); \
		if (self->has_keys)                                                                \
			EXPECT_CONTAINS(self->capture.text, words);                                \
	} while (0)

static int read_byte(char *memory)
{
	return ((volatile char *)memory)[40];
}

TEST_F(guard, access_faults_and_names_the_allocation)
{
	EXPECT_STOPPED(read_byte, KILLED, "byte 40 of a device allocation of 100 bytes", 5);
	EXPECT_STOPPED(read_byte, KILLED, "on device 2", 5);
}

TEST_F(guard, variable_allows_access)
{
	setenv("FERRY_HOST_ACCESS", "1", 1);
	EXPECT_EQ(5, in_child(&self->capture, read_byte));
}

static int read_import(char *memory)
{
	char key[65], *import;

	return aclrtIpcMemGetExportKey(memory, 100, key, sizeof(key), 1) ||
	       aclrtIpcMemImportByKey((void **)&import, key, 0) || read_byte(import) != 5;
}

/* A change of access maps it anew, which must keep the guard. */
static int read_mapping(char *memory)
{
	aclrtMemAccessDesc access = { .flags = ACL_RT_MEM_ACCESS_FLAGS_READ,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };

	return map_physical((void **)&memory) || aclrtMemset(memory, 100, 5, 100) ||
	       aclrtMemSetAccess(memory, MAPPING_BYTES, &access, 1) || read_byte(memory) != 5;
}

TEST_F(guard, imports_and_virtual_memory_are_guarded)
{
	EXPECT_STOPPED(read_import, KILLED, "the host touched device memory: byte 40", 0);
	EXPECT_STOPPED(read_mapping, KILLED, "the host touched device memory: byte 40", 0);
}

static void write_byte(void *memory)
{
	*(volatile char *)memory = 1;
}

static int write_in_callback(char *memory)
{
	aclrtStream stream;

	return aclrtCreateStream(&stream) || aclrtLaunchHostFunc(stream, write_byte, memory) ||
	       aclrtSynchronizeStream(stream);
}

TEST_F(guard, host_function_is_the_host)
{
	EXPECT_STOPPED(write_in_callback, KILLED, "the host touched device memory", 0);
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	_exit(info->si_code == SEGV_PKUERR ? HANDLED : 1);
}

TEST_F(guard, handler_of_the_program_still_runs)
{
	struct sigaction action = { .sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO };

	sigaction(SIGSEGV, &action, NULL);
	EXPECT_STOPPED(read_byte, HANDLED, "the host touched device memory", 5);
}

static int fault_elsewhere(char *memory)
{
	return read_byte(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static int send_signal(char *memory)
{
	return raise(SIGSEGV);
}

TEST_F(guard, other_faults_are_left_alone)
{
	EXPECT_EQ(KILLED, in_child(&self->capture, fault_elsewhere));
	EXPECT_STREQ("", self->capture.text);
	EXPECT_EQ(KILLED, in_child(&self->capture, send_signal));
}

static int read_other_kinds(char *memory)
{
	char *native, *hip, *host;

	if (ferry_alloc(2, 100, (void **)&native) || hipMalloc((void **)&hip, 100) ||
	    aclrtMallocHost((void **)&host, 100) || ferry_copy(native, memory, 100) ||
	    ferry_copy(hip, memory, 100) || ferry_copy(host, memory, 100))
		return 1;
	return read_byte(native) + read_byte(hip) + read_byte(host);
}

TEST_F(guard, copies_work_and_other_memory_is_open)
{
	EXPECT_EQ(15, in_child(&self->capture, read_other_kinds));
}

TEST_HARNESS_MAIN
