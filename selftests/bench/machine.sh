# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What kind of machine the benchmarks run on.

is_emulated() {
	grep -q 'QEMU TCG' /proc/cpuinfo
}
export -f is_emulated

# QEMU can also give its CPU the name of a real one. Then only KVM's clock settles the question.
may_be_emulated() {
	grep -qs QEMU /sys/class/dmi/id/sys_vendor &&
		! grep -qsw kvm-clock /sys/devices/system/clocksource/*/available_clocksource
}

count_hosts() {
	local addresses

	IFS=, read -ra addresses <<<"${FERRY_HOSTS:-this}"
	echo ${#addresses[@]}
}

describe_cpus() {
	local hosts cpus

	hosts=$(count_hosts) cpus=$(nproc)
	((hosts == 1)) || printf '%d hosts, each with ' "$hosts"
	((cpus == 1)) && echo '1 CPU' || echo "$cpus CPUs"
}

describe_machine() {
	local kind='Not emulated' model

	if is_emulated; then
		kind='Emulated, so ratios on hardware will differ'
	elif may_be_emulated; then
		kind='In QEMU, and perhaps emulated'
	elif grep -qw hypervisor /proc/cpuinfo; then
		kind='Not emulated, in a virtual machine'
	fi
	model=$(sed -n '/^model name/ { s/[^:]*: //p; q }' /proc/cpuinfo)
	echo "$kind: ${model:-$(uname -m)}, $(describe_cpus), Linux $(uname -r)"
}
