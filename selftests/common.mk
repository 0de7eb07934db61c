# SPDX-License-Identifier: GPL-2.0-only
# The last line of each folder's Makefile. Documentation/testing.rst lists the variables.

include $(dir $(lastword $(MAKEFILE_LIST)))paths.mk

COLLECTION := $(notdir $(CURDIR))
OUTPUT := $(BUILD)/selftests/$(COLLECTION)
$(call check_paths,OUTPUT $(if $(INSTALL_PATH),INSTALL_PATH))
.DEFAULT_GOAL := all

# Tests that need the debug kernel are always built, but listed only where they can run.
ifdef DEBUG_KERNEL
TEST_GEN_PROGS += $(TEST_DEBUG_PROGS)
else
TEST_GEN_PROGS_EXTENDED += $(TEST_DEBUG_PROGS)
endif

# The rules of lib.mk know neither C++ nor header dependencies.
OVERRIDE_TARGETS := 1
include $(KSELFTEST_DIR)/lib.mk

TEST_FLAGS := -O2 -g -pthread -Wall -Wextra -Wno-unused-parameter -Werror
CPPFLAGS += -I$(SDK)/include -I$(TOP)/selftests/include -isystem $(KSELFTEST_DIR) -MMD -MP
CFLAGS := -std=gnu11 $(TEST_FLAGS) $(CFLAGS)
CXXFLAGS := -std=gnu++17 $(TEST_FLAGS) $(CXXFLAGS) $(USERCFLAGS)
LDFLAGS += -pthread -L$(SDK)/lib64 -Wl,-rpath,$(SDK)/lib64
CLEAN = $(call remove,$(OUTPUT))

# A program is made of the source file with its name, and of the objects that a folder adds with
# "$(OUTPUT)/program: $(OUTPUT)/helper.o" after including this file.
$(OUTPUT)/%.o: %.c Makefile ../common.mk | $(OUTPUT)
	$(call msg,CC,$(COLLECTION),$@)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(OUTPUT)/%.o: %.cpp Makefile ../common.mk | $(OUTPUT)
	$(call msg,CXX,$(COLLECTION),$@)
	$(Q)$(CXX) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

$(OUTPUT)/%: $(OUTPUT)/%.o
	$(Q)$(if $(wildcard $*.cpp),$(CXX),$(CC)) $(LDFLAGS) $(filter %.o,$^) $(LDLIBS) -o $@

$(OUTPUT):
	@mkdir -p $@

.PRECIOUS: $(OUTPUT)/%.o
-include $(wildcard $(OUTPUT)/*.d)

# The kernel's runner finds a folder's settings only in its own tree or in an installed one.
RUN_TESTS = $(MAKE) -C .. run_tests TARGETS=$(COLLECTION)

emit_host_tests:
	@for test in $(TEST_HOST_PROGS); do echo $(COLLECTION):$$test; done

emit_slow_tests:
	@for test in $(TEST_SLOW_PROGS); do echo $(COLLECTION):$$test; done

.PHONY: emit_host_tests emit_slow_tests
