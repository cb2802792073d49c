#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""uet_dump, on captures made for the purpose."""

import random
import struct
import tempfile
import unittest

import captures
from captures import Route, ack, nack, pcap, pcapng, pieces, probe, send, uet_dump

# A ROD send of three bytes along the default Route.
PLAIN = bytes.fromhex(
    "198cffff0102030400110007052b1234010000070009000a0000000000000020"
    "0000000b1122334455667788000000000000000000000003aabbcc"
)
BRIEF = "ROD_REQ pdc=17>syn psn=16909060 ar | SEND msg=4660 len=3 match=0x1122334455667788 som eom | 3 bytes"
GOOD = Route().datagram(PLAIN + bytes.fromhex("cc15b6cb"))


class Captures(unittest.TestCase):
    def expect(self, capture: bytes, totals: str, *args: str, status: int = 0) -> list[str]:
        result = uet_dump(capture, *args)
        self.assertEqual((result.status, result.lines[-1]), (status, totals), result)
        return result.lines

    def test_every_container(self) -> None:
        ip = struct.pack("!H", 0x0800)
        for capture in (
            pcap(GOOD),
            pcapng(GOOD),
            pcap(bytes(12) + ip + GOOD + bytes(7), link=captures.ETHERNET),
            pcap(bytes(12) + bytes.fromhex("88a8000181000002") + ip + GOOD, link=captures.ETHERNET),
            pcap(bytes(14) + ip + GOOD, link=captures.LINUX_SLL),
            pcap(ip + bytes(18) + GOOD, link=captures.LINUX_SLL2),
        ):
            lines = self.expect(capture, "1 UET packets in 1 of 1 frames, 1 good")
            self.assertEqual(lines[0], f"1 0.000000 192.168.42.1:48879 > 192.168.42.2:4793 {BRIEF}")

    def test_native_and_ipv6(self) -> None:
        native = Route().ip(bytes.fromhex("beef0000") + PLAIN + bytes.fromhex("ab966c64"), protocol=253)
        six = Route("fd00::1", "fd00::2")
        capture = pcap(native, six.datagram(six.seal(PLAIN), tos=3))
        lines = self.expect(capture, "2 UET packets in 2 of 2 frames, 2 good")
        self.assertEqual(lines[1], f"2 0.000001 [fd00::1]:48879 > [fd00::2]:4793 {BRIEF} [CE]")

    def test_ports(self) -> None:
        capture = pcap(*(Route(dport=port).burst(PLAIN) for port in (4792, 4793, 5304, 5305)))
        self.expect(capture, "2 UET packets in 2 of 4 frames, 2 good")
        self.expect(capture, "1 UET packets in 1 of 4 frames, 1 good", "--port", " 5305 ")

    def test_services(self) -> None:
        parts = [send(i, bytes(1111), 1111 * i, 9999) for i in range(3)]
        server = Route("192.168.42.2", "192.168.42.1", sport=50000, dport=40000, service=7000)
        client = Route(sport=16384, dport=7000)
        capture = pcap(client.burst(PLAIN), server.burst(*parts, ack(7)), client.burst(PLAIN))
        self.expect(capture, "5 UET packets in 2 of 3 frames, 5 good")
        self.expect(capture, "6 UET packets in 3 of 3 frames, 6 good", "--port", "7000")

    def test_any_changed_byte_fails_the_crc(self) -> None:
        covered = [*range(12, 22), *range(28, len(GOOD))]
        frames = [GOOD[:at] + bytes([GOOD[at] ^ 1]) + GOOD[at + 1 :] for at in covered]
        n = len(frames)
        self.expect(pcap(*frames), f"{n} UET packets in {n} of {n} frames, {n} with a bad CRC", status=1)
        self.assertIn("--no-crc", uet_dump(pcap(*frames)).errors)

    def test_bursts_are_split(self) -> None:
        parts = [send(i, bytes(1111), 1111 * i, 9999) for i in range(3)]
        capture = pcap(Route().burst(*parts, ack(7)), Route().burst(*parts), Route().burst(ack(8), ack(9)))
        lines = self.expect(capture, "9 UET packets in 3 of 3 frames, 9 good")
        self.assertIn("offset=2222 | 1111 bytes", lines[2])
        self.assertIn("ACK pdc=34>17 cack=7", lines[3])

    def test_packets_cut_short(self) -> None:
        trimmed = Route().ip(GOOD[20:44])
        lines = self.expect(pcap(trimmed), "1 UET packets in 1 of 1 frames, 1 trimmed")
        self.assertTrue(lines[0].endswith("psn=16909060 ar [trimmed]"), lines)
        self.expect(pcap(GOOD, snap=60), "1 UET packets in 1 of 1 frames, 1 captured in part")
        lines = self.expect(pcap(Route().burst(PLAIN[:30])), "1 UET packets in 1 of 1 frames, 1 malformed", status=1)
        self.assertIn("[SES header cut short]", lines[0])

    def test_summary_pairs_requests_with_answers(self) -> None:
        def out(port: int) -> Route:  # slot 0 to slot 2
            return Route("10.0.0.1", "10.0.0.2", port, 4795)

        back = Route("10.0.0.2", "10.0.0.1", 16384 + 2 * 64 + 5, 4793)
        capture = pcap(
            out(16384).burst(send(1, b"abc"), send(2, b"def")),
            out(16447).burst(send(2, b"def", retx=True)),
            back.burst(nack(2, 0x0A)),
            back.burst(ack(1), ack(2, marked=True)),
        )
        head, row, _ = self.expect(capture, "6 UET packets in 4 of 4 frames, 6 good", "--summary")
        self.assertEqual(
            " ".join(map("=".join, zip(head.split(), row.split()))),
            "SENDER=10.0.0.1:4793 RECEIVER=10.0.0.2:4795 PDC=17 MODE=ROD "
            "REQUESTS=3 BYTES=9 RESENT=1 PATHS=2 ACKS=2 ECN=1 NACKS=1",
        )

    def test_probes(self) -> None:
        challenge = probe(0, "10.0.0.1", "fd00::1", flags=1, tested=1472, length=1468)
        capture = pcap(Route().burst(challenge), Route().burst(probe(1, flags=2), probe(1), ack(7)))
        lines = self.expect(capture, "4 UET packets in 2 of 2 frames, 4 good")
        self.assertEqual(
            [line.split(" ", 5)[5] for line in lines[:2]],
            [
                "CHALLENGE home=10.0.0.1:4795 stamp=77 tests=1472 rails=10.0.0.1:4795,[fd00::1]:4795 from-alias"
                " | 1344 bytes",
                "RESPONSE home=10.0.0.1:4795 stamp=77 mirrored",
            ],
        )

    def test_pieces_count_as_one_request(self) -> None:
        capture = pcap(Route().burst(*pieces(send(9, bytes(4096), retx=True), 5)))
        lines = self.expect(capture, "5 UET packets in 1 of 1 frames, 5 good")
        self.assertIn(" PIECE 1/5 id=0xbee whole=4152 | ROD_REQ pdc=17>34 psn=9 retx | SEND ", lines[0])
        self.assertTrue(lines[4].endswith(" PIECE 5/5 id=0xbee whole=4152 | 828 bytes"), lines)
        self.assertEqual(lines[-2].split()[4:7], ["1", "4096", "1"])
        lines = self.expect(pcap(capture[40:], snap=128), "1 UET packets in 1 of 1 frames, 1 captured in part")
        self.assertIn("PIECE 1/5 id=0xbee whole=4152 | ROD_REQ", lines[0])

    def test_bad_path_packets(self) -> None:
        for cause, packet in captures.bad_path_packets():
            lines = self.expect(pcap(Route().burst(packet)), "1 UET packets in 1 of 1 frames, 1 malformed", status=1)
            self.assertTrue(lines[0].endswith(f"[{cause}]"), (cause, lines))

    def test_damaged_frames(self) -> None:
        rng = random.Random(4793)
        frames = [GOOD[:cut] for cut in range(1, len(GOOD))]
        frames += [Route().datagram(rng.randbytes(rng.randrange(120))) for _ in range(3000)]
        frames += [bytes(b if rng.random() < 0.9 else rng.randrange(256) for b in GOOD) for _ in range(3000)]
        frames += [Route().burst(bytes([0xF0, n % 3, 0, n % 11]) + rng.randbytes(n % 400)) for n in range(1000)]
        for arg in ("--summary", "--no-crc", "--fields"):
            result = uet_dump(pcap(*frames), arg)
            self.assertEqual((result.status, result.errors), (1, ""))
            self.assertIn(f"of {len(frames)} frames", result.lines[-1])

    def test_a_cut_file_keeps_its_packets(self) -> None:
        result = uet_dump(pcap(GOOD, GOOD)[:-5])
        self.assertEqual((result.status, result.lines[-1]), (1, "1 UET packets in 1 of 1 frames, 1 good"))
        self.assertIn("truncated", result.errors)


