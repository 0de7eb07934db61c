/* SPDX-License-Identifier: MIT */
/* The direction of a copy, as the program states it and as its addresses show it. */
#ifndef SHIM_CORE_MEMORY_DIRECTION_H
#define SHIM_CORE_MEMORY_DIRECTION_H

enum shim_place {
	SHIM_ON_HOST,
	SHIM_ON_DEVICE,
	SHIM_ON_EITHER,
};

struct shim_direction {
	enum shim_place to;
	enum shim_place from;
};

/* ACL and HIP number their first four kinds alike. The later ones leave the direction open. */
static inline struct shim_direction shim_direction_of_kind(unsigned int kind)
{
	if (kind > 3)
		return (struct shim_direction){ SHIM_ON_EITHER, SHIM_ON_EITHER };
	return (struct shim_direction){ kind & 1 ? SHIM_ON_DEVICE : SHIM_ON_HOST,
					kind & 2 ? SHIM_ON_DEVICE : SHIM_ON_HOST };
}

/* Warns if the two contradict each other. Under FERRY_STRICT it fails with -EINVAL instead. */
int shim_check_direction(struct shim_direction said, struct shim_direction found);

#endif
