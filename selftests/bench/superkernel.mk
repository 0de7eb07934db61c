# SPDX-License-Identifier: GPL-2.0-only
superkernel_LIBS = $(OUTPUT)/superkernel_launches.o -lshim

$(OUTPUT)/superkernel: $(OUTPUT)/superkernel_launches.o

$(OUTPUT)/superkernel_launches.o: superkernel_launches.asc $(KERNEL_COMPILER) | $(OUTPUT)
	@echo '  ASC      bench/$<'
	@$(KERNEL_COMPILER) $(FLAGS) -c $< -o $@
