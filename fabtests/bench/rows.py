# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What is measured, where, against whom, and what is aimed at."""

from dataclasses import dataclass

import measure
import mpi
import nics
from lab import Lab
from measure import MPTCP, ONE_NIC, OPENSSL, OWN, RXD, SEALED, SHM, TCP, UCX, UET
from measure import TRIMMABLE, Experiment, one_host, pair
from nics import NIC_MBIT


@dataclass(frozen=True)
class Target:
    """One line of the table."""

    label: str
    figure: str  # with a final *: whichever such figure is lowest
    peer: str | None = None
    least: float | None = None
    most: float | None = None
    ratio: bool = True  # false: the bound is on the figure, and the peer only shown
    every_round: bool = False  # judge the worst round, not the median
    headline: str = ""  # its name in the README, if it is shown there


@dataclass(frozen=True)
class Row:
    name: str
    lab: Lab
    experiment: Experiment
    targets: list[Target]
    subject: str = UET

    @property
    def contenders(self) -> list[str]:
        peers = [target.peer for target in self.targets if target.peer]
        return list(dict.fromkeys([self.subject, *peers]))


WIRE = Lab("pair")
JUMBO = Lab("pair -m 9000 -s")
ECMP = Lab("ecmp -m 4200")
TRIMMING = Lab("incast -k 16 -m 4200 -q 16384 -t")
INCAST = Lab("incast -m 4200")
LOSSY = "pair -m 4200 -c bbr"

LATENCY = pair("-t latency", "-t tag_lat -s 8 -n 80000")
BULK = pair("-t bandwidth -s 1M", "-t tag_bw -s 1048576 -n 3000 -w 100")
LOSSY_BULK = pair("-t bandwidth -s 1M -w 16 -T 2s")

LATENCY_US = ("8-byte latency, µs", "mean_us")
RATE = ("8-byte messages/s", "messages_per_s")
BANDWIDTH_64K = ("64 KiB bandwidth, MB/s", "mb_per_s")
BANDWIDTH_1M = ("1 MiB bandwidth, MB/s", "mb_per_s")
GOODPUT = ("7-to-1 goodput, % of the link", "goodput_percent")
ROUND_TIME = ("round of 7 × 256 KiB over its ideal time", "over_ideal")
STREAM = ("one stream, MB/s", "mb_per_s")
NIC_SHARE = ("goodput, % of all NICs' rate", "goodput_percent")
PAUSE = ("longest pause, ms", "longest_gap_ms")
RETURN = ("back in use after healing, s", "return_s")


# fmt: off
def wide_incast(senders: int) -> Row:
    lab = Lab(f"incast -k {senders} -m 4200")
    return Row(f"incast-{senders}", lab, measure.incast_streams(senders), [
        Target(f"{senders}-to-1 goodput, % of the link", "goodput_percent", TCP,
               least=90, ratio=False),
        Target("Jain index", "jain", TCP, least=0.95, ratio=False),
        Target("packets dropped, %", "dropped_percent", TCP, most=2, ratio=False)])


def nic_stream(name: str, rates_mbit: list[int], *targets: Target) -> Row:
    return Row(name, nics.hosts(rates_mbit), nics.stream(rates_mbit), [
        *targets, Target(*STREAM, TCP), Target(*STREAM, MPTCP)])


def nic_outage(name: str, fault: str) -> Row:
    return Row(name, nics.hosts([NIC_MBIT] * 2), nics.outage(fault), [
        Target(*PAUSE, MPTCP, most=50, ratio=False, every_round=True),
        Target(*PAUSE, TCP, ratio=False),
        Target(*RETURN, MPTCP, most=2, ratio=False, every_round=True),
        Target(*RETURN, TCP, ratio=False)])


