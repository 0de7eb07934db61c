#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Runs each command of the manual's debugging page as an ordinary user, and compares its output with
# the page's. Where that ends with "...", the command would go on, and is ended there.

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d -p "${FERRY_SCRATCH:-/tmp}") || exit
mode=$(stat -c %a /dev/ferry)
trap 'rm -rf "$work"; chmod "$mode" /dev/ferry' EXIT
ulimit -c 0
unset FERRY_SCHEDULE

# The checkout may be closed to that user, so it gets copies.
mapfile -t programs < <(sed -n 's|^\.\. literalinclude:: examples/\(.*\)\.c$|\1|p' "$here/debugging.rst")
cp -r "${programs[@]/#/$here/}" "$FERRY_SDK"/{bin/ferry-smi,lib64/{libshim.so.1,ferry}} "$work" || exit
cd "$work" && chown -R 65534 . && chmod 666 /dev/ferry || exit
as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups
	env PATH="$work:/usr/bin:/bin" LD_LIBRARY_PATH="$work")

# The output of command N goes to expected.N.
mapfile -t commands < <(awk '/^[^ ]/ { on = 0 }
	/^\.\. code-block:: console/ { on = 1; next }
	on && /^   \$ / { print substr($0, 6); printf "" >("expected." ++n); next }
	on && NF { print substr($0, 4) >("expected." n) }' "$here/debugging.rst")
((${#commands[@]})) || exit 1
echo "1..${#commands[@]}"

# Process ids, addresses, names, folders and times vary, and so does the order of two ranks' lines. The
# shell's own words about a program that crashed are left out.
normalise() {
	sed -E '/Segmentation fault/d
		s/pid [0-9]+/pid N/g; s/(0x|hccl_)[0-9a-f]+/N/g; s/for [0-9]+\.[0-9] s/for T s/
		s|at /.*/|at |' "$1" | sort
}

# matches NUMBER COMMAND
matches() {
	local expected lines

	# The page says that this program goes unnoticed without protection keys.
	[[ $2 != ./touch ]] || grep -qwE 'ospke|poe' /proc/cpuinfo || echo written >"expected.$1"
	mapfile -t expected <"expected.$1"
	if [[ ${expected[*]: -1} == ... ]]; then
		exec 3< <(exec setsid "${as_user[@]}" bash -c "$2" 2>&1)
		mapfile -t -u 3 -n $((${#expected[@]} - 1)) lines
		kill -KILL -- -$!
		printf '%s\n' "${lines[@]}" ... >output
	else
		{ "${as_user[@]}" bash -c "$2" &>output; } 2>/dev/null
	fi
	diff <(normalise "expected.$1") <(normalise output) >difference
}

status=0
number=0
for command in "${commands[@]}"; do
	if ! matches $((++number)) "$command"; then
		sed 's/^/# /' difference
		printf 'not '
		status=1
	fi
	echo "ok $number $command"
done
exit $status
