// SPDX-License-Identifier: MIT
/* A direct-storage API's use count, and its registered files, buffers and streams. */
#include <search.h>
#include <stdlib.h>

#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/io/private.h"

SHIM_PER_PROCESS pthread_mutex_t shim_storage_lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * Buffers and streams are objects only for the reference count. Their handles are never given out.
 */
static const struct shim_object_type registration_type = { "registration", free };

static int compare_keys(const void *left, const void *right)
{
	const struct shim_registration *a = left, *b = right;

	return SHIM_COMPARE(a->key, b->key);
}

struct shim_registration *shim_registration_find(void *const *tree, uintptr_t key)
{
	void **node = tfind(&(struct shim_registration){ .key = key }, tree, compare_keys);

	return node ? *node : NULL;
}

static void retire(void *object)
{
	SHIM_AUTO struct shim_registration *registration = shim_object_ref(object);

	shim_object_retire(registration);
}

/* Puts a published registration into a tree, or retires it if there is no memory for that. */
static int enter(void **tree, struct shim_registration *registration)
{
	if (tsearch(registration, tree, compare_keys))
		return 0;
	retire(registration);
	return shim_no_memory();
}

static int add(void **tree, struct shim_registration model)
{
	struct shim_registration *registration = malloc(sizeof(*registration));

	if (registration) {
		*registration = model;
		if (!shim_object_publish(registration, &registration_type))
			return enter(tree, registration);
	}
	free(registration);
	return shim_no_memory();
}

static void drop(void **tree, struct shim_registration *registration)
{
	tdelete(registration, tree, compare_keys);
	retire(registration);
}

int shim_storage_open_locked(struct shim_storage *storage)
{
	if (storage->use_count)
		return 0;
	if (shim_open())
		return shim_has_descriptors(1) ? -SHIM_ECLOSED : -SHIM_ENODESCRIPTOR;
	storage->configure();
	storage->use_count = 1;
	return 0;
}

int shim_storage_open(struct shim_storage *storage)
{
	SHIM_LOCKED(&shim_storage_lock);

	if (!storage->use_count)
		return shim_storage_open_locked(storage);
	storage->use_count++;
	return 0;
}

int shim_storage_close(struct shim_storage *storage)
{
	SHIM_LOCKED(&shim_storage_lock);

	if (!storage->use_count)
		return shim_fail(-SHIM_ECLOSED, "the driver is not open");
	if (--storage->use_count)
		return 0;
	shim_io_queue_destroy_all(storage->api);
	tdestroy(storage->files, retire);
	tdestroy(storage->buffers, retire);
	storage->reopened_files = 0;
	storage->files = NULL;
	storage->buffers = NULL;
	return 0;
}

int64_t shim_storage_use_count(struct shim_storage *storage)
{
	SHIM_LOCKED(&shim_storage_lock);

	return storage->use_count;
}

static int add_file(struct shim_storage *storage, int fd, void **handle)
{
	struct shim_file *file;
	int err;

	if (shim_registration_find(&storage->files, fd))
		return shim_fail(
			-SHIM_EFILEEXISTS,
			"descriptor %d is registered already; closing it does not deregister it",
			fd);
	err = shim_file_register(fd, &storage->file_type, storage, &file);
	if (err)
		return err;
	err = shim_file_check_registration(file);
	if (err) {
		retire(file);
		return err;
	}
	file->direct_file_system = shim_file_system_goes_direct(file);
	err = enter(&storage->files, &file->registration);
	if (err)
		return err;
	storage->reopened_files += shim_file_is_reopened(file);
	*handle = shim_object_give(file);
	return 0;
}

int shim_storage_add_file(struct shim_storage *storage, int fd, void **handle)
{
	SHIM_LOCKED(&shim_storage_lock);
	int64_t before = storage->use_count;
	int err = shim_storage_open_locked(storage) ?: add_file(storage, fd, handle);

	if (err)
		storage->use_count = before;
	return err;
}

/* The uses are read first, so that a concurrent collector cannot make the count too low. */
static int unfinished_uses(struct shim_storage *storage, struct shim_registration *registration)
{
	int uses = registration->uses;

	return uses ? uses - shim_io_count_ended(storage->api, registration) : 0;
}

int shim_storage_remove_file(struct shim_storage *storage, const void *handle)
{
	SHIM_LOCKED(&shim_storage_lock);
	SHIM_AUTO struct shim_file *file = shim_object_get(handle, &storage->file_type);
	int unfinished;

	if (!file)
		return -SHIM_ENOFILE;
	unfinished = unfinished_uses(storage, &file->registration);
	if (unfinished)
		return shim_fail(
			-ETXTBSY,
			"descriptor %d stays registered, because %d of its transfers have not ended",
			file->fd, unfinished);
	storage->reopened_files -= shim_file_is_reopened(file);
	drop(&storage->files, &file->registration);
	return 0;
}

