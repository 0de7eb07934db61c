# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
across_hosts 2 "$1"
across_hosts 4 "$1"
