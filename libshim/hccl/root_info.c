// SPDX-License-Identifier: MIT
/*
 * Writes and reads root info: "ferry1:TOKEN@HOST", and then "@IP@PORT" if the root listens.
 *
 * It is a short text, and no byte beyond it is read or written. Programs such as FlagCX keep it in
 * 256 bytes, which is far less than the struct.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/host.h"
#include "core/base/parse.h"
#include "core/device/open.h"
#include "hccl/private.h"

#define PREFIX "ferry1:"
#define TOKEN_LENGTH (sizeof(PREFIX) - 1 + 32)
#define HOST_DIGITS 16
#define MAX_LENGTH 255

int hccl_make_token(struct hccl_root_info *info)
{
	uint64_t random[2];
	int err = shim_open();

	_Static_assert(TOKEN_LENGTH < sizeof(info->token), "the text must fit");
	if (err)
		return err;
	if (getentropy(random, sizeof(random)) != 0)
		return shim_fail(HCCL_ERROR(HCCL_E_SYSCALL), "getentropy: %m");
	*info = (struct hccl_root_info){ .host = shim_driver_id() };
	sprintf(info->token, PREFIX "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
	return 0;
}

void hccl_name_after_token(const struct hccl_root_info *info, char name[COMM_NAME_MAX_LENGTH])
{
	sprintf(name, "hccl_%.12s", info->token + strlen(PREFIX));
}

static int make_root_info(HcclRootInfo *text)
{
	struct shim_interface interface;
	struct hccl_root_info info;
	int length, err = hccl_make_token(&info);

	if (err)
		return err;
	length = sprintf(text->internal, "%s@%016" PRIx64, info.token, info.host);
	if (!hccl_named_interface(&interface))
		return 0;
	hccl_root_at(interface.ip, &info.root);
	if (shim_root_listen(&info.root, info.token, false))
		hccl_warn_of_network();
	else
		sprintf(text->internal + length, "@%s@%u", info.root.ip, info.root.port);
	return 0;
}

HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo)
{
	return hccl_result(shim_need(rootInfo) ?: make_root_info(rootInfo));
}

static bool parse_root(const char *text, struct shim_root *root)
{
	char ip[INET6_ADDRSTRLEN];
	int length = (int)strcspn(text, "@");
	uint64_t port;

	if (snprintf(ip, sizeof(ip), "%.*s", length, text) >= (int)sizeof(ip))
		return false;
	text += length;
	if (!shim_parse_ip(ip, root->ip) || !shim_parse_word(&text, "@") ||
	    !shim_parse_digits(&text, &port) || *text || !port || port > UINT16_MAX)
		return false;
	root->port = port;
	root->port_count = 1;
	return true;
}

/* The first release wrote only the token, and that is for ranks of one host. */
static bool parse(const char *text, struct hccl_root_info *info)
{
	size_t length = strnlen(text, MAX_LENGTH + 1);

	*info = (struct hccl_root_info){ .host = shim_driver_id() };
	if (length < TOKEN_LENGTH || length > MAX_LENGTH ||
	    strncmp(text, PREFIX, strlen(PREFIX)) != 0)
		return false;
	memcpy(info->token, text, TOKEN_LENGTH);
	text += TOKEN_LENGTH;
	if (!*text)
		return true;
	if (!shim_parse_word(&text, "@") || strspn(text, "0123456789abcdef") != HOST_DIGITS)
		return false;
	info->host = strtoull(text, NULL, 16);
	text += HOST_DIGITS;
	return !*text || (shim_parse_word(&text, "@") && parse_root(text, &info->root));
}

int hccl_read_root_info(const HcclRootInfo *text, struct hccl_root_info *info)
{
	if (parse(text->internal, info))
		return 0;
	return shim_fail(-EINVAL, "rootInfo does not hold what HcclGetRootInfo wrote");
}
