#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What the README repeats from the manual, the examples and the Makefile is true of them.
. "$(dirname "$0")/../runner/lib.sh"

readme=$top/README.md

# debugging/manual.sh runs the commands of that page.
test_example_is_the_manuals() {
	local example

	example=$(awk '/^```/ { on = $0 == "```console"; next } on && !/^\$ / { print "   " $0 }' "$readme")
	[[ -n $example ]] || fail "the README shows no example"
	[[ $(<"$top/Documentation/debugging.rst") == *"$example"* ]] || fail "the example differs"
}

# shellcheck disable=SC2016 # the backquotes are markup
test_each_central_call_links_to_an_example_that_makes_it() {
	local call example

	for call in HcclBatchSendRecv HcommBatchModeStart WaitPreTaskEnd hipFileBatchIOSubmit \
		aclrtIpcMemSetAttr; do
		example=$(sed -n 's/.*\[`'$call'`\](\([^)]*\)).*/\1/p' "$readme")
		[[ -n $example ]] || fail "$call has no link"
		grep -qP "^\t[^/]*\b$call\(" "$top/$example" || fail "$example does not call $call"
	done
}

test_links_lead_to_files() {
	local path

	grep -oP '\]\(\K[^):]+(?=\))' "$readme" >links
	while read -r path; do
		[[ -f $top/$path ]] || fail "$path does not exist"
	done <links
}

test_every_page_is_linked() {
	local page

	for page in "$top"/Documentation/*.rst; do
		[[ $page == */index.rst ]] || grep -qF "(${page#"$top"/})" "$readme" ||
			fail "${page##*/} has no link"
	done
}

test_figures_are_the_manuals() {
	local row

	sed -n '/^## Speed/,/^## /s/^| //p' "$readme" | grep '[0-9] |$' >rows
	tr -s ' ' <"$top/Documentation/performance.rst" >page
	while read -r row; do
		grep -qF " $row" page || fail "performance.rst has no row '$row'"
	done <rows
}

test_help_lists_every_target() {
	local target

	make -s -C "$top" help >text
	make -pq -C "$top" help >database || true
	sed -n 's/^\.PHONY: //p' database | tr ' ' '\n' | grep -vx 'all\|help' >targets
	while read -r target; do
		grep -qP "(^make |; |also )$target(?![\w-])" text || fail "make help lacks $target"
	done <targets
}

run_tests "$@"
