/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of what the library prints. */
#ifndef SELFTESTS_CAPTURE_H
#define SELFTESTS_CAPTURE_H

#include <harness.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPECT_CONTAINS(text, part)                                        \
	do {                                                               \
		const char *seen_text = (text);                            \
                                                                           \
		EXPECT_TRUE(seen_text &&strstr(seen_text, part))           \
		TH_LOG("\"%s\" is not in: %s", part, seen_text ?: "NULL"); \
	} while (0)

/* Collects what is written to stderr, by children too, until capture_end(). */
struct capture {
	int file;
	int saved;
	char text[8192];
};

static inline void capture_begin(struct capture *capture)
{
	capture->file = memfd_create("stderr", 0);
	capture->saved = dup(STDERR_FILENO);
	dup2(capture->file, STDERR_FILENO);
}

static inline const char *capture_peek(struct capture *capture)
{
	ssize_t length = pread(capture->file, capture->text, sizeof(capture->text) - 1, 0);

	capture->text[length > 0 ? length : 0] = '\0';
	return capture->text;
}

static inline const char *capture_end(struct capture *capture)
{
	capture_peek(capture);
	dup2(capture->saved, STDERR_FILENO);
	close(capture->saved);
	close(capture->file);
	return capture->text;
}

static inline int count_occurrences(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

#endif
