/* SPDX-License-Identifier: GPL-2.0-only */
/* HCCL ranks and hipFile loads, for the tests of the debugging aids. */
#ifndef SELFTESTS_DEBUGGING_JOBS_H
#define SELFTESTS_DEBUGGING_JOBS_H

#include "helpers.h"
#include "scratch_file.h"

#include <signal.h>
#include <sys/prctl.h>

#include <hccl/hccl.h>
#include <hip/hip_runtime_api.h>
#include <hipfile.h>

#define RANK_BYTES 65536
#define MAX_RANKS 12

struct rank {
	uint32_t id;
	HcclComm comm;
	aclrtStream stream;
	char *memory;
	pid_t pids[MAX_RANKS]; /* in rank 0 */
};

/* Forks all ranks but 0, and returns in each. They die with rank 0. */
static inline int start_ranks(struct rank *self, uint32_t count)
{
	HcclRootInfo root;

	*self = (struct rank){ .pids = { getpid() } };
	if (aclrtSetDevice(0) || HcclGetRootInfo(&root))
		return -1;
	for (uint32_t id = 1; id < count && !self->id; id++) {
		self->pids[id] = fork();
		if (!self->pids[id]) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			self->id = id;
		}
	}
	return aclrtSetDevice((int)self->id % 8) || aclrtCreateStream(&self->stream) ||
	       aclrtMalloc((void **)&self->memory, RANK_BYTES, ACL_MEM_MALLOC_NORMAL_ONLY) ||
	       HcclCommInitRootInfo(count, &root, self->id, &self->comm);
}

static inline HcclSendRecvItem item(const struct rank *self, HcclSendRecvType type, size_t offset,
				    size_t bytes, uint32_t peer)
{
	return (HcclSendRecvItem){ type, self->memory + offset, bytes, HCCL_DATA_TYPE_INT8, peer };
}

static inline int run_batch(const struct rank *self, HcclSendRecvItem *items, uint32_t count)
{
	return (int)HcclBatchSendRecv(items, count, self->comm, self->stream) ?:
		       aclrtSynchronizeStream(self->stream);
}

#define MAPPING_BYTES (2 << 20)

/* Virtual memory on device 0. */
static inline aclError map_physical(void **address)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	aclrtDrvMemHandle physical;

	return aclrtMallocPhysical(&physical, MAPPING_BYTES, &prop, 0)		  ?:
		       aclrtReserveMemAddress(address, MAPPING_BYTES, 0, NULL, 0) ?:
		       aclrtMapMem(*address, MAPPING_BYTES, 0, physical, 0);
}

#define LOAD_ENTRIES 8
#define LOAD_BYTES 4096

struct load {
	hipFileBatchHandle_t batch;
	hipFileIOEvents_t events[LOAD_ENTRIES];
	char *memory;
};

/* Submits reads of a file with pattern 1. Entry i has the cookie i. */
static inline int start_load(struct load *load)
{
	static char contents[LOAD_ENTRIES * LOAD_BYTES];
	hipFileDescr_t descriptor = { .type = hipFileHandleTypeOpaqueFD };
	hipFileIOParams_t entries[LOAD_ENTRIES];
	hipFileHandle_t file;

	descriptor.handle.fd = open_scratch_file(getenv("FERRY_SCRATCH") ?: "/tmp", 0);
	pattern_fill(contents, sizeof(contents), 1);
	if (write(descriptor.handle.fd, contents, sizeof(contents)) != sizeof(contents) ||
	    ferry_alloc(0, sizeof(contents), (void **)&load->memory) ||
	    hipFileHandleRegister(&file, &descriptor).err ||
	    hipFileBatchIOSetUp(&load->batch, LOAD_ENTRIES).err)
		return -1;
	for (int64_t i = 0; i < LOAD_ENTRIES; i++)
		entries[i] = (hipFileIOParams_t){
			.mode = hipFileBatch,
			.u.batch = { load->memory, i * LOAD_BYTES, i * LOAD_BYTES, LOAD_BYTES },
			.fh = file,
			.opcode = hipFileBatchRead,
			.cookie = (void *)i,
		};
	return hipFileBatchIOSubmit(load->batch, LOAD_ENTRIES, entries, 0).err;
}

static inline int finish_load(struct load *load)
{
	unsigned int count = LOAD_ENTRIES;

	return hipFileBatchIOGetStatus(load->batch, count, &count, load->events, NULL).err ||
	       count != LOAD_ENTRIES;
}

#endif