class Encrypted(unittest.TestCase):
    KEY = "34448a064292601b11a0978f56a2d34cf3fc35ede1a6bc04f8db3e5243a2b0ca"
    CLUSTER = f"format=1\nmode=cluster\nsdi=1\nssi=none\nepoch=1\nrekey_mask=0xffff00000000\nkey0={KEY}\n"
    DIRECT = f"format=1\nmode=direct\nsdi=1\nssi=9\nepoch=1\nsend=1\nkey1={KEY}000102030405060708090a0b\n"
    # PLAIN, sealed in each of those domains.
    IN_CLUSTER = bytes.fromhex(
        "080000011dc074e500000023"
        "4da0024c9907071acec67b4257193d66330746aa151599754735342dea71f334"
        "6d60a4eee335938ba51e70ec904a218172906f120ef67972f71275"
        "0083f9e0844fa43a171f404a9d5a692c"
    )
    IN_DIRECT = bytes.fromhex(
        "0d000001000000071dc074e500000023"
        "ad02fcec1b5cacf13f909c41735c535a8ed6e5228b37a488cce7c37108193f4a"
        "ab4e9bf2025d7f2c3039f32659c62edef7e33df53636e6a0d1e876"
        "d1b8f7057c8951d5a3b064aa70c9e39d"
    )

    def decrypt(self, keys: str, *payloads: bytes) -> captures.Result:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(keys)
            file.flush()
            return uet_dump(pcap(*map(Route().datagram, payloads)), "--key-file", file.name)

    def test_known_answers_in_a_burst(self) -> None:
        for keys, packet in ((self.CLUSTER, self.IN_CLUSTER), (self.DIRECT, self.IN_DIRECT)):
            result = self.decrypt(keys, packet * 2)
            self.assertEqual((result.status, result.errors), (0, ""))
            self.assertEqual([line.endswith(f"| {BRIEF}") for line in result.lines[:2]], [True, True])

    def test_without_the_key(self) -> None:
        result = uet_dump(pcap(Route().datagram(self.IN_DIRECT)))
        self.assertEqual((result.status, result.lines[-1]), (0, "1 UET packets in 1 of 1 frames, 1 encrypted"))
        self.assertTrue(result.lines[0].endswith(f"TSS sdi=1 ssi=7 counter={0x74E500000023}"))

    def test_what_is_not_authentic_stays_hidden(self) -> None:
        result = self.decrypt(self.CLUSTER, self.IN_CLUSTER[:-1] + b"x", self.IN_DIRECT, self.IN_CLUSTER[:20])
        self.assertEqual(
            (result.status, result.lines[-1]), (1, "3 UET packets in 3 of 3 frames, 2 not authentic, 1 malformed")
        )
        self.assertNotIn("SEND", "".join(result.lines))

    def test_bad_key_file(self) -> None:
        result = self.decrypt(self.CLUSTER.replace("sdi=1", "sdi=x"), self.IN_CLUSTER)
        self.assertEqual((result.status, result.lines), (1, []))
        self.assertIn("sdi", result.errors)


