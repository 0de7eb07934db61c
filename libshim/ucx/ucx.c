// SPDX-License-Identifier: MIT
/* The transport, on UCX. A packet is one eager active message, and a single rail keeps their order. */
#include <signal.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "hosts/transport.h"

#define PACKET_ID 0

struct worker {
	ucp_context_h context;
	ucp_worker_h handle;
	ucp_address_t *address;
	size_t address_bytes;
	int descriptor;
	void *owner;
};

static SHIM_PER_PROCESS const struct transport_events *_Atomic events;

/* This runs before the destructors of UCX's libraries, which no running worker would survive. */
static void __attribute__((destructor)) unload(void)
{
	if (events)
		events->unloading();
}

static ucs_status_t configure(ucp_config_t *config, const char *interface)
{
	ucs_status_t status = ucp_config_modify(config, "MAX_EAGER_RAILS", "1");

	/* By default UCX would listen on every interface. */
	if (!status && !shim_env("UCX_NET_DEVICES"))
		status = ucp_config_modify(config, "NET_DEVICES", interface);
	/* The driver carries all data within a host. */
	if (!status && !shim_env("UCX_TLS"))
		status = ucp_config_modify(config, "TLS", "^sm,self");
	/* A connect that blocked on a dead host would hold up the thread that is to notice that. */
	return status ?: ucp_config_modify(config, "CONN_NB", "y");
}

static ucs_status_t open_context(struct worker *worker, const char *interface)
{
	const ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				      .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP };
	ucp_config_t *config;
	ucs_status_t status = ucp_config_read(NULL, NULL, &config);

	if (status)
		return status;
	status = configure(config, interface) ?: ucp_init(&params, config, &worker->context);
	ucp_config_release(config);
	return status;
}

static ucs_status_t receive(void *argument, const void *header SHIM_UNUSED,
			    size_t header_bytes SHIM_UNUSED, void *data, size_t bytes,
			    const ucp_am_recv_param_t *param)
{
	const struct worker *worker = argument;

	if (!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
		events->received(worker->owner, data, bytes);
	return UCS_OK;
}

static ucs_status_t open_worker(struct worker *worker)
{
	const ucp_worker_params_t params = { .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
					     .thread_mode = UCS_THREAD_MODE_SERIALIZED };
	const ucp_am_handler_param_t handler = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
			      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
		.id = PACKET_ID,
		.flags = UCP_AM_FLAG_WHOLE_MSG,
		.cb = receive,
		.arg = worker,
	};
	ucs_status_t status = ucp_worker_create(worker->context, &params, &worker->handle);

	status = status ?: ucp_worker_set_am_recv_handler(worker->handle, &handler);
	status = status ?: ucp_worker_get_efd(worker->handle, &worker->descriptor);
	status = status ?:
			  ucp_worker_get_address(worker->handle, &worker->address,
						 &worker->address_bytes);
	return status ?:
			(worker->address_bytes > MAX_ADDRESS_BYTES ? UCS_ERR_EXCEEDS_LIMIT : UCS_OK);
}

static void close_worker(struct worker *worker)
{
	if (worker->address)
		ucp_worker_release_address(worker->handle, worker->address);
	if (worker->handle)
		ucp_worker_destroy(worker->handle);
	if (worker->context)
		ucp_cleanup(worker->context);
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
	return ucp_worker_progress(worker->handle);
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
				UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
		.flags = UCP_AM_SEND_FLAG_EAGER,
		.cb.send = on_sent,
		.user_data = packet,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	ucs_status_ptr_t request =
		ucp_am_send_nbx((ucp_ep_h)endpoint, PACKET_ID, NULL, 0, bytes, length, &param);

	if (!UCS_PTR_IS_PTR(request))
		events->sent(packet);
	return !UCS_PTR_IS_ERR(request);
}

static void disconnect(struct endpoint *endpoint)
{
	const ucp_request_param_t param = { .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
					    .flags = UCP_EP_CLOSE_FLAG_FORCE };
	ucs_status_ptr_t request = ucp_ep_close_nbx((ucp_ep_h)endpoint, &param);

	if (UCS_PTR_IS_PTR(request))
		ucp_request_free(request);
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
