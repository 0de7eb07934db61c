# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # ferry-run and machine.sh set what is not set here
# The cluster of ferry-run --hosts: its names and addresses, and what its programs are told of it.

cluster_folder=/run/ferry/cluster
cluster_defaults=()
lan_slot=2
# Large frames are faster. Beyond 32 KiB a write to a wire can be split, and QEMU's hub then aborts.
lan_mtu=32000

# As many as the library will find. It is the one to complain of a bad FERRY_DEVICES.
count_devices() {
	if [[ ${FERRY_DEVICES-} =~ ^0*([1-9][0-9]?)$ ]]; then
		echo "${BASH_REMATCH[1]}"
	elif [[ ${FERRY_PRODUCT-} == a2-box16 ]]; then
		echo 16
	else
		echo 8
	fi
}

# print_server ADDRESS FIRST-RANK DEVICES
print_server() {
	local device separator=

	printf '    {"server_id": "%s", "host_ip": "%s", "device": [' "$1" "$1"
	for ((device = 0; device < $3; device++)); do
		printf '%s\n      {"device_id": "%d", "rank_id": "%d"}' "$separator" $device $(($2 + device))
		separator=,
	done
	printf '\n    ]}'
}

print_rank_table() {
	local host count

	count=$(count_devices)
	printf '{\n  "version": "1.0",\n  "status": "completed",\n'
	printf '  "server_count": "%d",\n  "server_list": [\n' "$hosts"
	for host in "${!addresses[@]}"; do
		((host == 0)) || echo ,
		print_server "${addresses[host]}" $((host * count)) "$count"
	done
	printf '\n  ]\n}\n'
}

print_host_names() {
	local host

	for host in "${!addresses[@]}"; do
		echo "${addresses[host]} ${names[host]}"
	done
}

# The caller's own values for these win.
choose_cluster_defaults() {
	cluster_defaults=(
		"FERRY_JOB=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
		# Open MPI 5 leaves launching to PRRTE, so most settings have two names.
		{OMPI_MCA_orte,PRTE_MCA_prte}_default_hostfile="$cluster_folder/mpi_hosts"
		{OMPI_MCA_plm_rsh,PRTE_MCA_plm_ssh}_agent="$cluster_folder/bin/ferry-on --shell"
		{OMPI_MCA_plm_rsh,PRTE_MCA_plm_ssh}_no_tree_spawn=1 "OMPI_MCA_btl=self,vader,tcp"
		# The first gives the hosts equal shares, and the second numbers each share in a row.
		OMPI_MCA_rmaps_base_mapping_policy=node PRTE_MCA_rmaps_default_mapping_policy=node:oversubscribe
		{OMPI_MCA_rmaps_base,PRTE_MCA_rmaps_default}_ranking_policy=slot
		# The guests' CPUs are shared, however few ranks each has.
		{OMPI_MCA_hwloc_base,PRTE_MCA_hwloc_default}_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
	)
	[[ -n ${HCCL_SOCKET_IFNAME-}${HCCL_IF_IP-} ]] || cluster_defaults+=(HCCL_SOCKET_IFNAME=eth0)
}

# describe_host NUMBER: the job of that host.
describe_host() {
	if (($1 == 0)) || $on_each; then
		describe_job "${names[$1]}" "${command[@]}"
	else
		describe_job "${names[$1]}"
	fi
	printf '%s\0' "host=$1" "address=${addresses[$1]}" "ferry_on=$build/guest/ferry-on" \
		"host_names=$(print_host_names)"$'\n' "rank_table=$(print_rank_table)"$'\n' \
		"mpi_hosts=$(printf "%s slots=$cpus\n" "${names[@]}")"$'\n'
	printf 'variable=%s\0' "FERRY_HOST=$1" "FERRY_HOSTS=$(IFS=, && echo "${addresses[*]}")" \
		"FERRY_RANK_TABLE=$cluster_folder/rank_table.json"
	# Containers export it, and a shell would then take it for this host's name.
	[[ ${HOSTNAME@a} != *x* ]] || printf 'variable=%s\0' "HOSTNAME=${names[$1]}"
}

run_in_cluster() {
	local host lan_card options=(--lan) guests=() names=() addresses=()

	for ((host = 0; host < hosts; host++)); do
		names+=("ferry-host$host") addresses+=("10.77.0.$((host + 1))")
	done
	choose_cluster_defaults
	for ((host = 0; host < hosts; host++)); do
		# The relay supplies the netdev.
		lan_card="virtio-net-pci,netdev=lan,romfile=,host_mtu=$lan_mtu,addr=$lan_slot"
		lan_card+=",mac=52:54:00:77:00:0$((host + 1))"
		prepare_machine "${shares[@]}"
		open_temporary
		describe_host $host >"$temporary"
		guests+=(--and "$plug" "$temporary" "${qemu[@]}")
	done
	! $on_each || options+=(--each)
	exec "$relay" "${options[@]}" "$boot_seconds" "$timeout" "${guests[@]:1}"
}
