// SPDX-License-Identifier: MIT
/* The batch calls. A batch handle is one of the core's I/O queues. */
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/io/queue.h"
#include "hipfile/private.h"

static void finish(const struct shim_io *ios, unsigned int count)
{
	hipfile_count_transfers(ios, count);
	hipfile_end_uses(ios, count);
}

hipFileError_t hipFileBatchIOSetUp(hipFileBatchHandle_t *batch_idp, unsigned int max_nr)
{
	struct shim_io_queue_config config = {
		.depth = max_nr,
		.cookie = shim_cookie(SHIM_API_HIPFILE, HIPFILE_CALL_SUBMIT, 0),
		.discard = finish,
	};

	if (!batch_idp)
		return hipfile_fail(hipFileInvalidValue, "batch_idp is NULL");
	return hipfile_result(__func__, hipfile_code(shim_io_queue_create(&config, batch_idp)));
}

static hipFileOpError_t prepare_entry(const hipFileIOParams_t *entry,
				      const struct hipfile_ends *ends, struct shim_io *io)
{
	struct hipfile_range range = { entry->u.batch.size, entry->u.batch.file_offset,
				       entry->u.batch.devPtr_offset };

	if (entry->opcode != hipFileBatchRead && entry->opcode != hipFileBatchWrite)
		return shim_fail(hipFileInvalidValue, "opcode %d is neither a read nor a write",
				 entry->opcode);
	if (entry->mode != hipFileBatch)
		return shim_fail(hipFileInvalidValue, "mode is %d, not hipFileBatch", entry->mode);
	io->cookie = entry->cookie;
	return hipfile_prepare(io, entry->opcode == hipFileBatchWrite, ends, &range);
}

/* Entries beyond what any batch holds are only checked, since a bad one is reported first. */
static hipFileOpError_t prepare_entries(const hipFileIOParams_t *entries, unsigned int count,
					struct shim_io *ios)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_ends ends;

	if (!hipfile_is_open())
		return shim_fail(hipFileDriverNotInitialized, "the driver is not open");
	for (unsigned int i = 0; i < count; i++) {
		const hipFileIOParams_t *entry = &entries[i];
		hipFileOpError_t code = hipFileSuccess;
		struct shim_io excess;

		if (!i || entry->fh != entry[-1].fh || entry->u.batch.devPtr_base != ends.base)
			code = hipfile_find_ends(entry->fh, entry->u.batch.devPtr_base, &ends);
		if (!code)
			code = prepare_entry(entry, &ends,
					     i < FERRY_IO_MAX_DEPTH ? &ios[i] : &excess);
		if (code)
			return shim_fail(code, "entry %u: %s", i, shim_cause());
	}
	hipfile_begin_uses(ios, MIN(count, FERRY_IO_MAX_DEPTH));
	return hipFileSuccess;
}

hipFileError_t hipFileBatchIOSubmit(hipFileBatchHandle_t batch_idp, unsigned int nr,
				    hipFileIOParams_t *iocbp, unsigned int flags SHIM_UNUSED)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	hipFileOpError_t code;

	if (!nr || !iocbp)
		return hipfile_fail(hipFileInvalidValue, "%s", nr ? "iocbp is NULL" : "nr is 0");
	if (!queue)
		return hipfile_result(__func__, hipFileInvalidValue);
	code = prepare_entries(iocbp, nr, ios);
	if (code)
		return hipfile_result(__func__, code);
	code = hipfile_code(shim_io_submit(queue, ios, nr));
	if (code)
		hipfile_end_uses(ios, MIN(nr, FERRY_IO_MAX_DEPTH));
	return hipfile_result(__func__, code);
}

static hipFileOpError_t deadline_after(const struct timespec *timeout, uint64_t *deadline)
{
	*deadline = FERRY_FOREVER;
	if (!timeout)
		return hipFileSuccess;
	if (timeout->tv_sec < 0 || (unsigned long)timeout->tv_nsec >= NSEC_PER_SEC)
		return shim_fail(hipFileInvalidValue, "a timeout of %lld s and %ld ns is not valid",
				 (long long)timeout->tv_sec, timeout->tv_nsec);
	if (!timeout->tv_sec && !timeout->tv_nsec)
		*deadline = 0;
	else if (timeout->tv_sec < INT32_MAX)
		*deadline = shim_now() + timeout->tv_sec * NSEC_PER_SEC + timeout->tv_nsec;
	return hipFileSuccess;
}

static hipFileStatus_t status_of_failure(const struct shim_io *io)
{
	if (io->effect == SHIM_IO_TIMEOUT)
		return hipFileTimeout;
	return io->effect == SHIM_IO_INVALID ? hipFileInvalid : hipFileFailed;
}

static hipFileIOEvents_t event_of(const struct shim_io *io)
{
	if (io->result >= 0)
		return (hipFileIOEvents_t){ io->cookie, hipFileComplete, io->result };
	if (io->result == -ECANCELED && io->effect == SHIM_IO_NORMAL)
		return (hipFileIOEvents_t){ io->cookie, hipFileCanceled, 0 };

	shim_io_set_cause(io, NULL);
	hipfile_explain(io);
	shim_set_message("hipFileBatchIOGetStatus: the entry with cookie %p failed: %s", io->cookie,
			 shim_cause());
	return (hipFileIOEvents_t){ io->cookie, status_of_failure(io), io->result };
}

hipFileError_t hipFileBatchIOGetStatus(hipFileBatchHandle_t batch_idp, unsigned int min_nr,
				       unsigned int *nr, hipFileIOEvents_t *iocbp,
				       struct timespec *timeout)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	uint64_t deadline;
	int count;

	if (!nr || !iocbp)
		return hipfile_fail(hipFileInvalidValue, "%s is NULL", nr ? "iocbp" : "nr");
	if (!*nr || min_nr > *nr)
		return hipfile_fail(
			hipFileInvalidValue,
			"*nr is %u and min_nr is %u; set *nr to the array's length before each call",
			*nr, min_nr);
	if (!queue || deadline_after(timeout, &deadline))
		return hipfile_result(__func__, hipFileInvalidValue);
	if (min_nr > shim_io_queue_depth(queue))
		return hipfile_fail(hipFileInvalidValue, "min_nr is %u, but the batch has %u slots",
				    min_nr, shim_io_queue_depth(queue));

	count = shim_io_collect(queue, ios, min_nr, *nr, deadline);
	if (count < 0)
		return hipfile_result(__func__, hipfile_code(count));
	for (int i = 0; i < count; i++)
		iocbp[i] = event_of(&ios[i]);
	finish(ios, count);
	*nr = count;
	return hipfile_result(__func__, hipFileSuccess);
}

hipFileError_t hipFileBatchIOCancel(hipFileBatchHandle_t batch_idp)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);

	return hipfile_result(__func__, hipfile_code(queue ? shim_io_cancel(queue) : -EINVAL));
}

void hipFileBatchIODestroy(hipFileBatchHandle_t batch_idp)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);

	if (queue)
		shim_io_queue_destroy(queue);
}
