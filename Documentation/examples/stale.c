// SPDX-License-Identifier: MIT
/* Wrong on purpose: it reads the result of a copy without a synchronise. */
#include "demo.h"

int main(void)
{
	float one = 1, *host;

	start(0);
	aclrtMallocHost((void **)&host, 4);
	aclrtMemcpy(device, 4, &one, 4, ACL_MEMCPY_HOST_TO_DEVICE);
	aclrtMemcpyAsync(host, 4, device, 4, ACL_MEMCPY_DEVICE_TO_HOST, stream);
	printf("%g\n", *host);
}
