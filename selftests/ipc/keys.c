// SPDX-License-Identifier: GPL-2.0-only
/* Exporting, importing and closing, and every cause of a refusal. */
#include "fixture.h"
#include "scratch_file.h"

#include <ctype.h>

#include <hipfile.h>

TEST_F(ipc, both_processes_see_the_same_pages)
{
	if (peer_fork(&self->peer)) {
		aclrtPtrAttributes attributes;
		char *import, *local;

		peer_meet(&self->peer);
		import = import_on(1, self->listed_key);
		EXPECT_TRUE(device_holds(import, BYTES, SEED));
		ASSERT_ACL(aclrtPointerGetAttributes(import, &attributes));
		EXPECT_EQ(ACL_MEM_LOCATION_TYPE_DEVICE, attributes.location.type);
		local = new_device_memory(BYTES, 2);
		ASSERT_ACL(queue_copy(import, local, BYTES, NULL) || aclrtSynchronizeStream(NULL));
		peer_meet(&self->peer);
		peer_meet(&self->peer);
		EXPECT_TRUE(device_holds(import, BYTES, 3));
		EXPECT_EQ(0, aclrtIpcMemClose(self->listed_key));
		EXPECT_ACL(107000, aclrtFree(import), "freed");
		_exit(0);
	}

	ASSERT_ACL(aclrtIpcMemSetImportPid(self->listed_key, &self->peer.pid, 1));
	peer_meet(&self->peer);
	peer_meet(&self->peer);
	EXPECT_TRUE(device_holds(self->memory, BYTES, 2));
	device_put(self->memory, BYTES, 3);
	peer_meet(&self->peer);
	EXPECT_EQ(0, peer_end(&self->peer));
	EXPECT_EQ(0, aclrtIpcMemClose(self->listed_key));
	EXPECT_TRUE(device_holds(self->memory, BYTES, 3));
}

TEST_F(ipc, an_import_takes_file_io)
{
	hipFileDescr_t file = { .type = hipFileHandleTypeOpaqueFD };
	char *import = import_on(0, self->key);
	hipFileHandle_t handle;

	file.handle.fd = open_scratch_file(getenv("FERRY_SCRATCH") ?: "/tmp", 0);
	ASSERT_EQ(hipFileSuccess, hipFileHandleRegister(&handle, &file).err);
	ASSERT_EQ(PAGE, hipFileWrite(handle, import, PAGE, 0, 0));
	ASSERT_EQ(PAGE, hipFileRead(handle, import, PAGE, 0, PAGE));
	EXPECT_TRUE(device_holds(self->memory + PAGE, PAGE, SEED));
}

TEST_F(ipc, keys_are_printable_and_unrelated)
{
	bool varies[KEY_BYTES - 1] = { false };
	char key[KEY_BYTES + 1];

	for (int i = 0; i < 32; i++) {
		key[KEY_BYTES] = '!';
		ASSERT_ACL(export_to_all(self->memory, BYTES, key));
		ASSERT_EQ(64, strlen(key));
		ASSERT_EQ('!', key[KEY_BYTES]);
		for (size_t at = 0; at < ARRAY_SIZE(varies); at++) {
			ASSERT_TRUE(isgraph(key[at]));
			varies[at] |= key[at] != self->key[at];
		}
	}
	EXPECT_EQ(NULL, memchr(varies, false, sizeof(varies)));

	for (size_t at = 0; at < ARRAY_SIZE(varies); at += 7) {
		strcpy(key, self->key);
		key[at] = key[at] == '0' ? '1' : '0';
		EXPECT_ACL(507899, try_import(key), "damaged");
	}
}

