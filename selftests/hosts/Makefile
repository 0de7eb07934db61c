# SPDX-License-Identifier: GPL-2.0-only
# These are programs of hccl/, with their ranks dealt to the hosts.
BORROWED := point_to_point groups collective_errors failures collectives
JOBS := placement joining messages levels links deaths stalls costs refusals secrets ports ring \
	traces sharing checker $(BORROWED) chaos
TEST_GEN_PROGS := $(JOBS) fuzz
TEST_SLOW_PROGS := joining messages levels links deaths point_to_point collectives chaos fuzz
LDLIBS += -lshim -lm -ljansson

include ../common.mk

$(foreach name,$(BORROWED) ranks one_host reference trials,$(eval vpath $(name).c ../hccl))

objects = $(patsubst %,$(OUTPUT)/%.o,$1)

$(TEST_GEN_PROGS): $(call objects,ranks reference trials)
$(addprefix $(OUTPUT)/,$(JOBS)): $(call objects,control agent launcher member calls lan process)

# The fuzzer has the plug-in's sources in it. TSan cannot be combined with the other sanitizers.
SANITIZE := $(if $(findstring thread,$(USERCFLAGS)),,-fsanitize=address,undefined) \
	-fno-sanitize-recover=all
PLUGIN := $(patsubst $(TOP)/libshim/hosts/%.c,plugin-%,$(wildcard $(TOP)/libshim/hosts/*.c))
FUZZER := fuzz fuzz_bytes fuzz_lines fuzz_root fuzz_rank fuzz_peers fuzz_packets

$(call objects,$(FUZZER) $(PLUGIN)): CPPFLAGS += -iquote $(TOP)/libshim
$(call objects,$(FUZZER) $(PLUGIN)): CFLAGS += -O1 $(SANITIZE)
$(OUTPUT)/fuzz: $(call objects,$(FUZZER) $(PLUGIN) one_host)
$(OUTPUT)/fuzz: LDLIBS += $(SANITIZE) -lsodium -rdynamic \
	-Wl,--wrap=socket_connect,--wrap=watch_condemn

$(OUTPUT)/plugin-%.o: $(TOP)/libshim/hosts/%.c Makefile ../common.mk | $(OUTPUT)
	$(call msg,CC,$(COLLECTION),$@)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@
