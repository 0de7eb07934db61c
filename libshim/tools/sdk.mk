# SPDX-License-Identifier: MIT
# ferry-smi uses the core's internals, and every API's names for its calls, so it links the
# library's objects rather than the library.

SMI_OBJECTS := $(patsubst %.c,$(OBJ)/%.o,$(wildcard tools/smi/*.c))
SDK_FILES += $(SDK)/bin/ferry-smi

$(SDK)/bin/ferry-smi: $(SMI_OBJECTS) $(OBJECTS)
	@echo '  LD      $(@F)'
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) $^ $(SHIM_LIBS) -o $@

-include $(SMI_OBJECTS:.o=.d)
