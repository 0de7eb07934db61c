/* SPDX-License-Identifier: MIT */
/*
 * check/ is the checker, a plug-in that debug/checker.c loads for FERRY_CHECK. It hears of all that
 * a program does through core/base/observer.h, and reports *findings*.
 *
 *	main.c                          starts the checks that are on
 *	report.c, suppress.c, log.c     what becomes of a finding
 *	party.c, site.c, symbols.c      where in the program a call was made
 *	handles.c                       what the driver's handles stand for
 *	order.h and its files           what is ordered after what, and the races within a process
 *	watch.c, protect.c              the host's own accesses to memory that queued work uses
 *	board.h and its files           races between processes
 *	fault.c, guard.c                SIGSEGV, and the guard where there are no protection keys
 *	quarantine.c, heap.c            "memory"
 *	kernel.h and its files          "kernels"
 *	leaks.c, unwritten.c            the checks of those names
 *
 * One recursive lock guards all but kernel.h's. Each observer takes it, and all other functions
 * expect it. It is held across a submit, so it comes before the locks of a sink, of the trace and
 * of a stream.
 */
#ifndef SHIM_CHECK_PRIVATE_H
#define SHIM_CHECK_PRIVATE_H

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "check/ranges.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/base/settings.h"
#include "core/memory/region.h"

/* main.c */

extern pthread_mutex_t check_lock;
extern const struct shim_settings *check_settings;

#define CHECK_LOCKED SHIM_LOCKED(&check_lock)

static inline bool is_on(uint32_t checks)
{
	return check_settings->checks & checks;
}

/* Returns @memory, or ends the process if it is NULL. A checker with gaps would invent races. */
void *must_have(void *memory);

#define NEW(type) ((type *)must_have(calloc(1, sizeof(type))))

/* Returns a new element at the end of a SHIM_ARRAY. */
#define APPEND(array) ((typeof((array)->at))must_have(shim_array_add(array)))

/* Reads bytes of a driver buffer, or of the program's, which may have been unmapped. */
bool read_buffer(uint32_t handle, uint64_t offset, void *bytes, size_t length);
bool read_program(const void *address, void *bytes, size_t length);

/* site.c */

#define NO_COOKIE UINT64_MAX

/* A call that the program has made. It is cheap to keep, and is worded only for a report. */
struct call {
	const void *caller; /* This lies in the program's instruction. */
	const void *callee; /* This lies in the exported function, or is NULL for a plain access. */
	uint64_t cookie;
	/* If the call has launched a kernel, these may say which of its steps is meant. */
	const struct shim_step *step;
	uint32_t block;
};

void sites_attach(void);

/* Returns the call that this thread is in. */
struct call current_call(void);

/* Returns the call that made an operation with @cookie, which is submitted during @current. */
struct call call_of_cookie(struct call current, uint64_t cookie);

/* Returns the program's instruction whose fault this thread is handling. */
struct call faulting_call(void);

/* symbols.c */

/* What is not known is empty, or zero. Without a line, the file is the executable or library. */
struct location {
	char file[256];
	char function[96]; /* It may have been inlined into the next. */
	char symbol[96];
	int line;
	uintptr_t offset; /* in the executable or library */
};

const struct location *locate(const void *address);

/* Writes the name of the exported function that holds @address. */
void name_export(const void *address, char *name, size_t size);

/* party.c */

/* One side of a finding. It has no pointers, so that other processes can read it. */
struct party {
	char role[16]; /* "write" */
	char call[64];
	uint32_t item; /* or SHIM_NO_ITEM */
	uint32_t stream; /* Zero stands for the host. */
	int32_t pid;
	struct location location;
	char kernel[64]; /* The rest is only for a step of a kernel. */
	char pipe[8];
	uint32_t core;
};

extern const char *const pipe_names[SHIM_PIPES + 1];

struct party make_party(const char *role, struct call call, uint32_t stream);
struct party kernel_party(const char *role, const struct shim_step *step, uint32_t stream);

/* report.c */

