# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := stalls schedules faults guard warnings trace trace_names tracepoints cost fuzz_faults
TEST_PROGS := manual.sh sanitizers.sh valgrind.sh
TEST_SLOW_PROGS := valgrind.sh
TEST_GEN_PROGS_EXTENDED := tool_user tool_user_thread tool_user_address
TEST_GEN_FILES := race deadlock swapped stale loader touch early_free
TEST_FILES = $(TOP)/Documentation/debugging.rst
LDLIBS += -lshim

include ../common.mk

$(OUTPUT)/trace $(OUTPUT)/trace_names: LDLIBS += -ljansson

$(OUTPUT)/tool_user_thread $(OUTPUT)/tool_user_address: $(OUTPUT)/tool_user_%: tool_user.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -fsanitize=$* $(LDFLAGS) $< $(LDLIBS) -o $@

# The checker cannot name the line of a call that has become a jump.
$(OUTPUT)/race: CFLAGS += -fno-optimize-sibling-calls

# The programs of the manual's debugging page.
$(TEST_GEN_FILES): $(OUTPUT)/%: $(TOP)/Documentation/examples/%.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(LDLIBS) -o $@
