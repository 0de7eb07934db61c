#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What a command finds in the guest: files, devices, modules and the SDK.
# shellcheck disable=SC2016 # the guest's shell expands these
. "$(dirname "$0")/lib.sh"

# The kernel's series, the CPUs, and the memory in whole GiB, rounded up.
shape='read -r _ kib _ </proc/meminfo; echo $(uname -r | cut -d. -f1,2) $(nproc) $((kib / 1048576 + 1))'

test_default_and_chosen_shape() {
	same '6.12 2 4' "$(guest -- sh -c "$shape")"
	same '6.1 3 1' "$(guest --kernel 6.1 --cpus=3 --mem 1G -- sh -c "$shape")"
}

test_only_the_named_folders_are_written_through() {
	local in_tmp

	mkdir here there 'also, there' elsewhere
	echo host | tee here/old elsewhere/old >elsewhere/doomed
	in_tmp=$(mktemp -u -p /tmp)
	cd here
	expect 0 guest --rw ../there --rw '../also, there' -- sh -ec '
		cat old ../elsewhere/old
		echo guest | tee old ../there/new "../also, there/new" ../elsewhere/old "$HOME/$2" >$1
		rm ../elsewhere/doomed
		cat ../elsewhere/old "$HOME/$2"
		dd if=/dev/zero of=$1 bs=4k count=4 oflag=direct status=none' - "$in_tmp" "${in_tmp##*/}"
	same 'host host guest guest' "${out//$'\n'/ }"
	same 'guest guest guest' "$(cat old ../there/new '../also, there/new' | xargs)"
	same 'host host' "$(cat ../elsewhere/{old,doomed} | xargs)"
	[[ ! -e $in_tmp && ! -e $HOME/${in_tmp##*/} ]] || fail "a throwaway write reached the host"
}

test_an_open_file_can_be_followed_from_the_host() {
	guest -- sh -c 'exec 3<>log; echo line >&3; until [ -e seen ]; do sleep 0.1; done' &
	await log
	touch seen
	wait $!
}

test_a_file_that_is_being_watched_loses_nothing() {
	local kernel

	for kernel in 6.1 6.12; do
		guest --kernel $kernel -- sh -c 'exec >log
			until [ -e written ]; do [ -s log ]; done &
			for line in $(seq 200); do echo $line; done
			: >written; wait; rm written'
		seq 200 | cmp - log
	done
}

test_the_root_can_be_the_current_directory() {
	(cd / && guest -- sh -c 'echo guest >"$0"; test -c /dev/ferry' "$OLDPWD/new")
	same guest "$(<new)"
	[[ ! -e /run/ferry ]] || fail "the guest's own folders reached the host"
}

test_scratch_is_an_empty_ext4_on_nvme() {
	expect 0 guest -- sh -ec 'cd $FERRY_SCRATCH; ls -A; findmnt -rno FSTYPE,SOURCE .
		dd if=/dev/zero of=big bs=1M seek=5000 count=1 oflag=direct status=none; stat -c %s big'
	[[ $out == ext4\ /dev/nvme?n1$'\n'$((5001 << 20)) ]] || fail "got '$out'"
}

test_sdk_driver_and_limits() {
	expect 0 guest -- bash -ec 'command -v ferry-run; echo "${LD_LIBRARY_PATH%%:*}"; ulimit -l
		: <>/dev/ferry; echo shared >/dev/shm/file; ls /sys/class/net'
	same "$top/build/sdk/bin/ferry-run $top/build/sdk/lib64 unlimited eth0 lo" "${out//$'\n'/ }"
}

test_one_interface_has_the_machines_name_and_leads_nowhere() {
	local kernel

	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel -- perl -MIO::Socket::INET -MSys::Hostname -e '
			$server = IO::Socket::INET->new(LocalAddr => hostname, Listen => 1) or die;
			IO::Socket::INET->new($server->sockhost . ":" . $server->sockport) or die;
			open ROUTES, "/proc/net/route" or die;
			print $server->sockhost, " ", @{[<ROUTES>]} - 1, " ", `hostname -I`'
		same '10.0.2.15 0 10.0.2.15' "${out% }"
	done
}

test_pipes_sockets_and_unlinked_files_in_the_current_directory() {
	local kernel

	cat >program <<-'END'
		use IO::Socket::UNIX;
		use POSIX;
		mkfifo "pipe", 0640 or die "mkfifo: $!";
		$server = IO::Socket::UNIX->new(Local => "socket", Listen => 1) or die "bind: $!";
		chmod 0600, "socket" or die "chmod: $!";
		if (!fork) {
			open PIPE, ">pipe" and print PIPE "piped " and close PIPE;
			print { IO::Socket::UNIX->new("socket") } "sent ";
			exit;
		}
		open PIPE, "pipe" or die "open: $!";
		print <PIPE>, readline $server->accept;

		open FILE, "+>gone" and unlink "gone" and syswrite FILE, "12345678" or die "write: $!";
		truncate FILE, 3 or die "truncate: $!";
		sysseek FILE, 0, 0 and sysread FILE, $text, 8;
		print $text, " ", -s FILE, -e "gone" ? " visible" : "";
	END
	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel -- perl program
		same 'piped sent 123 3' "$out"
		same 'prw-r----- srw-------' "$(stat -c %A pipe socket | xargs)"
		guest --kernel $kernel -- rm pipe socket
		same program "$(ls)"
	done
}

test_special_files_do_not_lead_to_the_host() {
	mkfifo pipe
	exec 3<>pipe
	expect 1 guest --root -- sh -c 'echo guest 1<>pipe && mknod device c 1 3'
	contains mknod "$err"
	same pipe "$(ls)"
	expect 1 read -rt 0 -u 3
}

test_root_can_change_modules_and_namespaces() {
	local kernel

	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel --root -- sh -ec 'modprobe null_blk; test -b /dev/nullb0
			rmmod ferry; test ! -e /dev/ferry; modprobe ferry; test -c /dev/ferry
			test -f /lib/modules/$(uname -r)/build/Makefile; unshare --user true; id -u'
		same 0 "$out"
	done
}

test_the_hosts_kernel_is_left_alone() {
	local before

	before=$(ls -d /sys/module/ferry /dev/ferry 2>&1 || true)
	guest -- test -d /sys/module/ferry
	same "$before" "$(ls -d /sys/module/ferry /dev/ferry 2>&1 || true)"
}

test_each_run_has_its_own_clock_and_randomness() {
	local report='date +%s; od -An -N16 -tx8 /dev/urandom | tr -d " "' begin first second

	begin=$(date +%s)
	mapfile -t first < <(guest -- sh -c "$report")
	mapfile -t second < <(guest -- sh -c "$report")
	((first[0] >= begin && second[0] <= $(date +%s))) || fail "the guest's clock is wrong"
	[[ ${first[1]} != "${second[1]}" ]] || fail "two guests drew the same random bytes"
}

test_plain_mpirun() {
	mpicc "$top/selftests/runner/mpi_sum.c" -o program
	expect 0 guest -- mpirun -n 8 ./program
	same '8 ranks, sum 28' "$out"
	same '' "$err"
}

# The guest is a machine with a usable /dev/ferry.
test_no_guest_where_the_driver_is_loaded() {
	expect 0 guest -- sh -c 'echo $$
		exec env -u LD_LIBRARY_PATH ferry-run -- sh -c "echo \$\$ \$LD_LIBRARY_PATH"'
	mapfile -t lines <<<"$out"
	same "${lines[0]} $top/build/sdk/lib64" "${lines[1]}"
}

test_timeout_without_a_guest_ends_all_processes() {
	expect 124 "$top/scripts/run-bounded" 1 sh -c 'trap "" TERM; flock lock sleep 1000; true'
	flock --timeout 60 lock true
	expect 124 "$top/scripts/run-bounded" 1 sh -c 'trap "flock lock sleep 1000" TERM; sleep 1000'
	flock --timeout 60 lock true
	expect 7 "$top/scripts/run-bounded" 1000 sh -c 'cat; exit 7' <<<input
	same input "$out$err"
}

# Each switch patches the scheduler, and without help one in a hundred kills an emulated guest.
test_kernel_can_patch_itself_while_the_guest_is_busy() {
	local kernel

	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel --root -- bash -ec 'while :; do /bin/true; done &
			for _ in {1..300}; do
				for on in 1 0; do
					echo $on >/proc/sys/kernel/sched_schedstats
					echo $on >/sys/kernel/tracing/events/ferry/enable
				done
			done'
	done
}

run_tests "$@"
