// SPDX-License-Identifier: MIT
/* Names operations by their cookies, from the tables that the APIs register. */
#include <assert.h>
#include <stdio.h>

#include "core/base/cookie.h"

static const struct shim_api_info *apis[SHIM_APIS];

void shim_register_api(enum shim_api api, const struct shim_api_info *info)
{
	assert(info->call_count <= SHIM_MAX_CALLS);
	apis[api] = info;
}

const struct shim_api_info *shim_cookie_info(uint64_t cookie)
{
	static const struct shim_api_info unknown;
	enum shim_api api = shim_cookie_api(cookie);

	return api < SHIM_APIS && apis[api] ? apis[api] : &unknown;
}

const char *shim_cookie_name(uint64_t cookie)
{
	const struct shim_api_info *info = shim_cookie_info(cookie);
	unsigned int call = shim_cookie_call(cookie);

	return call < info->call_count && info->calls[call] ? info->calls[call] : "an operation";
}

const char *shim_cookie_tag(uint64_t cookie)
{
	const struct shim_api_info *info = shim_cookie_info(cookie);

	return info->tag ? info->tag(cookie) : NULL;
}

void shim_name_call(char *text, size_t size, uint64_t cookie)
{
	if (shim_cookie_item(cookie) == SHIM_NO_ITEM)
		snprintf(text, size, "%s", shim_cookie_name(cookie));
	else
		snprintf(text, size, "%s item %u", shim_cookie_name(cookie),
			 shim_cookie_item(cookie));
}
