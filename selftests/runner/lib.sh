# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# A script defines functions named test_*, and ends with run_tests. Each runs under "set -e", in an
# empty folder of its own.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
ferry_run=("$top/scripts/ferry-run")
# Naming a kernel gets a guest even on a machine that has the module loaded.
guest_options=(--kernel 6.12 --timeout 120)

# No program that the tests call exits with this.
skip_status=213

work=$(realpath "$(mktemp -d)") || exit
trap 'rm -rf "$work"' EXIT

fail() {
	echo "line ${BASH_LINENO[-3]}: $*"
	exit 1
}

same() {
	[[ $1 == "$2" ]] || fail "expected '$1', got '$2'"
}

contains() {
	[[ $2 == *"$1"* ]] || fail "expected '$1' in '$2'"
}

# Containers often forbid them.
need_namespaces() {
	unshare --map-root-user --mount true || exit $skip_status
}

guest() {
	"${ferry_run[@]}" "${guest_options[@]}" "$@"
}

# expect STATUS COMMAND...: run it, and leave what it printed in "out" and "err".
# shellcheck disable=SC2034
expect() {
	local status=0

	"${@:2}" >"$work/out" 2>"$work/err" || status=$?
	out=$(<"$work/out") err=$(<"$work/err")
	((status == $1)) || fail "expected status $1, got $status: $out $err"
}

# await FILE: until a command in the background has written it.
await() {
	for _ in {1..1200}; do
		[[ ! -s $1 ]] || return 0
		sleep 0.1
	done
	fail "$1 never appeared"
}

# in_terminal COMMAND-LINE: run it on a terminal, and press Ctrl-C once that shows "ready".
in_terminal() {
	rm -f ready
	{ await ready && printf '\3'; } |
		SHELL=/bin/bash env --default-signal=INT script -qec "$1" /dev/null |
		tee -p >(grep --line-buffered ^ready >ready)
	return "${PIPESTATUS[1]}"
}

run_tests() {
	local tests name status number=0 failed=0

	mapfile -t tests < <(compgen -A function "test_${1-}")
	echo "1..${#tests[@]}"
	for name in "${tests[@]}"; do
		mkdir "$work/$name"
		(
			set -eEo pipefail
			trap 'echo "line $LINENO: $BASH_COMMAND failed" >&2' ERR
			cd "$work/$name"
			"$name"
		) </dev/null 2>&1 | sed 's/^/# /'
		status=${PIPESTATUS[0]}
		name="$((number += 1)) ${name#test_}"
		case $status in
		0) echo "ok $name" ;;
		"$skip_status") echo "ok $name # SKIP no user namespaces here" ;;
		*) echo "not ok $name" && failed=1 ;;
		esac
	done
	return $failed
}
