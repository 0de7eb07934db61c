/* SPDX-License-Identifier: MIT */
/* The names of held batches, and their statistics. */
#ifndef SHIM_CORE_TAGS_H
#define SHIM_CORE_TAGS_H

#include <sys/queue.h>
#include <ferry/tags.h>

#include "core/base/util.h"

struct hcomm_tag {
	const char *name;
	uint32_t number; /* the extra bits of a cookie; never zero */
	/* Private. */
	uint32_t users;
	struct ferry_tag_stats stats;
	TAILQ_ENTRY(hcomm_tag) idle;
};

/* Finds or makes a tag, which is not forgotten until it is put. NULL: out of memory. */
struct hcomm_tag *hcomm_tag_get(const char *name);
void hcomm_tag_put(struct hcomm_tag *tag, const struct ferry_tag_stats *done);

/* The name in a cookie's extra bits, valid until the thread's next call; NULL if there is none. */
const char *hcomm_tag_of_cookie(uint64_t cookie);

#endif
