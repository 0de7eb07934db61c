# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # lib.sh sets host_arch and arch
# Unpack packages into the current folder, with no root and without installing them.

apt_update() {
	apt_hint=
	apt-get -c apt/config -qq update --error-on=any ||
		apt_hint="; some package lists could not be fetched, as shown above"
}

# Use the machine's sources. Its package lists may be missing or may name versions that have left
# the archive, and only root can refresh them, so downloads use lists of their own.
apt_begin() {
	has_apt || die "this download needs apt. Without it, ferry-run takes the running kernel," \
		"or --kernel IMAGE --headers DIR"
	mkdir -p apt/lists/partial apt/cache
	cat >apt/config <<-END
		Dir::State::Lists "$PWD/apt/lists";
		Dir::Cache "$PWD/apt/cache";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
	END
	apt_update
	debian_mirror=${FERRY_DEBIAN_MIRROR:-$(apt_mirror Debian)}
	security_mirror=$(apt_mirror Debian-Security)
}

apt_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get -c apt/config indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

need_debian_mirror() {
	[[ -n $debian_mirror ]] || die "this comes from Debian's archive, which is not among apt's" \
		"sources$apt_hint. Set FERRY_DEBIAN_MIRROR to the address of a Debian mirror"
	"$top/scripts/install-deps" debian
}

# apt_switch RELEASE [backports]: from now on use that release of Debian, for the guests'
# architecture, as a machine on which nothing is installed.
apt_switch() {
	local source='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	need_debian_mirror
	{
		echo "$source $debian_mirror $1 main"
		[[ -z $security_mirror ]] || echo "$source $security_mirror $1-security main"
		[[ -z ${2-} ]] || echo "$source $debian_mirror $1-$2 main"
	} >apt/sources.list
	mkdir apt/none
	touch apt/status
	cat >>apt/config <<-END
		Dir::Etc::SourceList "$PWD/apt/sources.list";
		Dir::Etc::SourceParts "$PWD/apt/none";
		Dir::Etc::Preferences "/dev/null";
		Dir::Etc::PreferencesParts "$PWD/apt/none";
		Dir::State::status "$PWD/apt/status";
		APT::Architecture "$arch";
		#clear APT::Architectures;
		APT::Architectures { "$arch"; "$host_arch"; };
		APT::Default-Release "${2:+$1-$2}";
	END
	apt_update
}

# Debian 12 has Linux 6.12 only in its security archive. Any other machine takes Debian 13's.
debian_with_6_12() {
	if [[ $(system_name) == debian-bookworm && -n $security_mirror ]]; then
		echo bookworm
	else
		echo trixie
	fi
}

apt_end() {
	rm -rf apt
}

# apt_dependencies PACKAGE PATTERN: print the dependencies whose whole names match, if there are any.
apt_dependencies() {
	apt-cache -c apt/config depends "$1" 2>/dev/null |
		sed -n 's/^ *Depends: <\?\([^:>]*\).*/\1/p' | grep -xE "$2"
}

# As a system with a merged /usr would, whichever layout the packages have.
apt_unpack() {
	local archive

	apt-get -c apt/config -q download "$@" || die "cannot download $*$apt_hint"
	merge_usr
	for archive in *.deb; do
		dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink --no-same-owner
		rm "$archive"
	done
}

# apt_unpack_with_dependencies ARCHITECTURE PACKAGE...
apt_unpack_with_dependencies() {
	local packages

	packages=$(apt-get -c apt/config -o APT::Architecture="$1" -s --no-install-recommends \
		install "${@:2}" | sed -n "s/^Inst \([^ ]*\) (\([^ ]*\) .*/\1:$1=\2/p") ||
		die "apt cannot provide ${*:2}$apt_hint"
	mapfile -t packages <<<"$packages"
	apt_unpack "${packages[@]}"
}
