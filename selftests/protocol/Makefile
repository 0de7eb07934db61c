# SPDX-License-Identifier: GPL-2.0-only
TEST_HOST_PROGS := mailbox.sh
TEST_SLOW_PROGS := mailbox.sh

include ../common.mk
