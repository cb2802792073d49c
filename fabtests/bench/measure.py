# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Experiments: each runs one contender once, in a lab that is already up."""

import json
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lab
from lab import Process, RunFailed

RECEIVER_CORE = "0"
SENDER_CORE = "1"
PERF_PORT = 47930
LINK_MB_PER_S = 250 / 8  # netlab's rate limit
PATHS = 4
INCAST_SENDERS = 7
MIB = 1 << 20
MPTCP_PRELOAD = "fabtests/bench/.libs/mptcp.so"

# The contenders. Any other name is a libfabric provider.
UET = "uet"
SEALED = "uet+TSS"
ONE_NIC = "uet on one NIC"
TRIMMABLE = "uet, trimmed"  # with the DSCP that netlab's switch trims
TCP = "tcp"
MPTCP = "MPTCP"  # the tcp provider, with its sockets changed by mptcp.c
RXD = "udp;ofi_rxd"
SHM = "shm"
OWN = "Open MPI's own"  # its shared memory and TCP, without libfabric
UCX = "UCX"
OPENSSL = "openssl"

Figures = dict[str, float]
Result = dict[str, Any]  # one of uet_perf's JSON objects


@dataclass(frozen=True)
class Setup:
    build: Path
    libfabric: Path | None
    subject: str  # the provider that runs in uet's place

    def program(self, path: str) -> str:
        if not (self.build / path).is_file():
            raise RunFailed(f"{self.build / path} is not built")
        return str(self.build / path)

    def environment(self) -> dict[str, str]:
        env = {"FI_PROVIDER_PATH": str(self.build / ".libs")}
        if self.libfabric:
            folders = [str(self.libfabric), os.environ.get("LD_LIBRARY_PATH", "")]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return env


@dataclass(frozen=True)
class Turn:
    setup: Setup
    contender: str
    round: int

    @property
    def provider(self) -> str:
        if self.contender in (UET, SEALED, ONE_NIC, TRIMMABLE):
            return self.setup.subject
        return TCP if self.contender == MPTCP else self.contender

    def environment(self) -> dict[str, str]:
        env = self.setup.environment() | {"FI_PROVIDER": self.provider}
        if self.contender == ONE_NIC:
            env["FI_UET_RAILS"] = "1"
        if self.contender == TRIMMABLE:
            env |= {"FI_UET_DSCP": "8", "FI_UET_TRIMMED_LASTHOP_DSCP": "9"}
        if self.contender == SEALED:
            key = Path(tempfile.gettempdir()) / "uet.key"
            if not key.exists():
                keygen = self.setup.program("util/keygen/uet_keygen")
                with Process([keygen, str(key)], {}) as process:
                    process.output()
            env["FI_UET_TSS_KEY_FILE"] = str(key)
        return env


Experiment = Callable[[Turn], Figures]


def is_installed(contender: str) -> bool:
    if contender == MPTCP:
        return Path("/proc/sys/net/mptcp").is_dir()
    program = {UCX: "ucx_perftest", OPENSSL: "openssl"}.get(contender)
    return program is None or shutil.which(program) is not None


def numbers(result: Result) -> Figures:
    return {key: value for key, value in result.items() if isinstance(value, float)}


@contextmanager
def perf_job(
    turn: Turn,
    options: str,
    senders: Sequence[int] = (1,),
    idle: str = "spin",
    port: int = PERF_PORT,
) -> Iterator[Callable[[], list[Result]]]:
    """Start uet_perf towards host 0, and yield what waits for its results."""
    perf = [turn.setup.program("util/perf/uet_perf"), "-j", "--wait", "10s"]
    perf += ["-P", str(port), "--idle", idle]
    if turn.contender == MPTCP:
        perf = ["env", f"LD_PRELOAD={turn.setup.program(MPTCP_PRELOAD)}", *perf]
    env = turn.environment()
    server_address = lab.address(0)
    server = [*perf, "-b", server_address, "-N", str(len(senders))]
    client = [*perf, "-p", turn.provider, *options.split(), server_address]
    with ExitStack() as stack:
        processes = [stack.enter_context(lab.start(0, RECEIVER_CORE, server, env))]
        for host in senders:
            sender = lab.start(host, SENDER_CORE, client, env)
            processes.append(stack.enter_context(sender))

        def results() -> list[Result]:
            outputs = [process.output() for process in reversed(processes)]
            return list(json.loads(outputs[0]))

        yield results


def ucx(options: str) -> Figures:
    env = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "eth0"}
    client = ["ucx_perftest", lab.address(0), "-f", "-v", *options.split()]
    with lab.start(0, RECEIVER_CORE, ["ucx_perftest"], env) as server:
        # Its client tries only once.
        while not lab.netlab("exec", "0", "ss", "-Hltn"):
            if server.child.poll() is not None or time.monotonic() > server.deadline:
                raise RunFailed("ucx_perftest did not listen")
        with lab.start(1, SENDER_CORE, client, env) as process:
            lines = process.output().strip().splitlines()
    if len(lines) < 2 or "overall_bw" not in lines[-2]:
        raise RunFailed("ucx_perftest printed no table")
    final = dict(zip(lines[-2].split(","), map(float, lines[-1].split(","))))
    return {
        "mean_us": final["overall_lat"],
        "mb_per_s": final["overall_bw"] * MIB / 1e6,
        "messages_per_s": final["overall_mr"],
    }


