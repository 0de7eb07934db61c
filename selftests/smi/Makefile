# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_PROGS := smi hosts
LDLIBS += -lshim -ljansson -lm

include ../common.mk
