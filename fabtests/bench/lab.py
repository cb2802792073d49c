# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A network made by netlab, and programs on its hosts."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LAB_DIR = Path(__file__).resolve().parent.parent / "lab"
NETLAB = str(LAB_DIR / "netlab")
RUN_LIMIT_S = 40


class RunFailed(Exception):
    """A run gave no figures; the text says why."""


class Process:
    """A program that ends, at the latest, with the block that started it."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.deadline = time.monotonic() + RUN_LIMIT_S
        self.out = tempfile.TemporaryFile("w+")
        self.err = tempfile.TemporaryFile("w+", errors="replace")
        self.child = subprocess.Popen(
            command,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=self.out,
            stderr=self.err,
        )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.child.terminate()
        try:
            self.child.wait(3)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()
        self.err.seek(0)
        os.write(2, self.err.read().encode())
        self.out.close()
        self.err.close()

    def output(self) -> str:
        """Wait for its successful end."""
        try:
            status = self.child.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise RunFailed(f"no result after {RUN_LIMIT_S} s") from None
        if status:
            self.err.seek(0)
            lines = self.err.read().strip().splitlines()
            raise RunFailed(lines[-1] if lines else f"exit status {status}")
        self.out.seek(0)
        return self.out.read()


def netlab(*words: str) -> str:
    with Process([NETLAB, *words], {}) as process:
        return process.output()


def start(
    host: int, cores: str, command: Sequence[str], env: Mapping[str, str]
) -> Process:
    return Process([NETLAB, "exec", str(host), "taskset", "-c", cores, *command], env)


def address(host: int) -> str:
    return netlab("addr", str(host)).strip()


@dataclass(frozen=True)
class Queue:
    sent: int
    dropped: int


def queues(node: str) -> dict[str, Queue]:
    """Packets through each rate-limited port of a router so far."""
    rows = (line.split() for line in netlab("stats").splitlines())
    return {
        row[1]: Queue(int(row[3]), int(row[7]))
        for row in rows
        if row[0] == node and row[2] == "packets"
    }


class Counters:
    """A host's NICs, read without starting a program that would disturb a run."""

    def __init__(self, resident: Process) -> None:
        self.table = Path(f"/proc/{resident.child.pid}/net/dev")
        self.start: list[int] = []
        while not self.start:
            if resident.child.poll() is not None:
                raise RunFailed("cannot read the host's counters")
            time.sleep(0.01)
            self.start = self.totals()

    def totals(self) -> list[int]:
        rows = sorted(line.split() for line in self.table.read_text().splitlines())
        return [int(row[1]) for row in rows if row[0].startswith("eth")]

    def received(self) -> list[int]:
        """Bytes on eth0, eth1, ... since this object was made."""
        return [now - then for now, then in zip(self.totals(), self.start)]


@contextmanager
def counters(host: int) -> Iterator[Counters]:
    with Process([NETLAB, "exec", str(host), "sleep", "infinity"], {}) as resident:
        yield Counters(resident)


@dataclass(frozen=True)
class Lab:
    shape: str  # netlab's arguments
    loss_percent: float = 0

    def __str__(self) -> str:
        loss = f", {self.loss_percent:g} % loss" if self.loss_percent else ""
        return f"`{self.shape}`{loss}"

    def __enter__(self) -> None:
        netlab(*self.shape.split())
        if self.loss_percent:
            netlab("loss", f"{self.loss_percent:g}")

    def __exit__(self, *_: object) -> None:
        netlab("down")
