# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# What the MPI tests share. `make check` sets up their environment; by hand:
#
#   UET_BUILDDIR=build fabtests/mpi/openmpi.test
#
# UET_TEST_PROVIDER  another provider, to tell its faults from the test's (uet)
# UET_TEST_ONLY      run only the jobs whose names match this expression
# UET_TEST_SUITES    the suites of mpi_check that a job runs (all but threads)
# UET_TEST_TIMEOUT   seconds that one job may take (120)
# UET_CACHE          where conda-forge's MPIs are kept (~/.cache/uet)

mpi_srcdir=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=fabtests/lab/lib.sh
. "$mpi_srcdir/../lab/lib.sh"
# shellcheck source=fabtests/lab/conda.sh
. "$mpi_srcdir/../lab/conda.sh"

UET_BUILDDIR=$(realpath "${UET_BUILDDIR:?name the build directory}")
export UET_BUILDDIR FI_PROVIDER_PATH=$UET_BUILDDIR/.libs
export FI_PROVIDER=${UET_TEST_PROVIDER:-uet} FI_UET_IFACE=lo
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# The MPI libraries leak; the provider's own tests look for its leaks.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0

mpi_check=$UET_BUILDDIR/fabtests/mpi/mpi_check
uet_info=$UET_BUILDDIR/util/info/uet_info
mpi_jobs=0
mpi_failed=()
read -ra suites <<<"${UET_TEST_SUITES:-sizes matching truncation collectives one-sided}"
# What starts a program that was built without the sanitizers.
# shellcheck disable=SC2034
foreign=(env "LD_PRELOAD=${UET_PRELOAD:-}")

# need_conda NAME...
need_conda() {
	local name
	[[ -z ${UET_PRELOAD:-} ]] || lab_skip "sanitizer builds use the system's MPI only"
	for name; do lab_conda "$name"; done
}

need_openmpi() {
	lab_need mpirun ompi_info
	[[ $(ompi_info) == *'mtl: ofi'* ]] || lab_skip "Open MPI was built without libfabric"
}

# compile_check FLAG...: build mpi_check for another MPI.
compile_check() {
	mpi_check=$TMPDIR/mpi_check
	cc -O1 -pthread -o "$mpi_check" \
		"$mpi_srcdir"/{check,collectives,job,matching,one_sided,sizes,threads}.c "$@"
}

# openmpi_command tagged|rma|btl RANKS: set `launch` for the mpirun in PATH, to
# one of the lines that the manual gives.
openmpi_command() {
	local provider=$FI_PROVIDER
	eval "$("$uet_info" --env)"
	FI_PROVIDER=$provider
	launch=(mpirun -n "$2" --oversubscribe --bind-to none --mca mpi_yield_when_idle 1)
	if [[ $FI_PROVIDER != uet ]]; then # tcp and others are excluded by name
		launch+=(--mca mtl_ofi_provider_include "$FI_PROVIDER")
	fi
	case $1 in
	tagged) launch+=(--mca btl self) ;;
	rma) launch+=(--mca osc 'sm,rdma') ;;
	btl) launch+=(--mca pml ob1 --mca btl_ofi_mode 2 --mca osc 'sm,rdma') ;;
	*) lab_fail "Open MPI has no path named $1" ;;
	esac
}

# intel_environment: what the conda package's activation script would set.
intel_environment() {
	export I_MPI_ROOT=$UET_CACHE/impi I_MPI_FABRICS=ofi I_MPI_PIN=0
	export I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1
	export PATH=$I_MPI_ROOT/bin:$PATH LD_LIBRARY_PATH=$I_MPI_ROOT/lib
	[[ $FI_PROVIDER == uet ]] || FI_PROVIDER_PATH=$I_MPI_ROOT/lib
}

# counter_total COUNTER LOG: its sum over the ranks of a job with FI_UET_STATS=1.
counter_total() {
	awk -v RS='[ \n]' -F= -v name="$1" '$1 == name { sum += $2 } END { printf "%.0f\n", sum }' "$2"
}

# An MPI that falls back to another transport passes every check on the data.
prove_traffic() {
	[[ $FI_PROVIDER == uet ]] || return 0
	echo "$(lab_packets all_ports) packets, $(lab_packets first_port) to UDP 4793," \
		"$(lab_packets dropped) dropped"
	if [[ $1 == shm ]]; then
		(($(counter_total shm_rx_packets "$2") >= 100)) || { echo "the job bypassed shared memory"; return 1; }
		(($(lab_packets all_ports) < 100)) || { echo "the job took the network too"; return 1; }
		return
	fi
	(($(lab_packets first_port) >= 100)) || { echo "the job bypassed UDP 4793"; return 1; }
	(($1 == 0 || $(lab_packets dropped) > 0)) || { echo "no packet was dropped"; return 1; }
}

# job NAME WAY COMMAND...: run it; `finish` reports the failures. WAY is shm for
# shared memory, or else the percentage of packets that the network loses.
job() {
	local name=$1 way=$2 start=$SECONDS status=0 log=$TMPDIR/errors
	[[ $name =~ ${UET_TEST_ONLY:-.} ]] || return 0
	mpi_jobs=$((mpi_jobs + 1))
	echo "== $name: ${*:3}"
	if [[ $way == shm ]]; then
		local -x FI_UET_STATS=1
		lab_loss 0
	else
		local -x FI_UET_SHM=0
		lab_loss "$way"
	fi
	lab_reset
	timeout -k 5 "${UET_TEST_TIMEOUT:-120}" "${@:3}" </dev/null 2>"$log" || status=$?
	sed '/^uet-stats/d' "$log" >&2
	if ((status == 0)) && prove_traffic "$way" "$log"; then
		echo "== $name passed in $((SECONDS - start)) s"
		return
	fi
	mpi_failed+=("$name")
	echo "== $name FAILED with status $status after $((SECONDS - start)) s"
	# Ranks that hang may live on, holding their ports and the cores.
	((status != 124 && status != 137)) || finish
}

# check_job NAME WAY MAX_KIB [SUITE...]: mpi_check under `launch`, with the usual
# suites and these.
check_job() {
	local way=loss-$2
	[[ $2 != shm ]] || way=shm
	job "$1-$way" "$2" "${launch[@]}" "$mpi_check" --max-kib "$3" "${suites[@]}" "${@:4}"
}

# openmpi_job PATH RANKS WAY MAX_KIB [SUITE...]
openmpi_job() {
	local all=("${suites[@]}") suites=() suite
	for suite in "${all[@]}"; do
		if [[ $1 == btl && $suite == truncation ]]; then
			echo "skipping truncation: ob1 does it itself, and overruns the buffer over shared memory too"
		else
			suites+=("$suite")
		fi
	done
	openmpi_command "$1" "$2"
	check_job "$1-$2-ranks" "${@:3}"
}

finish() {
	((mpi_jobs)) || lab_skip "no job matches UET_TEST_ONLY"
	((${#mpi_failed[@]} == 0)) || lab_fail "${mpi_failed[*]}"
}
