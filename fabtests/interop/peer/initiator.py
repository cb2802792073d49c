# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The SES of the side that starts operations."""

import itertools
import struct
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from .pdc import ENTROPY, Pdc
from .pds import Pds
from .wire import (
    DEFERRABLE,
    EOM,
    HEADER_DATA,
    JOB_ID,
    MAX_RETRIES,
    PAYLOAD_MTU,
    RELATIVE,
    SOM,
    TAGGED,
    UINT64,
    UUD_HEADER,
    Address,
    Code,
    Next,
    Op,
    Reply,
    Request,
    Response,
    Type,
    require,
)

DEFERRABLE_FROM = 8192
FIRST_BACKOFF_S = 0.05


@dataclass(eq=False)
class Operation:
    opcode: Op
    length: int
    data: bytes = b""
    match: int = 0
    address: int = 0
    header_data: int | None = None
    message_id: int = 0
    token: int = 0
    result: bytearray = field(default_factory=bytearray)
    done: bool = False

    offset: int = 0  # bytes sent or asked for in this attempt
    started: bool = False
    unacked: int = 0
    awaited: int = 0  # packets of read data, or the result of an atomic
    retries: int = 0
    not_before: float = 0
    setback: int | None = None  # the code that ended this attempt; OK defers it
    far_token: int | None = None  # from a ready-to-restart

    @property
    def all_sent(self) -> bool:
        return self.started and self.offset == self.length


