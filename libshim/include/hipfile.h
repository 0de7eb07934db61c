/* SPDX-License-Identifier: MIT */
/* hipFile 0.6: file I/O straight into and out of device memory. */
#ifndef FERRY_HIPFILE_H
#define FERRY_HIPFILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <time.h>

#include <hip/hip_runtime_api.h>

#define HIPFILE_VERSION_MAJOR 0
#define HIPFILE_VERSION_MINOR 6
#define HIPFILE_VERSION_PATCH 0

#define HIPFILE_API __attribute__((visibility("default")))

#if (defined(__cplusplus) && __cplusplus >= 201703L) || \
	(defined(__STDC_VERSION__) && __STDC_VERSION__ >= 202311L)
#define FERRY_HIPFILE_NODISCARD [[nodiscard]]
#else
#define FERRY_HIPFILE_NODISCARD
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Strict ISO C before C11 does not declare it in <time.h>. */
struct timespec;

typedef off_t hoff_t;

/* Errors */

#define HIPFILE_BASE_ERR 5000

typedef enum hipFileOpError {
	hipFileSuccess = 0,
	hipFileDriverNotInitialized = 5001,
	hipFileDriverInvalidProps = 5002,
	hipFileDriverUnsupportedLimit = 5003,
	hipFileDriverVersionMismatch = 5004,
	hipFileDriverVersionReadError = 5005,
	hipFileDriverClosing = 5006,
	hipFilePlatformNotSupported = 5007,
	hipFileIONotSupported = 5008,
	hipFileDeviceNotSupported = 5009,
	hipFileDriverError = 5010,
	hipFileHipDriverError = 5011,
	hipFileHipPointerInvalid = 5012,
	hipFileHipMemoryTypeInvalid = 5013,
	hipFileHipPointerRangeError = 5014,
	hipFileHipContextMismatch = 5015,
	hipFileInvalidMappingSize = 5016,
	hipFileInvalidMappingRange = 5017,
	hipFileInvalidFileType = 5018,
	hipFileInvalidFileOpenFlag = 5019,
	hipFileDIONotSet = 5020,
	hipFileInvalidValue = 5022,
	hipFileMemoryAlreadyRegistered = 5023,
	hipFileMemoryNotRegistered = 5024,
	hipFilePermissionDenied = 5025,
	hipFileDriverAlreadyOpen = 5026,
	hipFileHandleNotRegistered = 5027,
	hipFileHandleAlreadyRegistered = 5028,
	hipFileDeviceNotFound = 5029,
	hipFileInternalError = 5030,
	hipFileGetNewFDFailed = 5031,
	hipFileDriverSetupError = 5033,
	hipFileIODisabled = 5034,
	hipFileBatchSubmitFailed = 5035,
	hipFileGPUMemoryPinningFailed = 5036,
	hipFileBatchFull = 5037,
	hipFileAsyncNotSupported = 5038,
	hipFileIOMaxError = 5039,
} hipFileOpError_t;

typedef struct FERRY_HIPFILE_NODISCARD hipFileError {
	hipFileOpError_t err;
	hipError_t hip_drv_err; /* hipSuccess unless err is hipFileHipDriverError */
} hipFileError_t;

/* These two take a code of either sign, so a negative byte count can be passed as it is. */
#define IS_HIPFILE_ERR(code) (llabs((long long)(code)) > HIPFILE_BASE_ERR)
#define HIPFILE_ERRSTR(code) hipFileGetOpErrorString((hipFileOpError_t)llabs((long long)(code)))

#ifndef IS_HIP_DRV_ERR
#define IS_HIP_DRV_ERR(status) ((status).err == hipFileHipDriverError)
#endif
#ifndef HIP_DRV_ERR
#define HIP_DRV_ERR(status) ((status).hip_drv_err)
#endif

HIPFILE_API const char *hipFileGetOpErrorString(hipFileOpError_t status);

/*
 * The driver
 *
 * Opening is optional: registering a file or a buffer does it too. The close that brings the use
 * count to zero drops every file, buffer and batch.
 */

