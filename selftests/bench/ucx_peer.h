/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_UCX_PEER_H
#define BENCH_UCX_PEER_H

/* UCX's own tagged messages over TCP, between the two ranks of an MPI job. A rank waits asleep. */

#include <mpi.h>
#include <ucp/api/ucp.h>

#include "check.h"

#define UCX_MAX_ADDRESS 4096
#define UCX_TAG 1 /* Messages of one tag match in order. */

struct ucx_peer {
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_ep_h endpoint;
	int pending; /* requests that have not completed */
};

/* In the environment, these would tune Ferry's use of UCX too. */
static const char *const ucx_settings[][2] = {
	{ "TLS", "tcp" },
	{ "NET_DEVICES", "eth0" },
	/* Large segments take fewer system calls, and a posted receive needs no rendezvous. */
	{ "TX_SEG_SIZE", "256K" },
	{ "RX_SEG_SIZE", "256K" },
	{ "RNDV_THRESH", "inf" },
};

static inline void ucx_start_worker(struct ucx_peer *ucx)
{
	const ucp_params_t features = { .field_mask = UCP_PARAM_FIELD_FEATURES,
					.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP };
	const ucp_worker_params_t mode = { .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
					   .thread_mode = UCS_THREAD_MODE_SINGLE };
	ucp_config_t *config;

	BENCH_CHECK(!ucp_config_read(NULL, NULL, &config));
	for (size_t i = 0; i < sizeof(ucx_settings) / sizeof(ucx_settings[0]); i++)
		BENCH_CHECK(!ucp_config_modify(config, ucx_settings[i][0], ucx_settings[i][1]));
	BENCH_CHECK(!ucp_init(&features, config, &ucx->context));
	ucp_config_release(config);
	BENCH_CHECK(!ucp_worker_create(ucx->context, &mode, &ucx->worker));
}

static inline void ucx_connect(struct ucx_peer *ucx, int peer)
{
	char theirs[UCX_MAX_ADDRESS];
	const ucp_ep_params_t target = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
					 .address = (ucp_address_t *)theirs };
	ucp_address_t *ours;
	size_t length;

	ucx->pending = 0;
	ucx_start_worker(ucx);
	BENCH_CHECK(!ucp_worker_get_address(ucx->worker, &ours, &length));
	MPI_Sendrecv(ours, (int)length, MPI_BYTE, peer, 0, theirs, sizeof(theirs), MPI_BYTE, peer,
		     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	ucp_worker_release_address(ucx->worker, ours);
	BENCH_CHECK(!ucp_ep_create(ucx->worker, &target, &ucx->endpoint));
}

static inline void ucx_completed(void *request, ucs_status_t status, void *context)
{
	struct ucx_peer *ucx = context;

	BENCH_CHECK(status == UCS_OK);
	ucx->pending--;
	ucp_request_free(request);
}

static inline void ucx_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
				void *context)
{
	ucx_completed(request, status, context);
}

/* A call that completes at once returns no request, and has no callback. */
static inline void ucx_track(struct ucx_peer *ucx, ucs_status_ptr_t request)
{
	BENCH_CHECK(!UCS_PTR_IS_ERR(request));
	if (request)
		ucx->pending++;
}

static inline ucp_request_param_t ucx_request(struct ucx_peer *ucx)
{
	return (ucp_request_param_t){ .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
						      UCP_OP_ATTR_FIELD_USER_DATA,
				      .cb.send = ucx_completed,
				      .user_data = ucx };
}

static inline void ucx_send(struct ucx_peer *ucx, const void *data, size_t bytes)
{
	const ucp_request_param_t request = ucx_request(ucx);

	ucx_track(ucx, ucp_tag_send_nbx(ucx->endpoint, data, bytes, UCX_TAG, &request));
}

static inline void ucx_receive(struct ucx_peer *ucx, void *data, size_t bytes)
{
	ucp_request_param_t request = ucx_request(ucx);

	request.cb.recv = ucx_received;
	ucx_track(ucx,
		  ucp_tag_recv_nbx(ucx->worker, data, bytes, UCX_TAG, ~(ucp_tag_t)0, &request));
}

/* Waits for all that was posted. */
static inline void ucx_wait(struct ucx_peer *ucx)
{
	while (ucx->pending) {
		if (!ucp_worker_progress(ucx->worker) && ucx->pending)
			BENCH_CHECK(!ucp_worker_wait(ucx->worker));
	}
}

/* Both ranks call this, once all their messages have arrived. */
static inline void ucx_disconnect(struct ucx_peer *ucx)
{
	MPI_Barrier(MPI_COMM_WORLD);
	ucp_worker_destroy(ucx->worker);
	ucp_cleanup(ucx->context);
}

#endif
