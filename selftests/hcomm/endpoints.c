// SPDX-License-Identifier: GPL-2.0-only
/* Endpoints, and Threads, with no communicator. */
#include <sched.h>

#include "helpers.h"
#include "ioctls.h"
#include "party.h"

#define BYTES 4096
#define PEER (!rank->id)

enum {
	READY,
	CONNECTING,
	FAILED,
	TIMED_OUT,
	NO_RESOURCES,
	PEER_HAS_NO_RESOURCES
};

/* The bytes of HcommMemExport(), as a program carries them. */
struct exported {
	uint32_t length;
	char bytes[NOTICEBOARD_BYTES - sizeof(uint32_t)];
};

struct side {
	EndpointHandle endpoint;
	HcommMemHandle memory;
	char *local;
	char *remote;
	ChannelHandle channel;
};

/* The addresses are from the range that is set aside for documentation. */
static EndpointDesc describe(uint32_t id, EndpointLocType place)
{
	EndpointDesc desc;

	OK(EndpointDescInit(&desc, 1));
	desc.protocol = COMM_PROTOCOL_ROCE;
	desc.commAddr.type = COMM_ADDR_TYPE_IP_V4;
	desc.commAddr.addr.s_addr = htonl(0xc0000201 + id);
	desc.loc.locType = place;
	desc.loc.device.devPhyId = id;
	return desc;
}

static EndpointHandle create_endpoint(uint32_t id, EndpointLocType place)
{
	EndpointDesc desc = describe(id, place);
	EndpointHandle endpoint;

	OK(HcommEndpointCreate(&desc, &endpoint));
	return endpoint;
}

static HcommChannelDesc towards(uint32_t id, EndpointLocType place, HcommSocketRole role)
{
	HcommChannelDesc desc;

	OK(HcommChannelDescInit(&desc, 1));
	desc.remoteEndpoint = describe(id, place);
	desc.notifyNum = 2;
	desc.exchangeAllMems = true;
	desc.role = role;
	desc.port = 16666;
	return desc;
}

static ChannelHandle create_channel(EndpointHandle endpoint, CommEngine engine,
				    HcommChannelDesc desc)
{
	ChannelHandle channel;

	OK(HcommChannelCreate(endpoint, engine, &desc, 1, &channel));
	return channel;
}

/* Polls until no channel is connecting, and requires the same status of all. */
static void settle(const ChannelHandle *channels, uint32_t count, int32_t wanted)
{
	int32_t status[8];
	uint32_t settled;

	do {
		OK(HcommChannelGetStatus(channels, count, status));
		for (settled = 0; settled < count && status[settled] != CONNECTING; settled++)
			GIVES(status[settled], wanted);
		sched_yield();
	} while (settled < count);
}

static void export_memory(EndpointHandle endpoint, HcommMemHandle memory, struct exported *exported)
{
	void *bytes;

	OK(HcommMemExport(endpoint, memory, &bytes, &exported->length));
	OK(memcpy_s(exported->bytes, sizeof(exported->bytes), bytes, exported->length));
}

static char *import_memory(EndpointHandle endpoint, const struct exported *exported)
{
	CommMem memory;

	OK(HcommMemImport(endpoint, exported->bytes, exported->length, &memory));
	GIVES(memory.size, 2 * BYTES);
	return memory.addr;
}

/* The first half of the memory is zero, and the second holds the rank's number plus one. */
static struct side open_side(const struct party *rank, CommEngine engine)
{
	bool host = engine == COMM_ENGINE_CPU;
	EndpointLocType place = host ? ENDPOINT_LOC_TYPE_HOST : ENDPOINT_LOC_TYPE_DEVICE;
	struct side side = { .endpoint = create_endpoint(rank->id, place) };
	CommMem memory = { host ? COMM_MEM_TYPE_HOST : COMM_MEM_TYPE_DEVICE, NULL, 2 * BYTES };

	memory.addr = side.local = host ? calloc(2, BYTES) : device_memory(2 * BYTES, 0);
	OK(ferry_fill(side.local + BYTES, 1 + rank->id, BYTES));
	OK(HcommMemReg(side.endpoint, "data", &memory, &side.memory));
	export_memory(side.endpoint, side.memory, noticeboard(rank->id));
	meet_all();
	side.remote = import_memory(side.endpoint, noticeboard(PEER));
	side.channel = create_channel(side.endpoint, engine, towards(PEER, place, rank->id));
	settle(&side.channel, 1, READY);
	return side;
}

