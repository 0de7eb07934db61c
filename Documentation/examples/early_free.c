// SPDX-License-Identifier: MIT
/* Wrong on purpose: it frees memory that queued work uses. */
#include "demo.h"

int main(void)
{
	start(0);
	aclrtMemsetAsync(device, 4096, 0, 4096, stream);
	printf("%d\n", aclrtFree(device));
}
