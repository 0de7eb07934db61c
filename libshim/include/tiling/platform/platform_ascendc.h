/* SPDX-License-Identifier: MIT */
/* What a host's tiling code may ask about the card. The answers are those of FERRY_PRODUCT. */
#ifndef FERRY_PLATFORM_ASCENDC_H
#define FERRY_PLATFORM_ASCENDC_H

#include "../../ascendc/platform_abi.h"

namespace platform_ascendc
{

enum class CoreMemType {
	L0_A,
	L0_B,
	L0_C,
	L1,
	L2,
	UB,
	HBM,
	RESERVED
};

enum class SocVersion {
	ASCEND910,
	ASCEND910B,
	ASCEND310P,
	ASCEND310B,
	ASCEND910_93,
	ASCEND950,
	RESERVED_VERSION = 99999
};

/* The library owns the only objects, which are its descriptions of the products. */
class PlatformAscendC : ferry_ascendc_platform
{
public:
	PlatformAscendC() = delete;

	uint32_t GetCoreNum() const
	{
		return vector_cores;
	}

	uint32_t GetCoreNumAiv() const
	{
		return vector_cores;
	}

	uint32_t GetCoreNumAic() const
	{
		return cube_cores;
	}

	/* Ferry has no cube unit, so the sizes of its memories are 0. */
	void GetCoreMemSize(const CoreMemType &memory, uint64_t &bytes) const
	{
		bytes = 0;
		if (memory == CoreMemType::UB)
			bytes = local_bytes;
		else if (memory == CoreMemType::L2)
			bytes = l2_cache_bytes;
		else if (memory == CoreMemType::HBM)
			bytes = memory_bytes;
	}

	uint32_t GetLibApiWorkSpaceSize() const
	{
		return system_workspace_bytes;
	}

	/* The A3 has the cores of the A2, and counts as one. */
	SocVersion GetSocVersion() const
	{
		switch (core_version) {
		case 100:
			return SocVersion::ASCEND910;
		case 200:
			return SocVersion::ASCEND310P;
		case 220:
			return SocVersion::ASCEND910B;
		case 300:
			return SocVersion::ASCEND310B;
		default:
			return SocVersion::ASCEND950;
		}
	}

	/*
	 * Returns the blocks for @slices of work, if a block has a cube core and its vector cores.
	 */
	uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube, uint32_t vector) const
	{
		const uint32_t ratio = cube && vector > cube ? vector / cube : 1;

		return slices / ratio + (slices % ratio != 0);
	}

private:
	friend class PlatformAscendCManager;
};

class PlatformAscendCManager
{
public:
	/* An unknown name gives NULL, and a message. */
	static PlatformAscendC *GetInstance(const char *soc_name = nullptr)
	{
		return static_cast<PlatformAscendC *>(const_cast<ferry_ascendc_platform *>(
			ferry_ascendc_find_platform(soc_name)));
	}
};

}

#endif /* FERRY_PLATFORM_ASCENDC_H */
