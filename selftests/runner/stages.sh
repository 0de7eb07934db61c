#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The scripts behind "make check": what each stage runs, and what it makes of a program's end.
# shellcheck disable=SC2016 # the programs' shell expands these
. "$(dirname "$0")/lib.sh"

# program NAME COMMANDS
program() {
	mkdir -p a
	printf '#!/bin/sh\n%s\n' "$2" >"a/$1"
	chmod +x "a/$1"
	echo "a:$1" >>list
}

without_times() {
	sed -E 's/[0-9]+\.[0-9] s$/T/'
}

test_every_end_of_a_program_gets_its_verdict_and_time() {
	echo timeout=100 >settings
	program good 'echo out; echo err >&2; cat; printf unfinished'
	program bad 'exit 3'
	program skips 'exit 4'
	program leaves 'sleep 1000 & echo $! >../straggler'
	printf '%s\n' 'a:missing' 'a:echo -T slow' >>list
	ln -s /bin/echo a/echo
	"$top/scripts/run-tests" "$PWD" <list | without_times | grep -v 'selftests: a: [a-z]*$' >log
	kill "$(<straggler)"
	same '# out|# err|# unfinished|ok 1 selftests: a: good # T' "$(head -n4 log | paste -sd'|')"
	contains 'not ok 2 selftests: a: bad # exit=3, T
ok 3 selftests: a: skips # SKIP, T
ok 4 selftests: a: leaves # T' "$(<log)"
	contains 'not ok 5 selftests: a: missing # exit=127, T
# -T slow' "$(<log)"
}

test_a_folders_own_limit_ends_a_program() {
	echo timeout=1000 >settings
	program hangs 'exec sleep 1000'
	echo timeout=1 >a/settings
	expect 0 "$top/scripts/run-tests" "$PWD" <list
	contains 'not ok 1 selftests: a: hangs # TIMEOUT' "$out"
}

# excused STATUS LAST-LINE LIST-LINE...
excused() {
	printf '%s\n' "${@:3}" >excuses
	"$top/scripts/run-tests" "$PWD" 100 <list | "$top/scripts/excuse" excuses >log
	expect "$1" "$top/scripts/summarize" log
	same "$2" "${out##*$'\n'}"
}

test_only_listed_failures_are_excused() {
	touch settings
	program cases 'printf "1..3\nok 1 x\nnot ok 2 y\nnot ok 3 z\n"; exit 1'
	program script 'exit 1'
	excused 1 '2 passed, 2 failed, 0 skipped' 'a:cases y # Why.' 'a:other z # Why.'
	excused 0 '4 passed, 0 failed, 0 skipped' 'a:cases '{y,z}' # Why.' 'a:script # Why.'

	program crashes 'printf "1..1\nnot ok 1 y\n"; kill -KILL $$'
	excused 1 '5 passed, 1 failed, 0 skipped' 'a:cases '{y,z}' # Why.' 'a:script # Why.' \
		'a:crashes y # Why.'
	expect 1 "$top/scripts/excuse" <(echo a:script)
	contains 'no reason' "$err"
}

# planned MAKE-ARGUMENT...: the guests that make would start, each with its list, in "out".
planned() {
	if [[ ! -d copy ]]; then
		mkdir copy
		cp -r "$top"/{Makefile,scripts} copy
		ln -s "$top/selftests" copy
		cat >copy/scripts/ferry-run <<-'END'
			#!/bin/sh
			echo "ok 1 plan: $2 ${FERRY_SCHEDULE-}${FERRY_KERNEL_ARGS-}: $(paste -sd,)"
		END
	fi
	expect 0 env -u FERRY_SCHEDULE -u FERRY_KERNEL_ARGS make -C copy -o selftests "$@"
	out=$(sed -n 's/^ok 1 plan: //p' <<<"$out")
}

test_gate_runs_its_samples_and_no_slow_case() {
	local stages

	planned check TARGETS='core hccl stress'
	mapfile -t stages <<<"$out"
	same 3 ${#stages[@]}
	[[ ${stages[0]} == '6.12 : core:process,'*',hccl:products -T slow,'*,stress:fuzz* ]]
	same '6.12 late: hccl:point_to_point -T slow' "${stages[1]}"
	[[ ${stages[2]} == '6.1 slub_debug=FZP page_poison=1 : stress:races,'* ]]
}

test_slow_stage_runs_what_the_gate_leaves_out() {
	planned check-slow TARGETS='core hcomm'
	same '6.12 : core:many -t slow,hcomm:batch -t slow' "$out"
}

test_named_kernels_and_programs_run_whole() {
	planned check KERNELS='6.1 latest' TESTS='hccl:products core:memory'
	same $'6.1 : core:memory,hccl:products\nlatest : core:memory,hccl:products' "$out"
}

test_a_failed_stage_stops_no_other_and_fails_the_total() {
	mkdir copy
	cp -r "$top/scripts" copy
	expect 1 copy/scripts/run-stages false 'echo "ok 1 x" >build/check/x.log'
	contains 's  FAILED  false' "$out"
	same '1 passed, 1 failed, 0 skipped' "${out##*$'\n'}"
}

run_tests "$@"
