# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := process memory streams groups seams turns many
TEST_SLOW_PROGS := many
LDLIBS += -lshim

include ../common.mk

# No program can attach to the seams, so their test is linked with the library's own objects.
SEAM_SOURCES := $(wildcard $(addprefix $(TOP)/libshim/,$(addsuffix /*.c,core/* native acl hip)))
$(OUTPUT)/seams.o: CPPFLAGS += -iquote $(TOP)/libshim
$(OUTPUT)/seams: $(SEAM_SOURCES:$(TOP)/%.c=$(BUILD)/%.o)
$(OUTPUT)/seams: LDLIBS := -flto=auto $(shell $(PKG_CONFIG) --libs libdrm jansson icu-uc)

$(OUTPUT)/turns.o: CPPFLAGS += -iquote $(TOP)/libshim
$(OUTPUT)/turns: $(BUILD)/libshim/core/base/file_turn.o $(BUILD)/libshim/core/base/clock.o
$(OUTPUT)/turns: LDLIBS := -flto=auto
