# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs the peer, in this process, against a program that uses the provider."""

import ctypes
import mmap
import os
import random
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab_case import PATIENCE_S, on
from peer.endpoint import Endpoint
from peer.link import SSI, Fabric, Link
from peer.target import KEY
from peer.wire import JOB_ID, PAYLOAD_MTU, Address

PROVIDER_MAC = "02:00:00:00:00:01"
MEMORY_SIZE = 8 << 20
TICK_S = 0.002


@contextmanager
def on_peer_host() -> Iterator[None]:
    """Sockets that are opened meanwhile belong to host 1."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter(namespace: int) -> None:
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), "setns")

    with open("/proc/self/ns/net", "rb") as home, open("/run/netns/netlab-h1", "rb") as host:
        enter(host.fileno())
        try:
            yield
        finally:
            enter(home.fileno())


class Session(ExitStack):
    """The peer on host 1, and a program on host 0."""

    def __init__(self, fabric: Fabric, own: Address, far: Address, ordered: bool, seed: int) -> None:
        super().__init__()
        self.fabric, self.own, self.far, self.ordered = fabric, own, far, ordered
        self.random = random.Random(seed)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        with on_peer_host():
            link = Link("eth0", bytes.fromhex(PROVIDER_MAC.replace(":", "")), own, far, fabric, seed)
        self.callback(link.close)
        self.peer = Endpoint(link, own, far, ordered, MEMORY_SIZE, seed)
        self.output = b""
        self.ended = False

    def start(self, command: Sequence[str]) -> None:
        variables = {
            "FI_UET_IFACE": str(self.far.ip),
            "FI_UET_ENCAP": "udp" if self.fabric.udp else "ip",
            "FI_UET_JOB_ID": str(JOB_ID),
            "FI_UET_PAYLOAD_MTU": str(PAYLOAD_MTU),
        }
        if self.fabric.domain:
            keys = self.folder / "keys"
            keys.touch(0o600)
            keys.write_text(self.fabric.domain.key_file(SSI + 1))
            variables["FI_UET_TSS_KEY_FILE"] = str(keys)
        settings = [f"{name}={value}" for name, value in variables.items()]
        self.process = self.enter_context(
            subprocess.Popen([*on(0), *settings, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        )
        self.callback(self.process.kill)
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout

    def take_output(self, output: bytes) -> None:
        self.output += output

    def until(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        try:
            while True:
                self.peer.progress()
                if holds():
                    return
                assert not self.ended, f"the program ended with status {self.process.wait()}"
                assert time.monotonic() < deadline, "it never came true"
                readable, _, _ = select.select([self.stdout.fileno(), self.peer.link.socket.fileno()], [], [], TICK_S)
                if self.stdout.fileno() in readable:
                    output = os.read(self.stdout.fileno(), 65536)
                    self.ended = not output
                    self.take_output(output)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe last packets:\n{self.peer.link.recent()}") from error

    def finish(self) -> None:
        self.stdin.close()
        self.until(lambda: self.ended)
        assert self.process.wait(PATIENCE_S) == 0, f"the program ended with status {self.process.returncode}"


@dataclass
class Posted:
    """An operation of the provider."""

    offset: int
    posted: bool = False
    done: bool = False
    length: int = 0
    tag: int = 0
    header_data: int = 0


class Driven(Session):
    """A session in which the program is provider_end."""

    def open(self, kind: str, peer_address: bytes) -> None:
        path = self.folder / "memory"
        with path.open("w+b") as file:
            file.truncate(MEMORY_SIZE)
            self.memory = self.enter_context(mmap.mmap(file.fileno(), MEMORY_SIZE))
        self.used = 0
        self.name = b""
        self.operations: list[Posted] = []
        self.write_data: list[int] = []
        program = Path(os.environ["UET_BUILDDIR"], "fabtests/interop/provider_end").resolve()
        self.start([str(program), kind, self.far.standard().hex(), peer_address.hex(), str(path), str(KEY)])
        self.until(lambda: self.name)

    def take_output(self, output: bytes) -> None:
        *lines, self.output = (self.output + output).split(b"\n")
        for event, subject, *details in (line.decode().split() for line in lines):
            if event == "name":
                self.name = bytes.fromhex(subject)
            elif subject == "0":
                self.write_data.append(int(details[2]))
            elif event == "posted":
                self.operations[int(subject) - 1].posted = True
            else:
                operation = self.operations[int(subject) - 1]
                assert not operation.done, "an operation completes twice"
                operation.done = True
                operation.length, operation.tag, operation.header_data = map(int, details)

    def allocate(self, size: int) -> int:
        """Returns an offset that is unused in the memory of both ends."""
        offset, self.used = self.used, self.used + (size + 15) // 8 * 8
        return offset

    def store(self, data: bytes) -> int:
        offset = self.allocate(len(data))
        self.memory[offset : offset + len(data)] = data
        return offset

    def load(self, offset: int, size: int) -> bytes:
        return self.memory[offset : offset + size]

    def post(self, verb: str, buffer: bytes, remote: int | None = None, header_data: int | None = None) -> Posted:
        operation = Posted(self.store(buffer))
        self.operations.append(operation)
        words = (verb, len(self.operations), operation.offset, len(buffer), remote or 0, header_data or 0)
        self.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        return operation

    def send(self, data: bytes, tag: int | None = None, header_data: int | None = None) -> Posted:
        return self.post("send" if tag is None else "tsend", data, tag, header_data)

    def receive(self, room: int, tag: int | None = None) -> Posted:
        return self.post("recv" if tag is None else "trecv", bytes(room), tag)

    def received(self, receive: Posted) -> bytes:
        return self.load(receive.offset, receive.length)
