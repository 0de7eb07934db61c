#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A program's own sanitizer is silent if the program is correct, and still finds its faults.
set -eux
cd "$(dirname "$0")"

for check in 0 1; do
	FERRY_CHECK=$check ./tool_user_thread
	FERRY_CHECK=$check ./tool_user_address
done
[[ $(./tool_user_thread race 2>&1) == *'ThreadSanitizer: data race'* ]]
[[ $(./tool_user_address overrun 2>&1) == *heap-buffer-overflow*'WRITE of size 64'*aclrtMemcpy* ]]
