// SPDX-License-Identifier: MIT
/* The batch calls. A batch handle is one of the core's I/O queues. */
#include "core/base/clock.h"
#include "hipfile/private.h"

hipFileError_t hipFileBatchIOSetUp(hipFileBatchHandle_t *batch_idp, unsigned int max_nr)
{
	struct shim_io_queue_config config = {
		.depth = max_nr,
		.cookie = shim_cookie(SHIM_API_HIPFILE, HIPFILE_CALL_SUBMIT, 0),
		.discard = shim_storage_finish,
	};

	return hipfile_result(shim_need(batch_idp) ?: shim_io_queue_create(&config, batch_idp));
}

/* This and check_entry() are inline, so that the core's loop over the entries calls neither. */
static inline struct shim_io_request translate_entry(const void *entries, unsigned int i)
{
	const hipFileIOParams_t *entry = (const hipFileIOParams_t *)entries + i;

	return (struct shim_io_request){
		.file = entry->fh,
		.base = entry->u.batch.devPtr_base,
		.size = entry->u.batch.size,
		.file_offset = entry->u.batch.file_offset,
		.buffer_offset = entry->u.batch.devPtr_offset,
		.write = entry->opcode == hipFileBatchWrite,
		.cookie = entry->cookie,
	};
}

static inline int check_entry(const void *entries, unsigned int i)
{
	const hipFileIOParams_t *entry = (const hipFileIOParams_t *)entries + i;

	if (entry->opcode != hipFileBatchRead && entry->opcode != hipFileBatchWrite)
		return shim_fail(-EINVAL, "opcode %d is neither a read nor a write", entry->opcode);
	if (entry->mode != hipFileBatch)
		return shim_fail(-EINVAL, "mode is %d, not hipFileBatch", entry->mode);
	return 0;
}

hipFileError_t hipFileBatchIOSubmit(hipFileBatchHandle_t batch_idp, unsigned int nr,
				    hipFileIOParams_t *iocbp, unsigned int flags SHIM_UNUSED)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);

	if (!nr || !iocbp)
		return hipfile_fail(-EINVAL, "%s", nr ? "iocbp is NULL" : "nr is 0");
	if (!queue)
		return hipfile_result(-EINVAL);
	return hipfile_result(shim_storage_submit(&hipfile_storage, queue, iocbp, nr,
						  translate_entry, check_entry));
}

static int deadline_after(const struct timespec *timeout, uint64_t *deadline)
{
	*deadline = FERRY_FOREVER;
	if (!timeout)
		return 0;
	if (timeout->tv_sec < 0 || (unsigned long)timeout->tv_nsec >= NSEC_PER_SEC)
		return shim_fail(-EINVAL, "a timeout of %lld s and %ld ns is not valid",
				 (long long)timeout->tv_sec, timeout->tv_nsec);
	if (!timeout->tv_sec && !timeout->tv_nsec)
		*deadline = 0;
	else if (timeout->tv_sec < INT32_MAX)
		*deadline = shim_now() + timeout->tv_sec * NSEC_PER_SEC + timeout->tv_nsec;
	return 0;
}

static hipFileStatus_t status_of_failure(const struct shim_io *io)
{
	if (io->effect == SHIM_IO_TIMEOUT)
		return hipFileTimeout;
	return io->effect == SHIM_IO_INVALID ? hipFileInvalid : hipFileFailed;
}

/* An event has no room for a cause, so a failed entry gets a message although the call succeeds. */
static hipFileIOEvents_t event_of(const struct shim_io *io)
{
	int64_t result = io->result == -SHIM_ENOTDIRECT ? -hipFileInternalError : io->result;

	if (io->result >= 0)
		return (hipFileIOEvents_t){ io->cookie, hipFileComplete, io->result };
	if (io->result == -ECANCELED && io->effect == SHIM_IO_NORMAL)
		return (hipFileIOEvents_t){ io->cookie, hipFileCanceled, 0 };

	shim_io_set_cause(io, NULL);
	shim_storage_explain(io);
	shim_set_message("hipFileBatchIOGetStatus: the entry with cookie %p failed: %s", io->cookie,
			 shim_cause());
	return (hipFileIOEvents_t){ io->cookie, status_of_failure(io), result };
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
		return hipfile_fail(-EINVAL, "%s is NULL", nr ? "iocbp" : "nr");
	if (!*nr || min_nr > *nr)
		return hipfile_fail(
			-EINVAL,
			"*nr is %u and min_nr is %u; set *nr to the array's length before each call",
			*nr, min_nr);
	if (!queue || deadline_after(timeout, &deadline))
		return hipfile_result(-EINVAL);
	if (min_nr > shim_io_queue_depth(queue))
		return hipfile_fail(-EINVAL, "min_nr is %u, but the batch has %u slots", min_nr,
				    shim_io_queue_depth(queue));

	count = shim_io_collect(queue, ios, min_nr, *nr, deadline);
	if (count < 0)
		return hipfile_result(count);
	for (int i = 0; i < count; i++)
		iocbp[i] = event_of(&ios[i]);
	shim_storage_finish(ios, count);
	*nr = count;
	return hipfile_result(0);
}

hipFileError_t hipFileBatchIOCancel(hipFileBatchHandle_t batch_idp)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);

	return hipfile_result(queue ? shim_io_cancel(queue) : -EINVAL);
}

void hipFileBatchIODestroy(hipFileBatchHandle_t batch_idp)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(batch_idp, SHIM_API_HIPFILE);

	if (queue)
		shim_io_queue_destroy(queue);
}
