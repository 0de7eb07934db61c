/* SPDX-License-Identifier: MIT */
/* What each host of a cluster has in its file system. cluster.sh names some of these too. */
#ifndef CLUSTER_H
#define CLUSTER_H

#define CLUSTER_FOLDER "/run/ferry/cluster"
#define FERRY_ON CLUSTER_FOLDER "/bin/ferry-on"
/* Whoever connects sends a host's number in one byte, and then talks to "ferry-on --serve" there. */
#define CALL_SOCKET CLUSTER_FOLDER "/calls"

#endif
