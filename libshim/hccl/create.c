// SPDX-License-Identifier: MIT
/* The ways to make a communicator, and the one place that knows which rank is where. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "acl/runtime.h"
#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/device/open.h"
#include "hccl/private.h"

#define ROOT_INFO_PREFIX "ferry1:"
#define ROOT_INFO_LENGTH (sizeof(ROOT_INFO_PREFIX) - 1 + 32)
#define NOT_A_MEMBER 0xffffffffU
#define MAX_NAMED_RANKS 16

/* What differs between the ways. */
struct recipe {
	struct hccl_identity identity;
	char name[COMM_NAME_MAX_LENGTH]; /* unless the config has one */
	uint32_t size;
	uint32_t rank;
	uint32_t device;
	const HcclCommConfig *config;
};

enum ferry_link hccl_link_between(const struct hccl_comm *comm, uint32_t device, uint32_t peer)
{
	enum ferry_link link = shim_link_between(device, peer);
	bool between_modules = shim_product()->module_devices && link == FERRY_LINK_PCIE;

	return between_modules && comm->use_roce ? FERRY_LINK_ROCE : link;
}

/* Until a peer has joined, all that is known is whether a rank table puts it on another server. */
static void place_peer(struct hccl_comm *comm, uint32_t rank, uint32_t device)
{
	struct hccl_peer *peer = &comm->peers[rank];

	peer->device = device;
	if (peer->link != FERRY_LINK_ROCE)
		peer->link = hccl_link_between(comm, comm->device, device);
	if (peer->link != FERRY_LINK_ROCE)
		peer->unreachable = !shim_has_direct_path(comm->device, device);
}

static HcclResult check_recipe(const struct recipe *recipe)
{
	int err = shim_open();

	if (err)
		return hccl_from_errno(err);
	if (recipe->size == 0 || recipe->size > shim_limits()->out_max_ranks)
		return shim_fail(HCCL_E_PARA, "a communicator has 1 to %u ranks, not %u",
				 shim_limits()->out_max_ranks, recipe->size);
	if (recipe->rank >= recipe->size)
		return shim_fail(HCCL_E_PARA, "there is no rank %u among %u ranks", recipe->rank,
				 recipe->size);
	return HCCL_SUCCESS;
}

