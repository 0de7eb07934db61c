// SPDX-License-Identifier: MIT
/* Reads a communicator's settings: the HCCL_* variables, and the config that overrides them. */
#include <string.h>
#include <strings.h>

#include "core/base/parse.h"
#include "hccl/private.h"

#define DEFAULT_CONNECT_SECONDS 120
#define MAX_CONNECT_SECONDS 7200
#define DEFAULT_EXEC_SECONDS 1836
#define MIB_SHIFT 20
#define UNSET 2

static const char *const determinism_names[] = { "false", "true", "strict" };

/* The settings on which ranks must agree. Each passes them to the others as its note. */
union digest {
	struct {
		uint32_t buffer_mib;
		uint32_t name_hash : 29;
		uint32_t determinism : 2;
		uint32_t use_roce : 1;
	};
	uint64_t word;
};

/* Results are always deterministic, so this is only kept for HcclGetConfig(). */
static int32_t chosen_determinism = -1;

static int read_determinism(uint32_t *determinism)
{
	const char *text = shim_env("HCCL_DETERMINISTIC");

	*determinism = HCCL_COMM_DEFAULT_DETERMINISTIC;
	if (!text)
		return 0;
	for (; *determinism < ARRAY_SIZE(determinism_names); ++*determinism) {
		if (strcasecmp(text, determinism_names[*determinism]) == 0)
			return 0;
	}
	return shim_fail(-EINVAL, "HCCL_DETERMINISTIC is \"%.64s\", not false, true or strict",
			 text);
}

/* Both variables are 0, 1 or unset, and the card accepts only some of the pairs. */
static int read_intra_link(bool *use_roce)
{
	static const char *const shown[] = { "0", "1", [UNSET] = "unset" };
	static const bool legal[3][3] = {
		[0] = { [0] = true, [1] = true },
		[1] = { [0] = true, [UNSET] = true },
		[UNSET] = { [1] = true, [UNSET] = true },
	};
	uint64_t pcie = UNSET, roce = UNSET;

	if (shim_env_number("HCCL_INTRA_PCIE_ENABLE", 0, 1, &pcie) ||
	    shim_env_number("HCCL_INTRA_ROCE_ENABLE", 0, 1, &roce))
		return -EINVAL;
	if (!legal[pcie][roce])
		return shim_fail(-EINVAL,
				 "HCCL_INTRA_PCIE_ENABLE is %s and HCCL_INTRA_ROCE_ENABLE is %s; "
				 "set one of them to 1 and the other to 0",
				 shown[pcie], shown[roce]);
	*use_roce = roce == 1;
	return 0;
}

int hccl_connect_timeout(uint64_t *nanoseconds)
{
	*nanoseconds = DEFAULT_CONNECT_SECONDS * NSEC_PER_SEC;
	return shim_env_seconds("HCCL_CONNECT_TIMEOUT", 1, MAX_CONNECT_SECONDS, nanoseconds);
}

static int apply_config(struct hccl_comm *comm, const HcclCommConfig *given, uint32_t *determinism)
{
	struct HcclCommConfigHead head;
	HcclCommConfig config;

	memcpy(&head, given->reserved, sizeof(head));
	if (head.magicWord != HCCL_COMM_CONFIG_MAGIC_WORD || head.size < sizeof(given->reserved))
		return shim_fail(-EINVAL, "the config was not set up by HcclCommConfigInit");
	/* A program built against older headers passes a shorter struct. */
	HcclCommConfigInit(&config);
	memcpy(&config, given, head.size < sizeof(config) ? head.size : sizeof(config));

	if (config.hcclBufferSize == 0)
		return shim_fail(-EINVAL, "hcclBufferSize is 0; it must be at least 1 (MiB)");
	if (config.hcclBufferSize != HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET)
		comm->buffer_bytes = (uint64_t)config.hcclBufferSize << MIB_SHIFT;

	if (config.hcclDeterministic != HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET)
		*determinism = config.hcclDeterministic;
	if (*determinism >= ARRAY_SIZE(determinism_names))
		return shim_fail(-EINVAL, "hcclDeterministic is %u, not 0, 1 or 2", *determinism);

	if (config.hcclExecTimeOut < -1)
		return shim_fail(-EINVAL, "hcclExecTimeOut is %d; it must be 0 or more",
				 config.hcclExecTimeOut);
	if (config.hcclExecTimeOut >= 0)
		comm->exec_timeout_ns = config.hcclExecTimeOut * NSEC_PER_SEC;

	if (!memchr(config.hcclCommName, '\0', sizeof(config.hcclCommName)))
		return shim_fail(-EINVAL, "hcclCommName is longer than %u characters",
				 COMM_NAME_MAX_LENGTH - 1);
	if (config.hcclCommName[0])
		memcpy(comm->name, config.hcclCommName, sizeof(comm->name));
	return 0;
}

