/* SPDX-License-Identifier: MIT */
/*
 * What is ordered after what, by the calls that the program has made and not by what ran first.
 *
 * Each stream has a *timeline* of *actions*, such as an access to memory or a wait. *Ticks* number
 * them, and the accesses of one step share a tick. A *clock* has the latest tick of each other
 * timeline that is known to come first. Two accesses race if neither's clock covers the other.
 *
 * An action is *evaluated*, and gets its clock, when it is queued. But a wait may be queued before
 * its signal, and a callback may wait for anything. Those *block* their timeline, whose later
 * actions are evaluated once the signal is queued, or the callback or the wait has ended.
 *
 * The host has no clock, because the library cannot see the program's own locks. Once any thread
 * has waited for an action, it is *seen*: it comes before all that is evaluated later, and so it is
 * dropped. That keeps the checker's memory as small as the program's backlog.
 *
 * Another process's part in an ordering is not known here. A message or a signal that leaves the
 * process is a *release*, and one that comes in is an *acquire*. Any release may have caused any
 * acquire that it does not follow, so two accesses between which that could be do not race.
 *
 *	clock.c      clocks
 *	timeline.c   evaluating actions, and seeing them
 *	access.c     finding the accesses that conflict
 *	race.c       judging a conflict, and its words
 *	signals.c    which signal or store ends which wait
 *	work.c       observers that turn queued work into actions
 *	host.c       observers of the host's waits, copies, frees and callbacks
 */
#ifndef SHIM_CHECK_ORDER_H
#define SHIM_CHECK_ORDER_H

#include <stdio.h>

#include "check/private.h"
#include "core/base/array.h"
#include "core/stream/stream.h"

/* A clock never changes, and has a count of references. NULL is an empty one. */
struct clock {
	uint32_t references;
	uint32_t count;
	struct clock_entry {
		struct timeline *timeline;
		uint64_t tick;
		uint64_t acquired; /* This is the tick of the latest acquire up to there. */
	} entries[]; /* They are in the order of the timelines' numbers. */
};

/* A place in the order. Without a timeline it is the host, now. */
struct moment {
	struct timeline *timeline;
	uint64_t tick;
	struct clock *clock;
};

enum mode {
	MODE_READ,
	MODE_WRITE,
	MODE_REDUCE,
	MODE_STORE, /* of a flag, which others may well read meanwhile */
	MODE_USE, /* It needs the memory, but no bytes that are known. */
	MODE_FREE,
	MODES
};

struct access {
	struct range range; /* Its rank is the tick. */
	enum mode mode;
	uint32_t handle;
	uint32_t operation; /* The two sides of one operation never race. */
	uint32_t post_count; /* It has a post for each share of its bytes. */
	bool indexed;
	bool doubtful; /* Whether its bytes were written can be told only once it has run. */
	struct memory *memory;
	struct footprint *footprint;
	struct watch *watch;
};

enum action_kind {
	ACTION_ACCESS,
	ACTION_ARGUMENT, /* It has only a watch. */
	ACTION_SIGNAL,
	ACTION_AWAIT_COUNTER,
	ACTION_STORE,
	ACTION_AWAIT_WORD,
	ACTION_AWAIT_MARK,
	ACTION_RELEASE,
	ACTION_ACQUIRE,
	ACTION_CALLBACK,
	ACTION_KERNEL,
};

struct action {
	TAILQ_ENTRY(action) link;
	/*
	 * While @listed, it is among its footprint's, counter's or word's, or in a list of its
	 * timeline's.
	 */
	TAILQ_ENTRY(action) among;
	enum action_kind kind;
	bool listed;
	bool ended; /* It blocks no more, although it is not known what has ended it. */
	struct moment at;
	struct call call;
	uint64_t post; /* This is the number of its last post on the board, or zero. */
	union {
		struct access access;
		struct moment awaited;
		struct {
			struct ferry_op op;
			struct counter *counter;
			uint64_t ordinal; /* The k-th wait consumes the k-th signal. */
			struct word *word;
		};
	};
};

TAILQ_HEAD(actions, action);

struct timeline {
	uint32_t number;
	struct shim_stream *stream;
	uint32_t stream_id;
	/*
	 * Timelines are used again, because clocks may still name them. The ticks go on from here.
	 */
	uint64_t first_tick;
	uint64_t position; /* of its latest batch */
	uint64_t tick; /* of its latest action */
	uint64_t seen;

