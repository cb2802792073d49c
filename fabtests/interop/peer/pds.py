# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Finds the PDC of each packet, and opens and closes PDCs."""

import itertools
import random
import struct
import time
from collections import Counter
from collections.abc import Callable

from .link import Link
from .pdc import WINDOW, Held, Pdc, nack
from .wire import (
    EXPECTED_PSN,
    SYN,
    Control,
    Header,
    Nack,
    Next,
    Refusal,
    Request,
    Response,
    Type,
    advance,
    distance,
    latest,
    require,
    unpack,
)


class Pds:
    def __init__(
        self,
        link: Link,
        seed: int,
        deliver: Callable[[Pdc, int, bytes], Response],
        deliver_datagram: Callable[[Request], None],
    ) -> None:
        self.link = link
        self.deliver, self.deliver_datagram = deliver, deliver_datagram
        self.random = random.Random(seed)
        self.ids = itertools.cycle(range(1, 64))
        self.pdcs: dict[int, Pdc] = {}
        self.own: Pdc | None = None
        self.expected_start = 0
        self.requests: Counter[int] = Counter()  # by PDS type

    def _open(self, far_id: int, start: int) -> Pdc:
        pdc = Pdc(self.link, next(self.ids), far_id, start)
        self.pdcs[pdc.id] = pdc
        return pdc

    def initiate(self) -> Pdc:
        self.own = self.own or self._open(0, self.random.randrange(2**16, 2**31))
        return self.own

    def idle(self) -> bool:
        return not any(pdc.unacked for pdc in self.pdcs.values())

    def progress(self) -> None:
        # The time is taken first, so that a stall of this process expires nothing.
        now = time.monotonic()
        for packet, entropy in self.link.receive():
            self._take(packet, entropy)
        for pdc in list(self.pdcs.values()):
            pdc.run_timer(now)
            if pdc.unacked:
                continue
            if pdc.close_wanted and not pdc.closing:
                pdc.begin_close()
            elif pdc.closing and pdc is self.own:
                del self.pdcs[pdc.id]
                self.own = None

    def _take(self, packet: bytes, entropy: int) -> None:
        header, rest = Header.parse(packet)
        if header.type == Type.UUD:
            require(header.next == Next.REQUEST, f"a datagram has SES header {header.next}")
            self.deliver_datagram(Request.parse(packet[4:]))
            return
        syn = header.type in (Type.RUD, Type.ROD, Type.CONTROL) and header.flags & SYN
        pdc = None if syn else self.pdcs.get(header.destination)
        if header.type in (Type.ACK, Type.ACK_CC, Type.ACK_CCX):
            if pdc:
                pdc.take_ack(header, rest)
        elif header.type == Type.NACK:
            if pdc:
                pdc.take_nack(header, unpack("!I", rest)[0])
        elif header.type == Type.CONTROL:
            self._take_control(pdc, header, unpack("!I", rest)[0], entropy)
        elif header.type in (Type.RUD, Type.ROD):
            self.requests[header.type] += 1
            require(header.next in (Next.REQUEST, Next.DATA), f"a request has SES header {header.next}")
            require(syn or pdc, "a request is for no known PDC")
            pdc = pdc or self._take_syn(header, entropy)
            if pdc:
                require(pdc.far_id == header.source, "a request names another PDC, or comes before the first ACK")
                pdc.take_request(Held(header, rest, entropy), self.deliver)
        else:
            raise Refusal(f"PDS type {header.type}")

    def _take_syn(self, header: Header, entropy: int) -> Pdc | None:
        require(header.next == Next.REQUEST, "read data opens a PDC")
        start = advance(header.psn, -(header.destination & 0xFFF))
        pdc = next((each for each in self.pdcs.values() if not each.initiator and each.far_id == header.source), None)
        if not pdc:
            # By default the reference takes no round trip, but wants a start that no closed PDC had.
            pdc = self._open(header.source, latest(start, self.expected_start) if self.link.member else start)
            pdc.pending = True
        if pdc.pending and start != pdc.start:
            nack(self.link, 0, header, entropy, Nack.NEW_START_PSN, pdc.start)
            return None
        pdc.pending = False
        return pdc

    def _take_control(self, pdc: Pdc | None, header: Header, payload: int, entropy: int) -> None:
        if not pdc:
            nack(self.link, 0, header, entropy, Nack.UNKNOWN_PDC)
            return
        require(pdc.far_id == header.source and not pdc.pending, "a control packet is for a PDC that is not open")
        if header.next == Control.ACK_REQUEST:
            if 0 < distance(header.psn, pdc.cack) <= WINDOW:
                pdc.answer_again(header, entropy)
        elif header.next == Control.CLEAR:
            pdc.clear(payload)
        elif header.next == Control.CLOSE_REQUEST:
            pdc.ack(header.psn, entropy)
            pdc.close_wanted = True
        elif header.next == Control.CLOSE:
            self._take_close(pdc, header, entropy)
        else:
            nack(self.link, 0, header, entropy, Nack.UNEXPECTED)

    def _take_close(self, pdc: Pdc, header: Header, entropy: int) -> None:
        require(not pdc.initiator, "the target sends a Close Command")
        del self.pdcs[pdc.id]
        pdc.cack = pdc.highest
        if pdc.unacked:
            # The provider cannot know that its last ACK was lost.
            require(self.link.inbound.dropped, "a Close Command overtakes the ACK of a packet")
            nack(self.link, pdc.id, header, entropy, Nack.CLOSING_IN_ERROR, len(pdc.unacked))
        elif self.link.member:
            self.expected_start = latest(self.expected_start, advance(pdc.start, 1))
            pdc.ack(header.psn, entropy, flags=EXPECTED_PSN, tail=struct.pack("!I", self.expected_start))
        else:
            pdc.ack(header.psn, entropy)
