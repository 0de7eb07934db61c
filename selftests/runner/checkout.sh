#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ferry-run in the hands of a user with no root and no network, in a fresh checkout of their own. A
# stand-in for the driver builds in seconds, and can be made to misbehave.
# shellcheck disable=SC2016 # the guest's shell expands these
. "$(dirname "$0")/lib.sh"

checkout=$work/checkout
user=$((EUID ? EUID : 65534))

prepare() {
	local kernel

	kernel=$("$top/scripts/guest-kernel" 6.12)
	mkdir -p "$checkout"/{libshim,uapi} "$work/cache"
	cp -r "$top"/{Makefile,scripts} "$checkout"
	cp -r "$top/selftests/runner/stand-in" "$checkout/kmod"
	echo 'all:' >"$checkout/libshim/Makefile"
	cp -al "$kernel" "$work/cache" 2>/dev/null || cp -a "$kernel" "$work/cache"

	export FERRY_CACHE=$work/cache http_proxy=http://127.0.0.1:9
	ferry_run=("$checkout/scripts/ferry-run")
	if ((EUID == 0)); then
		chmod 755 "$work"
		chown -R $user "$checkout"
		chown $user "$work/cache"
		as_user=(setpriv --reuid "$user" --regid "$user" --groups 100 env PATH=/usr/bin:/bin)
	fi
	ferry_run=("${as_user[@]}" "${ferry_run[@]}")
}

# The runner waits a minute for a sign of life, so this runs beside the other tests.
freeze_a_guest() {
	local relay

	cd "$work" || return
	"${ferry_run[@]}" "${guest_options[@]}" -- sh -c 'echo ready; sleep 1000' \
		>frozen.out 2>frozen.err &
	relay=$!
	await frozen.out
	kill -STOP "$(pgrep -P $relay qemu)"
	wait $relay
	echo $? >frozen.status
}

test_cold_runs_at_once_do_not_collide() {
	local job='echo $0 >$FERRY_SCRATCH/x; echo $0 >/tmp/x; echo >$0
		until [ -e one -a -e two ]; do sleep 0.1; done; cat $FERRY_SCRATCH/x /tmp/x'

	chown $user .
	guest -- sh -c "$job" one >one.out &
	guest -- sh -c "$job" two >two.out
	wait $!
	same 'one one two two' "$(cat one.out two.out | xargs)"
}

test_no_root_is_needed() {
	chown $user .
	expect 0 guest -- sh -ec 'id -u; id -G; echo >/dev/ferry; echo >/dev/stdout; touch mine
		touch $FERRY_SCRATCH/x /tmp/x; ! touch /etc/x 2>/dev/null'
	same "$("${as_user[@]}" sh -c 'id -u; id -G')" "$out"
	expect 0 guest --root -- sh -ec 'id -u; modprobe loop; rmmod ferry; touch /etc/x roots'
	same 0 "$out"
	same "$user $user" "$(stat -c %u mine roots | xargs)"
}

test_hosts_need_no_root_and_give_none() {
	local report='id -u; id -G; grep ^CapPrm /proc/self/status'

	chown $user .
	expect 0 guest --hosts 2 -- ferry-on 1 sh -c "$report"
	same "$("${as_user[@]}" sh -c "$report")" "$out"
}

test_kernel_by_path() {
	local kernel=$FERRY_CACHE/kernel-6.12 release

	release=$(<"$kernel/release")
	expect 125 guest --kernel "$kernel/vmlinuz" -- true
	contains --headers "$err"
	expect 0 guest --kernel "$kernel/vmlinuz" --headers "$kernel/build" \
		--modules "$kernel/lib/modules/$release" --root -- sh -ec 'modprobe loop; uname -r'
	same "$release" "$out"
}

test_kernel_warning_fails_the_run() {
	expect 125 guest -- sh -c 'echo w >/dev/ferry; echo survived'
	same survived "$out"
	contains 'a warning on request' "$err"
}

test_kernel_oops_fails_the_run() {
	expect 125 guest -- sh -c 'echo o >/dev/ferry; true'
	contains misbehave "$err"
}

