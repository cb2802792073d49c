# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Each kind of operation, in each direction, with its data checked."""

import struct
from collections.abc import Sequence

from peer.initiator import Operation
from peer.target import KEY, Receive
from peer.wire import COMPARE_SWAP, SUM, Code, Op
from session import Driven, Posted

# The last is more than a window of packets.
SIZES = (0, 1, 16, 17, 1024, 1025, 4096, 20_000, 140_000)
LONG = 200_000
TAG = 0x8877665544332211
HEADER_DATA = 0x0102030405060708


def complete(s: Driven, *operations: Posted | Operation | Receive) -> None:
    s.until(lambda: all(operation.done for operation in operations))


def same(got: Sequence[bytes | bytearray], sent: Sequence[bytes], in_order: bool = True) -> None:
    equal = list(got) == list(sent) if in_order else sorted(map(bytes, got)) == sorted(sent)
    assert equal, f"wrong data: sizes {[*map(len, got)]} for {[*map(len, sent)]}"


def messages(s: Driven) -> list[bytes]:
    return [s.random.randbytes(size) for size in SIZES]


def sends(s: Driven) -> None:
    for tags in ([None] * len(SIZES), range(TAG, TAG + len(SIZES))):
        in_order = s.ordered or tags[0] is not None
        data = messages(s)
        there = [s.peer.receive(LONG, tag) for tag in tags]
        complete(s, *there, *map(s.send, data, tags))
        same([receive.data for receive in there], data, in_order)

        data = messages(s)
        here = [s.receive(max(SIZES), tag) for tag in tags]
        s.until(lambda: here[-1].posted)
        complete(s, *here, *map(s.peer.initiator.send, data, tags))
        same([s.received(receive) for receive in here], data, in_order)
        assert [receive.tag for receive in here] == [tag or 0 for tag in tags]


def header_data(s: Driven) -> None:
    data, place = s.random.randbytes(100), s.allocate(100)
    there, here = s.peer.receive(100), s.receive(100)
    complete(s, there, s.send(data, None, HEADER_DATA), s.post("write", data, place, HEADER_DATA + 1))
    complete(s, here, s.peer.initiator.send(data, None, HEADER_DATA + 2))
    complete(s, s.peer.initiator.write(KEY, place, data, HEADER_DATA + 3))
    s.until(lambda: s.write_data)
    got = [there.header_data, *s.peer.target.write_data, here.header_data, *s.write_data]
    assert got == [HEADER_DATA + step for step in range(4)], got


def writes(s: Driven) -> None:
    data = messages(s)
    places = [s.allocate(size) for size in SIZES]
    posted = [s.post("write", each, place) for each, place in zip(data, places)]
    complete(s, *posted, *[s.peer.initiator.write(KEY, place, each[::-1]) for each, place in zip(data, places)])
    same([s.peer.target.memory[place : place + size] for place, size in zip(places, SIZES)], data)
    same([s.load(place, size)[::-1] for place, size in zip(places, SIZES)], data)


def expose(s: Driven, data: bytes) -> int:
    """Puts the data in the peer's region."""
    place = s.allocate(len(data))
    s.peer.target.memory[place : place + len(data)] = data
    return place


def reads(s: Driven) -> None:
    data = messages(s)
    here = [s.post("read", bytes(len(each)), expose(s, each)) for each in data]
    there = [s.peer.initiator.read(KEY, s.store(each[::-1]), len(each)) for each in data]
    complete(s, *here, *there)
    same([s.load(read.offset, size) for read, size in zip(here, SIZES)], data)
    same([read.result[::-1] for read in there], data)


def atomics(s: Driven) -> None:
    value = s.random.getrandbits(64)
    there, here = expose(s, struct.pack("=Q", value)), s.store(struct.pack("=Q", value))
    for verb, hit in [("add", True), ("fetch_add", True), ("swap", True), ("swap", False)] * 3:
        operand, compare = s.random.getrandbits(64), value if hit else value ^ 1
        ours = s.post(verb, struct.pack("=3Q", operand, compare, 0), there)
        if verb == "swap":
            theirs = s.peer.initiator.atomic(Op.FETCH, KEY, here, COMPARE_SWAP, compare, operand)
        else:
            theirs = s.peer.initiator.atomic(Op.ATOMIC if verb == "add" else Op.FETCH, KEY, here, SUM, operand)
        complete(s, ours, theirs)
        if verb != "add":
            assert s.load(ours.offset + 16, 8) == struct.pack("=Q", value), f"the provider's {verb} fetched wrongly"
            assert theirs.result == struct.pack("!Q", value), f"the peer's {verb} fetched wrongly"
        value = (value + operand) % 2**64 if verb != "swap" else operand if hit else value
        same([s.peer.target.memory[there : there + 8], s.load(here, 8)], [struct.pack("=Q", value)] * 2)