static int find_memory(struct shim_storage *storage, const void *base, struct shim_region *region)
{
	if (!base)
		return shim_fail(-SHIM_ENULL, "the buffer is NULL");
	if (!shim_region_expect(base, region))
		return shim_fail(-SHIM_ENOTDEVICE, "%p is not device memory, or has been freed",
				 base);
	if (!storage->is_device_memory(region))
		return shim_fail(-SHIM_ENOTDEVICE,
				 "%p is host or managed memory, not device memory", base);
	return 0;
}

/* Measures the device memory from @base on, which starts in @region. Mappings that adjoin count. */
static size_t device_length(struct shim_storage *storage, const char *base,
			    struct shim_region region)
{
	const char *end;

	do {
		end = (char *)region.base + region.length;
	} while (region.kind == SHIM_MEMORY_MAPPING && shim_region_find(end, &region) &&
		 region.kind == SHIM_MEMORY_MAPPING && storage->is_device_memory(&region));
	return end - base;
}

int shim_storage_add_buffer(struct shim_storage *storage, const void *base, size_t length)
{
	SHIM_LOCKED(&shim_storage_lock);
	struct shim_registration model = { .key = (uintptr_t)base, .length = length };
	int err = shim_storage_open_locked(storage);
	struct shim_region region;
	struct shim_span span;

	if (err)
		return err;
	if (shim_registration_find(&storage->buffers, model.key))
		return shim_fail(-SHIM_EBUFFEREXISTS, "%p is registered already", base);
	err = find_memory(storage, base, &region);
	if (err)
		return err;
	if (shim_resolve(base, length, SHIM_READ, &span))
		return -SHIM_EBUFFERRANGE;
	if (length > device_length(storage, base, region))
		return shim_fail(-SHIM_ENOTDEVICE, "the %zu bytes at %p run on into host memory",
				 length, base);
	return add(&storage->buffers, model);
}

int shim_storage_remove_buffer(struct shim_storage *storage, const void *base)
{
	SHIM_LOCKED(&shim_storage_lock);
	struct shim_registration *buffer =
		shim_registration_find(&storage->buffers, (uintptr_t)base);
	int unfinished;

	if (!storage->use_count)
		return shim_fail(-SHIM_ECLOSED, "the driver is not open");
	if (!buffer)
		return shim_fail(-SHIM_ENOBUFFER, "%p is not a registered base", base);
	unfinished = unfinished_uses(storage, buffer);
	if (unfinished)
		return shim_fail(-ETXTBSY,
				 "%p stays registered, because %d of its transfers have not ended",
				 base, unfinished);
	drop(&storage->buffers, buffer);
	return 0;
}

int shim_storage_add_stream(struct shim_storage *storage, void *handle, unsigned int fixed)
{
	struct shim_registration model = { .key = (uintptr_t)handle, .fixed = fixed };
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = storage->get_stream(handle, &stream);

	if (err)
		return err;

	SHIM_LOCKED(&shim_storage_lock);

	if (shim_registration_find(&storage->streams, model.key))
		return shim_fail(-EINVAL, "stream %u is registered already", stream->id);
	return add(&storage->streams, model);
}

int shim_storage_remove_stream(struct shim_storage *storage, const void *handle)
{
	SHIM_LOCKED(&shim_storage_lock);
	struct shim_registration *stream =
		shim_registration_find(&storage->streams, (uintptr_t)handle);

	if (!stream)
		return shim_fail(-EINVAL, "%p is not a registered stream", handle);
	drop(&storage->streams, stream);
	return 0;
}

int shim_io_find_ends(struct shim_storage *storage, const struct shim_io_request *request,
		      struct shim_io_ends *ends)
{
	SHIM_AUTO struct shim_file *file = shim_object_get(request->file, &storage->file_type);
	const char *base = request->base;
	int err = file ? find_memory(storage, base, &ends->region) : -SHIM_ENOFILE;

	if (err)
		return err;
	ends->file = file;
	ends->buffer = shim_registration_find(&storage->buffers, (uintptr_t)base);
	ends->length = ends->buffer ? ends->buffer->length :
				      device_length(storage, base, ends->region);
	/*
	 * Making one span of several mappings is costly, so it is left to a transfer that needs it.
	 */
	if (ends->region.kind == SHIM_MEMORY_MAPPING ||
	    shim_resolve(base, ends->length, SHIM_WRITE, &ends->whole))
		ends->whole.handle = 0;
	return 0;
}

/* All the uses of a registration share one reference. */
static void add_uses(struct shim_registration *registration, int change)
{
	int before = atomic_fetch_add(&registration->uses, change);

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
			if (ios[end].file != ios[first].file ||
			    ios[end].buffer != ios[first].buffer)
				break;
		if (ios[first].buffer)
			add_uses(ios[first].buffer, sign * (int)(end - first));
		add_uses(&ios[first].file->registration, sign * (int)(end - first));
	}
}

void shim_io_begin_uses(const struct shim_io *ios, unsigned int count)
{
	count_uses(ios, count, 1);
}

void shim_io_end_uses(const struct shim_io *ios, unsigned int count)
{
	count_uses(ios, count, -1);
}
