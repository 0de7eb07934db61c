/* SPDX-License-Identifier: MIT */
/* Lets HCOMM clean up after an AI CPU kernel, which is a C function that runs as a host task. */
#ifndef SHIM_ACL_KERNEL_H
#define SHIM_ACL_KERNEL_H

/*
 * Sets the one function that runs on a kernel's thread whenever the kernel has returned. Call this
 * from a constructor. If the listener fails, so does the kernel, and the listener's cause completes
 * the sentence "kernel K returned N while ...".
 */
void acl_on_kernel_return(int (*listener)(const char *kernel));

#endif
