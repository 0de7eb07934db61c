/* SPDX-License-Identifier: MIT */
/* Messages between threads or processes of one user. */
#ifndef FERRY_GROUP_H
#define FERRY_GROUP_H

#include <ferry/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: ferry_group_t
 *
 * This handle is one rank's membership of a group that exchanges messages.
 */
typedef void *ferry_group_t;

/**
 * enum ferry_direction - Which end of a message this rank is
 * @FERRY_SEND: it sends
 * @FERRY_RECEIVE: it receives
 */
enum ferry_direction {
	FERRY_SEND,
	FERRY_RECEIVE
};

/**
 * struct ferry_message - One send or receive
 * @direction: which of the two it is
 * @peer: the rank at the other end
 * @address: allocated, pinned or imported memory; it is not used if @length is 0
 * @length: the size in bytes, which must be the same at both ends
 */
struct ferry_message {
	enum ferry_direction direction;
	uint32_t peer;
	void *address;
	size_t length;
};

/**
 * ferry_group_open() - Join a group, and wait until all its ranks have joined
 * @name: at most 63 bytes; the threads or processes of one user that give the same name meet
 * @ranks: how many ranks the group has
 * @rank: the caller's rank, from 0
 * @timeout_ms: how long to wait for the others
 * @group: receives the membership
 *
 * Return: 0, %-EEXIST if @rank is taken, %-EBADE if the group has another number of ranks, or
 * %-EPIPE if a rank left before all had joined. It is %-EINVAL if @name is too long, or if @ranks
 * or @rank is out of range.
 */
int ferry_group_open(const char *name, uint32_t ranks, uint32_t rank, int64_t timeout_ms,
		     ferry_group_t *group);

/**
 * ferry_group_close() - Leave a group
 * @group: the membership
 *
 * Messages of other ranks that still wait for this one fail with %-EPIPE.
 *
 * Return: 0 or a negative errno.
 */
int ferry_group_close(ferry_group_t group);

/**
 * ferry_group_exchange() - Queue sends and receives that never block each other
 * @group: the membership
 * @messages: the messages; the array is not needed after the call
 * @count: how many there are
 * @stream: the stream that runs them
 *
 * The messages for one peer pair with that peer's in array order, and a send does not finish before
 * its receive. Receives that overlap give a warning, which is %-EINVAL under ``FERRY_STRICT=1``.
 *
 * What goes wrong between ranks is reported by ferry_stream_synchronize(). Two ends that differ in
 * length both get %-EMSGSIZE, and nothing is written. A peer that has left or died gives %-EPIPE.
 *
 * Return: 0, or %-EINVAL if a direction or a peer does not exist. A call that fails queues
 * nothing. If memory runs out after some short messages have been exchanged, the rank leaves the
 * group.
 */
int ferry_group_exchange(ferry_group_t group, const struct ferry_message *messages, uint32_t count,
			 ferry_stream_t stream);

#ifdef __cplusplus
}
#endif

#endif
