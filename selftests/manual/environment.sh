#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The manual's page of environment variables lists those that the code uses, and no others.
. "$(dirname "$0")/../runner/lib.sh"

page=$top/Documentation/environment.rst
word='[A-Z][A-Z0-9_]*'

# The names in the first column of the tables on stdin.
# shellcheck disable=SC2016 # the backquotes are markup
listed() {
	awk '!NF { width = 0 } /^=+  +=/ { width = length($1) } { print substr($0, 1, width) }' |
		grep -oP '``\K'"$word"'(?=``)' | sort -u
}

# search PATTERN GREP-ARGUMENT...: what the pattern matches in the checkout, outside this folder.
search() {
	(cd "$top" && grep -rohIP --exclude-dir=manual "$@") || (($? == 1))
}

# The library passes most names through helpers, so a string that looks like a name counts too.
read_by_library() {
	search '(env\w*\(\s*"|"(?=(FERRY|ASCEND|HCCL|HCOMM|HIP|HIPFILE|ROCM|ROCR|CUDA)_))\K'"$word"'(?=")' \
		--include='*.[ch]' --exclude-dir={tools,include} libshim | sort -u
}

# What the commands, the scripts, the Makefiles and the tests take from their caller, and what
# setenv.bash gives to its own.
used_by_the_rest() {
	{
		search '(getenv\(\s*"|"(?=FERRY_))\K'"$word"'(?=")' libshim/tools
		search '\b(getenv|setting)\("\K'"$word" selftests
		search '\$\{\K'"$word"'(?=:?-)|\$[{(]?\KFERRY_\w+' Makefile scripts
		search '\$\{?\KFERRY_\w+' --include='*.sh' selftests
		search '^'"$word"'(?= \?=)|^ifn?def \K'"$word" \
			--include=Makefile --include='*.mk' Makefile libshim scripts selftests
		comm -23 <(search '\$\((?!MAKE|CURDIR)\K'"$word"'(?=\))' Makefile | sort -u) \
			<(search '^(define )?\K'"$word"'(?= :?=|$)' Makefile | sort -u)
		search '^export \K'"$word" --include=setenv.bash libshim
	} | sort -u
}

# Any variable that a script or a Makefile expands. Some of them are only set on a command line.
expanded() {
	search '\$[{(]?\K'"$word" --include=Makefile Makefile libshim
	search '\$\{?\K'"$word" scripts
}

library_tables() {
	sed -n "/^Ferry's own variables$/,/^Commands and scripts$/p" "$page" | listed
}

test_the_librarys_variables_are_listed() {
	read_by_library >used
	grep -qx FERRY_PRODUCT used
	same '' "$(library_tables | comm -13 - used)"
}

test_the_library_reads_those_listed_for_it() {
	library_tables >documented
	grep -qx FERRY_PRODUCT documented
	same '' "$(read_by_library | comm -13 - documented)"
}

test_all_other_variables_are_listed() {
	used_by_the_rest >used
	grep -qx FERRY_CACHE used
	# The page names make's standard variables in a sentence.
	same '' "$(listed <"$page" | comm -13 - used | grep -vx 'CC\|\(C\|CPP\|LD\)FLAGS' || true)"
}

test_all_listed_variables_are_used() {
	listed <"$page" >documented
	grep -qx FERRY_CACHE documented
	same '' "$({ read_by_library && used_by_the_rest && expanded; } | sort -u | comm -13 - documented)"
}

run_tests "$@"
