# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# What the scripts that run api_test share. By hand, start them in the build
# directory or set UET_BUILDDIR.

api_lab=$(cd "$(dirname "${BASH_SOURCE[0]}")/../lab" && pwd)
# shellcheck source=fabtests/lab/lib.sh
. "$api_lab/lib.sh"

export UET_BUILDDIR=${UET_BUILDDIR:-$PWD}
export FI_PROVIDER_PATH=${FI_PROVIDER_PATH:-$UET_BUILDDIR/.libs}

# The NICs of harness/site.h must be slower than a CPU under a sanitizer.
[[ -z ${UET_PRELOAD:-} ]] || export UET_TEST_RATE=100mbit

api_test() { "$UET_BUILDDIR/fabtests/api/api_test" "$@"; }

# After lab_enter: the two hosts of harness/job.h.
api_hosts() { NETLAB_PREFIX=netlab "$api_lab/netlab" pair; }

# After lab_enter: a network with Ethernet's MTU that drops that percentage.
api_lossy() {
	export FI_UET_SHM=0
	lab_mtu 1500
	lab_loss "$1"
}

api_check_losses() {
	echo "$(lab_packets dropped) of $(lab_packets all_ports) packets were dropped"
	(($(lab_packets dropped) > 0)) || lab_fail "no packet was dropped"
}

# After lab_enter: api_test as an ordinary user of an untuned host runs it.
api_test_stock() {
	local user=(--reuid 65534 --regid 65534 --clear-groups)
	lab_need setpriv
	# A user namespace has only its root; that one then loses its powers.
	setpriv "${user[@]}" true 2>/dev/null || user=()
	cp "$UET_BUILDDIR/fabtests/api/api_test" "$UET_BUILDDIR/.libs/libuet-fi.so" "$TMPDIR"
	chmod -R a+rX "$TMPDIR"
	(
		ulimit -n 1024
		FI_PROVIDER_PATH=$TMPDIR FI_UET_RCVBUF=212992 \
			setpriv "${user[@]}" --bounding-set -all --inh-caps -all "$TMPDIR/api_test" "$@"
	)
}
