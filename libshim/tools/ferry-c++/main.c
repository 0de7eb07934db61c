// SPDX-License-Identifier: MIT
/*
 * ferry-c++: g++ for Ascend C. It is ccec and bisheng too.
 *
 * g++ reads the command line itself, so all its options keep their meaning. A specs
 * file teaches it the SDK and the .asc suffix, and -wrapper has it call this program
 * again for each stage. Launches are rewritten after preprocessing, which covers
 * those in headers and macros.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "options.h"
#include "stage.h"

/* The command has this much room for the arguments that main() adds, and for its NULL. */
#define OWN_ARGUMENTS 16

static __attribute__((format(printf, 1, 2))) char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, pattern);
	length = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	if (length < 0)
		errx(1, "out of memory");
	return text;
}

/* Returns the SDK's directory. @self has its links resolved, so it is SDK/bin/ferry-c++. */
static char *find_sdk(const char *self)
{
	char *sdk = realpath(format("%.*s..", (int)(basename(self) - self), self), NULL);

	if (!sdk || access(format("%s/include/kernel_operator.h", sdk), R_OK))
		errx(1,
		     "%s is not in the bin directory of an SDK; link to it instead of copying it",
		     self);
	return sdk;
}

/* g++ splits the value of -wrapper at commas, so a path with one is passed as a descriptor. */
static char *wrapper_value(const char *self)
{
	int fd;

	if (!strchr(self, ','))
		return format("%s," STAGE_OPTION, self);
	fd = open(self, O_PATH);
	if (fd < 0)
		err(1, "%s", self);
	return format("/proc/self/fd/%d," STAGE_OPTION, fd);
}

/* Returns the text of the C++ source that @argument names, or NULL for any other argument. */
static char *read_source(const char *argument, size_t *length)
{
	static const char *const suffixes[] = { ".asc", ".cpp", ".cc", ".cxx", ".c++", ".C" };
	const char *suffix = strrchr(argument, '.');
	struct stat status;

	if (!suffix || *argument == '-' || stat(argument, &status) || !S_ISREG(status.st_mode))
		return NULL;
	for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++)
		if (!strcmp(suffix, suffixes[i]))
			return read_file(argument, length);
	return NULL;
}

/*
 * Returns true if the command builds a whole program from sources that use launch headers. No
 * later command needs those headers, so they can go in a temporary directory.
 */
static bool needs_temporary_headers(char **arguments)
{
	bool mentioned = false;

	for (; *arguments; arguments++) {
		size_t length;
		char *text;

		if (!strcmp(*arguments, "-c") || !strcmp(*arguments, "-S") ||
		    !strcmp(*arguments, "-E") || !strncmp(*arguments, "-M", 2))
			return false;
		text = read_source(*arguments, &length);
		mentioned |= text &&
			     (strstr(text, "aclrtlaunch_") || strstr(text, "ACLRT_LAUNCH_KERNEL"));
		free(text);
	}
	return mentioned;
}

/*
 * Writes the launch headers before g++ starts, because a file may include one before the
 * compiler has reached the kernel that it declares.
 */
static void write_headers_ahead(char **arguments, const char *directory)
{
	if (mkdir(directory, 0777) && errno != EEXIST)
		err(1, "cannot create %s", directory);
	for (; *arguments; arguments++) {
		size_t length;
		char *text = read_source(*arguments, &length);

		if (text)
			free(add_stubs(text, &length, directory));
	}
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

static int run_and_remove(char **command, const char *directory)
{
	int error, status;
	pid_t child;

	error = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
	if (!error && waitpid(child, &status, 0) < 0)
		error = errno;
	nftw(directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
	if (error)
		errx(127, "cannot run %s: %s", command[0], strerror(error));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static char **add_target_macros(char **next, const struct target *target)
{
	if (target) {
		*next++ = format("-D__CCE_AICORE__=%d", target->core_version);
		*next++ = format("-D__NPU_ARCH__=%d", target->npu_arch);
	}
	return next;
}

static int print_target_macros(const struct target *target)
{
	char *macros[OWN_ARGUMENTS], **end = add_target_macros(macros, target);

	for (char **macro = macros; macro < end; macro++)
		puts(*macro);
	return 0;
}

/* The compiler's stage adds the instrumentation. Only debug information names its lines. */
static char **add_check_options(char **command, char **next)
{
	bool has_debug_information = false;

	for (; command < next; command++) {
		if (!strncmp(*command, "-fsanitize=", strlen("-fsanitize=")) &&
		    (strstr(*command, "address") || strstr(*command, "thread")))
			errx(1, "--check cannot be combined with %s", *command);
		has_debug_information |= !strncmp(*command, "-g", 2);
	}
	if (!has_debug_information)
		*next++ = "-g1";
	*next++ = "-fno-lto";
	return next;
}

static void set_for_stages(const char *name, const char *value)
{
	if (value && *value ? setenv(name, value, 1) : unsetenv(name))
		err(1, "cannot set the environment");
}

int main(int argc, char **argv)
{
	char *self, *sdk, *headers, *temporary = NULL;
	struct options options = { 0 };
	char *command[argc + OWN_ARGUMENTS], **next = command;

	if (argc > 2 && !strcmp(argv[1], STAGE_OPTION))
		run_stage(argc - 2, argv + 2);

	self = realpath("/proc/self/exe", NULL);
	if (!self)
		err(1, "cannot find my own path");
	sdk = find_sdk(self);

	*next++ = getenv("FERRY_CXX") ?: "g++";
	*next++ = format("-specs=%s/share/ferry/ferry-c++.specs", sdk);
	*next++ = "-no-integrated-cpp";
	*next++ = "-wrapper";
	*next++ = wrapper_value(self);
	next = take_options(argv + 1, next, &options);
	if (options.print_macros)
		return print_target_macros(options.target);
	next = add_target_macros(next, options.target);
	if (options.manual_sync)
		*next++ = "-DFERRY_ASCENDC_MANUAL_SYNC=true";
	if (options.check)
		next = add_check_options(command, next);

	headers = options.headers;
	if (!headers && needs_temporary_headers(argv + 1)) {
		temporary = mkdtemp(format("%s/ferry-c++.XXXXXX", getenv("TMPDIR") ?: "/tmp"));
		if (!temporary)
			err(1, "cannot create a directory for launch headers");
		headers = temporary;
	}
	if (headers) {
		write_headers_ahead(argv + 1, headers);
		*next++ = format("-I%s", headers);
		/* builtin.h would define the word away, and the stages find kernels by it. */
		*next++ = "-D__global__=__global__";
	}
	*next = NULL;
	set_for_stages("FERRY_CXX_SDK", sdk);
	set_for_stages(HEADERS_VARIABLE, headers);
	set_for_stages(HOST_SOURCES_VARIABLE, options.host_sources);
	set_for_stages(CHECK_VARIABLE, options.check ? "1" : NULL);

	if (temporary)
		return run_and_remove(command, temporary);
	execvp(command[0], command);
	err(127, "cannot run %s", command[0]);
}
