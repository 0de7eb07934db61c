// SPDX-License-Identifier: MIT
/*
 * FERRY_FAULT: its grammar, and the faults of allocations and links. io_fault.c has those of files.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/stream/stream.h"
#include "debug/private.h"

#define GRAMMAR                                                                                  \
	"io=ERRNO@N, io=short@N, io=timeout@N, io=invalid@N, io=delay:TIME, alloc=ENOMEM@N, "    \
	"link.LINK=down or link.LINK=RATE. @N is the Nth call and @N+ all from it on; ERRNO is " \
	"like EIO, TIME like 50ms (us, ms, s), RATE like 100MB/s (B, KB, MB, GB); LINK is sio, " \
	"hccs, pcie or roce"

#define MAX_RULES 32
#define MAX_ERRNO 255
/* Only this much of a wrong rule is quoted, so that the message has room for the grammar. */
#define MAX_QUOTED 200

/* A rule applies to the calls numbered @first to @last, counting from 1. */
struct rule {
	bool allocation; /* Otherwise it is about file I/O. */
	uint64_t first;
	uint64_t last;
	struct io_fault fault;
};

static struct {
	struct rule rules[MAX_RULES];
	unsigned int count;
	bool io; /* Some rule is about file I/O. */
	struct ferry_link_config links[FERRY_LINKS]; /* .link is zero where there is no rule. */
} faults;

static const struct shim_unit rates[] = {
	{ "B/s", 1 },	 { "KB/s", 1e3 }, { "kB/s", 1e3 },
	{ "MB/s", 1e6 }, { "GB/s", 1e9 }, { NULL, 0 },
};

static SHIM_PER_PROCESS uint64_t io_calls, alloc_calls;

static bool parse_errno(const char **text, int *error)
{
	size_t length = strcspn(*text, "@,");

	for (*error = 1; *error <= MAX_ERRNO; ++*error) {
		const char *name = strerrorname_np(*error);

		if (name && strlen(name) == length && shim_parse_word(text, name))
			return true;
	}
	return false;
}

/* Without an "@", a rule applies to every call. */
static bool parse_calls(const char **text, struct rule *rule)
{
	rule->first = 1;
	rule->last = UINT64_MAX;
	if (!shim_parse_word(text, "@"))
		return true;
	if (!shim_parse_digits(text, &rule->first) || !rule->first)
		return false;
	if (!shim_parse_word(text, "+"))
		rule->last = rule->first;
	return true;
}

static bool parse_io(const char **text, struct io_fault *fault)
{
	if (shim_parse_word(text, "delay:"))
		return shim_parse_time(text, &fault->delay_ns);
	if (shim_parse_word(text, "short"))
		fault->effect = SHIM_IO_SHORT;
	else if (shim_parse_word(text, "timeout"))
		fault->effect = SHIM_IO_TIMEOUT;
	else if (shim_parse_word(text, "invalid"))
		fault->effect = SHIM_IO_INVALID;
	else if (parse_errno(text, &fault->error))
		fault->effect = SHIM_IO_ERROR;
	return fault->effect != SHIM_IO_NORMAL;
}

static bool parse_link(const char **text)
{
	enum ferry_link link = FERRY_LINK_SIO;
	uint64_t rate;

	while (link < FERRY_LINKS && !shim_parse_word(text, shim_link_name(link)))
		link++;
	if (link == FERRY_LINKS || !shim_parse_word(text, "="))
		return false;
	faults.links[link].link = link;
	if (shim_parse_word(text, "down"))
		faults.links[link].flags = FERRY_LINK_DOWN;
	else if (shim_parse_amount(text, rates, &rate))
		faults.links[link].bytes_per_second = rate;
	else
		return false;
	return true;
}

static bool parse_rule(const char **text)
{
	struct rule *rule = &faults.rules[faults.count];

	if (shim_parse_word(text, "link."))
		return parse_link(text);
	if (shim_parse_word(text, "alloc=ENOMEM"))
		rule->allocation = true;
	else if (shim_parse_word(text, "io=") && parse_io(text, &rule->fault))
		faults.io = true;
	else
		return false;
	faults.count++;
	return parse_calls(text, rule);
}

static int parse(void)
{
	const char *text = shim_env("FERRY_FAULT");

	memset(&faults, 0, sizeof(faults));
	while (text && *text) {
		const char *rule = text + strspn(text, " "), *peek = rule;

		text = rule;
		if (faults.count == MAX_RULES && !shim_parse_word(&peek, "link."))
			return shim_fail(-EINVAL,
					 "FERRY_FAULT has more than %d rules for io and alloc",
					 MAX_RULES);
		if (!parse_rule(&text) || (*text && !shim_parse_word(&text, ",")))
			return shim_fail(
				-EINVAL,
				"FERRY_FAULT: \"%.*s\" is not a rule. The variable is a comma-separated list of " GRAMMAR,
				(int)MIN(strcspn(rule, ","), MAX_QUOTED), rule);
	}
	return 0;
}

static bool applies(const struct rule *rule, bool allocation, uint64_t call)
{
	return rule->allocation == allocation && call >= rule->first && call <= rule->last;
}

struct io_fault fault_next_io(void)
{
	uint64_t call = __atomic_add_fetch(&io_calls, 1, __ATOMIC_RELAXED);
	struct io_fault fate = { SHIM_IO_NORMAL, 0, 0 };

	for (unsigned int i = 0; i < faults.count; i++) {
		const struct rule *rule = &faults.rules[i];

		if (!applies(rule, false, call))
			continue;
		if (rule->fault.delay_ns) {
			fate.delay_ns = rule->fault.delay_ns;
		} else if (fate.effect == SHIM_IO_NORMAL) {
			fate.effect = rule->fault.effect;
			fate.error = rule->fault.error;
		}
	}
	return fate;
}

static int fail_allocation(void)
{
	uint64_t call = __atomic_add_fetch(&alloc_calls, 1, __ATOMIC_RELAXED);

	for (unsigned int i = 0; i < faults.count; i++) {
		if (applies(&faults.rules[i], true, call))
			return shim_fail(-ENOMEM, "FERRY_FAULT fails device allocation %" PRIu64,
					 call);
	}
	return 0;
}

static int impair_links(int fd)
{
	for (int link = 0; link < FERRY_LINKS; link++) {
		struct ferry_link_config config = faults.links[link];

		config.size = sizeof(config);
		if (config.link && shim_ioctl_on(fd, FERRY_IOCTL_LINK_CONFIG, &config))
			return shim_fail(-EINVAL, "FERRY_FAULT: the driver refuses link.%s: %m",
					 shim_link_name(link));
	}
	return 0;
}

static void attach(void)
{
	if (!shim_env("FERRY_FAULT"))
		return;
	shim_forbid_shortcuts();
	shim_observe(device_opening, impair_links);
	shim_observe(device_allocating, fail_allocation);
	if (faults.io)
		io_fault_attach();
}

const struct aid fault_aid = { parse, attach };
