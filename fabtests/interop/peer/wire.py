# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Header formats, addresses, and the constants that the reference is built with."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address
from typing import Any

JOB_ID = 1
PAYLOAD_MTU = 1024
MAX_ACK_DATA = 16
MAX_RETRIES = 5


class Refusal(AssertionError):
    """The provider did something that the reference does not survive."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Refusal(complaint)


def unpack(layout: str, packet: bytes) -> tuple[Any, ...]:
    """Returns the fields, and after them the rest of the packet."""
    size = struct.calcsize(layout)
    require(len(packet) >= size, f"a header is cut short: {packet.hex()}")
    return (*struct.unpack_from(layout, packet), packet[size:])


class Type(IntEnum):
    TSS = 1
    RUD = 2
    ROD = 3
    UUD = 6
    ACK = 7
    ACK_CC = 8
    ACK_CCX = 9
    NACK = 10
    CONTROL = 11


class Next(IntEnum):
    NONE = 0
    REQUEST = 3
    RESPONSE = 4
    DATA = 5


class Control(IntEnum):
    ACK_REQUEST = 1
    CLEAR = 2
    CLOSE = 4
    CLOSE_REQUEST = 5


class Nack(IntEnum):
    BEYOND_WINDOW = 0x0B
    UNKNOWN_PDC = 0x0E
    CLOSING_IN_ERROR = 0x11
    NOT_RECEIVED = 0x12
    NEW_START_PSN = 0x17
    IN_PROGRESS = 0x18
    UNEXPECTED = 0x19


RESEND_NACKS = {*range(0x01, 0x0C), 0x0D, 0x12, 0x14, 0x1A, 0xFD, 0xFE}
FATAL_NACKS = {0x0E, 0x0F, 0x10, 0x11, 0x13, 0x15, 0x16, 0x19, 0xFF}

# Flags of the PDS prologue.
EXPECTED_PSN, RETX, ACK_WANTED, SYN, CLEAR_WANTED = 0x40, 0x10, 0x08, 0x04, 0x02
# Flags of a SES request.
INITIATOR_ERROR, RELATIVE, HEADER_DATA, EOM, SOM = 0x10, 0x08, 0x04, 0x02, 0x01


class Op(IntEnum):
    WRITE = 0x01
    READ = 0x02
    ATOMIC = 0x03
    FETCH = 0x04
    SEND = 0x05
    DEFERRABLE_SEND = 0x08
    TAGGED_SEND = 0x09
    DEFERRABLE_TAGGED_SEND = 0x0B
    READY_TO_RESTART = 0x0C
    CANCEL = 0x0F


TAGGED = {Op.TAGGED_SEND, Op.DEFERRABLE_TAGGED_SEND}
DEFERRABLE = {Op.DEFERRABLE_SEND, Op.DEFERRABLE_TAGGED_SEND}
SUM, COMPARE_SWAP, UINT64 = 0x02, 0x0D, 0x07


class Reply(IntEnum):
    DEFAULT = 0
    PLAIN = 1
    WITH_DATA = 2
    NOT_YET = 3


class Code(IntEnum):
    NULL = 0x00
    OK = 0x01
    BAD_GENERATION = 0x02
    DISABLED_GENERATION = 0x04
    NO_MATCH = 0x05
    OP_VIOLATION = 0x18


def distance(psn: int, base: int) -> int:
    return (psn - base + 2**31) % 2**32 - 2**31


def advance(psn: int, count: int) -> int:
    return (psn + count) % 2**32


def latest(psn: int, other: int) -> int:
    return other if distance(other, psn) > 0 else psn


@dataclass
class Header:
    """The 12 bytes with which requests, ACKs, NACKs and control packets all begin."""

    type: int
    next: int  # the control type in a control packet
    flags: int
    offset: int  # to the clear PSN or the acknowledged PSN; in a NACK, its code << 8
    psn: int
    source: int
    destination: int  # with SYN, the distance from the start PSN

    def pack(self) -> bytes:
        prologue = self.type << 11 | self.next << 7 | self.flags
        return struct.pack("!HhIHH", prologue, self.offset, self.psn, self.source, self.destination)

    @staticmethod
    def parse(packet: bytes) -> tuple["Header", bytes]:
        prologue, *fields, rest = unpack("!HhIHH", packet)
        return Header(prologue >> 11, prologue >> 7 & 15, prologue & 0x7F, *fields), rest


UUD_HEADER = struct.pack("!H2x", Type.UUD << 11 | Next.REQUEST << 7)


@dataclass
class Request:
    """The standard SES request; the reference knows no other."""

    opcode: int
    flags: int
    message_id: int
    generation: int = 0
    job_id: int = JOB_ID
    pid: int = 0
    index: int = 0
    buffer_offset: int = 0  # or the two tokens of a deferrable send
    initiator: int = 0
    match: int = 0  # a tag, a key, or the two tokens of a ready-to-restart
    extra: int = 0  # header data with SOM, or else payload length << 32 | offset
    length: int = 0
    data: bytes = b""

    @property
    def offset(self) -> int:
        return 0 if self.flags & SOM else self.extra & 0xFFFFFFFF

    @property
    def payload_length(self) -> int:
        if not self.flags & SOM:
            return self.extra >> 32 & 0x3FFF
        return min(self.length, PAYLOAD_MTU if self.opcode == Op.READ else len(self.data))

    def pack(self) -> bytes:
        common = (self.opcode, self.flags, self.message_id, self.generation << 24 | self.job_id, self.pid, self.index)
        rest = (self.buffer_offset, self.initiator, self.match, self.extra, self.length)
        return struct.pack("!BBHIHHQIQQI", *common, *rest) + self.data

    @staticmethod
    def parse(packet: bytes) -> "Request":
        opcode, flags, message_id, job, pid, index, *rest = unpack("!BBHIHHQIQQI", packet)
        require(flags >> 6 == 0, "unknown SES version")
        return Request(opcode & 63, flags, message_id, job >> 24, job & 0xFFFFFF, pid & 0xFFF, index & 0xFFF, *rest)


@dataclass
class Response:
    opcode: int
    code: int
    message_id: int
    generation: int = 0
    job_id: int = JOB_ID
    modified: int = 0
    offset: int = 0
    data: bytes = b""
    overflow: bool = False

    @property
    def next(self) -> Next:
        return Next.DATA if self.opcode == Reply.WITH_DATA else Next.RESPONSE

    def pack(self) -> bytes:
        job = self.generation << 24 | self.job_id
        common = struct.pack("!BBHI", self.overflow << 6 | self.opcode, self.code, self.message_id, job)
        if self.next == Next.RESPONSE:
            return common + struct.pack("!I", self.modified)
        return common + struct.pack("!HHII", self.message_id, len(self.data), self.modified, self.offset) + self.data

    @staticmethod
    def parse(next_header: int, packet: bytes) -> "Response":
        require(next_header in (Next.RESPONSE, Next.DATA), f"a response has SES header {next_header}")
        opcode, code, message_id, job, rest = unpack("!BBHI", packet)
        require(code >> 6 == 0, "unknown SES version")
        response = Response(opcode & 63, code, message_id, job >> 24, job & 0xFFFFFF)
        require(response.next == next_header, f"{response} is in SES header {next_header}")
        if next_header == Next.RESPONSE:
            response.modified, _ = unpack("!I", rest)
        else:
            # The reference never looks at the read request's message id.
            size, response.modified, response.offset, data = unpack("!2xHII", rest)
            require(size & 0x3FFF <= len(data), "a response has less data than it says")
            response.data = data[: size & 0x3FFF]
        return response


@dataclass(frozen=True)
class Address:
    """The defaults are the reference's, which offers the AI Full and HPC profiles."""

    ip: IPv4Address | IPv6Address
    pid: int = 0
    index: int = 15
    initiator: int = 16
    capabilities: int = 0x06

    @property
    def flags(self) -> int:
        return 0x1F | (0x40 if self.ip.version == 6 else 0)

    def standard(self) -> bytes:
        fields = (self.flags, self.capabilities, self.pid, self.ip.packed, self.index, 1, self.initiator)
        return struct.pack("!2xHHH16sHHI", *fields)

    def in_memory(self) -> bytes:
        """The reference's own structure, in the host's byte order."""
        ip = struct.pack("=I", int(self.ip)) if self.ip.version == 4 else self.ip.packed
        return struct.pack("=xBBx16sHHH2xI", self.flags, self.capabilities, ip, self.pid, self.index, 1, self.initiator)