test_damaged_poison_fails_the_run() {
	local suite=(--root -- "$checkout/scripts/guest/run-suite" sh -c)

	export FERRY_KERNEL_ARGS='slub_debug=FZP page_poison=1'
	expect 0 guest "${suite[@]}" true
	contains $'ok 0 slabs are poisoned\nok 0 rmmod' "$out"
	expect 125 guest "${suite[@]}" 'printf f >/dev/ferry'
	contains 'Poison overwritten' "$err"
	expect 125 guest "${suite[@]}" 'printf p >/dev/ferry'
	contains 'pagealloc: memory corruption' "$err"
}

test_hung_task_fails_the_run() {
	expect 125 guest --root -- sh -c 'echo 1 >/proc/sys/kernel/hung_task_timeout_secs
		echo h >/dev/ferry'
	contains 'blocked for more than' "$err"
}

# As "guest", on a machine whose KVM does not work.
emulated() {
	local disguise='mount --bind cpuinfo /proc/cpuinfo
		[ ! -e /dev/kvm ] || mount --bind /dev/null /dev/kvm; exec "$@"'

	echo 'flags : vmx' >cpuinfo
	rm -f "$FERRY_CACHE"/kvm-*.{works,fails}
	((EUID == 0)) || local as_root=--map-root-user
	unshare ${as_root:+"$as_root"} --mount sh -ec "$disguise" - \
		"${ferry_run[@]}" "${guest_options[@]}" "$@"
}

test_kvm_that_does_not_work_is_not_used() {
	need_namespaces
	expect 0 emulated -- grep -m1 'model name' /proc/cpuinfo
	contains 'QEMU TCG' "$out"
}

# Without them, no test would see the guard on device memory at work.
test_emulated_cpu_has_protection_keys() {
	need_namespaces
	expect 0 emulated -- grep -w ospke /proc/cpuinfo
}

# No two boots have the same times in their logs.
test_emulated_guest_boots_only_once() {
	local boot_log='dmesg | grep "Run /init"'

	need_namespaces
	expect 0 emulated --root -- sh -c "$boot_log"
	same "$out" "$(emulated --root -- sh -c "$boot_log")"
}

# QEMU can miss a change to code that another CPU is running, and a boot makes many.
test_emulated_guest_boots_on_one_cpu() {
	need_namespaces
	expect 0 emulated --root -- sh -c 'dmesg; nproc'
	contains 'Brought up 1 node, 1 CPU' "$out"
	same 2 "${out##*$'\n'}"
}

test_only_its_own_entries_leave_the_cache() {
	local stale=$FERRY_CACHE/booted-0123456789ab mine=("$FERRY_CACHE"/{booted-notes,kvm-notes})

	need_namespaces
	"${as_user[@]}" mkdir "$stale"
	"${as_user[@]}" touch -d '1 year ago' "$stale" "${mine[@]}"
	expect 0 emulated --mem 512M -- true
	test ! -e "$stale"
	rm "${mine[@]}"
}

test_stale_module_is_rebuilt_and_a_broken_one_reported() {
	local source=$checkout/kmod/ferry.c

	same first "$(guest -- cat /sys/module/ferry/version)"
	sed -i s/first/second/ "$source"
	expect 0 guest -- cat /sys/module/ferry/version
	same second "$out$err"
	same 2 "$(find "$checkout/kmod" -type f | wc -l)"

	echo 'static int forgotten;' >>"$source"
	expect 125 guest -- true
	contains forgotten "$err"
	sed -i '$d' "$source"
}

test_timeout_shows_the_waits_before_it_ends_the_command() {
	local tool=$checkout/build/sdk/bin/ferry-smi

	guest -- true
	printf '#!/bin/sh\necho "$1 of $(pgrep -x sleep | wc -l) sleeper"\n' >"$tool"
	chmod 755 "$tool"
	expect 124 guest --timeout 5 -- sleep 1000
	contains 'waits of 1 sleeper' "$err"
}

test_unresponsive_guest_fails_the_run() {
	await "$work/frozen.status"
	same 125 "$(<"$work/frozen.status")"
	contains 'the guest hangs' "$(<"$work/frozen.err")"
}

as_user=()
prepare || exit
freeze_a_guest </dev/null &
run_tests "$@"
