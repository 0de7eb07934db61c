# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_FILES := exchange
TEST_PROGS := exchange.sh
TEST_HOST_PROGS := readme.sh environment.sh errors.sh native_reference.sh figures.sh

include ../common.mk

$(OUTPUT)/exchange: $(TOP)/Documentation/examples/exchange.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -lshim -o $@
