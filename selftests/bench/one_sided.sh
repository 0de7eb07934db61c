# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
HCCL_BUFFSIZE=1 mpi 2 "$1"
