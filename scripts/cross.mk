# SPDX-License-Identifier: MIT
# paths.mk includes this under FERRY_ARCH=arm64: the compilers and libraries for that architecture.

export FERRY_ARCH
ifndef FERRY_SYSROOT
export FERRY_SYSROOT := $(shell FERRY_ARCH=$(FERRY_ARCH) FERRY_CACHE='$(FERRY_CACHE)' \
	$(TOP)/scripts/arm64-root)
ifneq ($(.SHELLSTATUS),0)
$(error the arm64 libraries could not be fetched)
endif
endif
$(call refuse_special,the arm64 libraries' folder (see FERRY_CACHE),$(FERRY_SYSROOT))

TRIPLET := aarch64-linux-gnu
HOSTCC := cc
# The compiler has headers of the C library too, and those must not be mixed with these.
override CC := $(TRIPLET)-gcc --sysroot=$(FERRY_SYSROOT) \
	-isystem $(FERRY_SYSROOT)/usr/include -isystem $(FERRY_SYSROOT)/usr/include/$(TRIPLET)
override CXX := $(TRIPLET)-g++ --sysroot=$(FERRY_SYSROOT)
PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(FERRY_SYSROOT) \
	PKG_CONFIG_LIBDIR=$(FERRY_SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig pkg-config
# The arm64 SDK's own ferry-c++ cannot run here.
KERNEL_COMPILER := $(TOP)/build/sdk/bin/ferry-c++
export FERRY_CXX := $(TRIPLET)-g++
