# SPDX-License-Identifier: MIT
# Builds $(BUILD)/sdk. Everything is found by wildcard:
#
#   <folder>/*.c, core/*/*.c   goes into libshim.so.1, but for tools/ and the plug-ins.
#   include/**                 is installed; symbolic links are followed.
#   <folder>/<soname>.symbols  lists functions, one a line, that libshim.so.1 exports and that the
#                              library <soname> forwards: libhccl.so.symbols. Several folders may
#                              add to one library, and a list may be a link to another.
#                              libshim.so.1.symbols is for functions of no vendor library. A second
#                              word is the version node, SHIM_2 or later; without one it is SHIM_1.
#                              SHIM_PRIVATE has what only the plug-ins may call.
#                              NAME@VERSION also gives a function its vendor's symbol version.
#   <folder>/sdk.mk            may add to the four variables below, and add rules. Its paths are
#                              relative to this directory.

include ../scripts/paths.mk

OBJ := $(BUILD)/libshim
LIBSHIM := $(SDK)/lib64/libshim.so.1

# A call passes through many small functions in several files, which this lets the compiler inline.
TUNING := -flto=auto -fno-plt
# Valgrind before 3.20 gives up on a library with clang's DWARF 5.
CFLAGS ?= -O2 -gdwarf-4 $(TUNING)
NO_UNDEFINED := $(if $(findstring -fsanitize,$(CFLAGS)),,-z defs)
Q := $(if $(V),,@)
MAKEFLAGS += --no-builtin-rules

# pkg-config names of libraries to build with.
SHIM_PACKAGES := libdrm jansson icu-uc
# More linker arguments for libshim.so.1.
SHIM_LIBS := -pthread
# More files to build, as $(SDK)/path. See "install" below.
SDK_FILES :=
# Symbolic links, as path=target, both relative to $(SDK).
SDK_LINKS :=

all:

# $(call install,SOURCE,PATH) copies a file to $(SDK)/PATH, with its mode.
install = $(eval SDK_FILES += $(SDK)/$2)$(eval $(SDK)/$2: $1 ; \
	$$(Q)mkdir -p $$(@D) && cp --remove-destination $$< $$@)

# $(call plugin,FOLDER,PACKAGES) builds a folder as a plug-in that exports only ferry_FOLDER. Each
# has a copy of fork.c, because that resets one library's variables.
define plugin_rules
$1_OBJECTS := $$(patsubst %.c,$$(OBJ)/%.o,$$(wildcard $1/*.c) core/base/fork.c)
SDK_FILES += $$(SDK)/lib64/ferry/libferry-$1.so
PLUGIN_PACKAGES += $2

$$(SDK)/lib64/ferry/libferry-$1.so: $$($1_OBJECTS) $$(LIBSHIM)
	@echo '  LD      $$(@F)'
	$$(Q)mkdir -p $$(@D) && echo '{ global: ferry_$1; local: *; };' >$$(OBJ)/$1.map
	$$(Q)$$(CC) $$(CFLAGS) $$(LDFLAGS) -shared -Wl,--version-script,$$(OBJ)/$1.map \
		-Wl,-z,nodelete,-rpath,'$$$$ORIGIN/..' $$(NO_UNDEFINED) $$^ \
		$$$$($$(PKG_CONFIG) --libs $2) -pthread -o $$@

-include $$(wildcard $$($1_OBJECTS:.o=.d))
endef
plugin = $(eval $(plugin_rules))

SOURCES := $(filter-out tools/% include/% check/% hosts/% ucx/%,$(wildcard */*.c core/*/*.c))
OBJECTS := $(SOURCES:%.c=$(OBJ)/%.o)
LISTS := $(wildcard */*.symbols)
FORWARDERS := $(filter-out libshim.so.1,$(sort $(basename $(notdir $(LISTS)))))

# libx.so for libx.so.1; of several versions, the last.
link_name = $(firstword $(subst .so., ,$1)).so
VERSIONED := libshim.so.1 $(filter-out %.so,$(FORWARDERS))
LINK_NAMES := $(sort $(foreach lib,$(VERSIONED),$(call link_name,$(lib))))
SDK_LINKS += $(foreach name,$(LINK_NAMES), \
	lib64/$(name)=lib64/$(lastword $(filter $(name).%,$(VERSIONED))))

$(foreach header,$(shell find -L include -type f),$(call install,$(header),$(header)))
include $(wildcard */sdk.mk)

PACKAGE_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(SHIM_PACKAGES) $(PLUGIN_PACKAGES))
SHIM_LIBS += $(if $(SHIM_PACKAGES),$(shell $(PKG_CONFIG) --libs $(SHIM_PACKAGES)))
SHIM_CPPFLAGS := -D_GNU_SOURCE -iquote . -Iinclude $(PACKAGE_CFLAGS:-I%=-isystem %) $(CPPFLAGS)
# The checker follows frame pointers to the program's call, and to the function that it called.
SHIM_CFLAGS := -std=gnu11 -fPIC -fno-semantic-interposition -pthread -Wall -Wextra -Werror \
	-Wmissing-prototypes $(CFLAGS) -fno-omit-frame-pointer -fno-optimize-sibling-calls

