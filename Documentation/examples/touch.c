// SPDX-License-Identifier: MIT
/* Wrong on purpose: the host writes to device memory. */
#include "demo.h"

int main(void)
{
	start(0);
	device[10] = 1;
	puts("written");
}
