/* SPDX-License-Identifier: GPL-2.0-only */
/* For the tests of what a communicator gives a custom operator. */
#ifndef SELFTESTS_HCOMM_RESOURCES_H
#define SELFTESTS_HCOMM_RESOURCES_H

#include "party.h"

#define BYTES 4096
#define PEER (!rank->id)

static inline HcclResult acquire(const struct party *rank, HcclChannelDesc desc,
				 ChannelHandle *channel)
{
	return HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, &desc, 1, channel);
}

/*
 * Passes a signal each way, which shows that the two ends belong together. The second notify keeps
 * a rank from recording the first again before its peer has waited for it.
 */
static inline void ping(const struct party *rank, ChannelHandle channel)
{
	for (uint32_t index = 0; index < 2; index++) {
		OK(HcommChannelNotifyRecordOnThread(rank->thread, channel, index));
		OK(HcommChannelNotifyWaitOnThread(rank->thread, channel, index, PATIENCE));
	}
	finish(rank);
}

static inline HcclResult register_memory(const struct party *rank, const char *tag,
					 CommMemType type, void *address, HcclMemHandle *handle)
{
	return HcclCommMemReg(rank->comm, tag, &(CommMem){ type, address, BYTES }, handle);
}

static inline size_t count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;
	char line[512];

	MUST(maps);
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "ferry");
	fclose(maps);
	return count;
}

#endif
