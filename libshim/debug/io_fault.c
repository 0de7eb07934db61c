// SPDX-License-Identifier: MIT
/*
 * FERRY_FAULT's io= rules: makes file transfers fail, fall short or come late.
 *
 * A late batch waits in the driver, where it can be cancelled. It waits for a second stream, the
 * timer, on which a wait for a counter that nobody signals runs into its timeout. So the delays of
 * several batches overlap.
 */
#include <sys/param.h>

#include "core/device/ioctl.h"
#include "core/io/queue.h"
#include "debug/private.h"

/* An I/O queue's stream has one. The queue's submit_lock guards it. */
struct timer {
	struct shim_stream *stream; /* It is made on first use, as is the counter. */
	uint32_t silent_counter;
	uint64_t last_delay_ns;
};

static void apply(const struct io_fault *fault, struct shim_io *io)
{
	io->effect = fault->effect;
	switch (fault->effect) {
	case SHIM_IO_NORMAL:
		break;
	case SHIM_IO_ERROR:
		io->result = -fault->error;
		break;
	case SHIM_IO_SHORT:
		/* The half may not be aligned for direct I/O. */
		io->mode &= ~FERRY_IO_DIRECT;
		io->length /= 2;
		break;
	case SHIM_IO_TIMEOUT:
		io->result = -ETIMEDOUT;
		break;
	case SHIM_IO_INVALID:
		io->result = -EINVAL;
		break;
	}
}

static int delay(struct shim_io_batch *batch, struct timer *timer)
{
	struct ferry_op wait = {
		.opcode = FERRY_OP_WAIT,
		.cookie = batch->cookie,
		.timeout_ns = timer->last_delay_ns,
		.value = 1,
	};
	struct shim_mark mark;
	int err = timer->silent_counter ? 0 : shim_counter_create(&timer->silent_counter);

	if (!err && !timer->stream)
		err = shim_stream_create(&batch->stream->config, &timer->stream);
	wait.src = timer->silent_counter;
	if (!err)
		err = shim_stream_submit(timer->stream, &wait, 1, &mark);
	batch->is_step = true;
	return err ?: shim_stream_wait_mark(batch->stream, batch->cookie, mark, NULL);
}

/* Transfers that are submitted together come late together, by the longest of their delays. */
static int inject(struct shim_io_batch *batch)
{
	struct timer *timer = batch->stream->aid_data[AID_IO_FAULT];

	timer->last_delay_ns = 0;
	for (uint32_t i = 0; i < batch->count; i++) {
		struct io_fault fault = fault_next_io();

		timer->last_delay_ns = MAX(timer->last_delay_ns, fault.delay_ns);
		if (!batch->ios[i]->result)
			apply(&fault, batch->ios[i]);
	}
	return timer->last_delay_ns ? delay(batch, timer) : 0;
}

uint64_t io_fault_last_delay(const struct shim_stream *stream)
{
	const struct timer *timer = stream->aid_data[AID_IO_FAULT];

	return timer ? timer->last_delay_ns : 0;
}

static int add_timer(struct shim_stream *stream, uint32_t *records SHIM_UNUSED)
{
	return stream->config.records ? aid_add_data(stream, AID_IO_FAULT, sizeof(struct timer)) :
					0;
}

static void abort_timer(struct shim_stream *stream)
{
	struct timer *timer = stream->aid_data[AID_IO_FAULT];

	if (timer && timer->stream)
		shim_stream_abort(timer->stream);
}

static void destroy_timer(struct shim_stream *stream)
{
	struct timer *timer = stream->aid_data[AID_IO_FAULT];

	if (timer && timer->stream)
		shim_stream_destroy(timer->stream, false);
	if (timer)
		shim_sys_destroy(timer->silent_counter);
}

void io_fault_attach(void)
{
	shim_observe(stream_creating, add_timer);
	shim_observe(stream_aborted, abort_timer);
	shim_observe(stream_destroyed, destroy_timer);
	shim_observe(io_starting, inject);
}
