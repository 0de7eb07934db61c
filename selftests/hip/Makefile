# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := memory streams ipc devices values ordered_memory
LDLIBS += -lamdhip64

include ../common.mk
