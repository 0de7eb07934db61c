// SPDX-License-Identifier: MIT
/* Describes hipFile to the core, reads its variables, and opens and closes it. */
#include <strings.h>

#include "core/base/fork.h"
#include "core/base/parse.h"
#include "hipfile/private.h"

static struct shim_storage_settings settings;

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

/* A bad value is printed and ignored, so that it does not stop the program. */
static bool read_switch(const char *name, bool fallback)
{
	const char *value = shim_env(name);

	if (!value)
		return fallback;
	if (!strcasecmp(value, "true") || !strcasecmp(value, "false"))
		return !strcasecmp(value, "true");
	shim_print("%s is '%s', which is neither true nor false; it is ignored", name, value);
	return fallback;
}

static void read_settings(void)
{
	uint64_t level = 1;

	settings.allow_buffered = read_switch("HIPFILE_ALLOW_COMPAT_MODE", true);
	settings.force_buffered = read_switch("HIPFILE_FORCE_COMPAT_MODE", false);
	if (settings.force_buffered && !settings.allow_buffered) {
		/* AMD's library goes on too, so FERRY_STRICT does not make this an error. */
		shim_print(
			"warning: HIPFILE_FORCE_COMPAT_MODE is true and HIPFILE_ALLOW_COMPAT_MODE is false, which would forbid all I/O; compat mode is used");
		settings.allow_buffered = true;
	}
	settings.any_file_system = read_switch("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", false);
	if (shim_env_number("HIPFILE_STATS_LEVEL", 0, UINT32_MAX, &level))
		shim_print("%s; it is ignored", shim_cause());
	settings.statistics = level > 0;
}

SHIM_PER_PROCESS struct shim_storage hipfile_storage = {
	.api = SHIM_API_HIPFILE,
	.file_type = { "registered file", shim_file_release },
	.settings = &settings,
	.forbidden_text = "HIPFILE_ALLOW_COMPAT_MODE is false",
	.configure = read_settings,
	.is_device_memory = hip_is_device_memory,
	.get_stream = hip_stream_get,
	.report = hipfile_transfer_result,
};

hipFileError_t hipFileDriverOpen(void)
{
	return hipfile_result(shim_storage_open(&hipfile_storage));
}

hipFileError_t hipFileDriverClose(void)
{
	return hipfile_result(shim_storage_close(&hipfile_storage));
}

int64_t hipFileUseCount(void)
{
	return shim_storage_use_count(&hipfile_storage);
}

hipFileError_t hipFileGetVersion(unsigned int *major, unsigned int *minor, unsigned int *patch)
{
	if (major)
		*major = HIPFILE_VERSION_MAJOR;
	if (minor)
		*minor = HIPFILE_VERSION_MINOR;
	if (patch)
		*patch = HIPFILE_VERSION_PATCH;
	return hipfile_result(0);
}
