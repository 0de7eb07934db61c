# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# The kprobes with which kernel_copies.c counts.

tracing=/sys/kernel/tracing

# Each function of the driver that copies data, with the argument that has the length. None may be
# inlined, or call another that is listed. The kernel's own copy routines cannot be probed, so their
# callers are: process_vm_readv() and process_vm_writev(), and I/O through the page cache.
# shellcheck disable=SC2016 # these are the kernel's variables
probes=(
	'p:ferry_bench/driver ferry:ferry_move bytes=$arg4:s64'
	'p:ferry_bench/driver ferry:copy_pieces bytes=$arg2:s64'
	'r64:ferry_bench/kernel process_vm_rw bytes=$retval:s64'
	'r64:ferry_bench/kernel filemap_read bytes=$retval:s64'
	'r64:ferry_bench/kernel generic_perform_write bytes=$retval:s64'
)

# The file is appended to, because truncating it would remove the probes of others.
remove_probes() {
	local event

	for event in "$tracing"/events/ferry_bench/*/; do
		[[ -d $event ]] || continue
		: >"$event/trigger"
		event=${event%/}
		echo "-:ferry_bench/${event##*/}" >>$tracing/kprobe_events
	done
}

# Defines all probes until this shell exits, or none, since a part would give a count that is low.
define_probes() {
	local probe

	[[ -d /sys/module/ferry && -w $tracing/kprobe_events ]] || return 0
	remove_probes
	trap remove_probes EXIT
	for probe in "${probes[@]}"; do
		if ! echo "$probe" >>$tracing/kprobe_events ||
			[[ ! -e $tracing/events/ferry_bench/driver/hist ]]; then
			echo "copies are not counted, because the kernel cannot sum '$probe'" >&2
			remove_probes
			return
		fi
	done
}
