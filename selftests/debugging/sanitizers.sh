#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A program's own sanitizer is silent if the program is correct, and still finds its faults.
set -eux
cd "$(dirname "$0")"
# The kernel's runner preloads the library of stdbuf, and ASan refuses to come after that.
unset LD_PRELOAD

FERRY_CHECK=0 ./tool_user_address
FERRY_CHECK=1 ./tool_user_address
[[ $(./tool_user_address overrun 2>&1) == *heap-buffer-overflow*'WRITE of size 64'*aclrtMemcpy* ]]

# GCC's TSan starts no program in the 47-bit address space that comes with 16 KiB pages.
(($(getconf PAGESIZE) != 16384)) || exit 0
FERRY_CHECK=0 ./tool_user_thread
FERRY_CHECK=1 ./tool_user_thread
[[ $(./tool_user_thread race 2>&1) == *'ThreadSanitizer: data race'* ]]
