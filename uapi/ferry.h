/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
#ifndef _UAPI_FERRY_H
#define _UAPI_FERRY_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * DOC: Conventions
 *
 * Every ioctl takes a struct that begins with its own size. A longer struct is
 * accepted if its unknown tail is zero. Fields that begin with ``out_`` are
 * written by the driver. Reserved fields must be zero. Pointers travel as
 * ``__u64``, and layouts are the same for 32-bit callers.
 *
 * Objects are named by non-zero handles that belong to the open file. A
 * destroyed handle's number is not used again for a long time.
 *
 * A deadline is an absolute CLOCK_MONOTONIC time in nanoseconds. Zero polls and
 * FERRY_FOREVER has no limit. A signal interrupts any wait, and the call can
 * be repeated unchanged. Times that the driver reports have no time namespace's
 * offset.
 *
 * These errors mean the same for every ioctl:
 *
 * - ENOTTY: unknown command.
 * - E2BIG: the struct's unknown tail is not zero.
 * - EOPNOTSUPP: unknown flag, opcode or mode.
 * - EINVAL: a wrong value, or a reserved or unused field that is not zero.
 * - ENOENT: no such handle, or it names the wrong kind of object.
 * - EOVERFLOW: an offset plus a length wraps.
 * - ERANGE: a range ends outside its buffer, or a rank outside its group.
 * - EROFS: the buffer is read-only.
 * - EKEYREVOKED: the buffer is an import that its exporter took back.
 * - ENOLINK: the transfer's link is down.
 * - EMFILE: the file has too many handles.
 * - ENOMEM: the machine or the caller's cgroup is out of memory.
 * - ETIME: the deadline passed.
 */

#define FERRY_ABI_VERSION	1
#define FERRY_FOREVER		(~(__u64)0)
#define FERRY_MAX_DEVICES	64
#define FERRY_DEVICE_HOST	(~(__u32)0)
#define FERRY_NO_RANK		(~(__u32)0)
#define FERRY_LANES		8
#define FERRY_TOKEN_BYTES	64
#define FERRY_KEY_BYTES		16

/* The mmap() offset of a buffer, a queue's status or a mailbox. Mappings are MAP_SHARED. */
#define FERRY_MMAP_OFFSET(handle) ((__u64)(handle) << 32)
/* Another offset of the same, counted in pages. It fits the mmap2() of a 32-bit caller. */
#define FERRY_MMAP_PAGE(handle) (2 * (__u64)(handle) + 1)

/**
 * enum ferry_link - The path on which a transfer is counted
 * @FERRY_LINK_NONE: within one device, or between a device and its host
 * @FERRY_LINK_SIO: between the two dies of a package
 * @FERRY_LINK_HCCS: through the switch fabric
 * @FERRY_LINK_PCIE: over PCI Express
 * @FERRY_LINK_ROCE: through the network card
 * @FERRY_LINKS: how many values there are
 */
enum ferry_link {
	FERRY_LINK_NONE,
	FERRY_LINK_SIO,
	FERRY_LINK_HCCS,
	FERRY_LINK_PCIE,
	FERRY_LINK_ROCE,
	FERRY_LINKS,
};

#define FERRY_FEATURE_FILES		(1U << 0)
#define FERRY_FEATURE_DMABUF		(1U << 1)
#define FERRY_FEATURE_SHARES		(1U << 2)
#define FERRY_FEATURE_REDUCE		(1U << 3)
#define FERRY_FEATURE_APPEND		(1U << 4) /* FERRY_IO_APPEND */
#define FERRY_FEATURE_TYPED_WORDS	(1U << 5) /* the element of a STORE or a WAIT */
#define FERRY_FEATURE_HOST		(1U << 6) /* FERRY_OP_HOST, and ports */
#define FERRY_FEATURE_PRIVATE_GROUPS	(1U << 7) /* FERRY_GROUP_PRIVATE */
#define FERRY_FEATURE_DEVICE_MEMORY	(1U << 8) /* DEVICE_CONFIG, and the flags of LIST */
#define FERRY_FEATURE_MMAP_PAGE		(1U << 9) /* FERRY_MMAP_PAGE() */
#define FERRY_FEATURE_UNUSED_SHARES	(1U << 10) /* FERRY_SHARE_IF_UNUSED */
#define FERRY_FEATURE_MAILBOXES		(1U << 11) /* MAILBOX_OPEN and MAILBOX_WITHDRAW */
#define FERRY_FEATURE_COPY_PIECES	(1U << 12) /* the value of a COPY */

/**
 * struct ferry_info - FERRY_IOCTL_INFO: version, features, limits and memory
 * @size: sizeof(struct ferry_info)
 * @flags: zero
 * @out_abi_version: FERRY_ABI_VERSION of the driver; it only grows
 * @out_features: FERRY_FEATURE_* bits
 * @out_host_pid: the caller's process id in the initial pid namespace
 * @out_max_handles: handles of one open file
 * @out_max_queued_ops: unfinished operations of one queue, and so of one batch
 * @out_max_records: record slots of one queue
 * @out_max_ranks: ranks of one group
 * @out_max_waiters: operations that wait on one counter, queue or buffer
 * @out_max_allowed_pids: entries of one share's allow-list
 * @out_max_join_parts: parts of one joined buffer
 * @out_max_buffer_bytes: length of one buffer
 * @out_memory_total: bytes of the machine, or of the caller's cgroup if fewer
 * @out_memory_available: bytes that the caller could allocate now. A cgroup's
 *	page cache counts as used, though an allocation reclaims it.
 */
struct ferry_info {
	__u32 size;
	__u32 flags;
	__u32 out_abi_version;
	__u32 out_features;
	__s32 out_host_pid;
	__u32 out_max_handles;
	__u32 out_max_queued_ops;
	__u32 out_max_records;
	__u32 out_max_ranks;
	__u32 out_max_waiters;
	__u32 out_max_allowed_pids;
	__u32 out_max_join_parts;
	__aligned_u64 out_max_buffer_bytes;
	__aligned_u64 out_memory_total;
	__aligned_u64 out_memory_available;
};

/**
 * struct ferry_destroy - FERRY_IOCTL_DESTROY: give up a handle of any kind
 * @size: sizeof(struct ferry_destroy)
 * @flags: zero
 * @handle: the handle
 * @reserved: zero
 *
 * This never waits. Queued operations and mappings keep the object alive. A
 * queue is cancelled, a group is left, a port ends, and so do the shares of a
 * buffer or counter. Closing the file destroys every handle.
 */
struct ferry_destroy {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 reserved;
};

/**
 * struct ferry_buffer_alloc - FERRY_IOCTL_BUFFER_ALLOC: allocate zeroed pages
 * @size: sizeof(struct ferry_buffer_alloc)
 * @flags: zero
 * @length: exact length in bytes, at least 1
 * @device: below FERRY_MAX_DEVICES, or FERRY_DEVICE_HOST
 * @out_handle: the buffer
 *
 * The pages are charged to the caller's cgroup, and can be mapped. A mapping with
 * MAP_NORESERVE is filled only as it is touched, unless overcommit is off. ENOSPC:
 * the device would exceed the capacity that this file gave it.
 */
struct ferry_buffer_alloc {
	__u32 size;
	__u32 flags;
	__aligned_u64 length;
	__u32 device;
	__u32 out_handle;
};

