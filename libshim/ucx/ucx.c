// SPDX-License-Identifier: MIT
/*
 * The transport, on UCX. A packet is one eager tagged message, and a single rail keeps their order.
 *
 * Active messages would save a copy. But they, rendezvous and UCX's keepalive all begin with a
 * handshake, and UCX 1.13 aborts the process if a TCP endpoint ends in the middle of that.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/thread.h"
#include "hosts/transport.h"

/* A packet then goes to its socket in one piece. */
#define SEGMENT_SIZE "265K"
#define FIRST_INBOXES 4

/* A receive that takes any packet. */
struct inbox {
	SLIST_ENTRY(inbox) next;
	struct worker *worker;
	void *request; /* It is NULL unless the receive is posted. */
	uint8_t bytes[PACKET_BYTES];
};

struct worker {
	ucp_context_h context;
	ucp_worker_h handle;
	ucp_address_t *address;
	size_t address_bytes;
	int descriptor;
	void *owner;
	SLIST_HEAD(, inbox) inboxes;
	uint32_t inboxes_wanted; /* This many more are to be made. */
};

static SHIM_PER_PROCESS const struct transport_events *_Atomic events;

/* This runs before the destructors of UCX's libraries, which no running worker would survive. */
static void __attribute__((destructor)) unload(void)
{
	if (events)
		events->unloading();
}

/* UCX prints every connection that fails on standard output, even one to a rank that has left. */
static ucs_log_func_rc_t filter_log(const char *file SHIM_UNUSED, unsigned int line SHIM_UNUSED,
				    const char *function SHIM_UNUSED, ucs_log_level_t level,
				    const ucs_log_component_config_t *component SHIM_UNUSED,
				    const char *format SHIM_UNUSED, va_list arguments SHIM_UNUSED)
{
	return level > UCS_LOG_LEVEL_FATAL && shim_on_library_thread() ? UCS_LOG_FUNC_RC_STOP :
									 UCS_LOG_FUNC_RC_CONTINUE;
}

static void __attribute__((constructor)) load(void)
{
	if (!shim_env("UCX_LOG_LEVEL"))
		ucs_log_push_handler(filter_log);
}

static ucs_status_t configure_tcp(ucp_config_t *config)
{
	ucs_status_t status = ucp_config_modify(config, "TX_SEG_SIZE", SEGMENT_SIZE);

	status = status ?: ucp_config_modify(config, "RX_SEG_SIZE", SEGMENT_SIZE);
	/* UCX aborts if one event closes an endpoint that has another event in the same poll. */
	status = status ?: ucp_config_modify(config, "MAX_POLL", "1");
	/* A connect that blocked on a dead host would hold up the thread that must notice that. */
	return status ?: ucp_config_modify(config, "CONN_NB", "y");
}

static ucs_status_t configure(ucp_config_t *config, const char *interface)
{
	/* By default UCX would listen on every interface. */
	const char *devices = shim_env("UCX_NET_DEVICES") ?: interface;
	ucs_status_t status = ucp_config_modify(config, "NET_DEVICES", devices);

	/* The driver carries all data within a host. */
	status = status ?: ucp_config_modify(config, "TLS", shim_env("UCX_TLS") ?: "^sm,self");
	status = status ?: ucp_config_modify(config, "MAX_EAGER_RAILS", "1");
	status = status ?: ucp_config_modify(config, "RNDV_THRESH", "inf");
	status = status ?: ucp_config_modify(config, "KEEPALIVE_INTERVAL", "inf");
	/* Only an RDMA device is named with a port. UCX warns of settings that it does not use. */
	return status || strchr(devices, ':') ? status : configure_tcp(config);
}

static ucs_status_t open_context(struct worker *worker, const char *interface)
{
	const ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				      .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP };
	ucp_config_t *config;
	ucs_status_t status = ucp_config_read(NULL, NULL, &config);

	if (status)
		return status;
	status = configure(config, interface) ?: ucp_init(&params, config, &worker->context);
	ucp_config_release(config);
	return status;
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
			void *argument)
{
	struct inbox *inbox = argument;

	if (!status)
		events->received(inbox->worker->owner, inbox->bytes, info->length);
	inbox->request = NULL;
	ucp_request_free(request);
}

/* Returns true if a packet was waiting already, so that the inbox must be posted again. */
static bool post(struct inbox *inbox)
{
	const ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
				UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
		.cb.recv = on_received,
		.user_data = inbox,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	ucs_status_ptr_t request;

	/* The callback may clear this before the call returns. */
	inbox->request = inbox;
	request = ucp_tag_recv_nbx(inbox->worker->handle, inbox->bytes, PACKET_BYTES, 0, 0, &param);
	if (inbox->request)
		inbox->request = UCS_PTR_IS_PTR(request) ? request : NULL;
	return !inbox->request;
}

