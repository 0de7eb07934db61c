# SPDX-License-Identifier: MIT
# The programs of the debugging page: the code blocks that have a file name for a caption.

DEBUGGING_PAGE := $(TOP)/Documentation/debugging.rst
BROKEN := $(addprefix $(OUTPUT)/,$(shell sed -n 's/^ *:caption: \(.*\)\.c$$/\1/p' $(DEBUGGING_PAGE)))

all: $(BROKEN)

$(BROKEN:=.c) $(OUTPUT)/demo.h: $(DEBUGGING_PAGE) | $(OUTPUT)
	@awk '/^[^ ]/ { on = 0 } on { print substr($$0, 4) } $$0 == "   :caption: $(@F)" { on = 1 }' $< >$@

$(BROKEN): %: %.c $(OUTPUT)/demo.h
	@echo '  CC       examples/$(@F)'
	@$(CC) -std=gnu11 $(FLAGS) $< $(LIBS) -o $@