/**
 * struct ferry_device_config - FERRY_IOCTL_DEVICE_CONFIG: count and limit a device's memory
 * @size: sizeof(struct ferry_device_config)
 * @flags: zero
 * @device: below FERRY_MAX_DEVICES
 * @reserved: zero
 * @machine: files of one user with one value share their devices. Zero stands
 *	for the caller's network namespace.
 * @capacity: bytes of the device, or zero only to ask
 * @out_capacity: what the open files have set, or zero; also written with EBADE
 * @out_used: bytes that all files have allocated on it, in whole pages
 *
 * The first call puts the file on @machine. From then on its allocations are
 * counted, on every device, until their pages are freed. A capacity binds the
 * files that set it, and lasts while one of them is open. It simulates a card
 * and protects nobody; cgroups do that.
 *
 * EBADE: the device has another capacity. EBUSY: the file is on another machine.
 */
struct ferry_device_config {
	__u32 size;
	__u32 flags;
	__u32 device;
	__u32 reserved;
	__aligned_u64 machine;
	__aligned_u64 capacity;
	__aligned_u64 out_capacity;
	__aligned_u64 out_used;
};

#define FERRY_PIN_READ_ONLY	(1U << 0)

/**
 * struct ferry_buffer_pin - FERRY_IOCTL_BUFFER_PIN: pin the caller's memory
 * @size: sizeof(struct ferry_buffer_pin)
 * @flags: FERRY_PIN_READ_ONLY if operations will only read it
 * @address: its first byte, with any alignment
 * @length: exact length in bytes, at least 1
 * @out_handle: the buffer, whose device is FERRY_DEVICE_HOST
 * @reserved: zero
 *
 * EDQUOT: the user's pins would exceed RLIMIT_MEMLOCK. EFAULT: the range has a
 * hole, lacks the access, or is to be written and is a shared mapping of a file
 * on a disk. The charge is for the base pages that the range touches, also
 * where they are part of a huge page.
 */
struct ferry_buffer_pin {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
	__aligned_u64 length;
	__u32 out_handle;
	__u32 reserved;
};

/**
 * struct ferry_buffer_join - FERRY_IOCTL_BUFFER_JOIN: several buffers as one
 * @size: sizeof(struct ferry_buffer_join)
 * @flags: zero
 * @parts: pointer to @count handles, each a ``__u32``
 * @count: at least 1
 * @out_handle: a buffer of the parts' pages in order, on the first one's device
 *
 * This lets one operation span adjacent mappings. Each part is whole pages of an
 * allocated buffer, or of an import of one that cannot be revoked (else EINVAL).
 * ENOSPC: the user's joined buffers would be longer than the machine's memory.
 */
struct ferry_buffer_join {
	__u32 size;
	__u32 flags;
	__aligned_u64 parts;
	__u32 count;
	__u32 out_handle;
};

#define FERRY_COPY_TO_BUFFER	(1U << 0)

/**
 * struct ferry_buffer_copy - FERRY_IOCTL_BUFFER_COPY: copy to or from pageable memory
 * @size: sizeof(struct ferry_buffer_copy)
 * @flags: FERRY_COPY_TO_BUFFER, or zero to copy out of it
 * @handle: the buffer
 * @link: an enum ferry_link
 * @offset: first byte in the buffer
 * @address: first byte of the caller's memory
 * @length: bytes
 *
 * The copy is synchronous and is ordered with no queue.
 */
struct ferry_buffer_copy {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 link;
	__aligned_u64 offset;
	__aligned_u64 address;
	__aligned_u64 length;
};

/**
 * struct ferry_buffer_export - FERRY_IOCTL_BUFFER_EXPORT: a buffer as a dma-buf
 * @size: sizeof(struct ferry_buffer_export)
 * @flags: zero
 * @handle: a buffer that this file allocated (else EPERM)
 * @out_fd: the dma-buf, read-write and close-on-exec; it keeps the pages alive
 */
struct ferry_buffer_export {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__s32 out_fd;
};

/**
 * enum ferry_signal_mode - How a signal changes a counter
 * @FERRY_SIGNAL_SET: replace the value and the status
 * @FERRY_SIGNAL_ADD: add to the value, and keep the first status that is not zero
 */
enum ferry_signal_mode {
	FERRY_SIGNAL_SET,
	FERRY_SIGNAL_ADD,
};

/**
 * enum ferry_wait_mode - When a wait for ``value`` ends
 * @FERRY_WAIT_GEQ: ``(__s64)(word - value) >= 0``
 * @FERRY_WAIT_EQ: ``word == value``
 * @FERRY_WAIT_AND: ``word & value`` is not zero
 * @FERRY_WAIT_NOR: ``~(word | value)`` is not zero
 */
enum ferry_wait_mode {
	FERRY_WAIT_GEQ,
	FERRY_WAIT_EQ,
	FERRY_WAIT_AND,
	FERRY_WAIT_NOR,
};

/**
 * struct ferry_counter_create - FERRY_IOCTL_COUNTER_CREATE: make a counter
 * @size: sizeof(struct ferry_counter_create)
 * @flags: zero
 * @value: its first value
 * @out_handle: the counter
 * @reserved: zero
 */
struct ferry_counter_create {
	__u32 size;
	__u32 flags;
	__aligned_u64 value;
	__u32 out_handle;
	__u32 reserved;
};

/**
 * struct ferry_counter_signal - FERRY_IOCTL_COUNTER_SIGNAL: signal from the host
 * @size: sizeof(struct ferry_counter_signal)
 * @flags: zero
 * @handle: the counter
 * @mode: an enum ferry_signal_mode
 * @value: what to set or add
 * @status: zero, or a code that fails the waits which this counter then satisfies
 * @reserved: zero
 */
struct ferry_counter_signal {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 mode;
	__aligned_u64 value;
	__u32 status;
	__u32 reserved;
};

#define FERRY_COUNTER_CONSUME	(1U << 0)
#define FERRY_COUNTER_LOCAL	(1U << 1)

/**
 * struct ferry_counter_wait - FERRY_IOCTL_COUNTER_WAIT: wait on the host, or read
 * @size: sizeof(struct ferry_counter_wait)
 * @flags: FERRY_COUNTER_CONSUME and FERRY_COUNTER_LOCAL, which act as
 *	FERRY_OP_CONSUME and FERRY_OP_LOCAL do
 * @handle: the counter
 * @mode: an enum ferry_wait_mode
 * @value: what to wait for
 * @deadline_ns: when to give up
 * @out_value: the value seen, before it was consumed; also written with ETIME
 * @out_status: the status seen; the call succeeds whatever it is
 * @reserved: zero
 *
 * EOWNERDEAD: the counter was imported, and its other holders are gone.
 */
struct ferry_counter_wait {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 mode;
	__aligned_u64 value;
	__aligned_u64 deadline_ns;
	__aligned_u64 out_value;
	__u32 out_status;
	__u32 reserved;
};

