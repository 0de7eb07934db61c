#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A path that make would misread is refused before anything is written or removed.
# shellcheck disable=SC2016 # the dollars are for make
. "$(dirname "$0")/../runner/lib.sh"

unset BUILD KSELFTEST_DIR
mapfile -t folders < <(cd "$top" &&
	find . -path ./build -prune -o -path ./.git -prune -o -name Makefile -printf '%h\n')

# checkout FOLDER: Ferry's makefiles and scripts there, with something built, beside a user's "work".
checkout() {
	mkdir -p work "$1/build/sdk"
	echo precious >work/notes
	(cd "$top" && find "${folders[@]}" -maxdepth 1 \( -name Makefile -o -name '*.mk' \) -print0 &&
		printf 'scripts\0') | tar -C "$top" --null -T - -c | (cd "$1" && tar -x)
}

# refused CAUSE MAKE-ARGUMENT...
refused() {
	local before

	before=$(find . | sort)
	expect 2 make "${@:2}"
	contains "$1" "$err"
	same "$before" "$(find . | sort)"
}

test_every_makefile_refuses_a_checkout_with_a_space() {
	local folder

	checkout 'work copy/ferry'
	for folder in "${folders[@]}"; do
		refused 'cannot handle white space' -C "work copy/ferry/$folder" clean
		refused 'cannot handle white space' -C "work copy/ferry/$folder"
	done
}

test_punctuation_that_has_a_meaning_is_named() {
	local character

	checkout ferry
	for character in \\ \' \" \` \$ \# % : \; = ',' \* \? \[ \] \( \) \{ \} \& \| \< \>; do
		mv ferry "work${character}x"
		refused "cannot handle '$character'" -C "work${character}x" clean
		mv "work${character}x" ferry
	done
	for character in $'\t' $'\n'; do
		mv ferry "work${character}x"
		refused 'cannot handle white space' -C "work${character}x" clean
		mv "work${character}x" ferry
	done
}

test_other_names_work() {
	local name='job@2+x~y_z-1.0!^渡船'

	checkout "$name"
	expect 0 make -C "$name" clean
	test ! -e "$name/build"
}

test_paths_in_variables_are_refused_too() {
	local spaced="$PWD/work copy"

	checkout ferry
	refused "BUILD is \"$spaced\"" -C ferry/libshim clean BUILD="$spaced"
	refused "cannot handle '\$'" -C ferry/libshim BUILD="$PWD/work\$x"
	refused 'BUILD is empty' -C ferry/libshim clean BUILD=
	refused "OUTPUT is \"$spaced\"" -C ferry/selftests/acl clean OUTPUT="$spaced"
	refused "INSTALL_PATH is \"$spaced\"" -C ferry/selftests install INSTALL_PATH="$spaced"
	refused "KDIR is \"$spaced\"" -C ferry kmod KDIR="$spaced"
	refused "PREFIX is \"$spaced\"" -C ferry install PREFIX="$spaced"
	refused "cannot handle '\$'" -C ferry uninstall DESTDIR="$PWD/work\$x"
	refused FERRY_CACHE -C ferry/scripts/guest GUEST="$spaced"
	refused FERRY_CACHE -C ferry/selftests KSELFTEST_DIR="$spaced"
	expect 0 make -C ferry uninstall PREFIX='$(CURDIR)/a prefix'
}

test_clean_stays_inside_the_build_folder() {
	checkout ferry
	refused "remove $PWD/work yourself" -C ferry clean BUILD="$PWD/work"
	refused "remove $PWD/ferry yourself" -C ferry clean BUILD=build/..
	refused "remove $PWD/work yourself" -C ferry/selftests/acl clean OUTPUT="$PWD/work"
	BUILD=$PWD/ferry refused "remove $PWD/ferry/selftests yourself" -C ferry/selftests clean
}

test_a_temporary_folder_may_have_a_space() {
	checkout ferry
	mkdir 'work copy' installed
	printf '#!/bin/sh\necho "ok 1 $FERRY_SCRATCH"\n' >installed/run_kselftest.sh
	chmod +x installed/run_kselftest.sh
	TMPDIR="$PWD/work copy" FERRY_SCRATCH='' expect 0 make -C ferry/selftests -o install run_tests \
		INSTALL_PATH="$PWD/installed"
	contains "ok 1 $PWD/work copy/" "$out"
	same work/notes "$(find work 'work copy' -mindepth 1)"
}

run_tests "$@"
