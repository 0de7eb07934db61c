// SPDX-License-Identifier: MIT
/*
 * Loads a *binary*: the JSON description of AI CPU kernels, and the shared objects that it names.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "acl/private.h"
#include "core/base/json.h"

enum cpu_kernel_mode {
	MODE_NONE = -1,
	MODE_LIBRARY_NAMED_INSIDE,
	MODE_LIBRARY_BESIDE,
};

struct binary {
	struct shim_object object;
	enum cpu_kernel_mode mode;
	char *path; /* absolute */
	json_t *description;
	pthread_mutex_t lock; /* It guards the kernels. */
	SLIST_HEAD(, acl_kernel) kernels; /* The program has asked for these. */
};

static void release_kernel(void *object)
{
	struct acl_kernel *kernel = object;

	if (kernel->library)
		dlclose(kernel->library);
	pthread_mutex_destroy(&kernel->lock);
	free(kernel);
}

static const struct shim_object_type kernel_type = { "function handle", release_kernel };

static void release_binary(void *object)
{
	struct binary *binary = object;

	while (!SLIST_EMPTY(&binary->kernels)) {
		SHIM_AUTO struct acl_kernel *kernel =
			shim_object_ref(SLIST_FIRST(&binary->kernels));

		SLIST_REMOVE_HEAD(&binary->kernels, link);
		shim_object_retire(kernel);
		acl_kernel_drop_lists(kernel);
	}
	json_decref(binary->description);
	pthread_mutex_destroy(&binary->lock);
	free(binary->path);
	free(binary);
}

static const struct shim_object_type binary_type = { "binary handle", release_binary };

/* Returns the error for a handle that shim_object_get() has refused, whose cause stays. */
static int handle_error(const void *handle)
{
	return handle ? -EBADF : -SHIM_ENULL;
}

int acl_kernel_get(aclrtFuncHandle handle, struct acl_kernel **kernel)
{
	*kernel = shim_object_get(handle, &kernel_type);
	return *kernel ? 0 : handle_error(handle);
}

static int read_options(const aclrtBinaryLoadOptions *options, enum cpu_kernel_mode *mode)
{
	*mode = MODE_NONE;
	if (options && options->numOpt && !options->options)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "options->options is NULL");
	for (size_t i = 0; options && i < options->numOpt; i++) {
		const aclrtBinaryLoadOption *option = &options->options[i];

		if (option->type < ACL_RT_BINARY_LOAD_OPT_LAZY_LOAD ||
		    option->type > ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE)
			return shim_fail(-EINVAL, "option %zu has the unknown type %d", i,
					 option->type);
		if (option->type != ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE)
			continue;
		*mode = option->value.cpuKernelMode;
		if (*mode != MODE_LIBRARY_NAMED_INSIDE && *mode != MODE_LIBRARY_BESIDE)
			return shim_fail(-EINVAL, "cpuKernelMode is %d, not 0 or 1", *mode);
	}
	if (*mode == MODE_NONE)
		return shim_fail(
			-EOPNOTSUPP,
			"device binaries cannot run here; for the JSON file of AI CPU kernels, "
			"give ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE");
	return 0;
}

static const char *info_of(const json_t *entry, const char *key)
{
	return json_string_value(json_object_get(json_object_get(entry, "opInfo"), key));
}

static int read_description(struct binary *binary, const char *path)
{
	const char *name;
	json_error_t error;
	json_t *entry;
	int err;

	binary->path = realpath(path, NULL);
	if (!binary->path || access(path, R_OK))
		return shim_fail(-ACL_ERROR_INVALID_FILE, "%s: %m", path);
	err = shim_json_load(path, SIZE_MAX, JSON_REJECT_DUPLICATES, &binary->description, &error);
	if (err == -EBADMSG)
		return shim_fail(-ACL_ERROR_PARSE_FILE, "%s:%d: %s", path, error.line, error.text);
	if (err)
		return shim_fail(-ACL_ERROR_PARSE_FILE, "%s: %s", path, shim_cause());
	if (!json_object_size(binary->description))
		return shim_fail(-ACL_ERROR_PARSE_FILE, "%s describes no kernel", path);
	json_object_foreach(binary->description, name, entry) {
		if (!info_of(entry, "functionName") ||
		    (binary->mode == MODE_LIBRARY_NAMED_INSIDE && !info_of(entry, "kernelSo")))
			return shim_fail(
				-ACL_ERROR_PARSE_FILE,
				"%s: kernel %s needs opInfo.functionName and opInfo.kernelSo", path,
				name);
	}
	return 0;
}

