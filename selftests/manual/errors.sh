#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The manual gives each of the vendors' error codes as "NAME (number)", with the headers' number.
. "$(dirname "$0")/../runner/lib.sh"

# Lines of "NAME number".
codes() {
	grep -rohP '\b((ACL_ERROR_|HCCL_E_|hipError[A-Z])\w+( =|,)? \d+|hipFile\w+ = 5\d{3})\b' \
		"$top/libshim/include" | tr -d '=,' | tr -s ' '
}

# The manual on one line, without its markup and without what programs print.
prose() {
	awk '/^[^ ]/ { output = /^\.\. code-block:: console/ } !output' "$top"/Documentation/*.rst |
		tr -d '`' | tr -s '\n ' ' '
}

test_each_name_has_its_number() {
	codes | sed 's/ \(.*\)/ (\1)/' >right
	prose | grep -oP "\b((ACL_ERROR_|HCCL_E_)\w+|$(cut -d' ' -f1 right | paste -sd'|'))\b( \(\d+\))?" >given
	same '' "$(grep -vxFf right given || true)"
}

# Smaller numbers could be anything, and a round one is more often a size than a code.
test_no_number_stands_alone() {
	codes | awk '$2 > 5000 && $2 % 10000 { print $2 }' >numbers
	grep -qx 507899 numbers
	same '' "$(prose | sed -E 's/\w \([0-9]+\)//g' | grep -owFf numbers || true)"
}

run_tests "$@"
