// SPDX-License-Identifier: GPL-2.0-only
/* Links: the driver's totals for each, and how a client slows one or takes it down. */

#include <linux/math64.h>
#include <linux/sched/signal.h>

#include "private.h"

DEFINE_PER_CPU(struct ferry_link_counts, ferry_link_counts);

void ferry_link_totals(struct ferry_stats *stats)
{
	int cpu, link;

	memset(stats->out_link_bytes, 0, sizeof(stats->out_link_bytes));
	memset(stats->out_link_ops, 0, sizeof(stats->out_link_ops));
	for_each_possible_cpu(cpu) {
		struct ferry_link_counts *totals = per_cpu_ptr(&ferry_link_counts, cpu);

		for (link = 0; link < FERRY_LINKS; link++) {
			stats->out_link_bytes[link] += READ_ONCE(totals->bytes[link]);
			stats->out_link_ops[link] += READ_ONCE(totals->ops[link]);
		}
	}
}

ktime_t ferry_link_reserve(struct ferry_client *client, enum ferry_link link, u64 bytes)
{
	struct ferry_link_state *state = &client->links[link];
	u64 rate = READ_ONCE(state->bytes_per_second);
	ktime_t duration, until;

	if (!rate)
		return 0;
	if (div64_u64(bytes, rate) >= KTIME_SEC_MAX)
		duration = KTIME_MAX;
	else
		duration = mul_u64_u64_div_u64(bytes, NSEC_PER_SEC, rate);

	spin_lock(&client->links_lock);
	until = ferry_deadline((u64)max(state->busy_until, ktime_get()) + duration);
	state->busy_until = until;
	spin_unlock(&client->links_lock);
	return until;
}

static ktime_t take_prepaid(struct ferry_client *client, enum ferry_link link, u64 bytes)
{
	struct ferry_link_state *state = &client->links[link];
	ktime_t until = 0;

	spin_lock(&client->links_lock);
	if (state->prepaid_bytes >= bytes) {
		state->prepaid_bytes -= bytes;
		until = state->prepaid_until;
	}
	spin_unlock(&client->links_lock);
	return until;
}

int ferry_link_wait(struct ferry_client *client, enum ferry_link link, u64 bytes)
{
	struct ferry_link_state *state = &client->links[link];
	ktime_t until;

	if (ferry_link_down(client, link))
		return -ENOLINK;
	if (!READ_ONCE(state->bytes_per_second))
		return 0;
	until = take_prepaid(client, link, bytes) ?: ferry_link_reserve(client, link, bytes);
	while (!signal_pending(current)) {
		set_current_state(TASK_INTERRUPTIBLE);
		if (ferry_sleep_until(until))
			return 0;
	}

	spin_lock(&client->links_lock);
	/* Keep the reservation for the repeated call, unless a new configuration has voided it. */
	if (until <= state->busy_until) {
		state->prepaid_bytes += bytes;
		state->prepaid_until = max(state->prepaid_until, until);
	}
	spin_unlock(&client->links_lock);
	return -ERESTARTSYS;
}

int ferry_ioctl_link_config(struct ferry_call *call)
{
	struct ferry_link_config *args = call->args;
	struct ferry_client *client = call->client;
	struct ferry_link_state *state;

	if (args->reserved || args->link == FERRY_LINK_NONE || args->link >= FERRY_LINKS)
		return -EINVAL;
	state = &client->links[args->link];

	spin_lock(&client->links_lock);
	WRITE_ONCE(state->down, args->flags & FERRY_LINK_DOWN);
	WRITE_ONCE(state->bytes_per_second, args->bytes_per_second);
	state->busy_until = 0;
	state->prepaid_bytes = 0;
	state->prepaid_until = 0;
	spin_unlock(&client->links_lock);
	return 0;
}
