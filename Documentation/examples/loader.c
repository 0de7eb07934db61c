// SPDX-License-Identifier: MIT
/* Wrong on purpose: it takes event i for request i, and every event for a success. */
#include "demo.h"

int main(void)
{
	hipFileIOEvents_t events[4];
	unsigned int count = 4;

	hipFileBatchIOGetStatus(submit_four_reads(), 4, &count, events, NULL);
	for (long i = 0; i < 4; i++) {
		if (events[i].cookie != (void *)i)
			printf("event %ld is request %ld's\n", i, (long)events[i].cookie);
		if (memcmp(blocks[i], expected[i], sizeof(expected[i])))
			printf("block %ld was not loaded\n", i);
	}
}