class Hex(unittest.TestCase):
    def test_as_people_paste_it(self) -> None:
        text = b"# a comment\r\n\r\n 0x30000000\r\n30:00:00:00 # another\n30 00 00 00 AB"
        uud = "pds.type=0x6 pds.next_hdr=0x0"
        self.assertEqual(uet_dump(text, "-xn").lines, [uud, uud, uud + " data=ab"])
        self.assertEqual(uet_dump(b"30000000cafef00d", "-x").lines, [uud + " crc=0xcafef00d"])

    def test_fields_of_path_packets(self) -> None:
        packets = probe(1, "10.0.0.1", "fd00::1", flags=2, tested=1472), pieces(bytes.fromhex("30000000abcdef"), 2)[1]
        rail = "rail.slot=0x2 rail.mbits_per_s=0x61a8 rail.max_packet_len=0x230c rail.listed="
        self.assertEqual(
            uet_dump("\n".join(packet.hex() for packet in packets).encode(), "-xn").lines,
            [
                "path.type=0x1e path.kind=0x1 path.mirrored=0x1 path.from_alias=0x0 path.rail_count=0x2 "
                "path.tested_len=0x5c0 path.nonce=0xa1 path.stamp=0x4d path.proof=0xa3 path.token=0xa4 "
                f"path.cookie=0xa5 path.ip=0xffff0a000001 path.slot=0x2 rail.ip=0xffff0a000001 {rail}0x0 "
                f"rail.ip=0xfd000000000000000000000000000001 {rail}0x1",
                "path.type=0x1e path.kind=0x2 piece.whole_len=0x7 piece.index=0x1 piece.count=0x2 piece.id=0xbee "
                "data=abcdef",
            ],
        )

    def test_a_bad_line_keeps_its_place(self) -> None:
        result = uet_dump(b"3g\n300\n3000\nf800\n30000000\n3380ffff\n", "--hex", "--no-crc")
        self.assertEqual(result.status, 1)
        self.assertEqual(
            result.lines,
            [
                "error: line 1: not hexadecimal",
                "error: line 2: odd number of digits",
                "error: line 3: PDS header cut short",
                "error: line 4: unknown PDS type",
                "pds.type=0x6 pds.next_hdr=0x0",
                "error: line 6: unknown next header",
            ],
        )


