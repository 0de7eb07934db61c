#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Valgrind is silent about a correct program, and sees a copy that overruns a heap block.
set -eux
cd "$(dirname "$0")"

output=$(valgrind -q ./tool_user 2>&1)
[[ -z $output ]]
[[ $(valgrind -q ./tool_user overrun 2>&1) == *'Unaddressable byte(s)'*aclrtMemcpy* ]]
