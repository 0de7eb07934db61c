#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# No way for a test program to go wrong is left out of the total.
. "$(dirname "$0")/lib.sh"

# total STATUS LAST-LINE LOG-LINE...
total() {
	printf '%s\n' '# selftests: a: b' "${@:3}" >log
	expect "$1" "$top/scripts/summarize" log
	same "$2" "${out##*$'\n'}"
}

test_cases_are_counted_and_failures_repeated() {
	total 1 '1 passed, 1 failed, 1 skipped' '# 1..3' '# ok 1 x' '# ok 2 y # SKIP' '# # the cause' \
		'# not ok 3 z' 'not ok 1 selftests: a: b # exit=1'
	contains $'FAIL log: a: b: z\n    # # the cause' "$out"
}

test_program_without_cases_counts_once() {
	total 0 '1 passed, 0 failed, 0 skipped' 'ok 1 selftests: a: b'
	total 1 '0 passed, 1 failed, 0 skipped' 'not ok 1 selftests: a: b # exit=1'
}

test_crash_after_good_cases_is_a_failure() {
	total 1 '1 passed, 1 failed, 0 skipped' '# 1..1' '# ok 1 x' 'not ok 1 selftests: a: b # exit=139'
}

test_early_exit_is_a_failure() {
	total 1 '1 passed, 1 failed, 0 skipped' '# 1..2' '# ok 1 x' 'ok 1 selftests: a: b'
}

test_log_that_breaks_off_is_a_failure() {
	total 1 '1 passed, 1 failed, 0 skipped' '# 1..1' '# ok 1 x'
}

test_failed_guest_is_a_failure() {
	total 1 '1 passed, 1 failed, 0 skipped' 'ok 1 selftests: a: b' 'not ok 0 the guest run # exit=125'
}

test_skip_fails_the_gate() {
	printf '%s\n' '# selftests: a: b' '# 1..2' '# ok 1 x' '# ok 2 y # SKIP why' \
		'ok 1 selftests: a: b # 0.1 s' '# selftests: a: c' 'ok 2 selftests: a: c # SKIP, 0.1 s' >log
	expect 0 "$top/scripts/summarize" log
	expect 1 "$top/scripts/summarize" --no-skips log
	contains 'FAIL log: a: b: y # SKIP why' "$out"
	same '1 passed, 2 failed, 0 skipped' "${out##*$'\n'}"
}

test_program_that_skips_after_some_cases_counts_as_a_skip() {
	total 0 '1 passed, 0 failed, 1 skipped' '# 1..1' '# ok 1 x' 'ok 1 selftests: a: b # SKIP, 0.1 s'
}

test_nothing_passed_is_no_success() {
	total 1 '0 passed, 0 failed, 1 skipped' 'ok 1 selftests: a: b # SKIP'
}

run_tests "$@"
