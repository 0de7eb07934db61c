// SPDX-License-Identifier: MIT
/*
 * Turns each kernel<<<configuration>>>(arguments) into a call of ferry_ascendc::chevrons().
 *
 * Only the two chevrons are replaced, and text is put around the kernel's name. Everything else
 * stays where it is, so the compiler splits the arguments itself and lines keep their numbers.
 *
 * The name is wrapped in two lambdas. The first yields the kernel's address if the name means
 * one function. Otherwise the second calls it by name; see ascendc/launch.h.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rewrite.h"
#include "tokens.h"

/* The indexes of the tokens at which a launch's kernel, its "<<<" and its ">>>" begin. */
struct launch {
	ptrdiff_t kernel;
	ptrdiff_t open;
	ptrdiff_t close;
};

static bool is_chevron(const struct tokens *tokens, ptrdiff_t index, const char *angle)
{
	return token_is(tokens, index, angle) && token_is(tokens, index + 1, angle) &&
	       token_is(tokens, index + 2, angle) &&
	       tokens->at[index + 2].start == tokens->at[index].start + 2;
}

/* "operator<<<T>" is no launch: it names a specialisation of operator<<. */
static bool opens_launch(const struct tokens *tokens, ptrdiff_t index)
{
	return is_chevron(tokens, index, "<") && !token_is(tokens, index - 1, "operator");
}

static bool is_name(const struct tokens *tokens, ptrdiff_t index)
{
	static const char *const before_expression[] = {
		"constexpr", "do", "else", "for", "if", "return", "switch", "while", NULL,
	};

	return token_is_word(tokens, index) && !token_is_any(tokens, index, before_expression);
}

/* Returns the "<" that opens the template arguments whose ">" is at @index, or NO_TOKEN. */
static ptrdiff_t template_start(const struct tokens *tokens, ptrdiff_t index)
{
	ptrdiff_t depth = 0;

	for (; index >= 0; index--) {
		if (token_is(tokens, index, ";") || token_nesting(tokens, index) > 0)
			break;
		if (token_nesting(tokens, index) < 0) {
			index = token_partner(tokens, index);
		} else if (token_is(tokens, index, ">")) {
			depth++;
		} else if (token_is(tokens, index, "<")) {
			/* Two in a row are a shift, as in k<1 << 4>. */
			if (token_is(tokens, index - 1, "<"))
				index--;
			else if (!--depth)
				return index;
		}
	}
	return NO_TOKEN;
}

/* Returns the first token of the postfix expression that ends at @last, or NO_TOKEN. */
static ptrdiff_t expression_start(const struct tokens *tokens, ptrdiff_t last)
{
	static const char *const joiners[] = { "::", ".", "->", NULL };
	ptrdiff_t at = last;

	while (at >= 0) {
		if (token_is(tokens, at, ">")) {
			at = template_start(tokens, at) - 1;
		} else if (token_is(tokens, at, "]")) {
			at = token_partner(tokens, at) - 1;
		} else if (token_is(tokens, at, ")")) {
			at = token_partner(tokens, at);
			if (!is_name(tokens, at - 1) && !token_is(tokens, at - 1, ">"))
				return at;
			at--;
		} else if (!is_name(tokens, at)) {
			break;
		} else {
			if (token_is(tokens, at - 1, "template"))
				at--;
			if (!token_is_any(tokens, at - 1, joiners))
				return at;
			if (token_is(tokens, at - 1, "::") && !is_name(tokens, at - 2) &&
			    !token_is(tokens, at - 2, ">"))
				return at - 1;
			at -= 2;
		}
	}
	return NO_TOKEN;
}

/*
 * Returns the ">>>" that closes the launch, or NO_TOKEN. It is the last one before a "(",
 * because a cast to a nested template in the configuration can end in ">>>(" too.
 */
static ptrdiff_t closing_chevron(const struct tokens *tokens, ptrdiff_t open)
{
	ptrdiff_t found = NO_TOKEN;

	for (ptrdiff_t at = open + 3; at < tokens->count; at++) {
		if (token_is(tokens, at, ";") || token_nesting(tokens, at) < 0 ||
		    opens_launch(tokens, at))
			break;
		if (is_chevron(tokens, at, ">") && token_is(tokens, at + 3, "("))
			found = at;
		if (token_nesting(tokens, at) > 0)
			at = token_partner(tokens, at);
		if (at == NO_TOKEN)
			break;
	}
	return found;
}

/*
 * Completes @launch from its "<<<", and returns NULL or a message that says what is wrong. The
 * text before @written has been output, so the kernel's name cannot begin there.
 */
static const char *parse(const struct tokens *tokens, const char *written, struct launch *launch)
{
	launch->kernel = expression_start(tokens, launch->open - 1);
	if (launch->kernel == NO_TOKEN || tokens->at[launch->kernel].start < written)
		return "expected a kernel's name before '<<<'";
	for (ptrdiff_t i = launch->kernel; i < launch->open; i++)
		if (memchr(tokens->at[i].start, '\n', tokens->at[i].end - tokens->at[i].start))
			return "the kernel's name holds a literal of several lines";

	launch->close = closing_chevron(tokens, launch->open);
	if (launch->close == NO_TOKEN)
		return "expected '>>>(arguments)' to end this launch";
	if (launch->close == launch->open + 3)
		return "expected the number of blocks after '<<<'";
	for (ptrdiff_t i = launch->open + 1; i < launch->close; i++)
		if (opens_launch(tokens, i))
			return "unexpected '<<<' inside a launch's configuration";
	return NULL;
}

static void copy_text(const char *from, const char *to, FILE *out)
{
	fwrite(from, 1, to - from, out);
}

/* Outputs the text from @written to the end of the rewritten ">>>", and returns that end. */
static const char *emit(const struct tokens *tokens, const struct launch *launch,
			const char *written, FILE *out)
{
	const char *kernel = tokens->at[launch->kernel].start;
	const char *open = tokens->at[launch->open].start;
	const char *close = tokens->at[launch->close].start;

	copy_text(written, kernel, out);
	fputs(" ::ferry_ascendc::chevrons([&](auto ferry_pick) -> decltype(ferry_pick(", out);
	tokens_print(tokens, launch->kernel, launch->open, false, out);
	fputs(")) { return ferry_pick(", out);
	copy_text(kernel, open, out);
	fputs("); }, [&](auto &...ferry_args) { ", out);
	tokens_print(tokens, launch->kernel, launch->open, false, out);
	fputs("(ferry_args...); }, \"", out);
	tokens_print(tokens, launch->kernel, launch->open, true, out);
	fputs("\", ", out);
	copy_text(open + 3, close, out);
	fputc(')', out);
	return close + 3;
}

int rewrite_launches(const char *text, size_t length, FILE *out, struct rewrite_error *error)
{
	const char *written = text;
	struct tokens tokens;
	int result = tokenize(text, length, &tokens);

	for (ptrdiff_t at = 0; result >= 0 && at < tokens.count; at++) {
		struct launch launch = { .open = at };

		if (!opens_launch(&tokens, at))
			continue;
		error->offset = tokens.at[at].start - text;
		error->cause = parse(&tokens, written, &launch);
		if (error->cause) {
			result = -EINVAL;
			break;
		}
		written = emit(&tokens, &launch, written, out);
		at = launch.close + 2;
		result++;
	}
	copy_text(written, text + length, out);
	free(tokens.at);
	return result;
}
