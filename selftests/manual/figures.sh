#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks' rows reach the table and the performance page unaltered, beside the faster peer.
. "$(dirname "$0")/../runner/lib.sh"

bench=$top/selftests/bench

# row WORK PEER RATIO [RELATION MUST AIM COUNT...]
row() {
	local IFS=$'\t' rest=("${@:4}")

	(($# > 3)) || rest=('>=' 0 0)
	echo "row${IFS}$1${IFS}MB/s${IFS}100${IFS}$2${IFS}50${IFS}$3${IFS}${rest[*]}"
}

# stand_in NAME [STATUS]: a benchmark that prints what is now on stdin.
stand_in() {
	mkdir -p selftests/bench
	cat >"$1.rows"
	printf '#!/bin/sh\ncat "%s"\nexit %d\n' "$PWD/$1.rows" "${2:-0}" >"selftests/bench/$1"
	chmod +x "selftests/bench/$1"
}

# run STATUS NAME...: leaves the table in "table", with "|" between its cells.
run() {
	expect "$1" env -u FERRY_SCRATCH -u FERRY_HOSTS BUILD="$PWD" "$bench/run.sh" "${@:2}"
	table=$(sed -E '1d; /^$/,$d; s/  +/|/g' <<<"$out")
}

# keep NAME RUN [MACHINE]: the rows on stdin, as run.sh keeps them.
keep() {
	mkdir -p "bench/$1"
	{ printf 'machine\t%s\n' "${3:-A machine}" && cat; } >"bench/$1/$2.tsv"
}

# publish STATUS [OPTION...]
publish() {
	expect "$1" env BUILD="$PWD" "$bench/publish.sh" "${@:2}" page.rst
}

test_the_faster_peer_stays() {
	{
		row own 'Open MPI' 1.5
		row ucx 'Open MPI' 10
		row ucx memcpy 0.5
		row cost 'Open MPI' 1 '<=' 0 0
		row own 'Open MPI over UCX' 2
		row ucx 'Open MPI over UCX' 9
		row cost 'Open MPI over UCX' 3 '<=' 0 0
	} | stand_in lookup
	run 0 lookup
	same 'own|Open MPI|1.5
ucx|Open MPI over UCX|9
ucx|memcpy|0.5
cost|Open MPI over UCX|3' "$(cut -d'|' -f1,3,5 <<<"$table")"
	same 7 "$(grep -c ^row bench/lookup/*.tsv)"
}

test_rows_are_judged_by_their_bounds() {
	{
		row a peer 0.99 '>=' 1 2
		row b peer 1 '>=' 1 2
		row c peer 10 '>=' 1 2
		row d peer 1.6 '<=' 1.5 0
		row e peer 0.5 '<=' 1.5 0
		row f peer 0.5 '>=' 0 1
	} | stand_in lookup
	run 0 lookup
	same 'MISSED,met,aim met,MISSED,met,-' "$(cut -d'|' -f8 <<<"$table" | paste -sd,)"
}

test_counts_are_shown_or_excused() {
	{
		row a peer 1 '>=' 0 0 0.0078 128 1 2.04
		row b peer 1 '>=' 0 0 1.5 0
		row c peer 1
	} | stand_in lookup
	run 0 lookup
	same '0.008 / 128|1 / 2,1.5 / 0|-,-|-' "$(cut -d'|' -f9,10 <<<"$table" | paste -sd,)"
	[[ $out != *'needs root'* ]] || fail "all was counted"

	row a peer 1 '>=' 0 0 '?' '?' '?' '?' | stand_in lookup
	run 0 lookup
	contains '? / ?|? / ?' "$table"
	contains 'needs root' "$out"
}

test_the_rows_of_a_failure_are_not_kept() {
	row a peer 1 | stand_in lookup 1
	run 1 lookup
	contains 'lookup failed' "$err"
	[[ ! -e bench/lookup ]] || fail "they were kept"
}

test_file_io_does_not_run_without_a_scratch_disk() {
	row a peer 1 | stand_in file_io
	run 0 file_io
	contains 'file_io did not run: it ' "$out"
	same '' "$table"
}

test_hosts_does_not_run_on_one_host() {
	row a peer 1 | stand_in hosts
	run 0 hosts
	contains 'hosts did not run: it needs two hosts' "$out"
	same '' "$table"
}

test_one_table_is_published_alone() {
	local run

	printf '.. publish.sh: %s\n\n.. csv-table:: Old\n\n   stale\n\n' pair hosts more_hosts >page.rst
	for run in 1 2 3; do
		row work UCX $run '>=' 0 0 5 7 | keep hosts $run
	done
	publish 0 --only hosts
	same '.. publish.sh: pair
.. csv-table:: Old
 stale
.. publish.sh: hosts
.. csv-table:: A machine
 :delim: |
 :header-rows: 1
 Work done by Ferry | Compared with | Speed | Range | System calls
 work | UCX | 2.00 | 1.00-3.00 | 5 / 7
.. publish.sh: more_hosts
.. csv-table:: Old
 stale' "$(tr -s ' \n' <page.rst)"
	[[ ! -e sizes.svg ]] || fail "the plot was drawn"

	publish 1 --only host
	contains 'has no table for host' "$err"
}

test_the_page_gets_the_median_and_range_of_the_last_three_runs() {
	local run own=(- 0.1 12 2 5) ucx=(- 0.1 11 3 4) cost=(- 9 0.5 0.25 2)

	printf '%s\n' Before '' '.. publish.sh: pair' '' '.. csv-table:: Old' '' '   stale' '' After >page.rst
	for run in 1 2 3 4; do
		{
			row work MPI "${own[run]}" '>=' 0 0 1 0 1 2
			row cost other "${cost[run]}" '<=' 0 0
			row work 'MPI over UCX' "${ucx[run]}" '>=' 0 0 "$run" 0 1 2
		} | keep pair $run
		{
			row 'one message of 8 KiB' 'Open MPI' 1
			row 'one message of 8 KiB' 'Open MPI over UCX' 1
		} | keep sizes $run
	done
	publish 0
	same 'Before
.. publish.sh: pair
.. csv-table:: A machine
 :delim: |
 :header-rows: 1
 Work done by Ferry | Compared with | Speed | Range | System calls | Copies
 work | MPI over UCX | 4.00 | 2.00-11.0 | 4 / 0 | 1 / 2
 cost (*) | other | 2.00 | 0.50-4.00 | |
After' "$(tr -s ' \n' <page.rst)"
	contains 'Open MPI over UCX' "$(<sizes.svg)"

	cp page.rst published
	publish 0
	cmp published page.rst
	row work MPI 1 | keep pair 5 'Another machine'
	publish 1
	contains 'different machines' "$err"
	rm bench/pair/[345].tsv
	publish 1
	contains 'pair has run 2 of 3 times' "$err"
	cmp published page.rst
}

run_tests "$@"