HIPFILE_API hipFileError_t hipFileDriverOpen(void);
HIPFILE_API hipFileError_t hipFileDriverClose(void);
HIPFILE_API int64_t hipFileUseCount(void);
HIPFILE_API hipFileError_t hipFileGetVersion(unsigned *major, unsigned *minor, unsigned *patch);

/* Files and buffers */

#define HIPFILE_RDMA_REGISTER 1
#define HIPFILE_RDMA_RELAXED_ORDERING 2

typedef struct hipFileRDMAInfo {
	int version;
	int desc_len;
	const char *desc_str;
} hipFileRDMAInfo_t;

/* Describes a user-space file system. Such handles are refused with hipFileIONotSupported. */
typedef struct hipFileFSOps {
	const char *(*fs_type)(void *handle);
	int (*getRDMADeviceList)(void *handle, struct sockaddr **hostaddrs);
	int (*getRDMADevicePriority)(void *handle, char *buffer, size_t size, hoff_t offset,
				     struct sockaddr *hostaddr);
	ssize_t (*read)(void *handle, char *buffer, size_t size, hoff_t offset,
			hipFileRDMAInfo_t *info);
	ssize_t (*write)(void *handle, const char *buffer, size_t size, hoff_t offset,
			 hipFileRDMAInfo_t *info);
} hipFileFSOps_t;

typedef enum hipFileFileHandleType {
	hipFileHandleTypeOpaqueFD = 1,
	hipFileHandleTypeOpaqueWin32 = 2,
	hipFileHandleTypeUserspaceFS = 3,
} hipFileFileHandleType_t;

typedef struct hipFileDescr {
	hipFileFileHandleType_t type;
	union {
		int fd;
		void *hFile;
	} handle;
	const hipFileFSOps_t *fs_ops;
} hipFileDescr_t;

typedef void *hipFileHandle_t;

HIPFILE_API hipFileError_t hipFileHandleRegister(hipFileHandle_t *fh, hipFileDescr_t *descr);
HIPFILE_API void hipFileHandleDeregister(hipFileHandle_t fh);

/* Registering is optional. It bounds the transfers that name this same base to the length. */
HIPFILE_API hipFileError_t hipFileBufRegister(const void *buffer_base, size_t length, int flags);
HIPFILE_API hipFileError_t hipFileBufDeregister(const void *buffer_base);

/*
 * Synchronous I/O
 *
 * The result is the number of bytes moved, -1 with errno set, or a negated hipFileOpError_t.
 */

HIPFILE_API ssize_t hipFileRead(hipFileHandle_t fh, void *buffer_base, size_t size,
				hoff_t file_offset, hoff_t buffer_offset);
HIPFILE_API ssize_t hipFileWrite(hipFileHandle_t fh, const void *buffer_base, size_t size,
				 hoff_t file_offset, hoff_t buffer_offset);

/*
 * Batch I/O
 *
 * An entry holds one of the handle's max_nr slots from its submission until its one event is
 * collected. Entries run in no particular order, and only the cookie tells their events apart.
 */

typedef enum hipFileOpcode {
	hipFileBatchRead = 0,
	hipFileBatchWrite = 1,
} hipFileOpcode_t;

typedef enum hipFileStatus {
	hipFileWaiting = 1,
	hipFilePending = 2,
	hipFileInvalid = 4,
	hipFileCanceled = 8,
	hipFileComplete = 16,
	hipFileTimeout = 32,
	hipFileFailed = 64,
} hipFileStatus_t;

typedef enum hipFileBatchMode {
	hipFileBatch = 1,
} hipFileBatchMode_t;

typedef struct hipFileIOParams {
	hipFileBatchMode_t mode;
	union {
		struct {
			void *devPtr_base;
			int64_t file_offset;
			int64_t devPtr_offset;
			size_t size;
		} batch;
	} u;
	hipFileHandle_t fh;
	hipFileOpcode_t opcode;
	void *cookie;
} hipFileIOParams_t;

typedef struct hipFileIOEvents {
	void *cookie;
	hipFileStatus_t status;
	size_t ret; /* as ssize_t: bytes moved, or a negated errno or hipFileOpError_t */
} hipFileIOEvents_t;

