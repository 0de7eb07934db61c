# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # guest-kernel sources this
# Kernels from a distribution's archive. Versioned package names leave the archive, so each is found
# from its meta-package.

# unpack_kernel FLAVOUR: unpack linux-image-FLAVOUR and its headers, and set "release" and "kbuild".
unpack_kernel() {
	local headers parts

	headers=$(apt_dependencies "linux-headers-$1" 'linux-headers-[0-9].*') ||
		die "apt's sources have no linux-headers-$1$apt_hint"
	release=${headers#linux-headers-}
	# Debian keeps Kbuild's own programs apart, and they must be those for this machine.
	kbuild=$(apt_dependencies "$headers" 'linux-kbuild-.*') || true
	mapfile -t parts < <({
		apt_dependencies "$headers" 'linux-.*headers-[0-9].*'
		apt_dependencies "linux-image-$release" 'linux-(base|binary|modules)-[0-9].*'
		apt_dependencies "linux-image-$1" 'linux-modules-extra-[0-9].*'
	} | sort -u)
	apt_unpack "linux-image-$release" "$headers" "${parts[@]}" ${kbuild:+"$kbuild:$host_arch"}

	if [[ -f boot/vmlinuz-$release ]]; then
		mv "boot/vmlinuz-$release" vmlinuz
	else
		mv "lib/modules/$release/vmlinuz" .
	fi
	ln -s "usr/src/$headers" build
	# As Debian packages it, it names itself and its twin by absolute paths.
	# shellcheck disable=SC2016 # make expands these
	[[ -z $kbuild ]] || sed -i \
		's|/usr/src/\([^/ ]*\)|$(realpath $(dir $(realpath $(firstword $(MAKEFILE_LIST))))../\1)|' \
		build/Makefile
}

# A module must be built by the compiler that built its kernel.
unpack_compiler() {
	local compiler

	compiler=gcc-$(($(sed -n 's/^CONFIG_GCC_VERSION=//p' build/.config) / 10000))
	[[ $arch == "$host_arch" ]] || compiler+=-${cross_prefix%-}
	apt_unpack_with_dependencies "$host_arch" "$compiler" "$kbuild"
	# Whatever else came with it must not hide this machine's own programs.
	find usr/bin -mindepth 1 ! -name '*-linux-gnu-*' ! -lname '*-linux-gnu-*' -delete
	wrap_programs usr/bin usr/libexec usr/lib/gcc* usr/lib/linux-kbuild-*
}

# Some programs of another Debian need its libraries. A chroot would need privileges, so each of
# those becomes a script that starts the real one through that Debian's loader.
wrap_programs() {
	local program programs loader=(usr/lib/*-linux-gnu/ld-linux-*.so.?)

	mapfile -d '' programs < <(find "$@" -type f -executable -print0 2>/dev/null)
	for program in "${programs[@]}"; do
		[[ $(LC_ALL=C ldd "$program" 2>&1) == *'not found'* ]] || continue
		mv "$program" "$program.real"
		cat >"$program" <<-END
			#!/bin/sh
			self=\$(readlink -f "\$0")
			loader=\${self%/*}/$(realpath -s --relative-to="${program%/*}" "${loader[0]}")
			exec "\$loader" --library-path "\${loader%/*}" "\$self.real" "\$@"
		END
		chmod 755 "$program"
	done
}

# fetch_debian NAME: the name decides the release of Debian, whatever this machine runs.
fetch_debian() {
	local debian flavour=$arch backports=

	note "fetching Debian's kernel $1 for $arch, and its headers, into $cache"
	apt_begin
	case $1 in
	5.10) debian=bullseye ;;
	6.1) debian=bookworm ;;
	6.12*) debian=$(debian_with_6_12) flavour+=${1#6.12} ;;
	latest) debian=trixie backports=backports ;;
	esac
	[[ $1-$debian != 6.12*-bookworm ]] || flavour=6.12-$flavour
	apt_switch "$debian" $backports
	unpack_kernel "$flavour"
	is_of_series "$1" "$release" || die "linux-image-$flavour of $debian is Linux $release, not $1"
	[[ $(system_name) == "debian-$debian" ]] || unpack_compiler
	apt_end
	finish "$release"
}

# The kernel that this machine would install. Ubuntu names its flavour, and Debian the architecture.
fetch_own() {
	local flavour=generic

	note "fetching this system's kernel and its headers into $cache"
	apt_begin
	apt_dependencies linux-headers-$flavour 'linux-headers-[0-9].*' >/dev/null || flavour=$arch
	unpack_kernel "$flavour"
	apt_end
	finish "$release"
}
