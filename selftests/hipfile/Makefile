# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := driver transfers submit status in_flight failures file_systems streams \
	injected descriptors native interop
TEST_GEN_PROGS_EXTENDED := large
TEST_GEN_FILES := checkpoint
TEST_PROGS := checkpoint.sh
TEST_HOST_PROGS := packages.sh large.sh
TEST_SLOW_PROGS := large.sh
LDLIBS += -lhipfile -lamdhip64

include ../common.mk

$(TEST_GEN_PROGS) $(TEST_GEN_PROGS_EXTENDED): $(OUTPUT)/helpers.o $(OUTPUT)/disks.o
$(OUTPUT)/interop: LDLIBS += -lascendcl -lhccl
$(OUTPUT)/native: LDLIBS += -lshim $(shell $(PKG_CONFIG) --libs libdrm)
$(OUTPUT)/native.o: CPPFLAGS += $(shell $(PKG_CONFIG) --cflags libdrm)

# The example defines _GNU_SOURCE itself.
$(OUTPUT)/checkpoint: $(TOP)/Documentation/examples/checkpoint.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -U_GNU_SOURCE $(LDFLAGS) $< $(LDLIBS) -o $@