typedef void *hipFileBatchHandle_t;

/* max_nr is 1 to 128. */
HIPFILE_API hipFileError_t hipFileBatchIOSetUp(hipFileBatchHandle_t *batch_idp, unsigned max_nr);

/* Queues all the entries or none, and never waits for a free slot. */
HIPFILE_API hipFileError_t hipFileBatchIOSubmit(hipFileBatchHandle_t batch_idp, unsigned nr,
						hipFileIOParams_t *iocbp, unsigned flags);

/*
 * Waits until min_nr events are ready, no more are to come, or the relative timeout passes (NULL
 * has no limit). *nr is the array's length on entry, and the number of events on return.
 */
HIPFILE_API hipFileError_t hipFileBatchIOGetStatus(hipFileBatchHandle_t batch_idp, unsigned min_nr,
						   unsigned *nr, hipFileIOEvents_t *iocbp,
						   struct timespec *timeout);

/* Entries that have not started end as hipFileCanceled. Running ones finish. */
HIPFILE_API hipFileError_t hipFileBatchIOCancel(hipFileBatchHandle_t batch_idp);

/* Cancels, waits for running entries, and discards their events. */
HIPFILE_API void hipFileBatchIODestroy(hipFileBatchHandle_t batch_idp);

/*
 * I/O in stream order
 *
 * The size and the offsets are read again when the stream reaches the transfer, unless the stream
 * was registered with the matching FIXED flag. *result_p is final once the stream has passed it.
 */

#define HIPFILE_STREAM_FIXED_BUF_OFFSET 0x1
#define HIPFILE_STREAM_FIXED_FILE_OFFSET 0x2
#define HIPFILE_STREAM_FIXED_FILE_SIZE 0x4
#define HIPFILE_STREAM_PAGE_ALIGNED_INPUTS 0x8
#define HIPFILE_STREAM_FLAGS_MASK 0xf

HIPFILE_API hipFileError_t hipFileStreamRegister(hipStream_t stream, unsigned flags);
HIPFILE_API hipFileError_t hipFileStreamDeregister(hipStream_t stream);
HIPFILE_API hipFileError_t hipFileReadAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
					    hoff_t *file_offset_p, hoff_t *buffer_offset_p,
					    ssize_t *result_p, hipStream_t stream);
HIPFILE_API hipFileError_t hipFileWriteAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
					     hoff_t *file_offset_p, hoff_t *buffer_offset_p,
					     ssize_t *result_p, hipStream_t stream);

/* Statistics */

#define HIPFILE_MAX_GPUS 16
#define HIPFILE_GPU_UUID_LEN 16

typedef struct hipFileOpCounter {
	uint64_t ok;
	uint64_t err;
} hipFileOpCounter_t;

typedef struct hipFileStatsLevel1 {
	hipFileOpCounter_t read_ops;
	hipFileOpCounter_t write_ops;
	hipFileOpCounter_t hdl_register_ops;
	hipFileOpCounter_t hdl_deregister_ops;
	hipFileOpCounter_t buf_register_ops;
	hipFileOpCounter_t buf_deregister_ops;

	uint64_t read_bytes;
	uint64_t write_bytes;
	uint64_t read_bw_bytes_per_sec;
	uint64_t write_bw_bytes_per_sec;
	uint64_t read_lat_avg_us;
	uint64_t write_lat_avg_us;
	uint64_t read_ops_per_sec;
	uint64_t write_ops_per_sec;
	uint64_t read_lat_sum_us;
	uint64_t write_lat_sum_us;

	hipFileOpCounter_t batch_submit_ops;
	hipFileOpCounter_t batch_complete_ops;
	hipFileOpCounter_t batch_setup_ops;
	hipFileOpCounter_t batch_cancel_ops;
	hipFileOpCounter_t batch_destroy_ops;
	hipFileOpCounter_t batch_enqueued_ops;
	hipFileOpCounter_t batch_posix_enqueued_ops;
	hipFileOpCounter_t batch_processed_ops;
	hipFileOpCounter_t batch_posix_processed_ops;
	hipFileOpCounter_t batch_nvfs_submit_ops;
	hipFileOpCounter_t batch_p2p_submit_ops;
	hipFileOpCounter_t batch_aio_submit_ops;
	hipFileOpCounter_t batch_iouring_submit_ops;
	hipFileOpCounter_t batch_mixed_io_submit_ops;
	hipFileOpCounter_t batch_total_submit_ops;

	uint64_t batch_read_bytes;
	uint64_t batch_write_bytes;
	uint64_t batch_read_bw_bytes;
	uint64_t batch_write_bw_bytes;
	uint64_t batch_submit_lat_avg_us;
	uint64_t batch_completion_lat_avg_us;
	uint64_t batch_submit_ops_per_sec;
	uint64_t batch_complete_ops_per_sec;
	uint64_t batch_submit_lat_sum_us;
	uint64_t batch_completion_lat_sum_us;
	uint64_t last_batch_read_bytes;
	uint64_t last_batch_write_bytes;
} hipFileStatsLevel1_t;

