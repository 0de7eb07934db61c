# SPDX-License-Identifier: GPL-2.0-only
# Where things are, for every Makefile under selftests/.

include $(dir $(lastword $(MAKEFILE_LIST)))../scripts/paths.mk

# The kernel's own framework, from the cache.
ifndef KSELFTEST_DIR
export KSELFTEST_DIR := $(shell $(TOP)/scripts/kernel-source)/tools/testing/selftests
ifneq ($(.SHELLSTATUS),0)
$(error the kselftest framework could not be fetched)
endif
endif
$(call refuse_special,the kselftest framework's folder (see FERRY_CACHE),$(KSELFTEST_DIR))
