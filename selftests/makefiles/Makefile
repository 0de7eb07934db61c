# SPDX-License-Identifier: GPL-2.0-only
TEST_HOST_PROGS := paths.sh

include ../common.mk
