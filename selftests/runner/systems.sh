#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The scripts on systems other than this one, which are played by its own files in disguise.
# shellcheck disable=SC2016 # another shell expands these
. "$(dirname "$0")/lib.sh"

kernel=$("$top/scripts/guest-kernel" 6.12) || exit
release=$(<"$kernel/release")

# package NAME [CONTROL-LINE...]: put the folder NAME, which need not exist, into ./archive.
package() {
	mkdir -p "$1/DEBIAN" archive
	printf '%s\n' "Package: $1" 'Version: 1' 'Architecture: all' 'Maintainer: none' \
		'Description: none' "${@:2}" >"$1/DEBIAN/control"
	dpkg-deb -Znone --build "$1" archive >/dev/null
}

# Make ./archive the only source of apt.
use_archive() {
	"$top/scripts/install-deps" deb
	mkdir -p archive none
	(cd archive && dpkg-scanpackages . >Packages 2>/dev/null)
	echo "deb [trusted=yes] copy:$PWD/archive ./" >sources.list
	printf 'Dir::Etc::%s "%s";\n' SourceList "$PWD/sources.list" SourceParts "$PWD/none" >apt.conf
	echo 'APT::Sandbox::User "root";' >>apt.conf
	export APT_CONFIG=$PWD/apt.conf
}

# disguised FILE STAND-IN COMMAND...
disguised() {
	((EUID == 0)) || local as_root=--map-root-user
	unshare ${as_root:+"$as_root"} --mount sh -ec 'mount --bind "$1" "$0"; shift; exec "$@"' "$@"
}

on_ubuntu() {
	printf '%s\n' ID=ubuntu VERSION_CODENAME=noble >os-release
	FERRY_CACHE=$PWD/cache disguised /etc/os-release os-release "$@"
}

without_apt() {
	disguised /var/lib/dpkg/status /dev/null "$@"
}

# stand_in NAME COMMANDS: a program that comes first on PATH.
stand_in() {
	mkdir -p bin
	printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
	[[ $PATH == "$PWD/bin:"* ]] || PATH=$PWD/bin:$PATH
}

# add_modules PACKAGE MODULE...: with those that they need, as Ubuntu ships them.
add_modules() {
	local folder=$1/usr/lib/modules/$release module

	mkdir -p "$folder/kernel"
	cp "$kernel/lib/modules/$release"/modules.{builtin,builtin.modinfo,order} "$folder"
	PATH=$PATH:/usr/sbin modprobe -d "$kernel" -S "$release" --show-depends -a "${@:2}" |
		awk '$1 == "insmod" { print $2 }' | sort -u | while read -r module; do
		xz -dcf "$module" | zstd -q -o "$folder/kernel/$(basename "${module%.xz}").zst"
	done
}

test_ubuntu_boots_its_own_kernel_from_its_meta_package() {
	need_namespaces
	install -D "$kernel/vmlinuz" "linux-image-$release/boot/vmlinuz-$release"
	add_modules "linux-modules-$release" virtio_pci virtio_console nvme ext4 overlay crc32c_generic
	add_modules "linux-modules-extra-$release" 9p 9pnet_virtio
	mkdir -p "linux-headers-$release/usr/src" linux-headers-6/usr/src
	ln -s linux-headers-6 "linux-headers-$release/usr/src/linux-headers-$release"
	ln -s "$kernel/build" linux-headers-6/usr/src/linux-headers-6
	package linux-headers-generic "Depends: linux-headers-$release"
	package "linux-headers-$release" 'Depends: linux-headers-6'
	package linux-image-generic "Depends: linux-image-$release, linux-modules-extra-$release"
	package "linux-image-$release" "Depends: linux-modules-$release"
	for name in linux-headers-6 linux-modules{,-extra}-"$release"; do
		package "$name"
	done
	use_archive

	expect 0 on_ubuntu "$top/scripts/guest-kernel"
	same "$PWD/cache/kernel-own-ubuntu-noble" "$out"
	expect 0 on_ubuntu "${ferry_run[@]}" --timeout 120 -- \
		sh -c ': <>/dev/ferry && ls /lib/modules/$(uname -r)/kernel/9p.*'
	same "/lib/modules/$release/kernel/9p.ko.zst" "$out"
}

