# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := stalls schedules faults guard warnings trace tracepoints cost fuzz_faults
TEST_PROGS := manual.sh
TEST_GEN_FILES := deadlock swapped stale loader touch early_free
TEST_FILES = $(TOP)/Documentation/debugging.rst
LDLIBS += -lshim

include ../common.mk

$(OUTPUT)/trace: LDLIBS += -ljansson

# The programs of the manual's debugging page.
$(TEST_GEN_FILES): $(OUTPUT)/%: $(TOP)/Documentation/examples/%.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(LDLIBS) -o $@
