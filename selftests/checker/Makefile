# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := streams waits host files peers memory late_frees deadlocks reports programs
TEST_SLOW_PROGS := programs
LDLIBS += -lshim
# A tail call would leave its line out of a report. Scenes name only the fields that they need.
CFLAGS += -fno-optimize-sibling-calls -Wno-missing-field-initializers

include ../common.mk

vpath ranks.c ../hccl
vpath one_host.c ../hccl
vpath party.c ../hcomm

$(TEST_GEN_PROGS): $(OUTPUT)/ranks.o $(OUTPUT)/one_host.o
$(OUTPUT)/peers: $(OUTPUT)/party.o
$(OUTPUT)/programs: $(OUTPUT)/generator.o $(OUTPUT)/oracle.o
$(OUTPUT)/reports: LDLIBS += -ljansson
