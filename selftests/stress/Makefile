# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_PROGS := races model limits kills fuzz modules disks workers
TEST_DEBUG_PROGS := fail_nth

include ../common.mk
