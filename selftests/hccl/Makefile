# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := communicators point_to_point failures products collectives collective_errors \
	groups rank_tables short_messages short_collectives
TEST_GEN_FILES := ring
TEST_SLOW_PROGS := point_to_point products collectives
TEST_PROGS := ring.sh
LDLIBS += -lshim -lm

include ../common.mk

vpath ioctls.c ../hcomm

$(TEST_GEN_PROGS): $(OUTPUT)/ranks.o $(OUTPUT)/one_host.o
$(OUTPUT)/collectives: $(OUTPUT)/reference.o $(OUTPUT)/trials.o
$(OUTPUT)/short_messages $(OUTPUT)/short_collectives: $(OUTPUT)/ioctls.o

$(OUTPUT)/ring: $(TOP)/Documentation/examples/ring.c | $(OUTPUT)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -lhccl -lascendcl -o $@
