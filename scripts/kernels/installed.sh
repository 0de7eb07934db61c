# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # guest-kernel sources this
# Kernels that are on this machine already. Their cache folders hold only links.

link_kernel() {
	merge_usr
	mkdir lib/modules
	ln -s "$image" vmlinuz
	ln -s "$headers" build
	echo "$release" >release
	if [[ -d $modules ]]; then
		ln -s "$modules" "lib/modules/$release"
	else
		mkdir "lib/modules/$release"
	fi
}

# kernel_by_path IMAGE HEADERS [MODULES]
kernel_by_path() {
	local image headers modules release identity

	[[ -f $1 && -r $1 ]] || die "cannot read the kernel image $1"
	[[ -f $2/include/generated/utsrelease.h ]] || die "$2 holds no headers of a built kernel"
	[[ -z ${3-} || -f $3/modules.dep ]] || die "$3 has no modules.dep; name lib/modules/<release>"
	image=$(realpath "$1") headers=$(realpath "$2")
	release=$(cut -d'"' -f2 "$headers/include/generated/utsrelease.h")
	modules=$(realpath -m "${3:-/lib/modules/$release}")
	identity=$(stat -c "%n %s %Y $headers $modules" "$image" | digest)
	cache_entry "kernel-own-$identity" link_kernel
}

running_kernel() {
	local release modules image lacking=() packages=() advice

	release=$(uname -r) modules=/lib/modules/$release
	image=$modules/vmlinuz
	[[ -f $image ]] || image=/boot/vmlinuz-$release
	# With dnf, these two names work whatever the packages are called.
	[[ -f $image ]] || lacking+=("its image, $image") packages+=("kernel-uname-r = $release")
	[[ -f $modules/build/Makefile ]] ||
		lacking+=("its headers, $modules/build") packages+=("kernel-devel-uname-r = $release")
	if ((${#lacking[@]})); then
		advice='Install them'
		! command -v dnf >/dev/null || advice="As root, run: dnf install ${packages[*]@Q}"
		die "a guest would boot the running kernel, but these are missing:" \
			"$(printf '\n  %s' "${lacking[@]}")"$'\n'"$advice"$'\n'"Or name another kernel:" \
			"ferry-run --kernel IMAGE --headers DIR"
	fi
	[[ -r $image ]] || die "only root may read $image. Have root copy it for you, and run:" \
		"ferry-run --kernel COPY --headers $modules/build"
	kernel_by_path "$image" "$modules/build"
}
