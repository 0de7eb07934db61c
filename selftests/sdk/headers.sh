#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Every installed header compiles on its own, twice over, and without a warning, with GCC and
# with clang.
. "$(dirname "$0")/../runner/lib.sh"

include=${FERRY_SDK:-$top/build/sdk}/include
kernel_headers='^(ascendc/|kernel_|lib/|tik|tiling/)'

# compile_each COMPILER STANDARD SUFFIX GREP-OPTION
compile_each() {
	local header

	while read -r header; do
		printf '#include <%s>\n' "$header" "$header" >"${header//\//_}.$3"
	done < <(cd "$top/libshim/include" && find -L . -type f -printf '%P\n' | grep "$4" "$kernel_headers")
	"$1" -std="$2" -Wall -Wextra -Werror -fsyntax-only -I"$include" ./*."$3"
}

test_c99() {
	compile_each gcc c99 c -Ev
}

test_cxx11() {
	compile_each g++ c++11 cpp -Ev
}

test_ascend_c_as_cxx17() {
	compile_each g++ c++17 cpp -E
}

test_c99_with_clang() {
	compile_each clang c99 c -Ev
}

test_cxx11_with_clang() {
	compile_each clang++ c++11 cpp -Ev
}

test_ascend_c_as_cxx17_with_clang() {
	compile_each clang++ c++17 cpp -E
}

test_native_umbrella_is_complete() {
	local header reached

	reached=$(gcc -MM -I"$include" "$include/ferry/ferry.h")
	for header in "$top"/libshim/include/ferry/*.h; do
		contains "ferry/${header##*/}" "$reached"
	done
}

run_tests "$@"
