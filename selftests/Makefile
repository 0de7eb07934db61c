# SPDX-License-Identifier: GPL-2.0-only
# Builds, installs and runs the folders in TARGETS: by default all that have a Makefile but runner/,
# which tests the scripts and starts dozens of guests. bench/ needs Open MPI, and is not cross-built.

include paths.mk

FOLDERS := $(patsubst %/Makefile,%,$(wildcard */Makefile))
# TESTS=folder:program narrows a run to single programs.
NAMED := $(sort $(foreach test,$(TESTS),$(firstword $(subst :, ,$(test)))))
TARGETS ?= $(or $(NAMED),$(filter-out runner $(if $(FERRY_ARCH),bench),$(FOLDERS)))
SUITES := $(filter-out bench,$(TARGETS))
INSTALL_PATH ?= $(BUILD)/selftests/kselftest_install
$(call check_paths,INSTALL_PATH)
override INSTALL_PATH := $(abspath $(INSTALL_PATH))
MAKEFLAGS += --no-print-directory

ifneq ($(filter-out $(FOLDERS),$(TARGETS)),)
$(error no tests in $(filter-out $(FOLDERS),$(TARGETS)); the folders are: $(FOLDERS))
endif

all: $(TARGETS)

$(TARGETS): prerequisites
	@$(MAKE) -s -C $@

# The top Makefile has done this already.
prerequisites:
ifeq ($(MAKELEVEL),0)
	@$(MAKE) -s -C $(TOP) sdk
endif

# The kernel's runner has one host, so its list leaves out hosts/.
install: all
	@mkdir -p $(INSTALL_PATH)
	@cp -r $(addprefix $(KSELFTEST_DIR)/,kselftest run_kselftest.sh) $(INSTALL_PATH)
	@set -e; for suite in $(SUITES); do \
		mkdir -p $(INSTALL_PATH)/$$suite; \
		$(MAKE) -s -C $$suite install INSTALL_PATH=$(INSTALL_PATH)/$$suite >&2; \
		test -f $$suite/settings || cp settings $(INSTALL_PATH)/$$suite; \
		$(MAKE) -s -C $$suite emit_tests; \
	done >$(INSTALL_PATH)/all-tests.txt
	@sed '/^hosts:/d' $(INSTALL_PATH)/all-tests.txt >$(INSTALL_PATH)/kselftest-list.txt

run_tests: install
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && chmod 1777 "$$scratch" && \
		FERRY_SDK=$(SDK) FERRY_SCRATCH="$${FERRY_SCRATCH:-$$scratch}" \
		$(INSTALL_PATH)/run_kselftest.sh $(addprefix -t ,$(TESTS)) | \
		tee $(INSTALL_PATH)/output.log
	@$(TOP)/scripts/summarize $(INSTALL_PATH)/output.log

emit_host_tests emit_slow_tests:
	@set -e; for suite in $(SUITES); do $(MAKE) -s -C $$suite $@; done

clean:
	$(call remove,$(BUILD)/selftests)

.PHONY: all prerequisites install run_tests emit_host_tests emit_slow_tests clean $(TARGETS)
