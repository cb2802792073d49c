# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The two directions of a PDC, each with a window of 128 PSNs."""

import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from .link import Link
from .wire import (
    ACK_WANTED,
    CLEAR_WANTED,
    FATAL_NACKS,
    MAX_RETRIES,
    RESEND_NACKS,
    RETX,
    SYN,
    Code,
    Control,
    Header,
    Nack,
    Next,
    Reply,
    Response,
    Type,
    advance,
    distance,
    latest,
    require,
    unpack,
)

WINDOW = 128
ENTROPY = 0x4242
PACKETS_PER_ACK = 16
# The reference waits for 5 ms, whatever happens. This timer starts again with each
# ACK or NACK, and grows while there is none, so that a slow provider spends no tries.
TIMEOUT_S = 0.015
BACKOFF = 4

# It is given None when only the cumulative ACK covers the packet.
Answered = Callable[[Response | None], None]


@dataclass
class Sent:
    header: Header
    body: bytes
    answered: Answered | None  # None for a control packet
    at: float = 0
    retries: int = 0
    selectively_acked: bool = False


@dataclass
class Held:
    header: Header
    body: bytes
    entropy: int
    delivered: bool = False
    guaranteed: bool = False
    ack: bytes = b""


class Pdc:
    def __init__(self, link: Link, own_id: int, far_id: int, start: int) -> None:
        """Without a `far_id` this is the initiator's end, which opens with SYN."""
        self.link = link
        self.id, self.far_id = own_id, far_id
        self.initiator = not far_id
        self.pending = False
        self.close_wanted = False
        self.closing: Sent | None = None
        self.far_window = WINDOW
        self.unacked: dict[int, Sent] = {}  # in the order of their last transmission
        self.held: dict[int, Held] = {}
        self.heard_at = 0.0
        self.timeout = TIMEOUT_S
        self.unacked_arrivals = 0
        self._begin(start)

    def _begin(self, start: int) -> None:
        self.start = self.next_psn = self.send_base = start
        self.far_cack = self.cack = self.cleared = self.highest = self.highest_asking = advance(start, -1)

    def _allows(self, psn: int) -> bool:
        if self.far_window and distance(psn, self.far_cack) > self.far_window:
            return False
        return distance(psn, self.send_base) < WINDOW

    def has_room(self) -> bool:
        return self._allows(self.next_psn)

    def request(self, kind: Type, next_header: Next, body: bytes, last: bool, answered: Answered) -> None:
        flags = (ACK_WANTED if last else 0) | (0 if self.far_id else SYN)
        clear = distance(self.send_base, self.next_psn) - 1
        destination = self.far_id or distance(self.next_psn, self.start)
        self._track(Sent(Header(kind, next_header, flags, clear, self.next_psn, self.id, destination), body, answered))

    def begin_close(self) -> None:
        kind = Control.CLOSE if self.initiator else Control.CLOSE_REQUEST
        header = Header(Type.CONTROL, kind, ACK_WANTED, 0, self.next_psn, self.id, self.far_id)
        self.closing = Sent(header, bytes(4), None)
        self._track(self.closing)

    def _track(self, sent: Sent) -> None:
        self.next_psn = advance(self.next_psn, 1)
        self._transmit(sent)

    def _transmit(self, sent: Sent) -> None:
        self.link.send(sent.header.pack() + sent.body, ENTROPY, control=sent.answered is None)
        self._arm(sent)

    def _arm(self, sent: Sent) -> None:
        self.unacked.pop(sent.header.psn, None)
        self.unacked[sent.header.psn] = sent
        sent.at = time.monotonic()

    def _control(self, kind: Control, psn: int, payload: int) -> None:
        header = Header(Type.CONTROL, kind, 0, 0, psn, self.id, self.far_id)
        self.link.send(header.pack() + struct.pack("!I", payload), ENTROPY, control=True)

    def _retry(self, sent: Sent) -> None:
        """A resent packet keeps its SYN and its clear PSN. A question about it costs a try too."""
        if not sent.selectively_acked and not self._allows(sent.header.psn):
            return
        require(sent.retries < MAX_RETRIES, f"no try is left for PSN {sent.header.psn:#x}")
        sent.retries += 1
        if sent.selectively_acked:
            self._control(Control.ACK_REQUEST, sent.header.psn, int.from_bytes(sent.body[2:4], "big"))
            self._arm(sent)
        else:
            sent.header.flags |= RETX | ACK_WANTED
            self._transmit(sent)

    def run_timer(self, now: float) -> None:
        due = [sent for sent in self.unacked.values() if now - max(sent.at, self.heard_at) >= self.timeout]
        for sent in due:
            self._retry(sent)
        if due:
            self.timeout *= BACKOFF

    def _hear(self) -> None:
        self.heard_at, self.timeout = time.monotonic(), TIMEOUT_S

    def take_ack(self, header: Header, rest: bytes) -> None:
        self._hear()
        psn = advance(header.psn, header.offset)
        require(self.far_id in (0, header.source), "an ACK names another PDC")
        require(distance(latest(psn, header.psn), self.next_psn) < 0, "an ACK covers a PSN that was never sent")
        if header.type != Type.ACK:
            layout = "!xBhQ8x" if header.type == Type.ACK_CC else "!xBhQ16x"
            window, sack_offset, bitmap, rest = unpack(layout, rest)
            self.far_window = window * WINDOW
            for other in self.unacked.values():
                bit = distance(other.header.psn, header.psn) - sack_offset
                other.selectively_acked |= bit >= 0 and bitmap >> bit & 1 == 1

        sent = self.unacked.pop(psn, None)
        self.far_cack = latest(self.far_cack, header.psn)
        for covered in [each for each in self.unacked if distance(each, self.far_cack) <= 0]:
            answered = self.unacked.pop(covered).answered
            require(answered, "only the cumulative ACK covers a control packet, on which the reference crashes")
            if answered:
                answered(None)
        while self.send_base != self.next_psn and self.send_base not in self.unacked:
            self.send_base = advance(self.send_base, 1)
        if not sent:
            return
        self.far_id = header.source
        if sent.answered:
            sent.answered(Response.parse(header.next, rest))
        else:
            require(header.next == Next.NONE, "the ACK of a control packet has a SES header")
        if self.initiator and header.flags & CLEAR_WANTED:
            self._control(Control.CLEAR, 0, advance(self.send_base, -1))

    def take_nack(self, header: Header, payload: int) -> None:
        self._hear()
        code = header.offset >> 8 & 0xFF
        sent = self.unacked.get(header.psn)
        if code == Nack.NEW_START_PSN:
            if not self.far_id and payload != self.start:
                self._renumber(payload)
        elif code == Nack.UNKNOWN_PDC and sent and sent is self.closing and sent.retries:
            # The first copy did its work, and the ACK was lost.
            del self.unacked[header.psn]
        elif code in FATAL_NACKS:
            inside = distance(header.psn, self.send_base) >= 0 > distance(header.psn, self.next_psn)
            require(not inside, f"NACK {code:#x} ends the PDC")
        elif code in RESEND_NACKS and sent:
            self._retry(sent)

    def _renumber(self, start: int) -> None:
        shift, count = start - self.start, distance(self.next_psn, self.start)
        waiting, self.unacked = self.unacked, {}
        self._begin(start)
        self.next_psn = advance(start, count)
        for sent in waiting.values():
            sent.header.psn, sent.retries = advance(sent.header.psn, shift), 0
            self._transmit(sent)

    def ack(self, psn: int, entropy: int, response: Response | None = None, flags: int = 0, tail: bytes = b"") -> bytes:
        """It is always the plain kind, which has no SACK and states no window."""
        next_header = response.next if response else Next.NONE
        header = Header(Type.ACK, next_header, flags, distance(psn, self.cack), self.cack, self.id, self.far_id)
        packet = header.pack() + (response.pack() if response else tail)
        self.link.send(packet, entropy, control=True)
        return packet

    def take_request(self, packet: Held, deliver: Callable[["Pdc", int, bytes], Response]) -> None:
        header = packet.header
        ahead = distance(header.psn, self.cack)
        if ahead > WINDOW and not header.flags & SYN and self.link.inbound.dropped:
            # The provider cannot know that its Clear Command was lost.
            nack(self.link, self.id, header, packet.entropy, Nack.BEYOND_WINDOW)
            return
        require(-WINDOW < ahead <= WINDOW, f"PSN {header.psn:#x} is {ahead} from the cumulative ACK")
        if ahead <= 0:
            forgotten = Response(Reply.DEFAULT, Code.NULL, int.from_bytes(packet.body[2:4], "big"), job_id=0)
            self.ack(header.psn, packet.entropy, forgotten)
            return
        if header.psn in self.held:
            self.answer_again(header, packet.entropy)
            return
        self.held[header.psn] = packet
        self.highest = latest(self.highest, header.psn)
        if header.flags & ACK_WANTED:
            self.highest_asking = latest(self.highest_asking, header.psn)
        if header.type == Type.RUD:
            self._deliver(packet, deliver)
            return
        # Early ROD packets wait for their turn, unacknowledged.
        psn = advance(self.cack, 1)
        while waiting := self.held.get(psn):
            if not waiting.delivered:
                self._deliver(waiting, deliver)
            psn = advance(psn, 1)

    def _deliver(self, packet: Held, deliver: Callable[["Pdc", int, bytes], Response]) -> None:
        header = packet.header
        response = deliver(self, header.next, packet.body)
        packet.delivered, packet.guaranteed = True, response.opcode != Reply.DEFAULT
        self.clear(advance(header.psn, header.offset))
        self.unacked_arrivals += 1
        asked = header.flags & (ACK_WANTED | SYN) or self.highest_asking == self.highest
        if asked or packet.guaranteed or self.unacked_arrivals >= PACKETS_PER_ACK:
            packet.ack = self.ack(header.psn, packet.entropy, response, CLEAR_WANTED if packet.guaranteed else 0)
            self.unacked_arrivals = 0

    def clear(self, psn: int) -> None:
        """The cumulative ACK stops at a guaranteed response until that is cleared."""
        self.cleared = latest(self.cleared, psn)
        while (packet := self.held.get(advance(self.cack, 1))) and packet.delivered:
            if packet.guaranteed and distance(packet.header.psn, self.cleared) > 0:
                break
            self.cack = packet.header.psn
            del self.held[self.cack]

    def answer_again(self, cause: Header, entropy: int) -> None:
        """The first ACK is repeated as it was. A packet that drew none draws a NACK."""
        packet = self.held.get(cause.psn)
        if packet and packet.ack:
            self.link.send(packet.ack, entropy, control=True)
        else:
            nack(self.link, self.id, cause, entropy, Nack.IN_PROGRESS if packet else Nack.NOT_RECEIVED)


def nack(link: Link, own_id: int, cause: Header, entropy: int, code: Nack, payload: int = 0) -> None:
    """Without a PDC of its own to name, the reference sends in clear text, even under TSS."""
    header = Header(Type.NACK, Next.NONE, cause.flags & RETX, code << 8, cause.psn, own_id, cause.source)
    link.send(header.pack() + struct.pack("!I", payload), entropy, control=True, clear=not own_id)
