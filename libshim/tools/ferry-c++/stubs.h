/* SPDX-License-Identifier: MIT */
/* Generates the aclrtlaunch_NAME functions that ACLRT_LAUNCH_KERNEL calls, and their headers. */
#ifndef FERRY_CXX_STUBS_H
#define FERRY_CXX_STUBS_H

#include <stddef.h>
#include <stdio.h>

/**
 * generate_stubs() - Give each __global__ function that is not a template a launch stub
 * @text: source in which the word __global__ still stands; any bytes are safe
 * @length: its length
 * @directory: gets a header for each stub; NULL for none
 * @out: gets the text without that word, and each stub on its kernel's last line
 *
 * Return: 0, -ENOMEM, or the negative errno with which writing a header failed.
 */
int generate_stubs(const char *text, size_t length, const char *directory, FILE *out);

#endif /* FERRY_CXX_STUBS_H */