# $(call stamp,NAME,TEXT) is a file that changes when the text does. Make 4.3 sometimes leaves the
# newline on what it reads.
stamp = $(OBJ)/$1$(if $(call differ,$(call read,$1),$(strip $2)),$(file >$(OBJ)/$1,$(strip $2)))
read = $(strip $(file <$(OBJ)/$1))
differ = $(subst x$1,,x$2)$(subst x$2,,x$1)
$(shell mkdir -p $(OBJ) $(SDK)/lib64)
COMPILE_STAMP := $(call stamp,compile.stamp,$(CC) $(SHIM_CPPFLAGS) $(SHIM_CFLAGS))
LINK_STAMP := $(call stamp,link.stamp,$(CC) $(LDFLAGS) $(SHIM_LIBS) $(SOURCES) $(LISTS))

$(OBJ)/%.o: %.c $(COMPILE_STAMP)
	@echo '  CC      libshim/$<'
	$(Q)mkdir -p $(@D) && $(CC) $(SHIM_CPPFLAGS) $(SHIM_CFLAGS) -MMD -MP -c $< -o $@

symbols = awk '{ sub(/[\#@].*/, "") } NF { print $$1 }' $(filter %.symbols,$^) /dev/null | sort -u

$(OBJ)/libshim.map: sdk/version-script sdk/vendor-versions $(LISTS) $(LINK_STAMP)
	$(Q)$< $(LISTS) >$@ && sdk/vendor-versions nodes $(LISTS) >>$@

$(OBJ)/aliases.ld: sdk/vendor-versions $(LISTS) $(LINK_STAMP)
	$(Q)$< aliases $(LISTS) >$@

# It is never unloaded, because its threads and fork handlers would outlive it.
$(LIBSHIM): $(OBJECTS) $(OBJ)/libshim.map $(OBJ)/aliases.ld
	@echo '  LD      $(@F)'
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script,$(OBJ)/libshim.map \
		-Wl,--no-undefined-version,-Bsymbolic-functions,-z,nodelete \
		$(NO_UNDEFINED) $(OBJECTS) $(OBJ)/aliases.ld \
		$(SHIM_LIBS) -o $@

# A forwarder is an ELF filter. The linker sees its symbols, and the loader binds them straight to
# libshim's, so the bodies here never run.
.SECONDEXPANSION:
$(FORWARDERS:%=$(SDK)/lib64/%): $(SDK)/lib64/%: $$(wildcard */$$*.symbols) sdk/vendor-versions \
		$(LINK_STAMP)
	@echo '  LD      $(@F)'
	$(Q)sdk/vendor-versions forwarder $(filter %.symbols,$^) >$(OBJ)/$*.map
	$(Q)$(symbols) | sed 's/.*/void &(void) { __builtin_trap(); }/' | \
		$(CC) $(LDFLAGS) -x c - -fno-builtin -fPIC -shared -nostdlib \
		-Wl,--version-script,$(OBJ)/$*.map \
		-Wl,-soname,$(@F),--filter,libshim.so.1,-rpath,'$$ORIGIN' -o $@

$(OBJ)/links.done: $(call stamp,links.stamp,$(SDK_LINKS)) $(LIBSHIM) \
		| $(SDK_FILES) $(FORWARDERS:%=$(SDK)/lib64/%)
	$(Q)cd $(SDK) && for link in $(SDK_LINKS); do \
		mkdir -p "$$(dirname "$${link%=*}")" && rm -f "$${link%=*}" && \
		ln -srT "$${link#*=}" "$${link%=*}" || exit; done && touch $@

all: $(OBJ)/links.done
	@:

objects: $(OBJECTS)

# For linters.
print-flags:
	@echo $(SHIM_CPPFLAGS) $(filter-out $(TUNING),$(SHIM_CFLAGS))

clean:
	$(call remove,$(OBJ) $(SDK))

-include $(wildcard $(OBJECTS:.o=.d))

.DELETE_ON_ERROR:
.PHONY: all objects print-flags clean
