// SPDX-License-Identifier: MIT
/* Makes communicators: from root info, from a rank table, for local devices, or from a parent. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/device/open.h"
#include "hccl/private.h"

#define NOT_A_MEMBER 0xffffffffU

/* What a communicator is made from. */
struct recipe {
	struct hccl_identity identity;
	char name[COMM_NAME_MAX_LENGTH]; /* A name in the config replaces it. */
	uint32_t size;
	uint32_t rank;
	uint32_t device;
	const HcclCommConfig *config;
	/* Just one of these four is set. With either of the last two, nobody is waited for. */
	const struct hccl_root_info *root_info;
	const struct hccl_rank_table *table;
	const uint32_t *devices; /* each rank's device, where this process makes all ranks */
	const uint32_t *members; /* each rank's number in @parent */
	struct hccl_comm *parent;
};

static int check_recipe(const struct recipe *recipe)
{
	int err = shim_open();

	if (err)
		return err;
	if (recipe->size == 0 || recipe->size > shim_limits()->out_max_ranks)
		return shim_fail(-EINVAL, "a communicator has 1 to %u ranks, not %u",
				 shim_limits()->out_max_ranks, recipe->size);
	if (recipe->rank >= recipe->size)
		return shim_fail(-EINVAL, "there is no rank %u among %u ranks", recipe->rank,
				 recipe->size);
	return 0;
}

static void place_peers(struct shim_group *group, const struct recipe *recipe)
{
	if (recipe->table)
		shim_place_servers(group, recipe->table->servers);
	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (recipe->devices)
			shim_place_peer(group, rank, recipe->devices[rank]);
		else if (recipe->parent)
			group->peers[rank] = recipe->parent->peers[recipe->members[rank]];
	}
}

static int reach_other_hosts(struct hccl_comm *comm, const struct recipe *recipe)
{
	if (recipe->root_info)
		return hccl_invite_by_root_info(&comm->group, recipe->root_info);
	if (recipe->table)
		return hccl_invite_by_table(&comm->group, recipe->table, comm->identity.origin);
	if (!recipe->parent)
		return 0;
	return shim_group_inherit_hosts(&comm->group, &recipe->parent->group, recipe->members,
					shim_hash(SHIM_HASH_START, &comm->identity,
						  sizeof(comm->identity)));
}