/**
 * DOC: Operations
 *
 * An operation has two operands, ``dst`` and ``src``. Each is a handle and an
 * offset: a byte in a buffer or file, or a rank in a group. Fields that an
 * opcode does not use must be zero. Any opcode takes a cookie and the flags
 * FERRY_OP_STEP and FERRY_OP_RECORD.
 *
 * ========= ============ ============ =========================================
 * Opcode    dst          src          Other fields
 * ========= ============ ============ =========================================
 * NOP
 * COPY      buffer       buffer       length, link, value (bytes of a piece)
 * FILL      buffer                    length, link, value (a byte)
 * REDUCE    buffer       buffer       length, link, mode (operator), element
 * SEND      group, rank  buffer       length, link, lane, value, timeout_ns
 * RECEIVE   buffer       group, rank  as SEND; to reduce, also mode and element
 * AGREE     group                     descriptor, timeout_ns
 * READ      buffer       file         length, link, mode (FERRY_IO_* bits)
 * WRITE     file         buffer       as READ
 * SIGNAL    counter                   mode, value
 * WAIT                   see below    mode, value, timeout_ns, element
 * STORE     buffer word               value, element
 * TIMESTAMP buffer word
 * HOST      port         buffer or 0  length, link, mode (FERRY_HOST_* bits),
 *                                     value, timeout_ns
 * ========= ============ ============ =========================================
 *
 * A word is 8 aligned bytes. TIMESTAMP stores CLOCK_MONOTONIC in nanoseconds.
 * Where the two ranges of a COPY or REDUCE overlap, the result is unspecified.
 *
 * A COPY with a ``value`` is made in pieces of that length, of which the last may
 * be shorter. They land in order, as steps do, and only the two ranges of each
 * piece need be apart. If the COPY succeeds, each counts as a transfer on the link.
 *
 * WAIT watches a counter, a buffer word, or a queue's completed position (with
 * FERRY_WAIT_GEQ only). A STORE to a watched word is seen at once, and any other
 * write within 20 ms.
 *
 * With FERRY_ELEMENT_U32 or FERRY_ELEMENT_U64 as its ``element``, the word of a
 * STORE or a WAIT is an aligned number of that type. Such a WAIT takes a mask in
 * ``dst_offset`` and looks only at those bits of the word, and its
 * FERRY_WAIT_GEQ is a plain unsigned comparison.
 *
 * The k-th SEND that starts from one rank to another on a lane pairs with the
 * k-th RECEIVE there, and neither finishes before the data is copied. ``value``
 * is the message's type, which the driver only compares. A message of length
 * zero needs no buffer. It is counted on the sender's link.
 *
 * A rank's k-th AGREE meets the k-th of every other rank, and a rank has one
 * under way at a time. It succeeds on all ranks or on none, so the messages that
 * follow a failed one in its batch take no place in their lanes.
 *
 * REDUCE and a reducing RECEIVE combine into ``dst``. Both ranges are whole,
 * aligned elements. No update is lost when several of them share a target.
 *
 * READ and WRITE go on until done, end of file or error, and run with the
 * submitter's credentials, cgroups, I/O priority and RLIMIT_FSIZE. They end with
 * ECANCELED, whatever they have moved, when the submitting process exits or the
 * Ferry file is closed. The exit or the close waits for the writes that have been
 * issued.
 *
 * HOST is work that a user thread does; see struct ferry_port_take. The driver
 * only keeps the range of ``src`` in place, and counts it on the link.
 */

/**
 * DOC: Failure
 *
 * A failed operation leaves the rest of its step alone and skips the later
 * steps of its batch. A skipped or cancelled SIGNAL still changes its counter,
 * with the error (when skipped, its batch's first) as the status. A SEND or
 * RECEIVE that fails, in whatever way, keeps its place in its lane and fails its
 * partner. Nothing is reported finished while anyone still copies for it. Besides
 * the file system's errors, and EKEYREVOKED and ENOLINK, an operation can end with:
 *
 * - ECONNABORTED: skipped after an earlier failure.
 * - ECANCELED: cancelled.
 * - ETIMEDOUT: it waited for ``timeout_ns``. For AGREE, ``peer`` had not come.
 * - EMSGSIZE, EPROTOTYPE: the partner has another length, or another type.
 *   ``detail[0]`` is its length and ``detail[1]`` its type. Nothing was written.
 * - EBADE: rank ``peer`` posted another descriptor, which is in ``detail``.
 * - EPIPE: rank ``peer`` has left the group, or can no longer join it.
 * - EREMOTEIO: the partner failed, with the errno in ``detail[0]`` (zero if it is
 *   no longer known), or the awaited counter has the status in ``detail[0]``.
 * - EOWNERDEAD: the other holders of the awaited counter are gone, or the port
 *   has ended.
 * - EALREADY: this rank has another AGREE under way.
 * - EUSERS: too many operations wait on the object.
 */

/**
 * enum ferry_opcode - What an operation does
 * @FERRY_OP_NOP: nothing
 * @FERRY_OP_COPY: copy between buffers
 * @FERRY_OP_FILL: set bytes
 * @FERRY_OP_REDUCE: combine elements into a buffer
 * @FERRY_OP_SEND: offer a message to a rank
 * @FERRY_OP_RECEIVE: take a message from a rank
 * @FERRY_OP_AGREE: meet all ranks, and compare descriptors
 * @FERRY_OP_READ: read a file into a buffer
 * @FERRY_OP_WRITE: write a buffer to a file
 * @FERRY_OP_SIGNAL: change a counter
 * @FERRY_OP_WAIT: wait on a counter, a queue or a word
 * @FERRY_OP_STORE: store a word
 * @FERRY_OP_TIMESTAMP: store the time
 * @FERRY_OP_HOST: wait for a user thread to do something
 */
enum ferry_opcode {
	FERRY_OP_NOP,
	FERRY_OP_COPY,
	FERRY_OP_FILL,
	FERRY_OP_REDUCE,
	FERRY_OP_SEND,
	FERRY_OP_RECEIVE,
	FERRY_OP_AGREE,
	FERRY_OP_READ,
	FERRY_OP_WRITE,
	FERRY_OP_SIGNAL,
	FERRY_OP_WAIT,
	FERRY_OP_STORE,
	FERRY_OP_TIMESTAMP,
	FERRY_OP_HOST,
};

/**
 * enum ferry_op_flags - Flags of an operation
 * @FERRY_OP_STEP: begin a step, which starts when everything before it in the
 *	queue has finished. Without it an operation starts together with the one
 *	before, even if that is in an earlier batch.
 * @FERRY_OP_RECORD: leave a struct ferry_record
 * @FERRY_OP_CONSUME: a WAIT on a counter then subtracts ``value`` and clears the
 *	status
 * @FERRY_OP_LOCAL: a WAIT on a counter goes on though its other holders are gone
 * @FERRY_OP_NOTICE: ask for a notice in struct ferry_queue_status; the operation
 *	goes on as usual. A SIGNAL leaves one if it finds its counter above zero. Both
 *	ends of a message leave one if only one of them has this flag.
 */
enum ferry_op_flags {
	FERRY_OP_STEP = 1 << 0,
	FERRY_OP_RECORD = 1 << 1,
	FERRY_OP_CONSUME = 1 << 2,
	FERRY_OP_LOCAL = 1 << 3,
	FERRY_OP_NOTICE = 1 << 4,
};

/**
 * enum ferry_reduce_mode - The operator of a reduction
 * @FERRY_REDUCE_NONE: a RECEIVE that only copies
 * @FERRY_REDUCE_SUM: dst + src; integers wrap
 * @FERRY_REDUCE_PROD: dst * src; integers wrap
 * @FERRY_REDUCE_MAX: the greater; a NaN if either is one
 * @FERRY_REDUCE_MIN: the lesser; a NaN if either is one
 */
enum ferry_reduce_mode {
	FERRY_REDUCE_NONE,
	FERRY_REDUCE_SUM,
	FERRY_REDUCE_PROD,
	FERRY_REDUCE_MAX,
	FERRY_REDUCE_MIN,
};

