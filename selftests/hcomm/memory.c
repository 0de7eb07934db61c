// SPDX-License-Identifier: GPL-2.0-only
/* A communicator's staging buffer, registered memory and engine contexts. */
#include "helpers.h"
#include "resources.h"

ONE_TEST(the_staging_buffer_comes_on_first_use, "a3", BARE, 1)
{
	const uint64_t bytes = 96 << 20;
	uint64_t size;
	void *buffer, *again;
	int32_t device = 0;

	setenv("HCCL_BUFFSIZE", "48", 1);
	OK(HcclCommInitAll(1, &device, &rank->comm));
	new_thread(rank);
	MUST(bytes_held_on_devices() < bytes);
	OK(HcclGetHcclBuffer(rank->comm, &buffer, &size));
	GIVES(size, bytes);
	MUST(bytes_held_on_devices() >= bytes);
	OK(HcclGetHcclBuffer(rank->comm, &again, &size));
	MUST(again == buffer);
	GIVES(HcclGetHcclBuffer(rank->comm, NULL, &size), HCCL_E_PTR);
}

RANKS_TEST(registered_memory, "350", 2)
{
	char *device = device_memory(3 * BYTES, 0), *src = device_memory(BYTES, 1 + rank->id),
	     **tags;
	HcclChannelDesc desc = channel_to(PEER);
	char host[BYTES] = "";
	HcclMemHandle handles[3];
	ChannelHandle channel;
	CommMem *remote;
	uint32_t count;

	OK(acquire(rank, desc, &channel));
	OK(register_memory(rank, "device", COMM_MEM_TYPE_DEVICE, device + 1, &handles[0]));
	OK(register_memory(rank, "host", COMM_MEM_TYPE_HOST, host, &handles[1]));
	OK(register_memory(rank, "unlisted", COMM_MEM_TYPE_DEVICE, device + 100, &handles[2]));
	desc.memHandles = handles;
	desc.memHandleNum = 2;
	OK(acquire(rank, desc, &channel));
	OK(HcclChannelGetRemoteMems(rank->comm, channel, &count, &remote, &tags));
	GIVES(count, 3);
	MUST(remote[0].size == STAGING_BYTES && remote[1].size == BYTES);
	MUST(!strcmp(tags[1], "device") && remote[1].type == COMM_MEM_TYPE_DEVICE);
	MUST(!strcmp(tags[2], "host") && remote[2].type == COMM_MEM_TYPE_HOST);

	FAILS(HcommWriteOnThread(rank->thread, channel, (char *)remote[1].addr + 1, src, BYTES),
	      HCCL_E_PARA, "\"device\"");
	FAILS(HcommWriteReduceOnThread(rank->thread, channel, remote[1].addr, src, 1,
				       HCOMM_DATA_TYPE_INT32, HCOMM_REDUCE_SUM),
	      HCCL_E_PARA, "not aligned");
	OK(HcommWriteOnThread(rank->thread, channel, remote[1].addr, src, BYTES));
	OK(HcommWriteOnThread(rank->thread, channel, remote[2].addr, src, BYTES));
	ping(rank, channel);
	MUST(holds(device, 0, 1) && holds(device + 1, 1 + PEER, BYTES));
	MUST(holds(device + 1 + BYTES, 0, BYTES));
	MUST(host[0] == 1 + PEER && host[BYTES - 1] == 1 + PEER);

	/* Registered pageable memory is a local operand too. */
	OK(HcommWriteOnThread(rank->thread, channel, remote[0].addr, host, BYTES));
	ping(rank, channel);
	MUST(holds(rank->staging, 1 + rank->id, BYTES));
}

SOLO_TEST(bad_registrations_are_refused, "350")
{
	char *device = device_memory(BYTES, 0), tag[HCCL_RES_TAG_MAX_LEN + 2] = "";
	HcclMemHandle handle;

	memset(tag, 'x', HCCL_RES_TAG_MAX_LEN + 1);
	FAILS(register_memory(rank, tag, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PARA,
	      "255");
	OK(register_memory(rank, tag + 1, COMM_MEM_TYPE_DEVICE, device, &handle));
	GIVES(register_memory(rank, tag + 1, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, device + 1, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, tag, &handle), HCCL_E_PARA);
	FAILS(register_memory(rank, "a", COMM_MEM_TYPE_HOST, device, &handle), HCCL_E_PARA,
	      "is device memory");
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_INVALID, device, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, NULL, &handle), HCCL_E_PTR);
	GIVES(register_memory(rank, NULL, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PTR);
}

