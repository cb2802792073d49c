#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Strict mode against an independent peer that behaves as the reference provider does."""

import os
import socket
import sys
import zlib
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

SYSTEM_PYTHON = "/usr/bin/python3"

if not (sys.version_info >= (3, 10) and find_spec("crc32c") and find_spec("cryptography")):
    # The first python3 on PATH may not be the one that has the system's packages.
    if sys.executable != SYSTEM_PYTHON and os.access(SYSTEM_PYTHON, os.X_OK):
        os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, *sys.argv])
    print("SKIP: this needs Python 3.10, python3-crc32c and python3-cryptography")
    sys.exit(77)

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "util/common"))
import exchanges
from lab_case import NETLAB, PAIR_HOST1, LabCase, main, on, run, tool
from peer.link import Fabric
from peer.target import KEY
from peer.tss import Domain
from peer.wire import Address, Op, Type
from session import PROVIDER_MAC, Driven, Session

LOSS = 0.02
KINDS = ("unordered", "ordered", "datagram")
# The provider's address, and the peer's.
IPV4 = ("10.10.0.1", PAIR_HOST1)
IPV6 = ("fd00:10::1", "fd00:10::2")


def setUpModule() -> None:
    for command in ([NETLAB, "pair"], [*on(0), "ip", "link", "set", "eth0", "address", PROVIDER_MAC]):
        result = run(*command)
        assert result.returncode == 0, result.stderr


class InteropCase(LabCase):
    def exchange(self, fabric: Fabric, hosts: tuple[str, str] = IPV4, kinds: tuple[str, ...] = KINDS) -> None:
        for kind in kinds:
            seed = zlib.crc32(f"{self.id()} {kind}".encode())
            own, far = Address(ip_address(hosts[1])), Address(ip_address(hosts[0]))
            # With the reference's defaults at both ends, a mix-up of the two would not show.
            if fabric.udp:
                far = Address(far.ip, pid=3, index=9, initiator=4242)
            with self.subTest(kind), Driven(fabric, own, far, kind == "ordered", seed) as s:
                s.open(kind, own.standard() if fabric.udp else own.in_memory())
                self.assertEqual(s.name[6:], far.standard()[6:])
                if kind == "datagram":
                    exchanges.datagrams(s)
                else:
                    self.exchange_reliably(s)
                s.finish()
                for loss in (s.peer.link.inbound, s.peer.link.outbound):
                    self.assertEqual(loss.dropped > 0, fabric.loss > 0)

    def exchange_reliably(self, s: Driven) -> None:
        exchanges.sends(s)
        self.assertEqual(set(s.peer.pds.requests), {Type.ROD if s.ordered else Type.RUD})
        exchanges.header_data(s)
        exchanges.writes(s)
        exchanges.reads(s)
        exchanges.atomics(s)
        exchanges.early_sends_of_provider(s)
        exchanges.early_sends_of_peer(s)
        if s.ordered:
            exchanges.new_generations(s)
        exchanges.close_and_reopen(s)
        s.until(s.peer.idle)


class Matrix(InteropCase):
    def test_udp_crc(self) -> None:
        self.exchange(Fabric(udp=True))

    def test_udp_crc_lossy(self) -> None:
        self.exchange(Fabric(udp=True, loss=LOSS))

    def test_udp_tss(self) -> None:
        self.exchange(Fabric(udp=True, domain=Domain("direct", with_ssi=True)))

    def test_udp_tss_lossy(self) -> None:
        self.exchange(Fabric(udp=True, domain=Domain(with_ssi=True), loss=LOSS))

    def test_ip_crc(self) -> None:
        self.exchange(Fabric())

    def test_ip_crc_lossy(self) -> None:
        self.exchange(Fabric(loss=LOSS))

    def test_ip_tss(self) -> None:
        self.exchange(Fabric(domain=Domain()))

    def test_ip_tss_lossy(self) -> None:
        self.exchange(Fabric(domain=Domain(), loss=LOSS))

    def test_ipv6(self) -> None:
        if not Path("/proc/sys/net/ipv6").exists():
            self.skipTest("the kernel has no IPv6")
        for host, address in enumerate(IPV6):
            self.expect(0, *on(host), "sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6")
            self.ip(host, f"address add {address}/64 dev eth0 nodad")
        self.exchange(Fabric(), IPV6, ("unordered",))
        self.exchange(Fabric(domain=Domain()), IPV6, ("ordered", "datagram"))


class Perf(LabCase):
    def test_peer(self) -> None:
        own, far = Address(ip_address(IPV4[1])), Address(ip_address(IPV4[0]))
        for name in (f"fi_addr_uet://{own.ip}/0/15/16", own.standard().hex()):
            for test, opcode in (("write", Op.WRITE), ("read", Op.READ)):
                with self.subTest(name=name, test=test), Session(Fabric(), own, far, False, 0) as s:
                    options = f"--key {KEY} -t {test} -n 50 -s 4096 --idle sleep --timeout 60s"
                    s.start([tool("perf"), "--peer", name, *options.split()])
                    s.finish()
                    self.assertEqual(s.peer.target.served, {opcode: 50 * 4096})


if __name__ == "__main__":
    if "UET_LAB_INSIDE" in os.environ:
        try:
            socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM).close()
        except OSError as error:
            print(f"SKIP: no packet socket: {error}")
            sys.exit(77)
    main()
