// SPDX-License-Identifier: GPL-2.0-only
/* hipIpc*, between the test and a child that imports. */
#include <hip/hip_runtime.h>
#include <harness.h>
#include <sys/socket.h>

#define SIZE 10000
#define INSIDE 5000

FIXTURE(ipc)
{
	char *memory;
	hipIpcMemHandle_t handle;
	int socket;
};

FIXTURE_SETUP(ipc)
{
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&self->memory, SIZE));
	ASSERT_EQ(hipSuccess, hipMemset(self->memory, 1, INSIDE));
	ASSERT_EQ(hipSuccess, hipMemset(self->memory + INSIDE, 2, SIZE - INSIDE));
	ASSERT_EQ(hipSuccess, hipIpcGetMemHandle(&self->handle, self->memory + INSIDE));
}

FIXTURE_TEARDOWN(ipc)
{
	int status;

	while (wait(&status) > 0)
		EXPECT_EQ(0, status);
}

static bool is_importer(FIXTURE_DATA(ipc) * self)
{
	int ends[2];
	bool child;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		abort();
	child = !fork();
	self->socket = ends[child];
	close(ends[!child]);
	return child;
}

/* Both sides call it. */
static bool meet(FIXTURE_DATA(ipc) * self)
{
	char byte = 0;

	return write(self->socket, &byte, 1) == 1 && read(self->socket, &byte, 1) == 1;
}

static int read_byte(const void *device)
{
	char value;

	return hipMemcpy(&value, device, 1, hipMemcpyDeviceToHost) ? -1 : value;
}

TEST_F(ipc, a_handle_opens_at_the_start_of_its_allocation)
{
	char *import;

	if (!is_importer(self)) {
		ASSERT_TRUE(meet(self));
		EXPECT_EQ(3, read_byte(self->memory + SIZE - 1));
		return;
	}
	ASSERT_EQ(hipSuccess, hipSetDevice(1));
	ASSERT_EQ(hipSuccess, hipIpcOpenMemHandle((void **)&import, self->handle,
						  hipIpcMemLazyEnablePeerAccess));
	ASSERT_EQ(1, read_byte(import + INSIDE - 1));
	ASSERT_EQ(2, read_byte(import + INSIDE));
	ASSERT_EQ(hipErrorInvalidValue, hipMemset(import, 3, SIZE + 1));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(import, 3, SIZE, NULL));
	ASSERT_EQ(hipErrorInvalidDevicePointer, hipFree(import));
	ASSERT_EQ(hipSuccess, hipIpcCloseMemHandle(import));
	ASSERT_EQ(hipErrorInvalidValue, hipIpcCloseMemHandle(import));
	_exit(!meet(self));
}

TEST_F(ipc, freeing_revokes_the_import_and_ends_the_handle)
{
	void *import;

	if (!is_importer(self)) {
		ASSERT_TRUE(meet(self));
		ASSERT_EQ(hipSuccess, hipFree(self->memory));
		ASSERT_TRUE(meet(self));
		return;
	}
	ASSERT_EQ(hipSuccess, hipIpcOpenMemHandle(&import, self->handle, 0));
	ASSERT_TRUE(meet(self) && meet(self));
	ASSERT_EQ(hipErrorIllegalAddress, hipMemset(import, 0, 1));
	ASSERT_EQ(hipSuccess, hipIpcCloseMemHandle(import));
	ASSERT_EQ(hipErrorInvalidValue, hipIpcOpenMemHandle(&import, self->handle, 0));
	_exit(0);
}

TEST_F(ipc, a_pointer_has_one_handle)
{
	hipIpcMemHandle_t again;

	ASSERT_EQ(hipSuccess, hipIpcGetMemHandle(&again, self->memory + INSIDE));
	EXPECT_EQ(0, memcmp(&again, &self->handle, sizeof(again)));
	ASSERT_EQ(hipSuccess, hipIpcGetMemHandle(&again, self->memory));
	EXPECT_NE(0, memcmp(&again, &self->handle, sizeof(again)));
	ASSERT_EQ(hipSuccess, hipFree(self->memory));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&self->memory, SIZE));
	ASSERT_EQ(hipSuccess, hipIpcGetMemHandle(&again, self->memory + INSIDE));
	EXPECT_NE(0, memcmp(&again, &self->handle, sizeof(again)));
}

TEST_F(ipc, bad_arguments_are_refused)
{
	void *pointer;

	EXPECT_EQ(hipErrorInvalidContext, hipIpcOpenMemHandle(&pointer, self->handle, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcOpenMemHandle(&pointer, self->handle, 2));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcOpenMemHandle(NULL, self->handle, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcOpenMemHandle(&pointer, (hipIpcMemHandle_t){}, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcGetMemHandle(NULL, self->memory));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcCloseMemHandle(self->memory));
	ASSERT_EQ(hipSuccess, hipHostMalloc(&pointer, SIZE, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipIpcGetMemHandle(&self->handle, pointer));
}

TEST_F(ipc, a_strict_importer_must_ask_for_peer_access)
{
	void *import;

	if (!is_importer(self)) {
		ASSERT_TRUE(meet(self));
		return;
	}
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_EQ(hipErrorInvalidValue, hipIpcOpenMemHandle(&import, self->handle, 0));
	ASSERT_EQ(hipSuccess,
		  hipIpcOpenMemHandle(&import, self->handle, hipIpcMemLazyEnablePeerAccess));
	_exit(!meet(self));
}

TEST_HARNESS_MAIN
