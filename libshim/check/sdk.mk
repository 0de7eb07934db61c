# SPDX-License-Identifier: MIT
$(call plugin,check,libdw jansson)

# The handler of SIGSEGV reads thread-local variables, so they must not be allocated at first use.
$(OBJ)/check/%.o: SHIM_CFLAGS += -ftls-model=initial-exec
