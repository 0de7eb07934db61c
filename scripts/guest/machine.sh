# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # ferry-run sets kernel, initramfs, relay, share_fixes, cpus, memory
# The QEMU machine of ferry-run. It boots with no disk and no share, because a machine that has them
# cannot be saved; they are plugged in for each run. The bus of the arm64 machine does not allow
# that, so that one has them from the start, and boots every time.

boot_seconds=300
kvm_boot_seconds=15
disk_gib=64
first_share_slot=5
max_shares=24
overlay_slot=1d
scratch_slot=1e

# These two add to "qemu" and to "line", the kernel's command line. They take kvm or tcg.
describe_amd64() {
	qemu+=(-machine pc)
	# Routing a new device's interrupt through ACPI takes ten seconds on the debug kernel, and all
	# of ours use MSI-X.
	line+=(console=ttyS0 no_timer_check acpi=noirq acpiphp.disable=1)
	[[ $1 == tcg ]] || return 0
	# With these two features the guest copies by "rep movsb", emulated a byte at a time.
	qemu+=(-cpu "max,-erms,-fsrm")
	# A boot patches much code, which a second CPU must not run before retranslate.c is there to
	# help. So init starts the other CPUs.
	line+=(tsc=reliable maxcpus=1 noreplace-smp)
}

describe_arm64() {
	qemu+=(-machine "virt,gic-version=max")
	line+=(console=ttyAMA0)
	# It has every page size, and no pointer authentication, which is slow to emulate.
	[[ $1 == kvm ]] || qemu+=(-cpu neoverse-n1)
}

# describe_machine kvm|tcg: set the array "qemu".
describe_machine() {
	local line=(
		loglevel=5 panic=-1 oops=panic softlockup_panic=1 sysctl.kernel.hung_task_panic=1
		mitigations=off ferry_guest=1
	)

	qemu=("$qemu_program")
	"describe_$arch" "$1"
	if [[ $1 == kvm ]]; then
		qemu+=(-accel kvm -cpu host)
	else
		qemu+=(-accel "tcg,thread=multi")
	fi
	qemu+=(
		-nodefaults -no-user-config -no-reboot -display none -nic none
		-smp "$cpus" -m "$memory" -monitor stdio
		-chardev "file,id=console,path=/dev/fd/4,append=on" -serial chardev:console
		-chardev "socket,id=channel,fd=3"
		-device "virtio-serial-pci,addr=3,max_ports=2" -device "virtserialport,chardev=channel"
		-kernel "$kernel/vmlinuz" -initrd "$initramfs" -append "${line[*]} ${FERRY_KERNEL_ARGS-}"
	)
}

can_plug_devices() {
	[[ $arch == amd64 ]]
}

add_device() {
	if can_plug_devices; then
		plug+="device_add $1"$'\n'
	else
		qemu+=(-device "$1")
	fi
}

# Inside another virtual machine /dev/kvm can open and yet not run a guest, so try it, once a boot.
kvm_works() {
	local verdict

	[[ $arch == "$host_arch" && -r /dev/kvm && -w /dev/kvm ]] || return 1
	[[ $arch != amd64 ]] || grep -qwE 'vmx|svm' /proc/cpuinfo || return 1
	verdict=$cache/kvm-$(</proc/sys/kernel/random/boot_id)
	[[ ! -e $verdict.works ]] || return 0
	[[ ! -e $verdict.fails ]] || return 1

	cpus=2 memory=1G FERRY_KERNEL_ARGS='' describe_machine kvm
	if "$relay" $kvm_boot_seconds 0 $'quit\n' '' "${qemu[@]}" </dev/null &>/dev/null; then
		verdict+=.works
	else
		verdict+=.fails
	fi
	rm -f "$cache"/kvm-*-*-*-*-*.{works,fails} 2>/dev/null && touch "$verdict" 2>/dev/null
	[[ $verdict == *.works ]]
}

