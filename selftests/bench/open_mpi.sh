# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Open MPI as the peer of messages, collectives and one-sided writes, and how it is tuned.

# QEMU runs the sums for AVX2 at a third of the speed of those for the older extensions.
tuned_mpirun() {
	! is_emulated || set -- --mca op_avx_support 0x1f "$@"
	mpirun --allow-run-as-root --oversubscribe --bind-to none "$@" </dev/null
}

# launch RANKS ARGUMENT...: ranks yield only when they outnumber CPUs. Programs pin themselves.
launch() {
	tuned_mpirun -n "$1" --mca plm_rsh_agent false --mca mpi_yield_when_idle $(($1 > $(nproc))) \
		"${@:2}"
}

# By default a message of 4 KiB already waits for its receive, which halves its speed. "sm" is the
# fastest of Open MPI's own one-sided components.
over_own_transport() {
	launch "$1" --mca pml ob1 --mca btl self,vader --mca btl_vader_eager_limit 32768 \
		--mca osc sm "${@:2}"
}

# Open MPI declines UCX on a machine with no network card for it, unless "any" will do. UCX must
# leave signals to Ferry. A rank that waits in UCX can yield only between its rounds of polling.
over_ucx() {
	launch "$1" --mca pml ucx --mca btl self --mca osc ucx \
		--mca opal_common_ucx_tls any --mca opal_common_ucx_devices any \
		--mca opal_common_ucx_progress_iterations $(($1 > $(nproc) ? 1 : 100)) \
		-x UCX_TLS=self,sm -x UCX_ERROR_SIGNALS= -x UCX_DEBUG_SIGNO=0 "${@:2}"
}

# mpi RANKS PROGRAM [ARGUMENT...]: a process has one transport, so the program runs once with each.
# Of the second run, only the rows whose peer has "MPI" in its name are new.
mpi() {
	over_own_transport "$@" || return
	over_ucx "$@" | awk -F '\t' -v OFS='\t' '$1 != "row" || $5 ~ /MPI/ && ($5 = $5 " over UCX")'
	return "${PIPESTATUS[0]}"
}

# across_hosts RANKS PROGRAM: ferry-run places the ranks. Rabenseifner's all-reduce, number 6, is the
# fastest, as it sends the least between the hosts. A program that links UCX must keep its signals.
across_hosts() {
	tuned_mpirun -n "$1" --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,vader,tcp \
		--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 6 \
		-x UCX_ERROR_SIGNALS= -x UCX_DEBUG_SIGNO=0 "${@:2}"
}

export -f tuned_mpirun launch over_own_transport over_ucx mpi across_hosts