test_a_missing_kernel_is_not_blamed_on_the_network() {
	need_namespaces
	package other
	use_archive
	expect 1 on_ubuntu "$top/scripts/guest-kernel"
	same "guest-kernel: apt's sources have no linux-headers-$(dpkg --print-architecture)" "${err##*$'\n'}"
	rm archive/Packages
	expect 1 on_ubuntu "$top/scripts/guest-kernel"
	contains 'some package lists could not be fetched' "$err"
}

test_a_kernel_of_another_series_is_never_used() {
	need_namespaces
	package other
	use_archive
	mkdir -p cache/kernel-6.1
	echo "$release" >cache/kernel-6.1/release
	expect 125 on_ubuntu "${ferry_run[@]}" --kernel 6.1 -- true
	contains 'Set FERRY_DEBIAN_MIRROR' "$err"
}

test_what_is_missing_is_named_before_the_build() {
	need_namespaces
	expect 0 without_apt "$top/scripts/install-deps" sdk guest
	stand_in pkg-config 'case $2 in libdrm | jansson) exit 1; esac'
	stand_in perl 'exit 1'
	expect 2 without_apt make -C "$top" demo
	contains 'these Debian packages: libdrm-dev libjansson-dev perl' "$err"
	stand_in dnf 'exit 1'
	expect 2 without_apt make -C "$top" demo
	contains 'as root, run: dnf install libdrm-devel jansson-devel perl' "$err"
}

# The guest's files can be changed freely, and it has the headers of the kernel that it runs.
test_without_apt_the_running_kernel_is_taken() {
	stand_in dnf 'exit 1'
	cat >inside <<-END
		: >/var/lib/dpkg/status
		export FERRY_CACHE=/tmp/cache
		! "$top/scripts/guest-kernel" 6.1
		mv /lib/modules/$release/build /lib/modules/$release/away
		! "$top/scripts/guest-kernel"
		mv /lib/modules/$release/away /lib/modules/$release/build
		install -D "$kernel/vmlinuz" /boot/vmlinuz-$release
		readlink \$("$top/scripts/guest-kernel")/vmlinuz
	END
	expect 0 guest --root --timeout 600 -- sh -e inside
	contains 'this download needs apt' "$err"
	contains "dnf install 'kernel-uname-r = $release' 'kernel-devel-uname-r = $release'" "$err"
	same "/boot/vmlinuz-$release" "$out"
}

test_no_package_is_removed_to_make_room() {
	package precious
	package dpkg-dev 'Conflicts: precious'
	use_archive
	expect 1 guest --root --timeout 600 -- sh -ec ': >/var/lib/dpkg/status
		dpkg -i archive/precious*.deb; trap "dpkg-query -W precious" EXIT; "$0" deb' \
		"$top/scripts/install-deps"
	contains 'remove is disabled' "$err"
	same $'precious\t1' "${out##*$'\n'}"
}

# An arm64 machine would build what FERRY_ARCH cross-builds, and have the programs itself.
test_an_arm64_machine_gets_an_arm64_guest() {
	FERRY_ARCH=arm64 expect 0 guest -- uname -m
	same aarch64 "$out"

	mkdir -p cache copy/build/{sdk,guest}
	cp -r "$top/scripts" copy
	ln -s "$(FERRY_ARCH=arm64 "$top/scripts/guest-kernel" 6.12)" cache/kernel-6.12
	cp "$top"/build/arm64/guest/{relay,share_fixes.so} copy/build/guest
	ln -s "$top/build/arm64/guest/kernel-6.12-arm64" copy/build/guest/kernel-6.12
	aarch64-linux-gnu-gcc -static -x c - -o program <<<'int main(void) { return 42; }'
	stand_in uname 'echo aarch64'
	stand_in make true
	FERRY_CACHE=$PWD/cache expect 42 copy/scripts/ferry-run --timeout 120 -- ./program
}

run_tests "$@"
