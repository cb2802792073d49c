# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The SES of the side that is operated on. It buffers no unexpected message."""

import struct
from collections import Counter, deque
from dataclasses import dataclass, field
from functools import partial

from .initiator import modified_length
from .pdc import Pdc
from .wire import (
    COMPARE_SWAP,
    DEFERRABLE,
    EOM,
    HEADER_DATA,
    INITIATOR_ERROR,
    JOB_ID,
    MAX_ACK_DATA,
    PAYLOAD_MTU,
    SOM,
    SUM,
    TAGGED,
    UINT64,
    Address,
    Code,
    Next,
    Op,
    Reply,
    Request,
    Response,
    Type,
    require,
    unpack,
)

KEY = 0x5EED
MAX_DEFERRED = 8


@dataclass(eq=False)
class Receive:
    room: int
    tag: int | None
    data: bytearray = field(default_factory=bytearray)
    header_data: int | None = None
    done: bool = False


@dataclass
class Message:
    """One that has begun to arrive. It is remembered until all its bytes are accounted for."""

    remaining: int
    receive: Receive | None = None
    setback: Code | None = None  # OK defers it


class Target:
    def __init__(self, own: Address, far: Address, ordered: bool, size: int) -> None:
        self.own, self.far, self.ordered = own, far, ordered
        self.memory = bytearray(size)
        self.posted: list[Receive] = []
        self.messages: dict[tuple[int, int], Message] = {}
        self.deferred: list[tuple[int | None, int]] = []  # tags and tokens
        self.generations = {False: 0, True: 0}  # by whether a message is tagged
        self.disabled: set[bool] = set()
        self.read_data: deque[tuple[Pdc, Response]] = deque()
        self.write_data: list[int] = []
        self.served: Counter[int] = Counter()  # bytes, by opcode
        self.setbacks: Counter[int] = Counter()

    def post(self, receive: Receive) -> int | None:
        """Returns the token of a deferred send that may now start again."""
        self.posted.append(receive)
        tagged = receive.tag is not None
        if tagged in self.disabled:
            self.disabled.remove(tagged)
            self.generations[tagged] += 1
        for tag, token in self.deferred:
            if tag == receive.tag:
                self.deferred.remove((tag, token))
                return token
        return None

    def progress(self) -> None:
        while self.read_data and self.read_data[0][0].has_room():
            pdc, data = self.read_data.popleft()
            kind = Type.ROD if self.ordered else Type.RUD
            pdc.request(kind, Next.DATA, data.pack(), True, partial(check_read_data_answer, data))

    def take_datagram(self, request: Request) -> None:
        require(request.opcode == Op.SEND, f"a datagram has opcode {request.opcode:#x}")
        self._admit(request)
        require(self._take_data(0, request, datagram=True).opcode == Reply.DEFAULT, "a datagram finds no receive")

    def take(self, pdc: Pdc, request: Request) -> Response:
        self._admit(request)
        if request.opcode in (Op.SEND, Op.WRITE, *TAGGED, *DEFERRABLE):
            return self._take_data(pdc.far_id, request)
        if request.opcode == Op.CANCEL:
            return self._take_cancel(pdc.far_id, request)
        require(request.opcode in (Op.READ, Op.ATOMIC, Op.FETCH), f"opcode {request.opcode:#x} is not supported")
        if setback := self._check_generation(request):
            return self._turn_away(request, setback)
        return self._take_read(pdc, request) if request.opcode == Op.READ else self._take_atomic(request)

    def _admit(self, request: Request) -> None:
        require((request.pid, request.index) == (self.own.pid, self.own.index), "a request is for no known endpoint")
        require(request.job_id == JOB_ID, "a request has the wrong JobID")
        require(request.opcode == Op.CANCEL or not request.flags & INITIATOR_ERROR, "the initiator reports an error")

    def _check_generation(self, request: Request) -> Code | None:
        """RMA and atomics share the generation of untagged sends."""
        tagged = request.opcode in TAGGED
        if tagged in self.disabled:
            return Code.DISABLED_GENERATION
        return None if request.generation == self.generations[tagged] else Code.BAD_GENERATION

    def _turn_away(self, request: Request, code: Code) -> Response:
        self.setbacks[code] += 1
        stale = code == Code.BAD_GENERATION and request.opcode != Op.CANCEL
        generation = self.generations[request.opcode in TAGGED] if stale else request.generation
        return Response(Reply.PLAIN, code, request.message_id, generation)

    def _span(self, request: Request, size: int) -> slice:
        start = request.buffer_offset + request.offset
        require(request.match == KEY, f"unknown key {request.match:#x}")
        require(start + size <= len(self.memory), "an access is outside the region")
        self.served[request.opcode] += size
        return slice(start, start + size)

    def _take_data(self, source: int, request: Request, datagram: bool = False) -> Response:
        name, size = (source, request.message_id), request.payload_length
        require(size <= len(request.data), "a packet has less data than it says")
        require(not request.flags & SOM or size in (request.length, PAYLOAD_MTU), "a first packet is not full")
        first = name not in self.messages
        if first:
            setback = None if datagram else self._check_generation(request)
            if setback and request.opcode == Op.WRITE:
                return self._turn_away(request, setback)
            self.messages[name] = Message(request.length, setback=setback) if setback else self._match(request)
        message = self.messages[name]

        if message.setback is not None:
            cut_short = message.setback == Code.OK and request.flags & EOM and not size
            self._account(name, request.length - request.offset if cut_short else size)
            response = self._turn_away(request, message.setback)
            response.overflow = first and message.setback == Code.OK
            return response

        require(size <= message.remaining and request.offset + size <= request.length, "a message has too much data")
        # The reference finds header data only in the packet that arrives first.
        header_data = request.extra if first and request.flags & HEADER_DATA else None
        if receive := message.receive:
            receive.data[request.offset : request.offset + size] = request.data[:size]
            receive.header_data = header_data if first else receive.header_data
            receive.done = size == message.remaining
        else:
            self.memory[self._span(request, size)] = request.data[:size]
            self.write_data += [] if header_data is None else [header_data]
        self._account(name, size)
        return accepted(request)

    def _account(self, name: tuple[int, int], size: int) -> None:
        self.messages[name].remaining -= size
        if self.messages[name].remaining <= 0:
            del self.messages[name]

    def _match(self, request: Request) -> Message:
        if request.opcode == Op.WRITE:
            return Message(request.length)
        tag = request.match if request.opcode in TAGGED else None
        require(tag is None or request.initiator == self.far.initiator, "a tagged message has the wrong initiator")
        if receive := next((each for each in self.posted if each.tag == tag), None):
            require(request.length <= receive.room, "a message is longer than its receive")
            self.posted.remove(receive)
            receive.data = bytearray(request.length)
            return Message(request.length, receive)
        if self.ordered:
            self.disabled.add(tag is not None)
        elif request.opcode in DEFERRABLE and len(self.deferred) < MAX_DEFERRED:
            self.deferred.append((tag, request.buffer_offset >> 32))
            return Message(request.length, setback=Code.OK)
        return Message(request.length, setback=Code.NO_MATCH)

    def _take_cancel(self, source: int, request: Request) -> Response:
        name = (source, request.message_id)
        message = self.messages.get(name)
        if not message:
            return self._turn_away(request, Code.OP_VIOLATION)
        require(message.setback is not None, "a message that was accepted is cancelled")
        require(request.flags & (SOM | EOM) == EOM, "a cancellation is not a last packet")
        self._account(name, request.length - request.offset)
        return self._turn_away(request, name in self.messages and message.setback or Code.OP_VIOLATION)

    def _take_read(self, pdc: Pdc, request: Request) -> Response:
        require(request.payload_length <= request.length, "a packet asks for more than its read")
        response = Response(Reply.WITH_DATA, Code.OK, request.message_id, modified=request.length)
        response.offset, response.data = request.offset, bytes(self.memory[self._span(request, request.payload_length)])
        if request.length <= MAX_ACK_DATA:
            return response
        self.read_data.append((pdc, response))
        return accepted(request)

    def _take_atomic(self, request: Request) -> Response:
        kind, datatype, operands = unpack("!BB2x", request.data)
        swap = kind == COMPARE_SWAP and request.opcode == Op.FETCH
        require(datatype == UINT64 and (swap or kind == SUM), f"atomic {kind:#x} on type {datatype:#x}")
        require(request.flags & (SOM | EOM) == SOM | EOM, "an atomic is not one packet")
        require(len(operands) >= request.length == (32 if swap else 8), "an atomic has the wrong length")
        require(request.buffer_offset % 8 == 0, "an atomic is not aligned")
        span = self._span(request, 8)
        (old,) = struct.unpack("=Q", self.memory[span])
        if swap:
            compare, value, _ = unpack("!8xQ8xQ", operands)
            new = value if old == compare else old
        else:
            new = (old + unpack("!Q", operands)[0]) % 2**64
        self.memory[span] = struct.pack("=Q", new)
        if request.opcode == Op.ATOMIC:
            return accepted(request)
        result = struct.pack("!Q", old)
        return Response(Reply.WITH_DATA, Code.OK, request.message_id, modified=request.length, data=result)


def accepted(request: Request) -> Response:
    return Response(Reply.DEFAULT, Code.OK, request.message_id, request.generation, modified=request.length)


def check_read_data_answer(data: Response, response: Response | None) -> None:
    if response and (modified := modified_length(response, len(data.data))) is not None:
        require(response.code == Code.OK and modified == data.modified, f"read data draws {response}")