static void close_side(const struct party *rank, const struct side *side)
{
	const struct exported *theirs = noticeboard(PEER);

	meet_all();
	OK(HcommChannelDestroy(&side->channel, 1));
	OK(HcommMemUnimport(side->endpoint, theirs->bytes, theirs->length));
	OK(HcommMemUnreg(side->endpoint, side->memory));
	OK(HcommEndpointDestroy(side->endpoint));
}

static bool is_all(const char *host, int byte)
{
	return host[0] == byte && !memcmp(host, host + 1, BYTES - 1);
}

TWO_TESTS(nbi_calls_on_host_memory, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_CPU);

	OK(HcommReadNbi(side.channel, side.local, side.remote + BYTES, BYTES));
	OK(HcommChannelFence(side.channel));
	MUST(is_all(side.local, 1 + PEER));
	memset(side.local, 0, BYTES);
	meet_all();

	OK(HcommWriteNbi(side.channel, side.remote, side.local + BYTES, BYTES));
	OK(HcommChannelNotifyRecord(side.channel, 0));
	OK(HcommChannelNotifyWait(side.channel, 0, PATIENCE));
	MUST(is_all(side.local, 1 + PEER));
	OK(HcommChannelFence(side.channel));
	memset(side.local + BYTES, 5 + (int)rank->id, BYTES);
	meet_all();

	OK(HcommWriteWithNotifyNbi(side.channel, side.remote, side.local + BYTES, BYTES, 1));
	OK(HcommChannelNotifyWait(side.channel, 1, PATIENCE));
	MUST(is_all(side.local, 5 + PEER));
	close_side(rank, &side);
}

ONE_TEST(the_on_thread_forms_take_thread_0, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_CPU);

	if (rank->id == 0) {
		OK(HcommBatchModeStart(NULL));
		OK(HcommReadNbiOnThread(0, side.channel, side.local, side.remote + BYTES, BYTES));
		OK(HcommChannelFenceOnThread(0, side.channel));
		MUST(is_all(side.local, 0));
		OK(HcommBatchModeEnd(NULL));
		OK(HcommChannelFenceOnThread(0, side.channel));
		MUST(is_all(side.local, 2));
		OK(HcommWriteNbiOnThread(0, side.channel, side.remote, side.local, BYTES));
		OK(HcommWriteWithNotifyNbiOnThread(0, side.channel, side.remote + BYTES,
						   side.local + BYTES, BYTES, 0));
		OK(HcommChannelNotifyRecordOnThread(0, side.channel, 1));
	} else {
		OK(HcommChannelNotifyWaitOnThread(0, side.channel, 0, PATIENCE));
		MUST(is_all(side.local, 2) && is_all(side.local + BYTES, 1));
		OK(HcommChannelNotifyWaitOnThread(0, side.channel, 1, PATIENCE));
	}
	close_side(rank, &side);
}

TWO_TESTS(threads_on_device_endpoints, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_AICPU_TS);
	uint32_t notifies = 1;
	ThreadHandle thread;

	OK(HcommThreadAlloc(COMM_ENGINE_AICPU_TS, 1, &notifies, &thread));
	BATCH(OK(HcommWriteWithNotifyOnThread(thread, side.channel, side.remote, side.local + BYTES,
					      BYTES, 1)),
	      OK(HcommChannelNotifyWaitOnThread(thread, side.channel, 1, PATIENCE)));
	OK(HcommThreadJoin(thread, PATIENCE));
	MUST(holds(side.local, 1 + PEER, BYTES));
	OK(HcommThreadFree(&thread, 1));
	close_side(rank, &side);
}

