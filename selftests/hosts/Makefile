# SPDX-License-Identifier: GPL-2.0-only
# These are programs of hccl/, with their ranks dealt to the hosts.
BORROWED := point_to_point groups collective_errors failures collectives
TEST_GEN_PROGS := placement joining messages levels links deaths stalls costs refusals secrets \
	ports ring traces sharing checker $(BORROWED) chaos
TEST_SLOW_PROGS := joining messages levels links deaths point_to_point collectives chaos
LDLIBS += -lshim -lm -ljansson

include ../common.mk

$(foreach name,$(BORROWED) ranks reference trials,$(eval vpath $(name).c ../hccl))

LAUNCHER := ranks control agent launcher member
HELPERS := calls lan process reference trials
$(TEST_GEN_PROGS): $(patsubst %,$(OUTPUT)/%.o,$(LAUNCHER) $(HELPERS))
$(OUTPUT)/refusals.o: CPPFLAGS += -DUCP_LIBRARY='"$(shell $(CC) -print-file-name=libucp.so.0)"'
