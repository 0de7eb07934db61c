#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: run.sh [NAME...]
# Runs the benchmarks, or those named, against the loaded module, and prints one table.
#
# A benchmark is run as it is, unless there is a NAME.sh. That is then run in its place by
# "bash -e", with the program's path as $1, and can call "mpi RANKS PROGRAM [ARGUMENT...]".
# The exit status tells of failures only: a figure that falls short is marked in the table.
set -uo pipefail

here=$(dirname "$(readlink -f "$0")")
programs=${BUILD:-$here/../../build}/selftests/bench

. "$here/machine.sh"
. "$here/open_mpi.sh"

run() {
	echo "running $1" >&2
	if [[ -f $here/$1.sh ]]; then
		bash -e "$here/$1.sh" "$programs/$1"
	else
		"$programs/$1"
	fi
}

# Lines up the rows that bench.h prints, and passes anything else on to stderr.
tabulate() {
	awk -F '\t' '
	function figure(value) { return sprintf(value >= 100 ? "%.0f" : "%.3g", value) }
	function bound(value) { return value > 0 ? $8 " " value : "-" }
	function meets(value) { return value > 0 && ($8 == "<=" ? $7 <= value : $7 >= value) }
	function add(line,    count, field, i) {
		count = split(line, field, "\t")
		for (i = 1; i <= count; i++) {
			cell[rows, i] = field[i]
			if (length(field[i]) > width[i])
				width[i] = length(field[i])
		}
		rows++
	}
	BEGIN {
		rows = 0
		add("Work\tFerry\tPeer\tIts figure\tRatio\tMust reach\tAim\tResult")
	}
	$1 != "row" { print > "/dev/stderr"; next }
	{
		result = $9 > 0 && !meets($9) ? "MISSED" : meets($10) ? "aim met" : $9 > 0 ? "met" : "-"
		add($2 "\t" figure($4) " " $3 "\t" $5 "\t" figure($6) " " $3 "\t" figure($7) "\t" \
		    bound($9) "\t" bound($10) "\t" result)
	}
	END {
		for (row = 0; row < rows; row++) {
			for (i = 1; i < 8; i++)
				printf "%-" width[i] "s  ", cell[row, i]
			print cell[row, 8]
		}
	}'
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

{
	status=0
	for name; do
		run "$name" || { echo "$name failed" >&2; status=1; }
	done
	exit $status
} | awk -f "$here/faster_peer.awk" | tabulate
