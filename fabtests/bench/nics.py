# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Experiments with one stream between two hosts that have several NICs."""

import time
from collections.abc import Sequence

import lab
from lab import Counters, Lab, RunFailed
from measure import MPTCP, Experiment, Figures, Turn, numbers, perf_job

NIC_MBIT = 500
OUTAGE_S = 2
RETURN_LIMIT_S = 3
SAMPLE_S = 0.05


def hosts(rates_mbit: Sequence[int]) -> Lab:
    rates = ",".join(f"{rate}mbit" for rate in rates_mbit)
    return Lab(f"nics -m 4200 -r {rates}")


def require_subflows(turn: Turn, received: Sequence[int]) -> None:
    """A socket that falls back to plain TCP says nothing about it."""
    if turn.contender == MPTCP and min(received) < sum(received) / 100:
        raise RunFailed("MPTCP left a NIC unused")


def stream(rates_mbit: Sequence[int]) -> Experiment:
    def run(turn: Turn) -> Figures:
        options = "-t bandwidth -s 1M -w 8 -T 2s --warmup 500ms"
        with lab.counters(0) as counters, perf_job(turn, options) as results:
            figures = numbers(results()[0])
            require_subflows(turn, counters.received())
        share = figures["mb_per_s"] / (sum(rates_mbit) / 8)
        return figures | {"goodput_percent": 100 * share}

    return run


def comes_into_use(counters: Counters, deadline: float) -> bool:
    """Wait until eth0 runs at a quarter of its rate, which probes never do."""
    while (start := time.monotonic()) < deadline:
        before = counters.received()[0]
        time.sleep(SAMPLE_S)
        bits = 8 * (counters.received()[0] - before)
        if bits / (time.monotonic() - start) > NIC_MBIT * 1e6 / 4:
            return True
    return False


def outage(fault: str) -> Experiment:
    """netlab's `fault` hits eth0, whose address is the one that the peer knows."""

    def run(turn: Turn) -> Figures:
        options = f"-t bandwidth -s 64k -w 16 -T {OUTAGE_S + RETURN_LIMIT_S + 1}s"
        with lab.counters(0) as counters, perf_job(turn, options) as results:
            if not comes_into_use(counters, time.monotonic() + 10):
                raise RunFailed("the stream did not start")
            time.sleep(0.5)
            require_subflows(turn, counters.received())
            try:
                lab.netlab(fault, "0")
                time.sleep(OUTAGE_S)
            finally:
                healed = time.monotonic()
                lab.netlab("heal")
            figures: Figures = {}
            if comes_into_use(counters, healed + RETURN_LIMIT_S):
                figures["return_s"] = time.monotonic() - healed
            return figures | numbers(results()[0])

    return run
