// SPDX-License-Identifier: MIT
/* Wrong on purpose: the receiver lists two messages in the other order than the sender. */
#include "demo.h"

int main(void)
{
	HcclSendRecvItem items[2];
	HcclSendRecvType type;

	start_two_ranks();
	type = rank ? HCCL_RECV : HCCL_SEND;
	items[rank] = (HcclSendRecvItem){ type, device, 1000, HCCL_DATA_TYPE_FP32, peer };
	items[!rank] = (HcclSendRecvItem){ type, device + 1000, 10, HCCL_DATA_TYPE_FP32, peer };
	HcclBatchSendRecv(items, 2, comm, stream);
	return finish(aclrtSynchronizeStream(stream));
}
