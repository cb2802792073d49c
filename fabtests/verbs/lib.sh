# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# What the scripts that run in the Soft-RoCE guest share.

verbs_lab=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../lab")
# shellcheck source=fabtests/lab/lib.sh
. "$verbs_lab/lib.sh"

UET_BUILDDIR=$(realpath "${UET_BUILDDIR:?name the build directory}")
export UET_BUILDDIR FI_PROVIDER_PATH=$UET_BUILDDIR/.libs
uet_perf=$UET_BUILDDIR/util/perf/uet_perf

# guest_enter SECONDS SCRIPT [ARG...]: start the calling script again in the
# guest, which has $guest_cpus CPUs if that is set, and return there.
guest_enter() {
	if [[ ${UET_GUEST_INSIDE:-} ]]; then
		unset FI_UET_IFACE
		export FI_UET_BACKEND=verbs FI_UET_SHM=0 TMPDIR=/run/tmp
		mkdir "$TMPDIR"
		return
	fi
	[[ -z ${UET_PRELOAD:-} ]] || lab_skip "sanitizers are too slow on an emulated CPU"
	[[ $(uname -m) == x86_64 ]] || lab_skip "the guest runs the host's programs as x86-64"
	lab_need qemu-system-x86_64 busybox modprobe xz apt-get ip rdma nft tc ibv_devices
	! ldd "$(command -v busybox)" &>/dev/null || lab_skip "the guest needs busybox-static"
	[[ -d ${RDMA_VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma-vm}/${RDMA_VM_KERNEL:-default} ]] ||
		apt-cache show "${RDMA_VM_KERNEL:-linux-image-amd64}" &>/dev/null ||
		lab_skip "apt offers no Debian kernel for the guest; see RDMA_VM_KERNEL"
	UET_GUEST_INSIDE=1 exec "$verbs_lab/rdma-vm" ${guest_cpus:+-c "$guest_cpus"} -t "$1" bash "${@:2}"
}

# guest_netem [ARG...]: the same faults both ways; no argument for none.
guest_netem() {
	local port
	for port in port0 port1; do
		tc -n switch qdisc del dev $port root 2>/dev/null || true
		(($# == 0)) || tc -n switch qdisc add dev $port root netem limit 10000 "$@"
	done
}

# guest_perf SERVER_DOMAIN CLIENT_DOMAIN CLIENT_ARG...
guest_perf() {
	local both=(--idle yield --timeout 60s)
	"$uet_perf" "${both[@]}" -b 127.0.0.1 -d "$1" >/dev/null &
	"$uet_perf" "${both[@]}" -d "$2" "${@:3}" 127.0.0.1 && wait $!
}