/**
 * enum ferry_element - The element type of a reduction, or the type of a word
 * @FERRY_ELEMENT_NONE: no reduction
 * @FERRY_ELEMENT_S8: signed, 8 bits
 * @FERRY_ELEMENT_U8: unsigned, 8 bits
 * @FERRY_ELEMENT_S16: signed, 16 bits
 * @FERRY_ELEMENT_U16: unsigned, 16 bits
 * @FERRY_ELEMENT_S32: signed, 32 bits
 * @FERRY_ELEMENT_U32: unsigned, 32 bits
 * @FERRY_ELEMENT_S64: signed, 64 bits
 * @FERRY_ELEMENT_U64: unsigned, 64 bits
 * @FERRY_ELEMENT_F16: IEEE binary16, rounded to nearest even as all floats are
 * @FERRY_ELEMENT_BF16: bfloat16
 * @FERRY_ELEMENT_F32: IEEE binary32
 * @FERRY_ELEMENT_F64: IEEE binary64
 */
enum ferry_element {
	FERRY_ELEMENT_NONE,
	FERRY_ELEMENT_S8,
	FERRY_ELEMENT_U8,
	FERRY_ELEMENT_S16,
	FERRY_ELEMENT_U16,
	FERRY_ELEMENT_S32,
	FERRY_ELEMENT_U32,
	FERRY_ELEMENT_S64,
	FERRY_ELEMENT_U64,
	FERRY_ELEMENT_F16,
	FERRY_ELEMENT_BF16,
	FERRY_ELEMENT_F32,
	FERRY_ELEMENT_F64,
};

/**
 * enum ferry_io_mode - Bits in the mode of a READ or WRITE
 * @FERRY_IO_DIRECT: bypass the page cache, however the file was opened. The
 *	caller sees to the alignment. Without it the page cache is used.
 * @FERRY_IO_SYNC: a WRITE is durable when it finishes, as with O_DSYNC
 * @FERRY_IO_APPEND: if a regular file had O_APPEND when it was registered, a WRITE
 *	goes to its end, through the page cache. Up to 2 MiB stay in one piece
 *	among other writes. Without this bit O_APPEND is ignored.
 */
enum ferry_io_mode {
	FERRY_IO_DIRECT = 1 << 0,
	FERRY_IO_SYNC = 1 << 1,
	FERRY_IO_APPEND = 1 << 2,
};

/**
 * enum ferry_host_mode - Bits in the mode of a HOST
 * @FERRY_HOST_ABANDON: a cancel, a timeout or a revocation ends it though it is
 *	taken. This suits work that may block for ever.
 * @FERRY_HOST_AGREES: its failure acts on later messages as an AGREE's does
 * @FERRY_HOST_EXPIRES: as FERRY_HOST_ABANDON, but only once its timeout has passed
 * @FERRY_HOST_CONFIRM: its FERRY_PORT_SKIPPED entry must be finished too. It waits
 *	for that, unless an abandoned operation of the port is unfinished when it
 *	is skipped.
 */
enum ferry_host_mode {
	FERRY_HOST_ABANDON = 1 << 0,
	FERRY_HOST_AGREES = 1 << 1,
	FERRY_HOST_EXPIRES = 1 << 2,
	FERRY_HOST_CONFIRM = 1 << 3,
};

/**
 * struct ferry_op - One operation of a batch
 * @opcode: an enum ferry_opcode
 * @flags: enum ferry_op_flags bits
 * @link: an enum ferry_link
 * @mode: by opcode, an enum ferry_signal_mode, ferry_wait_mode or
 *	ferry_reduce_mode, or enum ferry_io_mode or ferry_host_mode bits
 * @element: an enum ferry_element
 * @lane: below FERRY_LANES, or FERRY_MAILBOX_LANE; messages on different lanes
 *	never pair
 * @reserved: zero
 * @cookie: comes back in records, failures and lists
 * @timeout_ns: how long it may wait, from its start; zero for no limit
 * @dst: handle of what is written or sent to
 * @src: handle of what is read, received from or waited on
 * @dst_offset: position in @dst
 * @src_offset: position in @src
 * @length: bytes
 * @value: by opcode
 *
 * An AGREE's descriptor is @src_offset, @length and @value, in that order.
 */
struct ferry_op {
	__u8 opcode;
	__u8 flags;
	__u8 link;
	__u8 mode;
	__u8 element;
	__u8 lane;
	__u16 reserved;
	__aligned_u64 cookie;
	__aligned_u64 timeout_ns;
	__u32 dst;
	__u32 src;
	__aligned_u64 dst_offset;
	__aligned_u64 src_offset;
	__aligned_u64 length;
	__aligned_u64 value;
};

/**
 * struct ferry_queue_status - What a queue shows in its read-only mapping
 * @submitted: position of the last batch submitted; the first has position 1
 * @completed: every batch up to this position has finished. Load it with
 *	acquire ordering; @failed and the data are then up to date.
 * @failed: position of the failure that FERRY_IOCTL_QUEUE_ERROR would take, or zero
 * @finished_ops: grows whenever an operation finishes
 * @records: records ready to be collected
 * @notices: how many operations have left a notice; see FERRY_OP_NOTICE
 * @notice_cookie: the cookie of the last of them
 * @notice_opcode: its opcode
 * @notice_peer: the other rank, if it was a message
 * @has_work: a hint that a wait would find work to do, now or soon, so polling
 *	this page would only delay it
 * @reserved: zero
 */
struct ferry_queue_status {
	__aligned_u64 submitted;
	__aligned_u64 completed;
	__aligned_u64 failed;
	__aligned_u64 finished_ops;
	__aligned_u64 records;
	__aligned_u64 notices;
	__aligned_u64 notice_cookie;
	__u32 notice_opcode;
	__u32 notice_peer;
	__u32 has_work;
	__u32 reserved;
};

/**
 * struct ferry_queue_create - FERRY_IOCTL_QUEUE_CREATE: make a queue
 * @size: sizeof(struct ferry_queue_create)
 * @flags: zero
 * @label: names the queue in a struct ferry_wait_entry
 * @records: record slots. An operation with FERRY_OP_RECORD holds one from its
 *	submission until its record is collected.
 * @out_handle: the queue
 */
struct ferry_queue_create {
	__u32 size;
	__u32 flags;
	__aligned_u64 label;
	__u32 records;
	__u32 out_handle;
};

/**
 * struct ferry_queue_submit - FERRY_IOCTL_QUEUE_SUBMIT: queue a batch
 * @size: sizeof(struct ferry_queue_submit)
 * @flags: zero
 * @handle: the queue
 * @count: operations, at least 1
 * @ops: pointer to an array of struct ferry_op, not needed after the call
 * @out_position: the batch's position
 * @out_index: when an operation is refused, its index; otherwise @count
 * @reserved: zero
 *
 * All of the batch is queued, or none. The call may do a bounded amount of the
 * queue's work, and never waits for a peer or a disk. The rest is done by whoever
 * waits on the queue, or by threads that the driver starts for the process that
 * submitted last. The first starts once a queue has more than 16 operations, or
 * one that moves bytes or waits on a word. If that process has exited, the work
 * waits for the next submit or wait. A queue that several processes submit to
 * may stand still while one of them is stopped.
 *
 * EBUSY: too few record slots are free. ENOSPC: the queue would hold too many
 * operations. EAGAIN: the process has no such thread yet, and may not start one.
 */
struct ferry_queue_submit {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 count;
	__aligned_u64 ops;
	__aligned_u64 out_position;
	__u32 out_index;
	__u32 reserved;
};

