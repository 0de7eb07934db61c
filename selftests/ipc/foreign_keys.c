// SPDX-License-Identifier: GPL-2.0-only
/* Keys with another host's mark, and keys with none, as the last release made them. */
#include "fixture.h"
#include "other_host.h"

#include <hip/hip_runtime_api.h>

#define FABRIC ACL_MEM_SHARE_HANDLE_TYPE_FABRIC
#define FOREIGN "exported on another host"
#define UNKNOWN "never exported on this host"

struct keys {
	char memory[KEY_BYTES];
	char notify[KEY_BYTES];
	aclrtIpcEventHandle event;
	aclrtMemFabricHandle fabric;
	uint64_t integer;
	hipIpcMemHandle_t hip;
};

static aclrtDrvMemHandle new_physical(void)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	aclrtDrvMemHandle physical;

	must(aclrtMallocPhysical(&physical, 2 * MIB, &prop, 0));
	return physical;
}

static void export_all(struct keys *keys)
{
	aclrtNotify notify;
	aclrtEvent event;
	void *memory;

	must(aclrtSetDevice(0) ||
	     export_to_all(new_device_memory(BYTES, SEED), BYTES, keys->memory));
	must(aclrtCreateNotify(&notify, 0) ||
	     aclrtNotifyGetExportKey(notify, keys->notify, KEY_BYTES,
				     ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION));
	must(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC) ||
	     aclrtIpcGetEventHandle(event, &keys->event));
	must(aclrtMemExportToShareableHandleV2(new_physical(), 1, FABRIC, &keys->fabric));
	must(aclrtMemExportToShareableHandle(new_physical(), 0, 1, &keys->integer));
	must(hipMalloc(&memory, BYTES) || hipIpcGetMemHandle(&keys->hip, memory));
}

/* Returns the keys of a child, which lives until it is ended. */
static struct keys *start_exporter(bool foreign, pid_t *child)
{
	struct keys *keys = mmap(NULL, sizeof(*keys), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status;

	*child = fork();
	if (!*child) {
		if (foreign)
			pose_as_host("other", "other");
		export_all(keys);
		_exit(raise(SIGSTOP));
	}
	must(waitpid(*child, &status, WUNTRACED) < 0 || !WIFSTOPPED(status) || aclrtSetDevice(0));
	return keys;
}

static void end_exporter(pid_t child)
{
	must(kill(child, SIGKILL) || waitpid(child, NULL, 0) < 0);
}

static void expect_imports(struct __test_metadata *_metadata, struct keys *keys)
{
	void *handle;

	EXPECT_TRUE(device_holds(import_on(0, keys->memory), BYTES, SEED));
	EXPECT_EQ(0, aclrtNotifyImportByKey(&handle, keys->notify, 0));
	EXPECT_EQ(0, aclrtIpcOpenEventHandle(keys->event, &handle));
	EXPECT_EQ(0, aclrtMemImportFromShareableHandleV2(&keys->fabric, FABRIC, 0, &handle));
	EXPECT_EQ(0, aclrtMemImportFromShareableHandle(keys->integer, 0, &handle));
	EXPECT_EQ(0, hipIpcOpenMemHandle(&handle, keys->hip, hipIpcMemLazyEnablePeerAccess));
}

static void expect_refusals(struct __test_metadata *_metadata, struct keys *keys, const char *words)
{
	int32_t pid = host_pid();
	void *handle;

	EXPECT_ACL(507899, try_import(keys->memory), words);
	EXPECT_ACL(507899, aclrtIpcMemSetImportPid(keys->memory, &pid, 1), words);
	EXPECT_ACL(507899, aclrtNotifyImportByKey(&handle, keys->notify, 0), words);
	EXPECT_ACL(507899, aclrtIpcOpenEventHandle(keys->event, &handle), words);
	EXPECT_ACL(507899, aclrtMemImportFromShareableHandleV2(&keys->fabric, FABRIC, 0, &handle),
		   words);
	/* It has no room for a mark. */
	EXPECT_ACL(507899, aclrtMemImportFromShareableHandle(keys->integer, 0, &handle), UNKNOWN);
	EXPECT_NE(0, hipIpcOpenMemHandle(&handle, keys->hip, hipIpcMemLazyEnablePeerAccess));
	EXPECT_CONTAINS(ferry_last_error(), words);
	EXPECT_EQ(-ENOKEY, ferry_import(keys->memory, 0, 0, &handle, NULL));
	EXPECT_CONTAINS(ferry_last_error(), words);
}

TEST(another_hosts_keys_are_refused_by_name)
{
	pid_t child;
	struct keys *keys = start_exporter(true, &child);

	end_exporter(child);
	expect_refusals(_metadata, keys, FOREIGN);
}

TEST(this_hosts_ended_keys_are_not_called_foreign)
{
	pid_t child;
	struct keys *keys = start_exporter(false, &child);

	end_exporter(child);
	expect_refusals(_metadata, keys, UNKNOWN);
}

TEST(a_container_with_its_own_boot_id_still_shares)
{
	pid_t child;
	struct keys *keys = start_exporter(true, &child);
	void *memory;

	expect_imports(_metadata, keys);
	EXPECT_EQ(0, ferry_import(keys->memory, 1, FERRY_IMPORT_ENABLE_PEER, &memory, NULL));
	end_exporter(child);
	EXPECT_EQ(0, aclrtIpcMemClose(keys->memory));
	EXPECT_EQ(0, ferry_share_close(keys->memory));
}

TEST(keys_of_the_last_release_still_import)
{
	pid_t child;
	struct keys *keys = start_exporter(false, &child);

	remove_mark(keys->memory);
	remove_mark(keys->notify);
	memset(keys->event.reserved + FERRY_KEY_BYTES, 0, sizeof(keys->event) - FERRY_KEY_BYTES);
	memset(keys->fabric.data + FERRY_KEY_BYTES, 0, sizeof(keys->fabric) - FERRY_KEY_BYTES);
	memset(keys->hip.reserved + FERRY_KEY_BYTES, 0, sizeof(keys->hip) - FERRY_KEY_BYTES);
	expect_imports(_metadata, keys);
	end_exporter(child);
	expect_refusals(_metadata, keys, UNKNOWN);
}

TEST_HARNESS_MAIN
