# SPDX-License-Identifier: GPL-2.0-only
# Every NAME.c or NAME.cpp here is a benchmark, linked with -lshim. Beside it may stand:
#   NAME.mk  sets NAME_FLAGS and NAME_LIBS; $(MPI_FLAGS) and $(MPI_LIBS) give Open MPI
#   NAME.sh  its set-up and its launcher: see run.sh

include ../../scripts/paths.mk

OUTPUT := $(BUILD)/selftests/bench
$(call check_paths,OUTPUT)

MPI_FLAGS = $(addprefix -isystem ,$(shell mpicc --showme:incdirs)) -DOMPI_SKIP_MPICXX
MPI_LIBS = $(shell mpicc --showme:link)

FLAGS = -O2 -g -pthread -Wall -Wextra -Wno-unused-parameter -Werror -MMD -MP -D_GNU_SOURCE \
	-I$(SDK)/include -I$(TOP)/selftests/include $($*_FLAGS)
COUNTERS := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard count/*.c))
LIBS = $(COUNTERS) -L$(SDK)/lib64 -Wl,-rpath,$(SDK)/lib64 -lshim $($*_LIBS)

all: $(addprefix $(OUTPUT)/,$(basename $(wildcard *.c *.cpp)))

include $(wildcard *.mk)

$(OUTPUT)/%: %.c Makefile $(wildcard *.mk) $(COUNTERS) | $(OUTPUT)
	@echo '  CC       bench/$*'
	@$(CC) -std=gnu11 $(FLAGS) $< $(LIBS) -o $@

$(OUTPUT)/%: %.cpp Makefile $(wildcard *.mk) $(COUNTERS) | $(OUTPUT)
	@echo '  CXX      bench/$*'
	@$(CXX) -std=gnu++17 $(FLAGS) $< $(LIBS) -o $@

$(COUNTERS): $(OUTPUT)/%.o: %.c Makefile
	@echo '  CC       bench/$<'
	@mkdir -p $(@D)
	@$(CC) -std=gnu11 $(FLAGS) -c $< -o $@

$(OUTPUT):
	@mkdir -p $@

clean:
	$(call remove,$(OUTPUT))

-include $(wildcard $(OUTPUT)/*.d $(OUTPUT)/count/*.d)

.PHONY: all clean
