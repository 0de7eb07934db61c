# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := keys isolation revocation links signals foreign_keys fuzz_keys
TEST_GEN_FILES := kv_cache
TEST_PROGS := kv_cache.sh
LDLIBS += -lshim

include ../common.mk

$(OUTPUT)/kv_cache: $(TOP)/Documentation/examples/kv_cache.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -lacl_rt -o $@
