// SPDX-License-Identifier: MIT
/*
 * Three things differ:
 *
 * - [aicore] is a qualifier. It is removed.
 * - A kernel may have the name of a function in libm. It gets C++ linkage, and so is an overload.
 * - Add<float>(a, b, c, n) finds AscendC::Add by its arguments. Before C++20, g++ first wants to
 *   see some template of that name, so one is declared that no call can match.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "dialect.h"
#include "tokens.h"

/* A function of namespace AscendC, and how the rest of the text uses its name. */
struct call {
	struct token name;
	bool has_template_arguments;
	bool means_something_else;
};

static bool is_qualifier(const struct tokens *tokens, ptrdiff_t at)
{
	return token_is(tokens, at, "[") && token_is(tokens, at + 1, "aicore") &&
	       token_is(tokens, at + 2, "]") &&
	       (token_is_word(tokens, at + 3) || token_is(tokens, at + 3, "~") ||
		token_is(tokens, at + 3, "::"));
}

static bool is_in_libm(const struct token *name)
{
	void *library = dlopen(LIBM_SO, RTLD_LAZY), *address;
	char text[64];
	Dl_info owner;

	snprintf(text, sizeof(text), "%.*s", (int)(name->end - name->start), name->start);
	address = library ? dlsym(library, text) : NULL;
	return address && dladdr(address, &owner) && strstr(owner.dli_fname, LIBM_SO);
}

/* In libm only sincos() returns nothing, and its first parameter is a real number. */
static bool is_clashing_linkage(const struct tokens *tokens, ptrdiff_t at)
{
	static const char *const reals[] = { "float", "double", "long", NULL };
	ptrdiff_t type = at + 1;

	if (!token_is(tokens, at, "\"C\"") || !token_is(tokens, at - 1, "extern"))
		return false;
	if (is_qualifier(tokens, type))
		type += 3;
	return token_is(tokens, type, "void") && token_is_word(tokens, type + 1) &&
	       token_is(tokens, type + 2, "(") && !token_is_any(tokens, type + 3, reals) &&
	       is_in_libm(&tokens->at[type + 1]);
}

/* Returns the end of the namespace AscendC that begins at @at, or NO_TOKEN if none does. */
static ptrdiff_t namespace_end(const struct tokens *tokens, ptrdiff_t at)
{
	if (!token_is(tokens, at, "namespace") || !token_is(tokens, at + 1, "AscendC") ||
	    !token_is(tokens, at + 2, "{"))
		return NO_TOKEN;
	return token_partner(tokens, at + 2);
}

static int compare_calls(const void *left, const void *right)
{
	const struct token *a = left, *b = right;
	const ptrdiff_t longer = (a->end - a->start) - (b->end - b->start);

	if (longer)
		return longer > 0 ? 1 : -1;
	return memcmp(a->start, b->start, a->end - a->start);
}

/* Enters the functions that return nothing, as only those take tensors and template arguments. */
static int learn_calls(const struct tokens *tokens, ptrdiff_t at, ptrdiff_t end, void **calls)
{
	for (; at >= 0 && at < end; at++) {
		struct call *call, **entered;

		if (token_is(tokens, at, "{") && (at = token_partner(tokens, at)) == NO_TOKEN)
			break;
		if (!token_is(tokens, at, "void") || !token_is_word(tokens, at + 1) ||
		    !token_is(tokens, at + 2, "("))
			continue;
		call = calloc(1, sizeof(*call));
		if (!call)
			return -ENOMEM;
		call->name = tokens->at[at + 1];
		entered = tsearch(call, calls, compare_calls);
		if (!entered || *entered != call)
			free(call);
		if (!entered)
			return -ENOMEM;
	}
	return 0;
}

static void note_use(const struct tokens *tokens, ptrdiff_t at, void *const *calls)
{
	static const char *const joiners[] = { "::", ".", "->", NULL };
	struct call **call = tfind(&tokens->at[at], calls, compare_calls);

	if (!call || token_is_any(tokens, at - 1, joiners))
		return;
	if (token_is(tokens, at + 1, "<"))
		(*call)->has_template_arguments = true;
	else if (!token_is(tokens, at + 1, "("))
		(*call)->means_something_else = true;
}

/* Gives the first namespace AscendC in *first, or NO_TOKEN. */
static int find_calls(const struct tokens *tokens, void **calls, ptrdiff_t *first)
{
	ptrdiff_t end;

	*first = NO_TOKEN;
	for (ptrdiff_t at = 0; at < tokens->count; at++) {
		if ((end = namespace_end(tokens, at)) == NO_TOKEN)
			continue;
		*first = *first == NO_TOKEN ? at : *first;
		if (learn_calls(tokens, at + 3, end, calls))
			return -ENOMEM;
		at = end;
	}
	for (ptrdiff_t at = 0; *calls && at < tokens->count; at++) {
		if ((end = namespace_end(tokens, at)) != NO_TOKEN)
			at = end;
		else if (token_is_word(tokens, at))
			note_use(tokens, at, calls);
	}
	return 0;
}

static void declare_call(const void *node, VISIT visit, void *out)
{
	const struct call *call = *(struct call *const *)node;

	if ((visit == postorder || visit == leaf) && call->has_template_arguments &&
	    !call->means_something_else)
		fprintf(out, "template <typename T> void %.*s(typename T::ferry_no_match); ",
			(int)(call->name.end - call->name.start), call->name.start);
}

int adapt_dialect(const char *text, size_t length, FILE *out)
{
	const char *written = text;
	struct tokens tokens;
	void *calls = NULL;
	ptrdiff_t first;
	int error = tokenize(text, length, &tokens) ?: find_calls(&tokens, &calls, &first);
	/* A file with neither the language nor a launch is the host's, and its names stay. */
	const bool has_kernels = !error && (first != NO_TOKEN || memmem(text, length, "<<<", 3));

	for (ptrdiff_t at = 0; !error && at < tokens.count; at++) {
		const struct token *token = &tokens.at[at];

		if (at != first && !is_qualifier(&tokens, at) &&
		    !(has_kernels && is_clashing_linkage(&tokens, at)))
			continue;
		fwrite(written, 1, token->start - written, out);
		written = token->start;
		if (at == first) {
			twalk_r(calls, declare_call, out);
		} else if (token->kind == TOKEN_LITERAL) {
			fputs("\"C++\"", out);
			written = token->end;
		} else {
			for (at += 2; written < tokens.at[at].end; written++)
				fputc(*written == '\n' ? '\n' : ' ', out);
		}
	}
	fwrite(written, 1, text + length - written, out);
	tdestroy(calls, free);
	free(tokens.at);
	return error;
}