TWO_TESTS(unregistered_memory_is_out_of_reach, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_CPU);
	const struct exported *theirs = noticeboard(PEER);
	char unregistered[8] = "";
	CommMem memory;

	if (rank->id == 1) {
		OK(HcommMemUnreg(side.endpoint, side.memory));
		GIVES(HcommMemUnreg(side.endpoint, side.memory), HCCL_E_PARA);
	}
	meet_all();
	if (rank->id == 0) {
		FAILS(HcommWriteNbi(side.channel, side.remote, unregistered, 1), HCCL_E_PARA,
		      "not in registered memory");
		GIVES(HcommWriteNbi(side.channel, side.remote, side.local + 1, 2 * BYTES),
		      HCCL_E_PARA);
		GIVES(HcommWriteNbi(side.channel, side.remote, side.local, 0), HCCL_E_PARA);
		GIVES(HcommWriteNbi(side.channel, side.remote, side.local + BYTES, BYTES) ?:
			      HcommChannelFence(side.channel),
		      HCCL_E_REMOTE);
		OK(HcommMemUnimport(side.endpoint, theirs->bytes, theirs->length));
		GIVES(HcommWriteNbi(side.channel, side.remote, side.local, 1), HCCL_E_PARA);
		FAILS(HcommMemImport(side.endpoint, theirs->bytes, theirs->length, &memory),
		      HCCL_E_NOT_FOUND, "has unregistered");
	}
	meet_all();
	MUST(is_all(side.local, 0));
}

ONE_TEST(what_ends_in_the_middle_of_a_batch_is_refused_from_then_on, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_AICPU_TS);
	const CommMem pageable = { COMM_MEM_TYPE_HOST, calloc(1, BYTES), BYTES };
	const struct exported *theirs = noticeboard(PEER);
	HcommMemHandle registered;
	uint32_t notifies = 0;
	ThreadHandle thread;

	OK(HcommThreadAlloc(COMM_ENGINE_AICPU_TS, 1, &notifies, &thread));
	OK(HcommMemReg(side.endpoint, "pageable", &pageable, &registered));
	meet_all();
	OK(HcommBatchModeStart(NULL));
	OK(HcommWrite(thread, side.channel, side.remote, pageable.addr, BYTES));
	OK(HcommMemUnreg(side.endpoint, registered));
	FAILS(HcommWrite(thread, side.channel, side.remote, pageable.addr, BYTES), HCCL_E_PARA,
	      "pinned or registered");

	OK(HcommWrite(thread, side.channel, side.remote, side.local + BYTES, BYTES));
	OK(HcommMemUnimport(side.endpoint, theirs->bytes, theirs->length));
	FAILS(HcommWrite(thread, side.channel, side.remote, side.local + BYTES, BYTES), HCCL_E_PARA,
	      "not in memory that");

	side.remote = import_memory(side.endpoint, theirs);
	OK(HcommWrite(thread, side.channel, side.remote, side.local + BYTES, BYTES));
	OK(HcommChannelDestroy(&side.channel, 1));
	FAILS(HcommWrite(thread, side.channel, side.remote, side.local + BYTES, BYTES), HCCL_E_PARA,
	      "not a valid channel");
	MUST(HcommBatchModeEnd(NULL) || HcommThreadJoin(thread, PATIENCE));
	SAID("item 0 is refused");
	meet_all();
	MUST(holds(side.local, 0, BYTES));
	free(pageable.addr);
}

static void unimport_busy_memory(struct party *rank)
{
	struct side side = open_side(rank, COMM_ENGINE_AICPU_TS);
	const struct exported *theirs = noticeboard(PEER);
	uint32_t notifies = 1;
	ThreadHandle threads[2];

	OK(HcommThreadAlloc(COMM_ENGINE_AICPU_TS, 2, &notifies, threads));
	OK(HcommThreadNotifyWaitOnThread(threads[0], 0, PATIENCE));
	OK(HcommWriteOnThread(threads[0], side.channel, side.remote, side.local + BYTES, BYTES));
	FAILS(HcommMemUnimport(side.endpoint, theirs->bytes, theirs->length), HCCL_E_PARA,
	      "queued work");
	OK(HcommThreadNotifyRecordOnThread(threads[1], threads[0], 0));
	OK(HcommThreadJoin(threads[0], PATIENCE));
	OK(HcommThreadFree(threads, 2));
	close_side(rank, &side);
}

TEST(an_import_outlives_a_strict_refusal)
{
	setenv("FERRY_STRICT", "1", 1);
	run_parties("350", BARE, 2, unimport_busy_memory);
}

