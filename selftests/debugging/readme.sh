#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The README's example prints what stands word for word on the debugging page, which manual.sh runs.
. "$(dirname "$0")/../runner/lib.sh"

test_example_is_the_manuals() {
	local example

	example=$(awk '/^```/ { on = $0 == "```console"; next } on && !/^\$ / { print "   " $0 }' "$top/README.md")
	[[ -n $example ]] || fail "the README shows no example"
	[[ $(<"$top/Documentation/debugging.rst") == *"$example"* ]] || fail "the example differs"
}

run_tests "$@"
