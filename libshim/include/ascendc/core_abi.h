/* SPDX-License-Identifier: MIT */
/*
 * The library's functions that the C++ headers call from inside a kernel. They act on the AI
 * core that the calling thread is. Programs do not call them.
 *
 * A function that finds a fault fails the launch and does not return. Its @call is the name of
 * the Ascend C call, for the message.
 */
#ifndef FERRY_ASCENDC_CORE_ABI_H
#define FERRY_ASCENDC_CORE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Local memory is allocated, aligned and copied in units of this size. */
#define FERRY_ASCENDC_UNIT_BYTES 32
/* One TQue has at most this many buffers. */
#define FERRY_ASCENDC_QUEUE_BUFFERS 64
/* AscendC::TPosition has this many values. */
#define FERRY_ASCENDC_POSITIONS 3

/* Returns the tiling key that the launching thread had set when it launched this kernel. */
uint64_t ferry_ascendc_tiling_key(void);

/* Fails the launch with this message, and leaves the kernel without running its destructors. */
__attribute__((noreturn, format(printf, 1, 2))) void ferry_ascendc_fail(const char *format, ...);

/* Prints to stdout, and flushes it at once. */
void ferry_ascendc_printf(const char *format, ...);

/* Waits until every block of the kernel has called it. Where that could never be, it is a fault. */
void ferry_ascendc_sync_all(void);

/*
 * These are the two halves of the barrier between the members of a SuperKernel. The first waits
 * until every core has passed the second in the previous member. A member may call each once.
 * They do nothing outside a SuperKernel, or on a product without early start.
 */
void ferry_ascendc_wait_pre_task_end(void);
void ferry_ascendc_set_next_task_start(void);

/* A view of local memory. @bytes reaches to the end of the buffer that @address is in. */
struct ferry_ascendc_local {
	uint8_t *address;
	size_t bytes;
};

/* The local memory that one TPipe or LocalMemAllocator has taken. It starts as zero. */
struct ferry_ascendc_arena {
	size_t offset;
	size_t bytes;
};

/* Takes @bytes, rounded up to whole units, for @arena. Running out is a fault. */
struct ferry_ascendc_local
ferry_ascendc_local_alloc(const char *call, struct ferry_ascendc_arena *arena, uint64_t bytes);

/* Gives back all of @arena's memory. If it lies below another arena's, it is reused only later. */
void ferry_ascendc_local_release(struct ferry_ascendc_arena *arena);

/*
 * Checks that @operand is aligned and has room for @count elements. @role names it in the
 * message, as in "the destination".
 */
void ferry_ascendc_check_operand(const char *call, const char *role,
				 struct ferry_ascendc_local operand, int64_t count,
				 size_t element_bytes);

/*
 * These read and write one value in global memory. @base is what SetGlobalBuffer was given, and
 * @address must lie in the same allocation.
 */
void ferry_ascendc_get_value(const void *base, const void *address, void *value, size_t bytes);
void ferry_ascendc_set_value(const void *base, void *address, const void *value, size_t bytes);

/* The state of a TQue: @count equal buffers, of which at most @depth are queued at a time. */
struct ferry_ascendc_queue {
	uint8_t *buffers;
	size_t buffer_bytes;
	uint64_t live; /* It has a bit for each buffer between AllocTensor and FreeTensor. */
	uint64_t queued; /* It has a bit for each buffer between EnQue and DeQue. */
	uint8_t position; /* This is an AscendC::TPosition. */
	uint8_t depth;
	uint8_t count;
	uint8_t next; /* Buffers are handed out in turn, and the search starts at this one. */
	/* @fifo is a ring of @depth buffer numbers, with @length of them in use from @head on. */
	uint8_t head;
	uint8_t length;
	uint8_t fifo[FERRY_ASCENDC_QUEUE_BUFFERS];
};

/* Gives @queue @count buffers of @bytes from @arena. The caller has set its position and depth. */
void ferry_ascendc_queue_init(struct ferry_ascendc_queue *queue, struct ferry_ascendc_arena *arena,
			      unsigned int count, uint32_t bytes);

/* Hands out a free buffer. It is a fault if there is none, or if too many tensors are live. */
struct ferry_ascendc_local ferry_ascendc_queue_alloc(struct ferry_ascendc_queue *queue);

/* Takes back the buffer at @address, which must be handed out and not queued. */
void ferry_ascendc_queue_free(struct ferry_ascendc_queue *queue, const void *address);

/* Queues the buffer at @address, under the same condition. Returns false if the queue is full. */
bool ferry_ascendc_queue_push(struct ferry_ascendc_queue *queue, const void *address);

/* Takes the oldest buffer off the queue. An empty queue is a fault. */
struct ferry_ascendc_local ferry_ascendc_queue_pop(struct ferry_ascendc_queue *queue);

/* The source or the destination of a copy. */
struct ferry_ascendc_side {
	uint8_t *address;
	const void *global_base; /* In global memory, this is what SetGlobalBuffer was given. */
	size_t local_bytes; /* In local memory, this many bytes are left in the buffer. */
	uint64_t gap; /* Bytes from the end of one block, padding included, to the next. */
	bool global;
};

/* One DataCopy or DataCopyPad, which moves @blocks blocks of @block_bytes each. */
struct ferry_ascendc_transfer {
	const char *call;
	struct ferry_ascendc_side dst;
	struct ferry_ascendc_side src;
	uint64_t block_bytes;
	uint16_t blocks;
	size_t element_alignment;
	/* The rest is for DataCopyPad into local memory. */
	bool fill_padding; /* If this is false, the padding that is asked for stays unwritten. */
	uint8_t left_elements;
	uint8_t right_elements;
	size_t element_bytes;
	const void *padding; /* It points to the element to pad with, or is NULL in other copies. */
};

/* Checks the bounds and alignment of both sides, and has copied all blocks when it returns. */
void ferry_ascendc_copy(const struct ferry_ascendc_transfer *copy);

#ifdef __cplusplus
}
#endif

#endif /* FERRY_ASCENDC_CORE_ABI_H */
