#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""One IPv4 port of a switch that marks and trims, which no Linux qdisc does.

It reads packets from a TUN device and writes them back at the port's rate.
netlab starts it, and it ends when the device is deleted.
"""

import argparse
import contextlib
import errno
import fcntl
import os
import random
import select
import struct
import time
from collections import deque

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADER = 0x1001  # IFF_TUN | IFF_NO_PI

CONTROL_DSCP = 46
TRIMMABLE_DSCP = 8
TRIMMED_DSCP = 9
TRIMMED_BYTES = 128
ECN_MASK = 3
# The chance of a mark rises from 0 to 1 between these shares of the queue.
FIRST_MARK, SURE_MARK = 0.2, 0.8
ETHERNET_BYTES = 14
URGENT_PACKETS = 4096
# A port that this process served late may catch up by so much.
CATCH_UP_S = 0.001


def rewrite(packet: bytes, tos: int, length: int) -> bytes:
    """Mends the IP header alone, so a cut datagram keeps its old UDP length."""
    header = bytearray(packet[: (packet[0] & 15) * 4])
    struct.pack_into("!BH", header, 1, tos, length)
    header[10:12] = bytes(2)
    struct.pack_into("!H", header, 10, -int.from_bytes(header, "big") % 0xFFFF)
    return bytes(header) + packet[len(header) : length]


class Port:
    """A data queue, and one of strict priority for control and trimmed packets."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.data: deque[bytes] = deque()
        self.data_bytes = 0
        self.urgent: deque[bytes] = deque(maxlen=URGENT_PACKETS)
        self.random = random.Random(1)

    def __bool__(self) -> bool:
        return bool(self.urgent or self.data)

    def put(self, packet: bytes) -> None:
        if packet[1] >> 2 == CONTROL_DSCP:
            self.urgent.append(packet)
        elif self.data_bytes + len(packet) <= self.limit:
            self.data.append(packet)
            self.data_bytes += len(packet)
        elif packet[1] >> 2 == TRIMMABLE_DSCP:
            tos = TRIMMED_DSCP << 2 | packet[1] & ECN_MASK
            self.urgent.append(rewrite(packet, tos, min(len(packet), TRIMMED_BYTES)))

    def take(self) -> bytes:
        if self.urgent:
            return self.urgent.popleft()
        packet = self.data.popleft()
        self.data_bytes -= len(packet)
        threshold = self.random.uniform(FIRST_MARK, SURE_MARK) * self.limit
        if packet[1] & ECN_MASK and self.data_bytes > threshold:
            return rewrite(packet, packet[1] | ECN_MASK, len(packet))
        return packet


def serve(tun: int, port: Port, bytes_per_s: float) -> None:
    free_at = 0.0
    while True:
        wait = max(free_at - time.monotonic(), 0) if port else None
        select.select([tun], [], [], wait)
        if not port:
            free_at = max(free_at, time.monotonic())
        with contextlib.suppress(BlockingIOError):
            while True:
                port.put(os.read(tun, 1 << 16))
        now = time.monotonic()
        free_at = max(free_at, now - CATCH_UP_S)
        while port and free_at <= now:
            free_at += (os.write(tun, port.take()) + ETHERNET_BYTES) / bytes_per_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("mbit_per_s", type=float)
    parser.add_argument("queue_bytes", type=int)
    args = parser.parse_args()

    tun = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    request = struct.pack("16sH22x", args.device.encode(), TUN_WITHOUT_HEADER)
    fcntl.ioctl(tun, TUNSETIFF, request)
    # The caller goes on once the port is attached, and waits for none of our output.
    if os.fork():
        return
    for stream in range(3):
        os.close(stream)
    # A switch does not wait for a core behind the hosts that it serves.
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        serve(tun, Port(args.queue_bytes), args.mbit_per_s * 1e6 / 8)
    except OSError as error:
        if error.errno not in (errno.EBADFD, errno.EIO, errno.EFAULT):
            raise


if __name__ == "__main__":
    main()
