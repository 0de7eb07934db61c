/* SPDX-License-Identifier: MIT */
/* This is just enough of a C++ lexer to tell code from literals, comments and directives. */
#ifndef FERRY_CXX_TOKENS_H
#define FERRY_CXX_TOKENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum token_kind {
	TOKEN_WORD,
	TOKEN_LITERAL,
	TOKEN_PUNCTUATOR
};

/* A token points into the source text. A punctuator is one character, or "::" or "->". */
struct token {
	const char *start;
	const char *end;
	enum token_kind kind;
};

struct tokens {
	struct token *at;
	ptrdiff_t count;
};

#define NO_TOKEN ((ptrdiff_t)-1)

/*
 * Splits any bytes into tokens, and leaves out comments and preprocessor directives. Returns 0
 * or -ENOMEM. Either way the caller frees tokens->at. @text must outlive the tokens.
 */
int tokenize(const char *text, size_t length, struct tokens *tokens);

/*
 * These test the token at @index. An index outside the array matches nothing, so callers may
 * look at neighbours freely. @spellings ends with NULL.
 */
bool token_is(const struct tokens *tokens, ptrdiff_t index, const char *spelling);
bool token_is_word(const struct tokens *tokens, ptrdiff_t index);
bool token_is_any(const struct tokens *tokens, ptrdiff_t index, const char *const *spellings);

/* Returns 1 for an opening parenthesis, bracket or brace, -1 for a closing one, or else 0. */
int token_nesting(const struct tokens *tokens, ptrdiff_t index);

/* Returns the bracket that closes or opens the one at @index, or NO_TOKEN. */
ptrdiff_t token_partner(const struct tokens *tokens, ptrdiff_t index);

/*
 * Prints the tokens from @first up to @end, with one space for whatever lay between two. With
 * @quoted, they are escaped to stand inside a string literal.
 */
void tokens_print(const struct tokens *tokens, ptrdiff_t first, ptrdiff_t end, bool quoted,
		  FILE *out);

#endif /* FERRY_CXX_TOKENS_H */
