// SPDX-License-Identifier: MIT
/* Splits source into tokens. Malformed source is never an error here; g++ reports it later. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tokens.h"

#define MAX_RAW_DELIMITER 16

static bool begins(const char *at, const char *end, const char *prefix)
{
	return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

/* Returns the place after @closer, or that of an earlier newline. A backslash hides either. */
static const char *skip_until(const char *at, const char *end, char closer)
{
	while (at < end && *at != '\n') {
		if (*at == closer)
			return at + 1;
		at += *at == '\\' && at + 1 < end ? 2 : 1;
	}
	return at;
}

static const char *skip_past(const char *at, const char *end, const char *closer, size_t length)
{
	const char *found = memmem(at, end - at, closer, length);

	return found ? found + length : end;
}

static const char *skip_raw_string(const char *quote, const char *end)
{
	char closer[MAX_RAW_DELIMITER + 2] = ")";
	const char *open = memchr(quote, '(', end - quote);
	size_t length;

	if (!open || open - quote > MAX_RAW_DELIMITER + 1)
		return skip_until(quote + 1, end, '"');
	length = open - quote;
	memcpy(closer + 1, quote + 1, length - 1);
	closer[length] = '"';
	return skip_past(open, end, closer, length + 1);
}

static bool is_raw_prefix(const char *start, const char *end)
{
	if (begins(start, end, "u8"))
		start += 2;
	else if (*start == 'u' || *start == 'U' || *start == 'L')
		start++;
	return end - start == 1 && *start == 'R';
}

static struct token read_token(const char *start, const char *end)
{
	bool number = isdigit((unsigned char)*start);
	const char *at = start;

	if (*at == '"' || *at == '\'')
		return (struct token){ start, skip_until(at + 1, end, *at), TOKEN_LITERAL };
	if (!is_word_byte(*at)) {
		at += begins(at, end, "::") || begins(at, end, "->") ? 2 : 1;
		return (struct token){ start, at, TOKEN_PUNCTUATOR };
	}

	/* The quote in 1'000 opens no character literal. */
	while (at < end && (is_word_byte(*at) || (number && (*at == '\'' || *at == '.'))))
		at++;
	if (at < end && *at == '"' && is_raw_prefix(start, at))
		return (struct token){ start, skip_raw_string(at, end), TOKEN_LITERAL };
	return (struct token){ start, at, number ? TOKEN_LITERAL : TOKEN_WORD };
}

static int append(struct tokens *tokens, ptrdiff_t *capacity, struct token token)
{
	if (tokens->count == *capacity) {
		struct token *grown;

		*capacity = *capacity * 2 + 256;
		grown = reallocarray(tokens->at, *capacity, sizeof(*grown));
		if (!grown)
			return -ENOMEM;
		tokens->at = grown;
	}
	tokens->at[tokens->count++] = token;
	return 0;
}

int tokenize(const char *text, size_t length, struct tokens *tokens)
{
	const char *at = text, *end = text + length;
	bool line_is_blank = true, in_directive = false;
	ptrdiff_t capacity = 0;

	*tokens = (struct tokens){};
	while (at < end) {
		if (*at == '\n') {
			line_is_blank = true;
			in_directive = false;
			at++;
		} else if (isspace((unsigned char)*at)) {
			at++;
		} else if (begins(at, end, "\\\n")) {
			at += 2;
		} else if (begins(at, end, "//")) {
			at = skip_until(at, end, '\n');
		} else if (begins(at, end, "/*")) {
			at = skip_past(at + 2, end, "*/", 2);
		} else {
			struct token token = read_token(at, end);

			in_directive |= line_is_blank && *at == '#';
			line_is_blank = false;
			if (!in_directive && append(tokens, &capacity, token))
				return -ENOMEM;
			at = token.end;
		}
	}
	return 0;
}

bool token_is(const struct tokens *tokens, ptrdiff_t index, const char *spelling)
{
	const struct token *token;

	if (index < 0 || index >= tokens->count)
		return false;
	token = &tokens->at[index];
	return (size_t)(token->end - token->start) == strlen(spelling) &&
	       begins(token->start, token->end, spelling);
}

bool token_is_word(const struct tokens *tokens, ptrdiff_t index)
{
	return index >= 0 && index < tokens->count && tokens->at[index].kind == TOKEN_WORD;
}

bool token_is_any(const struct tokens *tokens, ptrdiff_t index, const char *const *spellings)
{
	for (; *spellings; spellings++)
		if (token_is(tokens, index, *spellings))
			return true;
	return false;
}

int token_nesting(const struct tokens *tokens, ptrdiff_t index)
{
	static const char *const openers[] = { "(", "[", "{", NULL };
	static const char *const closers[] = { ")", "]", "}", NULL };

	return token_is_any(tokens, index, openers) - token_is_any(tokens, index, closers);
}

ptrdiff_t token_partner(const struct tokens *tokens, ptrdiff_t index)
{
	int step = token_nesting(tokens, index);
	ptrdiff_t depth = 0;

	for (; step && index >= 0 && index < tokens->count; index += step) {
		depth += token_nesting(tokens, index);
		if (!depth)
			return index;
	}
	return NO_TOKEN;
}

void tokens_print(const struct tokens *tokens, ptrdiff_t first, ptrdiff_t end, bool quoted,
		  FILE *out)
{
	for (ptrdiff_t i = first; i < end; i++) {
		if (i > first && tokens->at[i - 1].end != tokens->at[i].start)
			fputc(' ', out);
		for (const char *at = tokens->at[i].start; at < tokens->at[i].end; at++) {
			if (quoted && (*at == '"' || *at == '\\'))
				fputc('\\', out);
			fputc(*at, out);
		}
	}
}
