// SPDX-License-Identifier: MIT
/* Tells which signal ends a wait for a counter, and which store ends a wait for a word. */
#include "check/order.h"
#include "core/stream/word.h"

struct word {
	struct range range;
	struct memory *memory;
	uint32_t users;
	struct actions stores; /* These are unseen, and oldest first. */
	LIST_ENTRY(word) link;
};

static SHIM_PER_PROCESS LIST_HEAD(, word) words;
static SHIM_PER_PROCESS struct clock *kernels;

static struct piece piece_of(const struct word *word)
{
	return (struct piece){ word->memory, word->range.start, word->range.end };
}

static struct word *get_word(struct piece piece)
{
	struct word *word;

	for_each_range(range, piece.memory->words, piece.start, piece.end) {
		if (range->start == piece.start)
			return container_of(range, struct word, range);
	}
	word = NEW(struct word);
	word->range = (struct range){ .start = piece.start, .end = piece.end };
	word->memory = piece.memory;
	word->memory->references++;
	TAILQ_INIT(&word->stores);
	range_insert(&piece.memory->words, &word->range);
	LIST_INSERT_HEAD(&words, word, link);
	return word;
}

static void word_put(struct word *word)
{
	if (!word || --word->users)
		return;
	LIST_REMOVE(word, link);
	range_remove(&word->memory->words, &word->range);
	memory_put(word->memory);
	free(word);
}

void signal_init(struct action *action, const struct ferry_op *op)
{
	bool waits = op->opcode == FERRY_OP_WAIT;
	uint32_t handle = waits ? op->src : op->dst;
	struct piece piece;

	action->op = *op;
	action->counter = find_counter(handle);
	if (action->counter) {
		action->counter->references++;
	} else if (find_piece(handle, waits ? op->src_offset : op->dst_offset, shim_word_bytes(op),
			      0, &piece)) {
		action->word = get_word(piece);
		action->word->users++;
	}
}

static void unlist(struct action *action)
{
	if (!action->listed)
		return;
	if (action->kind == ACTION_SIGNAL)
		TAILQ_REMOVE(&action->counter->unconsumed, action, among);
	else if (action->kind == ACTION_STORE)
		TAILQ_REMOVE(&action->word->stores, action, among);
	else
		TAILQ_REMOVE(&action->at.timeline->releases, action, among);
	action->listed = false;
}

void signal_drop(struct action *action)
{
	unlist(action);
	counter_put(action->counter);
	word_put(action->word);
}

static void add_to(struct clock **clock, struct moment moment)
{
	struct clock *old = *clock;

	*clock = clock_join(old, moment, false);
	clock_put(old);
}

static void count_signal(struct counter *counter, uint32_t mode, uint64_t value)
{
	counter->value = mode == FERRY_SIGNAL_ADD ? counter->value + value : value;
	counter->signals++;
}

static void signal_counter(struct action *action)
{
	struct counter *counter = action->counter;

	count_signal(counter, action->op.mode, action->op.value);
	add_to(&counter->clock, action->at);
	action->ordinal = counter->signals;
	action->listed = true;
	TAILQ_INSERT_TAIL(&counter->unconsumed, action, among);
}

static bool is_signalled_elsewhere(const struct counter *counter)
{
	return counter->name && !counter->has_own_import;
}

/* Returns the place of the signal that the wait with @ordinal consumes, unless that is seen. */
static struct moment consume(struct counter *counter, uint64_t ordinal)
{
	struct action *signal;

	TAILQ_FOREACH(signal, &counter->unconsumed, among) {
		if (signal->ordinal == ordinal) {
			unlist(signal);
			return signal->at;
		}
	}
	return (struct moment){ 0 };
}

static bool await_counter(struct action *action)
{
	struct counter *counter = action->counter;
	bool consumes = action->op.flags & FERRY_OP_CONSUME;

	if (consumes && !action->ordinal)
		action->ordinal = ++counter->waits;
	if (is_signalled_elsewhere(counter)) {
		action->kind = ACTION_ACQUIRE;
	} else if (consumes ? counter->signals >= action->ordinal :
			      counter->value >= action->op.value) {
		timeline_join(action, consumes ? consume(counter, action->ordinal) :
						 (struct moment){ .clock = counter->clock });
	} else if (action->ended) {
		/*
		 * The wait has failed, or another process has ended it. The next signal is the next
		 * wait's.
		 */
		counter->signals = MAX(counter->signals, action->ordinal);
		action->kind = counter->name ? ACTION_ACQUIRE : action->kind;
	} else {
		return false;
	}
	return true;
}

void host_signals(struct counter *counter, uint32_t mode, uint64_t value)
{
	struct action release = { .kind = ACTION_RELEASE, .counter = counter };

	count_signal(counter, mode, value);
	if (counter->name) {
		across_evaluate(&release);
		race_reconsider(&release, false);
	}
	timelines_resume();
}

void host_has_waited(struct counter *counter, bool consumes)
{
	struct action wait = { .kind = ACTION_AWAIT_COUNTER,
			       .counter = counter,
			       .ordinal = consumes ? ++counter->waits : 0 };
	const struct action *supplier = find_supplier(&wait);
	struct clock *clock;

	if (supplier && has_run(supplier, true))
		timeline_force(supplier->at.timeline, supplier->at.tick);
	if (is_signalled_elsewhere(counter) || counter->signals < wait.ordinal) {
		wait.kind = ACTION_ACQUIRE;
		across_evaluate(&wait);
		see_causes(wait.at);
		return;
	}
	clock = consumes ? clock_join(NULL, consume(counter, wait.ordinal), false) :
			   clock_get(counter->clock);
	for (uint32_t i = 0; clock && i < clock->count; i++)
		timeline_see(clock->entries[i].timeline, clock->entries[i].tick);
	clock_put(clock);
}