ONE_TEST(a_wait_on_the_host_ends_in_time_or_with_the_peer, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_CPU);

	if (rank->id == 0) {
		GIVES(HcommChannelNotifyWait(side.channel, 0, 0), HCCL_E_PARA);
		GIVES(HcommChannelNotifyWait(side.channel, 2, 1), HCCL_E_PARA);
		FAILS(HcommChannelNotifyWait(side.channel, 0, 1), HCCL_E_TIMEOUT, "192.0.2.2");
	}
	meet_all();
	if (rank->id == 0) {
		FAILS(HcommChannelNotifyWait(side.channel, 0, PATIENCE), HCCL_E_REMOTE,
		      "peer is gone");
	} else {
		OK(HcommEndpointDestroy(side.endpoint));
		GIVES(HcommChannelFence(side.channel), HCCL_E_PARA);
		GIVES(HcommEndpointDestroy(side.endpoint), HCCL_E_PARA);
	}
}

ONE_TEST(a_wait_on_the_host_points_to_the_open_batch, "350", BARE, 2)
{
	struct side side = open_side(rank, COMM_ENGINE_CPU);

	OK(HcommBatchModeStart(NULL));
	OK(HcommChannelNotifyRecord(side.channel, 0));
	FAILS(HcommChannelNotifyWait(side.channel, 0, 1), HCCL_E_TIMEOUT, "EI0002",
	      "only after HcommBatchModeEnd");
	meet_all();
	OK(HcommBatchModeEnd(NULL));
	OK(HcommChannelNotifyWait(side.channel, 0, PATIENCE));
	close_side(rank, &side);
}

static void expect_pair(ChannelHandle one, ChannelHandle other)
{
	OK(HcommChannelNotifyRecord(one, 0));
	OK(HcommChannelNotifyWait(other, 0, PATIENCE));
}

static void pair_channels(uint32_t first, uint32_t second)
{
	static const char *const names[2][3] = { { "a", NULL, NULL }, { NULL, "a", NULL } };
	const uint32_t ids[] = { first, second };
	ChannelHandle channels[2][3];
	int32_t status;

	for (int end = 0; end < 2; end++) {
		EndpointHandle endpoint = create_endpoint(ids[end], ENDPOINT_LOC_TYPE_HOST);
		HcommChannelDesc descs[3];

		for (int i = 0; i < 3; i++) {
			descs[i] = towards(ids[!end], ENDPOINT_LOC_TYPE_HOST,
					   HCOMM_SOCKET_ROLE_RESERVED);
			descs[i].channelName = names[end][i];
		}
		OK(HcommChannelCreate(endpoint, COMM_ENGINE_CPU, descs, 3, channels[end]));
		FAILS(HcommChannelNotifyRecord(channels[end][0], 0), HCCL_E_UNAVAIL,
		      "not connected");
		OK(HcommChannelGetStatus(&channels[end][2], 1, &status));
		GIVES(status, CONNECTING);
	}
	settle((ChannelHandle *)channels, 6, READY);
	expect_pair(channels[0][0], channels[1][1]);
	expect_pair(channels[0][1], channels[1][0]);
	expect_pair(channels[1][2], channels[0][2]);
}

ONE_TEST(one_thread_pairs_channels_by_name_and_then_in_order, "350", BARE, 1)
{
	pair_channels(0, 1);
	pair_channels(2, 2);
}

ONE_TEST(a_channel_exposes_only_the_listed_memory, "350", BARE, 1)
{
	EndpointHandle ends[] = { create_endpoint(0, ENDPOINT_LOC_TYPE_HOST),
				  create_endpoint(1, ENDPOINT_LOC_TYPE_HOST) };
	HcommChannelDesc desc = towards(0, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_SERVER);
	static char memory[3][2 * BYTES];
	HcommMemHandle handles[3];
	ChannelHandle channels[2];
	struct exported exported;
	char *remote[3];

	for (int i = 0; i < 3; i++) {
		OK(HcommMemReg(ends[i > 0], NULL,
			       &(CommMem){ COMM_MEM_TYPE_HOST, memory[i], 2 * BYTES },
			       &handles[i]));
		export_memory(ends[i > 0], handles[i], &exported);
		remote[i] = import_memory(ends[0], &exported);
	}
	desc.exchangeAllMems = false;
	GIVES(HcommChannelCreate(ends[1], COMM_ENGINE_CPU, &desc, 1, channels), HCCL_E_PARA);
	desc.memHandleNum = 1;
	desc.memHandles = &handles[0];
	FAILS(HcommChannelCreate(ends[1], COMM_ENGINE_CPU, &desc, 1, channels), HCCL_E_PARA,
	      "another endpoint");
	desc.memHandles = &handles[1];
	channels[1] = create_channel(ends[1], COMM_ENGINE_CPU, desc);
	channels[0] = create_channel(ends[0], COMM_ENGINE_CPU,
				     towards(1, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_CLIENT));
	settle(channels, 2, READY);

	memory[0][0] = 4;
	OK(HcommWriteNbi(channels[0], remote[1], memory[0], 1));
	FAILS(HcommWriteNbi(channels[0], remote[2], memory[0], 1), HCCL_E_PARA, "exposes");
	GIVES(HcommWriteNbi(channels[0], remote[0] + 1, memory[0], 1), HCCL_E_PARA);
	OK(HcommChannelFence(channels[0]));
	MUST(memory[1][0] == 4 && !memory[2][0] && !memory[0][1]);
}

