#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: publish.sh [--only NAME] [PAGE]
# Puts the last three runs of each benchmark on the manual's performance page, or on PAGE.
#
# A comment ".. publish.sh: NAME..." there says whose rows fill the next table. The plot goes beside
# the page. What the page gives in other forms is printed, to be copied. With --only, the table of
# that benchmark is all that changes.
set -euo pipefail
shopt -s inherit_errexit nullglob

only=
[[ ${1-} != --only ]] || { only=${2:?--only needs the name of a benchmark} && shift 2; }
here=$(dirname "$(readlink -f "$0")")
kept=${BUILD:-$here/../../build}/bench
page=${1:-$here/../../Documentation/performance.rst}
report=$here/report
runs=3

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

die() {
	echo "publish.sh: $*" >&2
	exit 1
}

# Sets "files" to the last runs of those benchmarks, and "machine" to where they all ran.
find_runs() {
	local name all

	files=()
	for name; do
		all=("$kept/$name"/*.tsv)
		((${#all[@]} >= runs)) || die "$name has run ${#all[@]} of $runs times; see make bench"
		files+=("${all[@]: -runs}")
	done
	machine=$(sed -n 's/^machine\t//p' "${files[@]}" | sort -u)
	[[ $machine != *$'\n'* ]] || die "the last runs of $* are from different machines"
}

summarize() {
	local file

	for file in "${files[@]}"; do
		awk -f "$report/faster_peer.awk" "$file"
	done | awk -f "$report/summary.awk"
}

print_table() {
	find_runs "$@"
	printf '%s\n' ".. csv-table:: $machine" '   :delim: |' '   :header-rows: 1' ''
	summarize | awk -f "$report/format.awk" -f "$report/manual.awk" | sed 's/ *$//'
	echo
}

# Whether the page has a table with the rows of that benchmark.
has_table() {
	grep -qE "^\.\. publish\.sh:.* $1( |$)" "$page"
}

# A table ends where the text is no longer indented.
print_page() {
	local line names in_table=false

	while IFS= read -r line; do
		if $in_table && [[ $line =~ ^($| |\.\.\ csv-table::) ]]; then
			continue
		fi
		in_table=false
		printf '%s\n' "$line"
		if [[ $line == '.. publish.sh: '* && (-z $only || "$line " == *" $only "*) ]]; then
			read -ra names <<<"${line#*: }"
			echo
			print_table "${names[@]}"
			in_table=true
		fi
	done <"$page"
}

draw_sizes() {
	find_runs sizes
	awk -f "$report/summary.awk" "${files[@]}" >"$work/ferry"
	grep -hv 'over UCX' "${files[@]}" | awk -f "$report/summary.awk" >"$work/own"
	grep -h 'over UCX' "${files[@]}" | awk -f "$report/summary.awk" >"$work/ucx"
	env -C "$work" gnuplot -e "machine = '${machine//[\'_^@&\{\}~]/ }'" \
		-e "set terminal svg size 760,480 font 'sans-serif,13' background 'white'" \
		"$report/sizes.gnuplot"
}

print_the_rest() {
	local folder name

	for folder in "$kept"/*/; do
		name=$(basename "$folder")
		(find_runs "$name" && summarize) |
			awk -F '\t' -v in_table="$(has_table "$name" && echo 1)" '
			!in_table || $3 == "%" {
				printf "%s: %.4g %s; %s: %.4g %s; ratio %.3g (%.3g-%.3g)\n",
					$2, $4, $3, $5, $6, $3, $7, $9, $10
			}' || true
	done
}

[[ -z $only ]] || has_table "$only" || die "$page has no table for $only"
print_page >"$work/page"
if [[ -n $only ]]; then
	cp "$work/page" "$page"
	exit
fi
"$here/../../scripts/install-deps" tests
draw_sizes >"$work/plot"
cp "$work/page" "$page"
cp "$work/plot" "$(dirname "$page")/sizes.svg"
print_the_rest