int hccl_read_settings(struct hccl_comm *comm, const HcclCommConfig *config)
{
	uint64_t buffer_mib = HCCL_COMM_DEFAULT_BUFFSIZE;
	uint32_t determinism;
	union digest digest;

	comm->exec_timeout_ns = DEFAULT_EXEC_SECONDS * NSEC_PER_SEC;
	if (hccl_connect_timeout(&comm->connect_timeout_ns) ||
	    shim_env_seconds("HCCL_EXEC_TIMEOUT", 0, INT32_MAX, &comm->exec_timeout_ns) ||
	    shim_env_number("HCCL_BUFFSIZE", 1, INT32_MAX, &buffer_mib) ||
	    read_determinism(&determinism) || read_intra_link(&comm->group.use_roce))
		return shim_fail(-EINVAL, "EI0001: %s", shim_cause());
	comm->buffer_bytes = buffer_mib << MIB_SHIFT;
	if (config && apply_config(comm, config, &determinism))
		return -EINVAL;

	digest.buffer_mib = comm->buffer_bytes >> MIB_SHIFT;
	digest.name_hash = shim_hash(SHIM_HASH_START, comm->name, strlen(comm->name));
	digest.determinism = determinism;
	digest.use_roce = comm->group.use_roce;
	comm->settings_digest = digest.word;
	return 0;
}

static int compare(const char *what, uint32_t rank, uint32_t ours, uint32_t peer, uint32_t theirs)
{
	if (ours == theirs)
		return 0;
	return shim_fail(-EINVAL, "EI0005: %s is %u on rank %u, but %u on rank %u", what, ours,
			 rank, theirs, peer);
}

int hccl_compare_settings(const struct hccl_comm *comm, uint32_t peer, uint64_t digest)
{
	const union digest ours = { .word = comm->settings_digest }, theirs = { .word = digest };
	uint32_t rank = comm->group.rank;

	if (ours.name_hash != theirs.name_hash)
		return shim_fail(-EINVAL,
				 "EI0005: rank %u calls the communicator %s, but rank %u does not",
				 rank, comm->name, peer);
	if (compare("the buffer size in MiB", rank, ours.buffer_mib, peer, theirs.buffer_mib) ||
	    compare("determinism", rank, ours.determinism, peer, theirs.determinism) ||
	    compare("HCCL_INTRA_ROCE_ENABLE", rank, ours.use_roce, peer, theirs.use_roce))
		return -EINVAL;
	return 0;
}

uint32_t HcclGetCommConfigCapability(void)
{
	return HCCL_COMM_CONFIG_RESERVED;
}

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue)
{
	if (config != HCCL_DETERMINISTIC)
		return hccl_fail(-EINVAL, "there is no config %d", config);
	if ((uint32_t)configValue.value >= ARRAY_SIZE(determinism_names))
		return hccl_fail(-EINVAL, "the value is %d, not 0, 1 or 2", configValue.value);
	__atomic_store_n(&chosen_determinism, configValue.value, __ATOMIC_RELAXED);
	return HCCL_SUCCESS;
}

HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue *configValue)
{
	int32_t chosen = __atomic_load_n(&chosen_determinism, __ATOMIC_RELAXED);
	uint32_t determinism = chosen;

	if (!configValue)
		return hccl_result(shim_need(configValue));
	if (config != HCCL_DETERMINISTIC)
		return hccl_fail(-EINVAL, "there is no config %d", config);
	if (chosen < 0 && read_determinism(&determinism))
		return hccl_fail(-EINVAL, "EI0001: %s", shim_cause());
	configValue->value = (int32_t)determinism;
	return HCCL_SUCCESS;
}