ONE_TEST(two_servers_fail, "350", BARE, 1)
{
	HcommChannelDesc desc = towards(1, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_SERVER);
	ChannelHandle channels[2];
	struct capture capture;

	for (uint32_t i = 0; i < 2; i++) {
		desc.remoteEndpoint = describe(!i, ENDPOINT_LOC_TYPE_HOST);
		channels[i] = create_channel(create_endpoint(i, ENDPOINT_LOC_TYPE_HOST),
					     COMM_ENGINE_CPU, desc);
	}
	capture_begin(&capture);
	settle(channels, 2, FAILED);
	MUST(strstr(capture_end(&capture), "are both servers"));
	OK(HcommChannelDestroy(channels, 2));
	GIVES(HcommChannelDestroy(channels, 2), HCCL_E_PARA);
}

ONE_TEST(ends_on_different_ports_time_out, "350", BARE, 1)
{
	ChannelHandle channels[2];

	setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
	for (uint32_t i = 0; i < 2; i++) {
		HcommChannelDesc desc = towards(!i, ENDPOINT_LOC_TYPE_HOST, i);

		desc.port += i;
		channels[i] = create_channel(create_endpoint(i, ENDPOINT_LOC_TYPE_HOST),
					     COMM_ENGINE_CPU, desc);
	}
	settle(channels, 2, TIMED_OUT);
	SAID("EI0006", "on another host");
}

ONE_TEST(the_listed_address_of_another_host_is_refused, "350", BARE, 1)
{
	EndpointHandle endpoint = create_endpoint(0, ENDPOINT_LOC_TYPE_HOST);
	HcommChannelDesc desc = towards(1, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_CLIENT);
	ChannelHandle channel;

	setenv("FERRY_HOSTS", "192.0.2.1,192.0.2.2", 1);
	setenv("FERRY_HOST", "0", 1);
	FAILS(HcommChannelCreate(endpoint, COMM_ENGINE_CPU, &desc, 1, &channel), HCCL_E_NOT_SUPPORT,
	      "192.0.2.2 port 16666 is on another host");
	setenv("FERRY_HOST", "1", 1);
	create_channel(endpoint, COMM_ENGINE_CPU, desc);
}

ONE_TEST(both_ends_learn_which_has_no_resources, "350", BARE, 1)
{
	ChannelHandle channels[2];
	int32_t status;

	for (uint32_t i = 0; i < 2; i++)
		channels[i] = create_channel(create_endpoint(i, ENDPOINT_LOC_TYPE_HOST),
					     COMM_ENGINE_CPU,
					     towards(!i, ENDPOINT_LOC_TYPE_HOST, i));
	OK(HcommChannelGetStatus(&channels[0], 1, &status));
	/* End 1 imports first, because end 0 withdraws its keys when it fails. */
	intercept_ioctl(FERRY_IOCTL_SHARE_IMPORT, 0);
	while (!ioctl_was_intercepted()) {
		OK(HcommChannelGetStatus(&channels[1], 1, &status));
		GIVES(status, CONNECTING);
	}
	intercept_ioctl(FERRY_IOCTL_SHARE_IMPORT, EMFILE);
	settle(&channels[0], 1, NO_RESOURCES);
	settle(&channels[1], 1, PEER_HAS_NO_RESOURCES);
	SAID("could not set up its end");
}