TEST_F(ipc, imports_are_counted_for_each_device)
{
	char *first = import_on(0, self->key), *other = import_on(1, self->key);

	EXPECT_NE(self->memory, first);
	EXPECT_NE(first, other);
	EXPECT_EQ(first, import_on(0, self->key));
	EXPECT_ACL(107000, aclrtFree(first), "import");

	ASSERT_ACL(aclrtIpcMemClose(self->key));
	EXPECT_TRUE(device_holds(first, BYTES, SEED));
	ASSERT_ACL(aclrtIpcMemClose(self->key));
	EXPECT_EQ(-1, device_byte(first));
	EXPECT_TRUE(device_holds(other, BYTES, SEED));

	/* The last import, and then the export. */
	ASSERT_ACL(aclrtIpcMemClose(self->key));
	ASSERT_ACL(aclrtIpcMemClose(self->key));
	EXPECT_ACL(507899, aclrtIpcMemClose(self->key), "closed it already");
	EXPECT_ACL(507899, try_import(self->key), "closed");
}

TEST_F(ipc, wrong_arguments_have_their_codes)
{
	char key[KEY_BYTES + 1];
	int32_t pids[32] = { 1 };
	void *memory;

	EXPECT_ACL(100000, export_to_all(NULL, BYTES, key), "devPtr");
	EXPECT_ACL(100000, export_to_all(self->memory, BYTES, NULL), "key");
	EXPECT_ACL(107000, export_to_all(self->memory, 0, key), "size");
	EXPECT_ACL(107000, aclrtIpcMemGetExportKey(self->memory, 1, key, 64, 0), "65");
	EXPECT_ACL(107000, aclrtIpcMemGetExportKey(self->memory, 1, key, 65, 2), "flags");
	EXPECT_ACL(100000, aclrtIpcMemSetImportPid(self->listed_key, NULL, 1), "pid");
	EXPECT_ACL(107000, aclrtIpcMemSetImportPid(self->listed_key, pids, 0), "1 to 31");
	EXPECT_ACL(107000, aclrtIpcMemSetImportPid(self->listed_key, pids, 32), "1 to 31");
	EXPECT_ACL(207006, aclrtIpcMemSetImportPid(self->key, pids, 1), "pid validation");
	EXPECT_ACL(100000, aclrtIpcMemImportByKey(NULL, self->key, 0), "devPtr");
	EXPECT_ACL(107000, aclrtIpcMemImportByKey(&memory, self->key, 2), "flags");
	EXPECT_ACL(100000, aclrtIpcMemClose(NULL), "key");
	EXPECT_ACL(107000, try_import(""), "empty");
	snprintf(key, sizeof(key), "%s0", self->key);
	EXPECT_ACL(107000, try_import(key), "longer");
	EXPECT_ACL(507899, try_import("abc"), "3 characters");

	ASSERT_ACL(aclrtResetDevice(0));
	EXPECT_EQ(107002, export_to_all(self->memory, BYTES, key));
	EXPECT_EQ(107002, try_import(self->key));
	EXPECT_EQ(107002, aclrtIpcMemClose(self->key));
}

TEST_F(ipc, each_refused_export_says_why)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	aclrtDrvMemHandle physical;
	char key[KEY_BYTES];
	void *memory;

	EXPECT_ACL(507899, export_to_all(self->memory + 64, 1, key), "not aligned");
	EXPECT_ACL(507899, export_to_all(self->memory + getpagesize(), BYTES, key), "beyond");
	EXPECT_ACL(507899, export_to_all(self->memory, SIZE_MAX, key), "beyond");
	EXPECT_ACL(507899, export_to_all(key, 1, key), "host memory");
	EXPECT_ACL(507899, export_to_all(new_host_memory(1, 0), 1, key), "host memory");
	EXPECT_ACL(507899, export_to_all(import_on(0, self->key), 1, key), "imported");

	ASSERT_ACL(aclrtMalloc(&memory, PAGE, ACL_MEM_ACCESS_USER_SPACE_READONLY));
	EXPECT_ACL(507899, export_to_all(memory, 1, key), "read-only");
	ASSERT_ACL(aclrtMalloc(&memory, 3 * MIB, ACL_MEM_MALLOC_HUGE_FIRST));
	EXPECT_ACL(507899, export_to_all((char *)memory + PAGE, 1, key), "2097152 bytes");
	EXPECT_EQ(0, export_to_all((char *)memory + 2 * MIB, 1, key));
	ASSERT_ACL(aclrtMalloc(&memory, 32, ACL_MEM_MALLOC_HUGE_ONLY));
	EXPECT_EQ(0, export_to_all(memory, 32, key));

	ASSERT_ACL(aclrtMallocPhysical(&physical, 2 * MIB, &prop, 0));
	ASSERT_ACL(aclrtReserveMemAddress(&memory, 2 * MIB, 0, NULL, 0));
	ASSERT_ACL(aclrtMapMem(memory, 2 * MIB, 0, physical, 0));
	EXPECT_ACL(507899, export_to_all(memory, 1, key), "virtual memory");
}

