// SPDX-License-Identifier: GPL-2.0-only
/* Damaged and invented keys, for every call that takes one. None may reach a share. */
#include "fixture.h"
#include "fuzz_text.h"

#define ROUNDS 1000

/* One of the real keys with damage, or one that is well formed and was never made. */
static void invent_key(char *text, const char *real)
{
	static const char digits[] = "0123456789abcdef";
	const size_t half = (KEY_BYTES - 1) / 2;

	strcpy(text, real);
	if (random() % 4 == 0) {
		size_t at = random() % half;

		text[at] = digits[(strchr(digits, text[at]) - digits + 1 + random() % 15) % 16];
		remove_mark(text);
		return;
	}
	for (long i = random() % 3; i >= 0; i--)
		fuzz_damage(text, "0123456789abcdefABCDEF \n");
}

TEST_F_TIMEOUT(ipc, text_keys, 170)
{
	char notify_key[KEY_BYTES], text[2 * KEY_BYTES];
	const char *const real[] = { self->key, self->listed_key, notify_key };
	int32_t pid = host_pid();
	aclrtNotify notify;
	uint64_t objects;
	void *memory;

	ASSERT_ACL(aclrtCreateNotify(&notify, 0));
	ASSERT_ACL(aclrtNotifyGetExportKey(notify, notify_key, KEY_BYTES,
					   ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION));
	objects = driver_stats().out_objects;

	for (long round = fuzz_begin(ROUNDS); round > 0; round--) {
		const char *original = PICK(real), *key;
		size_t length;
		bool sized;

		invent_key(text, original);
		if (!strcmp(text, original))
			continue;
		length = strlen(text);
		sized = length && length < KEY_BYTES;
		/* One that is too long has no NUL, like a key whose last byte was overwritten. */
		key = fuzz_at_edge(text, length < KEY_BYTES ? length + 1 : KEY_BYTES);

		const aclError codes[] = {
			try_import(key),
			aclrtIpcMemSetImportPid(key, &pid, 1),
			aclrtIpcMemSetAttr(key, ACL_RT_IPC_MEM_ATTR_ACCESS_LINK, 1),
			aclrtIpcMemClose(key),
			aclrtNotifyImportByKey(&memory, key, 0),
		};
		const int errors[] = {
			ferry_import(key, 0, 0, &memory, NULL),
			ferry_share_allow(key, &pid, 1),
			ferry_share_set_link(key, FERRY_LINK_HCCS),
			ferry_share_close(key),
		};

		for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
			ASSERT_EQ(sized ? 507899 : 107000, codes[i])
			TH_LOG("ACL call %zu took \"%s\"", i, text);
		}
		for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
			ASSERT_EQ(sized ? -ENOKEY : -EINVAL, errors[i])
			TH_LOG("native call %zu took \"%s\"", i, text);
		}
	}

	EXPECT_GE(objects, driver_stats().out_objects);
	EXPECT_ACL(507899, try_import(self->listed_key), "allow-list");
	EXPECT_TRUE(device_holds(import_on(0, self->key), BYTES, SEED));
	EXPECT_EQ(0, aclrtNotifyImportByKey(&notify, notify_key, 0));
}

static void flip_bit(void *bytes, size_t length)
{
	((uint8_t *)bytes)[random() % length] ^= 1 << random() % 8;
}

/* The handles that are bytes. The key is at the start of each. */
TEST_F_TIMEOUT(ipc, binary_handles, 170)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	const aclrtMemSharedHandleType type = ACL_MEM_SHARE_HANDLE_TYPE_FABRIC;
	aclrtIpcEventHandle event_handle;
	aclrtMemFabricHandle fabric;
	aclrtDrvMemHandle physical;
	aclrtEvent event;

	ASSERT_ACL(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
	ASSERT_ACL(aclrtIpcGetEventHandle(event, &event_handle));
	ASSERT_ACL(aclrtMallocPhysical(&physical, 2 * MIB, &prop, 0));
	ASSERT_ACL(aclrtMemExportToShareableHandleV2(physical, 1, type, &fabric));

	for (long round = fuzz_begin(ROUNDS); round > 0; round--) {
		void *token = fuzz_at_edge(&fabric, sizeof(fabric));
		aclrtIpcEventHandle damaged = event_handle;

		flip_bit(&damaged, FERRY_KEY_BYTES);
		flip_bit(token, FERRY_KEY_BYTES);
		ASSERT_EQ(507899, aclrtIpcOpenEventHandle(damaged, &event));
		ASSERT_EQ(507899, aclrtMemImportFromShareableHandleV2(token, type, 0, &physical));
	}
	EXPECT_EQ(0, aclrtIpcOpenEventHandle(event_handle, &event));
	EXPECT_EQ(0, aclrtMemImportFromShareableHandleV2(&fabric, type, 0, &physical));
}

TEST_HARNESS_MAIN
