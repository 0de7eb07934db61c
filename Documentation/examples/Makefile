# SPDX-License-Identifier: MIT
# Builds every NAME.c and NAME.cpp here into build/examples/NAME, with -lshim. A NAME.mk beside
# it can set NAME_FLAGS and NAME_LIBS, or give a rule of its own and add its target to "all".

include ../../scripts/paths.mk

OUTPUT := $(BUILD)/examples
$(call check_paths,OUTPUT)

# The checker cannot name the line of a call that has become a jump.
FLAGS = -O2 -g -fno-optimize-sibling-calls -pthread -Wall -Wextra -Werror -MMD -MP \
	-I$(SDK)/include $($*_FLAGS)
LIBS = -L$(SDK)/lib64 -Wl,-rpath,$(SDK)/lib64 $(or $($*_LIBS),-lshim)

all: $(addprefix $(OUTPUT)/,$(basename $(wildcard *.c *.cpp)))

include $(wildcard *.mk)

$(OUTPUT)/%: %.c Makefile $(wildcard *.mk) | $(OUTPUT)
	@echo '  CC       examples/$*'
	@$(CC) -std=gnu11 $(FLAGS) $< $(LIBS) -o $@

$(OUTPUT)/%: %.cpp Makefile $(wildcard *.mk) | $(OUTPUT)
	@echo '  CXX      examples/$*'
	@$(CXX) -std=gnu++17 $(FLAGS) $< $(LIBS) -o $@

$(OUTPUT):
	@mkdir -p $@

clean:
	$(call remove,$(OUTPUT))

-include $(wildcard $(OUTPUT)/*.d)

.PHONY: all clean