/**
 * struct ferry_queue_wait - FERRY_IOCTL_QUEUE_WAIT: wait for a position
 * @size: sizeof(struct ferry_queue_wait)
 * @flags: zero
 * @handle: the queue
 * @reserved: zero
 * @position: one that has been submitted
 * @deadline_ns: when to give up
 *
 * The caller helps with the queue's work meanwhile, even when it only polls.
 * Success means that the batch finished, not that it succeeded.
 */
struct ferry_queue_wait {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 reserved;
	__aligned_u64 position;
	__aligned_u64 deadline_ns;
};

/**
 * struct ferry_queue_error - FERRY_IOCTL_QUEUE_ERROR: take the first failure
 * @size: sizeof(struct ferry_queue_error)
 * @flags: zero
 * @handle: the queue
 * @out_error: the errno, positive; zero if nothing has failed since the last call
 * @out_position: its batch
 * @out_index: its index there
 * @out_others: how many more operations failed or were skipped since
 * @out_rank: for an operation on a group, the caller's rank; else FERRY_NO_RANK
 * @out_peer: the other rank concerned, or FERRY_NO_RANK
 * @out_detail: by error
 * @out_op: the operation as it was submitted
 *
 * On a stopped queue, the failure stands for all that has been submitted so far:
 * what is yet to be skipped of that is not reported again.
 */
struct ferry_queue_error {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 out_error;
	__aligned_u64 out_position;
	__u32 out_index;
	__u32 out_others;
	__u32 out_rank;
	__u32 out_peer;
	__aligned_u64 out_detail[3];
	struct ferry_op out_op;
};

/**
 * struct ferry_record - What an operation with FERRY_OP_RECORD leaves
 * @cookie: the operation's
 * @result: bytes moved, or a negative errno
 * @start_ns: when it started
 * @end_ns: when it finished
 * @match_id: the same at both ends of a message; otherwise zero
 */
struct ferry_record {
	__aligned_u64 cookie;
	__s64 result;
	__aligned_u64 start_ns;
	__aligned_u64 end_ns;
	__aligned_u64 match_id;
};

/**
 * struct ferry_queue_collect - FERRY_IOCTL_QUEUE_COLLECT: take records
 * @size: sizeof(struct ferry_queue_collect)
 * @flags: zero
 * @handle: the queue
 * @minimum: wait until this many are ready, or no more are to come
 * @records: pointer to an array of struct ferry_record
 * @deadline_ns: when to stop waiting; the call then succeeds with what is ready
 * @capacity: length of the array, at least 1 and at least @minimum
 * @out_count: records written, in the order of completion; each is delivered once
 */
struct ferry_queue_collect {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 minimum;
	__aligned_u64 records;
	__aligned_u64 deadline_ns;
	__u32 capacity;
	__u32 out_count;
};

/**
 * enum ferry_queue_action - What FERRY_IOCTL_QUEUE_CONTROL does
 * @FERRY_QUEUE_CANCEL: cancel all that has been submitted, without waiting. A copy
 *	stops at its next chunk, and file I/O that has been issued finishes. Every
 *	record is still left, and the queue stays usable.
 * @FERRY_QUEUE_STOP_ON_FAILURE: from the next failure on, skip every batch
 * @FERRY_QUEUE_CONTINUE_ON_FAILURE: the default. It also resumes a stopped queue,
 *	with the next batch that is submitted.
 */
enum ferry_queue_action {
	FERRY_QUEUE_CANCEL,
	FERRY_QUEUE_STOP_ON_FAILURE,
	FERRY_QUEUE_CONTINUE_ON_FAILURE,
};

/**
 * struct ferry_queue_control - FERRY_IOCTL_QUEUE_CONTROL: cancel, or set the failure mode
 * @size: sizeof(struct ferry_queue_control)
 * @flags: zero
 * @handle: the queue
 * @action: an enum ferry_queue_action
 */
struct ferry_queue_control {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 action;
};

/**
 * struct ferry_port_create - FERRY_IOCTL_PORT_CREATE: make a port for HOST operations
 * @size: sizeof(struct ferry_port_create)
 * @flags: zero
 * @eventfd: signalled whenever the port has a new entry, or -1 for none
 * @out_handle: the port. It cannot be shared.
 *
 * EBADF: @eventfd is not open. EINVAL: it is no eventfd.
 */
struct ferry_port_create {
	__u32 size;
	__u32 flags;
	__s32 eventfd;
	__u32 out_handle;
};

/**
 * enum ferry_port_kind - What an entry of a port says of a HOST operation
 * @FERRY_PORT_START: it has started, and is now the taker's to do and to finish
 * @FERRY_PORT_SKIPPED: it was skipped, or had to end before it was taken
 * @FERRY_PORT_STOP: it was taken, and should now be finished soon
 */
enum ferry_port_kind {
	FERRY_PORT_START,
	FERRY_PORT_SKIPPED,
	FERRY_PORT_STOP,
};

/**
 * struct ferry_port_entry - News of a HOST operation
 * @ticket: names the operation on its port
 * @value: the operation's
 * @kind: an enum ferry_port_kind
 * @error: why it was skipped or should stop, as a positive errno; else zero
 */
struct ferry_port_entry {
	__aligned_u64 ticket;
	__aligned_u64 value;
	__u32 kind;
	__u32 error;
};

/**
 * struct ferry_port_take - FERRY_IOCTL_PORT_TAKE: wait for entries, and take them
 * @size: sizeof(struct ferry_port_take)
 * @flags: zero
 * @handle: the port
 * @capacity: length of @entries, at least 1
 * @entries: pointer to an array of struct ferry_port_entry
 * @deadline_ns: when to give up
 * @out_count: entries written, at least 1. More may be ready.
 * @reserved: zero
 *
 * Each HOST operation gives one START or SKIPPED entry, in the order of starting.
 * Once its START is taken, only FERRY_IOCTL_PORT_FINISH or the port's end finishes
 * it. A cancel, a timeout or a revocation gives one STOP entry instead; enum
 * ferry_host_mode has the exceptions. EOWNERDEAD: the port ended meanwhile.
 */
struct ferry_port_take {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 capacity;
	__aligned_u64 entries;
	__aligned_u64 deadline_ns;
	__u32 out_count;
	__u32 reserved;
};

#define FERRY_FINISH_AGREED	(1U << 0)

/**
 * struct ferry_port_finish - FERRY_IOCTL_PORT_FINISH: finish a HOST that was taken
 * @size: sizeof(struct ferry_port_finish)
 * @flags: FERRY_FINISH_AGREED to cancel FERRY_HOST_AGREES. The other ranks may have
 *	gone on, so the batch's messages must keep their places even if it fails.
 * @handle: the port
 * @error: zero, or a positive errno below 512 that fails the operation
 * @ticket: from its entry
 * @peer: with @error, out_peer of the failure report
 * @reserved: zero
 * @detail: with @error, out_detail of the failure report
 *
 * An operation that was skipped or asked to stop fails for that reason instead, and
 * has @peer and @detail only if @error is the same. An abandoned one has ended
 * already, and this only returns its ticket. ENOENT: no such ticket has been taken.
 */
struct ferry_port_finish {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 error;
	__aligned_u64 ticket;
	__u32 peer;
	__u32 reserved;
	__aligned_u64 detail[3];
};

#define FERRY_GROUP_PRIVATE	(1U << 0)

