/* SPDX-License-Identifier: MIT */
/* What hipFile's files share. Functions that return a hipFileOpError_t have set the cause. */
#ifndef SHIM_HIPFILE_PRIVATE_H
#define SHIM_HIPFILE_PRIVATE_H

#include <hipfile.h>
#include <stdatomic.h>

#include "core/io/file.h"
#include "hip/runtime.h"

/* The calls that queue work. */
enum hipfile_call {
	HIPFILE_CALL_READ,
	HIPFILE_CALL_WRITE,
	HIPFILE_CALL_SUBMIT,
	HIPFILE_CALL_READ_ASYNC,
	HIPFILE_CALL_WRITE_ASYNC,
};

static inline uint64_t hipfile_cookie(enum hipfile_call call)
{
	return shim_cookie(SHIM_API_HIPFILE, call, SHIM_NO_ITEM);
}

/* error.c */

/* Reports the cause as a failure of @call, unless @code is success. */
hipFileError_t hipfile_result(const char *call, hipFileOpError_t code);

/* The code for a result of the core, or of hip_stream_get(). */
hipFileOpError_t hipfile_code(int err);

#define hipfile_fail(code, ...) hipfile_result(__func__, shim_fail(code, __VA_ARGS__))

/* driver.c */

/* The HIPFILE_* variables, as they were when the use count left zero. */
struct hipfile_settings {
	atomic_bool allow_compat;
	atomic_bool force_compat;
	atomic_bool any_file_system;
	atomic_bool statistics;
};

extern struct hipfile_settings hipfile_settings;

/* Guards the use count and the registrations. No transfer needs it in order to finish. */
extern pthread_mutex_t hipfile_lock;

/* Under the lock. */
bool hipfile_is_open(void);
hipFileOpError_t hipfile_ensure_open(void);

/* registry.c */

/* A file, a buffer or a stream. While it has uses, it outlives even the last close. */
struct hipfile_registration {
	struct shim_object object;
	uintptr_t key; /* the descriptor, the base or the stream's handle */
	atomic_int uses;
	size_t length; /* of a buffer */
	unsigned int flags; /* of a stream */
	struct shim_file file;
	bool direct_file_system;
};

static inline struct hipfile_registration *hipfile_file_of(const struct shim_io *io)
{
	return container_of(io->file, struct hipfile_registration, file);
}

/* Under the lock, which keeps what they find alive. */
struct hipfile_registration *hipfile_find_file(hipFileHandle_t handle);
struct hipfile_registration *hipfile_find_buffer(const void *base);
unsigned int hipfile_stream_flags(hipStream_t stream);
void hipfile_drop_files_and_buffers(void);

/* A transfer uses its file, and its buffer (the owner) if that is registered. */
void hipfile_begin_uses(const struct shim_io *ios, unsigned int count); /* under the lock */
void hipfile_end_uses(const struct shim_io *ios, unsigned int count);

/* path.c */

bool hipfile_file_system_goes_direct(int fd, const struct shim_file *file);

/* Sets the mode of a transfer, or its result if no path can take it. */
void hipfile_choose_path(struct shim_io *io);

/* Sets the cause of a failed transfer, in more detail if it had no path. */
void hipfile_explain(const struct shim_io *io);

/* transfer.c */

/* A file and a buffer, looked up once for any number of transfers between them. */
struct hipfile_ends {
	struct hipfile_registration *file;
	struct hipfile_registration *buffer; /* NULL if the base is not registered */
	const char *base;
	size_t length;
	uint32_t device;
	bool imported;
	/* Set if all of the buffer is one span that may be read and written, as is usual. */
	struct shim_span whole;
};

struct hipfile_range {
	size_t size;
	int64_t file_offset;
	int64_t buffer_offset;
};

hipFileOpError_t hipfile_find_memory(const void *base, struct shim_region *region);

/* The device memory from @base on, which is in @region. It runs through mappings that adjoin. */
size_t hipfile_device_length(const void *base, struct shim_region region);

/* Under the lock. */
hipFileOpError_t hipfile_find_ends(hipFileHandle_t handle, const void *base,
				   struct hipfile_ends *ends);

/* Checks the range, fills in @io and chooses its path. The file and owner are set in any case. */
hipFileOpError_t hipfile_prepare(struct shim_io *io, bool write, const struct hipfile_ends *ends,
				 const struct hipfile_range *range);

/* Runs, counts and reports. Returns bytes, -1 with errno set, or a negated hipFileOpError_t. */
ssize_t hipfile_run(struct shim_io *io, enum hipfile_call call);

/* stats.c */

void hipfile_count_transfers(const struct shim_io *ios, unsigned int count);
void hipfile_count_file_registration(hipFileOpError_t code);
void hipfile_count_buffer_registration(hipFileOpError_t code);

#endif
