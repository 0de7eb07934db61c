// SPDX-License-Identifier: MIT
/* Statistics. The fields that hipFile 0.5 leaves at zero on AMD devices are zero here too. */
#include <stdio.h>
#include <string.h>

#include "core/base/fork.h"
#include "hipfile/private.h"

#define NSEC_PER_USEC 1000

/* Of one direction on one device. */
struct tally {
	uint64_t direct;
	uint64_t buffered;
	uint64_t unaligned;
	uint64_t failed;
	uint64_t bytes;
	uint64_t nanoseconds;
};

static SHIM_PER_PROCESS pthread_mutex_t counts_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS struct {
	struct tally reads[FERRY_MAX_DEVICES];
	struct tally writes[FERRY_MAX_DEVICES];
	hipFileOpCounter_t files;
	hipFileOpCounter_t buffers;
} counts;

static void count_transfer(const struct shim_io *io)
{
	struct tally *tally = &(io->write ? counts.writes : counts.reads)[io->memory.device];

	if (io->result < 0) {
		tally->failed += io->result != -ECANCELED;
		return;
	}
	if (io->mode & FERRY_IO_DIRECT)
		tally->direct++;
	else
		tally->buffered++;
	if (!io->aligned)
		tally->unaligned++;
	tally->bytes += io->result;
	tally->nanoseconds += io->duration_ns;
}

void hipfile_count_transfers(const struct shim_io *ios, unsigned int count)
{
	if (!count || !hipfile_settings.statistics)
		return;

	SHIM_LOCKED(&counts_lock);

	for (unsigned int i = 0; i < count; i++)
		count_transfer(&ios[i]);
}

static void count_outcome(hipFileOpCounter_t *counter, hipFileOpError_t code)
{
	SHIM_LOCKED(&counts_lock);

	if (hipfile_settings.statistics)
		++*(code ? &counter->err : &counter->ok);
}

void hipfile_count_file_registration(hipFileOpError_t code)
{
	count_outcome(&counts.files, code);
}

void hipfile_count_buffer_registration(hipFileOpError_t code)
{
	count_outcome(&counts.buffers, code);
}

struct summary {
	hipFileOpCounter_t transfers;
	uint64_t bytes;
	uint64_t microseconds;
};

static struct summary summarise(const struct tally *tallies, size_t count)
{
	struct summary sum = {};

	for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
		sum.transfers.ok += tally->direct + tally->buffered;
		sum.transfers.err += tally->failed;
		sum.bytes += tally->bytes;
		sum.microseconds += tally->nanoseconds / NSEC_PER_USEC;
	}
	return sum;
}

/* Rates are over the time spent in transfers, not over the life of the process. */
static uint64_t per_second(uint64_t amount, const struct summary *sum)
{
	return sum->microseconds ? (uint64_t)((double)amount * 1e6 / (double)sum->microseconds) : 0;
}

static uint64_t mean_latency(const struct summary *sum)
{
	return sum->transfers.ok ? sum->microseconds / sum->transfers.ok : 0;
}

static hipFileStatsLevel1_t totals(void)
{
	struct summary reads = summarise(counts.reads, FERRY_MAX_DEVICES);
	struct summary writes = summarise(counts.writes, FERRY_MAX_DEVICES);

	return (hipFileStatsLevel1_t){
		.read_ops = reads.transfers,
		.write_ops = writes.transfers,
		.hdl_register_ops = counts.files,
		.buf_register_ops = counts.buffers,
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

/* Returns whether the device has been used. */
static bool describe_device(int device, hipFilePerGpuStats_t *stats)
{
	const struct tally *read = &counts.reads[device], *written = &counts.writes[device];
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
	snprintf(stats->uuid, sizeof(stats->uuid), "ferry-%hhu", (unsigned char)device);
	return true;
}

static hipFileOpError_t check_output(const void *stats)
{
	return stats ? hipFileSuccess : shim_fail(hipFileInvalidValue, "stats is NULL");
}

hipFileError_t hipFileGetStatsL1(hipFileStatsLevel1_t *stats)
{
	SHIM_LOCKED(&counts_lock);

	if (stats)
		*stats = totals();
	return hipfile_result(__func__, check_output(stats));
}

hipFileError_t hipFileGetStatsL2(hipFileStatsLevel2_t *stats)
{
	SHIM_LOCKED(&counts_lock);

	if (stats)
		*stats = (hipFileStatsLevel2_t){ .basic = totals() };
	return hipfile_result(__func__, check_output(stats));
}

hipFileError_t hipFileGetStatsL3(hipFileStatsLevel3_t *stats)
{
	SHIM_LOCKED(&counts_lock);

	if (stats) {
		*stats = (hipFileStatsLevel3_t){ .detailed.basic = totals() };
		for (int device = 0; device < HIPFILE_MAX_GPUS; device++)
			stats->num_gpus += describe_device(device, &stats->per_gpu_stats[device]);
	}
	return hipfile_result(__func__, check_output(stats));
}