class CommandLine(unittest.TestCase):
    def test_help_and_version(self) -> None:
        self.assertIn("Usage: uet_dump", uet_dump(b"", "--help").lines[0])
        self.assertRegex(uet_dump(b"", "--version").lines[0], r"^uet_dump \d+\.\d+")

    def test_errors_name_their_cause(self) -> None:
        cases: list[tuple[int, str, bytes, list[str]]] = [
            (2, "unknown option '--bogus'", b"", ["--bogus"]),
            (2, "unknown option '-z'", b"", ["--hex", "-zn"]),
            (2, "'--port' needs a value", b"", ["--port"]),
            (2, "'--hex=1' takes no value", b"", ["--hex=1"]),
            (2, "1 to 65535, not '65536'", b"", ["-p65536"]),
            (2, "one file", b"", ["a", "b"]),
            (1, "é\\x1b[2J\\xc2\\x9b\\xff: No such file", b"", ["é\x1b[2J\x9b\udcff"]),
            (1, "Is a directory", b"", ["--hex", "/"]),
            (1, "unknown file format", bytes(100), []),
            (1, "cannot read link type", pcap(link=105), []),
        ]
        for status, cause, data, args in cases:
            result = uet_dump(data, *args)
            self.assertEqual(result.status, status, result)
            self.assertIn(cause, result.errors)


if __name__ == "__main__":
    unittest.main()
