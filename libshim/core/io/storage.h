/* SPDX-License-Identifier: MIT */
/*
 * What the vendors' direct-storage APIs have in common: a use count, registered files, buffers and
 * streams, three ways to run a transfer, and statistics. Such an API defines one struct
 * shim_storage, checks its own arguments and maps the errors. Any thread may call these functions.
 */
#ifndef SHIM_CORE_IO_STORAGE_H
#define SHIM_CORE_IO_STORAGE_H

#include "core/io/queue.h"

/* A transfer may fail with any errno of the system's, so these faults have numbers of their own. */
enum {
	SHIM_ECLOSED = SHIM_ENULL + 1, /* The API is not open, or the device cannot be opened. */
	SHIM_ENODESCRIPTOR, /* The process has no descriptor left. */
	SHIM_ENOFILE, /* The handle is not that of a registered file. */
	SHIM_EFILEEXISTS, /* The descriptor is registered already. */
	SHIM_EFILEUNFIT, /* FERRY_STRICT refuses the descriptor. */
	SHIM_ENOBUFFER, /* The address is not the base of a registered buffer. */
	SHIM_EBUFFEREXISTS, /* The base is registered already. */
	SHIM_EBUFFERRANGE, /* A buffer runs past the end of its memory, or cannot be read. */
	SHIM_ENOTDEVICE, /* The memory is not device memory. */
	SHIM_EREQUEST, /* A request's offsets or size do not suit its buffer. */
	SHIM_ENOTDIRECT, /* The transfer cannot go direct, and buffered I/O is forbidden. */
};

/* Queued transfers read the settings without a lock, so they are atomic. */
struct shim_storage_settings {
	atomic_bool allow_buffered;
	atomic_bool force_buffered; /* It needs @allow_buffered. */
	atomic_bool any_file_system; /* Direct I/O is tried on every file system. */
	atomic_bool statistics;
};

/* The transfers of one direction on one device. All but @failed count only those that succeeded. */
struct shim_io_tally {
	uint64_t direct;
	uint64_t buffered;
	uint64_t unaligned;
	uint64_t failed; /* A cancelled transfer does not count. */
	uint64_t bytes;
	uint64_t nanoseconds;
};

struct shim_storage_stats {
	struct shim_io_tally reads[FERRY_MAX_DEVICES];
	struct shim_io_tally writes[FERRY_MAX_DEVICES];
	struct shim_outcomes {
		uint64_t succeeded;
		uint64_t failed;
	} files, buffers; /* These count attempts to register. */
};

/* An API's own variable, which must be SHIM_PER_PROCESS. */
struct shim_storage {
	enum shim_api api;
	struct shim_object_type file_type; /* Its release function is shim_file_release(). */
	const struct shim_storage_settings *settings;
	const char *forbidden_text; /* It says in the API's words that buffered I/O is forbidden. */
	/* Fills in the settings. It runs, under a lock, whenever the use count leaves zero. */
	void (*configure)(void);
	/* Tells whether the API takes a region for device memory. */
	bool (*is_device_memory)(const struct shim_region *region);
	/* Gives the stream behind one of the API's handles, with a reference. */
	int (*get_stream)(void *handle, struct shim_stream **stream);
	/*
	 * Reports a transfer's result if it is an error, and returns it as the program expects it.
	 */
	ssize_t (*report)(const char *call, ssize_t result);

	/* The rest begins as zero, and only core/io changes it. */
	int64_t use_count;
	uint64_t submits;
	uint64_t reopened_files; /* A card would keep a second descriptor for this many. */
	void *files, *buffers, *streams; /* These are tsearch() trees of registrations. */
	struct shim_storage_stats stats;
};

/* Raises the use count. Fails with -SHIM_ECLOSED or -SHIM_ENODESCRIPTOR. */
int shim_storage_open(struct shim_storage *storage);

/*
 * Lowers the use count, or fails with -SHIM_ECLOSED. The last close destroys the API's I/O queues,
 * and deregisters its files and buffers. Its streams stay registered.
 */
int shim_storage_close(struct shim_storage *storage);

/* Returns how many opens have not been closed. */
int64_t shim_storage_use_count(struct shim_storage *storage);

