// SPDX-License-Identifier: MIT
/* Wrong on purpose: both ranks send first, so both wait for ever. */
#include "demo.h"

int main(void)
{
	start_two_ranks();
	HcclSend(device, 256, HCCL_DATA_TYPE_FP32, peer, comm, stream);
	HcclRecv(device + 256, 256, HCCL_DATA_TYPE_FP32, peer, comm, stream);
	meet_peer();
	return finish(aclrtSynchronizeStream(stream));
}