/* What a report says of some memory. */
struct origin {
	const char *noun;
	char *base;
	size_t length;
	uint32_t device;
	struct call made;
};

struct finding {
	enum shim_check check;
	const char *title; /* "race" */
	char problem[SHIM_MESSAGE_BYTES];
	const struct origin *memory; /* If it is set, the bytes from @start to @end are meant. */
	uint64_t start, end;
	const char *lines; /* If they are set, they are printed as they are. */
	struct party parties[2];
	unsigned int party_count;
	char cure[256];
};

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

/* Prints and logs a finding, unless its call sites have had one. Returns false if suppressed. */
bool report(const struct finding *finding);

/* This counts the findings that have been printed. */
extern uint64_t finding_count;

/* Fails with -EINVAL if a finding has been printed since finding_count was @before. */
int fail_if_found(uint64_t before);

/* Does so if one has been printed that no call has failed for. */
int fail_if_owed(void);

/* suppress.c */

/* Reads FERRY_CHECK_SUPPRESS, in place of any earlier rules. Fails with -EINVAL. */
int suppressions_parse(void);

bool is_suppressed(const struct finding *finding);

/* log.c */

/* Opens FERRY_CHECK_LOG if that is set, in place of any earlier log. Fails with -EINVAL. */
int log_open(void);

/* Adds a finding to the log, if there is one. @maker made its memory, or is NULL. */
void log_write(const struct finding *finding, const struct party *maker);

/* handles.c */

/* Pages, whichever handles name them. */
struct memory {
	uint32_t references;
	uint32_t handle; /* It names all of them, or is zero once it is closed. */
	struct origin origin; /* Without a base, the memory is the library's own. */
	enum shim_memory_kind kind;
	uint32_t flags; /* of its region */
	uint32_t mappings;
	LIST_HEAD(, share) shares;

	LIST_HEAD(, footprint) footprints;
	struct range *words;
	struct range *bystanders;
	struct call freed; /* It has a caller once a free has come in stream order. */
	uint32_t freed_on;
	struct cuts *cuts;
	struct written *written;
};

struct counter {
	uint32_t references;
	uint64_t name; /* It is zero unless the counter is shared. */
	bool imported; /* Another process has made it. */
	bool has_own_import;

	uint64_t value, signals, waits; /* These follow the actions that have been evaluated. */
	TAILQ_HEAD(, action) unconsumed;
	struct clock *clock; /* It covers all signals. */
};

/* A share has either memory or a counter. Its name is a hash of its key. */
struct share {
	uint64_t name;
	uint32_t references;
	struct counter *counter;
	struct memory *memory;
	uint64_t start, end;
	LIST_ENTRY(share) link;
};

struct piece {
	struct memory *memory;
	uint64_t start, end;
};

void handles_attach(void);

/* Gives piece @index of a range of a buffer, which has several if it is joined. */
bool find_piece(uint32_t handle, uint64_t offset, uint64_t length, uint32_t index,
		struct piece *piece);

/* Gives the part of a range of addresses that lies in the region of its first byte, if any. */
bool find_piece_at(const void *address, uint64_t length, struct piece *piece);

/* Return what a handle names, or NULL. A buffer's is its first piece's. */
struct memory *find_memory(uint32_t handle);
struct counter *find_counter(uint32_t handle);

void memory_put(struct memory *memory);
void counter_put(struct counter *counter);

/* guard.c */

void guard_attach(void);

/* Tells whether this thread is running a kernel. */
bool in_kernel(void);

/* Lets kernels into the region of a fault, if there are no protection keys to do that. */
bool guard_open(void *address);

/* Reports an operand that another thread has freed since @call looked its address up. */
void quarantine_check_operand(uint32_t handle, uint64_t offset, struct call call);

/* Each of these gives an enum shim_fault_verdict. */
int guard_explain_fault(void *address, struct call call);
int quarantine_explain_fault(void *address, struct call call);
int watch_explain_fault(void *address, struct call call, bool by_kernel);

void faults_attach(void);
void quarantine_attach(void);
void heap_attach(void);
void leaks_attach(void);
void kernels_attach(void);

#endif