ROWS = [
    Row("latency", WIRE, LATENCY, [
        Target(*LATENCY_US, TCP, most=0.95, headline="8-byte latency, µs"),
        Target(*LATENCY_US, UCX)]),
    Row("message-rate", Lab("pair -s"), pair("-t rate", "-t tag_bw -s 8 -n 150000"), [
        Target(*RATE, TCP, least=5, headline="8-byte messages a second"),
        Target(*RATE, UCX)]),
    Row("bandwidth-64k", JUMBO,
        pair("-t bandwidth -s 64k", "-t tag_bw -s 65536 -n 30000 -w 1000"), [
        Target(*BANDWIDTH_64K, TCP, least=1.3),
        Target(*BANDWIDTH_64K, UCX)]),
    Row("bandwidth-1m", JUMBO, BULK, [
        Target(*BANDWIDTH_1M, TCP, least=1.0,
               headline="1 MiB messages on one fast link, MB/s"),
        Target(*BANDWIDTH_1M, UCX)]),
    Row("rma-write", JUMBO, pair("-t write"), [
        Target("1 MiB RMA write, MB/s", "mb_per_s", TCP, least=1.1)]),
    Row("rma-read", JUMBO, pair("-t read"), [
        Target("1 MiB RMA read, MB/s", "mb_per_s", TCP, least=1.1)]),
    Row("bandwidth-offload-1500", Lab("pair -s"), BULK, [
        Target(*BANDWIDTH_1M, TCP, least=1.0)]),
    Row("bandwidth-mtu-1500", WIRE,
        pair("-t bandwidth -s 1M", "-t tag_bw -s 1048576 -n 800 -w 50"), [
        Target(*BANDWIDTH_1M, TCP, least=0.8),
        Target(*BANDWIDTH_1M, RXD, least=3),
        Target(*BANDWIDTH_1M, UCX)]),
    Row("bandwidth-loss-1", Lab(LOSSY, 1), LOSSY_BULK, [
        Target(*BANDWIDTH_1M, TCP, least=1.1)]),
    Row("bandwidth-loss-5", Lab(LOSSY, 5), LOSSY_BULK, [
        Target(*BANDWIDTH_1M, TCP, least=2, headline="Under 5 % loss, MB/s")]),
    Row("latency-loss-1", Lab(LOSSY, 1), LATENCY, [
        Target("8-byte p99 latency, µs", "p99_us", RXD, most=0.5)]),
    Row("four-paths", ECMP, pair("-t bandwidth -s 1M -w 8 -T 2s --warmup 300ms"), [
        Target(*STREAM, TCP, least=3.7, headline="One stream over four routes, MB/s")]),
    # The next two ratios mean little unless one NIC is full.
    nic_stream("nics-1", [NIC_MBIT], Target(*NIC_SHARE, least=90, ratio=False)),
    nic_stream("nics-2", [NIC_MBIT] * 2, Target(*STREAM, ONE_NIC, least=1.85)),
    nic_stream("nics-4", [NIC_MBIT] * 4, Target(*STREAM, ONE_NIC, least=3.6,
               headline="One stream over four NICs, MB/s")),
    # Every veth reports the same speed, so the slower one need not be listed.
    nic_stream("nics-unequal", [NIC_MBIT, 100],
               Target(*NIC_SHARE, MPTCP, least=90, ratio=False)),
    nic_outage("nic-down", "unplug"),
    nic_outage("nic-silent", "blackhole"),
    Row("latency-beside-bulk", JUMBO, pair("-t loaded -w 8 -T 2s"), [
        Target("8-byte p99 latency, µs", "p99_us", TCP, most=0.5),
        Target("the bulk stream, MB/s", "bulk_mb_per_s", TCP)]),
    Row("mpi-collectives", Lab("ecmp -k 4 -m 4200", 0.1), mpi.collectives, [
        Target("all-reduce and all-to-all, 4 ranks, s", "seconds", TCP, most=0.6)]),
    Row("mpi-lammps", Lab("pair -s"), mpi.lammps, [
        Target("LAMMPS, 4 ranks on 2 hosts, s", "seconds", OWN, most=1.0),
        Target("its final energy", "energy", OWN, least=1, most=1, every_round=True)]),
    Row("incast-streams", INCAST, measure.incast_streams(measure.INCAST_SENDERS), [
        Target(*GOODPUT, TCP, least=90, ratio=False),
        Target(*GOODPUT, RXD),
        Target("Jain index", "jain", TCP, least=0.97, ratio=False),
        Target("packets dropped, %", "dropped_percent", TCP, most=2, ratio=False)]),
    wide_incast(16),
    wide_incast(32),
    Row("incast-rounds", INCAST, measure.incast_rounds, [
        Target(*ROUND_TIME, TCP, most=1.3, ratio=False),
        Target(*ROUND_TIME, RXD)]),
    Row("trimming-short", TRIMMING, measure.shallow_incast(16, "8k"), [
        Target("round of 16 × 8 KiB into a queue of 16 KiB, ms", "round_ms", UET,
               most=1.0)], TRIMMABLE),
    Row("trimming-long", TRIMMING, measure.shallow_incast(16, "64k"), [
        Target("round of 16 × 64 KiB into a queue of 16 KiB, ms", "round_ms", UET,
               most=1.0)], TRIMMABLE),
    Row("black-hole", ECMP, measure.black_hole, [
        Target(*PAUSE, TCP, most=100, ratio=False, every_round=True,
               headline="Pause when a route goes dead, ms"),
        Target("goodput afterwards, % of three paths", "survivors_percent", TCP,
               least=80, ratio=False, every_round=True)]),
    Row("beside-tcp", Lab("incast -k 2 -m 4200"), measure.beside_tcp, [
        Target("own share of the bottleneck, %", "own_percent", least=20, ratio=False),
        Target("the TCP stream's share, %", "tcp_percent", least=20, ratio=False)]),
    Row("tss-bandwidth", JUMBO, BULK, [
        Target("sealed 1 MiB bandwidth, MB/s", "mb_per_s", OPENSSL, least=0.6)],
        SEALED),
    Row("tss-latency", JUMBO, LATENCY, [
        Target("sealed 8-byte latency, µs", "mean_us", UET, most=1.25)],
        SEALED),
    Row("cpu-time", JUMBO, pair("-t bandwidth -s 1M", idle="sleep"), [
        Target("CPU s/GB at both ends, sleeping when idle", "cpu_s_per_gb", TCP,
               most=1.1, headline="CPU seconds for a gigabyte")]),
    Row("first-message", WIRE, pair("-t latency -n 1"), [
        Target("first round trip to a new peer, µs", "first_reply_us", TCP),
        Target("first round trip to a new peer, µs", "first_reply_us", RXD)]),
    Row("host-latency", WIRE, one_host("-t latency"), [
        Target(*LATENCY_US, SHM, most=1.25, headline="8-byte latency within a host, µs")]),
    Row("host-rate", WIRE, one_host("-t batches"), [
        Target(*RATE, SHM, least=1.0)]),
    Row("host-bandwidth", WIRE, one_host("-t bandwidth -s 1M"), [
        Target(*BANDWIDTH_1M, SHM, least=1.0)]),
    Row("host-mpi", WIRE, mpi.one_host, [
        Target("8-byte latency in Open MPI, µs", "latency", OWN, most=2.5),
        Target("1 MiB bandwidth in Open MPI, MB/s", "bandwidth", OWN, least=0.9)]),
    Row("size-sweep", JUMBO, measure.size_sweep, [
        Target("bandwidth over that of half the size, 1 B to 64 MiB, worst", "step *",
               TCP, least=0.9, ratio=False)]),
]
# fmt: on
