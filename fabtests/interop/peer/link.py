# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Frames on a packet socket: IP, the UDP or entropy header, the CRC or TSS, and seeded loss."""

import importlib
import random
import socket
import struct
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import tss
from .wire import Address, require, unpack

crc32c: Callable[[bytes], int] = importlib.import_module("crc32c").crc32c  # It has no type stubs.

UDP_PORT = 4793
IP_PROTOCOL = 253
CONTROL_DSCP = 46
SSI = 1


class Loss:
    def __init__(self, rate: float, seed: int) -> None:
        self.rate = rate
        self.random = random.Random(seed)
        self.dropped = 0

    def strikes(self) -> bool:
        lost = self.random.random() < self.rate
        self.dropped += lost
        return lost


@dataclass(frozen=True)
class Fabric:
    """What both ends must agree on, and the share of packets lost each way."""

    udp: bool = False
    domain: tss.Domain | None = None
    loss: float = 0


class Link:
    """As with the reference, the host's IP stack answers protocol 253 with ICMP errors."""

    def __init__(self, device: str, far_mac: bytes, own: Address, far: Address, fabric: Fabric, seed: int) -> None:
        self.own, self.far = own.ip.packed, far.ip.packed
        self.ipv6 = own.ip.version == 6
        self.fabric = fabric
        self.protocol = socket.IPPROTO_UDP if fabric.udp else IP_PROTOCOL
        self.member = tss.Member(fabric.domain, SSI) if fabric.domain else None
        self.outbound, self.inbound = Loss(fabric.loss, 2 * seed), Loss(fabric.loss, 2 * seed + 1)
        self.history: deque[tuple[str, bytes]] = deque(maxlen=60)

        ethertype = 0x86DD if self.ipv6 else 0x0800
        self.destination = (device, ethertype, 0, 0, far_mac)
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.socket.bind((device, ethertype))
        # This one is never read. It keeps the kernel from calling the port closed.
        self.port = socket.socket(socket.AF_INET6 if self.ipv6 else socket.AF_INET, socket.SOCK_DGRAM)
        self.port.bind((str(own.ip), UDP_PORT))

    def close(self) -> None:
        self.socket.close()
        self.port.close()

    def send(self, packet: bytes, entropy: int, control: bool = False, clear: bool = False) -> None:
        member = None if clear else self.member
        size = len(packet) + (member.overhead if member else 4)
        if self.fabric.udp:
            shim = struct.pack("!HHH2x", entropy, UDP_PORT, 8 + size)
        else:
            shim = struct.pack("!H2x", entropy)
        outer = self.own + self.far + shim
        if member:
            body = member.seal(self.own, outer, packet)
        else:
            body = packet + struct.pack("!I", crc32c(outer + packet))
        lost = self.outbound.strikes()
        self.history.append(("lost out" if lost else "out", packet))
        if not lost:
            header = self._ip_header(len(shim) + size, CONTROL_DSCP << 2 if control else 0)
            self.socket.sendto(header + outer + body, self.destination)

    def _ip_header(self, size: int, tos: int) -> bytes:
        """Returns the part that precedes the addresses."""
        if self.ipv6:
            return struct.pack("!IHBB", 6 << 28 | tos << 20, size, self.protocol, 64)
        header = struct.pack("!BBH2xHBB", 0x45, tos, 20 + size, 0x4000, 64, self.protocol)
        return header + struct.pack("!H", -int.from_bytes(header + self.own + self.far, "big") % 0xFFFF)

    def receive(self) -> Iterator[tuple[bytes, int]]:
        """Yields each packet that waits, from its PDS header on, with its entropy."""
        while True:
            try:
                frame = self.socket.recv(65536, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            if frame[6 if self.ipv6 else 9] != self.protocol:
                continue
            # A packet is checked even if it is then lost.
            packet, entropy = self._unwrap(frame)
            lost = self.inbound.strikes()
            self.history.append(("lost in" if lost else "in", packet))
            if not lost:
                yield packet, entropy

    def _unwrap(self, frame: bytes) -> tuple[bytes, int]:
        if self.ipv6:
            size, addresses, rest = unpack("!4xH2x32s", frame)
        else:
            version, size, fragment, addresses, rest = unpack("!BxH2xH4x8s", frame)
            require(version == 0x45 and fragment & 0x3FFF == 0, "IPv4 options or a fragment")
            size -= 20
        require(addresses == self.far + self.own and size == len(rest), "wrong IP addresses or length")
        if self.fabric.udp:
            entropy, port, length, body = unpack("!HHH2x", rest)
            require((port, length) == (UDP_PORT, size), "wrong UDP port or length")
            outer = addresses + rest[:6] + bytes(2)
        else:
            entropy, body = unpack("!H2x", rest)
            outer = addresses + rest[:4]
        if self.member:
            return self.member.open(self.far, outer, body), entropy
        require(body[-4:] == struct.pack("!I", crc32c(outer + body[:-4])), "wrong CRC")
        return body[:-4], entropy

    def recent(self) -> str:
        return "\n".join(f"{way:8} {len(packet):4} {packet[:56].hex(' ', -4)}" for way, packet in self.history)
