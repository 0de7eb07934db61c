#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ferry-run --hosts: the LAN, what each host is told, mpirun and ferry-on, and how a run ends.
# shellcheck disable=SC2016 # the guest's shell expands these
. "$(dirname "$0")/lib.sh"

# The lines of "out", sorted and joined by spaces.
sorted() {
	LC_ALL=C sort <<<"$out" | paste -sd ' '
}

test_bad_usage_is_refused_with_its_cause() {
	local value

	for value in 0 9 10 -1 two ''; do
		expect 125 guest --hosts "$value" -- true
		contains "--hosts takes 1 to 8, not '$value'" "$err"
	done
	expect 125 guest --each -- true
	contains '--each goes with --hosts' "$err"
}

test_one_host_is_a_cluster_too() {
	expect 0 guest --hosts 1 -- sh -c 'echo $FERRY_HOSTS $(hostname -I) $(ferry-on 0 hostname)'
	same '10.77.0.1 10.77.0.1 ferry-host0' "$out"
}

test_one_guest_is_no_cluster() {
	expect 1 guest -- sh -c 'printenv FERRY_HOST FERRY_JOB HCCL_SOCKET_IFNAME || which ferry-on'
	same '' "$out"
}

test_eight_hosts_differ_and_all_reach_each_other() {
	local column

	cat >program <<-'END'
		use IO::Socket::INET;
		$server = IO::Socket::INET->new(LocalPort => 7000, Listen => 8) or die "listen: $!";
		open READY, ">ready$ENV{FERRY_HOST}" and close READY or die;
		select undef, undef, undef, 0.2 until 8 == (() = <ready*>);
		for $peer (0..7) {
			$client = IO::Socket::INET->new("ferry-host$peer:7000") or die "connect: $!";
			$client->peerhost eq "10.77.0." . ($peer + 1) or die "wrong address";
		}
		$server->accept or die "accept: $!" for 0..7;
	END
	expect 0 guest --hosts 8 --each -- sh -ec 'perl program; echo $FERRY_HOST $(hostname -I) \
		$(hostname) $(cat /proc/sys/kernel/random/boot_id) $(mcookie)'
	for column in 1 2 3 4 5; do
		same 8 "$(cut -d' ' -f$column <<<"$out" | sort -u | wc -l)"
	done
	contains '7 10.77.0.8 ferry-host7 ' "$out"
}

test_lan_is_the_only_network() {
	local kernel one='eth0 lo 32000 10.77.0.0/24'

	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel --hosts 2 --each --root -- sh -c 'echo $(ls /sys/class/net
			cat /sys/class/net/eth0/mtu; { ip route; ip -6 route; } | grep -v "dev lo" | cut -d" " -f1)'
		same "$one $one" "$(sorted)"
	done
}

# Host 1's time must lie between two readings of host 0's, give or take 10 ms. 228 is clock_gettime.
test_clocks_agree() {
	local begin

	cat >program <<-'END'
		use IO::Socket::INET;
		sub now { syscall 228, 0, $time = "\0" x 16; ($s, $ns) = unpack "qq", $time; $s + $ns / 1e9 }
		if ($ENV{FERRY_HOST}) {
			$server = IO::Socket::INET->new(LocalPort => 7000, Listen => 1) or die;
			open READY, ">ready" and close READY or die;
			$peer = $server->accept;
			printf $peer "%.6f\n", now while <$peer>;
			exit;
		}
		select undef, undef, undef, 0.1 until -e "ready";
		$peer = IO::Socket::INET->new("10.77.0.2:7000") or die;
		for (1..50) {
			$before = now; print $peer "\n"; $theirs = <$peer>;
			$theirs > $before - 0.01 && $theirs < now() + 0.01 or die "off by ", $theirs - $before;
		}
		print int now;
	END
	begin=$(date +%s)
	expect 0 guest --hosts 2 --each -- perl program
	((out >= begin && out <= $(date +%s))) || fail "the hosts' time is $out"
}

