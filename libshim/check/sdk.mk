# SPDX-License-Identifier: MIT
# The checker is a plug-in. It has a copy of fork.c, because that resets one library's variables.

CHECK_OBJECTS := $(patsubst %.c,$(OBJ)/%.o,$(wildcard check/*.c) core/base/fork.c)
SDK_FILES += $(SDK)/lib64/ferry/libferry-check.so

# The handler of SIGSEGV reads thread-local variables, so they must not be allocated at first use.
$(OBJ)/check/%.o: SHIM_CFLAGS += -ftls-model=initial-exec

$(SDK)/lib64/ferry/libferry-check.so: $(CHECK_OBJECTS) check/exports.map $(LIBSHIM)
	@echo '  LD      $(@F)'
	$(Q)mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--version-script,check/exports.map \
		-Wl,-z,nodelete,-rpath,'$$ORIGIN/..' $(NO_UNDEFINED) $(CHECK_OBJECTS) $(LIBSHIM) \
		$$($(PKG_CONFIG) --libs libdw jansson) -pthread -o $@

-include $(wildcard $(CHECK_OBJECTS:.o=.d))