TEST_F(ipc, only_the_exporter_manages_a_key)
{
	if (peer_fork(&self->peer)) {
		int32_t pid = host_pid();

		ASSERT_ACL(aclrtSetDevice(0));
		EXPECT_ACL(507899, aclrtIpcMemSetImportPid(self->listed_key, &pid, 1), "exporter");
		EXPECT_ACL(507899, try_import(self->listed_key), "allow-list");
		EXPECT_ACL(507899, aclrtIpcMemClose(self->key), "neither exported nor imported");
		_exit(0);
	}
	EXPECT_EQ(0, peer_end(&self->peer));
	EXPECT_EQ(0, try_import(self->key));
}

TEST_F(ipc, the_allow_list_binds_the_exporter_too)
{
	int32_t pids[] = { 1, host_pid(), host_pid() };
	aclrtServerPid servers[] = { { 0, pids, 1 }, { 1, NULL, 1 }, { 2, pids, 3 } };

	EXPECT_ACL(107000, aclrtIpcMemImportPidInterServer(NULL, servers, 1), "key");
	EXPECT_ACL(107000, aclrtIpcMemImportPidInterServer(self->listed_key, servers, 0), "no");
	EXPECT_ACL(107000, aclrtIpcMemImportPidInterServer(self->listed_key, servers, 3), "[1]");
	EXPECT_ACL(507899, try_import(self->listed_key), "allow-list");
	ASSERT_ACL(aclrtIpcMemImportPidInterServer(self->listed_key, servers + 2, 1));
	EXPECT_EQ(0, try_import(self->listed_key));
}

TEST_F(ipc, each_process_can_enable_one_half_of_peer_access)
{
	if (peer_fork(&self->peer)) {
		ASSERT_ACL(aclrtSetDevice(3));
		EXPECT_ACL(507899, try_import(self->key), "peer access between devices 3 and 0");
		ASSERT_ACL(aclrtDeviceEnablePeerAccess(0, 0));
		EXPECT_ACL(507899, try_import(self->key), "both directions");
		peer_meet(&self->peer);
		peer_meet(&self->peer);
		EXPECT_EQ(0, try_import(self->key));
		ASSERT_ACL(aclrtDeviceDisablePeerAccess(0));
		EXPECT_ACL(507899, try_import(self->key), "peer access");
		_exit(0);
	}
	peer_meet(&self->peer);
	ASSERT_ACL(aclrtDeviceEnablePeerAccess(3, 0));
	peer_meet(&self->peer);
	EXPECT_EQ(0, peer_end(&self->peer));
}

