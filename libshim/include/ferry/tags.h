/* SPDX-License-Identifier: MIT */
/* Statistics of HCOMM's batches, by the tag that HcommBatchModeStart() was given. */
#ifndef FERRY_TAGS_H
#define FERRY_TAGS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * define FERRY_MAX_TAGS - How many tags a process keeps
 *
 * One more displaces the tag that was used longest ago.
 */
#define FERRY_MAX_TAGS 65536

/**
 * struct ferry_tag_stats - What the batches with one tag have submitted, from all threads
 * @runs: the number of batches
 * @operations: their copies, reductions, notify records and waits
 * @bytes: the bytes of their copies and reductions
 */
struct ferry_tag_stats {
	uint64_t runs;
	uint64_t operations;
	uint64_t bytes;
};

/**
 * ferry_tag_get_stats() - Get the statistics of a tag
 * @tag: the tag
 * @stats: receives them
 *
 * Return: 0, or %-ENOENT if no batch has had the tag or it was forgotten. NULL and "" name
 * temporary batches, of which nothing is kept.
 */
int ferry_tag_get_stats(const char *tag, struct ferry_tag_stats *stats);

/**
 * ferry_tag_forget() - Forget a tag and its statistics
 * @tag: the tag
 *
 * Return: 0, %-ENOENT if the tag is not known, or %-EBUSY if a batch with the tag is open.
 */
int ferry_tag_forget(const char *tag);

#ifdef __cplusplus
}
#endif

#endif