typedef struct hipFileStatsLevel2 {
	hipFileStatsLevel1_t basic;
	uint64_t read_size_kb_hist[32];
	uint64_t write_size_kb_hist[32];
} hipFileStatsLevel2_t;

/* n_nvfs_* counts direct transfers, and n_posix_* those through the page cache. */
typedef struct hipFilePerGpuStats {
	char uuid[HIPFILE_GPU_UUID_LEN];

	uint64_t read_bytes;
	uint64_t read_bw_bytes_per_sec;
	uint64_t read_utilization;
	uint64_t read_duration_us;
	uint64_t n_total_reads;
	uint64_t n_p2p_reads;
	uint64_t n_nvfs_reads;
	uint64_t n_posix_reads;
	uint64_t n_unaligned_reads;
	uint64_t n_dr_reads;
	uint64_t n_sparse_regions;
	uint64_t n_inline_regions;
	uint64_t n_reads_err;

	uint64_t write_bytes;
	uint64_t write_bw_bytes_per_sec;
	uint64_t write_utilization;
	uint64_t write_duration_us;
	uint64_t n_total_writes;
	uint64_t n_p2p_writes;
	uint64_t n_nvfs_writes;
	uint64_t n_posix_writes;
	uint64_t n_unaligned_writes;
	uint64_t n_dr_writes;
	uint64_t n_writes_err;

	uint64_t n_mmap;
	uint64_t n_mmap_ok;
	uint64_t n_mmap_err;
	uint64_t n_mmap_free;
	uint64_t reg_bytes;
} hipFilePerGpuStats_t;

typedef struct hipFileStatsLevel3 {
	hipFileStatsLevel2_t detailed;
	uint32_t num_gpus; /* how many have been used */
	hipFilePerGpuStats_t per_gpu_stats[HIPFILE_MAX_GPUS]; /* by device ordinal */
} hipFileStatsLevel3_t;

HIPFILE_API hipFileError_t hipFileGetStatsL1(hipFileStatsLevel1_t *stats);
HIPFILE_API hipFileError_t hipFileGetStatsL2(hipFileStatsLevel2_t *stats);
HIPFILE_API hipFileError_t hipFileGetStatsL3(hipFileStatsLevel3_t *stats);

/*
 * Properties and parameters
 *
 * Each of these calls returns hipFileInternalError, as it does on AMD devices. The three kinds of
 * flag are bit numbers, and sizes are in KiB.
 */

typedef enum hipFileDriverStatusFlags {
	hipFileLustreSupported = 0,
	hipFileWekaFSSupported = 1,
	hipFileNFSSupported = 2,
	hipFileGPFSSupported = 3,
	hipFileNVMeSupported = 4,
	hipFileNVMeoFSupported = 5,
	hipFileSCSISupported = 6,
	hipFileScaleFluxCSDSupported = 7,
	hipFileNVMeshSupported = 8,
	hipFileBeeGFSSupported = 9,
	hipFileNVMeP2PSupported = 11,
	hipFileScatefsSupported = 12,
} hipFileDriverStatusFlags_t;

typedef enum hipFileDriverControlFlags {
	hipFileUsePollMode = 0,
	hipFileAllowCompatMode = 1,
} hipFileDriverControlFlags_t;

