/* SPDX-License-Identifier: MIT */
/*
 * hipfile/ is AMD's hipFile, which moves data between files and device memory. The work is done by
 * core/io/storage.h, with HIP's streams and HIP's idea of device memory. This folder checks the
 * arguments, reads the HIPFILE_* variables, and translates requests, results and statistics.
 *
 * It has no lock of its own. The core calls read_settings() (driver.c) under its lock.
 */
#ifndef SHIM_HIPFILE_PRIVATE_H
#define SHIM_HIPFILE_PRIVATE_H

#include <hipfile.h>

#include "core/io/storage.h"
#include "hip/runtime.h"

/* The calls that queue work, as cookies number them. */
enum hipfile_call {
	HIPFILE_CALL_READ,
	HIPFILE_CALL_WRITE,
	HIPFILE_CALL_SUBMIT,
	HIPFILE_CALL_READ_ASYNC,
	HIPFILE_CALL_WRITE_ASYNC,
};

/* Returns the cookie of a call that has no array of items. */
static inline uint64_t hipfile_cookie(enum hipfile_call call)
{
	return shim_cookie(SHIM_API_HIPFILE, call, SHIM_NO_ITEM);
}

/* The core keeps all of hipFile's state in this. */
extern struct shim_storage hipfile_storage;

/* Returns the code for @err, which may be a negated hipFileOpError_t. A failure is reported. */
hipFileError_t hipfile_result_as(const char *call, int err);

/* Only an exported function uses these. The second sets the cause first. */
#define hipfile_result(err) hipfile_result_as(__func__, err)
#define hipfile_fail(err, ...) hipfile_result(shim_fail(err, __VA_ARGS__))

/*
 * Reports a transfer's result if it is an error. Returns the bytes moved, or -1 with errno set for
 * an error of the system's, or else a negated hipFileOpError_t.
 */
ssize_t hipfile_transfer_result(const char *call, ssize_t result);

#endif
