# SPDX-License-Identifier: GPL-2.0-only
# These are programs of hccl/, with their ranks dealt to the hosts.
BORROWED := point_to_point groups collective_errors failures collectives
TEST_GEN_PROGS := placement traces refusals checker $(BORROWED)
TEST_SLOW_PROGS := point_to_point collectives
LDLIBS += -lshim -lm -ljansson

include ../common.mk

$(foreach name,$(BORROWED) ranks reference,$(eval vpath $(name).c ../hccl))

$(TEST_GEN_PROGS): $(addprefix $(OUTPUT)/,ranks.o control.o agent.o launcher.o member.o)
$(OUTPUT)/collectives: $(OUTPUT)/reference.o
