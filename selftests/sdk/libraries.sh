#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The SDK's libraries link and load as the vendors' do. Nothing here needs the device.
. "$(dirname "$0")/../runner/lib.sh"

sdk=$(realpath "${FERRY_SDK:-$top/build/sdk}")
lib=$sdk/lib64

# It leaves out what only the plug-ins may call.
exports() {
	nm -D --defined-only "$1" |
		awk '$2 != "A" && $3 !~ /@SHIM_PRIVATE$/ { sub(/@.*/, ""); print $3 }' | sort -u
}

prototypes() {
	(cd "$sdk/include" && printf '#include <%s>\n' {acl,ferry,hccl,hcomm,hip}/*.h hipfile.h) >all.c
	gcc -fsyntax-only -I"$sdk/include" -aux-info all.aux all.c
	grep -F "$sdk/include" all.aux | sed -n 's|.*\*/ extern ||p' | sort -u
}

# Each exported function, with its prototype if a C header has one.
interface() {
	prototypes >prototypes.txt
	exports "$lib/libshim.so.1" | awk '
		NR == FNR { match($0, /[A-Za-z0-9_]+ \(/); of[substr($0, RSTART, RLENGTH - 2)] = $0; next }
		{ print $0 in of ? of[$0] : $0 }' prototypes.txt -
}

# A program that needs ACL and HCCL, and sees in ACL the message that HCCL left.
write_program() {
	cat >program.cpp <<-'EOF'
		#include <cstdio>
		#include <hccl/hccl.h>
		int main()
		{
			if (HcclGetRankId(nullptr, nullptr) != HCCL_E_PTR)
				return 1;
			std::printf("%s %s\n", aclrtGetSocName(), aclGetRecentErrMsg());
		}
	EOF
	g++ -c program.cpp -I"$sdk/include"
}

run_program() {
	expect 0 env -u FERRY_PRODUCT LD_LIBRARY_PATH="$lib" ./a.out
	contains 'Ascend910_9391 HcclGetRankId' "$out"
}

test_forwarders_have_their_sonames_and_exactly_their_symbols() {
	local name

	exports "$lib/libshim.so.1" >all
	for name in libascendcl.so libacl_rt.so libmsprofiler.so libhccl.so libhcomm.so \
		libhipfile.so.0 libamdhip64.so.{6,7}; do
		contains "soname: [$name]" "$(readelf -d "$lib/$name")"
		exports "$lib/$name" >own
		awk '{ sub(/[#@].*/, "") } NF { print $1 }' "$top"/libshim/*/"$name.symbols" |
			sort -u | diff - own
		same '' "$(comm -23 own all)"
	done
}

test_vendors_do_not_mix() {
	same '' "$(exports "$lib/libascendcl.so" | grep -v '^acl' || true)"
	same '' "$(exports "$lib/libhccl.so" | grep -v '^Hccl' || true)"
	same '' "$(exports "$lib/libhipfile.so" | grep -v '^hipFile' || true)"
	same '' "$(exports "$lib/libamdhip64.so" | grep '^hipFile' || true)"
	same '' "$(exports "$lib/libshim.so" | grep '^shim_' || true)"
}

test_every_declared_function_is_exported() {
	prototypes | sed -E 's/^[^(]*\b(\w+) \(.*/\1/' | sort -u >declared
	grep -qx aclrtMalloc declared
	same '' "$(exports "$lib/libshim.so" | comm -13 - declared)"
}

# Built programs depend on each line of the record. A new function adds one.
test_no_recorded_function_has_changed_or_gone() {
	interface >now
	grep -v '^#' "$top/selftests/sdk/interface.txt" >recorded
	grep -qw aclrtMalloc recorded
	same '' "$(grep -vxFf now recorded || true)"
}

# A program that needs a later function must fail to load with an older library, and not in a call.
test_the_released_version_node_is_closed() {
	nm -D "$lib/libshim.so.1" | awk '$3 ~ /@SHIM_1$/ { print $3 }' | LC_ALL=C sort >released
	[[ $(cksum <released) == '767273163 11098' ]] ||
		fail "SHIM_1 has gained or lost a function; a new one needs SHIM_2 in its list"
}

test_vendor_libraries_share_one_state() {
	write_program
	for acl in ascendcl acl_rt; do
		g++ program.o -L"$lib" -Wl,--as-needed -lhccl -l$acl
		run_program
	done
	# The binary must depend only on the vendor's names, so it may know nothing of libshim.
	same 0 "$(readelf -dV a.out | grep -ci shim || true)"
}

test_libshim_alone_is_enough() {
	write_program
	g++ program.o -L"$lib" -lshim
	run_program
}

test_missing_library_fails_to_link() {
	write_program
	expect 1 g++ program.o -L"$lib" -lhccl
	contains aclrtGetSocName "$err"
	expect 1 g++ program.o -L"$lib" -lascendcl
	contains HcclGetRankId "$err"
}

test_dlopen_finds_the_real_functions() {
	cat >load.c <<-'EOF'
		#include <dlfcn.h>
		#include <stdio.h>
		int main(int argc, char **argv)
		{
			for (int i = 1; i < argc; i++) {
				void *library = dlopen(argv[i], i % 2 ? RTLD_NOW : RTLD_LAZY | RTLD_GLOBAL);
				const char *(*name)(void) = dlsym(library, "aclrtGetSocName");

				printf("%s ", name());
				dlclose(library);
			}
		}
	EOF
	gcc load.c
	expect 0 env -u LD_LIBRARY_PATH FERRY_PRODUCT=a2 ./a.out "$lib"/lib{ascendcl,acl_rt,ascendcl}.so
	same 'Ascend910B1 Ascend910B1 Ascend910B1 ' "$out"
}

# The program also needs a function that Ferry lacks, and never calls it.
test_a_program_that_was_linked_against_rocm_runs() {
	local soname

	cat >rocm.map <<-'EOF'
		hip_4.2 { hipGetErrorName; }; hip_4.3 { hipGraphCreate; };
		hip_6.0 { hipGetDevicePropertiesR0600; };
	EOF
	printf 'void %s(void) {}\n' hipGetErrorName hipGraphCreate hipGetDevicePropertiesR0600 >rocm.c
	cat >program.c <<-'EOF'
		#include <hip/hip_runtime.h>
		int hipGraphCreate(void);
		int main(int argc, char **argv)
		{
			puts(hipGetErrorName(argc > 1 ? hipGraphCreate() : hipGetDeviceProperties(0, 0)));
		}
	EOF
	for soname in libamdhip64.so.{6,7}; do
		gcc -shared -fPIC rocm.c -Wl,--version-script,rocm.map,-soname,"$soname" -o rocm.so
		gcc program.c -I"$sdk/include" rocm.so -Wl,-z,lazy
		expect 0 env LD_LIBRARY_PATH="$lib" ./a.out
		same hipErrorInvalidValue "$out"
		expect 127 env LD_LIBRARY_PATH="$lib" ./a.out graph
		contains 'undefined symbol: hipGraphCreate' "$err"
	done
}

test_a_program_that_is_linked_here_asks_for_rocms_versions() {
	printf '%s\n' '#include <hip/hip_runtime.h>' \
		'void *used[] = { hipFree, hipLaunchHostFunc, hipFreeAsync, hipStreamWaitValue64 };' \
		'int main(void) { return !hipGetErrorName(0); }' >program.c
	gcc program.c -I"$sdk/include" -L"$lib" -lamdhip64
	same 'hipFree@hip_4.2 hipFreeAsync@hip_5.1 hipGetErrorName@hip_4.2 hipLaunchHostFunc@hip_5.3 hipStreamWaitValue64@hip_4.4' \
		"$(nm -D a.out | awk '/ hip/ { print $NF }' | xargs)"
	same 0 "$(readelf -dV a.out | grep -ci shim || true)"
	same '' "$(nm -D --defined-only "$lib/libamdhip64.so" | awk '$2 == "T" && $3 !~ /@@hip_/')"
	LD_LIBRARY_PATH=$lib ./a.out
}

# The release's libamdhip64 had no versions, and its libshim only SHIM_1.
test_programs_that_were_linked_against_the_release_start() {
	local library

	echo 'void hipGetErrorName(void) {}' >old.c
	echo 'SHIM_1 { *; };' >old.map
	gcc -shared -fPIC old.c -Wl,-soname,libamdhip64.so.7 -o forwarder.so
	gcc -shared -fPIC old.c -Wl,-soname,libshim.so.1,--version-script,old.map -o shim.so
	printf '%s\n' '#include <hip/hip_runtime.h>' 'int main(void) { puts(hipGetErrorName(0)); }' >program.c
	for library in forwarder.so shim.so; do
		gcc program.c -I"$sdk/include" $library
		same hipSuccess "$(LD_LIBRARY_PATH=$lib ./a.out)"
	done
}

run_tests "$@"