/**
 * struct ferry_group_join - FERRY_IOCTL_GROUP_JOIN: take a rank in a group
 * @size: sizeof(struct ferry_group_join)
 * @flags: FERRY_GROUP_PRIVATE to meet only callers in this network namespace
 * @token: any bytes. Callers with one token and one effective user meet.
 * @ranks: how many the group has
 * @rank: the caller's
 * @device: the caller's, for the other ranks to read
 * @out_handle: this rank's membership
 * @note: any value, for the other ranks to read
 * @out_ranks: with EBADE, how many ranks the group has
 * @reserved: zero
 *
 * This returns at once, and operations may be submitted at once. When the last
 * rank joins, or any rank leaves, the token is free to start another group.
 * EEXIST: the rank is taken. EBADE: the group has another number of ranks.
 */
struct ferry_group_join {
	__u32 size;
	__u32 flags;
	__u8 token[FERRY_TOKEN_BYTES];
	__u32 ranks;
	__u32 rank;
	__u32 device;
	__u32 out_handle;
	__aligned_u64 note;
	__u32 out_ranks;
	__u32 reserved;
};

/**
 * enum ferry_rank_state - Where a rank is
 * @FERRY_RANK_ABSENT: it has not joined
 * @FERRY_RANK_PRESENT: it has joined
 * @FERRY_RANK_LEFT: it joined, and then destroyed its handle
 * @FERRY_RANK_DIED: it joined, and then its file was closed, as when it exits
 */
enum ferry_rank_state {
	FERRY_RANK_ABSENT,
	FERRY_RANK_PRESENT,
	FERRY_RANK_LEFT,
	FERRY_RANK_DIED,
};

/**
 * struct ferry_rank - One rank of a group
 * @state: an enum ferry_rank_state
 * @device: as it joined
 * @pid: its process in the caller's pid namespace, or zero
 * @reserved: zero
 * @note: as it joined
 */
struct ferry_rank {
	__u32 state;
	__u32 device;
	__s32 pid;
	__u32 reserved;
	__aligned_u64 note;
};

/**
 * struct ferry_group_wait - FERRY_IOCTL_GROUP_WAIT: wait until every rank has joined
 * @size: sizeof(struct ferry_group_wait)
 * @flags: zero
 * @handle: the membership
 * @capacity: length of @ranks; may be zero
 * @ranks: pointer to an array of struct ferry_rank, also filled with ETIME and EPIPE
 * @deadline_ns: when to give up
 *
 * EPIPE: a rank left before the group was complete, so it never will be.
 */
struct ferry_group_wait {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 capacity;
	__aligned_u64 ranks;
	__aligned_u64 deadline_ns;
};

#define FERRY_MAILBOX_MAX_PARTIES	16
#define FERRY_MAILBOX_MAX_LENGTH	(1U << 20)
#define FERRY_MAILBOXES_PER_RANK	64
#define FERRY_MAILBOX_CLOSED		(~(__u64)0)
/* One more lane, for the messages that parties arrange in a meeting. It has no mailbox. */
#define FERRY_MAILBOX_LANE		255

/**
 * struct ferry_mailbox_state - The first page of a mailbox, which only the driver writes
 * @decided: the driver decides the meetings below this number. It becomes
 *	FERRY_MAILBOX_CLOSED when a party leaves the group.
 * @started: by party, how many SENDs and how many RECEIVEs it has started between
 *	the two. In a whole group's mailbox, both count its AGREEs.
 */
struct ferry_mailbox_state {
	__aligned_u64 decided;
	__aligned_u64 started[FERRY_MAILBOX_MAX_PARTIES][2];
};

/**
 * struct ferry_mailbox_counts - The end of a party's box: what it has sent through the mailbox
 * @link_bytes: bytes, by enum ferry_link
 * @link_ops: transfers, likewise; stored last, with release ordering
 *
 * FERRY_IOCTL_STATS adds these to its totals, unless they have grown by more than
 * is possible.
 */
struct ferry_mailbox_counts {
	__aligned_u64 link_bytes[8];
	__aligned_u64 link_ops[8];
};

/**
 * struct ferry_mailbox_open - FERRY_IOCTL_MAILBOX_OPEN: pages in which ranks meet by themselves
 * @size: sizeof(struct ferry_mailbox_open)
 * @flags: zero
 * @handle: the membership
 * @peer: the other party, or FERRY_NO_RANK if all ranks are parties
 * @lane: the lane of the messages that it stands in for; zero with FERRY_NO_RANK
 * @length: bytes of each party's box: whole pages, up to FERRY_MAILBOX_MAX_LENGTH
 * @out_handle: the mailbox
 * @reserved: zero
 *
 * The first caller makes the mailbox and pays for it, and it lasts as long as
 * the group. A writable mapping shows the caller's own box. A read-only one shows
 * a page with &struct ferry_mailbox_state, and then every box in the order of the
 * ranks. A box has two halves, and each begins with a ``__u64`` stamp. Apart from
 * those and &struct ferry_mailbox_counts, its contents are up to the parties.
 *
 * Parties hold numbered meetings, one at a time, and change halves after each that
 * takes place. A party's next number is the greatest of its stamps and ``decided``.
 * It fills its half, and posts it by storing the number plus one as the stamp. It
 * then loads the others' stamps, and last ``decided``, all with sequential
 * consistency. If all have its stamp and ``decided`` is below that, the meeting
 * has taken place. A party that does not see this, or will wait no longer, must ask
 * FERRY_IOCTL_MAILBOX_WITHDRAW before it posts again.
 *
 * A meeting may replace messages or an AGREE only if ``started`` showed none
 * unmatched just before the post. It takes no place in a FIFO and no round.
 *
 * EBADE: the mailbox has another length. EPIPE: a party has left. ENOSPC: the
 * group has more than FERRY_MAILBOX_MAX_PARTIES ranks, or this rank has made
 * FERRY_MAILBOXES_PER_RANK mailboxes.
 */
struct ferry_mailbox_open {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 peer;
	__u32 lane;
	__u32 length;
	__u32 out_handle;
	__u32 reserved;
};

/**
 * struct ferry_mailbox_withdraw - FERRY_IOCTL_MAILBOX_WITHDRAW: have a meeting decided now
 * @size: sizeof(struct ferry_mailbox_withdraw)
 * @flags: zero
 * @handle: the mailbox
 * @out_met: 1 if the meeting has taken place after all, or 0 if it never will
 * @meeting: the number that the caller has posted to
 *
 * This never waits, and every party comes to the same answer.
 */
struct ferry_mailbox_withdraw {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 out_met;
	__aligned_u64 meeting;
};

/**
 * struct ferry_file_register - FERRY_IOCTL_FILE_REGISTER: hold a file for I/O
 * @size: sizeof(struct ferry_file_register)
 * @flags: zero
 * @fd: a regular file or block device, which may be closed afterwards
 * @out_handle: the file
 *
 * EBADF: not open. EMEDIUMTYPE: another kind of file, or one that the kernel
 * synthesises, as in /proc or configfs. An operation that the descriptor's access
 * mode forbids is accepted, and then fails with EBADF.
 */
struct ferry_file_register {
	__u32 size;
	__u32 flags;
	__s32 fd;
	__u32 out_handle;
};

/**
 * enum ferry_share_flags - Properties of a share
 * @FERRY_SHARE_REVOCABLE: when the share ends, imports lose the pages. Operations
 *	on one then fail, even those that wait, and its mappings raise SIGBUS. What
 *	is being moved at that moment still lands: 256 KiB of a copy, or file I/O
 *	that has been issued. Buffers only.
 * @FERRY_SHARE_ANY_PROCESS: there is no allow-list; the key is enough
 * @FERRY_SHARE_PEER_ACCESS: an import on another device needs peer access, in
 *	both directions
 * @FERRY_SHARE_SHORT_KEY: the key's last 8 bytes are zero, to fit an integer
 */