SOLO_TEST(only_the_350_registers_memory, "a3")
{
	HcclMemHandle handle;

	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, rank->staging, &handle),
	      HCCL_E_NOT_SUPPORT);
}

SOLO_TEST(engine_contexts, "a3")
{
	const CommEngine on_device = COMM_ENGINE_AICPU, on_host = COMM_ENGINE_CPU_TS;
	void *device, *host, *found;
	struct capture capture;
	uint64_t size = 64;
	char text[4];

	capture_begin(&capture);
	GIVES(HcclEngineCtxGet(rank->comm, "op", on_device, &found, &size), HCCL_E_NOT_FOUND);
	MUST(!*capture_end(&capture));
	OK(HcclEngineCtxCreate(rank->comm, "op", on_device, size, &device));
	OK(HcclEngineCtxCreate(rank->comm, "op", on_host, 8, &host));
	GIVES(HcclEngineCtxCreate(rank->comm, "op", on_host, 8, &found), HCCL_E_PARA);
	GIVES(HcclEngineCtxCreate(rank->comm, "empty", on_host, 0, &found), HCCL_E_PARA);
	GIVES(HcclEngineCtxCreate(rank->comm, "huge", on_host, UINT64_MAX, &found), HCCL_E_MEMORY);
	OK(HcclEngineCtxGet(rank->comm, "op", on_host, &found, &size));
	MUST(found == host && size == 8);

	OK(HcclEngineCtxCopy(rank->comm, on_device, "op", "abc", 4, 60));
	OK(HcclEngineCtxCopy(rank->comm, on_host, "op", "xyz", 4, 4));
	GIVES(HcclEngineCtxCopy(rank->comm, on_device, "op", "abc", 4, 61), HCCL_E_PARA);
	GIVES(HcclEngineCtxCopy(rank->comm, on_host, "op", "abc", 4, UINT64_MAX), HCCL_E_PARA);
	GIVES(HcclEngineCtxCopy(rank->comm, on_host, "no", "abc", 4, 0), HCCL_E_NOT_FOUND);
	download(text, (char *)device + 60, sizeof(text));
	MUST(!strcmp(text, "abc") && !strcmp((char *)host + 4, "xyz"));

	OK(HcclEngineCtxDestroy(rank->comm, "op", on_host));
	GIVES(HcclEngineCtxDestroy(rank->comm, "op", on_host), HCCL_E_PARA);
	OK(HcclEngineCtxGet(rank->comm, "op", on_device, &found, &size));
	MUST(found == device && size == 64);
}

static void destroy_a_busy_context(struct party *rank)
{
	const CommEngine engine = COMM_ENGINE_AICPU;
	struct gate gate;
	void *context;
	uint64_t size;

	OK(HcclEngineCtxCreate(rank->comm, "op", engine, BYTES, &context));
	OK(gate_close(&gate, rank->stream));
	OK(aclrtMemsetAsync(context, BYTES, 1, BYTES, rank->stream));
	FAILS(HcclEngineCtxDestroy(rank->comm, "op", engine), HCCL_E_PARA, "queued work");
	OK(HcclEngineCtxGet(rank->comm, "op", engine, &context, &size));
	gate_open(&gate);
	finish(rank);
	OK(HcclEngineCtxDestroy(rank->comm, "op", engine));

	/* With its memory gone there is nothing to keep a context for. */
	OK(HcclEngineCtxCreate(rank->comm, "op", engine, BYTES, &context));
	OK(aclrtFree(context));
	FAILS(HcclEngineCtxDestroy(rank->comm, "op", engine), HCCL_E_PARA, "the program freed");
	GIVES(HcclEngineCtxGet(rank->comm, "op", engine, &context, &size), HCCL_E_NOT_FOUND);
}

TEST(a_context_outlives_a_strict_refusal)
{
	setenv("FERRY_STRICT", "1", 1);
	run_on_product("a3", destroy_a_busy_context);
}

TEST_HARNESS_MAIN
