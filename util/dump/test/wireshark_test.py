#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The Lua dissector, under tshark, on captures made for the purpose."""

import ipaddress
import random
import unittest

from captures import Route, ack, bad_path_packets, crc32c, dissect, need_tshark, pcap, pieces, probe, send, uet_dump


def true(text: str) -> bool:
    return text in ("1", "True")


class Dissector(unittest.TestCase):
    def test_ports_and_crc(self) -> None:
        routes = [Route(dport=port) for port in (4792, 4793, 5304, 5305)] + [Route("fd00::1", "fd00::2")]
        frames = [route.burst(send(psn, b"abc")) for psn, route in enumerate(routes)]
        frames.append(Route().datagram(Route(sport=1).seal(send(5, b"abc"))))
        self.assertEqual(
            [(p["pds.psn"], true(p["crc_ok"]), "bad_crc" in p) for p in dissect(pcap(*frames))],
            [("1", True, False), ("2", True, False), ("4", True, False), ("5", False, True)],
        )

    def test_directly_in_ip(self) -> None:
        packet = bytes.fromhex("beef0000") + send(3, b"abc")
        routes = [Route(), Route("fd00::1", "fd00::2")]
        frames = [route.ip(packet + crc32c(route.addresses() + packet), protocol=253) for route in routes]
        frames += [Route().ip(packet + bytes(4), protocol=253), Route().burst(send(4, b"abc"))]
        self.assertEqual(
            [(p["pds.psn"], true(p["crc_ok"])) for p in dissect(pcap(*frames))],
            [("3", True), ("3", True), ("3", False), ("4", True)],
        )

    def test_bursts_are_split(self) -> None:
        parts = [send(i, bytes(1111), 1111 * i, 9999) for i in range(3)]
        bursts = [parts, [*parts[1:], ack(7)], [send(5, b"abc"), ack(8)], [ack(8), ack(9)]]
        packets = dissect(pcap(*(Route().burst(*burst) for burst in bursts)))
        self.assertEqual([true(p["crc_ok"]) for p in packets], [True] * 10)

    def test_a_service_is_found_on_any_port(self) -> None:
        parts = [send(i, bytes.fromhex("f8001b58") * 9, 36 * i, 9999) for i in range(3)]
        routes = [Route(sport=50000, dport=port, service=7000) for port in (4793, 40001)]
        packets = dissect(pcap(*(route.burst(*parts, ack(7)) for route in routes)))
        self.assertEqual([true(p["crc_ok"]) for p in packets], [True] * 8)

    def test_encrypted_burst(self) -> None:
        payload = b"".join(bytes.fromhex(f"0d000001000000071dc074e50000002{i}") + bytes(40) for i in (3, 4))
        self.assertEqual(
            [(p["tss.ssi"], int(p["tss.counter"], 0)) for p in dissect(pcap(Route().datagram(payload)))],
            [("7", 0x74E500000023), ("7", 0x74E500000024)],
        )

    def test_packets_cut_short(self) -> None:
        whole = send(9, b"abc")
        trimmed, short = dissect(pcap(Route().ip(Route().burst(whole)[20:44]), Route().burst(whole[:30])))
        self.assertEqual(trimmed["pds.psn"], "9")
        self.assertFalse({"crc", "malformed"} & set(trimmed))
        self.assertIn("malformed", short)

    def test_path_packets_read_as_in_uet_dump(self) -> None:
        def number(name: str, text: str) -> int:
            return int(ipaddress.IPv6Address(text)) if name.endswith(".ip") else int(text, 0)

        parts = pieces(send(9, bytes(4096), retx=True), 5)
        capture = pcap(
            Route().burst(probe(0, "10.0.0.1", "fd00::1", flags=1, tested=1472, length=1468)),
            Route().burst(probe(1, "10.0.0.1", flags=2), probe(1, "10.0.0.2"), ack(7)),
            Route().burst(*parts),
            Route().burst(parts[-1], ack(7)),
            Route(service=7000).burst(*parts),
        )
        packets = dissect(capture)
        self.assertEqual([true(p["crc_ok"]) and "malformed" not in p for p in packets], [True] * 16)
        self.assertEqual(packets[4]["pds.psn"], "9")
        own = ("path.", "rail.", "piece.")
        for packet, line in zip(packets, uet_dump(capture, "--fields").lines):
            dumped = dict(word.split("=") for word in line.split() if word.startswith(own))
            self.assertEqual(
                {name: number(name, text) for name, text in packet.items() if name.startswith(own)},
                {name: int(text, 0) for name, text in dumped.items()},
            )

    def test_bad_path_packets(self) -> None:
        frames = [Route().burst(packet) for _, packet in bad_path_packets()]
        self.assertEqual(["malformed" in p for p in dissect(pcap(*frames))], [True] * len(frames))

    def test_random_bytes_raise_no_lua_error(self) -> None:
        rng = random.Random(4793)
        frames = [Route().datagram(rng.randbytes(rng.randrange(1, 120))) for _ in range(1000)]
        for n in range(300):
            start = bytes([0xF0, n % 3, 0, n % 11, n % 2, n % 5])
            frames.append(Route().datagram(start + rng.randbytes(rng.randrange(350))))
        self.assertEqual(len(dissect(pcap(*frames))), len(frames))


if __name__ == "__main__":
    need_tshark()
    unittest.main()