ONE_TEST(bad_descriptions_are_refused, "350", BARE, 1)
{
	HcommChannelDesc desc = towards(1, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_SERVER);
	EndpointHandle endpoint = create_endpoint(0, ENDPOINT_LOC_TYPE_DEVICE), other;
	EndpointDesc bad[4];
	ChannelHandle channel;
	char text[400] = "";
	CommMem memory;

	for (int i = 0; i < 4; i++)
		bad[i] = describe(0, ENDPOINT_LOC_TYPE_DEVICE);
	bad[0].protocol = COMM_PROTOCOL_RESERVED;
	bad[1].commAddr.type = COMM_ADDR_TYPE_RESERVED;
	bad[2].loc.locType = ENDPOINT_LOC_TYPE_RESERVED;
	bad[3].loc.device.devPhyId = 256;
	for (int i = 0; i < 4; i++)
		GIVES(HcommEndpointCreate(&bad[i], &other), HCCL_E_PARA);
	GIVES(HcommEndpointCreate(NULL, &other), HCCL_E_PTR);
	GIVES(HcommEndpointDestroy(NULL), HCCL_E_PTR);

	for (uint32_t length = 0; length < sizeof(text); length += 8)
		GIVES(HcommMemImport(endpoint, text, length, &memory), HCCL_E_PARA);
	desc.channelName = memset(text, 'x', 192);
	FAILS(HcommChannelCreate(endpoint, COMM_ENGINE_CPU, &desc, 1, &channel), HCCL_E_PARA,
	      "191");
	desc.channelName++;
	GIVES(HcommChannelCreate(endpoint, COMM_ENGINE_CPU, &desc, 0, &channel), HCCL_E_PARA);
	OK(HcommChannelCreate(endpoint, COMM_ENGINE_CPU, &desc, 1, &channel));
	OK(HcommEndpointDestroy(endpoint));
}

ONE_TEST(other_products_have_threads_but_no_endpoints, "a3", BARE, 1)
{
	EndpointDesc desc = describe(0, ENDPOINT_LOC_TYPE_DEVICE);
	char *dst = device_memory(BYTES, 0), *src = device_memory(BYTES, 8);
	uint32_t notifies = 64, too_many = 65;
	ThreadHandle threads[201];
	EndpointHandle endpoint;

	FAILS(HcommEndpointCreate(&desc, &endpoint), HCCL_E_NOT_SUPPORT, "350");
	GIVES(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 201, &notifies, threads), HCCL_E_PARA);
	GIVES(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 1, &too_many, threads), HCCL_E_PARA);
	GIVES(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 1, NULL, threads), HCCL_E_PTR);
	OK(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 200, &notifies, threads));
	BATCH(OK(HcommThreadNotifyWaitOnThread(threads[0], 63, PATIENCE)),
	      OK(HcommLocalCopyOnThread(threads[0], dst, src, BYTES)),
	      OK(HcommThreadNotifyRecordOnThread(threads[199], threads[0], 63)));
	OK(HcommThreadFree(threads, 200));
	MUST(holds(dst, 8, BYTES));
	GIVES(HcommThreadFree(threads, 1), HCCL_E_PARA);
	GIVES(HcommThreadNotifyWaitOnThread(threads[0], 0, 1), HCCL_E_PARA);
}

TEST(threads_need_a_current_device)
{
	uint32_t notifies = 1;
	ThreadHandle thread;

	EXPECT_EQ(HCCL_E_RUNTIME, HcommThreadAlloc(COMM_ENGINE_CPU_TS, 1, &notifies, &thread));
}

ONE_TEST(endpoints_in_two_containers_never_meet, "350", BARE, 2)
{
	ChannelHandle channel;

	OK(unshare(CLONE_NEWNET));
	OK(setenv("HCCL_CONNECT_TIMEOUT", "1", 1));
	channel = create_channel(create_endpoint(rank->id, ENDPOINT_LOC_TYPE_HOST), COMM_ENGINE_CPU,
				 towards(PEER, ENDPOINT_LOC_TYPE_HOST, HCOMM_SOCKET_ROLE_RESERVED));
	meet_all();
	settle(&channel, 1, TIMED_OUT);
	SAID("FERRY_JOB");
}

TEST_HARNESS_MAIN
