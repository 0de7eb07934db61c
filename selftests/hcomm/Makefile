# SPDX-License-Identifier: GPL-2.0-only
HCOMM_TESTS := batch merging precedents transfers reduce threads channels memory rank_graph locks \
	destroy endpoints kernels
TEST_GEN_PROGS := $(HCOMM_TESTS) headers
TEST_GEN_FILES := libtest_kernels.so custom_allgather
TEST_SLOW_PROGS := batch
TEST_PROGS := example.sh
LDLIBS += -lhcomm -lascendcl -lc_sec -lshim -lm

include ../common.mk

vpath ranks.c ../hccl
vpath one_host.c ../hccl
vpath custom_allgather.c $(TOP)/Documentation/examples

$(addprefix $(OUTPUT)/,$(HCOMM_TESTS)): $(OUTPUT)/party.o $(OUTPUT)/ranks.o $(OUTPUT)/one_host.o
$(OUTPUT)/batch $(OUTPUT)/merging $(OUTPUT)/endpoints: $(OUTPUT)/ioctls.o
$(OUTPUT)/custom_allgather: LDLIBS := -lhcomm -lascendcl

$(OUTPUT)/test_kernels.o: CFLAGS += -fPIC
$(OUTPUT)/libtest_kernels.so: $(OUTPUT)/test_kernels.o
	$(Q)$(CC) $(LDFLAGS) -shared -Wl,-z,defs $< -lccl_kernel -o $@
