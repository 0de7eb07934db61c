#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Ferry after "make install" and in its packages, with the checkout out of sight.
# shellcheck disable=SC2016 # another shell expands these
. "$(dirname "$0")/lib.sh"

prefix=$work/prefix

without_checkout() {
	env -u FERRY_SDK -u LD_LIBRARY_PATH PATH="$prefix/bin:$PATH" \
		PKG_CONFIG_PATH="$prefix/lib/pkgconfig" unshare --map-root-user --mount \
		bash -ec 'mount -t tmpfs none "$0"; eval "$1"' "$top" "$1"
}

test_example_builds_with_pkg_config_and_runs() {
	need_namespaces
	cp "$top/Documentation/examples/ring.c" .
	expect 0 without_checkout "gcc ring.c -o ring \$(pkg-config --cflags --libs ferry)
		ferry-run ${guest_options[*]} -- sh -ec './ring; ferry-smi topo; echo \$FERRY_SDK'"
	same "$prefix/lib/ferry/sdk" "${out##*$'\n'}"
}

test_mpirun_spans_hosts() {
	need_namespaces
	expect 0 without_checkout "ferry-run ${guest_options[*]} --hosts 2 -- \
		mpirun -n 2 printenv FERRY_HOST | sort | xargs"
	same '0 1' "$out"
}

test_pkg_config_is_enough_for_every_api() {
	need_namespaces
	cat >all.c <<-'END'
		#include <acl/acl.h>
		#include <ferry/ferry.h>
		#include <hccl/hccl.h>
		#include <hcomm/hcomm_primitives.h>
		#include <hip/hip_runtime_api.h>
		#include <hipfile.h>
		int main(void)
		{
			return aclDataTypeSize(ACL_FLOAT) != 4 || *ferry_last_error() ||
			       HcclGetRankId(NULL, NULL) != HCCL_E_PTR || HcommSetNotifyWaitTimeOut(1) ||
			       hipGetLastError() || hipFileUseCount();
		}
	END
	printf '%s\n' '#include <kernel_operator.h>' '#include <tikicpulib.h>' \
		'__global__ __aicore__ void k() { AscendC::WaitPreTaskEnd(); }' \
		'int main() { ICPU_RUN_KF(k, 1); }' >kernel.cpp
	expect 0 without_checkout 'flags=$(pkg-config --cflags --libs ferry)
		gcc all.c $flags -o all; ./all; g++ kernel.cpp $flags'
}

test_cmake_finds_the_packages() {
	need_namespaces
	cp "$top/Documentation/examples/ring.c" .
	cat >CMakeLists.txt <<-'END'
		cmake_minimum_required(VERSION 3.18)
		project(ring C)
		find_package(ferry 0.1 REQUIRED)
		add_executable(ring ring.c)
		target_link_libraries(ring ferry::ferry)
	END
	expect 0 without_checkout 'cmake -B one && cmake --build one'
	printf 'find_package(%s REQUIRED)\n' hip hipfile tikicpulib >>CMakeLists.txt
	expect 0 without_checkout ". $prefix/lib/ferry/set_env.sh; cmake -B two"
	same 3 "$(grep -cE "^(hip|hipfile|tikicpulib)_DIR.*=$prefix/lib/ferry/sdk" two/CMakeCache.txt)"
}

test_toolkit_layout_is_installed_too() {
	need_namespaces
	expect 0 without_checkout "dash -ec '. $prefix/lib/ferry/set_env.sh; ferry-link-sdk Ascend
		cat \$ASCEND_CUSTOM_PATH/driver/version.info Ascend/driver/version.info
		realpath \$ASCEND_CUSTOM_PATH/ascend-toolkit/latest'"
	same "$prefix/lib/ferry/sdk" "${out##*$'\n'}"
}

test_compiler_finds_its_sdk() {
	need_namespaces
	printf '%s\n' '#include "kernel_operator.h"' '__global__ __aicore__ void k() {}' \
		'int main() { k<<<1, nullptr, nullptr>>>(); }' >k.asc
	expect 0 without_checkout 'ferry-c++ k.asc -o k; ldd k'
	contains "$prefix/lib/ferry/sdk/lib64/libshim.so.1" "$out"
}

test_staged_tree_shadows_nothing_and_is_removed_whole() {
	local where=(PREFIX=/opt/x DESTDIR="$PWD/stage")

	expect 0 make -C "$top" install "${where[@]}"
	same 'cmake ferry pkgconfig' "$(cd stage/opt/x/lib && echo *)"
	same 'ferry-c++.1 ferry-run.1 ferry-smi.1' "$(cd stage/opt/x/share/man/man1 && echo *)"
	same '' "$(find stage -xtype l -o -lname '/*')"
	same '' "$(grep -rIl -e "$PWD" -e "$top" stage || true)"

	touch stage/opt/x/bin/other
	expect 0 make -C "$top" uninstall "${where[@]}"
	same stage/opt/x/bin/other "$(find stage ! -type d)"
}

test_foreign_folder_is_left_alone() {
	mkdir -p lib/ferry/precious
	expect 2 make -C "$top" uninstall PREFIX="$PWD"
	contains 'not an installation' "$err"
	test -d lib/ferry/precious
}

test_namesakes_are_neither_overwritten_nor_removed() {
	local path

	for path in bin/ferry-run lib/cmake/ferry/mine lib/pkgconfig/ferry.pc; do
		install -D /dev/null "$path"
		expect 2 make -C "$top" install PREFIX="$PWD"
		contains "are not Ferry's, and would be overwritten: $PWD/${path%/mine}" "$err"
		expect 0 make -C "$top" uninstall PREFIX="$PWD"
		same "./$path" "$(find . ! -type d)"
		rm -r "${path%%/*}"
	done
}

test_destdir_may_have_any_name() {
	local stage="it's a 'b' \"stage\"; *"

	mkdir -p its/usr/local/lib/ferry
	touch its/usr/local/lib/ferry/build-id
	expect 0 make -C "$top" install DESTDIR="$PWD/$stage"
	test -x "$stage/usr/local/bin/ferry-smi"
	expect 0 make -C "$top" install DESTDIR="$PWD/$stage"
	expect 0 make -C "$top" uninstall DESTDIR="$PWD/$stage"
	same ./its/usr/local/lib/ferry/build-id "$(find . ! -type d)"
}

test_packages_hold_the_sdk_the_sources_and_the_rule() {
	expect 0 make -C "$top" deb
	dpkg-deb -x "$top"/build/ferry-sdk_*.deb root
	dpkg-deb -x "$top"/build/ferry-dkms_*.deb root
	contains libjansson4 "$(dpkg-deb -f "$top"/build/ferry-sdk_*.deb Depends)"
	expect 0 root/usr/bin/ferry-run --help
	diff -r "$top/kmod" root/usr/src/ferry-*/kmod
	contains 'GROUP="ferry", MODE="0660"' "$(cat root/usr/lib/udev/rules.d/*)"
}

make -s -C "$top" install PREFIX="$prefix" >/dev/null || exit
run_tests "$@"
