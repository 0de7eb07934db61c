#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The native API's reference is complete. "make docs" checks each comment against its declaration.
. "$(dirname "$0")/../runner/lib.sh"

# The kernel-doc titles in the headers that the reference includes.
documented() {
	local headers

	mapfile -t headers < <(sed -n 's/^\.\. kernel-doc:: //p' "$top/Documentation/native-reference.rst")
	grep -hxFA1 '/**' "${headers[@]/#/$top/}" | sed -En 's/^ \* ((struct |enum )?\w+)(\(\))? - .*/\1/p' | sort
}

# Only the Ascend C headers call the ferry_ascendc functions.
test_every_exported_function_is_described() {
	nm -D --defined-only --without-symbol-versions "${FERRY_SDK:-$top/build/sdk}/lib64/libshim.so" |
		awk '$3 ~ /^ferry_/ && $3 !~ /^ferry_ascendc_/ { print $3 }' | sort >exported
	grep -qx ferry_alloc exported
	diff exported <(documented | grep '^ferry_')
}

test_every_struct_and_enum_is_described() {
	grep -rohP --exclude=uapi.h '^(struct|enum) \w+(?= \{)' "$top/libshim/include/ferry" | sort >defined
	diff defined <(documented | grep ' ')
}

run_tests "$@"
