# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := races model limits kills fuzz modules disks workers mailboxes
TEST_DEBUG_PROGS := fail_nth

include ../common.mk

vpath ranks.c ../hccl
vpath one_host.c ../hccl

$(OUTPUT)/mailboxes: $(OUTPUT)/ranks.o $(OUTPUT)/one_host.o
$(OUTPUT)/mailboxes: LDLIBS += -lshim