	struct actions actions;
	size_t action_count;
	struct action *next; /* This is the first that is not evaluated. */
	struct actions releases;
	struct actions kernels; /* These are evaluated, and have not ended. */
	/* Each entry has the clock from its tick on. Those before @first_change are seen. */
	SHIM_ARRAY(struct moment) changes;
	size_t first_change;

	pid_t callback_thread; /* It is zero unless a callback runs. */
	uint64_t callbacks_ended; /* up to this tick */
	uint64_t callbacks_settled;
	bool forcing, blocked;
	LIST_ENTRY(timeline) among_blocked, among_active;

	/* The transfers of a stream with records have no order, and are seen one by one. */
	bool unordered;
};

LIST_HEAD(timelines, timeline);

/* clock.c */

static inline struct clock *clock_get(struct clock *clock)
{
	if (clock)
		clock->references++;
	return clock;
}

static inline void clock_put(struct clock *clock)
{
	if (clock && !--clock->references)
		free(clock);
}

/* Returns a clock that covers @clock and @moment, which may be that of an @acquire. */
struct clock *clock_join(const struct clock *clock, struct moment moment, bool acquire);

/* Tells whether a clock itself covers @moment, whatever the host has seen. */
bool clock_has(const struct clock *clock, struct moment moment);

/* Returns the latest tick of @timeline that comes before @moment, or is @moment. */
uint64_t known_tick(struct moment moment, const struct timeline *timeline);

static inline bool precedes(struct moment first, struct moment second)
{
	return first.tick <= known_tick(second, first.timeline);
}

/* Tells whether @moment follows an unseen acquire that @other does not. */
bool has_acquire_beyond(struct moment moment, struct moment other);

/* timeline.c */

/* These have actions, and these have some that are not evaluated. */
extern struct timelines active_timelines, blocked_timelines;

struct timeline *timeline_create(struct shim_stream *stream);
void timeline_destroy(struct timeline *timeline);

static inline struct timeline *timeline_of(const struct shim_stream *stream)
{
	return stream->checker_data;
}

/* Returns the tick at which the batch at @position ends. */
uint64_t tick_of(const struct timeline *timeline, uint64_t position);

/* Tells whether the driver has finished the batch of an action, or the one before with @earlier. */
bool has_run(const struct action *action, bool earlier);

/* Returns where the evaluated actions have got to. */
struct moment timeline_now(struct timeline *timeline);

/* Appends an action at the timeline's tick. It is all zeros but for the arguments. */
struct action *timeline_add(struct timeline *timeline, enum action_kind kind, struct call call);
void action_drop(struct action *action);

/* Inserts an access behind an evaluated action, and at the same moment. */
struct action *timeline_add_beside(struct action *other, struct call call);

/* Returns the latest tick of @timeline that does not follow @moment, which is unseen. */
uint64_t last_tick_beside(const struct timeline *timeline, struct moment moment);

/* Makes the timeline's later actions follow @moment, from @action on. */
void timeline_join(struct action *action, struct moment moment);

/* Evaluates what it can of one timeline, or of those that are blocked. */
void timeline_advance(struct timeline *timeline);
void timelines_resume(void);

/* Evaluates all actions up to @tick, which are known to have ended. */
void timeline_force(struct timeline *timeline, uint64_t tick);

/* Does that, and makes them and all before them seen. */
void timeline_see(struct timeline *timeline, uint64_t tick);

/* Drops all actions, of work that has been cancelled. */
void timeline_cancel(struct timeline *timeline);

/* Sees the releases that may have caused an acquire, whose end the host has seen. */
void see_causes(struct moment acquire);

/* Ends an action that the host has seen. */
void action_see(struct action *action);

/* access.c */

/* Makes an action an access to a piece. */
void access_init(struct action *action, struct piece piece, enum mode mode);

/* Looks for races with an access, and keeps it unless it is the host's. */
void access_evaluate(struct action *action);

/* Does that for an access of a kernel's, although later ones have been evaluated already. */
void access_evaluate_late(struct action *action);
void access_drop(struct action *action);

/* Returns the latest unseen access to a piece, evaluated or not, on each timeline in turn. */
struct action *next_access(struct piece piece, uint32_t modes, uint32_t handle,
			   struct footprint **cursor);

#define WRITING_MODES (1U << MODE_WRITE | 1U << MODE_REDUCE)
#define ALL_MODES ((1U << MODES) - 1)

bool modes_conflict(enum mode first, enum mode second);

/* race.c */