def early_sends_of_provider(s: Driven) -> None:
    """The peer defers a long message on RUD, and turns away all others."""
    setbacks = s.peer.target.setbacks
    for tag in (None, TAG):
        for sizes in ((3000, 10, 2000) if s.ordered else (3000,), (LONG,)):
            expected = Code.OK if sizes == (LONG,) and not s.ordered else Code.NO_MATCH
            data = [s.random.randbytes(size) for size in sizes]
            setbacks.clear()
            posted = [s.send(each, tag) for each in data]
            s.until(lambda: expected in setbacks)
            there = [s.peer.receive(LONG, tag) for _ in data]
            complete(s, *there, *posted)
            same([receive.data for receive in there], data)


def early_sends_of_peer(s: Driven) -> None:
    """The provider buffers a short message. It must defer a long one that allows it."""
    setbacks = s.peer.initiator.setbacks
    for tag in (None, TAG):
        for size in (3000, LONG):
            data = s.random.randbytes(size)
            setbacks.clear()
            send = s.peer.initiator.send(data, tag)
            s.until(lambda: send.done or setbacks)
            assert s.ordered or size != LONG or Code.OK in setbacks, "the provider did not defer"
            here = s.receive(size, tag)
            complete(s, here, send)
            same([s.received(here)], [data])


def new_generations(s: Driven) -> None:
    """On ROD, another sender's early message would change the generation of RMA too."""
    target = s.peer.target
    data, word = s.random.randbytes(5000), struct.pack("=3Q", 1, 0, 0)
    place, counter = s.allocate(len(data)), s.allocate(8)
    posted = []
    for verb, buffer, remote in [("write", data, place), ("read", bytes(5000), place), ("fetch_add", word, counter)]:
        target.generations[False] += 1
        target.setbacks.clear()
        posted.append(s.post(verb, buffer, remote))
        complete(s, posted[-1])
        assert Code.BAD_GENERATION in target.setbacks
    same([s.load(posted[1].offset, len(data)), target.memory[counter : counter + 8]], [data, word[:8]])


def close_and_reopen(s: Driven) -> None:
    """The peer closes its own PDC, and asks the provider to close the others."""
    s.until(s.peer.idle)
    old = list(s.peer.pds.pdcs.values())
    assert {pdc.initiator for pdc in old} == {False, True}
    for pdc in old:
        pdc.close_wanted = True
    s.until(lambda: not s.peer.pds.pdcs)

    data = s.random.randbytes(5000)
    there, here = s.peer.receive(len(data)), s.receive(len(data))
    complete(s, there, here, s.send(data), s.peer.initiator.send(data[::-1]))
    same([there.data, s.received(here)[::-1]], [data, data])


def datagrams(s: Driven) -> None:
    """Batches are small enough for any socket, so only those that the peer drops are missing."""
    link = s.peer.link
    ours: list[bytes] = []
    theirs: list[bytes] = []
    there: list[Receive] = []
    here: list[Posted] = []
    for _ in range(12):
        batch = [s.random.randbytes(size) for size in (0, 1, 1024, *s.random.sample(range(2, 1024), 22))]
        there += [s.peer.receive(1024) for _ in batch]
        here += [s.receive(1024) for _ in batch]
        complete(s, *map(s.send, batch))
        for data in batch:
            dropped = link.outbound.dropped
            s.peer.initiator.datagram(data)
            theirs += [data] if dropped == link.outbound.dropped else []
        ours += batch
        s.until(lambda: sum(receive.done for receive in there) + link.inbound.dropped == len(ours))
        complete(s, *here[: len(theirs)])
    same([s.received(receive) for receive in here if receive.done], theirs, in_order=False)
    for receive in there:
        if receive.done:
            assert receive.data in ours, "a datagram has wrong data, or came twice"
            ours.remove(bytes(receive.data))
