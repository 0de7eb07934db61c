#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Spin searches every state of mailbox.pml, and must find an error as soon as any rule is removed.
set -euo pipefail

cp mailbox.pml "$FERRY_SCRATCH"
cd "$FERRY_SCRATCH"
mapfile -t breaks < <(grep -o 'BREAK_[A-Z_]\+' mailbox.pml | sort -u)
number=0

# search NAME PATTERN DEFINITION...: one case, whose report must match the pattern.
search() {
	local name=$1 pattern=$2 verdict='not ok'

	shift 2
	spin -a "${@/#/-D}" mailbox.pml
	"${CC:-cc}" -O1 -w -DSAFETY -DCOLLAPSE -DMEMLIM=4096 pan.c -o pan
	./pan -n -m10000 -w26 >report
	if grep -q "$pattern" report && ! grep -qE 'too small|MEMLIM|out of memory' report; then
		verdict=ok
	fi
	[[ $verdict == ok ]] || sed 's/^/# /' report
	echo "$verdict $((++number)) $name # $(awk '/states, stored/ { print $1 }' report) states"
}

echo "1..$((2 + ${#breaks[@]}))"
search two_ranks 'errors: 0$' PARTIES=2 CALLS=4
search three_ranks 'errors: 0$' PARTIES=3 CALLS=2
for rule in "${breaks[@]}"; do
	search "${rule,,}" 'assertion violated' PARTIES=2 CALLS=3 "$rule"
done