def openssl() -> Figures:
    command = "openssl speed -mr -elapsed -seconds 1 -evp aes-256-gcm -bytes 8192"
    quietly = ["sh", "-c", f"{command} 2>&1"]
    with lab.start(1, SENDER_CORE, quietly, {}) as process:
        for line in process.output().splitlines():
            if line.startswith("+F:"):
                return {"mb_per_s": float(line.split(":")[-1]) / 1e6}
    raise RunFailed("openssl printed no speed")


def pair(options: str, ucx_options: str = "", idle: str = "spin") -> Experiment:
    def run(turn: Turn) -> Figures:
        if turn.contender == UCX:
            return ucx(ucx_options)
        if turn.contender == OPENSSL:
            return openssl()
        with perf_job(turn, options, idle=idle) as results:
            return numbers(results()[0])

    return run


def one_host(options: str) -> Experiment:
    def run(turn: Turn) -> Figures:
        with perf_job(turn, options, senders=(0,)) as results:
            return numbers(results()[0])

    return run


def size_sweep(turn: Turn) -> Figures:
    options = "-t bandwidth -s 1:64M -T 80ms --warmup 20ms -c off"
    with perf_job(turn, options) as results:
        curve = {result["bytes"]: result["mb_per_s"] for result in results()}
    figures = {f"mb_per_s {size}": rate for size, rate in curve.items()}
    for size in list(curve)[1:]:
        figures[f"step to {size} bytes"] = curve[size] / curve[size // 2]
    return figures


def incast(turn: Turn, senders: int, options: str) -> Figures:
    before = lab.queues("r0")["h0"]
    with perf_job(turn, options, range(1, senders + 1), "yield") as results:
        figures = numbers(results()[0])
    after = lab.queues("r0")["h0"]
    dropped = after.dropped - before.dropped
    figures["dropped_percent"] = 100 * dropped / (dropped + after.sent - before.sent)
    return figures


def incast_streams(senders: int) -> Experiment:
    def run(turn: Turn) -> Figures:
        options = "-t bandwidth -s 64k -w 4 -T 2s --warmup 300ms"
        figures = incast(turn, senders, options)
        return figures | {"goodput_percent": 100 * figures["mb_per_s"] / LINK_MB_PER_S}

    return run


def incast_rounds(turn: Turn) -> Figures:
    figures = incast(turn, INCAST_SENDERS, "-t rounds -s 256k -T 1500ms --warmup 1ms")
    ideal_us = INCAST_SENDERS * (256 << 10) / LINK_MB_PER_S
    return figures | {"over_ideal": figures["mean_us"] / ideal_us}


def shallow_incast(senders: int, size: str) -> Experiment:
    def run(turn: Turn) -> Figures:
        options = f"-t rounds -s {size} -n 20"
        with perf_job(turn, options, range(1, senders + 1), "sleep") as results:
            return {"round_ms": results()[0]["mean_us"] / 1000}

    return run


def busy_paths() -> list[int]:
    """Wait for a stream to start, and tell which paths carry it."""
    deadline = time.monotonic() + 10
    before = lab.queues("r1")
    while time.monotonic() < deadline:
        time.sleep(0.1)
        now = lab.queues("r1")
        sent = [now[f"p{i}"].sent - before[f"p{i}"].sent for i in range(PATHS)]
        if sum(sent) > 500:
            return [i for i in range(PATHS) if sent[i] > sum(sent) / 50]
    raise RunFailed("the stream did not start")


def black_hole(turn: Turn) -> Figures:
    """Each round kills another of the paths in use, until the run is over."""
    options = "-t bandwidth -s 64k -w 16 -T 3s -i 250ms"
    with perf_job(turn, options) as results:
        paths = busy_paths()
        lab.netlab("blackhole", str(paths[turn.round % len(paths)]))
        time.sleep(3.1)
        # The set-up connection may have been on that path too.
        lab.netlab("heal")
        result = results()[0]
    afterwards = statistics.mean(result["series_mb_per_s"][-6:])
    share = afterwards / ((PATHS - 1) * LINK_MB_PER_S)
    return numbers(result) | {"survivors_percent": 100 * share}


def beside_tcp(turn: Turn) -> Figures:
    options = "-t bandwidth -s 64k -w 16 -T 3s --warmup 1s -i 500ms"
    rival = Turn(turn.setup, TCP, turn.round)
    with (
        perf_job(turn, options, [1], "yield") as own,
        perf_job(rival, options, [2], "yield", PERF_PORT + 1) as other,
    ):
        # In the last interval one of the two may have stopped already.
        rates = [sum(job()[0]["series_mb_per_s"][:-1]) for job in (own, other)]
    if not sum(rates):
        raise RunFailed("neither stream delivered anything")
    return {
        "own_percent": 100 * rates[0] / sum(rates),
        "tcp_percent": 100 * rates[1] / sum(rates),
    }
