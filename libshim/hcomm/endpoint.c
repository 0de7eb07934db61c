// SPDX-License-Identifier: MIT
#include <hcomm/hcomm_res.h>

#include "core/base/error.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "hccl/comm.h"
#include "hcomm/endpoint.h"

static void release_endpoint(void *object)
{
	struct hcomm_endpoint *endpoint = object;

	hcomm_domain_release(&endpoint->domain);
	pthread_mutex_destroy(&endpoint->lock);
	free(endpoint);
}

static const struct shim_object_type endpoint_type = { "endpoint", release_endpoint };

int hcomm_endpoint_get(EndpointHandle handle, struct hcomm_endpoint **endpoint)
{
	if (shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint"))
		return -EOPNOTSUPP;
	*endpoint = shim_object_get(handle, &endpoint_type);
	if (*endpoint)
		return 0;
	return handle ? -EINVAL : shim_fail(-SHIM_ENULL, "the endpoint handle is NULL");
}

int hcomm_address_parse(const EndpointDesc *desc, struct hcomm_address *address)
{
	static const uint8_t lengths[] = {
		[COMM_ADDR_TYPE_IP_V4] = sizeof(desc->commAddr.addr),
		[COMM_ADDR_TYPE_IP_V6] = sizeof(desc->commAddr.addr6),
		[COMM_ADDR_TYPE_ID] = sizeof(desc->commAddr.id),
		[COMM_ADDR_TYPE_EID] = sizeof(desc->commAddr.eid),
	};
	CommAddrType type = desc->commAddr.type;

	if ((unsigned int)type >= ARRAY_SIZE(lengths))
		return shim_fail(-EINVAL, "commAddr.type %d is no CommAddrType", type);
	*address = (struct hcomm_address){ .type = type, .device = HCOMM_ADDRESS_ON_HOST };
	memcpy(address->bytes, desc->commAddr.raws, lengths[type]);
	if (desc->loc.locType == ENDPOINT_LOC_TYPE_HOST)
		return 0;
	if (desc->loc.locType != ENDPOINT_LOC_TYPE_DEVICE)
		return shim_fail(-EINVAL, "loc.locType %d is no EndpointLocType",
				 desc->loc.locType);
	address->device = desc->loc.device.devPhyId;
	return shim_check_device(desc->loc.device.devPhyId);
}

static int create(const EndpointDesc *desc, EndpointHandle *handle)
{
	struct hcomm_endpoint *endpoint;
	struct hcomm_address address;
	int err = hcomm_check_protocol(desc->protocol) ?: hcomm_address_parse(desc, &address);

	if (err)
		return err;
	endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return shim_no_memory();
	endpoint->address = address;
	endpoint->protocol = desc->protocol;
	pthread_mutex_init(&endpoint->lock, NULL);
	TAILQ_INIT(&endpoint->channels);

	err = hcomm_domain_init(&endpoint->domain, hcomm_address_device(&address));
	err = err ?: hccl_connect_timeout(&endpoint->connect_timeout_ns);
	err = err ?: shim_open() ?: shim_object_publish(endpoint, &endpoint_type);
	if (err)
		release_endpoint(endpoint);
	else
		*handle = endpoint->domain.object.handle;
	return err;
}

HcommResult HcommEndpointCreate(const EndpointDesc *endpoint, EndpointHandle *endpointHandle)
{
	int err = shim_configure() ?: shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint");

	err = err ?: shim_need(endpoint) ?: shim_need(endpointHandle);
	return hcomm_result(err ?: create(endpoint, endpointHandle));
}

HcommResult HcommEndpointDestroy(EndpointHandle endpointHandle)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);

	if (!err && shim_object_retire(endpoint)) {
		hcomm_destroy_endpoint_channels(endpoint);
		hcomm_domain_revoke(&endpoint->domain);
	}
	return hcomm_result(err);
}

HcommResult HcommMemReg(EndpointHandle endpointHandle, const char *memTag, const CommMem *mem,
			HcommMemHandle *memHandle)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);

	err = err ?: shim_need(mem) ?: shim_need(memHandle);
	return hcomm_result(
		err ?: hcomm_memory_register(&endpoint->domain, memTag ?: "", mem, memHandle));
}

HcommResult HcommMemUnreg(EndpointHandle endpointHandle, HcommMemHandle memHandle)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);

	return hcomm_result(err ?: hcomm_memory_unregister(&endpoint->domain, memHandle));
}

HcommResult HcommMemExport(EndpointHandle endpointHandle, HcommMemHandle memHandle, void **memDesc,
			   uint32_t *memDescLen)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	SHIM_AUTO struct hcomm_memory *memory = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);

	err = err ?: shim_need(memDesc) ?: shim_need(memDescLen);
	err = err ?: hcomm_memory_get(&endpoint->domain, memHandle, &memory);
	if (err)
		return hcomm_result(err);
	*memDesc = &memory->ticket;
	*memDescLen = sizeof(memory->ticket);
	return HCCL_SUCCESS;
}

HcommResult HcommMemImport(EndpointHandle endpointHandle, const void *memDesc, uint32_t descLen,
			   CommMem *outMem)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);
	struct hcomm_window *window = NULL;
	struct hcomm_ticket ticket;

	err = err ?: shim_need(memDesc) ?: shim_need(outMem);
	err = err ?: hcomm_ticket_parse(memDesc, descLen, &ticket);
	err = err ?: hcomm_window_open(&endpoint->domain, &ticket, &window);
	if (!err)
		*outMem = window->range;
	return hcomm_result(err);
}

HcommResult HcommMemUnimport(EndpointHandle endpointHandle, const void *memDesc, uint32_t descLen)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);
	struct hcomm_ticket ticket;

	err = err ?: shim_need(memDesc) ?: hcomm_ticket_parse(memDesc, descLen, &ticket);
	return hcomm_result(err ?: hcomm_window_close(&endpoint->domain, &ticket));
}
