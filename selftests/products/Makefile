# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := support
TEST_HOST_PROGS := functions.sh
LDLIBS += -lshim -lstdc++ -lm

include ../common.mk

# One column is a kernel's, so this uses the frame of the Ascend C tests.
vpath frame.asc ../ascendc

$(OUTPUT)/%.o: %.asc Makefile $(KERNEL_COMPILER) | $(OUTPUT)
	$(call msg,ASC,$(COLLECTION),$@)
	$(Q)$(KERNEL_COMPILER) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

$(OUTPUT)/support: $(OUTPUT)/frame.o
