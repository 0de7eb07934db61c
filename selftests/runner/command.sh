#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A command under ferry-run behaves like a local one.
# shellcheck disable=SC2016 # the guest's shell expands these
. "$(dirname "$0")/lib.sh"

test_arguments_arrive_unchanged() {
	local arguments=('' 'a b' $'line\nbreak' '$HOME' '*' \' \" -- --root "$(seq 20000)")

	guest -- printf '%s\0' "${arguments[@]}" | cmp - <(printf '%s\0' "${arguments[@]}")
}

test_identity_and_environment_are_the_callers() {
	local report='id -u; id -G; pwd -P; umask; uname -n; ulimit -n; echo "$odd|$cpus|$top|$CC"'

	mkdir 'a folder, with "quotes"'
	cd a*
	umask 027
	# The runner has variables of these names too, and must not build with this compiler.
	export odd=$'two\nlines = "x"' cpus=mine top=mine CC=false
	expect 0 guest -- sh -c "$report"
	same "$(sh -c "$report")" "$out"
}

test_check_adds_to_the_callers_checks() {
	expect 0 guest --check -- printenv FERRY_CHECK
	same 1 "$out"
	FERRY_CHECK=leaks expect 66 guest --check -- "$top/build/examples/race"
	contains 'ferry: race: ' "$err"
	contains 'ferry: leak: ' "$err"
}

test_limits_are_the_callers_but_for_locked_memory() {
	local report='grep -v "locked memory" /proc/self/limits; ulimit -l >&2'

	ulimit -S -f 100 -v 1000000 -d 500000 -t 20 -s 4096 -n 40 -l 64
	ulimit -c 3 -u 3000 -q 1000 -i 500
	expect 0 guest -- sh -c "$report"
	same "$(sh -c "$report" 2>/dev/null)" "$out"
	same unlimited "$err"
}

# The guest's disks are files of the host's, which such a limit forbids.
test_hard_limit_on_file_size() {
	guest -- true
	ulimit -f 1000
	expect 153 guest -- sh -c 'echo kept >/tmp/small; cat /tmp/small
		exec head -c 2000000 /dev/zero >$FERRY_SCRATCH/large'
	same kept "$out"
}

test_streams_are_separate_and_free_of_noise() {
	expect 7 guest -- sh -c 'cat; echo to-stderr >/dev/stderr; exit 7' <<<to-stdout
	same to-stdout "$out"
	same to-stderr "$err"
}

test_merged_streams_keep_their_order() {
	same "$(seq 200)" "$(guest -- sh -c 'for i in $(seq 1 2 200); do
		echo $i; echo $((i + 1)) >&2; done' 2>&1)"
}

test_binary_data_passes_both_ways() {
	head -c 5000000 /dev/urandom >data
	guest -- cat <data >copy
	cmp copy data
}

test_closed_output_ends_the_writer() {
	expect 141 bash -o pipefail -c '"$@" -- yes | head -n1' - "${ferry_run[@]}" "${guest_options[@]}"
	same y "$out"
}

test_unread_input_and_stragglers_do_not_hold_it_up() {
	expect 0 guest -- sh -c 'sleep 1000 & echo done' </dev/zero
	same "done" "$out"
}

test_status_of_a_command_that_cannot_run() {
	expect 127 guest -- no-such-command
	contains 'no-such-command: No such file' "$err"
	touch data
	expect 126 guest -- ./data
}

test_crash_of_the_command_is_not_the_runners_failure() {
	expect 139 guest -- perl -e 'unpack "p", pack "Q", 8'
}

test_timeout_ends_even_a_command_that_ignores_it() {
	expect 124 guest --timeout 2 -- sh -c 'trap "" TERM; exec sleep 1000'
	contains 'timed out after 2 s' "$err"
}

test_timeout_holds_when_nobody_reads_the_output() {
	mkfifo pipe
	exec 3<>pipe
	expect 124 bash -c '"$@" --timeout 1 -- yes >pipe' - "${ferry_run[@]}" "${guest_options[@]}"
}

test_signal_reaches_the_commands_handler() {
	"${ferry_run[@]}" "${guest_options[@]}" -- \
		sh -c 'trap "exit 42" TERM; echo ready; sleep 1000 & wait' >ready &
	await ready
	kill -TERM $!
	expect 42 wait $!
}

test_ctrl_c_at_a_terminal() {
	local run="${ferry_run[*]@Q} ${guest_options[*]} -- sh -c"

	expect 0 in_terminal "trap : INT; stty -g >before
		$run 'test -t 0 -a -t 1 && trap \"exit 42\" INT; echo ready; read line'
		echo \$? >status; stty -g >after"
	same 42 "$(<status)"
	cmp before after

	expect 130 in_terminal "exec $run 'echo ready >&2; exec sleep 1000' >/dev/null"
}

# The command counts in a file, so the shell can see whether it runs.
test_ctrl_z_stops_the_command_and_fg_continues_it() {
	local redirect

	cat >count <<-'END'
		while [ ! -e enough ]; do echo . >>ticks; sleep 0.1; done
		exit 7
	END
	cat >session <<-'END'
		set -m
		stty -g >before
		eval "$1"
		echo $? >stopped
		stty -g >between
		cp ticks first && sleep 1 && cp ticks second
		touch enough
		fg
		echo $? >status
	END
	for redirect in '' '</dev/null'; do
		rm -f ticks enough status
		{ await ticks && printf '\32' && await status; } | SHELL=/bin/bash \
			env --default-signal=TSTP run="${ferry_run[*]@Q} ${guest_options[*]} -- sh count $redirect" \
			script -qec 'bash session "$run"' /dev/null >/dev/null
		same '148 7' "$(cat stopped status | xargs)"
		cmp before between
		cmp first second
	done
}

test_a_command_that_stops_itself_does_not_stop_the_runner() {
	expect 0 guest -- sh -c '(sleep 1; kill -CONT $$) & kill -STOP $$; echo continued'
	same continued "$out"
}

test_missing_mpirun_is_installed() {
	local program

	# This machine's programs but for mpirun, and stand-ins for its package tools.
	mkdir bin
	ln -s /usr/bin/* bin
	rm -f bin/{mpirun,dpkg-query,apt-get,sudo}
	for program in dpkg-query:true 'apt-get:echo "apt-get $*"; exit 1' 'sudo:exec "$@"'; do
		printf '#!/bin/sh\n%s\n' "${program#*:}" >"bin/${program%%:*}"
		chmod +x "bin/${program%%:*}"
	done
	expect 125 env PATH="$PWD/bin" "${ferry_run[@]}" -- mpirun -n 8 true
	contains 'install --no-install-recommends --no-remove openmpi-bin' "$err"
}

test_bad_usage_is_refused_with_its_cause() {
	local option

	for option in '--kernel 5.4' '--cpus 0' '--cpus two' '--mem 4' '--mem 1M' '--rw missing' \
		'--timeout soon' '--headers .' --frobnicate; do
		# shellcheck disable=SC2086 # an option and its value
		expect 125 guest $option -- true
		contains "${option% *}" "$err"
	done
	expect 125 guest --
	contains 'no command' "$err"
	expect 125 guest --cpus
	contains 'needs a value' "$err"
}

run_tests "$@"
