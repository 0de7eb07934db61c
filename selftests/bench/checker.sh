# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
"$1" "$("${0%/*}/../../scripts/unpack-release")/build/sdk/lib64/libshim.so.1"