aclError aclrtBinaryLoadFromFile(const char *binPath, aclrtBinaryLoadOptions *options,
				 aclrtBinHandle *binHandle)
{
	int err = shim_need(binPath) ?: shim_need(binHandle);
	struct binary *binary;

	if (!err)
		err = acl_need_context();
	if (err)
		return acl_result(err);
	binary = calloc(1, sizeof(*binary));
	if (!binary)
		return acl_fail(-ACL_ERROR_BAD_ALLOC, "out of memory");
	pthread_mutex_init(&binary->lock, NULL);

	err = read_options(options, &binary->mode) ?: read_description(binary, binPath);
	if (!err && shim_object_publish(binary, &binary_type))
		err = -ACL_ERROR_BAD_ALLOC;
	if (err)
		release_binary(binary);
	else
		*binHandle = binary->object.handle;
	return acl_result(err);
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binHandle)
{
	SHIM_AUTO struct binary *binary = shim_object_get(binHandle, &binary_type);

	if (!binary)
		return acl_result(handle_error(binHandle));
	shim_object_retire(binary);
	return ACL_SUCCESS;
}

/*
 * Gives the library's path. If it is in no known folder, that is its name, for dlopen() to search.
 */
static void find_library(const struct binary *binary, const json_t *entry, char *path, size_t size)
{
	/* An installed operator has its description in config/, and its code in kernel/. */
	static const char *const folders[] = { "", "/../kernel" };
	const char *file = strrchr(binary->path, '/'), *name = info_of(entry, "kernelSo");
	const char *suffix = strrchr(file, '.') ?: strchr(file, '\0');

	if (binary->mode == MODE_LIBRARY_BESIDE) {
		snprintf(path, size, "%.*s.so", (int)(suffix - binary->path), binary->path);
		return;
	}
	for (size_t i = 0; *name != '/' && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, size, "%.*s%s/%s", (int)(file - binary->path), binary->path,
			 folders[i], name);
		if (!access(path, F_OK))
			return;
	}
	snprintf(path, size, "%s", name);
}

static int link_kernel(const struct binary *binary, const json_t *entry, struct acl_kernel *kernel)
{
	char path[PATH_MAX];

	find_library(binary, entry, path, sizeof(path));
	kernel->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!kernel->library)
		return shim_fail(
			-ACL_ERROR_INVALID_FILE,
			"kernel %s: %s; it must be built for the host, and lie beside %s, in "
			"../kernel from there, or on LD_LIBRARY_PATH",
			kernel->name, dlerror(), binary->path);
	kernel->entry = dlsym(kernel->library, info_of(entry, "functionName"));
	if (!kernel->entry)
		return shim_fail(-ACL_ERROR_INVALID_FILE, "kernel %s: %s; is it extern \"C\"?",
				 kernel->name, dlerror());
	return shim_object_publish(kernel, &kernel_type) ? -ACL_ERROR_BAD_ALLOC : 0;
}

static int get_function(struct binary *binary, const char *name, aclrtFuncHandle *handle)
{
	SHIM_LOCKED(&binary->lock);
	const json_t *entry = json_object_get(binary->description, name);
	struct acl_kernel *kernel;
	size_t size = strlen(name) + 1;
	int err;

	if (!entry)
		return shim_fail(-EINVAL, "%s has no kernel %s", binary->path, name);
	SLIST_FOREACH(kernel, &binary->kernels, link)
		if (!strcmp(kernel->name, name))
			break;
	if (!kernel) {
		kernel = calloc(1, sizeof(*kernel) + size);
		if (!kernel)
			return shim_fail(-ACL_ERROR_BAD_ALLOC, "out of memory");
		pthread_mutex_init(&kernel->lock, NULL);
		memcpy(kernel->name, name, size);
		err = link_kernel(binary, entry, kernel);
		if (err) {
			release_kernel(kernel);
			return err;
		}
		SLIST_INSERT_HEAD(&binary->kernels, kernel, link);
	}
	*handle = kernel->object.handle;
	return 0;
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binHandle, const char *kernelName,
				aclrtFuncHandle *funcHandle)
{
	SHIM_AUTO struct binary *binary = shim_object_get(binHandle, &binary_type);

	if (!binary)
		return acl_result(handle_error(binHandle));
	if (shim_need(kernelName) || shim_need(funcHandle))
		return acl_result(-SHIM_ENULL);
	return acl_result(get_function(binary, kernelName, funcHandle));
}
