// SPDX-License-Identifier: MIT
/* Knows which call a kernel is making and where, and says so in failures, warnings and notes. */
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/private.h"
#include "core/base/fork.h"
#include "core/base/settings.h"

#define RECENT_SITES 16

bool ferry_ascendc_watched;

static SHIM_PER_PROCESS pthread_mutex_t told_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *told; /* This tree has hashes in place of pointers. */

static int learn_if_watched(const struct shim_settings *settings)
{
	ferry_ascendc_watched = settings->checks & (SHIM_CHECK_KERNELS | SHIM_CHECK_UNWRITTEN);
	return 0;
}

SHIM_CONSTRUCTOR(watch_settings)
{
	shim_observe(configuring, learn_if_watched);
}

bool kernels_are_checked(void)
{
	return unlikely(ferry_ascendc_watched) && shim_settings()->checks & SHIM_CHECK_KERNELS;
}

void ferry_ascendc_begin(const char *call, struct ferry_ascendc_site site)
{
	call_begin(current_core(), call, site);
}

struct ferry_ascendc_registers *ferry_ascendc_get_registers(void)
{
	return &current_core()->registers;
}

uint64_t ferry_ascendc_tiling_key(void)
{
	return core_member(current_core())->tiling_key;
}

static void add_site_to_cause(const struct shim_step *step)
{
	if (step->file)
		shim_set_cause("%s (at %s:%u)", shim_cause(), step->file, step->line);
}

void step_fail(struct core *core, const struct shim_step *step)
{
	add_site_to_cause(step);
	core_abandon(core, step->block);
}

static void report(struct core *core, const struct shim_mistake *mistake)
{
	if (shim_ask(mistake_found, mistake))
		core_abandon(core, mistake->step->block);
}

void core_report(struct core *core, const char *title, const char *cure,
		 const struct shim_step *earlier, const struct shim_step *step)
{
	report(core, &(struct shim_mistake){ SHIM_CHECK_KERNELS, title, cure, earlier, step,
					     core->block.stream });
}

static bool remember(uintptr_t hash)
{
	SHIM_LOCKED(&told_lock);

	return !tfind((void *)hash, &told, shim_compare_numbers) &&
	       tsearch((void *)hash, &told, shim_compare_numbers);
}

/* Tells whether nothing has been said with @format of this step's site. A loop asks very often. */
static bool is_news(const struct shim_step *step, const char *format)
{
	static __thread uintptr_t recent[RECENT_SITES];
	const uintptr_t kind = (uintptr_t)format + step->line;
	uintptr_t *slot = &recent[step->line % RECENT_SITES];
	const char *file = step->file ?: step->kernel;

	if (*slot == ((uintptr_t)file ^ kind << 16))
		return false;
	*slot = (uintptr_t)file ^ kind << 16;
	return remember(
		shim_hash(shim_hash(SHIM_HASH_START, file, strlen(file)), &kind, sizeof(kind)));
}

void call_warn(struct core *core, const char *format, ...)
{
	const struct shim_step *step = &core->block.step;
	char text[SHIM_MESSAGE_BYTES];
	va_list arguments;

	if (!shim_settings()->strict && !is_news(step, format))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	shim_set_cause("%s", text);

	if (!shim_settings()->strict) {
		add_site_to_cause(step);
		shim_warn("kernel %s, core %u: %s", step->kernel, step->block, shim_cause());
	} else if (shim_is_observed(mistake_found)) {
		report(core, &(struct shim_mistake){ SHIM_CHECK_STRICT, "misuse", NULL, NULL, step,
						     core->block.stream });
	} else {
		add_site_to_cause(step);
		core_fail(core, step->block, "%s" SHIM_STRICT_NOTE, shim_cause());
	}
}

void ferry_ascendc_note_tail(uint64_t bytes)
{
	const struct shim_step *step = &current_core()->block.step;
	const unsigned int tail = bytes % FERRY_ASCENDC_UNIT_BYTES;

	if (is_news(step, __func__))
		shim_print(
			"note: kernel %s, core %u: %s drops the last %u of %llu bytes, since it copies whole units of 32; DataCopyPad copies any number (at %s:%u)",
			step->kernel, step->block, step->name, tail, (unsigned long long)bytes,
			step->file, step->line);
}

/*
 * The text is made before stdout is locked, because a wild argument leaves the kernel at once. It
 * is flushed, so that it appears even if the program never synchronises.
 */
void ferry_ascendc_printf(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return;
	fwrite(text, 1, length, stdout);
	fflush(stdout);
	free(text);
}
