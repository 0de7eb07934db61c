// SPDX-License-Identifier: GPL-2.0-only
/* The port as an object: its tickets, and the calls that take and finish them. */

#include <linux/uaccess.h>

#include "port.h"
#include "queue.h"

/* The most entries that one call takes. */
#define TAKE_ENTRIES 16U

struct ferry_ticket *ferry_ticket_create(struct ferry_port *port, struct ferry_request *request)
{
	struct ferry_ticket *ticket;

	ticket = ferry_make_room(0, FERRY_FOR_BOOKKEEPING) ? NULL :
							     kzalloc(sizeof(*ticket), FERRY_GFP);
	if (!ticket)
		return NULL;
	ticket->number = atomic64_inc_return(&port->last_number);
	ticket->value = request->op.value;
	ticket->request = request;
	ticket->confirm = request->op.mode & FERRY_HOST_CONFIRM;
	INIT_LIST_HEAD(&ticket->node);
	if (!xa_insert_irq(&port->tickets, ticket->number, ticket, FERRY_GFP))
		return ticket;
	kfree(ticket);
	return NULL;
}

void ferry_ticket_remove(struct ferry_port *port, struct ferry_ticket *ticket)
{
	lockdep_assert_held(&port->requests.lock);
	list_del_init(&ticket->node);
	xa_erase(&port->tickets, ticket->number);
}

void ferry_ticket_post(struct ferry_port *port, struct ferry_ticket *ticket)
{
	lockdep_assert_held(&port->requests.lock);
	if (!list_empty(&ticket->node))
		return;
	list_add_tail(&ticket->node, &port->news);
	wake_up_interruptible_all(&port->takers);
	if (port->eventfd)
		eventfd_signal(port->eventfd);
}

static void close_port(struct ferry_object *object)
{
	struct ferry_port *port = to_port(object);

	spin_lock_irq(&port->requests.lock);
	WRITE_ONCE(port->closed, true);
	wake_up_interruptible_all(&port->takers);
	while (port->requests.count) {
		struct ferry_request *request;

		request = list_first_entry(&port->requests.requests, typeof(*request), node);
		ferry_unpark(&port->requests, request);
		ferry_ticket_remove(port, request->ticket);
		request->ticket->error = -EOWNERDEAD;
		spin_unlock_irq(&port->requests.lock);
		ferry_host_conclude(request);
		cond_resched();
		spin_lock_irq(&port->requests.lock);
	}
	spin_unlock_irq(&port->requests.lock);
}

static void release_port(struct ferry_object *object)
{
	struct ferry_port *port = to_port(object);
	struct ferry_ticket *ticket;
	unsigned long number;

	xa_for_each(&port->tickets, number, ticket) {
		kfree(ticket);
		cond_resched();
	}
	xa_destroy(&port->tickets);
	if (port->eventfd)
		eventfd_ctx_put(port->eventfd);
}

static const struct ferry_object_ops port_ops = {
	.type = FERRY_PORT,
	.close = close_port,
	.release = release_port,
};

int ferry_ioctl_port_create(struct ferry_call *call)
{
	struct ferry_port_create *args = call->args;
	struct ferry_port *port = ferry_object_alloc(sizeof(*port), &port_ops);
	struct eventfd_ctx *eventfd;

	if (!port)
		return -ENOMEM;
	init_waitqueue_head(&port->takers);
	mutex_init(&port->take_lock);
	xa_init_flags(&port->tickets, XA_FLAGS_LOCK_IRQ | XA_FLAGS_ACCOUNT);
	ferry_waitlist_init(&port->requests);
	INIT_LIST_HEAD(&port->news);

	eventfd = args->eventfd == -1 ? NULL : eventfd_ctx_fdget(args->eventfd);
	if (IS_ERR(eventfd)) {
		ferry_object_put(&port->object);
		return PTR_ERR(eventfd);
	}
	port->eventfd = eventfd;
	return ferry_call_add_handle(call, &port->object, &args->out_handle);
}

static struct ferry_port_entry pick_entry(struct ferry_ticket *ticket)
{
	struct ferry_port_entry entry = { ticket->number, ticket->value };

	if (!ticket->told && (ticket->taken || !ticket->stop)) {
		ticket->taken = true;
		entry.kind = FERRY_PORT_START;
	} else {
		entry.kind = ticket->taken ? FERRY_PORT_STOP : FERRY_PORT_SKIPPED;
		entry.error = -ticket->stop;
	}
	return entry;
}

static void mark_told(struct ferry_port *port, const struct ferry_port_entry *entry)
{
	struct ferry_ticket *ticket = xa_load(&port->tickets, entry->ticket);

	lockdep_assert_held(&port->requests.lock);
	if (!ticket)
		return;
	ticket->told = true;
	if (entry->kind == FERRY_PORT_SKIPPED && !ticket->confirm) {
		ferry_ticket_remove(port, ticket);
		kfree(ticket);
	} else if (entry->kind != FERRY_PORT_START || !ticket->stop) {
		list_del_init(&ticket->node);
	}
}

