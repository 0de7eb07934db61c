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
/* A queue lies at one of this many positions, which are the first of AscendC::TPosition. */
#define FERRY_ASCENDC_POSITIONS 3

/* These are the values of pipe_t. */
enum ferry_ascendc_pipe {
	FERRY_ASCENDC_S,
	FERRY_ASCENDC_V,
	FERRY_ASCENDC_M,
	FERRY_ASCENDC_MTE1,
	FERRY_ASCENDC_MTE2,
	FERRY_ASCENDC_MTE3,
	FERRY_ASCENDC_ALL,
	FERRY_ASCENDC_FIX,
	FERRY_ASCENDC_PIPES
};

/* An event is the pipe that sets a flag, and the pipe that waits for it. */
#define FERRY_ASCENDC_EVENT(from, to) ((from)*FERRY_ASCENDC_PIPES + (to))
#define FERRY_ASCENDC_EVENTS (FERRY_ASCENDC_PIPES * FERRY_ASCENDC_PIPES)

/* Where in its source a kernel makes a call. */
struct ferry_ascendc_site {
	const char *file;
	uint32_t line;
	bool manual_sync; /* It was compiled with --cce-auto-sync=off. */
};

/* Begins a call, to which the functions below then belong. Kernels of ABI 1 never call it. */
void ferry_ascendc_begin(const char *call, struct ferry_ascendc_site site);

/* The checker is watching, so inline code must report what it does. */
extern bool ferry_ascendc_watched;

/* What a core keeps between calls. A block starts with all but @local at zero. */
struct ferry_ascendc_registers {
	uint8_t *local; /* This is the first byte of the core's local memory. */
	size_t local_bytes;
	void *pipe; /* This is the kernel's TPipe. */
	uint8_t *system_workspace;
	uint64_t masked[2]; /* It has a bit for each lane that is off. */
	uint64_t mask_count;
	bool counting; /* Calls then work on @mask_count elements, and not on lanes. */
	bool scales; /* Cast from int32_t to half then multiplies by @scale. */
	float scale;
	uint8_t atomic_operation; /* This and the next are of the enums in vector_abi.h. */
	uint8_t atomic_type; /* Without a type, copies are not atomic. */
	uint8_t reserved_ids[FERRY_ASCENDC_EVENTS]; /* Each has a bit for each id. */
};

struct ferry_ascendc_registers *ferry_ascendc_get_registers(void);

/* Returns the tiling key that the launching thread had set when it launched this kernel. */
uint64_t ferry_ascendc_tiling_key(void);

/* Fails the launch with this message, and leaves the kernel without running its destructors. */
__attribute__((noreturn, format(printf, 1, 2))) void ferry_ascendc_fail(const char *format, ...);

/* Prints to stdout, and flushes it at once. */
void ferry_ascendc_printf(const char *format, ...);

/* Waits until every block of the kernel has called it. Where that could never be, it is a fault. */
void ferry_ascendc_sync_all(void);

/* Does the same for the blocks below @count. */
void ferry_ascendc_sync_first(int64_t count);

/* A flag of @block's, which that block raises. Another waits for that, and lowers it. */
void ferry_ascendc_raise_block_flag(int64_t block, int64_t id);
void ferry_ascendc_lower_block_flag(int64_t block, int64_t id);

/* A flag that all blocks count up, or with @pairs blocks 2k and 2k + 1. Setting never waits. */
void ferry_ascendc_set_cross_flag(int64_t id, bool pairs);
void ferry_ascendc_wait_cross_flag(int64_t id);

/* These order the pipes of one core. Nothing has to wait, since its calls run in turn. */
void ferry_ascendc_set_flag(unsigned int event, int32_t id);
void ferry_ascendc_wait_flag(unsigned int event, int32_t id);
void ferry_ascendc_pipe_barrier(enum ferry_ascendc_pipe pipe);

/* Returns the lowest id of an event that is not reserved. Having none is a fault. */
int32_t ferry_ascendc_free_event_id(unsigned int event);

/* Writes back the scalar cache's line for @address, or all lines for NULL. */
void ferry_ascendc_clean_cache(const void *address);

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

/* A TPipe has begun or ended. Outside a kernel these do nothing. */
void ferry_ascendc_open_pipe(void *pipe, struct ferry_ascendc_site site);
void ferry_ascendc_close_pipe(void *pipe);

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

/* Checks a value in global memory as those do, for a kernel that takes a reference to it. */
void ferry_ascendc_refer_to_value(const void *base, const void *address, size_t bytes);

/* Bytes of global memory that a core may touch by itself, while the epoch is still the same. */
struct ferry_ascendc_window {
	uintptr_t start;
	size_t bytes;
	uint64_t epoch;
};

extern uint64_t ferry_ascendc_epoch;

/*
 * Returns the window of the allocation at @base. It is empty if the library must see each access.
 */
struct ferry_ascendc_window ferry_ascendc_open_window(const void *base);

/* Copy a value from and to local memory, for the checker to see. The caller has checked bounds. */
void ferry_ascendc_get_local(const void *address, void *value, size_t bytes);
void ferry_ascendc_set_local(void *address, const void *value, size_t bytes);

/* Tells the checker that the kernel has a pointer to these local bytes, and may write them. */
void ferry_ascendc_expose_local(const void *address, size_t bytes);

/* Checks a load or a store that the kernel makes through a pointer, at @instruction. */
void ferry_ascendc_check_pointer(const void *address, size_t bytes, bool write,
				 const void *instruction);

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

enum ferry_ascendc_handover {
	FERRY_ASCENDC_ALLOCATED,
	FERRY_ASCENDC_QUEUED,
	FERRY_ASCENDC_DEQUEUED,
	FERRY_ASCENDC_FREED,
};

/* Tells the checker that @pipe has taken or given up the buffer of @queue that holds @address. */
void ferry_ascendc_hand_over(const struct ferry_ascendc_queue *queue, const void *address,
			     enum ferry_ascendc_handover handover, enum ferry_ascendc_pipe pipe);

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

/* Sets @count elements in global memory to @value, in order with all that the core does. */
void ferry_ascendc_fill_global(const struct ferry_ascendc_side *dst, uint64_t count,
			       const void *value, size_t element_bytes);

/* Says, once for the site of this call, that of @bytes only the whole units are copied. */
void ferry_ascendc_note_tail(uint64_t bytes);

#ifdef __cplusplus
}
#endif

#endif /* FERRY_ASCENDC_CORE_ABI_H */
