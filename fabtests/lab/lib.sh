# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# A private loopback network for test scripts, with packet counts and loss.
#
#   . "$top_srcdir/fabtests/lab/lib.sh"
#   lab_enter "$0" "$@"
#   lab_loss 5
#   ...
#   (($(lab_packets first_port) > 0)) || lab_fail "nothing went to UDP 4793"

PATH=$PATH:/usr/sbin:/sbin
lab_ports=4793-5304

lab_skip() { echo "SKIP: $*"; exit 77; }
lab_fail() { echo "FAIL: $*" >&2; exit 1; }

# lab_need PROGRAM...: skip the test unless all are installed.
lab_need() {
	local program
	for program; do
		command -v "$program" >/dev/null || lab_skip "$program is not installed"
	done
}

# lab_enter SCRIPT [ARG...]: start the calling script again as root of new
# network, mount and PID namespaces, and return there. Whatever the script
# leaves running or in $TMPDIR ends with it, and netlab works inside.
lab_enter() {
	if [[ ${UET_LAB_INSIDE:-} == 1 && $$ == 1 ]]; then
		lab_furnish
		return
	fi
	lab_need unshare ip nft ethtool
	local refusal
	local enter=(unshare --net --mount --pid --fork --kill-child --mount-proc)
	"${enter[@]}" true 2>/dev/null || enter+=(--user --map-root-user)
	refusal=$("${enter[@]}" sh -c 'mount -t tmpfs lab /run && nft add table inet lab' 2>&1) ||
		lab_skip "no private network namespace with nftables: $refusal"
	UET_LAB_INSIDE=1 exec "${enter[@]}" bash "$@"
}

lab_furnish() {
	# Process 1 gets only the signals that it handles.
	trap 'exit 130' INT
	trap 'exit 143' TERM
	mount -t tmpfs lab /run
	mount -t tmpfs lab /dev/shm
	# Containers may refuse this; /sys/class/net then lists the outer devices.
	mount -t sysfs lab /sys 2>/dev/null || true
	export TMPDIR=/run/tmp
	mkdir "$TMPDIR"
	ip link set lo up
	nft -f - <<-RULES
		table inet lab {
			counter first_port {}
			counter all_ports {}
			counter dropped {}
			chain count {
				type filter hook prerouting priority -460
				udp dport ${lab_ports%-*} counter name first_port
				udp dport $lab_ports counter name all_ports
			}
			chain loss {
				type filter hook prerouting priority -450
			}
		}
	RULES
}

# lab_mtu BYTES
lab_mtu() { ip link set lo mtu "$1"; }

# lab_loss PERCENT: drop that share of all UDP packets, as a service may be on
# any port. They are dropped on arrival, so that the sender is told nothing.
# PERCENT is a whole number; 0 is off.
lab_loss() {
	nft flush chain inet lab loss
	# A segmentation super-packet would cross lo, and be dropped, as one.
	ethtool -K lo tx-udp-segmentation "$( (($1)) && echo off || echo on)" >/dev/null
	(($1)) || return 0
	nft add rule inet lab loss meta l4proto udp \
		numgen random mod 100 '<=' $(($1 - 1)) counter name dropped drop
}

# lab_packets first_port|all_ports|dropped: packets to UDP 4793, to the whole
# range, or dropped, since lab_reset. Without loss a super-packet counts once.
lab_packets() {
	nft list counter inet lab "$1" | awk '$1 == "packets" { print $2 }'
}

lab_reset() { nft reset counters table inet lab >/dev/null; }
