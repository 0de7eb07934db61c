#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The manual's list of vendor functions is true of the library.
. "$(dirname "$0")/../runner/lib.sh"

page=$top/Documentation/functions.rst

# A function with two symbol versions counts once.
exported() {
	nm -D --defined-only --without-symbol-versions "${FERRY_SDK:-$top/build/sdk}/lib64/libshim.so" |
		awk '$2 != "A" && $3 !~ /^(ferry|shim)_/ { print $3 }' | sort -u
}

# The names in the list items of the page, or with "absent" those of its last section.
# shellcheck disable=SC2016 # the backquotes are markup
listed() {
	awk -v wanted="${1:-present}" '
		BEGIN { part = "present" }
		/^Not provided$/ { part = "absent" }
		/^[^ *]/ { item = 0 }
		/^\* / { item = 1 }
		item && part == wanted' "$page" | grep -oE '``\w+\(\)``' | tr -d '`()' | sort
}

test_every_exported_function_is_listed_once() {
	grep -qx aclrtMalloc <(listed)
	diff <(exported) <(listed)
}

test_functions_listed_as_not_provided_are_not_exported() {
	[[ -n $(listed absent) ]] || fail "the last section lists nothing"
	same '' "$(comm -12 <(exported) <(listed absent))"
}

run_tests "$@"
