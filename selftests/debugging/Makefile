# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := stalls schedules faults guard warnings trace tracepoints cost fuzz_faults
TEST_PROGS := manual.sh
TEST_HOST_PROGS := readme.sh
TEST_FILES = $(DEBUGGING_PAGE) $(BROKEN)
LDLIBS += -lshim

include ../common.mk

$(OUTPUT)/trace: LDLIBS += -ljansson

FLAGS = $(CPPFLAGS) $(CFLAGS)
LIBS = $(LDFLAGS) $(LDLIBS)
include $(TOP)/Documentation/examples/debugging.mk