TEST(the_import_flag_needs_a_direct_path)
{
	const uint64_t notify_flag = ACL_RT_NOTIFY_IMPORT_FLAG_ENABLE_PEER_ACCESS;
	char key[KEY_BYTES], notify_key[KEY_BYTES];
	aclrtNotify notify;
	int32_t enabled;
	void *import;

	setenv("FERRY_PRODUCT", "a2-box16", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(export_to_all(new_device_memory(BYTES, SEED), BYTES, key));
	ASSERT_ACL(aclrtCreateNotify(&notify, 0));
	ASSERT_ACL(aclrtNotifyGetExportKey(notify, notify_key, KEY_BYTES,
					   ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION));

	ASSERT_ACL(aclrtSetDevice(9));
	EXPECT_ACL(507899, try_import(key), "no direct path");
	EXPECT_ACL(507899, aclrtIpcMemImportByKey(&import, key, WITH_PEER_ACCESS),
		   "no direct path");
	EXPECT_ACL(507899, aclrtNotifyImportByKey(&notify, notify_key, notify_flag),
		   "no direct path");
	ASSERT_ACL(aclrtDevicePeerAccessStatus(9, 0, &enabled));
	EXPECT_EQ(0, enabled);
	EXPECT_EQ(0, aclrtNotifyImportByKey(&notify, notify_key, 0));

	EXPECT_TRUE(device_holds(import_on(8, key), BYTES, SEED));
	ASSERT_ACL(aclrtSetDevice(1));
	EXPECT_EQ(0, aclrtNotifyImportByKey(&notify, notify_key, notify_flag));
	ASSERT_ACL(aclrtDevicePeerAccessStatus(0, 1, &enabled));
	EXPECT_EQ(1, enabled);
}

TEST(the_native_api_shares_host_memory)
{
	char key[FERRY_KEY_TEXT_BYTES];
	void *memory, *import;
	struct peer peer;
	size_t length;

	ASSERT_EQ(0, ferry_alloc(FERRY_DEVICE_HOST, BYTES, &memory));
	EXPECT_REFUSED(EINVAL, ferry_export(memory, 1, FERRY_SHARE_SHORT_KEY, key), "flags");
	ASSERT_EQ(0, ferry_export(memory, BYTES - 1, 0, key));
	EXPECT_REFUSED(EINVAL, ferry_share_set_link(key, FERRY_LINKS), "not a link");
	if (peer_fork(&peer)) {
		peer_meet(&peer);
		EXPECT_REFUSED(EPERM, ferry_share_set_link(key, FERRY_LINK_HCCS), "exporter");
		EXPECT_REFUSED(ENXIO, ferry_import(key, 8, 0, &import, NULL), "device 8");
		ASSERT_EQ(0, ferry_import(key, FERRY_DEVICE_HOST, 0, &import, &length));
		EXPECT_EQ(BYTES - 1, length);
		pattern_fill(import, length, 4);
		EXPECT_EQ(0, ferry_share_close(key));
		_exit(0);
	}
	ASSERT_EQ(0, ferry_share_allow(key, &peer.pid, 1));
	peer_meet(&peer);
	EXPECT_EQ(0, peer_end(&peer));
	EXPECT_TRUE(pattern_holds(memory, BYTES - 1, 4));
	EXPECT_EQ(0, ferry_share_close(key));
	EXPECT_REFUSED(ENOKEY, ferry_share_close(key), "closed");
}

TEST_F(ipc, a_reset_closes_the_imports_of_its_device_only)
{
	if (peer_fork(&self->peer)) {
		char *kept = import_on(1, self->key);

		EXPECT_TRUE(device_holds(import_on(2, self->key), BYTES, SEED));
		ASSERT_ACL(aclrtResetDevice(2));
		ASSERT_ACL(aclrtSetDevice(1));
		EXPECT_TRUE(device_holds(kept, BYTES, SEED));
		EXPECT_EQ(0, aclrtIpcMemClose(self->key));
		EXPECT_ACL(507899, aclrtIpcMemClose(self->key), "closed it already");
		EXPECT_TRUE(device_holds(import_on(2, self->key), BYTES, SEED));
		_exit(0);
	}
	EXPECT_EQ(0, peer_end(&self->peer));
}

TEST_F(ipc, registered_host_memory_has_no_key)
{
	size_t page = getpagesize();
	void *host = aligned_alloc(page, page), *mapped;
	char key[KEY_BYTES];

	ASSERT_ACL(aclrtHostRegister(host, page, ACL_HOST_REGISTER_MAPPED, &mapped));
	EXPECT_ACL(507899, export_to_all(host, page, key), "only device memory");
	EXPECT_REFUSED(EINVAL, ferry_export(host, page, 0, key), "registered host memory");
	ASSERT_ACL(aclrtHostUnregister(host));
	free(host);
}

TEST_HARNESS_MAIN