test_variables_describe_the_cluster() {
	local report='echo $FERRY_HOSTS $FERRY_JOB ${HCCL_SOCKET_IFNAME-unset} $FERRY_CHECK' first

	expect 0 guest --hosts 2 --each --check -- sh -c "$report"
	first=$(uniq <<<"$out")
	[[ $first =~ ^10.77.0.1,10.77.0.2\ [0-9a-f]{32}\ eth0\ 1$ ]] || fail "got '$out'"
	HCCL_IF_IP=10.77.0.1 expect 0 guest --hosts 2 -- sh -c "$report"
	[[ $out =~ \ ([0-9a-f]{32})\ unset$ && $first != *"${BASH_REMATCH[1]}"* ]] || fail "got '$out'"
	FERRY_JOB=mine HCCL_SOCKET_IFNAME=lo FERRY_HOSTS=stale expect 0 guest --hosts 1 -- sh -c "$report"
	same '10.77.0.1 mine lo' "$out"
}

# The table's version and number of servers, and for each its id, address and last device and rank.
summarise_table() {
	guest --hosts "$1" -- ferry-on $(($1 - 1)) sh -c 'cat $FERRY_RANK_TABLE' | perl -MJSON::PP -0ne '
		$table = decode_json $_;
		print join " ", @$table{qw(version server_count)}, map {
			@$_{qw(server_id host_ip)}, @{$_->{device}[-1]}{qw(device_id rank_id)}
		} @{$table->{server_list}}'
}

test_rank_table_has_every_device() {
	same '1.0 2 10.77.0.1 10.77.0.1 7 7 10.77.0.2 10.77.0.2 7 15' "$(summarise_table 2)"
	same '1.0 1 10.77.0.1 10.77.0.1 15 15' "$(FERRY_PRODUCT=a2-box16 summarise_table 1)"
	same '1.0 2 10.77.0.1 10.77.0.1 2 2 10.77.0.2 10.77.0.2 2 5' "$(FERRY_DEVICES=3 summarise_table 2)"
}

test_library_accepts_the_rank_table() {
	local sdk=$top/build/sdk

	cat >program.c <<-'END'
		#include <acl/acl.h>
		#include <hccl/hccl.h>
		#include <stdlib.h>
		int main(void)
		{
			HcclComm comm;
			return aclInit(NULL) || aclrtSetDevice(0) ||
			       HcclCommInitClusterInfo(getenv("FERRY_RANK_TABLE"), 0, &comm) ||
			       HcclCommDestroy(comm);
		}
	END
	gcc program.c -I"$sdk/include" -L"$sdk/lib64" -Wl,-rpath-link,"$sdk/lib64" -lascendcl -lhccl
	FERRY_DEVICES=1 FERRY_STRICT=1 expect 0 guest --hosts 1 -- ./a.out
	same '' "$err"
}

test_mpirun_spreads_ranks_in_blocks() {
	mpicc "$top/selftests/runner/mpi_sum.c" -o program
	expect 0 guest --hosts 3 -- sh -ec 'for ranks in 3 8; do
			mpirun -n $ranks sh -c "echo \$OMPI_COMM_WORLD_RANK \$FERRY_HOST" | sort | cut -c3 | xargs
		done
		mpirun -n 4 ./program'
	same $'0 1 2\n0 0 0 1 1 1 2 2\n4 ranks, sum 6' "$out"
	same '' "$err"
}

test_ranks_on_another_host_are_in_the_callers_place() {
	local report='id -u; id -G; pwd -P; umask; ulimit -s; ulimit -n; echo "$odd"'

	mkdir 'a folder, with "quotes"'
	cd a*
	umask 027
	ulimit -S -s 4096 -n 500
	export odd=$'two\nlines = "x"' HOSTNAME
	expect 0 guest --hosts 2 -- mpirun -n 2 bash -c "{ $report; } >\$HOSTNAME"
	same "$(bash -c "$report")" "$(<ferry-host0)"
	same "$(bash -c "$report")" "$(<ferry-host1)"
}

