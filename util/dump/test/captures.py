# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Makes packets and capture files without the project's own encoders."""

import ipaddress
import os
import shutil
import struct
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

UTIL = Path(__file__).resolve().parents[2]
ETHERNET, RAW, LINUX_SLL, LINUX_SLL2 = 1, 101, 113, 276


def skip(reason: str) -> NoReturn:
    print(f"skipped: {reason}")
    sys.exit(77)


def crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return struct.pack("!I", crc ^ 0xFFFFFFFF)


def send(psn: int, data: bytes, offset: int = 0, total: int = 0, retx: bool = False) -> bytes:
    """One packet of a ROD send from PDC 17 to PDC 34."""
    total = total or len(data)
    flags = (offset == 0) | (offset + len(data) == total) << 1
    position = len(data) << 32 | offset if offset else 0
    pds = struct.pack("!HhIHH", 0x1980 | retx << 4, -1, psn, 17, 34)
    return pds + struct.pack("!BBH28xQI", 5, flags, 1, position, total) + data


def ack(psn: int, marked: bool = False) -> bytes:
    return struct.pack("!HhIHH", 0x3800 | marked << 5, 0, psn, 34, 17)


def nack(psn: int, code: int) -> bytes:
    return struct.pack("!HBxIHH4x", 0x5000, code, psn, 34, 17)


def probe(kind: int, *rails: str, flags: int = 0, tested: int = 0, length: int = 0) -> bytes:
    """A challenge (0) or response (1) of the FEP in slot 2 of 10.0.0.1, padded to `length`."""

    def address(ip: str) -> bytes:
        return ipaddress.IPv6Address(ip if ":" in ip else f"::ffff:{ip}").packed + struct.pack("!I", 2)

    packet = struct.pack("!BBBBH2x5Q", 0xF0, kind, flags, len(rails), tested, 0xA1, 77, 0xA3, 0xA4, 0xA5)
    packet += address("10.0.0.1")
    for number, ip in enumerate(rails):
        packet += address(ip) + struct.pack("!IHBx", 25000, 8972, number == 1)
    return packet.ljust(length, b"\0")


def pieces(packet: bytes, count: int) -> list[bytes]:
    stride = -(-len(packet) // count)
    return [
        struct.pack("!BBHBB2xQ", 0xF0, 2, len(packet), index, count, 0xBEE) + packet[index * stride :][:stride]
        for index in range(count)
    ]


def bad_path_packets() -> list[tuple[str, bytes]]:
    """What is wrong with each, and its bytes."""
    first = pieces(send(1, bytes(100)), 2)[0]
    return [
        ("unknown kind of path packet", probe(3)),
        ("path header cut short", probe(1)[:-1]),
        ("path header cut short", probe(1, "10.0.0.1")[:-1]),
        ("too many rails", probe(1, *["10.0.0.1"] * 9)),
        ("challenge lacks its padding", probe(0, length=291)),
        ("path header cut short", first[:16]),
        ("piece does not fit its packet", first[:-1]),
        ("piece does not fit its packet", first[:5] + b"\0" + first[6:]),
        ("piece does not fit its packet", pieces(bytes(66), 33)[0]),
    ]


@dataclass
class Route:
    src: str = "192.168.42.1"
    dst: str = "192.168.42.2"
    sport: int = 0xBEEF
    dport: int = 4793
    service: int = 0  # the port that the sender names in a port header, if any

    def addresses(self) -> bytes:
        return b"".join(ipaddress.ip_address(a).packed for a in (self.src, self.dst))

    def udp(self, length: int) -> bytes:
        return struct.pack("!HHHH", self.sport, self.dport, 8 + length, 0)

    def seal(self, packet: bytes) -> bytes:
        port = struct.pack("!H", self.service)
        header = b"\xf8\0" + port if self.service else b""
        return header + packet + crc32c(self.addresses() + self.udp(len(packet) + 4)[:6] + port + packet)

    def ip(self, body: bytes, protocol: int = 17, tos: int = 0) -> bytes:
        if ":" in self.src:
            header = struct.pack("!IHBB", 6 << 28 | tos << 20, len(body), protocol, 64)
        else:
            header = struct.pack("!BBHHHBBH", 0x45, tos, 20 + len(body), 0, 0x4000, 64, protocol, 0)
        return header + self.addresses() + body

    def datagram(self, payload: bytes, tos: int = 0) -> bytes:
        return self.ip(self.udp(len(payload)) + payload, tos=tos)

    def burst(self, *packets: bytes) -> bytes:
        """The packets, each with its CRC, as segmentation offload shows them."""
        return self.datagram(b"".join(map(self.seal, packets)))


def pcap(*frames: bytes, link: int = RAW, snap: int = 0x40000) -> bytes:
    out = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap, link)
    for number, frame in enumerate(frames):
        out += struct.pack("<IIII", 0, number, len(frame[:snap]), len(frame)) + frame[:snap]
    return out


def pcapng(*frames: bytes) -> bytes:
    def block(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 4)
        length = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + length + body + length

    out = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    out += block(1, struct.pack("<HHI", RAW, 0, 0x40000))
    for frame in frames:
        out += block(6, struct.pack("<5I", 0, 0, 0, len(frame), len(frame)) + frame)
    return out


@dataclass
class Result:
    status: int
    lines: list[str]
    errors: str


def uet_dump(data: bytes, *args: str) -> Result:
    program = Path(os.environ["UET_BUILDDIR"], "util/dump/uet_dump")
    done = subprocess.run([program, *args], input=data, capture_output=True, timeout=60)
    return Result(done.returncode, done.stdout.decode().splitlines(), done.stderr.decode())


def need_tshark() -> None:
    if not shutil.which("tshark"):
        skip("tshark is not installed")


def dissect(capture: bytes, crc: bool = True) -> list[dict[str, str]]:
    """The fields that the Lua dissector shows, for each UET packet."""
    command = ["tshark", "-n", "-r", "-", "-T", "pdml", "-o", f"fi_uet.crc:{str(crc).upper()}"]
    command += ["-X", f"lua_script:{UTIL}/wireshark/uet.lua"]
    output = subprocess.run(command, input=capture, stdout=subprocess.PIPE, timeout=120, check=True)
    assert b"_ws.lua.error" not in output.stdout, output.stdout.decode()
    return [
        {
            field.attrib["name"].removeprefix("fi_uet."): field.get("show", "")
            for field in proto.iter("field")
            if field.attrib["name"].startswith("fi_uet.")
        }
        for proto in ElementTree.fromstring(output.stdout).iter("proto")
        if proto.get("name") == "fi_uet"
    ]
