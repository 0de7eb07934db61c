/* SPDX-License-Identifier: MIT */
/* The rewriter, which turns the launch syntax of Ascend C into C++ that g++ accepts. */
#ifndef FERRY_CXX_REWRITE_H
#define FERRY_CXX_REWRITE_H

#include <stddef.h>
#include <stdio.h>

struct rewrite_error {
	size_t offset; /* Where the malformed launch has its "<<<" in the text. */
	const char *cause; /* A static string that says what is wrong. */
};

/**
 * rewrite_launches() - Turn each kernel<<<...>>>(...) into plain C++
 * @text: preprocessed source; any bytes are safe, and no terminator is needed
 * @length: its length
 * @out: gets the whole text, with every line where it was
 * @error: says where and why, if the result is -EINVAL
 *
 * Return: the number of launches, -EINVAL for a malformed one, or -ENOMEM.
 */
int rewrite_launches(const char *text, size_t length, FILE *out, struct rewrite_error *error);

#endif /* FERRY_CXX_REWRITE_H */
