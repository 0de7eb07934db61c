// SPDX-License-Identifier: MIT
/* Keeps a copy of the SHIM_PER_PROCESS variables from load time, and restores it in a child. */
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"

/* The linker defines these two around the section. */
extern char __start_shim_per_process[], __stop_shim_per_process[];

static void *image;

static size_t image_bytes(void)
{
	return (uintptr_t)__stop_shim_per_process - (uintptr_t)__start_shim_per_process;
}

static void restore_image(void)
{
	memcpy(__start_shim_per_process, image, image_bytes());
}

/* This runs after every SHIM_CONSTRUCTOR, so that a child keeps what those have set up. */
static void __attribute__((constructor(102))) save_image(void)
{
	image = malloc(image_bytes());
	if (!image) {
		shim_print("there is no memory to load the library");
		abort();
	}
	memcpy(image, __start_shim_per_process, image_bytes());
	pthread_atfork(NULL, NULL, restore_image);
}
