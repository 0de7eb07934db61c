// SPDX-License-Identifier: MIT
/*
 * Works out from root info or a rank table whether a rank may meet ranks of other hosts, and where.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/host.h"
#include "core/base/parse.h"
#include "hccl/private.h"

/* A cluster's table may be in use on just one of its hosts, so rank 0 gets this long to show up. */
#define TABLE_PATIENCE_MS 2000

#define NAME_AN_INTERFACE "set HCCL_SOCKET_IFNAME or HCCL_IF_IP"

int hccl_invite_by_root_info(struct shim_group *group, const struct hccl_root_info *info)
{
	/* A process without /sys does not know its host. */
	bool is_remote = info->host && shim_driver_id() && info->host != shim_driver_id();
	struct shim_invitation invitation = { .root = info->root,
					      .secret = info->token,
					      .root_is_up = is_remote };

	if (is_remote && (!info->root.ip[0] || shim_is_loopback(info->root.ip)))
		return shim_fail(
			-EHOSTUNREACH,
			"rank %u has root info from another host, where the root does not listen on the network; " NAME_AN_INTERFACE
			" on every host, and look for a warning from HcclGetRootInfo",
			group->rank);
	if (info->root.ip[0])
		hccl_named_interface(&invitation.interface);
	else
		invitation.advice = "ranks on other hosts can join only if you " NAME_AN_INTERFACE
				    " on every host";
	return shim_group_invite(group, &invitation);
}

static bool is_listed(const struct shim_interface *candidate, const void *addresses)
{
	return !shim_is_loopback(candidate->ip) && json_object_get(addresses, candidate->ip);
}

static bool is_own(const char *ip)
{
	struct shim_interface interface;

	return shim_interface_of(ip, &interface);
}

static bool may_span(const struct hccl_rank_table *table)
{
	struct shim_interface interface;

	return json_object_size(table->addresses) > 1 && table->root_ip[0] &&
	       !shim_is_loopback(table->root_ip) &&
	       shim_find_interface(is_listed, table->addresses, &interface);
}

static int stay_on_this_host(struct shim_group *group, const struct hccl_rank_table *table)
{
	static const struct shim_invitation invitation = {
		.advice =
			"all ranks must run on this host and in one job (FERRY_JOB), unless the rank table gives each server its own address as host_ip, and rank 0 runs at its address",
	};

	for (uint32_t rank = 1; rank < table->size; rank++) {
		if (table->servers[rank] != table->servers[0])
			return shim_group_invite(group, &invitation);
	}
	return 0;
}

static void open_root(struct shim_invitation *invitation)
{
	struct shim_root root = invitation->root;

	invitation->root.ip[0] = '\0';
	if (!invitation->interface.name[0])
		return;
	if (strcmp(invitation->interface.ip, root.ip) != 0) {
		shim_set_cause(
			"the rank table gives rank 0 the address %s, but the named interface has %s",
			root.ip, invitation->interface.ip);
	} else if (!shim_root_listen(&root, invitation->secret, true)) {
		invitation->root = root;
		invitation->opened_root = true;
		return;
	}
	hccl_warn_of_network();
}

/* Anybody may know a table, so only FERRY_JOB makes a secret of it. */
int hccl_invite_by_table(struct shim_group *group, const struct hccl_rank_table *table,
			 const char *origin)
{
	const char *job = shim_env("FERRY_JOB");
	struct shim_invitation invitation = { 0 };
	char *secret = NULL;
	bool is_named;
	int err;

	if (!may_span(table) || (!group->rank && !is_own(table->root_ip)))
		return stay_on_this_host(group, table);
	is_named = hccl_named_interface(&invitation.interface);
	if (!job)
		invitation.advice =
			"a rank table spans hosts only if all ranks set FERRY_JOB to one secret";
	else if (!is_named)
		invitation.advice = "a rank table spans hosts only if you " NAME_AN_INTERFACE
				    " on every host";
	if (invitation.advice && is_own(table->own_ip) && !is_own(table->root_ip))
		invitation.hopeless_at = shim_deadline_ms(TABLE_PATIENCE_MS);
	if (job) {
		if (asprintf(&secret, "%s %s", origin, job) < 0)
			return shim_no_memory();
		invitation.secret = secret;
		hccl_root_at(table->root_ip, &invitation.root);
	}
	if (job && !group->rank)
		open_root(&invitation);
	err = shim_group_invite(group, &invitation);
	free(secret);
	return err;
}
