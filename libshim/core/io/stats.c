// SPDX-License-Identifier: MIT
/* Counts a direct-storage API's transfers and registrations, if its settings ask for that. */
#include "core/base/fork.h"
#include "core/io/private.h"

/* It guards the statistics of every struct shim_storage. */
static SHIM_PER_PROCESS pthread_mutex_t counts_lock = PTHREAD_MUTEX_INITIALIZER;

static void count_transfer(struct shim_storage_stats *stats, const struct shim_io *io)
{
	struct shim_io_tally *tally =
		&(io->write ? stats->writes : stats->reads)[io->memory.device];

	if (io->result < 0) {
		tally->failed += io->result != -ECANCELED;
		return;
	}
	if (io->mode & FERRY_IO_DIRECT)
		tally->direct++;
	else
		tally->buffered++;
	tally->unaligned += !io->aligned;
	tally->bytes += io->result;
	tally->nanoseconds += io->duration_ns;
}

void shim_io_count(const struct shim_io *ios, unsigned int count)
{
	if (!count || !ios->file->storage->settings->statistics)
		return;

	SHIM_LOCKED(&counts_lock);

	for (unsigned int i = 0; i < count; i++)
		count_transfer(&ios->file->storage->stats, &ios[i]);
}

void shim_storage_count_attempt(struct shim_storage *storage, struct shim_outcomes *outcomes,
				int err)
{
	SHIM_LOCKED(&counts_lock);

	if (storage->settings->statistics)
		++*(err ? &outcomes->failed : &outcomes->succeeded);
}

struct shim_storage_stats shim_storage_stats(struct shim_storage *storage)
{
	SHIM_LOCKED(&counts_lock);

	return storage->stats;
}
