/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory on device 0, exported under one key for any process and under one with an allow-list. */
#ifndef SELFTESTS_IPC_FIXTURE_H
#define SELFTESTS_IPC_FIXTURE_H

#include "acl_helpers.h"

#define BYTES (16 * PAGE)
#define SEED 1000
#define KEY_BYTES 65
#define ANY_PROCESS ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION
#define WITH_PEER_ACCESS ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS

static inline aclError export_to_all(void *memory, size_t length, char *key)
{
	return aclrtIpcMemGetExportKey(memory, length, key, KEY_BYTES, ANY_PROCESS);
}

/* Also makes @device the current one. */
static inline char *import_on(int32_t device, const char *key)
{
	void *memory = NULL;

	must(aclrtSetDevice(device) || aclrtIpcMemImportByKey(&memory, key, WITH_PEER_ACCESS));
	return memory;
}

static inline aclError try_import(const char *key)
{
	void *memory;

	return aclrtIpcMemImportByKey(&memory, key, 0);
}

/* Without a host's mark, the second half of a key is the complement of the first. */
static inline void remove_mark(char *key)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t at = 0; at < KEY_BYTES / 2; at++)
		key[KEY_BYTES / 2 + at] = digits[15 - (strchr(digits, key[at]) - digits)];
}

FIXTURE(ipc)
{
	char *memory;
	char key[KEY_BYTES];
	char listed_key[KEY_BYTES];
	struct peer peer;
};

FIXTURE_SETUP(ipc)
{
	ASSERT_ACL(aclrtSetDevice(0));
	self->memory = new_device_memory(BYTES, SEED);
	ASSERT_ACL(export_to_all(self->memory, BYTES, self->key));
	ASSERT_ACL(aclrtIpcMemGetExportKey(self->memory, BYTES, self->listed_key, KEY_BYTES, 0));
}

/* Each test is a process, whose exit releases everything. */
FIXTURE_TEARDOWN(ipc)
{
}

#endif