class Initiator:
    def __init__(self, pds: Pds, own: Address, far: Address, ordered: bool) -> None:
        self.pds, self.own, self.far, self.ordered = pds, own, far, ordered
        self.operations: list[Operation] = []
        self.holder: Operation | None = None  # Messages do not interleave.
        self.message_ids, self.tokens = itertools.count(), itertools.count()
        self.generations = {False: 0, True: 0}  # by whether a message is tagged
        self.setbacks: Counter[int] = Counter()

    def _post(self, operation: Operation) -> Operation:
        operation.message_id = next(self.message_ids)
        self.operations.append(operation)
        return operation

    def send(self, data: bytes, tag: int | None = None, header_data: int | None = None) -> Operation:
        operation = Operation(Op.SEND if tag is None else Op.TAGGED_SEND, len(data), data, tag or 0, 0, header_data)
        if len(data) >= DEFERRABLE_FROM and not self.ordered:
            operation.opcode = Op.DEFERRABLE_SEND if tag is None else Op.DEFERRABLE_TAGGED_SEND
            operation.token = next(self.tokens)
            operation.address = operation.token << 32
        return self._post(operation)

    def write(self, key: int, address: int, data: bytes, header_data: int | None = None) -> Operation:
        return self._post(Operation(Op.WRITE, len(data), data, key, address, header_data))

    def read(self, key: int, address: int, length: int) -> Operation:
        return self._post(Operation(Op.READ, length, b"", key, address, result=bytearray(length)))

    def atomic(self, opcode: Op, key: int, address: int, kind: int, *operands: int) -> Operation:
        data = b"".join(operand.to_bytes(8 if len(operands) == 1 else 16, "big") for operand in operands)
        extension = struct.pack("!BBBx", kind, UINT64, 0x02)
        return self._post(Operation(opcode, len(data), extension + data, key, address))

    def invite(self, token: int) -> None:
        """The sender's token goes in the low half. No buffer is reserved, so ours is 0."""
        self._post(Operation(Op.READY_TO_RESTART, 0, match=token))

    def datagram(self, data: bytes) -> None:
        operation = Operation(Op.SEND, len(data), data, message_id=next(self.message_ids))
        self.pds.link.send(UUD_HEADER + self._next_request(operation).pack(), ENTROPY)

    def progress(self) -> None:
        # On ROD the reference has one message outstanding.
        for operation in self.operations[: 1 if self.ordered else None]:
            self._settle(operation)
            while not operation.all_sent and self.holder in (None, operation):
                pdc = self.pds.initiate()
                if pdc.close_wanted or not pdc.has_room() or time.monotonic() < operation.not_before:
                    break
                self._transmit(pdc, operation)

    def _settle(self, operation: Operation) -> None:
        if not operation.all_sent or operation.unacked or operation.awaited:
            return
        if self.holder is operation:
            self.holder = None
        if operation.setback is None:
            operation.done = True
            self.operations.remove(operation)
            return
        if operation.setback == Code.OK:
            if operation.far_token is None:
                return
            # It starts again from its first byte, whatever the ready-to-restart asks for.
            operation.address, operation.far_token = operation.token << 32 | operation.far_token, None
        elif operation.setback != Code.BAD_GENERATION:
            operation.not_before = time.monotonic() + FIRST_BACKOFF_S * 2**operation.retries
        require(operation.retries < MAX_RETRIES, f"no try is left for message {operation.message_id}")
        operation.retries += 1
        operation.offset, operation.started, operation.setback = 0, False, None

    def _transmit(self, pdc: Pdc, operation: Operation) -> None:
        request = self._next_request(operation)
        fetches = operation.opcode in (Op.READ, Op.FETCH)
        operation.unacked += 1
        operation.awaited += fetches and operation.setback is None
        self.holder = operation if fetches or not operation.all_sent else None
        kind = Type.ROD if self.ordered else Type.RUD
        pdc.request(kind, Next.REQUEST, request.pack(), operation.all_sent, partial(self._answered, operation))

    def _next_request(self, operation: Operation) -> Request:
        request = Request(operation.opcode, RELATIVE, operation.message_id, length=operation.length)
        request.initiator, request.match, request.buffer_offset = self.own.initiator, operation.match, operation.address
        if operation.opcode != Op.READY_TO_RESTART:
            request.pid, request.index = self.far.pid, self.far.index
            request.generation = self.generations[operation.opcode in TAGGED]
        size = min(PAYLOAD_MTU, operation.length - operation.offset)
        if operation.setback is not None:
            # An empty last packet ends the attempt.
            if operation.setback != Code.OK or operation.far_token is not None:
                request.opcode = Op.CANCEL
            request.extra, size = operation.offset, operation.length - operation.offset
        else:
            atomic = operation.opcode in (Op.ATOMIC, Op.FETCH)
            request.data = operation.data if atomic else operation.data[operation.offset : operation.offset + size]
            if operation.started:
                request.extra = size << 32 | operation.offset
            else:
                request.flags |= SOM | (0 if operation.header_data is None else HEADER_DATA)
                request.extra = operation.header_data or 0
        operation.offset, operation.started = operation.offset + size, True
        request.flags |= EOM if operation.all_sent else 0
        return request

    def _answered(self, operation: Operation, response: Response | None) -> None:
        operation.unacked -= 1
        if operation.opcode == Op.FETCH:
            require(response and response.opcode in (Reply.PLAIN, Reply.WITH_DATA), "an atomic's result is lost")
        if not response or (modified := modified_length(response, operation.length)) is None:
            return
        if operation.awaited and (response.opcode == Reply.WITH_DATA or response.code != Code.OK):
            operation.awaited -= 1
        if operation.setback is not None:
            return
        if response.code != Code.OK:
            retry = response.code in (Code.BAD_GENERATION, Code.DISABLED_GENERATION, Code.NO_MATCH)
            require(retry and operation.opcode != Op.READY_TO_RESTART, f"{operation.opcode.name} draws {response}")
            if response.code == Code.BAD_GENERATION:
                self.generations[operation.opcode in TAGGED] = response.generation
        elif modified or operation.opcode not in DEFERRABLE:
            require(modified == operation.length, f"{operation.opcode.name} of {operation.length} draws {response}")
            if operation.opcode == Op.FETCH:
                require(len(response.data) == 8, "an atomic's result is not one element")
                operation.result = bytearray(response.data)
            elif response.opcode == Reply.WITH_DATA:
                place(operation, response)
            return
        operation.setback = response.code
        self.setbacks[response.code] += 1

    def take_read_data(self, response: Response) -> Response:
        """The read is found by the response's own message id."""
        reads = [each for each in self.operations if each.opcode == Op.READ and each.message_id == response.message_id]
        require(reads and reads[0].awaited, f"read data has the unknown message id {response.message_id}")
        require(response.job_id == JOB_ID, "read data has the wrong JobID")
        reads[0].awaited -= 1
        place(reads[0], response)
        return Response(Reply.DEFAULT, Code.OK, response.message_id, response.generation, modified=reads[0].length)

    def take_invitation(self, request: Request) -> None:
        token = request.match & 0xFFFFFFFF
        sends = [each for each in self.operations if each.opcode in DEFERRABLE and each.token == token]
        require(sends, f"a ready-to-restart has the unknown tokens {request.match:#x}")
        require(request.initiator == self.own.initiator, "a ready-to-restart does not name the deferred sender")
        sends[0].far_token = request.match >> 32


def modified_length(response: Response, implied: int) -> int | None:
    """Returns None if the response says nothing."""
    require(response.opcode <= Reply.NOT_YET, f"unknown opcode in {response}")
    if response.opcode == Reply.NOT_YET or (response.opcode, response.code) == (Reply.DEFAULT, Code.NULL):
        return None
    if response.opcode == Reply.DEFAULT:
        require(response.code == Code.OK, f"an error is in {response}")
        return response.modified or implied
    return response.modified


def place(read: Operation, response: Response) -> None:
    end = response.offset + len(response.data)
    require(read.opcode == Op.READ and end <= read.length, "data does not fit its read")
    read.result[response.offset : end] = response.data
