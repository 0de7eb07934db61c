# SPDX-License-Identifier: MIT
all: $(OUTPUT)/fused_chain

$(OUTPUT)/fused_chain: fused_chain.asc $(KERNEL_COMPILER) | $(OUTPUT)
	@echo '  ASC      examples/fused_chain'
	@$(KERNEL_COMPILER) $(FERRY_SYSROOT:%=--sysroot=%) $(FLAGS) $< $(LIBS) -o $@