static bool post_inboxes(struct worker *worker)
{
	struct inbox *inbox;
	bool more = false;

	while (worker->inboxes_wanted && (inbox = malloc(sizeof(*inbox)))) {
		inbox->worker = worker;
		inbox->request = NULL;
		SLIST_INSERT_HEAD(&worker->inboxes, inbox, next);
		worker->inboxes_wanted--;
	}
	SLIST_FOREACH(inbox, &worker->inboxes, next)
		more |= !inbox->request && post(inbox);
	return more;
}

static ucs_status_t open_worker(struct worker *worker)
{
	const ucp_worker_params_t params = { .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
					     .thread_mode = UCS_THREAD_MODE_SERIALIZED };
	ucs_status_t status = ucp_worker_create(worker->context, &params, &worker->handle);

	status = status ?: ucp_worker_get_efd(worker->handle, &worker->descriptor);
	status = status ?:
			  ucp_worker_get_address(worker->handle, &worker->address,
						 &worker->address_bytes);
	return status ?:
			(worker->address_bytes > MAX_ADDRESS_BYTES ? UCS_ERR_EXCEEDS_LIMIT : UCS_OK);
}

static void close_worker(struct worker *worker)
{
	struct inbox *inbox;

	SLIST_FOREACH(inbox, &worker->inboxes, next) {
		if (inbox->request)
			ucp_request_cancel(worker->handle, inbox->request);
	}
	if (worker->address)
		ucp_worker_release_address(worker->handle, worker->address);
	if (worker->handle)
		ucp_worker_destroy(worker->handle);
	if (worker->context)
		ucp_cleanup(worker->context);
	for (; (inbox = SLIST_FIRST(&worker->inboxes)); free(inbox))
		SLIST_REMOVE_HEAD(&worker->inboxes, next);
	free(worker);
}

static int open_transport(const char *interface, const struct transport_events *given, void *owner,
			  struct worker **opened)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	sigset_t all, saved;
	ucs_status_t status;

	if (!worker)
		return shim_no_memory();
	events = given;
	worker->owner = owner;
	worker->inboxes_wanted = FIRST_INBOXES;
	/* UCX starts a thread, on which the program's handlers must not run. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	status = open_context(worker, interface) ?: open_worker(worker);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (status) {
		close_worker(worker);
		return shim_fail(-ENETDOWN,
				 "UCX cannot use %s: %s; see UCX_NET_DEVICES and UCX_TLS",
				 shim_env("UCX_NET_DEVICES") ?: interface,
				 ucs_status_string(status));
	}
	*opened = worker;
	return 0;
}

static size_t give_address(struct worker *worker, const void **address)
{
	*address = worker->address;
	return worker->address_bytes;
}

static int give_descriptor(struct worker *worker)
{
	return worker->descriptor;
}

static bool arm(struct worker *worker)
{
	return ucp_worker_arm(worker->handle) != UCS_ERR_BUSY;
}

static bool progress(struct worker *worker)
{
	bool worked = ucp_worker_progress(worker->handle);

	return post_inboxes(worker) || worked;
}

static void on_error(void *link, ucp_ep_h endpoint SHIM_UNUSED, ucs_status_t status SHIM_UNUSED)
{
	events->broken(link);
}

static struct endpoint *connect_to(struct worker *worker, const void *address, void *link)
{
	const ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
			      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
		.address = address,
		.err_mode = UCP_ERR_HANDLING_MODE_PEER,
		.err_handler = { on_error, link },
	};
	ucp_ep_h endpoint;

	return ucp_ep_create(worker->handle, &params, &endpoint) ? NULL : (void *)endpoint;
}

/* A failure also reaches on_error(). */
static void on_sent(void *request, ucs_status_t status SHIM_UNUSED, void *packet)
{
	events->sent(packet);
	ucp_request_free(request);
}

static bool send_packet(struct endpoint *endpoint, const void *bytes, size_t length, void *packet)
{
	const ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
				UCP_OP_ATTR_FIELD_MEMORY_TYPE,
		.cb.send = on_sent,
		.user_data = packet,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	ucs_status_ptr_t request = ucp_tag_send_nbx((ucp_ep_h)endpoint, bytes, length, 0, &param);

	if (!UCS_PTR_IS_PTR(request))
		events->sent(packet);
	return !UCS_PTR_IS_ERR(request);
}

/* The peer may have died in the middle of a packet, which then occupies an inbox for good. */
static void disconnect(struct worker *worker, struct endpoint *endpoint)
{
	const ucp_request_param_t param = { .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
					    .flags = UCP_EP_CLOSE_FLAG_FORCE };
	ucs_status_ptr_t request = ucp_ep_close_nbx((ucp_ep_h)endpoint, &param);

	if (UCS_PTR_IS_PTR(request))
		ucp_request_free(request);
	worker->inboxes_wanted++;
}

const struct transport ferry_ucx = {
	.open = open_transport,
	.address = give_address,
	.descriptor = give_descriptor,
	.arm = arm,
	.progress = progress,
	.connect = connect_to,
	.send = send_packet,
	.disconnect = disconnect,
	.close = close_worker,
};