static bool satisfies(uint64_t word, const struct ferry_op *wait)
{
	uint64_t mask = wait->element ? wait->dst_offset : UINT64_MAX;

	word &= mask;
	switch (wait->mode) {
	case FERRY_WAIT_GEQ:
		return wait->element ? word >= wait->value : (int64_t)(word - wait->value) >= 0;
	case FERRY_WAIT_EQ:
		return word == wait->value;
	case FERRY_WAIT_AND:
		return word & wait->value;
	default:
		return ~(word | wait->value) & mask;
	}
}

/*
 * Returns the earliest store that satisfies a wait, of those that have not been replaced before it.
 */
static const struct action *find_store(const struct action *wait)
{
	const struct action *store, *found = NULL;

	TAILQ_FOREACH_REVERSE(store, &wait->word->stores, actions, among) {
		if (satisfies(store->op.value, &wait->op))
			found = store;
		if (precedes(store->at, wait->at))
			break;
	}
	return found;
}

/* The value in memory can be trusted only when the wait is queued, and nothing is writing it. */
static bool is_satisfied_already(const struct action *wait)
{
	struct footprint *cursor = NULL;
	uint64_t value = 0;

	return !wait->at.timeline->blocked &&
	       !next_access(piece_of(wait->word), WRITING_MODES | 1U << MODE_STORE, 0, &cursor) &&
	       read_buffer(wait->op.src, wait->op.src_offset, &value, shim_word_bytes(&wait->op)) &&
	       satisfies(value, &wait->op);
}

static bool await_word(struct action *action)
{
	const struct action *store = find_store(action), *writer;
	struct footprint *cursor = NULL;

	if (store) {
		timeline_join(action, store->at);
		return true;
	}
	if (!LIST_EMPTY(&action->word->memory->shares))
		action->kind = ACTION_ACQUIRE;
	else if (!action->ended && !is_satisfied_already(action))
		return false;
	/* The value is the host's, a kernel's or a copy's. */
	timeline_join(action, (struct moment){ .clock = kernels });
	while ((writer = next_access(piece_of(action->word), WRITING_MODES, 0, &cursor))) {
		if (writer->listed || writer->access.indexed)
			timeline_join(action, writer->at);
	}
	return true;
}

static void store_word(struct action *action)
{
	TAILQ_INSERT_TAIL(&action->word->stores, action, among);
	action->listed = true;
	if (action->word->memory->origin.device == FERRY_DEVICE_HOST)
		watches_stop_comparing(action->at);
}

bool signal_evaluate(struct action *action)
{
	/* An operation may name neither: the driver has refused it, or it waits for a queue. */
	if (action->counter && action->kind == ACTION_AWAIT_COUNTER)
		return await_counter(action);
	if (action->word && action->kind == ACTION_AWAIT_WORD)
		return await_word(action);
	if (action->counter && action->kind == ACTION_SIGNAL)
		signal_counter(action);
	else if (action->word && action->kind == ACTION_STORE)
		store_word(action);
	return true;
}

static bool supplies(const struct action *action, const struct action *wait)
{
	const struct access *access = &action->access;

	if (wait->counter)
		return action->kind == ACTION_SIGNAL && action->counter == wait->counter;
	if (action->kind == ACTION_STORE)
		return action->word == wait->word && satisfies(action->op.value, &wait->op);
	return action->kind == ACTION_ACCESS && 1U << access->mode & WRITING_MODES &&
	       access->memory == wait->word->memory &&
	       access->range.start < wait->word->range.end &&
	       wait->word->range.start < access->range.end;
}

struct action *find_supplier(const struct action *wait)
{
	const struct timeline *timeline;

	LIST_FOREACH(timeline, &blocked_timelines, among_blocked) {
		for (struct action *action = timeline->next;
		     action && timeline != wait->at.timeline; action = TAILQ_NEXT(action, link)) {
			if (supplies(action, wait))
				return action;
		}
	}
	return NULL;
}

void stores_overwrite(const struct action *write)
{
	for_each_range(range, write->access.memory->words, write->access.range.start,
		       write->access.range.end) {
		struct word *word = container_of(range, struct word, range);

		while (!TAILQ_EMPTY(&word->stores))
			unlist(TAILQ_FIRST(&word->stores));
	}
}

static const struct action *find_polled_store(const struct piece *piece)
{
	const struct word *word;

	LIST_FOREACH(word, &words, link) {
		const struct action *store = TAILQ_FIRST(&word->stores);
		bool is_read = piece && piece->memory == word->memory &&
			       piece->start < word->range.end && word->range.start < piece->end;

		if (store && (is_read || word->memory->origin.device == FERRY_DEVICE_HOST) &&
		    has_run(store, false))
			return store;
	}
	return NULL;
}

void see_polled_stores(const struct piece *piece)
{
	const struct action *store;

	while ((store = find_polled_store(piece)))
		timeline_see(store->at.timeline, store->at.tick);
}

void note_kernel(const struct action *kernel)
{
	add_to(&kernels, kernel->at);
}
