// SPDX-License-Identifier: MIT
/* Checks the arguments that several calls have in common. */
#include "hcomm/private.h"

int hcomm_check_engine(CommEngine engine, uint32_t accepted)
{
	static const char *const names[] = { "CPU", "CPU_TS", "AICPU", "AICPU_TS", "AIV", "CCU" };

	if ((unsigned int)engine >= ARRAY_SIZE(names))
		return shim_fail(-EINVAL, "engine %d is no CommEngine", engine);
	if (!(accepted & 1U << engine))
		return shim_fail(-EINVAL, "this call does not take COMM_ENGINE_%s", names[engine]);
	return 0;
}

int hcomm_check_header(const CommAbiHeader *header, uint32_t magic, const char *init)
{
	if (header->magicWord != magic)
		return shim_fail(-EINVAL, "the magic word is %#x, not %#x; call %s first",
				 header->magicWord, magic, init);
	return 0;
}

int hcomm_check_tag(const char *tag)
{
	if (!tag)
		return shim_fail(-SHIM_ENULL, "the tag is NULL");
	if (strnlen(tag, HCCL_RES_TAG_MAX_LEN + 1) > HCCL_RES_TAG_MAX_LEN)
		return shim_fail(-EINVAL, "the tag \"%.32s...\" is longer than %u characters", tag,
				 HCCL_RES_TAG_MAX_LEN);
	return 0;
}
