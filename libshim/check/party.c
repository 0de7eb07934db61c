// SPDX-License-Identifier: MIT
/* Puts a call, or a step of a kernel, into words as one side of a finding. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "check/private.h"
#include "core/base/cookie.h"

const char *const pipe_names[SHIM_PIPES + 1] = { "S", "V", "MTE2", "MTE3", "ALL" };

static struct party new_party(const char *role, uint32_t stream)
{
	struct party party = { .item = SHIM_NO_ITEM, .stream = stream, .pid = getpid() };

	SET_TEXT(party.role, "%s", role);
	return party;
}

struct party kernel_party(const char *role, const struct shim_step *step, uint32_t stream)
{
	struct party party = new_party(role, stream);
	const size_t length = strlen(step->file ?: "");

	SET_TEXT(party.call, "%s", step->name ?: "a call");
	SET_TEXT(party.kernel, "%s", step->kernel);
	SET_TEXT(party.pipe, "%s", pipe_names[step->pipe]);
	party.core = step->block;
	party.location.line = (int)step->line;
	if (step->instruction)
		party.location = *locate(step->instruction);
	else if (step->file)
		SET_TEXT(party.location.file, "%s",
			 step->file + length - MIN(length, sizeof(party.location.file) - 1));
	return party;
}

struct party make_party(const char *role, struct call call, uint32_t stream)
{
	struct party party;

	if (call.step) {
		party = kernel_party(role, call.step, stream);
		party.core = call.block;
		return party;
	}
	party = new_party(role, stream);
	party.location = *locate(call.caller);
	if (call.cookie != NO_COOKIE) {
		SET_TEXT(party.call, "%s", shim_cookie_name(call.cookie));
		party.item = shim_cookie_item(call.cookie);
	} else if (call.callee) {
		name_export(call.callee, party.call, sizeof(party.call));
	} else {
		SET_TEXT(party.call, "the host");
	}
	return party;
}