/*
 * Registers a descriptor of any kind, and then raises the use count if that is zero. Fails with
 * -SHIM_EFILEEXISTS or -SHIM_EFILEUNFIT, or as shim_storage_open() or shim_file_register() does.
 */
int shim_storage_add_file(struct shim_storage *storage, int fd, void **handle);

/* Deregisters a file. Fails with -SHIM_ENOFILE, or -ETXTBSY before its transfers end. */
int shim_storage_remove_file(struct shim_storage *storage, const void *handle);

/*
 * Registers device memory, which limits the transfers from that base to @length bytes. It first
 * raises the use count if that is zero.
 */
int shim_storage_add_buffer(struct shim_storage *storage, const void *base, size_t length);

/*
 * Fails with -SHIM_ECLOSED or -SHIM_ENOBUFFER, or with -ETXTBSY before its transfers end.
 */
int shim_storage_remove_buffer(struct shim_storage *storage, const void *base);

/* A stream's registration may promise that these values of a request are final at the call. */
enum shim_io_fixed {
	SHIM_FIXED_BUFFER_OFFSET = 1 << 0,
	SHIM_FIXED_FILE_OFFSET = 1 << 1,
	SHIM_FIXED_SIZE = 1 << 2,
};

/* Registers a stream's handle, with enum shim_io_fixed bits. Fails with -EINVAL the second time. */
int shim_storage_add_stream(struct shim_storage *storage, void *handle, unsigned int fixed);

/* Deregisters the handle, even if its stream is destroyed. Fails with -EINVAL if it is unknown. */
int shim_storage_remove_stream(struct shim_storage *storage, const void *handle);

/* A read or a write as the program asked for it, before any check. */
struct shim_io_request {
	const void *file; /* a handle from shim_storage_add_file() */
	const char *base; /* device memory, which need not be registered */
	size_t size;
	int64_t file_offset;
	int64_t buffer_offset;
	bool write;
	void *cookie; /* The transfer carries it back to the caller. */
};

/*
 * Runs a request to its end, and returns the bytes moved. A real errno is what pread() would have
 * set; that is -EINVAL for a negative offset, and also if the API is not open.
 */
ssize_t shim_storage_transfer(struct shim_storage *storage, const struct shim_io_request *request,
			      uint64_t cookie);

/*
 * Starts all of the program's @entries on a queue, or none. @translate gives an entry as a request.
 * @check may refuse the entry, once its file and its buffer have been found. The queue's discard
 * function must be shim_storage_finish(). Beside the errors above, it has those of
 * shim_io_submit().
 */
int shim_storage_submit(struct shim_storage *storage, struct shim_io_queue *queue,
			const void *entries, unsigned int count,
			struct shim_io_request (*translate)(const void *entries, unsigned int i),
			int (*check)(const void *entries, unsigned int i));

/* Replaces the cause of a failed transfer, if it could go neither direct nor buffered. */
void shim_storage_explain(const struct shim_io *io);

/* Counts collected transfers, and ends their use of their files and buffers. */
void shim_storage_finish(const struct shim_io *ios, unsigned int count);

/* A request for a stream. Its values are read at the call, and again when the stream reaches it. */
struct shim_io_stream_request {
	const void *file;
	void *base;
	const size_t *size; /* It may shrink after the call, but must not grow. */
	const int64_t *file_offset;
	const int64_t *buffer_offset;
	ssize_t *result; /* It is zeroed at the call, and gets what the API's report() returns. */
	void *stream; /* the API's handle */
	bool write;
};

/*
 * Checks a request and queues it. If the transfer fails, the stream does not. If the API is not
 * open, this opens it but fails with -EINVAL. Once the stream is found, *stream has a reference to
 * it.
 */
int shim_storage_enqueue(struct shim_storage *storage, const struct shim_io_stream_request *request,
			 uint64_t cookie, struct shim_stream **stream);

/* Counts an attempt to register, which ended with @err, in one of the API's two @outcomes. */
void shim_storage_count_attempt(struct shim_storage *storage, struct shim_outcomes *outcomes,
				int err);

/* Returns a consistent copy of the statistics. */
struct shim_storage_stats shim_storage_stats(struct shim_storage *storage);

#endif