/* Judges two accesses that conflict, and whose clocks do not order them. */
void race_consider(const struct action *first, const struct action *second);

/* Judges again those that a peer might yet have ordered, after a new @release or without one. */
void race_reconsider(const struct action *release, bool at_exit);

/* Reports a race at once. */
void race_report(const struct action *first, const struct action *second);

/* Gives the words for one side of a race, and for what is wrong between two sides. */
struct party party_of(const struct action *action);
void race_describe(struct finding *finding, enum mode first, enum mode second);

/* signals.c */

/* Sets up an action on a counter or a word from its operation. */
void signal_init(struct action *action, const struct ferry_op *op);

/* Evaluates such an action. Returns false if it blocks. */
bool signal_evaluate(struct action *action);
void signal_drop(struct action *action);

/* Returns an action that is not evaluated and that may end a wait, or NULL. */
struct action *find_supplier(const struct action *wait);

/* A write has made the stores to these bytes stale. */
void stores_overwrite(const struct action *write);

/* Sees the stores that have run, to host memory or to a piece that the host is reading. */
void see_polled_stores(const struct piece *piece);

/* The host signals a counter, or has waited for one. */
void host_signals(struct counter *counter, uint32_t mode, uint64_t value);
void host_has_waited(struct counter *counter, bool consumes);

/* A kernel may write any word. */
void note_kernel(const struct action *kernel);

/* work.c and host.c */

void work_attach(void);
void host_attach(void);

/* Tells whether this thread runs a task whose uses were declared when it was queued. */
bool in_declared_task(void);

/* Returns the mark of that task. It has no stream if there is none. */
struct shim_mark running_mark(void);

/* kernel_races.c */

/* A kernel has been evaluated, or is dropped. */
void kernel_begin_pending(struct action *kernel);
void kernel_end_pending(struct action *kernel);

/* A timeline's kernels up to @tick have ended. */
void kernels_have_run(struct timeline *timeline, uint64_t tick);

/* Keeps an access that is about to be dropped, if a pending kernel may yet race with it. */
void bystander_add(const struct action *action);

/* watch.c */

void watches_attach(void);

/* Gives an access or an argument a watch on host memory, which is armed when it is evaluated. */
void watch_create(struct action *action, const void *address, size_t length, bool writes);
void watch_arm(struct action *action);

bool watches_exist(void);

/* Returns a number that grows whenever a protection is lifted. */
uint64_t watches_lifted(void);

/* Tells whether queued work writes these bytes. */
bool watch_is_written(const void *address, size_t length);

/* The action has run, so what it has written may now be compared. */
void watch_after_run(struct action *action);

/* Looks for changes, before the action is seen. */
void watch_compare(struct action *action);
void watch_drop(struct action *action);

/* A copy of the @host's, or else a kernel, is about to touch bytes that may be watched. */
void watches_make_way(const struct action *host, const void *address, size_t length);

/* From now on the host may learn, unseen, that the work before @moment has ended. */
void watches_stop_comparing(struct moment moment);

/* The addresses of @memory are about to be given up. */
void watches_end(struct memory *memory);

/* protect.c */

/* Tells whether whole pages of @memory can be protected, and counts the mappings that it costs. */
bool protect_allow(struct memory *memory, uint64_t start, uint64_t end);

/* Sets the protection of such pages. */
void protect_pages(uint64_t start, uint64_t end, int protection);

/* One protection that was allowed has ended. */
void protect_done(struct memory *memory);
void protect_forget(struct memory *memory);

/* unwritten.c */

void unwritten_attach(void);

/* Checks an access that reads and notes one that writes, or checks a doubtful one that has run. */
void unwritten_evaluate(struct action *action);
void unwritten_confirm(const struct action *action);
void unwritten_note_kernel(void);
void unwritten_note_share(struct memory *memory);
void unwritten_forget(struct memory *memory);

/* across.c */

/* Lets other processes see the use of a new share. */
void across_begin_sharing(const struct share *share);

/*
 * Tells them of an access, a release or an acquire that is evaluated, or that is seen or dropped.
 */
void across_evaluate(struct action *action);
void across_drop(const struct action *action);

/* Tells them whether the driver may be ahead of what they have been told. */
void across_set_behind(bool behind);

/*
 * Tells them that a message with another host has started. It takes no lock, because a thread that
 * holds check_lock may be waiting for that very message.
 */
void across_note_remote_message(void);

/* Judges the conflicts with other processes that are still open. */
void across_judge(void);

#endif
