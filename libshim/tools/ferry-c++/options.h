/* SPDX-License-Identifier: MIT */
/* The options that g++ does not know: those of the card's compilers, and Ferry's own. */
#ifndef FERRY_CXX_OPTIONS_H
#define FERRY_CXX_OPTIONS_H

#include <stdbool.h>

/* A generation of AI cores. */
struct target {
	const char *soc; /* The names of its chips begin so. */
	const char *arch; /* So do its values of --cce-aicore-arch. */
	int core_version; /* This is __CCE_AICORE__, and the next is __NPU_ARCH__. */
	int npu_arch;
};

struct options {
	char *headers;
	const struct target *target;
	bool check;
	bool manual_sync;
	bool print_macros;
	/*
	 * These are the files under "-x c++" in a command that has "-x cce" too, each after a
	 * newline.
	 */
	char *host_sources;
};

/*
 * Takes those options out of @arguments, and writes the rest for g++ from @next on. Returns the end
 * of what it wrote, which is no longer than @arguments. An error ends the process.
 */
char **take_options(char **arguments, char **next, struct options *options);

#endif /* FERRY_CXX_OPTIONS_H */
