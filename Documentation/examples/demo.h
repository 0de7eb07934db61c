/* SPDX-License-Identifier: MIT */
/* The set-up that the programs of Documentation/debugging.rst share. It checks no errors. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <hccl/hccl.h>
#include <hip/hip_runtime_api.h>
#include <hipfile.h>

aclrtStream stream;
float *device;
HcclComm comm;
uint32_t rank, peer;
int sockets[2];
char expected[4][4096], (*blocks)[4096];

void start(uint32_t id)
{
	aclrtSetDevice(id);
	aclrtCreateStream(&stream);
	aclrtMalloc((void **)&device, 8192, ACL_MEM_MALLOC_NORMAL_ONLY);
}

void start_two_ranks(void)
{
	HcclRootInfo root;

	HcclGetRootInfo(&root);
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	rank = fork() == 0;
	peer = !rank;
	start(rank);
	HcclCommInitRootInfo(2, &root, rank, &comm);
}

void meet_peer(void)
{
	char byte = 0;

	send(sockets[rank], &byte, 1, 0);
	recv(sockets[rank], &byte, 1, 0);
}

int finish(aclError error)
{
	wait(NULL);
	return error != ACL_SUCCESS;
}

hipFileBatchHandle_t submit_four_reads(void)
{
	char path[] = "/tmp/demo-XXXXXX";
	hipFileDescr_t file = { hipFileHandleTypeOpaqueFD, { mkstemp(path) }, NULL };
	hipFileIOParams_t requests[4];
	hipFileBatchHandle_t batch;
	hipFileHandle_t handle;

	unlink(path);
	memset(expected, 'x', sizeof(expected));
	if (write(file.handle.fd, expected, sizeof(expected)) < 0)
		perror("write");
	hipMalloc((void **)&blocks, sizeof(expected));
	hipFileHandleRegister(&handle, &file);
	for (long i = 0; i < 4; i++)
		requests[i] = (hipFileIOParams_t){ hipFileBatch,
						   { { blocks, i * 4096, i * 4096, 4096 } },
						   handle,
						   hipFileBatchRead,
						   (void *)i };
	hipFileBatchIOSetUp(&batch, 4);
	hipFileBatchIOSubmit(batch, 4, requests, 0);
	return batch;
}