enum ferry_share_flags {
	FERRY_SHARE_REVOCABLE = 1 << 0,
	FERRY_SHARE_ANY_PROCESS = 1 << 1,
	FERRY_SHARE_PEER_ACCESS = 1 << 2,
	FERRY_SHARE_SHORT_KEY = 1 << 3,
};

/**
 * struct ferry_share_create - FERRY_IOCTL_SHARE_CREATE: export under a random key
 * @size: sizeof(struct ferry_share_create)
 * @flags: enum ferry_share_flags bits
 * @handle: a counter, or a buffer that is not a revocable import (else EPERM)
 * @device: a counter's device; zero for a buffer, which has its own
 * @offset: first byte of the buffer's range; zero for a counter
 * @length: its length, at least 1; zero for a counter
 * @note: any value, for importers to read
 * @out_key: the key
 * @out_handle: the share. It ends when this handle or @handle is destroyed.
 * @reserved: zero
 *
 * The allow-list starts empty, and binds the exporter too. The link starts as SIO.
 */
struct ferry_share_create {
	__u32 size;
	__u32 flags;
	__u32 handle;
	__u32 device;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 note;
	__u8 out_key[FERRY_KEY_BYTES];
	__u32 out_handle;
	__u32 reserved;
};

#define FERRY_SHARE_IF_UNUSED	(1U << 0)

/**
 * struct ferry_share_config - FERRY_IOCTL_SHARE_CONFIG: allow processes, set the link
 * @size: sizeof(struct ferry_share_config)
 * @flags: FERRY_SHARE_IF_UNUSED to fail with EBUSY while the share has an import
 * @key: the share's key
 * @pids: pointer to @count process ids of the initial namespace, each a ``__s32``
 * @count: how many to add. An id that no process has now admits nobody.
 * @link: an enum ferry_link for later imports; FERRY_LINK_NONE leaves it
 *
 * ENOKEY: no such share, or it has ended. EPERM: it belongs to another file.
 * EALREADY: @count is not zero and there is no allow-list. ENOSPC: the list is full.
 */
struct ferry_share_config {
	__u32 size;
	__u32 flags;
	__u8 key[FERRY_KEY_BYTES];
	__aligned_u64 pids;
	__u32 count;
	__u32 link;
};

/**
 * enum ferry_import_flags - Options of an import
 * @FERRY_IMPORT_COUNTER: the key is a counter's, not a buffer's
 * @FERRY_IMPORT_ENABLE_PEER: enable peer access both ways, for this file
 */
enum ferry_import_flags {
	FERRY_IMPORT_COUNTER = 1 << 0,
	FERRY_IMPORT_ENABLE_PEER = 1 << 1,
};

/**
 * struct ferry_share_import - FERRY_IOCTL_SHARE_IMPORT: a handle from a key
 * @size: sizeof(struct ferry_share_import)
 * @flags: enum ferry_import_flags bits
 * @key: the share's key
 * @device: the importing device, or FERRY_DEVICE_HOST
 * @out_handle: a buffer of exactly the shared range, or a counter
 * @out_length: the buffer's length
 * @out_note: the share's note
 * @out_device: the exporter's device; also written with EHOSTUNREACH
 * @out_link: the share's link at this moment
 * @out_share_flags: its enum ferry_share_flags
 * @out_mappable: 1 if the range begins on a page of allocated memory, so that it
 *	can be mapped. A mapping shows all of the range's last page.
 *
 * ENOKEY: no such share, or it has ended. EMEDIUMTYPE: the key is for the other
 * kind of object. EACCES: the caller is not on the allow-list. EHOSTUNREACH:
 * peer access is missing, taking the exporter's and the caller's files together.
 */
struct ferry_share_import {
	__u32 size;
	__u32 flags;
	__u8 key[FERRY_KEY_BYTES];
	__u32 device;
	__u32 out_handle;
	__aligned_u64 out_length;
	__aligned_u64 out_note;
	__u32 out_device;
	__u32 out_link;
	__u32 out_share_flags;
	__u32 out_mappable;
};

#define FERRY_PEER_ENABLE	(1U << 0)
#define FERRY_PEER_DISABLE	(1U << 1)

/**
 * struct ferry_peer_access - FERRY_IOCTL_PEER_ACCESS: one direction, for this file
 * @size: sizeof(struct ferry_peer_access)
 * @flags: FERRY_PEER_ENABLE, FERRY_PEER_DISABLE, or zero only to ask
 * @device: the device that accesses
 * @peer: the device that is accessed
 * @out_enabled: 1 or 0, before the call
 * @reserved: zero
 */
struct ferry_peer_access {
	__u32 size;
	__u32 flags;
	__u32 device;
	__u32 peer;
	__u32 out_enabled;
	__u32 reserved;
};

#define FERRY_LINK_DOWN		(1U << 0)

/**
 * struct ferry_link_config - FERRY_IOCTL_LINK_CONFIG: impair a link, for this file
 * @size: sizeof(struct ferry_link_config)
 * @flags: FERRY_LINK_DOWN, or zero
 * @link: an enum ferry_link other than FERRY_LINK_NONE
 * @reserved: zero
 * @bytes_per_second: the pace that the file's transfers share; zero for full speed
 *
 * A message is subject to the settings of both its ends.
 */
struct ferry_link_config {
	__u32 size;
	__u32 flags;
	__u32 link;
	__u32 reserved;
	__aligned_u64 bytes_per_second;
};

/**
 * struct ferry_stats - FERRY_IOCTL_STATS: totals of the whole driver
 * @size: sizeof(struct ferry_stats)
 * @flags: zero
 * @out_objects: objects alive, not counting those that the caller's handles name
 * @out_pinned_pages: pages pinned with FERRY_IOCTL_BUFFER_PIN
 * @out_link_bytes: bytes moved since the module was loaded, by enum ferry_link;
 *	FERRY_LINK_NONE is not counted
 * @out_link_ops: transfers, likewise
 */
struct ferry_stats {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_objects;
	__aligned_u64 out_pinned_pages;
	__aligned_u64 out_link_bytes[8];
	__aligned_u64 out_link_ops[8];
};

/**
 * enum ferry_list_kind - What FERRY_IOCTL_LIST lists
 * @FERRY_LIST_MEMORY: a struct ferry_memory_entry for each other open file and each
 *	device that it uses; the host's entry is always there
 * @FERRY_LIST_SHARES: a struct ferry_share_entry for each import, and one for each
 *	share that has none
 * @FERRY_LIST_WAITS: a struct ferry_wait_entry for each operation that waits
 */
enum ferry_list_kind {
	FERRY_LIST_MEMORY,
	FERRY_LIST_SHARES,
	FERRY_LIST_WAITS,
};

/**
 * struct ferry_memory_entry - The memory of one open file on one device
 * @pid: the process that opened it
 * @uid: its user
 * @device: a device, or FERRY_DEVICE_HOST
 * @buffers: allocated and pinned buffers that it has handles to
 * @bytes: their total length
 */
struct ferry_memory_entry {
	__s32 pid;
	__u32 uid;
	__u32 device;
	__u32 buffers;
	__aligned_u64 bytes;
};

