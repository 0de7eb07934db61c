/* SPDX-License-Identifier: MIT */
/*
 * Groups whose ranks are on several hosts.
 *
 * Each rank joins its own host's driver under its real number, so ranks of one host pair as ever,
 * and that group is never complete. Meanwhile it attends a *meeting* at the *root*, which is a
 * process that listens on the network. Whichever of the two first has all ranks decides whether the
 * group *spans* hosts. The plug-in hosts/ does all that needs the network, and is loaded only if
 * there is a root.
 */
#ifndef SHIM_CORE_COMM_HOSTS_H
#define SHIM_CORE_COMM_HOSTS_H

#include "core/comm/interface.h"
#include "core/comm/peers.h"
#include "core/stream/router.h"

/* Where a root listens: at one of @port_count ports from @port on. Without an @ip there is none. */
struct shim_root {
	char ip[INET6_ADDRSTRLEN];
	uint16_t port;
	uint16_t port_count;
};

/* What a rank knows of its meeting. */
struct shim_invitation {
	struct shim_root root;
	const char *secret; /* It must last only for shim_group_invite(). */
	struct shim_interface interface; /* Without a name, that which leads to the root is used. */
	bool root_is_up; /* The root is on another host and has listened, so a refusal is final. */
	bool opened_root; /* This rank has called shim_root_listen() for this one meeting. */
	const char *advice; /* This says why ranks on other hosts may not come, if it is set. */
	/* If this is set, the rank gives up with that advice unless it has met rank 0 by then. */
	uint64_t hopeless_at;
};

/*
 * Lets this process be the root of those who prove @secret. It listens at the first of the ports
 * that is free, or at the one that it has there already, and leaves only that in @root.
 *
 * With @once, the secret serves one meeting. Otherwise it lasts until a rank of this process finds
 * that its group is all on this host.
 */
int shim_root_listen(struct shim_root *root, const char *secret, bool once);

/* Makes a rank that has just joined attend a meeting, whenever it waits for its group. */
int shim_group_invite(struct shim_group *group, const struct shim_invitation *invitation);

/* Ends the meeting, if any, after a wait for the group has succeeded. The peers get their hosts. */
int shim_group_settle(struct shim_group *group);

/*
 * Connects a group that has just joined with its ranks on other hosts, if its peers have any. Rank
 * i is rank @members[i] of @parent, and @tag tells the group from the parent's other children.
 */
int shim_group_inherit_hosts(struct shim_group *group, const struct shim_group *parent,
			     const uint32_t *members, uint64_t tag);

/* Adds to the cause what has become of @peer, or else of any rank, on another host. */
void shim_group_add_loss(const struct shim_group *group, uint32_t peer);

/*
 * Extends the driver's list of waits, which may move, by the processes that this one waits for
 * through other hosts. Those on other hosts get pids from SHIM_FIRST_FOREIGN_PID on.
 */
void shim_follow_waits(struct ferry_wait_entry **waits, uint32_t *count);

#define SHIM_FIRST_FOREIGN_PID (1 << 22)

struct shim_process_name {
	char text[96];
};

/* Returns "12", or "12 on NAME" for such a pid. */
struct shim_process_name shim_name_process(pid_t pid);

/* These serve only group.c. */
void shim_hosts_leave(struct shim_group *group);
int shim_hosts_wait(const struct shim_group *group, struct ferry_group_wait *args);
void shim_hosts_add_ranks(const struct shim_group *group, struct ferry_rank *ranks);
const char *shim_hosts_advice(const struct shim_group *group);

enum shim_meeting_stage {
	SHIM_SEEKING, /* The root has not answered. */
	SHIM_ADMITTED, /* The root has not seen a second host. */
	SHIM_INTRODUCED, /* Other ranks may have finished the meeting, and even left, by now. */
	SHIM_MET,
	SHIM_DESERTED, /* A rank has given up or died. */
};

/* The plug-in. It finds its own state of a group by the group's address. */
struct shim_hosts {
	struct shim_router router;
	int (*listen)(struct shim_root *root, const char *secret, bool once);
	int (*attend)(struct shim_group *group, const struct shim_invitation *invitation,
		      uint64_t note);
	/* Goes on without waiting. Returns the stage, or fails. @trouble may get a sentence. */
	int (*advance)(const struct shim_group *group, char *trouble, size_t size);
	/* Ends a meeting that was not needed, or has reached SHIM_MET. It sets the peers' hosts. */
	void (*settle)(struct shim_group *group);
	int (*join)(const struct shim_group *group, const struct shim_group *parent,
		    const uint32_t *members, uint64_t tag);
	void (*leave)(const struct shim_group *group);
	/* Fills in what it knows of the ranks that the driver takes for absent. */
	void (*add_ranks)(const struct shim_group *group, struct ferry_rank *ranks);
	void (*add_loss)(const struct shim_group *group, uint32_t peer);
	void (*follow_waits)(struct ferry_wait_entry **waits, uint32_t *count);
	/* Returns the name of the host that has this foreign pid. */
	const char *(*host_of)(pid_t pid);
};

#endif
