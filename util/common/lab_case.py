# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the tests of uet_info and uet_stat share. They run in a private network."""

import os
import subprocess
import sys
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path

SRCDIR = Path(__file__).resolve().parents[2]
NETLAB = str(SRCDIR / "fabtests/lab/netlab")
HOST0, HOST1 = "10.10.0.1", "10.11.1.1"  # of `netlab ecmp`
PAIR_HOST1 = "10.10.0.2"  # of `netlab pair`
PATIENCE_S = 60


def tool(name: str) -> str:
    return str(Path(os.environ["UET_BUILDDIR"], "util", name, f"uet_{name}").resolve())


def on(host: int | str) -> list[str]:
    return [NETLAB, "exec", str(host), "env", "FI_UET_IFACE=eth0"]


def on_all_nics(host: int) -> list[str]:
    return [NETLAB, "exec", str(host), "env", "-u", "FI_UET_IFACE"]


def run(*command: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )


class LabCase(unittest.TestCase):
    def expect(self, status: int, *command: str, **variables: str) -> str:
        """Returns what the command printed, errors last."""
        result = run(*command, **variables)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def start(self, command: Sequence[str]) -> "subprocess.Popen[str]":
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not holds():
            self.assertLess(time.monotonic(), deadline, "it never came true")
            time.sleep(0.1)

    def make_ecmp(self) -> None:
        self.addCleanup(run, NETLAB, "down")
        self.expect(0, NETLAB, "ecmp")

    def make_pair(self, nics: int) -> None:
        """Hosts 0 and 1, whose ethN are joined and have 10.10.N.1 and 10.10.N.2."""
        self.addCleanup(run, NETLAB, "down")
        self.expect(0, NETLAB, "pair")
        for nic in range(1, nics):
            self.join(f"eth{nic}", f"10.10.{nic}.1/24", f"10.10.{nic}.2/24")

    def join(self, device: str, *addresses: str, far_index: int = 0) -> None:
        """Gives hosts 0 and 1 a further cable, with these addresses at its ends."""
        index = f"index {far_index}" if far_index else ""
        self.ip(0, f"link add {device} type veth peer name {device} {index} netns netlab-h1")
        for host, address in enumerate(addresses):
            self.expect(0, *on(host), "ethtool", "-K", device, "tx-udp-segmentation", "off")
            self.ip(host, f"address add {address} dev {device}", f"link set {device} up")
        self.wait_until(lambda: all("state UP" in self.ip(host, f"link show {device}") for host in (0, 1)))

    def ip(self, host: int, *commands: str) -> str:
        return "".join(self.expect(0, *on(host), "ip", *command.split()) for command in commands)

    def drop(self, node: int | str, match: str) -> None:
        chain = "add chain ip bad c { type filter hook prerouting priority -450; }"
        self.expect(0, *on(node), "nft", f"add table ip bad; {chain}; add rule ip bad c {match} drop")

    def values_on(self, path: int, back: bool = False) -> set[int]:
        """The entropy values of a first FEP that the routers hash onto that path."""
        source, target, host = (HOST1, HOST0, 1) if back else (HOST0, HOST1, 0)
        ask = f"ip route get {target} from {source} iif h{host} ipproto 17 dport 4793 sport"
        script = f"for port in $(seq 16384 16447); do echo $({ask} $port); done"
        routes = self.expect(0, *on(f"r{host}"), "sh", "-c", script).splitlines()
        values = {value for value, route in enumerate(routes) if f" dev p{path} " in route}
        self.assertTrue(0 < len(values) < 64, routes)
        return values


def main() -> None:
    """Runs the tests of the calling script, which it first moves to a private network."""
    if "UET_LAB_INSIDE" not in os.environ:
        private = str(SRCDIR / "fabtests/lab/private")
        os.execv(private, [private, sys.executable, *sys.argv])
    os.environ["FI_PROVIDER_PATH"] = str(Path(os.environ["UET_BUILDDIR"], ".libs").resolve())
    os.environ["FI_UET_IFACE"] = "lo"
    unittest.main()