test_ferry_on_runs_a_command_as_given() {
	head -c 3000000 /dev/urandom >data
	mkdir inner
	cat >script <<-'END'
		ferry-on 1 printf '%s|' '' 'a b' '$HOME'; echo
		ferry-on 1 sh -c 'echo to-stderr >&2; exit 7'; echo $?
		ferry-on 1 sh -c 'kill -9 $$'; echo $?
		ferry-on 1 no-such-command; echo $?
		ferry-on 2 true; echo $?
		ferry-on --shell ferry-host1 echo '$FERRY_HOST' '&&' ferry-on 10.77.0.1 hostname
		(cd inner && long=$(seq 20000) ferry-on 1 sh -c 'echo ${PWD##*/} ${#long}')
		ferry-on 1 cat data >copy & ferry-on 0 cat data | cmp - data; wait
		ferry-on 1 yes | head -n1
	END
	expect 0 guest --hosts 2 -- sh script
	same '|a b|$HOME| 7 137 127 125 1 ferry-host0 inner 108893 y' "${out//$'\n'/ }"
	contains to-stderr "$err"
	contains "there is no host '2'" "$err"
	cmp data copy
}

test_ferry_on_passes_signals_and_takes_its_command_along() {
	cat >script <<-'END'
		ferry-on 1 sh -c 'trap "exit 42" TERM; : >one; while :; do sleep 0.1; done' 2>/dev/null &
		until [ -e one ]; do sleep 0.1; done
		kill $!; wait $!; echo $?
		ferry-on 1 flock /tmp/lock sh -c ': >two; sleep 1000' &
		until [ -e two ]; do sleep 0.1; done
		kill -9 $!; ferry-on 1 flock --timeout 30 /tmp/lock echo ended
	END
	expect 0 guest --hosts 2 -- sh script
	same $'42\nended' "$out"
}

test_ferry_on_serves_only_the_caller_and_only_in_a_cluster() {
	expect 125 guest --hosts 2 --root -- sh -c 'cp $(which ferry-on) /dev/shm; cd /
		setpriv --reuid 65534 /dev/shm/ferry-on 1 id'
	contains 'cannot call host 1: Permission denied' "$err"
	expect 125 guest -- "$top/build/guest/ferry-on" 0 true
	contains 'only under ferry-run --hosts' "$err"
}

# The reader has looked at each file before it changes, so a cache would show.
test_hosts_see_each_others_files() {
	local kernel

	cat >script <<-'END'
		look() { ferry-on 1 sh -c 'echo $(cat file 2>/dev/null || echo none)'; }
		look; echo a >file; look; echo b >>file; look
		echo c >new; mv new file; look; rm file; look
	END
	for kernel in 6.1 6.12; do
		expect 0 guest --kernel $kernel --hosts 2 -- sh script
		same 'none a a b c none' "${out//$'\n'/ }"
	done
}

test_a_link_can_be_cut_and_mended_and_carry_soft_roce() {
	cat >script <<-'END'
		# A refusal proves that the host is there.
		reach() {
			ferry-on $1 perl -MIO::Socket::INET -e 'IO::Socket::INET->new(PeerAddr => shift,
				Timeout => shift); print $!{ECONNREFUSED} ? "yes\n" : "no\n"' ferry-host$2:7000 $3
		}
		ip link set eth0 down; reach 1 0 2; reach 1 2 30
		ip link set eth0 up; ferry-on 1 ip link set eth0 down; reach 2 1 2; reach 0 2 30
		ferry-on 1 ip link set eth0 up; reach 1 0 30
		ferry-on 1 sh -ec 'modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0
			cat /sys/class/infiniband/rxe0/ports/1/state'
	END
	expect 0 guest --hosts 3 --root -- sh -e script
	same 'no yes no yes yes 4: ACTIVE' "${out//$'\n'/ }"
}

test_each_gives_the_first_hosts_failure_and_lets_all_finish() {
	expect 5 guest --hosts 3 --each -- sh -c 'case $FERRY_HOST in
		1) until [ -e failed ]; do sleep 0.1; done; sleep 1; echo finished; exit 5 ;;
		2) : >failed; exit 6 ;;
		esac'
	same finished "$out"
}

test_only_the_first_host_has_input() {
	expect 0 guest --hosts 2 --each -- sh -c 'echo $FERRY_HOST:$(cat); echo err$FERRY_HOST >&2' <<<in
	same '0:in 1:' "$(sorted)"
	same 'err0 err1' "$(out=$err sorted)"
}

