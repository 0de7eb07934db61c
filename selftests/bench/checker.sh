# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# The checker turns mailboxes off and the release has none, so only without them do the sides compare.
FERRY_MAILBOX=0 "$1" "$("${0%/*}/../../scripts/unpack-release")/build/sdk/lib64/libshim.so.1"
