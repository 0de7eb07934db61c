// SPDX-License-Identifier: MIT
/* Starts and ends ACL, and warns of leaks. As on a card, the other calls work without aclInit(). */
#include <stdatomic.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/base/json.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "core/memory/region.h"
#include "core/memory/virtual.h"

#define MAX_CONFIG_BYTES (10 << 20)
#define LEAKED "leaked at aclFinalize: %s"

static SHIM_PER_PROCESS _Atomic bool initialized, warned_of_finalized;
SHIM_PER_PROCESS _Atomic bool acl_finalized;

/*
 * The file sets up dumping and profiling, which do not exist here, so only its syntax is checked.
 */
static int check_config(const char *path)
{
	json_error_t error;
	json_t *root = NULL;
	int err = shim_json_load(path, MAX_CONFIG_BYTES - 1, SHIM_JSON_OPTIONAL, &root, &error);

	json_decref(root);
	if (err == -EBADMSG)
		return shim_fail(-ACL_ERROR_PARSE_FILE, "%s, line %d: %s", path, error.line,
				 error.text);
	if (err == -EILSEQ)
		return shim_fail(-ACL_ERROR_PARSE_FILE, "%s: %s", path, shim_cause());
	if (err)
		return shim_fail(-ACL_ERROR_INVALID_FILE, "cannot read %s: %s", path, shim_cause());
	return 0;
}

aclError aclInit(const char *configPath)
{
	int err = shim_open();

	if (!err && !initialized && configPath && *configPath)
		err = check_config(configPath);
	if (!err && atomic_exchange(&initialized, true))
		err = shim_fail(-ACL_ERROR_REPEAT_INITIALIZE,
				"ACL is initialised already, and stays so");
	if (!err)
		acl_finalized = false;
	return acl_result(err);
}

struct leaks {
	char text[SHIM_MESSAGE_BYTES / 2];
	size_t length;
};

static void add_leak(struct leaks *leaks, size_t count, const char *what, const char *detail)
{
	if (count)
		leaks->length += snprintf(leaks->text + leaks->length,
					  sizeof(leaks->text) - leaks->length, "%s%zu %s%s%s",
					  leaks->length ? ", " : "", count, what,
					  count == 1 ? "" : "s", detail);
}

static void add_leaked_memory(struct leaks *leaks, enum shim_memory_kind kind, const char *what)
{
	struct shim_region region = { .base = NULL };
	size_t count = 0, bytes = 0;
	char detail[32];

	while (shim_region_next(region.base, &region)) {
		if (region.owner == &acl_memory_owner && region.kind == kind) {
			count++;
			bytes += region.length;
		}
	}
	snprintf(detail, sizeof(detail), " (%zu bytes)", bytes);
	add_leak(leaks, count, what, detail);
}

static size_t count_objects(const struct shim_object_type *type)
{
	size_t count = 0;

	shim_for_each_object(shim_object, object, type)
		count++;
	return count;
}

/* A context's default stream is not the program's to destroy. */
static size_t count_streams(void)
{
	size_t count = 0;

	shim_for_each_stream(stream) {
		SHIM_AUTO struct acl_context *context = acl_context_of(stream);

		count += context && context->default_stream != stream->object.handle;
	}
	return count;
}

static int warn_of_leaks(void)
{
	struct leaks leaks = { .length = 0 };

	add_leaked_memory(&leaks, SHIM_MEMORY_DEVICE, "device allocation");
	add_leaked_memory(&leaks, SHIM_MEMORY_HOST, "host allocation");
	add_leaked_memory(&leaks, SHIM_MEMORY_PINNED, "host registration");
	add_leaked_memory(&leaks, SHIM_MEMORY_IMPORT, "import");
	add_leak(&leaks, shim_physical_count(), "physical allocation", "");
	add_leak(&leaks, count_streams(), "stream", "");
	add_leak(&leaks, count_objects(&acl_event_type), "event", "");
	add_leak(&leaks, count_objects(&acl_notify_type), "notify object", "");
	if (!leaks.length)
		return 0;
	/* Leaks have a check of their own, so the checker must not make a finding of this. */
	if (shim_settings()->strict)
		return shim_fail(-EINVAL, LEAKED SHIM_STRICT_NOTE, leaks.text);
	return shim_warn(LEAKED, leaks.text);
}

aclError aclFinalize(void)
{
	initialized = false;
	if (atomic_exchange(&acl_finalized, true))
		return acl_fail(-ACL_ERROR_REPEAT_FINALIZE, "ACL is finalised already");
	return acl_result(warn_of_leaks());
}

int acl_warn_of_finalized(void)
{
	return shim_warn_once(
		&warned_of_finalized,
		"work comes after aclFinalize, when a card has released its resources; make aclFinalize the last call");
}

aclError aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion)
{
	if (!majorVersion || !minorVersion || !patchVersion)
		return acl_result(acl_null("a place for the version"));
	*majorVersion = ACL_MAJOR_VERSION;
	*minorVersion = ACL_MINOR_VERSION;
	*patchVersion = ACL_PATCH_VERSION;
	return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *runMode)
{
	if (shim_need(runMode))
		return acl_result(-SHIM_ENULL);
	*runMode = ACL_HOST;
	return ACL_SUCCESS;
}
