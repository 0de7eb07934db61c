/* SPDX-License-Identifier: MIT */
/* AI CPU kernels: C functions in shared objects, which run as host tasks. */
#ifndef SHIM_ACL_KERNEL_H
#define SHIM_ACL_KERNEL_H

#include <acl/acl_rt_kernel.h>

#include "acl/runtime.h"

/* No call frees an argument list, so a kernel keeps only its latest ones. */
#define ACL_LISTS_PER_KERNEL 1024

struct acl_kernel {
	struct shim_object object;
	struct acl_kernel *next; /* in its binary */
	void *library;
	unsigned int (*entry)(void *arguments);
	pthread_mutex_t lock; /* guards the lists, and their contents */
	uint32_t next_list;
	aclrtArgsHandle lists[ACL_LISTS_PER_KERNEL];
	char name[];
};

/* Gives a reference. */
aclError acl_kernel_get(const char *call, aclrtFuncHandle handle, struct acl_kernel **kernel);

/* Retires the kernel's argument lists. */
void acl_kernel_drop_lists(struct acl_kernel *kernel);

/*
 * Sets, from a constructor, a function that runs on a kernel's thread when the kernel has returned.
 * If it fails, so does the kernel, and its cause completes "kernel K returned N while ...".
 */
void acl_on_kernel_return(int (*listener)(const char *kernel));

#endif
