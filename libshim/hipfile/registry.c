// SPDX-License-Identifier: MIT
/* Registered files, buffers and streams. */
#include <search.h>

#include "core/base/fork.h"
#include "hipfile/private.h"

struct registry {
	struct shim_object_type type;
	void *tree; /* of registrations, by key */
};

static void free_registration(void *object)
{
	struct hipfile_registration *registration = object;

	shim_file_close(&registration->file);
	free(registration);
}

static SHIM_PER_PROCESS struct registry files = { .type = { "registered file",
							    free_registration } };
static SHIM_PER_PROCESS struct registry buffers = { .type = { "registered buffer",
							      free_registration } };
static SHIM_PER_PROCESS struct registry streams = { .type = { "registered stream",
							      free_registration } };

/* The trees hold pointers to the keys. */
static struct hipfile_registration *from_key(void *key)
{
	return container_of(key, struct hipfile_registration, key);
}

static int compare_keys(const void *left, const void *right)
{
	uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;

	return (a > b) - (a < b);
}

static struct hipfile_registration *find(const struct registry *registry, uintptr_t key)
{
	void **node = tfind(&key, &registry->tree, compare_keys);

	return node ? from_key(*node) : NULL;
}

static void retire(void *key)
{
	SHIM_AUTO struct hipfile_registration *registration = shim_object_ref(from_key(key));

	shim_object_retire(registration);
}

/* Enters a copy of @model, which then owns the model's file. */
static struct hipfile_registration *add(struct registry *registry,
					const struct hipfile_registration *model)
{
	struct hipfile_registration *registration = malloc(sizeof(*registration));

	if (registration) {
		*registration = *model;
		if (tsearch(&registration->key, &registry->tree, compare_keys) &&
		    !shim_object_publish(registration, &registry->type))
			return registration;
		tdelete(&model->key, &registry->tree, compare_keys);
		free(registration);
	}
	return shim_fail(NULL, "out of memory");
}

static void drop(struct registry *registry, struct hipfile_registration *registration)
{
	tdelete(&registration->key, &registry->tree, compare_keys);
	retire(&registration->key);
}

void hipfile_drop_files_and_buffers(void)
{
	tdestroy(files.tree, retire);
	tdestroy(buffers.tree, retire);
	files.tree = NULL;
	buffers.tree = NULL;
}

struct hipfile_registration *hipfile_find_file(hipFileHandle_t handle)
{
	struct hipfile_registration *file = shim_object_get(handle, &files.type);

	shim_object_put(file);
	return file;
}

struct hipfile_registration *hipfile_find_buffer(const void *base)
{
	return find(&buffers, (uintptr_t)base);
}

/* All the uses of a registration together hold one reference. */
static void add_uses(struct hipfile_registration *registration, int change)
{
	int before;

	if (!registration)
		return;
	before = atomic_fetch_add(&registration->uses, change);
	if (!before)
		shim_object_ref(registration);
	else if (before + change == 0)
		shim_object_put(registration);
}

/* Neighbours mostly have the same file and buffer, and are then counted together. */
static void count_uses(const struct shim_io *ios, unsigned int count, int sign)
{
	for (unsigned int first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count; end++)
			if (ios[end].file != ios[first].file || ios[end].owner != ios[first].owner)
				break;
		add_uses(ios[first].owner, sign * (int)(end - first));
		add_uses(hipfile_file_of(&ios[first]), sign * (int)(end - first));
	}
}

void hipfile_begin_uses(const struct shim_io *ios, unsigned int count)
{
	count_uses(ios, count, 1);
}

void hipfile_end_uses(const struct shim_io *ios, unsigned int count)
{
	count_uses(ios, count, -1);
}

static hipFileOpError_t register_file(hipFileHandle_t *handle, const hipFileDescr_t *description)
{
	struct hipfile_registration model = {}, *file;
	hipFileOpError_t code;
	int fd, err;

	if (!handle || !description)
		return shim_fail(hipFileInvalidValue, "%s is NULL", handle ? "descr" : "fh");

	SHIM_LOCKED(&hipfile_lock);

	code = hipfile_ensure_open();
	if (code)
		return code;
	if (description->type != hipFileHandleTypeOpaqueFD)
		return shim_fail(hipFileIONotSupported, "type %d is not hipFileHandleTypeOpaqueFD",
				 description->type);
	fd = description->handle.fd;
	model.key = fd;
	if (find(&files, model.key))
		return shim_fail(
			hipFileHandleAlreadyRegistered,
			"descriptor %d is registered already; closing it does not deregister it",
			fd);

	/* Any kind of file registers. One that the driver does not take fails its transfers. */
	err = shim_file_open(fd, &model.file);
	if (err && err != -EMEDIUMTYPE)
		return err == -EMFILE ? hipFileGetNewFDFailed : hipFileInternalError;
	model.direct_file_system = hipfile_file_system_goes_direct(fd, &model.file);
	file = add(&files, &model);
	if (!file) {
		shim_file_close(&model.file);
		return hipFileInternalError;
	}
	*handle = file->object.handle;
	return hipFileSuccess;
}

