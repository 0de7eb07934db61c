# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
mpi 2 "$1"
