# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := devices streams events warnings callbacks memory copies virtual capacity
LDLIBS += -lascendcl -lmsprofiler -lshim -lm

include ../common.mk

$(OUTPUT)/capacity: LDLIBS += -lamdhip64