/**
 * struct ferry_share_entry - A share, and one of its imports
 * @id: tells shares apart; it says nothing about the key
 * @length: bytes, or zero for a counter
 * @pid: the exporter
 * @device: the exporter's device
 * @flags: enum ferry_share_flags bits
 * @link: the share's link now
 * @imported: 1, or 0 if the remaining fields are unused
 * @importer_pid: the importer; zero if the caller may not see it
 * @importer_device: the importer's device
 * @importer_link: the share's link at the time of the import
 */
struct ferry_share_entry {
	__aligned_u64 id;
	__aligned_u64 length;
	__s32 pid;
	__u32 device;
	__u32 flags;
	__u32 link;
	__u32 imported;
	__s32 importer_pid;
	__u32 importer_device;
	__u32 importer_link;
};

/**
 * enum ferry_wait_target - What an operation waits on
 * @FERRY_TARGET_RANK: another rank, for a message or an agreement
 * @FERRY_TARGET_COUNTER: a counter
 * @FERRY_TARGET_QUEUE: another queue
 * @FERRY_TARGET_WORD: a buffer word
 * @FERRY_TARGET_LINK: a slowed link
 * @FERRY_TARGET_FILE: a worker for file I/O
 * @FERRY_TARGET_HOST: a thread of its own process
 */
enum ferry_wait_target {
	FERRY_TARGET_RANK,
	FERRY_TARGET_COUNTER,
	FERRY_TARGET_QUEUE,
	FERRY_TARGET_WORD,
	FERRY_TARGET_LINK,
	FERRY_TARGET_FILE,
	FERRY_TARGET_HOST,
};

/**
 * struct ferry_wait_entry - An operation that waits
 * @op: the operation
 * @queue_label: its queue's label
 * @position: its batch
 * @waited_ns: time since it started
 * @target_id: the awaited queue's label, or a number that is the same in every
 *	process for one group or counter
 * @target: an enum ferry_wait_target
 * @index: its index in the batch
 * @pid: its process
 * @rank: its rank, or FERRY_NO_RANK
 * @peer: the awaited rank (for AGREE, the first one missing), or FERRY_NO_RANK
 * @peer_pid: that rank's process, or zero
 */
struct ferry_wait_entry {
	struct ferry_op op;
	__aligned_u64 queue_label;
	__aligned_u64 position;
	__aligned_u64 waited_ns;
	__aligned_u64 target_id;
	__u32 target;
	__u32 index;
	__s32 pid;
	__u32 rank;
	__u32 peer;
	__s32 peer_pid;
};

#define FERRY_LIST_SAME_MACHINE	(1U << 0)
#define FERRY_LIST_OWN_MEMORY	(1U << 1)

/**
 * struct ferry_list - FERRY_IOCTL_LIST: what processes hold and wait for
 * @size: sizeof(struct ferry_list)
 * @flags: FERRY_LIST_SAME_MACHINE for only the files that share this one's devices;
 *	see struct ferry_device_config. FERRY_LIST_OWN_MEMORY for this file's memory too.
 * @kind: an enum ferry_list_kind
 * @entry_size: size of one entry as the caller knows it
 * @entries: pointer to the array
 * @capacity: its length, at most 65536
 * @out_count: how many entries there are; at most @capacity were written
 *
 * Only processes in the caller's pid namespace are listed, by their ids there,
 * and only the caller's own user's unless it has CAP_SYS_PTRACE. At most 64
 * waits of one queue are listed.
 */
struct ferry_list {
	__u32 size;
	__u32 flags;
	__u32 kind;
	__u32 entry_size;
	__aligned_u64 entries;
	__u32 capacity;
	__u32 out_count;
};

/* The size is in the struct, not in the number, so that structs can grow. */
#define FERRY_IOCTL_TYPE		0xFE

#define FERRY_IOCTL_INFO		_IO(FERRY_IOCTL_TYPE, 0x00)
#define FERRY_IOCTL_DESTROY		_IO(FERRY_IOCTL_TYPE, 0x01)
#define FERRY_IOCTL_BUFFER_ALLOC	_IO(FERRY_IOCTL_TYPE, 0x02)
#define FERRY_IOCTL_BUFFER_PIN		_IO(FERRY_IOCTL_TYPE, 0x03)
#define FERRY_IOCTL_BUFFER_JOIN		_IO(FERRY_IOCTL_TYPE, 0x04)
#define FERRY_IOCTL_BUFFER_COPY		_IO(FERRY_IOCTL_TYPE, 0x05)
#define FERRY_IOCTL_BUFFER_EXPORT	_IO(FERRY_IOCTL_TYPE, 0x06)
#define FERRY_IOCTL_COUNTER_CREATE	_IO(FERRY_IOCTL_TYPE, 0x07)
#define FERRY_IOCTL_COUNTER_SIGNAL	_IO(FERRY_IOCTL_TYPE, 0x08)
#define FERRY_IOCTL_COUNTER_WAIT	_IO(FERRY_IOCTL_TYPE, 0x09)
#define FERRY_IOCTL_QUEUE_CREATE	_IO(FERRY_IOCTL_TYPE, 0x0a)
#define FERRY_IOCTL_QUEUE_SUBMIT	_IO(FERRY_IOCTL_TYPE, 0x0b)
#define FERRY_IOCTL_QUEUE_WAIT		_IO(FERRY_IOCTL_TYPE, 0x0c)
#define FERRY_IOCTL_QUEUE_ERROR		_IO(FERRY_IOCTL_TYPE, 0x0d)
#define FERRY_IOCTL_QUEUE_COLLECT	_IO(FERRY_IOCTL_TYPE, 0x0e)
#define FERRY_IOCTL_QUEUE_CONTROL	_IO(FERRY_IOCTL_TYPE, 0x0f)
#define FERRY_IOCTL_GROUP_JOIN		_IO(FERRY_IOCTL_TYPE, 0x10)
#define FERRY_IOCTL_GROUP_WAIT		_IO(FERRY_IOCTL_TYPE, 0x11)
#define FERRY_IOCTL_FILE_REGISTER	_IO(FERRY_IOCTL_TYPE, 0x12)
#define FERRY_IOCTL_SHARE_CREATE	_IO(FERRY_IOCTL_TYPE, 0x13)
#define FERRY_IOCTL_SHARE_CONFIG	_IO(FERRY_IOCTL_TYPE, 0x14)
#define FERRY_IOCTL_SHARE_IMPORT	_IO(FERRY_IOCTL_TYPE, 0x15)
#define FERRY_IOCTL_PEER_ACCESS		_IO(FERRY_IOCTL_TYPE, 0x16)
#define FERRY_IOCTL_LINK_CONFIG		_IO(FERRY_IOCTL_TYPE, 0x17)
#define FERRY_IOCTL_STATS		_IO(FERRY_IOCTL_TYPE, 0x18)
#define FERRY_IOCTL_LIST		_IO(FERRY_IOCTL_TYPE, 0x19)
#define FERRY_IOCTL_DEVICE_CONFIG	_IO(FERRY_IOCTL_TYPE, 0x1a)
#define FERRY_IOCTL_PORT_CREATE		_IO(FERRY_IOCTL_TYPE, 0x1b)
#define FERRY_IOCTL_PORT_TAKE		_IO(FERRY_IOCTL_TYPE, 0x1c)
#define FERRY_IOCTL_PORT_FINISH		_IO(FERRY_IOCTL_TYPE, 0x1d)
#define FERRY_IOCTL_MAILBOX_OPEN	_IO(FERRY_IOCTL_TYPE, 0x1e)
#define FERRY_IOCTL_MAILBOX_WITHDRAW	_IO(FERRY_IOCTL_TYPE, 0x1f)

#endif /* _UAPI_FERRY_H */