typedef enum hipFileFeatureFlags {
	hipFileDynRoutingSupported = 0,
	hipFileBatchIOSupported = 1,
	hipFileStreamsSupported = 2,
	hipFileParallelIOSupported = 3,
} hipFileFeatureFlags_t;

typedef struct hipFileDriverProps {
	struct {
		unsigned major_version;
		unsigned minor_version;
		uint64_t poll_thresh_size;
		uint64_t max_direct_io_size;
		unsigned driver_status_flags;
		unsigned driver_control_flags;
	} nvfs;
	unsigned feature_flags;
	uint64_t max_device_cache_size;
	uint64_t per_buffer_cache_size;
	uint64_t max_device_pinned_mem_size;
	unsigned max_batch_io_count;
	unsigned max_batch_io_timeout_msecs;
} hipFileDriverProps_t;

typedef enum hipFileSizeTConfigParameter_t {
	hipFileParamProfileStats,
	hipFileParamExecutionMaxIOQueueDepth,
	hipFileParamExecutionMaxIOThreads,
	hipFileParamExecutionMinIOThresholdSizeKB,
	hipFileParamExecutionMaxRequestParallelism,
	hipFileParamPropertiesMaxDirectIOSizeKB,
	hipFileParamPropertiesMaxDeviceCacheSizeKB,
	hipFileParamPropertiesPerBufferCacheSizeKB,
	hipFileParamPropertiesMaxDevicePinnedMemSizeKB,
	hipFileParamPropertiesIOBatchsize,
	hipFileParamPollthresholdSizeKB,
	hipFileParamPropertiesBatchIOTimeoutMs,
} hipFileSizeTConfigParameter_t;

typedef enum hipFileBoolConfigParameter_t {
	hipFileParamPropertiesUsePollMode,
	hipFileParamPropertiesAllowCompatMode,
	hipFileParamForceCompatMode,
	hipFileParamFsMiscApiCheckAggressive,
	hipFileParamExecutionParallelIO,
	hipFileParamProfileNvtx,
	hipFileParamPropertiesAllowSystemMemory,
	hipFileParamUsePcip2pdma,
	hipFileParamPreferIOUring,
	hipFileParamForceOdirectMode,
	hipFileParamSkipTopologyDetection,
	hipFileParamStreamMemopsBypass,
} hipFileBoolConfigParameter_t;

typedef enum hipFileStringConfigParameter_t {
	hipFileParamLoggingLevel,
	hipFileParamEnvLogfilePath,
	hipFileParamLogDir,
} hipFileStringConfigParameter_t;

HIPFILE_API hipFileError_t hipFileDriverGetProperties(hipFileDriverProps_t *props);
HIPFILE_API hipFileError_t hipFileDriverSetPollMode(bool poll, size_t poll_threshold_size);
HIPFILE_API hipFileError_t hipFileDriverSetMaxDirectIOSize(size_t max_direct_io_size);
HIPFILE_API hipFileError_t hipFileDriverSetMaxCacheSize(size_t max_cache_size);
HIPFILE_API hipFileError_t hipFileDriverSetMaxPinnedMemSize(size_t max_pinned_size);
HIPFILE_API hipFileError_t hipFileGetParameterSizeT(hipFileSizeTConfigParameter_t param,
						    size_t *value);
HIPFILE_API hipFileError_t hipFileGetParameterBool(hipFileBoolConfigParameter_t param, bool *value);
HIPFILE_API hipFileError_t hipFileGetParameterString(hipFileStringConfigParameter_t param,
						     char *desc_str, int len);
HIPFILE_API hipFileError_t hipFileSetParameterSizeT(hipFileSizeTConfigParameter_t param,
						    size_t value);
HIPFILE_API hipFileError_t hipFileSetParameterBool(hipFileBoolConfigParameter_t param, bool value);
HIPFILE_API hipFileError_t hipFileSetParameterString(hipFileStringConfigParameter_t param,
						     const char *desc_str);

#ifdef __cplusplus
}
#endif

#undef FERRY_HIPFILE_NODISCARD

#endif /* FERRY_HIPFILE_H */
