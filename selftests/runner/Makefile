# SPDX-License-Identifier: GPL-2.0-only
TEST_HOST_PROGS := command.sh machine.sh hosts.sh checkout.sh installed.sh systems.sh \
	summary.sh stages.sh

include ../common.mk
