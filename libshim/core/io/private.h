/* SPDX-License-Identifier: MIT */
/*
 * core/io moves data between files and memory. It has two levels.
 *
 * The lower level serves every API. A *transfer* is one read or write of a file that the driver
 * knows (file.h). It runs in an I/O queue (queue.h), which is a stream whose work has no order.
 *
 * The upper level is all that the vendors' direct-storage APIs have in common (storage.h). It
 * registers files, buffers and streams (registry.c), checks the program's *requests* and turns them
 * into transfers (transfer.c, stream.c), watches the program's descriptors (descriptor.c), chooses
 * between direct and buffered I/O (path.c) and counts the results (stats.c). From its checks until
 * it is collected, a transfer *uses* its file and its registered buffer, which keeps them alive.
 * The program can deregister them once the transfer has ended.
 *
 * Locks nest in this order:
 *
 *	shim_storage_lock
 *	an I/O queue's submit_lock
 *	an I/O queue's slot_lock
 *	counts_lock (stats.c), or the locks of the lower folders
 *
 * Apart from those, idle_lock (queue.c) comes before the locks of the lower folders. No transfer
 * needs shim_storage_lock in order to finish, so the last close can wait for transfers under it.
 */
#ifndef SHIM_CORE_IO_PRIVATE_H
#define SHIM_CORE_IO_PRIVATE_H

#include "core/io/storage.h"

/*
 * A request's file and buffer, which are looked up once for any number of transfers between them.
 */
struct shim_io_ends {
	struct shim_file *file;
	struct shim_registration *buffer; /* It is NULL if the base is not registered. */
	size_t length; /* Transfers may reach this far from the base. */
	struct shim_region region; /* The base lies in it. */
	/* This has a handle if all of the length is one span that may be written, as is usual. */
	struct shim_span whole;
};

/* It guards the use count and the registrations of every struct shim_storage. */
extern pthread_mutex_t shim_storage_lock;

/* Raises the use count if it is zero. The caller holds shim_storage_lock. */
int shim_storage_open_locked(struct shim_storage *storage);

/* Returns the entry of a tree, or NULL. It stays valid while the caller holds shim_storage_lock. */
struct shim_registration *shim_registration_find(void *const *tree, uintptr_t key);

/*
 * Looks up a request's file and buffer. They stay valid while the caller holds shim_storage_lock,
 * or has a transfer that uses them.
 */
int shim_io_find_ends(struct shim_storage *storage, const struct shim_io_request *request,
		      struct shim_io_ends *ends);

/* Checks a request's range, and makes @io its transfer. The file and the buffer are always set. */
int shim_io_prepare(struct shim_io *io, const struct shim_io_ends *ends,
		    const struct shim_io_request *request);

/* Makes prepared transfers use their files and buffers. The caller holds shim_storage_lock. */
void shim_io_begin_uses(const struct shim_io *ios, unsigned int count);

/* Ends those uses, which may free a registration. It needs no lock. */
void shim_io_end_uses(const struct shim_io *ios, unsigned int count);

/*
 * Runs a prepared transfer to its end, and counts it. Returns its result, with a cause if it
 * failed.
 */
ssize_t shim_storage_run(struct shim_io *io, uint64_t cookie);

/* Tells whether the process could open @count more files. It may say yes wrongly, but not no. */
bool shim_has_descriptors(uint64_t count);

/*
 * Warns of a new file that a card would not register, and finds out whether it appends. The caller
 * holds shim_storage_lock. Fails with -SHIM_EFILEUNFIT or -SHIM_ENODESCRIPTOR.
 */
int shim_file_check_registration(struct shim_file *file);

/* Warns, or sets file->refused, if the program's descriptor is closed or names another file. */
void shim_file_check_descriptor(struct shim_file *file);

/* Tells whether a card keeps a second descriptor for a file, which has O_DIRECT flipped. */
static inline bool shim_file_is_reopened(const struct shim_file *file)
{
	return file->handle && file->offset_alignment;
}

/* Tells whether a file is a block device, or on a file system that the cards use for direct I/O. */
bool shim_file_system_goes_direct(const struct shim_file *file);

/* Sets the mode of a transfer, or its result if it can go neither direct nor buffered. */
void shim_io_choose_path(struct shim_io *io);

/* Adds finished transfers, which are all of one API, to its statistics. */
void shim_io_count(const struct shim_io *ios, unsigned int count);

#endif
