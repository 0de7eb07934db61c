# SPDX-License-Identifier: MIT
# The paths at which build files look for an Ascend or a ROCm installation.

ARCH_DIR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))-linux

SDK_LINKS += lib=lib64 $(ARCH_DIR)/include=include $(ARCH_DIR)/lib64=lib64
SDK_LINKS += acllib/include=include acllib/lib64=lib64 atc/lib64=lib64
SDK_LINKS += set_env.sh=bin/setenv.bash ../set_env.sh=bin/setenv.bash

$(call install,sdk/setenv.bash,bin/setenv.bash)
