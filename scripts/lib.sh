# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the scripts share: places, the machine's kind, messages and the download cache.
# shellcheck disable=SC2034 # the variables are for the scripts that source this file

note() {
	echo "${0##*/}: $*" >&2
}

die() {
	note "$@"
	exit "${failure_status:-1}"
}

top=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cache=${FERRY_CACHE:-${XDG_CACHE_HOME:-~/.cache}/ferry}
cache=$(realpath -m "$cache")
if [[ -f $top/build-id ]]; then
	[[ -z ${FERRY_ARCH-} ]] || die "FERRY_ARCH works only in a checkout, which can build that SDK"
	# An installed copy has its SDK, and builds the rest for each user.
	build=$cache/build-$(<"$top/build-id") sdk=$top/sdk
else
	build=$top/build${FERRY_ARCH:+/$FERRY_ARCH} sdk=$build/sdk
fi
# depmod, modprobe and mkfs need no privilege here, but a user's PATH lacks them.
PATH=$PATH:/usr/sbin:/sbin

# This machine's architecture and the guests', by Debian's names.
host_arch=$(uname -m)
host_arch=${host_arch/x86_64/amd64} host_arch=${host_arch/aarch64/arm64}
arch=${FERRY_ARCH:-$host_arch}
[[ ${FERRY_ARCH:-arm64} == arm64 ]] || die "FERRY_ARCH is arm64 or unset, not '$FERRY_ARCH'"
if [[ $arch == arm64 ]]; then
	qemu_program=qemu-system-aarch64 qemu_package=qemu-system-arm
else
	qemu_program=qemu-system-x86_64 qemu_package=qemu-system-x86
fi
cross_prefix=${FERRY_ARCH:+aarch64-linux-gnu-}

# Other distributions package these two programs as well, but do not install themselves with them.
has_apt() {
	command -v apt-get >/dev/null && [[ -s /var/lib/dpkg/status ]]
}

# Print the distribution and its release, such as debian-bookworm or ubuntu-noble.
system_name() (
	VERSION_CODENAME=rolling
	. /etc/os-release
	echo "$ID-$VERSION_CODENAME"
)

digest() {
	sha256sum | cut -c-12
}

# cache_entry NAME FILL...: print the path of a folder in the cache. If it is missing, FILL runs in
# a new folder, which gets the name only when complete. Call it where "set -e" is in force.
cache_entry() {
	local entry=$cache/$1

	shift
	if [[ ! -d $entry ]]; then
		mkdir -p "$cache" || die "cannot create the cache; set FERRY_CACHE to a writable folder"
		(
			flock -n 9 || [[ ! -t 2 ]] || note "waiting for another process to finish $entry"
			flock 9
			[[ ! -d $entry ]] || exit 0
			rm -rf "$entry.part"
			mkdir "$entry.part"
			cd "$entry.part" || exit
			"$@"
			mv "$entry.part" "$entry"
		) 9>"$entry.lock" </dev/null >&2
	fi
	echo "$entry"
}

# Give the current folder a merged /usr.
merge_usr() {
	local folder

	for folder in bin sbin lib; do
		mkdir -p "usr/$folder"
		ln -sfT "usr/$folder" "$folder"
	done
}