hipFileError_t hipFileHandleRegister(hipFileHandle_t *fh, hipFileDescr_t *descr)
{
	hipFileOpError_t code = register_file(fh, descr);

	hipfile_count_file_registration(code);
	return hipfile_result(__func__, code);
}

void hipFileHandleDeregister(hipFileHandle_t fh)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_registration *file = hipfile_find_file(fh);

	if (file && file->uses)
		shim_print(
			"%s: descriptor %d stays registered, because %d of its transfers have not been collected",
			__func__, file->file.fd, file->uses);
	else if (file)
		drop(&files, file);
}

static hipFileOpError_t register_buffer(const char *base, size_t length)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_registration model = { .key = (uintptr_t)base, .length = length };
	hipFileOpError_t code = hipfile_ensure_open();
	struct shim_region region;
	struct shim_span span;

	if (code)
		return code;
	if (find(&buffers, model.key))
		return shim_fail(hipFileMemoryAlreadyRegistered, "%p is registered already", base);
	code = hipfile_find_memory(base, &region);
	if (code)
		return code;
	if (shim_resolve(base, length, SHIM_READ, &span))
		return hipFileHipPointerRangeError;
	if (length > hipfile_device_length(base, region))
		return shim_fail(hipFileHipMemoryTypeInvalid,
				 "the %zu bytes at %p run on into host memory", length, base);
	return add(&buffers, &model) ? hipFileSuccess : hipFileInternalError;
}

hipFileError_t hipFileBufRegister(const void *buffer_base, size_t length, int flags SHIM_UNUSED)
{
	hipFileOpError_t code = register_buffer(buffer_base, length);

	hipfile_count_buffer_registration(code);
	return hipfile_result(__func__, code);
}

hipFileError_t hipFileBufDeregister(const void *buffer_base)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_registration *buffer = hipfile_find_buffer(buffer_base);

	if (!hipfile_is_open())
		return hipfile_fail(hipFileDriverClosing, "the driver is not open");
	if (!buffer)
		return hipfile_fail(hipFileMemoryNotRegistered, "%p is not a registered base",
				    buffer_base);
	if (buffer->uses)
		return hipfile_fail(
			hipFileInternalError,
			"%p stays registered, because %d of its transfers have not been collected",
			buffer_base, buffer->uses);
	drop(&buffers, buffer);
	return hipfile_result(__func__, hipFileSuccess);
}

unsigned int hipfile_stream_flags(hipStream_t stream)
{
	struct hipfile_registration *registration = find(&streams, (uintptr_t)stream);

	return registration ? registration->flags : 0;
}

hipFileError_t hipFileStreamRegister(hipStream_t handle, unsigned int flags)
{
	struct hipfile_registration model = { .key = (uintptr_t)handle, .flags = flags };
	SHIM_AUTO struct shim_stream *stream = NULL;
	hipFileOpError_t code;

	if (flags & ~HIPFILE_STREAM_FLAGS_MASK)
		return hipfile_fail(hipFileInvalidValue, "flags %#x has unknown bits", flags);
	code = hipfile_code(hip_stream_get(handle, &stream));
	if (code)
		return hipfile_result(__func__, code);

	SHIM_LOCKED(&hipfile_lock);

	if (find(&streams, model.key))
		return hipfile_fail(hipFileInvalidValue, "stream %u is registered already",
				    stream->id);
	return hipfile_result(__func__,
			      add(&streams, &model) ? hipFileSuccess : hipFileInternalError);
}

hipFileError_t hipFileStreamDeregister(hipStream_t handle)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_registration *stream = find(&streams, (uintptr_t)handle);

	if (!stream)
		return hipfile_fail(hipFileInvalidValue, "%p is not a registered stream", handle);
	drop(&streams, stream);
	return hipfile_result(__func__, hipFileSuccess);
}
