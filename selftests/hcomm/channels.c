// SPDX-License-Identifier: GPL-2.0-only
/* How the ranks of a communicator get their channels. */
#include <pthread.h>

#include "helpers.h"
#include "resources.h"

RANKS_TEST(channels_are_reused_and_involve_only_their_ends, "a3", 3)
{
	ChannelHandle channel, again, other;
	HcclChannelDesc desc = channel_to(PEER);

	if (rank->id == 2)
		return;
	OK(acquire(rank, desc, &channel));
	if (rank->id == 0) {
		OK(acquire(rank, desc, &again));
		MUST(again == channel);
	}
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, &desc, 1, &other));
	MUST(other != channel);
	ping(rank, channel);
	ping(rank, other);
}

/* Rank 2 comes to rank 0 only after rank 1 has its channel from there. */
RANKS_TEST(one_call_serves_its_peers_in_any_order, "a3", 3)
{
	static const uint32_t order[3][2] = { { 2, 1 }, { 0, 2 }, { 1, 0 } };
	HcclChannelDesc descs[] = { channel_to(order[rank->id][0]),
				    channel_to(order[rank->id][1]) };
	ChannelHandle channels[2];

	if (rank->id == 0)
		OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 2, channels));
	for (int i = 0; i < 2; i++) {
		OK(acquire(rank, descs[i], &channels[i]));
		OK(HcommChannelNotifyRecordOnThread(rank->thread, channels[i], 0));
	}
	for (int i = 0; i < 2; i++)
		OK(HcommChannelNotifyWaitOnThread(rank->thread, channels[i], 0, PATIENCE));
}

ONE_TEST(a_rank_may_leave_as_soon_as_it_has_its_channel, "a3", PROCESSES, 2)
{
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;

	desc.notifyNum = 64;
	OK(acquire(rank, desc, &channel));
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

ONE_TEST(bad_descriptors_are_refused, "a3", THREADS, 2)
{
	HcclChannelDesc desc = channel_to(PEER), twice[] = { desc, desc };
	ChannelHandle channels[2];

	FAILS(acquire(rank, channel_to(rank->id), channels), HCCL_E_PARA, "to itself");
	FAILS(acquire(rank, channel_to(2), channels), HCCL_E_PARA, "remoteRank is 2");
	FAILS(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, twice, 2, channels), HCCL_E_PARA,
	      "descriptor 1 repeats descriptor 0");
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, twice, 0, channels), HCCL_E_PARA);
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, NULL, 1, channels), HCCL_E_PTR);
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU, twice, 1, channels),
	      HCCL_E_NOT_SUPPORT);
	FAILS(acquire(rank, (HcclChannelDesc){ .remoteRank = PEER }, channels), HCCL_E_PARA,
	      "HcclChannelDescInit");
	desc.notifyNum = 65;
	FAILS(acquire(rank, desc, channels), HCCL_E_PARA, "notifyNum is 65");
	desc.notifyNum = 1;
	desc.channelProtocol = COMM_PROTOCOL_RESERVED;
	GIVES(acquire(rank, desc, channels), HCCL_E_PARA);
	desc.channelProtocol = COMM_PROTOCOL_UB_CTP;
	GIVES(acquire(rank, desc, channels), HCCL_E_NOT_SUPPORT);

	desc.channelProtocol = rank->id ? COMM_PROTOCOL_ROCE : COMM_PROTOCOL_HCCS;
	MUST(acquire(rank, desc, channels));
	OK(acquire(rank, channel_to(PEER), channels));
	ping(rank, channels[0]);
}

/* One call makes both communicators, so that no rank has to arrive within the short limit. */
static void join_with_short_limit(struct party *rank)
{
	HcclComm *comms = noticeboard(0);
	int32_t devices[] = { 0, 1 };

	meet_all();
	if (rank->id == 0) {
		setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
		OK(HcclCommInitAll(2, devices, comms));
	}
	meet_all();
	rank->comm = comms[rank->id];
}

ONE_TEST(a_missing_mirror_call_times_out, "a3", THREADS | BARE, 2)
{
	ChannelHandle channel;

	join_with_short_limit(rank);
	if (rank->id == 0)
		FAILS(acquire(rank, channel_to(1), &channel), HCCL_E_TIMEOUT, "EI0006", "rank 1");
	meet_all();
	if (rank->id == 1)
		FAILS(acquire(rank, channel_to(0), &channel), HCCL_E_REMOTE,
		      "rank 0 left, or gave up");
}

ONE_TEST(a_peer_that_leaves_ends_the_wait_for_it, "a3", THREADS, 2)
{
	ChannelHandle channel;

	meet_all();
	if (rank->id == 0) {
		FAILS(acquire(rank, channel_to(1), &channel), HCCL_E_REMOTE, "rank 1 left");
		return;
	}
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

ONE_TEST(channels_of_different_engines_do_not_pair, "a3", THREADS | BARE, 2)
{
	CommEngine engine = rank->id ? COMM_ENGINE_CCU : COMM_ENGINE_AICPU;
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;

	join_with_short_limit(rank);
	FAILS(HcclChannelAcquire(rank->comm, engine, &desc, 1, &channel), HCCL_E_TIMEOUT, "EI0006");
}

struct acquisition {
	const struct party *rank;
	CommEngine engine;
	ChannelHandle channel;
};

static void *acquire_for_engine(void *argument)
{
	struct acquisition *wanted = argument;
	HcclChannelDesc desc = channel_to(!wanted->rank->id);

	OK(HcclChannelAcquire(wanted->rank->comm, wanted->engine, &desc, 1, &wanted->channel));
	return NULL;
}

ONE_TEST(engines_connect_side_by_side, "a3", PROCESSES, 2)
{
	struct acquisition wanted[] = { { rank, COMM_ENGINE_AICPU, 0 },
					{ rank, COMM_ENGINE_CPU_TS, 0 } };
	pthread_t thread;

	OK(pthread_create(&thread, NULL, acquire_for_engine, &wanted[PEER]));
	acquire_for_engine(&wanted[rank->id]);
	OK(pthread_join(thread, NULL));
	ping(rank, wanted[0].channel);
	ping(rank, wanted[1].channel);
}

ONE_TEST(the_350_has_repeated_channels_and_channels_to_itself, "350", PROCESSES, 2)
{
	HcclChannelDesc descs[] = { channel_to(PEER), channel_to(rank->id), channel_to(PEER) };
	ChannelHandle channels[3], again[3];
	uint64_t size;
	void *own;

	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 3, channels));
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 3, again));
	MUST(channels[0] != channels[2] && !memcmp(channels, again, sizeof(again)));
	for (int i = 0; i < 3; i++)
		ping(rank, channels[i]);
	OK(HcclChannelGetHcclBuffer(rank->comm, channels[1], &own, &size));
	OK(HcommWriteOnThread(rank->thread, channels[1], own, device_memory(BYTES, 3), BYTES));
	finish(rank);
	MUST(holds(rank->staging, 3, BYTES));
}

TEST_HARNESS_MAIN
