// SPDX-License-Identifier: GPL-2.0-only
/* HOST: an operation that a user thread does, and that cannot finish while the thread holds it. */

#include "ops.h"
#include "port.h"

#define HOST_MODES \
	(FERRY_HOST_ABANDON | FERRY_HOST_AGREES | FERRY_HOST_EXPIRES | FERRY_HOST_CONFIRM)

static void finish_host(struct ferry_request *request, int error, bool agreed,
			const struct ferry_detail *detail)
{
	if (error && !agreed && (request->op.mode & FERRY_HOST_AGREES))
		WRITE_ONCE(request->batch->disagreed, true);
	ferry_request_finish(request, error, detail);
}

void ferry_host_conclude(struct ferry_request *request)
{
	struct ferry_ticket *ticket = request->ticket;
	int error = ticket->stop ?: ticket->error;

	finish_host(request, error, ticket->agreed,
		    ticket->finished && error == ticket->error ? &ticket->detail : NULL);
	kfree(ticket);
}

static bool waits_for_thread(struct ferry_port *port, struct ferry_request *request)
{
	u8 mode = request->op.mode;

	/* The thread that would confirm it may be the one that is stuck in abandoned work. */
	if (!request->ticket->taken)
		return request->ticket->confirm && !port->abandoned;
	if (mode & FERRY_HOST_ABANDON)
		return false;
	return !(mode & FERRY_HOST_EXPIRES) || ferry_request_expiry(request) > ktime_get();
}

/* Give @request to its port: to be done if @error is zero, and otherwise to be ended. */
static void give_to_port(struct ferry_request *request, int error)
{
	struct ferry_port *port = to_port(request->dst);
	struct ferry_ticket *ticket = request->ticket;

	request->resume_at = 0;
	spin_lock_irq(&port->requests.lock);
	if (port->closed && !ticket->finished) {
		ferry_ticket_remove(port, ticket);
		ticket->error = error ?: -EOWNERDEAD;
	}
	if (port->closed || ticket->finished) {
		spin_unlock_irq(&port->requests.lock);
		ferry_host_conclude(request);
		return;
	}

	if (!ticket->stop) {
		ticket->stop = error;
		ferry_ticket_post(port, ticket);
	}
	if (!error || waits_for_thread(port, request)) {
		ferry_park(&port->requests, request);
		spin_unlock_irq(&port->requests.lock);
		return;
	}
	error = ticket->stop;
	ticket->request = NULL;
	port->abandoned += ticket->taken;
	spin_unlock_irq(&port->requests.lock);
	finish_host(request, error, false, NULL);
}

static int offer_host(struct ferry_request *request, struct ferry_pass *pass)
{
	give_to_port(request, 0);
	return FERRY_HANDED_OFF;
}

static int start_host(struct ferry_request *request, struct ferry_pass *pass)
{
	ktime_t until = ferry_request_reserve_link(request);

	return until ? ferry_request_pace(request, until, pass) : offer_host(request, pass);
}

static int check_host(struct ferry_request *request)
{
	if (request->op.mode & ~HOST_MODES)
		return -EOPNOTSUPP;
	if (!request->src && request->op.src_offset)
		return -EINVAL;
	request->ticket = ferry_ticket_create(to_port(request->dst), request);
	return request->ticket ? 0 : -ENOMEM;
}

static void discard_host(struct ferry_request *request)
{
	struct ferry_port *port = to_port(request->dst);

	spin_lock_irq(&port->requests.lock);
	ferry_ticket_remove(port, request->ticket);
	spin_unlock_irq(&port->requests.lock);
	kfree(request->ticket);
}

const struct ferry_op_type ferry_host = {
	.fields = FERRY_USES_LINK | FERRY_USES_MODE | FERRY_USES_TIMEOUT | FERRY_USES_SRC_OFFSET |
		  FERRY_USES_LENGTH | FERRY_USES_VALUE,
	.dst_types = FERRY_PORT,
	.src_types = FERRY_BUFFER,
	.waits = true,
	.may_be_empty = true,
	.check = check_host,
	.discard = discard_host,
	.start = start_host,
	.resume = offer_host,
	.abort = give_to_port,
};
