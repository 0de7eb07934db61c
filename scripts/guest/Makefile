# SPDX-License-Identifier: MIT
# What ferry-run needs for the guest whose kernel is in the cache folder GUEST.

include ../paths.mk

OUTPUT := $(BUILD)/guest
$(call refuse_special,the guest kernel's folder (see FERRY_CACHE),$(value GUEST))
$(call check_paths,GUEST OUTPUT)
FOR_KERNEL := $(OUTPUT)/$(notdir $(GUEST))
FLAGS := -O2 -s -pthread -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter -Werror
# A warning is an error with the kernels and compilers that are tested, and only with those.
STRICT := $(if $(findstring kernel-own-,$(GUEST)),,W=1 KCFLAGS=-Werror)

# Only x86-64 guests need it.
RETRANSLATE := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(FOR_KERNEL)/retranslate.ko)

PROGRAMS := $(addprefix $(OUTPUT)/,relay init ferry-on)

all: $(PROGRAMS) $(OUTPUT)/share_fixes.so $(FOR_KERNEL)/initramfs $(FOR_KERNEL)/ferry.ko
	@:

$(OUTPUT)/relay: relay.c qemu.c lan.c lines.c
$(OUTPUT)/init: init.c system.c network.c command.c session.c cluster.c calls.c
$(OUTPUT)/ferry-on: ferry_on.c ferry_on_server.c
$(OUTPUT)/relay: COMPILER = $(HOSTCC)
$(OUTPUT)/init $(OUTPUT)/ferry-on: COMPILER = $(CC) -static
$(PROGRAMS): channel.c $(wildcard *.h) Makefile
	@mkdir -p $(@D)
	$(COMPILER) $(FLAGS) $(filter %.c,$^) -o $@.new && mv $@.new $@

$(OUTPUT)/share_fixes.so: share_fixes.c Makefile
	@mkdir -p $(@D)
	$(HOSTCC) $(FLAGS) -shared -fPIC $< -o $@.new && mv $@.new $@

$(FOR_KERNEL)/initramfs: $(OUTPUT)/init $(RETRANSLATE) $(GUEST)/release mkinitramfs
	@mkdir -p $(@D)
	./mkinitramfs $(GUEST) $< $@ $(RETRANSLATE)

# What names the checkout is removed, so that all checkouts share one saved guest.
$(FOR_KERNEL)/retranslate.ko: $(wildcard retranslate/*) $(GUEST)/release
	@mkdir -p $(@D) && cp -r retranslate $(@D)
	PATH=$(GUEST)/usr/bin:$$PATH env -u MAKEFLAGS make -s -C $(GUEST)/build M=$(@D)/retranslate \
		CONFIG_DEBUG_INFO_BTF_MODULES= $(STRICT) modules
	objcopy --strip-debug -R .note.gnu.build-id $(@D)/retranslate/$(@F) $@

# Kbuild takes seconds to find that it has nothing to do.
$(FOR_KERNEL)/ferry.ko: $(TOP)/kmod $(wildcard $(TOP)/kmod/* $(TOP)/uapi/*) $(GUEST)/release
	../build-kmod $(GUEST)/build $(@D) $(STRICT)

.PHONY: all
