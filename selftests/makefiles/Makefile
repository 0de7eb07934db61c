# SPDX-License-Identifier: GPL-2.0-only
TEST_HOST_PROGS := paths.sh structure.sh

include ../common.mk
