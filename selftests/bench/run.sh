#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: run.sh [NAME...]
# Runs the benchmarks, or those named, against the loaded module, and prints one table. The rows of
# each are kept in build/bench/NAME/, for publish.sh.
#
# A benchmark is run as it is, unless there is a NAME.sh. That is then run in its place by
# "bash -e", with the program's path as $1, and can call "mpi RANKS PROGRAM [ARGUMENT...]".
# The exit status tells of failures only: a figure that falls short is marked in the table.
set -uo pipefail

here=$(dirname "$(readlink -f "$0")")
build=${BUILD:-$here/../../build}
. "$here/machine.sh"
. "$here/open_mpi.sh"
. "$here/count/probes.sh"

# Prints what keeps a benchmark from running here. "make bench" gives a guest all that it needs.
obstacle() {
	if [[ $1 == hosts ]]; then
		(($(count_hosts) == 2)) || echo "it needs two hosts, as under ferry-run --hosts 2"
	elif [[ $1 != file_io ]]; then
		return
	elif ((EUID)); then
		echo "it needs root, to load null_blk"
	elif [[ ! -d ${FERRY_SCRATCH-} ]]; then
		echo "it writes a large file, so FERRY_SCRATCH must name a folder on a scratch disk"
	elif [[ -d /sys/module/null_blk ]]; then
		echo "it needs null_blk to itself, and that is loaded already"
	elif ! modprobe -qn null_blk; then
		echo "this kernel has no null_blk"
	fi
}

run() {
	echo "running $1" >&2
	if [[ -f $here/$1.sh ]]; then
		bash -e "$here/$1.sh" "$build/selftests/bench/$1"
	else
		"$build/selftests/bench/$1"
	fi | awk '/^row\t/ { print; next } { print >"/dev/stderr" }'
}

# Only the rows of a benchmark that succeeds are kept.
measure() {
	local reason rows status=0

	reason=$(obstacle "$1")
	if [[ -n $reason ]]; then
		printf 'note\t%s did not run: %s\n' "$1" "$reason"
		return
	fi
	rows=$(printf 'machine\t%s\n' "$(describe_machine)" && run "$1") || status=$?
	echo "$rows"
	if ((status)); then
		echo "$1 failed" >&2
		return 1
	fi
	mkdir -p "$build/bench/$1" && echo "$rows" >"$build/bench/$1/$(date -u +%FT%T).tsv"
}

known=()
for source in "$here"/*.c "$here"/*.cpp; do
	[[ -f $source ]] && known+=("$(basename "${source%.*}")")
done
(($#)) || set -- "${known[@]}"
for name; do
	if [[ " ${known[*]} " != *" $name "* ]]; then
		echo "no benchmark is called $name; there are: ${known[*]}" >&2
		exit 2
	fi
done

define_probes
{
	status=0
	for name; do
		measure "$name" || status=1
	done
	exit $status
} | awk -f "$here/report/faster_peer.awk" |
	awk -f "$here/report/format.awk" -f "$here/report/table.awk"