static HcclResult allocate(const struct recipe *recipe, struct hccl_comm **made)
{
	HcclResult result = check_recipe(recipe);
	struct hccl_comm *comm;

	if (result)
		return result;
	comm = malloc(sizeof(*comm));
	if (!comm)
		return shim_fail(HCCL_E_MEMORY, "out of memory");
	*comm = (struct hccl_comm){
		.rank = recipe->rank,
		.size = recipe->size,
		.device = recipe->device,
		.peers = calloc(recipe->size, sizeof(*comm->peers)),
		.extension_lock = PTHREAD_MUTEX_INITIALIZER,
		.identity = recipe->identity,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	memcpy(comm->name, recipe->name, sizeof(comm->name));
	result = comm->peers ? hccl_read_settings(comm, recipe->config) :
			       shim_fail(HCCL_E_MEMORY, "out of memory");
	if (result)
		hccl_comm_free(comm);
	else
		*made = comm;
	return result;
}

/* Writes "rank 2" or "ranks 2, 5" for those in @state, and returns how many they are. */
static uint32_t name_ranks(const struct hccl_comm *comm, const struct ferry_rank *ranks,
			   enum ferry_rank_state state, char *text, size_t size)
{
	char list[MAX_NAMED_RANKS * sizeof(", 4294967295")] = "";
	uint32_t count = 0;
	int used = 0;

	for (uint32_t rank = 0; rank < comm->size; rank++) {
		if (ranks[rank].state == state && count++ < MAX_NAMED_RANKS)
			used += sprintf(list + used, "%s%u", used ? ", " : "", rank);
	}
	snprintf(text, size, "rank%s %s%s", count == 1 ? "" : "s", list,
		 count > MAX_NAMED_RANKS ? " and more" : "");
	return count;
}

static HcclResult explain_absence(const struct hccl_comm *comm, const struct ferry_rank *ranks)
{
	char absent[SHIM_MESSAGE_BYTES / 4], gone[SHIM_MESSAGE_BYTES / 4];

	name_ranks(comm, ranks, FERRY_RANK_ABSENT, absent, sizeof(absent));
	if (name_ranks(comm, ranks, FERRY_RANK_DIED, gone, sizeof(gone)))
		return shim_fail(HCCL_E_REMOTE,
				 "EI0006: rank %u: %s had not joined %s when %s died", comm->rank,
				 absent, comm->name, gone);
	if (name_ranks(comm, ranks, FERRY_RANK_LEFT, gone, sizeof(gone)))
		return shim_fail(HCCL_E_TIMEOUT,
				 "EI0006: rank %u: %s had not joined %s when %s gave up",
				 comm->rank, absent, comm->name, gone);
	return shim_fail(HCCL_E_TIMEOUT,
			 "EI0006: rank %u: %s did not join %s within %g s (HCCL_CONNECT_TIMEOUT)",
			 comm->rank, absent, comm->name,
			 (double)comm->connect_timeout_ns / NSEC_PER_SEC);
}

static HcclResult meet_peers(struct hccl_comm *comm)
{
	struct ferry_rank *ranks;
	int err = hccl_comm_wait(comm, shim_now() + comm->connect_timeout_ns, &ranks);
	HcclResult result = hccl_from_errno(err);

	if (err == -ETIME || err == -EPIPE)
		result = explain_absence(comm, ranks);
	for (uint32_t rank = 0; !result && rank < comm->size; rank++) {
		place_peer(comm, rank, ranks[rank].device);
		result = hccl_compare_settings(comm, rank, ranks[rank].note);
	}
	free(ranks);
	return result;
}

HcclResult hccl_comm_connect(HcclComm handle)
{
	struct hccl_comm *comm;
	HcclResult result = hccl_comm_find_any(handle, &comm);

	if (result)
		return result;
	result = meet_peers(comm);
	comm->complete = !result;
	__atomic_store_n(&comm->ready, !result, __ATOMIC_RELEASE);
	hccl_comm_put(comm);
	if (result)
		hccl_comm_destroy(handle);
	return result;
}

/* Joins at once. In a group the wait is put off, so that one thread can be several ranks. */
static HcclResult create(const struct recipe *recipe, const uint32_t *servers, HcclComm *made)
{
	struct hccl_comm *comm;
	HcclComm handle;
	HcclResult result = allocate(recipe, &comm);

	if (result)
		return result;
	for (uint32_t rank = 0; servers && rank < comm->size; rank++) {
		comm->peers[rank].server = servers[rank];
		if (servers[rank] != servers[comm->rank])
			comm->peers[rank].link = FERRY_LINK_ROCE;
	}
	result = hccl_comm_publish(comm);
	if (result)
		return result;
	handle = comm->object.handle;
	if (!hccl_in_group())
		result = hccl_comm_connect(handle);
	else if ((result = hccl_hold_connect(handle)))
		hccl_comm_destroy(handle);
	if (!result)
		*made = handle;
	return result;
}

/* Root info is a short text. The rest of its bytes are zero, and free for later use. */
static HcclResult make_root_info(HcclRootInfo *info)
{
	uint64_t random[2];
	int err = shim_open();

	if (err)
		return hccl_from_errno(err);
	if (getentropy(random, sizeof(random)) != 0)
		return shim_fail(HCCL_E_SYSCALL, "getentropy: %m");
	memset(info, 0, sizeof(*info));
	sprintf(info->internal, ROOT_INFO_PREFIX "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
	return HCCL_SUCCESS;
}

static HcclResult read_root_info(const HcclRootInfo *info, struct recipe *recipe)
{
	const size_t prefix = strlen(ROOT_INFO_PREFIX);

	_Static_assert(ROOT_INFO_LENGTH < sizeof(recipe->identity.origin), "the text must fit");
	if (strncmp(info->internal, ROOT_INFO_PREFIX, prefix) != 0 ||
	    strnlen(info->internal, sizeof(*info)) != ROOT_INFO_LENGTH)
		return shim_fail(HCCL_E_PARA, "rootInfo does not hold what HcclGetRootInfo wrote");
	memcpy(recipe->identity.origin, info->internal, ROOT_INFO_LENGTH);
	sprintf(recipe->name, "hccl_%.12s", info->internal + prefix);
	return HCCL_SUCCESS;
}

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo)
{
	return hccl_finish(__func__, hccl_need(rootInfo, "rootInfo") ?: make_root_info(rootInfo));
}

static HcclResult init_root_info(const char *call, struct recipe *recipe, const HcclRootInfo *info,
				 HcclComm *comm)
{
	if (hccl_need(info, "rootInfo") || hccl_need(comm, "comm"))
		return hccl_report(call, HCCL_E_PTR);
	if (acl_result_as(call, acl_current_device(&recipe->device)))
		return HCCL_E_RUNTIME;
	return hccl_finish(call, read_root_info(info, recipe) ?: create(recipe, NULL, comm));
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
				HcclComm *comm)
{
	struct recipe recipe = { .size = nRanks, .rank = rank };

	return init_root_info(__func__, &recipe, rootInfo, comm);
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
				      const HcclCommConfig *config, HcclComm *comm)
{
	struct recipe recipe = { .size = nRanks, .rank = rank, .config = config };

	if (hccl_need(config, "config"))
		return hccl_report(__func__, HCCL_E_PTR);
	return init_root_info(__func__, &recipe, rootInfo, comm);
}

/* Ranks find each other by what the table says, and by the name that a config gives. */
static HcclResult init_cluster(const char *call, const char *path, uint32_t rank,
			       const HcclCommConfig *config, HcclComm *comm)
{
	struct recipe recipe = { .name = "hccl_world_group", .rank = rank, .config = config };
	struct hccl_rank_table table;
	struct hccl_comm named = { 0 };
	HcclResult result;

	if (hccl_need(path, "clusterInfo") || hccl_need(comm, "comm"))
		return hccl_report(call, HCCL_E_PTR);
	if (acl_result_as(call, acl_current_device(&recipe.device)))
		return HCCL_E_RUNTIME;
	result = hccl_read_settings(&named, config) ?: hccl_read_rank_table(path, &table);
	if (result)
		return hccl_report(call, result);
	recipe.size = table.size;
	sprintf(recipe.identity.origin, "table:%016" PRIx64,
		shim_hash(table.digest, named.name, strlen(named.name)));
	if (rank < table.size)
		result = create(&recipe, table.servers, comm);
	else
		result = shim_fail(HCCL_E_PARA, "EI0014: %s: no rank_id is %u; they end at %u",
				   path, rank, table.size - 1);
	free(table.servers);
	return hccl_finish(call, result);
}

HcclResult HcclCommInitClusterInfo(const char *clusterInfo, uint32_t rank, HcclComm *comm)
{
	return init_cluster(__func__, clusterInfo, rank, NULL, comm);
}

HcclResult HcclCommInitClusterInfoConfig(const char *clusterInfo, uint32_t rank,
					 HcclCommConfig *config, HcclComm *comm)
{
	if (hccl_need(config, "config"))
		return hccl_report(__func__, HCCL_E_PTR);
	return init_cluster(__func__, clusterInfo, rank, config, comm);
}

static HcclResult create_local_rank(const struct recipe *recipe, const uint32_t *devices,
				    HcclComm *made)
{
	struct hccl_comm *comm;
	HcclResult result = allocate(recipe, &comm);

	if (result)
		return result;
	for (uint32_t rank = 0; rank < comm->size; rank++)
		place_peer(comm, rank, devices[rank]);
	comm->ready = true;
	comm->complete = true;
	result = hccl_comm_publish(comm);
	if (!result)
		*made = comm->object.handle;
	return result;
}

static HcclResult create_all(uint32_t count, const uint32_t *devices, HcclComm *comms)
{
	struct recipe recipe = { .size = count };
	HcclRootInfo info;
	HcclResult result = make_root_info(&info) ?: read_root_info(&info, &recipe);

	while (!result && recipe.rank < count) {
		recipe.device = devices[recipe.rank];
		result = create_local_rank(&recipe, devices, &comms[recipe.rank]);
		if (!result)
			recipe.rank++;
	}
	while (result && recipe.rank > 0)
		hccl_comm_destroy(comms[--recipe.rank]);
	return result;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
	uint32_t physical[FERRY_MAX_DEVICES];
	bool taken[FERRY_MAX_DEVICES] = { false };

	if (ndev == 0 || ndev > FERRY_MAX_DEVICES)
		return hccl_report(__func__, shim_fail(HCCL_E_PARA, "ndev is %u, not 1 to %u", ndev,
						       FERRY_MAX_DEVICES));
	if (hccl_need(devices, "devices") || hccl_need(comms, "comms"))
		return hccl_report(__func__, HCCL_E_PTR);
	for (uint32_t i = 0; i < ndev; i++) {
		if (acl_result(acl_physical_device(devices[i], &physical[i])))
			return HCCL_E_PARA;
		if (taken[physical[i]])
			return hccl_report(__func__,
					   shim_fail(HCCL_E_PARA, "device %d is listed twice",
						     devices[i]));
		taken[physical[i]] = true;
	}
	return hccl_finish(__func__, create_all(ndev, physical, comms));
}

static HcclResult check_members(const struct hccl_comm *parent, const struct recipe *recipe,
				const uint32_t *members)
{
	HcclResult result = check_recipe(recipe);

	if (result)
		return result;
	if (parent->parent)
		return shim_fail(HCCL_E_NOT_SUPPORT, "%s is a sub-communicator and cannot be split",
				 parent->name);
	for (uint32_t i = 0; i < recipe->size; i++) {
		if (hccl_check_rank(parent, members[i], "member"))
			return shim_fail(HCCL_E_PARA, "rankIds[%u]: %s", i, shim_cause());
		for (uint32_t earlier = 0; earlier < i; earlier++) {
			if (members[earlier] == members[i])
				return shim_fail(HCCL_E_PARA, "rankIds lists rank %u twice",
						 members[i]);
		}
	}
	if (members[recipe->rank] != parent->rank)
		return shim_fail(HCCL_E_PARA, "rankIds[%u] is rank %u, but the caller is rank %u",
				 recipe->rank, members[recipe->rank], parent->rank);
	return HCCL_SUCCESS;
}

/*
 * A fast rank may destroy a sub-communicator and make it again before a slow one has made the
 * first. Counting keeps them apart. Returns the record of the count, or NULL.
 */
static struct hccl_identity *find_child(struct hccl_comm *parent, uint64_t id, uint64_t members)
{
	struct hccl_identity *child;

	for (size_t i = 0; i < parent->child_count; i++) {
		if (parent->children[i].sub_id == id && parent->children[i].sub_members == members)
			return &parent->children[i];
	}
	child = reallocarray(parent->children, parent->child_count + 1, sizeof(*child));
	if (!child)
		return NULL;
	parent->children = child;
	child += parent->child_count++;
	*child = parent->identity;
	child->sub_id = id;
	child->sub_members = members;
	return child;
}

static HcclResult create_child(struct hccl_comm *parent, struct recipe *recipe,
			       const uint32_t *members, uint64_t id, HcclComm *made)
{
	SHIM_LOCKED(&parent->lock);
	struct hccl_identity *child = find_child(
		parent, id, shim_hash(SHIM_HASH_START, members, recipe->size * sizeof(*members)));
	struct hccl_comm *comm;
	HcclResult result;

	if (!child)
		return shim_fail(HCCL_E_MEMORY, "out of memory");
	recipe->identity = *child;
	recipe->device = parent->device;
	sprintf(recipe->name, "%.100s_sub_%" PRIu64, parent->name, id);
	result = allocate(recipe, &comm);
	if (result)
		return result;
	for (uint32_t rank = 0; rank < comm->size; rank++)
		comm->peers[rank] = parent->peers[members[rank]];
	comm->parent = parent->object.handle;
	comm->ready = true;
	result = hccl_comm_publish(comm);
	if (result)
		return result;
	child->sub_generation++;
	*made = comm->object.handle;
	return HCCL_SUCCESS;
}

HcclResult HcclCreateSubCommConfig(HcclComm *comm, uint32_t rankNum, uint32_t *rankIds,
				   uint64_t subCommId, uint32_t subCommRankId,
				   HcclCommConfig *config, HcclComm *subComm)
{
	struct recipe recipe = { .size = rankNum, .rank = subCommRankId, .config = config };
	HCCL_AUTO struct hccl_comm *parent = NULL;
	HcclResult result;

	if (!rankIds && subCommId == NOT_A_MEMBER)
		return HCCL_SUCCESS;
	if (!rankIds || subCommId == NOT_A_MEMBER)
		return hccl_report(__func__,
				   shim_fail(HCCL_E_PARA, "a rank that is no member passes both a "
							  "NULL rankIds and subCommId 0xFFFFFFFF"));
	if (hccl_need(comm, "comm") || hccl_need(config, "config") || hccl_need(subComm, "subComm"))
		return hccl_report(__func__, HCCL_E_PTR);
	result = hccl_comm_find(*comm, &parent) ?: check_members(parent, &recipe, rankIds);
	if (!result)
		result = create_child(parent, &recipe, rankIds, subCommId, subComm);
	return hccl_finish(__func__, result);
}
