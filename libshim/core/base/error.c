// SPDX-License-Identifier: MIT
/* Keeps each thread's cause and last message, and prints the library's lines. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/exit.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/base/settings.h"

static __thread struct shim_saved_cause cause;
static __thread char message[SHIM_MESSAGE_BYTES];
static __thread bool message_is_new;

/* Formats a single line. It goes through a copy, because @text may be among the arguments. */
static void SHIM_PRINTF(2, 0) format_line(char *text, const char *format, va_list arguments)
{
	char line[SHIM_MESSAGE_BYTES];
	int saved = errno;
	size_t i;

	vsnprintf(line, sizeof(line), format, arguments);
	for (i = 0; line[i]; i++)
		text[i] = (char)((unsigned char)line[i] < ' ' ? '?' : line[i]);
	text[i] = '\0';
	errno = saved;
}

#define FORMAT_LINE(text, format)                     \
	do {                                          \
		va_list arguments;                    \
                                                      \
		va_start(arguments, format);          \
		format_line(text, format, arguments); \
		va_end(arguments);                    \
	} while (0)

void shim_write_stderr(const char *text, size_t length)
{
	int saved = errno;

	while (write(STDERR_FILENO, text, length) < 0 && errno == EINTR)
		;
	errno = saved;
}

static void print_line(const char *prefix, const char *text)
{
	char line[SHIM_MESSAGE_BYTES + 32];

	shim_write_stderr(line, snprintf(line, sizeof(line), "ferry: %s%s\n", prefix, text));
}

void shim_set_cause(const char *format, ...)
{
	FORMAT_LINE(cause.text, format);
}

const char *shim_cause(void)
{
	return cause.text;
}

struct shim_saved_cause shim_save_cause(void)
{
	return cause;
}

void shim_restore_cause(const struct shim_saved_cause *saved)
{
	cause = *saved;
}

void shim_set_message(const char *format, ...)
{
	FORMAT_LINE(message, format);
	message_is_new = true;
	print_line("", message);
}

const char *shim_take_message(void)
{
	bool is_new = message_is_new;

	message_is_new = false;
	return is_new ? message : NULL;
}

const char *shim_last_message(void)
{
	return message;
}

void shim_print(const char *format, ...)
{
	char text[SHIM_MESSAGE_BYTES];

	FORMAT_LINE(text, format);
	print_line("", text);
}

static int warn(const char *text)
{
	if (!shim_settings()->strict) {
		print_line("warning: ", text);
		return 0;
	}
	if (shim_ask(warning_failing, text))
		return 0;
	return shim_fail(-EINVAL, "%s" SHIM_STRICT_NOTE, text);
}

int shim_warn(const char *format, ...)
{
	char text[SHIM_MESSAGE_BYTES];

	FORMAT_LINE(text, format);
	return warn(text);
}

int shim_warn_once(_Atomic bool *warned, const char *format, ...)
{
	char text[SHIM_MESSAGE_BYTES];

	if (atomic_exchange(warned, true) && !shim_settings()->strict)
		return 0;
	FORMAT_LINE(text, format);
	return warn(text);
}

void shim_warn_late(const char *format, ...)
{
	char text[SHIM_MESSAGE_BYTES];
	SHIM_KEEP_CAUSE;

	FORMAT_LINE(text, format);
	if (!warn(text))
		return;
	shim_spoil_exit();
	/* The checker has reported it already. */
	if (!shim_settings()->checks)
		print_line("", shim_cause());
}

SHIM_AFTER_FORK(forget_message)
{
	message[0] = '\0';
	message_is_new = false;
}
