# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := abi buffers counters queues groups messages reductions files shares links lists \
	ports machines mailboxes
TEST_HOST_PROGS := layout.sh

# The debug kernel has neither fanotify nor kprobes.
ifndef DEBUG_KERNEL
TEST_GEN_PROGS += file_hooks
endif

include ../common.mk