save_booted_machine() {
	local commands=('migrate_set_parameter max-bandwidth 100G'
		'migrate "exec:cat >state.new && mv state.new state"' quit)

	[[ ! -t 2 ]] || note "booting this kind of guest for the first time"
	# The cache may be a folder that holds the user's files too.
	find "$cache" -maxdepth 1 -regextype egrep -regex '.*/booted-[0-9a-f]{12}(\.lock|\.part)?' \
		-mtime +14 -exec rm -rf {} +
	"$relay" $boot_seconds 0 "$(printf '%s\n' "${commands[@]}")"$'\n' '' "${qemu[@]}"
	# The writer may outlast QEMU.
	for _ in {1..100}; do
		[[ -e state ]] || sleep 0.1
	done
	"$relay" $boot_seconds 0 $'quit\n' '' "${qemu[@]}" -incoming fd:7 7<state ||
		die "cannot save the booted guest; is there room in $cache?"
}

may_write_large_files() {
	[[ $(ulimit -f) == unlimited ]] || (($(ulimit -f) >= disk_gib << 20))
}

# An emulated boot takes ten seconds or more, and loading its result a fraction of one.
start_from_saved_machine() {
	local name saved state

	name=booted-$({
		echo "$cpus $memory ${qemu[-1]}"
		stat -Lc '%s %Y' "$(command -v "${qemu[0]}")" "$kernel/vmlinuz"
		cat "${BASH_SOURCE[0]}" "$initramfs"
	} | cksum | digest)
	[[ -d $cache/$name ]] || { [[ -w $cache ]] && may_write_large_files; } || return 0
	saved=$(cache_entry "$name" save_booted_machine)
	touch -c "$saved" "$saved.lock" 2>/dev/null || true
	exec {state}<"$saved/state"
	qemu+=(-incoming "fd:$state")
}

# open_temporary: set "temporary" to a path for a new file that vanishes with its last user.
open_temporary() {
	local path fd

	path=$(mktemp --tmpdir ferry-run.XXXXXX)
	exec {fd}<>"$path"
	rm "$path"
	temporary=/proc/self/fd/$fd
}

# add_disk NAME SLOT MKFS-OPTION...
add_disk() {
	open_temporary
	truncate -s ${disk_gib}G "$temporary"
	mkfs.ext4 -q -m 0 -T largefile -N 1048576 -O sparse_super2,^resize_inode \
		-E nodiscard,lazy_itable_init,lazy_journal_init,num_backup_sb=0 "${@:3}" "$temporary"
	qemu+=(-drive "if=none,id=$1,format=raw,cache=unsafe,discard=unmap,file=$temporary")
	add_device "nvme,drive=$1,serial=$1,addr=$2"
	last_device=0000:00:$2.0
}

# add_share TAG SLOT FOLDER [OPTION]
add_share() {
	qemu+=(-fsdev "local,id=$1,security_model=none,multidevs=remap,path=${3//,/,,}${4:+,$4}")
	add_device "virtio-9p-pci,fsdev=$1,mount_tag=$1,addr=$(printf %x "$2")"
	printf -v last_device 0000:00:%02x.0 "$2"
}

# prepare_machine FOLDER...: set "qemu", in "plug" the monitor commands that complete it, and in
# "devices" what the job must say of those.
prepare_machine() {
	local index=0 folder

	(($# <= max_shares)) || die "at most $max_shares folders can be written through"
	plug=
	if kvm_works; then
		describe_machine kvm
	else
		describe_machine tcg
		! can_plug_devices || start_from_saved_machine
	fi
	# This comes first, since init awaits the last device.
	[[ -z ${lan_card-} ]] || add_device "$lan_card"
	add_share root $((first_share_slot - 1)) / readonly=on
	for folder; do
		add_share "share$index" $((first_share_slot + index)) "$folder"
		index=$((index + 1))
	done
	devices=(overlay_disk= scratch_disk=)
	if may_write_large_files; then
		add_disk overlay $overlay_slot -O ^has_journal
		add_disk scratch $scratch_slot -J size=64
		devices=("overlay_disk=0000:00:$overlay_slot.0" "scratch_disk=0000:00:$scratch_slot.0")
	fi
	devices+=("last_device=$last_device")
	qemu=(env "LD_PRELOAD=$share_fixes" "${qemu[@]}")
}
