# SPDX-License-Identifier: MIT
# Every Makefile includes this first. Make splits a path at white space, and make, the shell and the
# linker each give some punctuation a meaning, so a rule would write to or remove some other path.

SPECIAL := \ ' " ` $$ \# % : ; = , * ? [ ] ( ) { } & | < >
REFERENCE := $$(

special_in = $(if $(filter-out 1,$(words x$1x)),white space,$(firstword \
	$(foreach character,$(SPECIAL),$(if $(findstring $(character),$1),'$(character)'))))

refuse_special = $(if $(call special_in,$2),$(error $1 is "$2", and make cannot handle \
	$(call special_in,$2) in a path; use a path without it))

# $(call check_dollars,VARIABLE...): make would read "/a$b" as "/a". It may still expand "$(HOME)".
check_dollars = $(foreach name,$1,$(if $(findstring $$,$(subst $${,,$(subst $(REFERENCE),,$(value \
	$(name))))),$(call refuse_special,$(name),$(value $(name)))))

# $(call check_paths,VARIABLE...)
check_paths = $(call check_dollars,$1)$(foreach name,$1,$(call refuse_special,$(name),$($(name))) \
	$(if $($(name)),,$(error $(name) is empty, and must be a path)))

# $(call remove,FOLDER...) is the recipe of "clean". A folder elsewhere may hold the user's files.
remove = $(foreach folder,$(filter-out $(TOP)/build $(TOP)/build/%,$(abspath $1)),$(error \
	"make clean" removes nothing outside $(TOP)/build; remove $(folder) yourself))rm -rf $1

$(call refuse_special,the current folder,$(CURDIR))
TOP := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))..)
BUILD ?= $(TOP)/build$(FERRY_ARCH:%=/%)
SDK := $(BUILD)/sdk
$(call check_paths,BUILD)

HOSTCC = $(CC)
PKG_CONFIG ?= pkg-config
KERNEL_COMPILER := $(SDK)/bin/ferry-c++
ifneq ($(FERRY_ARCH),)
include $(TOP)/scripts/cross.mk
endif
