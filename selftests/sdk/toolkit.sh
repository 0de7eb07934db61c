#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The SDK looks like the vendors' toolkits to the build files of other projects.
# shellcheck disable=SC2016 # another shell expands these
. "$(dirname "$0")/../runner/lib.sh"

sdk=$(realpath "${FERRY_SDK:-$top/build/sdk}")
arch=$(uname -m)-linux

# in_shell SHELL SCRIPT COMMAND-LINE: run that after sourcing the script, with nothing else set.
in_shell() {
	env -i PATH=/usr/bin:/bin "$1" -euc ". \"\$0\"; $3" "$2"
}

test_paths() {
	local path

	for path in {"$arch",acllib,fwkacllib,runtime}/{include/acl/acl.h,lib64/libhccl.so} \
		{"$arch/devlib",runtime/lib64/stub,atc/lib64}/lib{runtime,ascendcl}.so lib/libhipfile.so \
		../ascend-toolkit/latest/fwkacllib/include/acl/acl.h; do
		[[ -f $sdk/$path ]] || fail "$path is missing"
	done
	# This fails at a link that is broken or leads in a circle.
	same '' "$(find -L "$sdk" "$sdk/../ascend-toolkit" -type l 2>&1)"
	grep -qw aclrtMemRetainAllocationHandle "$sdk/include/acl/acl_rt.h"
}

test_versions() {
	grep -qx version=8.5.0 "$sdk/$arch/ascend_toolkit_install.info"
	grep -q '^innerversion=.' "$sdk/$arch/ascend_toolkit_install.info"
	grep -qx Version=8.5.0 "$sdk/compiler/version.info"
	grep -qE '^Version=[0-9]+\.[0-9]+\.[0-9]+$' "$sdk/../driver/version.info"
}

test_each_product_has_its_platform_config() {
	local product config

	printf '%s\n' '#include <stdio.h>' '#include <acl/acl.h>' \
		'int main(void) { puts(aclrtGetSocName()); }' >soc.c
	gcc soc.c -I"$sdk/runtime/include" -L"$sdk/runtime/lib64/stub" -Wl,-rpath,"$sdk/runtime/lib64/stub" -lascendcl
	for product in a3:220 a2:220 a2-box16:220 350:310 200i-a2:300 inference:200 training:100; do
		config=$sdk/$arch/data/platform_config/$(env -u LD_LIBRARY_PATH FERRY_PRODUCT="${product%:*}" ./a.out).ini
		same '[version]' "$(head -n1 "$config")"
		same "${product#*:}" "$(sed -n 's/^AIC_version=.*-//p' "$config")"
	done
}

test_set_env_in_every_shell() {
	local shell script
	local report='echo $ASCEND_HOME_PATH $DDK_PATH $ROCM_PATH $ASCEND_CUSTOM_PATH $ASCEND_OPP_PATH'

	for shell in dash bash; do
		for script in "$sdk"/{bin/setenv.bash,set_env.sh,../set_env.sh,../ascend-toolkit/set_env.sh}; do
			same "$sdk $sdk $sdk ${sdk%/*} $sdk/opp" "$(in_shell $shell "$script" "$report")"
		done
		in_shell $shell "$script" 'test -d "$ASCEND_OPP_PATH" -a -f "$NPU_HOST_LIB/libascendcl.so"'
		same '' "$(in_shell $shell "$script" set | grep -E '^(ferry_|INSTALL_DIR|CPU_ARCH)' || true)"
	done
	same "$sdk" "$(cd "$sdk" && dash -c '(. ./set_env.sh && echo "$ASCEND_HOME_PATH"); :')"
}

test_set_env_away_from_its_sdk_fails() {
	local shell

	cp "$sdk/set_env.sh" .
	for shell in dash bash; do
		expect 1 in_shell $shell ./set_env.sh true
		contains "cannot find Ferry's SDK" "$err"
	done
}

test_string_class_and_libraries_that_are_only_linked() {
	local name

	cat >program.cpp <<-'EOF'
		#include <cstdio>
		#include <map>
		#include <unordered_set>
		#include <graph/ascend_string.h>
		int main()
		{
			std::map<ge::AscendString, ge::AscendString> options{ { "b", "2" }, { "a", nullptr } };
			std::unordered_set<ge::AscendString> set{ "x", ge::AscendString("xy", 1) };

			options["b"] = "3";
			for (const auto &option : options)
				std::printf("%s=%s ", option.first.GetString(), option.second.GetString());
			std::printf("%zu %zu", set.size(), ge::AscendString("abc").Find("c"));
		}
	EOF
	g++ -std=c++11 program.cpp -I"$sdk/include" -L"$sdk/lib64" -Wl,--no-as-needed \
		-lllm_datadist -lmetadef -lgraph_base -lgraph
	same 'a= b=3 1 2' "$(LD_LIBRARY_PATH=$sdk/lib64 ./a.out)"
	for name in llm_datadist metadef graph_base graph; do
		same '' "$(nm -D --defined-only "$sdk/lib64/lib$name.so" 2>/dev/null)"
	done
}

test_the_sdk_is_linked_and_unlinked() {
	expect 0 "$sdk/bin/ferry-link-sdk" 'my Ascend'
	same "$sdk" "$(realpath 'my Ascend/ascend-toolkit/latest')"
	same "$sdk" "$(in_shell dash './my Ascend/ascend-toolkit/set_env.sh' 'echo $ASCEND_HOME_PATH')"
	test -f 'my Ascend/driver/version.info'
	expect 1 "$sdk/bin/ferry-link-sdk" 'my Ascend'
	expect 0 "$sdk/bin/ferry-link-sdk" --remove 'my Ascend'
	same '' "$(ls)"
}

test_whatever_is_there_is_left_alone() {
	local root before

	mkdir -p folder/ascend-toolkit/latest dangling/ascend-toolkit driver/driver
	ln -s /nowhere dangling/ascend-toolkit/latest
	ln -s /nowhere link
	install -D /dev/null other/ascend-toolkit/8.0/file
	touch file
	before=$(find . -printf '%p %l\n')
	for root in folder dangling driver link other file; do
		expect 1 "$sdk/bin/ferry-link-sdk" $root
		contains 'is there already' "$err"
		expect 1 "$sdk/bin/ferry-link-sdk" --remove $root
	done
	same "$before" "$(find . -printf '%p %l\n')"
}

run_tests "$@"