/* Entries stay due until the caller has them, so a bad pointer loses none. */
static int deliver_entries(struct ferry_call *call, struct ferry_port *port)
{
	struct ferry_port_entry entries[TAKE_ENTRIES];
	struct ferry_port_take *args = call->args;
	struct ferry_ticket *ticket;
	u32 i, count = 0;

	lockdep_assert_held(&port->take_lock);
	spin_lock_irq(&port->requests.lock);
	list_for_each_entry(ticket, &port->news, node) {
		entries[count++] = pick_entry(ticket);
		if (count == min(args->capacity, TAKE_ENTRIES))
			break;
	}
	spin_unlock_irq(&port->requests.lock);
	if (!count)
		return -EAGAIN;

	args->out_count = count;
	if (copy_to_user(u64_to_user_ptr(args->entries), entries, count * sizeof(*entries)) ||
	    ferry_call_reply(call))
		return -EFAULT;
	spin_lock_irq(&port->requests.lock);
	for (i = 0; i < count; i++)
		mark_told(port, &entries[i]);
	spin_unlock_irq(&port->requests.lock);
	return 0;
}

static bool has_news(struct ferry_port *port)
{
	return !list_empty(&port->news) || READ_ONCE(port->closed);
}

static int wait_for_news(struct ferry_port *port, ktime_t deadline)
{
	ktime_t since = ktime_get();
	bool expired = since >= deadline;
	DEFINE_WAIT(wait);
	int ret = 0;

	while (!has_news(port) && ferry_keep_spinning(since, deadline))
		;
	while (!ret) {
		prepare_to_wait(&port->takers, &wait, TASK_INTERRUPTIBLE);
		if (has_news(port))
			break;
		if (expired)
			ret = -ETIME;
		else if (signal_pending(current))
			ret = -ERESTARTSYS;
		else
			expired = ferry_sleep_until(deadline);
	}
	finish_wait(&port->takers, &wait);
	return READ_ONCE(port->closed) ? -EOWNERDEAD : ret;
}

static int take_entries(struct ferry_call *call, struct ferry_port *port, ktime_t deadline)
{
	int ret;

	do {
		ret = wait_for_news(port, deadline);
		if (ret)
			return ret;
		if (mutex_lock_interruptible(&port->take_lock))
			return -ERESTARTSYS;
		ret = deliver_entries(call, port);
		mutex_unlock(&port->take_lock);
	} while (ret == -EAGAIN);
	return ret;
}

int ferry_ioctl_port_take(struct ferry_call *call)
{
	struct ferry_port_take *args = call->args;
	struct ferry_port *port;
	int ret;

	if (args->reserved || !args->capacity)
		return -EINVAL;
	port = ferry_object_lookup(call->client, args->handle, FERRY_PORT);
	if (!port)
		return -ENOENT;
	ret = take_entries(call, port, ferry_host_deadline(args->deadline_ns));
	if (ret)
		args->out_count = 0;
	ferry_object_put(&port->object);
	return ret;
}

static int finish_ticket(struct ferry_port *port, const struct ferry_port_finish *args)
{
	struct ferry_request *request = NULL;
	struct ferry_ticket *ticket;

	spin_lock_irq(&port->requests.lock);
	ticket = xa_load(&port->tickets, args->ticket);
	if (!ticket || !ticket->told) {
		spin_unlock_irq(&port->requests.lock);
		return -ENOENT;
	}
	ferry_ticket_remove(port, ticket);
	ticket->finished = true;
	ticket->agreed = args->flags & FERRY_FINISH_AGREED;
	ticket->error = -(int)args->error;
	ticket->detail.peer = args->peer;
	memcpy(ticket->detail.words, args->detail, sizeof(args->detail));

	/* A request that is not parked is on its way to abort(), which will find the result. */
	if (!ticket->request) {
		port->abandoned -= ticket->taken;
		kfree(ticket);
	} else if (READ_ONCE(ticket->request->parked_on) == &port->requests) {
		request = ticket->request;
		ferry_unpark(&port->requests, request);
	}
	spin_unlock_irq(&port->requests.lock);
	if (request)
		ferry_host_conclude(request);
	return 0;
}

int ferry_ioctl_port_finish(struct ferry_call *call)
{
	struct ferry_port_finish *args = call->args;
	struct ferry_port *port;
	int ret;

	if (args->reserved || args->error >= ERESTARTSYS)
		return -EINVAL;
	port = ferry_object_lookup(call->client, args->handle, FERRY_PORT);
	if (!port)
		return -ENOENT;
	ret = finish_ticket(port, args);
	ferry_object_put(&port->object);
	return ret;
}
