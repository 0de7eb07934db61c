# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := language numbers faults launch superkernel mistakes elementwise casts reductions \
	rearranging names cores hangs pipes manual_sync tensors sharing streams pointers
TEST_GEN_PROGS_EXTENDED := fused_chain late_wait
TEST_PROGS := example.sh
TEST_HOST_PROGS := compiler.sh cmake.sh cpu_mode.sh fuzz.sh
LDLIBS += -lascendcl -lshim -lstdc++ -lm

include ../common.mk

EXAMPLE := $(TOP)/Documentation/examples/fused_chain.asc
vpath %.asc $(dir $(EXAMPLE))

define compile_kernels
$(call msg,ASC,$(COLLECTION),$@)
$(Q)$(KERNEL_COMPILER) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@
endef

$(OUTPUT)/%.o: %.asc Makefile $(KERNEL_COMPILER) | $(OUTPUT)
	$(compile_kernels)

$(TEST_GEN_PROGS): $(OUTPUT)/frame.o

# The kernels behind ACLRT_LAUNCH_KERNEL are compiled apart from their caller, as for a card.
$(OUTPUT)/stub_kernels.o: private CXXFLAGS += --launch-headers=$(OUTPUT)/include
$(OUTPUT)/launch.o: private CPPFLAGS += -I$(OUTPUT)/include
$(OUTPUT)/launch.o $(OUTPUT)/launch: $(OUTPUT)/stub_kernels.o

$(OUTPUT)/manual_sync.o: private CXXFLAGS += --cce-auto-sync=off
$(OUTPUT)/names.o: private CXXFLAGS += --npu-arch=dav-2201
# A sanitizer's instrumentation would take the place of this.
$(OUTPUT)/pointers.o: private CXXFLAGS := $(filter-out -fsanitize=%,$(CXXFLAGS)) --check

# The manual's example, with its wait one line too late.
$(OUTPUT)/late_wait.o: $(OUTPUT)/late_wait.asc $(KERNEL_COMPILER)
	$(compile_kernels)

$(OUTPUT)/late_wait.asc: $(EXAMPLE) | $(OUTPUT)
	$(Q)sed '/^\tWaitPreTaskEnd/{h;d};/DataCopy(x, inGm/G' $< >$@