test_lines_of_different_hosts_stay_whole() {
	expect 0 guest --hosts 3 --each -- perl -e '$| = 1; $host = $ENV{FERRY_HOST};
		for (1..20) { print $host x 40000; select undef, undef, undef, 0.02; print "$host\n" }
		print "end$host"'
	same '20:0 20:1 20:2 1:end0 1:end1 1:end2' \
		"$(sort <<<"$out" | tr -s 012 | uniq -c | awk '{ print $1 ":" $2 }' | xargs)"
	same $((60 * 40002 + 14)) ${#out}
}

test_closed_output_ends_the_writers() {
	expect 141 bash -o pipefail -c '"$@" --hosts 2 --each -- yes | head -n1' - \
		"${ferry_run[@]}" "${guest_options[@]}"
}

test_signal_reaches_every_host() {
	"${ferry_run[@]}" "${guest_options[@]}" --hosts 2 --each -- sh -c \
		'trap "echo >got$FERRY_HOST; exit 42" TERM; echo >ready$FERRY_HOST; sleep 1000 & wait' &
	await ready0
	await ready1
	kill -TERM $!
	expect 42 wait $!
	same 'got0 got1' "$(echo got*)"
}

test_ctrl_c_reaches_every_host() {
	cat >script <<-'END'
		trap 'echo >got$FERRY_HOST; exit 42' INT
		test -t 1 && : >up$FERRY_HOST
		until [ -e up0 -a -e up1 ]; do sleep 0.1; done
		echo ready
		while :; do sleep 0.1; done
	END
	expect 42 in_terminal "exec ${ferry_run[*]@Q} ${guest_options[*]} --hosts 2 --each -- sh script"
	same 'got0 got1' "$(echo got*)"
}

test_timeout_reports_on_every_host_and_ends_all() {
	local each

	for each in '' --each; do
		expect 124 guest --hosts 2 $each --timeout 1 -- sh -c 'trap "" TERM; exec sleep 1000'
		contains 'On host 0:' "$err"
		contains 'On host 1:' "$err"
		contains 'timed out after 1 s' "$err"
	done
}

test_kernel_fault_on_another_host_fails_the_run() {
	expect 125 guest --hosts 2 --root -- ferry-on 1 sh -c 'echo "<4>WARNING: made up" >/dev/kmsg'
	contains 'WARNING: made up' "$err"
	contains "host 1: the guest's kernel reported a fault" "$err"
	expect 125 guest --hosts 2 --root -- ferry-on 1 sh -c 'echo c >/proc/sysrq-trigger'
	contains 'Kernel panic' "$err"
	contains "host 1: the guest's kernel crashed" "$err"
}

# A process that has ended has no descriptors, even if nobody reaps it.
is_running() {
	[[ -e /proc/$1/fd/0 ]]
}

test_killed_runner_leaves_nothing_and_had_no_port() {
	local folder runner pid pids

	folder="$PWD/a b,$(printf %0150d 0)"
	mkdir "$folder"
	TMPDIR=$folder "${ferry_run[@]}" "${guest_options[@]}" --hosts 3 -- \
		sh -c 'echo ready; sleep 1000' >ready &
	runner=$!
	await ready
	mapfile -t pids < <(pgrep -P $runner qemu)
	same 3 ${#pids[@]}
	for pid in $runner "${pids[@]}"; do
		is_running "$pid"
		find "/proc/$pid/fd" -lname 'socket:*' -printf '%l\n' | tr -dc '0-9\n'
	done | sort -u >sockets
	test -s sockets
	same '' "$(awk '{ print $7 }' /proc/net/unix | sort -u | comm -13 - sockets)"

	kill -KILL $runner
	expect 137 wait $runner
	for pid in "${pids[@]}"; do
		for _ in {1..100}; do
			! is_running "$pid" || sleep 0.1
		done
		! is_running "$pid" || fail "a guest outlived the runner"
	done
	same '' "$(ls -A "$folder")"
}

run_tests "$@"
