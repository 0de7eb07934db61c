#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The native API's example gives the right result on both ranks, and no warning.
set -eo pipefail

output=$(FERRY_STRICT=1 "$(dirname "$0")/exchange" 2>&1 | sort)
echo "$output"
[[ $output == 'rank 0 received 1048576 correct bytes from rank 1
rank 1 received 1048576 correct bytes from rank 0' ]]
