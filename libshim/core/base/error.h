/* SPDX-License-Identifier: MIT */
/*
 * Errors. The whole library has one convention, so that each failed call prints exactly one line.
 *
 * A function inside the library returns zero or a negative errno. Whoever finds a fault also sets
 * the thread's *cause*, which is the fault in words. That prints nothing, so a caller may ignore
 * the error, try again, or add to the cause.
 *
 * Only an exported function *reports*. It maps the errno to its API's code, and prints its own name
 * and the cause. Each API has one helper for that, such as acl_result().
 *
 * Where the card tells apart more than errnos can, an API's folder may return one of that API's own
 * codes, negated, if the code is above SHIM_ENULL. Nothing in core/ does so.
 */
#ifndef SHIM_CORE_BASE_ERROR_H
#define SHIM_CORE_BASE_ERROR_H

#include "core/base/util.h"

#define SHIM_MESSAGE_BYTES 1024

/* A required pointer or handle is NULL. The number lies beyond the kernel's errnos. */
#define SHIM_ENULL 4096

/* Sets the cause and gives @code. shim_cause() may be one of the arguments. */
#define shim_fail(code, ...) (shim_set_cause(__VA_ARGS__), (code))
void shim_set_cause(const char *format, ...) SHIM_PRINTF(1, 2) __attribute__((cold));

#define shim_no_memory() shim_fail(-ENOMEM, "out of memory")

/* Gives 0 if @argument is set. Otherwise it fails with -SHIM_ENULL, and the cause names it. */
#define shim_need(argument) shim_need_as(argument, #argument)
#define shim_need_as(argument, name) \
	(likely(argument) ? 0 : shim_fail(-SHIM_ENULL, "%s is NULL", name))

/* Returns the thread's cause. It means something only just after a failure. */
const char *shim_cause(void);

struct shim_saved_cause {
	char text[SHIM_MESSAGE_BYTES];
};

/* These two serve only SHIM_KEEP_CAUSE. */
struct shim_saved_cause shim_save_cause(void);
void shim_restore_cause(const struct shim_saved_cause *saved);

/* Puts the present cause back at the end of the block, for a clean-up that may set another. */
#define SHIM_KEEP_CAUSE                               \
	const struct shim_saved_cause shim_kept_cause \
		__attribute__((cleanup(shim_restore_cause), unused)) = shim_save_cause()

/* Prints "ferry: <text>" on stderr, keeps it as the thread's last message, and gives @code. */
#define shim_report(code, ...) (shim_set_message(__VA_ARGS__), (code))
void shim_set_message(const char *format, ...) SHIM_PRINTF(1, 2) __attribute__((cold));

/* Returns the thread's last message, or "". It is valid until the thread's next report. */
const char *shim_last_message(void);

/* Returns the last message once, and then NULL until there is a new one. */
const char *shim_take_message(void);

/* Prints a line without keeping it, for trouble that no call can return. */
void shim_print(const char *format, ...) SHIM_PRINTF(1, 2);

/*
 * Prints "ferry: warning: <text>" and returns 0. With FERRY_STRICT=1 it sets the cause instead and
 * returns -EINVAL, and the caller must then fail.
 */
int shim_warn(const char *format, ...) SHIM_PRINTF(1, 2) __attribute__((cold));

/* That cause ends so. */
#define SHIM_STRICT_NOTE " (FERRY_STRICT makes this an error)"

/* Does the same, but prints the warning only once for @warned, which begins as false. */
int shim_warn_once(_Atomic bool *warned, const char *format, ...) SHIM_PRINTF(2, 3)
	__attribute__((cold));

/* Prints a warning that no call can return. With FERRY_STRICT=1 it spoils the exit status. */
void shim_warn_late(const char *format, ...) SHIM_PRINTF(1, 2) __attribute__((cold));

/* Writes @text to stderr with one system call, so that the output of several ranks does not mix. */
void shim_write_stderr(const char *text, size_t length);

#endif
