// SPDX-License-Identifier: MIT
/*
 * Statistics in hipFile's form. The fields that hipFile 0.6 leaves at zero on AMD devices are zero
 * here too.
 */
#include <string.h>

#include "hipfile/private.h"

struct summary {
	hipFileOpCounter_t transfers;
	uint64_t bytes;
	uint64_t microseconds;
};

static struct summary summarise(const struct shim_io_tally *tallies, size_t count)
{
	struct summary sum = {};

	for (const struct shim_io_tally *tally = tallies; tally < tallies + count; tally++) {
		sum.transfers.ok += tally->direct + tally->buffered;
		sum.transfers.err += tally->failed;
		sum.bytes += tally->bytes;
		sum.microseconds += tally->nanoseconds / NSEC_PER_USEC;
	}
	return sum;
}

/* Rates are over the time spent in transfers, and not over the life of the process. */
static uint64_t per_second(uint64_t amount, const struct summary *sum)
{
	return sum->microseconds ? (uint64_t)((double)amount * 1e6 / (double)sum->microseconds) : 0;
}

static uint64_t mean_latency(const struct summary *sum)
{
	return sum->transfers.ok ? sum->microseconds / sum->transfers.ok : 0;
}

static hipFileStatsLevel1_t totals(const struct shim_storage_stats *counts)
{
	struct summary reads = summarise(counts->reads, FERRY_MAX_DEVICES);
	struct summary writes = summarise(counts->writes, FERRY_MAX_DEVICES);

	return (hipFileStatsLevel1_t){
		.read_ops = reads.transfers,
		.write_ops = writes.transfers,
		.hdl_register_ops = { counts->files.succeeded, counts->files.failed },
		.buf_register_ops = { counts->buffers.succeeded, counts->buffers.failed },
		.read_bytes = reads.bytes,
		.write_bytes = writes.bytes,
		.read_bw_bytes_per_sec = per_second(reads.bytes, &reads),
		.write_bw_bytes_per_sec = per_second(writes.bytes, &writes),
		.read_lat_avg_us = mean_latency(&reads),
		.write_lat_avg_us = mean_latency(&writes),
		.read_ops_per_sec = per_second(reads.transfers.ok, &reads),
		.write_ops_per_sec = per_second(writes.transfers.ok, &writes),
		.read_lat_sum_us = reads.microseconds,
		.write_lat_sum_us = writes.microseconds,
	};
}

/* Fills in @stats and returns true, unless the device has had no transfer. */
static bool describe_device(const struct shim_storage_stats *counts, uint32_t device,
			    hipFilePerGpuStats_t *stats)
{
	const struct shim_io_tally *read = &counts->reads[device],
				   *written = &counts->writes[device];
	struct summary reads = summarise(read, 1), writes = summarise(written, 1);

	if (!reads.transfers.ok && !reads.transfers.err && !writes.transfers.ok &&
	    !writes.transfers.err)
		return false;
	*stats = (hipFilePerGpuStats_t){
		.read_bytes = reads.bytes,
		.read_bw_bytes_per_sec = per_second(reads.bytes, &reads),
		.read_duration_us = reads.microseconds,
		.n_total_reads = reads.transfers.ok,
		.n_nvfs_reads = read->direct,
		.n_posix_reads = read->buffered,
		.n_unaligned_reads = read->unaligned,
		.n_reads_err = reads.transfers.err,
		.write_bytes = writes.bytes,
		.write_bw_bytes_per_sec = per_second(writes.bytes, &writes),
		.write_duration_us = writes.microseconds,
		.n_total_writes = writes.transfers.ok,
		.n_nvfs_writes = written->direct,
		.n_posix_writes = written->buffered,
		.n_unaligned_writes = written->unaligned,
		.n_writes_err = writes.transfers.err,
	};
	memcpy(stats->uuid, hip_device_uuid(device).bytes, sizeof(stats->uuid));
	return true;
}

/* Each level contains the one below it. */
static hipFileStatsLevel3_t all_levels(void)
{
	struct shim_storage_stats counts = shim_storage_stats(&hipfile_storage);
	hipFileStatsLevel3_t stats = { .detailed.basic = totals(&counts) };

	for (uint32_t device = 0; device < FERRY_MAX_DEVICES; device++) {
		hipFilePerGpuStats_t active;

		if (!describe_device(&counts, device, &active) ||
		    hip_device_id(device) >= HIPFILE_MAX_GPUS)
			continue;
		stats.per_gpu_stats[hip_device_id(device)] = active;
		stats.num_gpus++;
	}
	return stats;
}

hipFileError_t hipFileGetStatsL1(hipFileStatsLevel1_t *stats)
{
	if (stats)
		*stats = all_levels().detailed.basic;
	return hipfile_result(shim_need(stats));
}

hipFileError_t hipFileGetStatsL2(hipFileStatsLevel2_t *stats)
{
	if (stats)
		*stats = all_levels().detailed;
	return hipfile_result(shim_need(stats));
}

hipFileError_t hipFileGetStatsL3(hipFileStatsLevel3_t *stats)
{
	if (stats)
		*stats = all_levels();
	return hipfile_result(shim_need(stats));
}
