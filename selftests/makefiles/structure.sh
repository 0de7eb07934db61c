#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The checks of libshim's structure, and its version script, on small trees made for the purpose.
. "$(dirname "$0")/../runner/lib.sh"

# add FILE CODE: a source and its object.
add() {
	mkdir -p "$(dirname "$1")"
	echo "$2" >"$1"
	gcc -flto -iquote . -c "$1" -o "${1%.c}.o"
}

# check_call STATUS CALLER CALLEE
check_call() {
	rm -rf ./*
	add "$2/caller.c" 'void callee(void); void caller(void) { callee(); }'
	add "$3/callee.c" 'void callee(void) {}'
	expect "$1" "$top/scripts/check-layers" . .
}

test_calls_go_one_way() {
	check_call 0 core/stream core/base
	check_call 0 hcomm hccl
	check_call 1 core/device core/stream
	contains 'core/device may not use callee of core/stream/callee.c' "$out"
	check_call 1 core/io core/comm
	check_call 1 hip acl
}

test_nothing_calls_debug() {
	check_call 0 debug core/io
	check_call 1 core/stream debug
	check_call 1 acl debug
}

test_a_new_folder_needs_a_layer() {
	check_call 1 cufile core/io
	contains 'cufile/caller.c: its folder is in no layer' "$out"
}

test_only_the_device_layer_calls_ioctl() {
	add core/device/a.c 'int ioctl(); int a(void) { return ioctl(0, 0); }'
	expect 0 "$top/scripts/check-layers" . .
	add acl/b.c 'int ioctl(); int b(void) { return ioctl(0, 0); }'
	expect 1 "$top/scripts/check-layers" . .
}

test_includes_follow_the_layers() {
	mkdir -p core/stream
	touch core/stream/{private,stream}.h
	add core/base/a.c '#include "core/stream/stream.h"'
	add acl/b.c '#include "core/stream/private.h"'
	expect 1 "$top/scripts/check-layers" . .
	contains 'core/base may not include core/stream/stream.h' "$out"
	contains 'acl/b.c: core/stream/private.h is private' "$out"
}

test_chains_of_choices_are_refused() {
	echo 'x = a ?: f(b ? c : d, e ? "??" : g); /* Why? Why? */ y = h ?: i;' >good.c
	expect 0 "$top/scripts/check-choices" good.c
	printf 'x = a ?: f(b, c) ?:\n d;\ny = a ? b :\n c ? d : e;\n' >bad.c
	expect 1 "$top/scripts/check-choices" bad.c
	same 'bad.c:1 bad.c:4' "$(cut -d: -f1,2 <<<"$out" | xargs)"
}

test_later_functions_get_later_version_nodes() {
	printf 'old # a comment\nnewest SHIM_3\nnew SHIM_2\nown SHIM_PRIVATE\n' >a.symbols
	"$top/libshim/sdk/version-script" a.symbols a.symbols >map
	add a.c 'void old(void) {} void new(void) {} void newest(void) {} void hidden(void) {}
void own(void) {}'
	gcc -shared -fPIC a.c -Wl,--version-script,map -o a.so
	same 'new@@SHIM_2 newest@@SHIM_3 old@@SHIM_1 own@@SHIM_PRIVATE' \
		"$(nm -D a.so | awk '$2 == "T" { print $3 }' | sort | xargs)"
	contains 'Parent 1: SHIM_2' "$(readelf -V a.so)"

	echo 'old SHIM_2' >b.symbols
	expect 1 "$top/libshim/sdk/version-script" a.symbols b.symbols
	contains 'b.symbols:1: old is in another version node' "$err"
	echo 'old 2' >b.symbols
	expect 1 "$top/libshim/sdk/version-script" b.symbols
}

run_tests "$@"