/* Makes a communicator that has joined its group. It does not wait for the other ranks. */
static int make(const struct recipe *recipe, HcclComm *made)
{
	struct hccl_comm *comm;
	int err = check_recipe(recipe);

	if (err)
		return err;
	comm = calloc(1, sizeof(*comm) + recipe->size * sizeof(*comm->peers));
	if (!comm)
		return shim_no_memory();
	*comm = (struct hccl_comm){
		.group = { .rank = recipe->rank,
			   .size = recipe->size,
			   .device = recipe->device,
			   .name = comm->name,
			   .job_scoped = recipe->table ||
					 (recipe->parent && recipe->parent->group.job_scoped),
			   .peers = comm->peers },
		.extension_lock = PTHREAD_MUTEX_INITIALIZER,
		.identity = recipe->identity,
		.parent = recipe->parent ? recipe->parent->object.handle : NULL,
		.collectives.lock = PTHREAD_MUTEX_INITIALIZER,
		.ready = recipe->devices || recipe->parent,
		.complete = recipe->devices,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	memcpy(comm->name, recipe->name, sizeof(comm->name));
	err = hccl_read_settings(comm, recipe->config);
	if (err) {
		free(comm);
		return err;
	}
	place_peers(&comm->group, recipe);
	err = hccl_comm_publish(comm);
	if (err)
		return err;
	err = reach_other_hosts(comm, recipe);
	if (err)
		hccl_comm_destroy(comm->object.handle);
	else
		*made = shim_object_give(comm);
	return err;
}

static int explain_absence(const struct hccl_comm *comm, const struct ferry_rank *ranks)
{
	char absent[SHIM_MESSAGE_BYTES / 4], gone[SHIM_MESSAGE_BYTES / 4];

	shim_group_name_ranks(&comm->group, ranks, FERRY_RANK_ABSENT, absent, sizeof(absent));
	if (shim_group_name_ranks(&comm->group, ranks, FERRY_RANK_DIED, gone, sizeof(gone)))
		return shim_fail(HCCL_ERROR(HCCL_E_REMOTE),
				 "EI0006: rank %u: %s had not joined %s when %s died",
				 comm->group.rank, absent, comm->name, gone);
	if (shim_group_name_ranks(&comm->group, ranks, FERRY_RANK_LEFT, gone, sizeof(gone)))
		return shim_fail(HCCL_ERROR(HCCL_E_TIMEOUT),
				 "EI0006: rank %u: %s had not joined %s when %s gave up",
				 comm->group.rank, absent, comm->name, gone);
	return shim_fail(HCCL_ERROR(HCCL_E_TIMEOUT),
			 "EI0006: rank %u: %s did not join %s within %g s (HCCL_CONNECT_TIMEOUT)",
			 comm->group.rank, absent, comm->name,
			 (double)comm->connect_timeout_ns / NSEC_PER_SEC);
}

/* Every rank looks at every server, so that under FERRY_STRICT all ranks fail alike. */
static int check_devices_differ(const struct hccl_comm *comm)
{
	const struct shim_peer *peers = comm->peers;
	struct {
		uint32_t ranks;
		uint64_t devices;
	} *servers = calloc(comm->group.size, sizeof(*servers));
	uint32_t first = 0, second;

	if (!servers)
		return shim_no_memory();
	for (uint32_t rank = 0; rank < comm->group.size; rank++)
		servers[peers[rank].server].ranks++;
	for (second = 0; second < comm->group.size; second++) {
		typeof(servers) server = &servers[peers[second].server];
		uint64_t device = 1ULL << peers[second].device;

		if (server->devices & device && server->ranks <= shim_device_count())
			break;
		server->devices |= device;
	}
	free(servers);
	if (second == comm->group.size)
		return 0;
	while (peers[first].server != peers[second].server ||
	       peers[first].device != peers[second].device)
		first++;
	return shim_warn(
		"ranks %u and %u of %s are both on device %u, and a card needs one for each; call aclrtSetDevice with the local rank",
		first, second, comm->name, peers[first].device);
}

/* Waits for the other ranks, and makes the communicator ready. It is destroyed if that fails. */
static int connect_comm(HcclComm handle)
{
	struct ferry_rank *ranks;
	struct hccl_comm *comm;
	int err = hccl_comm_get_any(handle, &comm);

	if (err)
		return err;
	err = shim_group_wait(&comm->group, shim_now() + comm->connect_timeout_ns, &ranks);
	if (err == -ETIME || err == -EPIPE) {
		err = explain_absence(comm, ranks);
		shim_group_add_advice(&comm->group);
	}
	err = err ?: shim_group_settle(&comm->group);
	for (uint32_t rank = 0; !err && rank < comm->group.size; rank++) {
		/* Without a rank table, each host is a server. */
		if (!comm->group.job_scoped)
			comm->peers[rank].server = comm->peers[rank].host;
		shim_place_peer(&comm->group, rank, ranks[rank].device);
		err = hccl_compare_settings(comm, rank, ranks[rank].note);
	}
	free(ranks);
	err = err ?: check_devices_differ(comm);
	comm->complete = !err;
	__atomic_store_n(&comm->ready, !err, __ATOMIC_RELEASE);
	hccl_comm_put(comm);
	if (err)
		hccl_comm_destroy(handle);
	return err;
}

/* After HcclGroupStart() the wait is deferred, so that one thread can be several ranks. */
static int make_and_connect(const struct recipe *recipe, HcclComm *made)
{
	HcclComm handle;
	int err = make(recipe, &handle);

	if (err)
		return err;
	if (!hccl_in_group())
		err = connect_comm(handle);
	else if ((err = hccl_defer_action(connect_comm, handle)))
		hccl_comm_destroy(handle);
	if (!err)
		*made = handle;
	return err;
}

static void use_token(struct recipe *recipe, const struct hccl_root_info *info)
{
	memcpy(recipe->identity.origin, info->token, sizeof(info->token));
	hccl_name_after_token(info, recipe->name);
}

static int init_root_info(uint32_t size, const HcclRootInfo *rootInfo, uint32_t rank,
			  const HcclCommConfig *config, HcclComm *comm)
{
	struct hccl_root_info info;
	struct recipe recipe = { .size = size, .rank = rank, .config = config, .root_info = &info };
	int err = shim_need(rootInfo) ?: shim_need(comm);

	err = err ?: hccl_current_device(&recipe.device);
	err = err ?: hccl_read_root_info(rootInfo, &info);
	if (err)
		return err;
	use_token(&recipe, &info);
	return make_and_connect(&recipe, comm);
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
				HcclComm *comm)
{
	return hccl_result(init_root_info(nRanks, rootInfo, rank, NULL, comm));
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo *rootInfo, uint32_t rank,
				      const HcclCommConfig *config, HcclComm *comm)
{
	int err = shim_need(config) ?: init_root_info(nRanks, rootInfo, rank, config, comm);

	return hccl_result(err);
}

/* Ranks find each other by what the table says, and by the name that a config gives. */
static int init_cluster(const char *path, uint32_t rank, const HcclCommConfig *config,
			HcclComm *comm)
{
	struct recipe recipe = { .name = "hccl_world_group", .rank = rank, .config = config };
	struct hccl_rank_table table;
	struct hccl_comm named = { 0 };
	int err = shim_need_as(path, "clusterInfo") ?: shim_need(comm);

	err = err ?: hccl_current_device(&recipe.device);
	err = err ?: hccl_read_settings(&named, config);
	err = err ?: hccl_read_rank_table(path, rank, recipe.device, &table);
	if (err)
		return err;
	recipe.size = table.size;
	recipe.table = &table;
	sprintf(recipe.identity.origin, "table:%016" PRIx64,
		shim_hash(table.digest, named.name, strlen(named.name)));
	if (rank < table.size)
		err = make_and_connect(&recipe, comm);
	else
		err = shim_fail(-EINVAL, "EI0014: %s: no rank_id is %u; they end at %u", path, rank,
				table.size - 1);
	hccl_free_rank_table(&table);
	return err;
}

HcclResult HcclCommInitClusterInfo(const char *clusterInfo, uint32_t rank, HcclComm *comm)
{
	return hccl_result(init_cluster(clusterInfo, rank, NULL, comm));
}

HcclResult HcclCommInitClusterInfoConfig(const char *clusterInfo, uint32_t rank,
					 HcclCommConfig *config, HcclComm *comm)
{
	return hccl_result(shim_need(config) ?: init_cluster(clusterInfo, rank, config, comm));
}

static int make_all(uint32_t count, const uint32_t *devices, HcclComm *comms)
{
	struct recipe recipe = { .size = count, .devices = devices };
	struct hccl_root_info info;
	int err = hccl_make_token(&info);

	if (!err)
		use_token(&recipe, &info);
	while (!err && recipe.rank < count) {
		recipe.device = devices[recipe.rank];
		err = make(&recipe, &comms[recipe.rank]);
		if (!err)
			recipe.rank++;
	}
	while (err && recipe.rank > 0)
		hccl_comm_destroy(comms[--recipe.rank]);
	return err;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
	uint32_t physical[FERRY_MAX_DEVICES];
	bool taken[FERRY_MAX_DEVICES] = { false };

	if (ndev == 0 || ndev > FERRY_MAX_DEVICES)
		return hccl_fail(-EINVAL, "ndev is %u, not 1 to %u", ndev, FERRY_MAX_DEVICES);
	if (shim_need(devices) || shim_need(comms))
		return hccl_result(-SHIM_ENULL);
	for (uint32_t i = 0; i < ndev; i++) {
		/* A bad id also becomes the last ACL error. */
		if (acl_result(acl_physical_device(devices[i], &physical[i])))
			return HCCL_E_PARA;
		if (taken[physical[i]])
			return hccl_fail(-EINVAL, "device %d is listed twice", devices[i]);
		taken[physical[i]] = true;
	}
	return hccl_result(make_all(ndev, physical, comms));
}

static int check_members(const struct hccl_comm *parent, const struct recipe *recipe)
{
	const uint32_t *members = recipe->members;
	int err = check_recipe(recipe);

	if (err)
		return err;
	if (parent->parent)
		return shim_fail(-EOPNOTSUPP, "%s is a sub-communicator and cannot be split",
				 parent->name);
	for (uint32_t i = 0; i < recipe->size; i++) {
		if (hccl_check_rank(parent, members[i], "member"))
			return shim_fail(-EINVAL, "rankIds[%u]: %s", i, shim_cause());
		for (uint32_t earlier = 0; earlier < i; earlier++) {
			if (members[earlier] == members[i])
				return shim_fail(-EINVAL, "rankIds lists rank %u twice",
						 members[i]);
		}
	}
	if (members[recipe->rank] != parent->group.rank)
		return shim_fail(-EINVAL, "rankIds[%u] is rank %u, but the caller is rank %u",
				 recipe->rank, members[recipe->rank], parent->group.rank);
	return 0;
}

/*
 * A fast rank may destroy a sub-communicator and make it again before a slow one has made the
 * first. Counting the generations keeps them apart. Returns the next identity, or NULL with a
 * cause.
 */
static struct hccl_identity *find_child(struct hccl_comm *parent, uint64_t id, uint64_t members)
{
	struct hccl_identity *child;

	for (size_t i = 0; i < parent->children.count; i++) {
		child = &parent->children.at[i];
		if (child->sub_id == id && child->sub_members == members)
			return child;
	}
	child = shim_array_add(&parent->children);
	if (!child)
		return NULL;
	*child = parent->identity;
	child->sub_id = id;
	child->sub_members = members;
	return child;
}

static int make_child(struct hccl_comm *parent, struct recipe *recipe, uint64_t id, HcclComm *made)
{
	SHIM_LOCKED(&parent->lock);
	uint64_t members =
		shim_hash(SHIM_HASH_START, recipe->members, recipe->size * sizeof(uint32_t));
	struct hccl_identity *child = find_child(parent, id, members);
	int err;

	if (!child)
		return -ENOMEM;
	recipe->identity = *child;
	recipe->device = parent->group.device;
	recipe->parent = parent;
	sprintf(recipe->name, "%.100s_sub_%" PRIu64, parent->name, id);
	err = make(recipe, made);
	if (!err)
		child->sub_generation++;
	return err;
}

HcclResult HcclCreateSubCommConfig(HcclComm *comm, uint32_t rankNum, uint32_t *rankIds,
				   uint64_t subCommId, uint32_t subCommRankId,
				   HcclCommConfig *config, HcclComm *subComm)
{
	struct recipe recipe = {
		.size = rankNum, .rank = subCommRankId, .config = config, .members = rankIds
	};
	HCCL_AUTO struct hccl_comm *parent = NULL;
	int err;

	if (!rankIds && subCommId == NOT_A_MEMBER)
		return HCCL_SUCCESS;
	if (!rankIds || subCommId == NOT_A_MEMBER)
		return hccl_fail(-EINVAL, "a rank that is no member passes both a "
					  "NULL rankIds and subCommId 0xFFFFFFFF");
	if (shim_need(comm) || shim_need(config) || shim_need(subComm))
		return hccl_result(-SHIM_ENULL);
	err = hccl_comm_get(*comm, &parent) ?: check_members(parent, &recipe);
	return hccl_result(err ?: make_child(parent, &recipe, subCommId, subComm));
}
