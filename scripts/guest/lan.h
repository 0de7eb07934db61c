/* SPDX-License-Identifier: MIT */
/* The LAN of a cluster: a hub in the first host's QEMU, and a Unix socket from it to each other. */
#ifndef LAN_H
#define LAN_H

/* Nothing of it is left in the file system when this returns. */
void lan_lay_wires(int hosts);
/* Returns QEMU's @arguments with those for the netdev "lan". The next child inherits its wires. */
char **lan_connect(int host, char **arguments);
/* That child has started, and is to be the only one that has them. */
void lan_hand_over(int host);

#endif
