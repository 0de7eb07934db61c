// SPDX-License-Identifier: MIT
/* Wrong on purpose: one stream copies what another has yet to fill. */
#include "demo.h"

int main(void)
{
	aclrtStream other;

	start(0);
	aclrtCreateStream(&other);
	aclrtMemsetAsync(device, 4096, 0, 4096, stream);
	aclrtMemcpyAsync(device + 1024, 4096, device, 4096, ACL_MEMCPY_DEVICE_TO_DEVICE, other);
	aclrtSynchronizeDevice();
}
