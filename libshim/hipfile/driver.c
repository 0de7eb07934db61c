// SPDX-License-Identifier: MIT
/* The use count, and the settings that are read when it leaves zero. */
#include <strings.h>

#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/device/open.h"
#include "core/io/queue.h"
#include "hipfile/private.h"

SHIM_PER_PROCESS pthread_mutex_t hipfile_lock = PTHREAD_MUTEX_INITIALIZER;
struct hipfile_settings hipfile_settings;

static SHIM_PER_PROCESS int64_t use_count;

static const char *const calls[] = {
	[HIPFILE_CALL_READ] = "hipFileRead",
	[HIPFILE_CALL_WRITE] = "hipFileWrite",
	[HIPFILE_CALL_SUBMIT] = "hipFileBatchIOSubmit",
	[HIPFILE_CALL_READ_ASYNC] = "hipFileReadAsync",
	[HIPFILE_CALL_WRITE_ASYNC] = "hipFileWriteAsync",
};

SHIM_CONSTRUCTOR(register_hipfile)
{
	static const struct shim_api_info info = { .calls = calls,
						   .call_count = ARRAY_SIZE(calls) };

	shim_register_api(SHIM_API_HIPFILE, &info);
}

/* A value that makes no sense is told, and does not stop the program. */
static bool read_switch(const char *name, bool fallback)
{
	const char *value = getenv(name);

	if (!value || !*value)
		return fallback;
	if (!strcasecmp(value, "true") || !strcasecmp(value, "false"))
		return !strcasecmp(value, "true");
	shim_print("%s is '%s', which is neither true nor false; it is ignored", name, value);
	return fallback;
}

static void read_settings(void)
{
	uint64_t level = 1;

	hipfile_settings.allow_compat = read_switch("HIPFILE_ALLOW_COMPAT_MODE", true);
	hipfile_settings.force_compat = read_switch("HIPFILE_FORCE_COMPAT_MODE", false);
	hipfile_settings.any_file_system = read_switch("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", false);
	if (shim_env_number("HIPFILE_STATS_LEVEL", 0, UINT32_MAX, &level))
		shim_print("%s; it is ignored", shim_cause());
	hipfile_settings.statistics = level > 0;
}

bool hipfile_is_open(void)
{
	return use_count > 0;
}

hipFileOpError_t hipfile_ensure_open(void)
{
	if (use_count)
		return hipFileSuccess;
	if (shim_open())
		return hipFileDriverNotInitialized;
	read_settings();
	use_count = 1;
	return hipFileSuccess;
}

hipFileError_t hipFileDriverOpen(void)
{
	SHIM_LOCKED(&hipfile_lock);

	if (!use_count)
		return hipfile_result(__func__, hipfile_ensure_open());
	use_count++;
	return hipfile_result(__func__, hipFileSuccess);
}

hipFileError_t hipFileDriverClose(void)
{
	SHIM_LOCKED(&hipfile_lock);

	if (!use_count)
		return hipfile_fail(hipFileDriverNotInitialized, "the driver is not open");
	if (!--use_count) {
		shim_io_queue_destroy_all(SHIM_API_HIPFILE);
		hipfile_drop_files_and_buffers();
	}
	return hipfile_result(__func__, hipFileSuccess);
}

int64_t hipFileUseCount(void)
{
	SHIM_LOCKED(&hipfile_lock);

	return use_count;
}

hipFileError_t hipFileGetVersion(unsigned int *major, unsigned int *minor, unsigned int *patch)
{
	if (major)
		*major = HIPFILE_VERSION_MAJOR;
	if (minor)
		*minor = HIPFILE_VERSION_MINOR;
	if (patch)
		*patch = HIPFILE_VERSION_PATCH;
	return hipfile_result(__func__, hipFileSuccess);
}
