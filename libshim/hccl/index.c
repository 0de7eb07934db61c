// SPDX-License-Identifier: MIT
/* Finds this process's communicators by serial and by name, in two tsearch() trees. */
#include <search.h>
#include <string.h>

#include "core/base/fork.h"
#include "hccl/private.h"

/* The index has no references. It keeps the oldest of each name, which leads to its namesakes. */
static SHIM_PER_PROCESS pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *by_serial, *by_name;

static int compare_serials(const void *left, const void *right)
{
	return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(left, right);
}

static struct hccl_comm *oldest_at(char **node)
{
	return node ? container_of(*node, struct hccl_comm, name) : NULL;
}

int hccl_index_add(struct hccl_comm *comm)
{
	SHIM_LOCKED(&index_lock);
	struct hccl_comm *last;

	if (!tsearch(&comm->serial, &by_serial, compare_serials))
		return shim_no_memory();
	last = oldest_at(tsearch(comm->name, &by_name, compare_names));
	if (!last) {
		tdelete(&comm->serial, &by_serial, compare_serials);
		return shim_no_memory();
	}
	while (last->namesake)
		last = last->namesake;
	if (last != comm)
		last->namesake = comm;
	return 0;
}

void hccl_index_remove(struct hccl_comm *comm)
{
	SHIM_LOCKED(&index_lock);
	char **node = tfind(comm->name, &by_name, compare_names);

	tdelete(&comm->serial, &by_serial, compare_serials);
	for (struct hccl_comm *older = oldest_at(node); older; older = older->namesake) {
		if (older->namesake == comm) {
			older->namesake = comm->namesake;
			return;
		}
	}
	if (node && comm->namesake)
		*node = comm->namesake->name;
	else
		tdelete(comm->name, &by_name, compare_names);
}

struct hccl_comm *hccl_comm_of_serial(uint32_t serial)
{
	SHIM_LOCKED(&index_lock);
	uint32_t **node = tfind(&serial, &by_serial, compare_serials);

	return node ? shim_object_ref(container_of(*node, struct hccl_comm, serial)) : NULL;
}

struct hccl_comm *hccl_comm_of_name(const char *name,
				    bool (*matches)(const struct hccl_comm *comm, const void *key),
				    const void *key)
{
	SHIM_LOCKED(&index_lock);
	struct hccl_comm *comm = oldest_at(tfind(name, &by_name, compare_names));

	while (comm && matches && !matches(comm, key))
		comm = comm->namesake;
	return comm ? shim_object_ref(comm) : NULL;
}
