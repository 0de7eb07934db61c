// SPDX-License-Identifier: MIT
/* Makes and destroys endpoints. An endpoint's address is only a name, and no socket is opened. */
#include "core/base/settings.h"
#include "core/device/open.h"
#include "hcomm/endpoint.h"

static const struct shim_object_type endpoint_type = { "endpoint", hcomm_domain_release };

int hcomm_endpoint_get(EndpointHandle handle, struct hcomm_domain **domain)
{
	if (shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint"))
		return -EOPNOTSUPP;
	*domain = shim_object_get(handle, &endpoint_type);
	if (*domain)
		return 0;
	return handle ? -EINVAL : shim_fail(-SHIM_ENULL, "the endpoint handle is NULL");
}

int hcomm_parse_address(const EndpointDesc *desc, struct hcomm_address *address)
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
	*address = (struct hcomm_address){ .type = type, .device = HCOMM_ON_HOST };
	memcpy(address->bytes, desc->commAddr.raws, lengths[type]);
	if (desc->loc.locType == ENDPOINT_LOC_TYPE_HOST)
		return 0;
	if (desc->loc.locType != ENDPOINT_LOC_TYPE_DEVICE)
		return shim_fail(-EINVAL, "loc.locType %d is no EndpointLocType",
				 desc->loc.locType);
	address->device = desc->loc.device.devPhyId;
	return shim_check_device(desc->loc.device.devPhyId);
}

static int create_endpoint(const EndpointDesc *desc, EndpointHandle *handle)
{
	struct hcomm_endpoint *endpoint;
	struct hcomm_address address;
	int err = hcomm_check_protocol(desc->protocol) ?: hcomm_parse_address(desc, &address);

	if (err)
		return err;
	endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return shim_no_memory();
	endpoint->address = address;
	endpoint->protocol = desc->protocol;
	err = hcomm_domain_init(&endpoint->domain, hcomm_address_device(&address));
	if (!err)
		err = hccl_connect_timeout(&endpoint->connect_timeout_ns) ?: shim_open();
	return shim_object_finish(endpoint, &endpoint_type, err, handle);
}

HcommResult HcommEndpointCreate(const EndpointDesc *endpoint, EndpointHandle *endpointHandle)
{
	int err = shim_configure() ?: shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint");

	err = err ?: hcomm_need_both(endpoint, endpointHandle);
	return hcomm_result(err ?: create_endpoint(endpoint, endpointHandle));
}

HcommResult HcommEndpointDestroy(EndpointHandle endpointHandle)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &domain);

	if (!err && shim_object_retire(domain)) {
		hcomm_destroy_channels(domain, &(uint64_t){ 0 });
		hcomm_domain_revoke(domain);
	}
	return hcomm_result(err);
}
