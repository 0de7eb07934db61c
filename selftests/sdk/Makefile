# SPDX-License-Identifier: GPL-2.0-only
TEST_HOST_PROGS := headers.sh libraries.sh toolkit.sh

include ../common.mk
