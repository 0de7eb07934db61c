// SPDX-License-Identifier: MIT
/* A communicator's settings: the HCCL_* variables, and the config that overrides them. */
#include <stdlib.h>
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

/* What a rank tells the others when it joins. */
union note {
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
	const char *text = getenv("HCCL_DETERMINISTIC");

	*determinism = HCCL_COMM_DEFAULT_DETERMINISTIC;
	if (!text || !*text)
		return 0;
	for (; *determinism < ARRAY_SIZE(determinism_names); ++*determinism) {
		if (strcasecmp(text, determinism_names[*determinism]) == 0)
			return 0;
	}
	return shim_fail(-EINVAL, "HCCL_DETERMINISTIC is \"%.64s\", not false, true or strict",
			 text);
}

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

static HcclResult read_environment(struct hccl_comm *comm, uint32_t *determinism)
{
	uint64_t buffer_mib = HCCL_COMM_DEFAULT_BUFFSIZE;

	comm->exec_timeout_ns = DEFAULT_EXEC_SECONDS * NSEC_PER_SEC;
	if (hccl_connect_timeout(&comm->connect_timeout_ns) ||
	    shim_env_seconds("HCCL_EXEC_TIMEOUT", 0, INT32_MAX, &comm->exec_timeout_ns) ||
	    shim_env_number("HCCL_BUFFSIZE", 1, INT32_MAX, &buffer_mib) ||
	    read_determinism(determinism) || read_intra_link(&comm->use_roce))
		return shim_fail(HCCL_E_PARA, "EI0001: %s", shim_cause());
	comm->buffer_bytes = buffer_mib << MIB_SHIFT;
	return HCCL_SUCCESS;
}

/* A program built against older headers passes a shorter struct. */
static HcclResult copy_config(const HcclCommConfig *given, HcclCommConfig *config)
{
	struct HcclCommConfigHead head;

	memcpy(&head, given->reserved, sizeof(head));
	if (head.magicWord != HCCL_COMM_CONFIG_MAGIC_WORD || head.size < sizeof(given->reserved))
		return shim_fail(HCCL_E_PARA, "the config was not set up by HcclCommConfigInit");
	HcclCommConfigInit(config);
	memcpy(config, given, head.size < sizeof(*config) ? head.size : sizeof(*config));

	if (config->hcclBufferSize == 0)
		return shim_fail(HCCL_E_PARA, "hcclBufferSize is 0; it must be at least 1 (MiB)");
	if (config->hcclDeterministic != HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET &&
	    config->hcclDeterministic >= ARRAY_SIZE(determinism_names))
		return shim_fail(HCCL_E_PARA, "hcclDeterministic is %u, not 0, 1 or 2",
				 config->hcclDeterministic);
	if (config->hcclExecTimeOut < -1)
		return shim_fail(HCCL_E_PARA, "hcclExecTimeOut is %d; it must be 0 or more",
				 config->hcclExecTimeOut);
	if (!memchr(config->hcclCommName, '\0', sizeof(config->hcclCommName)))
		return shim_fail(HCCL_E_PARA, "hcclCommName is longer than %u characters",
				 COMM_NAME_MAX_LENGTH - 1);
	return HCCL_SUCCESS;
}

static HcclResult apply_config(struct hccl_comm *comm, const HcclCommConfig *given,
			       uint32_t *determinism)
{
	HcclCommConfig config;
	HcclResult result = copy_config(given, &config);

	if (result)
		return result;
	if (config.hcclBufferSize != HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET)
		comm->buffer_bytes = (uint64_t)config.hcclBufferSize << MIB_SHIFT;
	if (config.hcclDeterministic != HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET)
		*determinism = config.hcclDeterministic;
	if (config.hcclExecTimeOut >= 0)
		comm->exec_timeout_ns = config.hcclExecTimeOut * NSEC_PER_SEC;
	if (config.hcclCommName[0])
		memcpy(comm->name, config.hcclCommName, sizeof(comm->name));
	return HCCL_SUCCESS;
}

HcclResult hccl_read_settings(struct hccl_comm *comm, const HcclCommConfig *config)
{
	uint32_t determinism;
	HcclResult result = read_environment(comm, &determinism);

	if (!result && config)
		result = apply_config(comm, config, &determinism);
	if (result)
		return result;
	comm->note =
		(union note){
			.buffer_mib = comm->buffer_bytes >> MIB_SHIFT,
			.name_hash = shim_hash(SHIM_HASH_START, comm->name, strlen(comm->name)),
			.determinism = determinism,
			.use_roce = comm->use_roce,
		}
			.word;
	return HCCL_SUCCESS;
}

static HcclResult compare(const char *what, uint32_t rank, uint32_t ours, uint32_t peer,
			  uint32_t theirs)
{
	if (ours == theirs)
		return HCCL_SUCCESS;
	return shim_fail(HCCL_E_PARA, "EI0005: %s is %u on rank %u, but %u on rank %u", what, ours,
			 rank, theirs, peer);
}

HcclResult hccl_compare_settings(const struct hccl_comm *comm, uint32_t peer, uint64_t note)
{
	const union note ours = { .word = comm->note }, theirs = { .word = note };

	if (ours.name_hash != theirs.name_hash)
		return shim_fail(HCCL_E_PARA,
				 "EI0005: rank %u calls the communicator %s, but rank %u does not",
				 comm->rank, comm->name, peer);
	if (compare("the buffer size in MiB", comm->rank, ours.buffer_mib, peer,
		    theirs.buffer_mib) ||
	    compare("determinism", comm->rank, ours.determinism, peer, theirs.determinism) ||
	    compare("HCCL_INTRA_ROCE_ENABLE", comm->rank, ours.use_roce, peer, theirs.use_roce))
		return HCCL_E_PARA;
	return HCCL_SUCCESS;
}

uint32_t HcclGetCommConfigCapability(void)
{
	return HCCL_COMM_CONFIG_RESERVED;
}

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue)
{
	if (config != HCCL_DETERMINISTIC)
		return hccl_report(__func__,
				   shim_fail(HCCL_E_PARA, "there is no config %d", config));
	if ((uint32_t)configValue.value >= ARRAY_SIZE(determinism_names))
		return hccl_report(__func__,
				   shim_fail(HCCL_E_PARA, "the value is %d, not 0, 1 or 2",
					     configValue.value));
	__atomic_store_n(&chosen_determinism, configValue.value, __ATOMIC_RELAXED);
	return HCCL_SUCCESS;
}

HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue *configValue)
{
	int32_t chosen = __atomic_load_n(&chosen_determinism, __ATOMIC_RELAXED);
	uint32_t determinism = chosen;

	if (!configValue)
		return hccl_report(__func__, hccl_need(configValue, "configValue"));
	if (config != HCCL_DETERMINISTIC)
		return hccl_report(__func__,
				   shim_fail(HCCL_E_PARA, "there is no config %d", config));
	if (chosen < 0 && read_determinism(&determinism))
		return shim_report(HCCL_E_PARA, "%s: EI0001: %s", __func__, shim_cause());
	configValue->value = (int32_t)determinism;
	return HCCL_SUCCESS;
}
