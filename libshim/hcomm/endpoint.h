/* SPDX-License-Identifier: MIT */
/* An endpoint, which is a domain that has an address in place of a communicator. */
#ifndef SHIM_HCOMM_ENDPOINT_H
#define SHIM_HCOMM_ENDPOINT_H

#include "hcomm/private.h"

#define HCOMM_ON_HOST UINT8_MAX

/* These parts of an EndpointDesc tell endpoints apart. The rest is often left as all ones. */
struct hcomm_address {
	uint8_t type; /* a CommAddrType */
	uint8_t device; /* or HCOMM_ON_HOST */
	uint8_t bytes[16];
};

struct hcomm_endpoint {
	struct hcomm_domain domain;
	struct hcomm_address address;
	CommProtocol protocol;
	uint64_t connect_timeout_ns;
};

/* Returns the device of an address, or FERRY_DEVICE_HOST. */
static inline uint32_t hcomm_address_device(const struct hcomm_address *address)
{
	return address->device == HCOMM_ON_HOST ? FERRY_DEVICE_HOST : address->device;
}

/* Reads the address in a descriptor. Fails with -EINVAL, or as shim_check_device() does. */
int hcomm_parse_address(const EndpointDesc *desc, struct hcomm_address *address);

#endif
