#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""uet_stat, on uet_perf jobs."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "common"))
from lab_case import HOST1, PAIR_HOST1, PATIENCE_S, SRCDIR, LabCase, main, on, on_all_nics, run, tool

STAT = [tool("stat"), "--timeout", "30s"]
IDLE = ["--idle", "sleep", "--timeout", "2min"]
NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]

View = dict[str, list[dict[str, Any]]]


class StatCase(LabCase):
    def view(self, *before: str) -> View:
        view: View = json.loads(self.expect(0, *before, *STAT, "--json"))
        return view

    def stream(
        self, host: str = "127.0.0.1", server: Sequence[str] = (), client: Sequence[str] = (), perf: str = tool("perf")
    ) -> "subprocess.Popen[str]":
        """Starts a stream that outlasts the test, and returns its sender."""
        self.start([*server, perf, *IDLE, "--bind", host])
        sender = self.start([*client, perf, *IDLE, "--test", "bandwidth", "--size", "256k", "--time", "2min", host])
        self.wait_until(lambda: any(peer["sent"] > 200 for peer in self.view(*client)["peers"]))
        return sender

    def silence_ns(self, pid: int) -> int:
        return int(json.loads(self.expect(0, *STAT, "--json", "--pid", str(pid)))["peers"][0]["silent_ns"])

    def copy(self, program: str, name: str) -> str:
        """To where any user can run it."""
        folder = tempfile.mkdtemp()
        os.chmod(folder, 0o755)
        return str(shutil.copy(program, os.path.join(folder, name)))


class Views(StatCase):
    def test_no_job(self) -> None:
        self.assertEqual(self.view(), {"feps": [], "peers": [], "paths": []})
        self.assertIn("has no uet endpoint", self.expect(1, *STAT, "--pid", "1"))
        for args in ("-j --prometheus", "-i never", "-n 0", "--prometheus -i 1", "-p x", "12"):
            self.assertIn("--help", self.expect(2, *STAT, *args.split()))

    def test_shared_memory_is_a_path(self) -> None:
        sender = self.stream()
        (peer,) = (peer for peer in self.view()["peers"] if peer["pid"] == sender.pid)
        self.assertEqual(
            [(path["nic"], path["state"], path["share"]) for path in peer["paths"]],
            [("lo", "standby", 0), ("shm", "active", 1)],
        )
        self.assertRegex(self.expect(0, *STAT), r" shm .* 100.00% .* active\n")

    def test_a_job_in_each_format(self) -> None:
        sender = self.stream(client=["env", "FI_UET_SHM=0"], perf=self.copy(tool("perf"), 'a"\\\x1b\n\udcff'))
        shown = 'a"\\\\x1b\\x0a\\xff'
        view = self.view()
        self.assertEqual([fep["command"] for fep in view["feps"]], [shown, shown])
        fep, other = sorted(view["feps"], key=lambda fep: int(fep["pid"]) != sender.pid)
        (peer,) = (peer for peer in view["peers"] if peer["pid"] == sender.pid)
        self.assertEqual(peer["peer"], other["fep"])
        self.assertEqual(peer["resent"], fep["counters"]["resent_packets"])
        self.assertTrue(200 < peer["sent"] <= fep["counters"]["tx_packets"])
        self.assertTrue(peer["window_bytes"] and 0 < peer["least_rtt_ns"] <= peer["rtt_ns"], peer)
        manual = (SRCDIR / "man/fi_uet.7.md").read_text()
        self.assertEqual(list(fep["counters"]), re.findall(r"(?m)^- `(\w+)`: ", manual.split("# COUNTERS")[1]))

        metrics = self.expect(0, *STAT, "--prometheus")
        label = r'\w+="(?:[^"\\]|\\["\\])*"'
        for line in metrics.splitlines():
            self.assertRegex(line, rf"^(# (HELP|TYPE) uet_\w+ .+|uet_\w+\{{{label}(,{label})*\}} [0-9.]+)$")
        self.assertIn(f'uet_peer_rtt_seconds{{pid="{sender.pid}",command={json.dumps(shown)},', metrics)

        table = self.expect(0, *STAT, "--all", "--pid", str(sender.pid))
        self.assertEqual(table.count(shown), 1)
        self.assertRegex(table, r"\n +tx_bytes +[1-9]")

    def test_the_live_view_counts_intervals(self) -> None:
        sender = self.stream()
        (receiver,) = (fep["pid"] for fep in self.view()["feps"] if fep["pid"] != sender.pid)
        sender.send_signal(signal.SIGSTOP)
        os.waitpid(sender.pid, os.WUNTRACED)
        self.wait_until(lambda: self.silence_ns(receiver) > 200_000_000)
        views = self.expect(0, *STAT, "-n", "2", "-i", "50ms", "-p", str(receiver))
        first, second = (row.split()[4] for row in views.splitlines() if row.endswith("uet_perf"))
        self.assertNotEqual(first, "0")
        self.assertEqual(second, "0")


class Access(StatCase):
    def test_stopped_and_killed_jobs(self) -> None:
        sender = self.stream()
        sender.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: f"{sender.pid} does not answer" in run(*STAT, "--timeout", "100ms").stderr)
        sender.kill()
        sender.wait()
        self.assertNotIn(f"uet-stats-{sender.pid}-", Path("/proc/net/unix").read_text())
        self.assertEqual(os.listdir("/dev/shm"), [])

    def test_another_user_sees_nothing(self) -> None:
        if run(*NOBODY, "true").returncode:
            self.skipTest("this namespace has one user only")
        sender = self.stream()
        stat = self.copy(STAT[0], "uet_stat")
        self.assertEqual(json.loads(self.expect(0, *NOBODY, stat, "--json"))["feps"], [])
        self.assertRegex(self.expect(0, *NOBODY, stat, *STAT[1:]), "Not shown: 2 processes of other users.* only to its own user")
        self.assertIn("another user", self.expect(1, *NOBODY, stat, *STAT[1:], "--pid", str(sender.pid)))

        # It is the job that refuses, not merely the tool.
        name = re.findall(f"@(uet-stats-{sender.pid}-\\w+)", Path("/proc/net/unix").read_text())[0]
        self.assertEqual(files_sent_to(0, name), 1)
        self.assertEqual(files_sent_to(65534, name), 0)


def files_sent_to(uid: int, name: str) -> int:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asker:
        asker.bind("")
        asker.settimeout(PATIENCE_S)
        os.setresuid(uid, uid, 0)
        try:
            asker.sendto(b"?", "\0" + name)
        finally:
            os.setresuid(0, 0, 0)
        return len(socket.recv_fds(asker, 1, 1)[1])


class Paths(StatCase):
    def paths(self) -> dict[str, dict[str, Any]]:
        """Those of host 0, by the address of their NIC."""
        peers = self.view(*on(0))["peers"]
        return {path["local"].split(":")[0]: path for peer in peers for path in peer["paths"]}

    def await_states(self, *states: str) -> None:
        self.wait_until(lambda: tuple(path["state"] for path in self.paths().values()) == states)

    def rows(self, *options: str) -> list[list[str]]:
        """Of the last table of paths."""
        table = self.expect(0, *on(0), *STAT, *options).split("PATH TO")[-1].split("\n\n")[0]
        return [row.split() for row in table.splitlines()[1:]]

    def make_pair_that_needs_both_nics(self) -> None:
        """A second NIC gets only what the first cannot carry, and a bare veth carries all that a CPU sends."""
        self.make_pair(2)
        for nic in ("eth0", "eth1"):
            self.expect(0, *on(0), *f"tc qdisc add dev {nic} root tbf rate 100mbit burst 80000 limit 1000000".split())

    def start_job(self, *variables: str) -> None:
        perf = [tool("perf"), *IDLE]
        self.start([*on_all_nics(1), *variables, *perf])
        self.start([*on_all_nics(0), *variables, *perf, "-t", "bandwidth", "-s", "256k", "-T", "2min", PAIR_HOST1])

    def test_two_nics_in_each_format(self) -> None:
        self.make_pair_that_needs_both_nics()
        self.ip(0, "link set eth1 mtu 1300")
        self.start_job()
        self.await_states("active", "active")
        self.wait_until(lambda: all(path["share"] > 0.05 and path["rtt_ns"] for path in self.paths().values()))
        first, second = self.paths().values()
        self.assertEqual([first["mtu_bytes"], second["mtu_bytes"]], [1500, 1300])
        self.assertEqual([first["mirrored"], second["mirrored"]], [False, False])
        self.assertTrue(second["remote"].startswith("10.10.1.2:"), second)
        self.assertAlmostEqual(second["share"], 1 / (1 + first["sent_bytes"] / second["sent_bytes"]), 3)

        rows = self.rows()
        self.assertEqual(
            [row[1:5] + row[8:] for row in rows],
            [[first["remote"], p["nic"], p["remote"], str(p["mtu_bytes"]), "active"] for p in (first, second)],
        )
        self.assertAlmostEqual(sum(float(row[6].rstrip("%")) for row in rows), 100, 1)

        metrics = self.expect(0, *on(0), *STAT, "--prometheus")
        series = re.escape(f'peer="{first["remote"]}",nic="eth1",local="{second["local"]}",remote="{second["remote"]}"')
        found = dict(re.findall(rf"(?m)^uet_peer_path_(\w+)\{{.*{series}\}} (.*)", metrics))
        self.assertEqual((found["mtu_bytes"], found["mirrored"]), ("1300", "0"))
        self.assertGreaterEqual(int(found["sent_bytes_total"]), second["sent_bytes"])
        self.assertTrue(0 < float(found["share_ratio"]) < 1 and float(found["rtt_seconds"]) > 0, found)
        self.assertEqual(re.findall(rf'{series},state="(\w+)"\}} 1', metrics), ["active"])

    def test_a_nic_goes_down_and_comes_back(self) -> None:
        self.make_pair_that_needs_both_nics()
        self.start_job()
        self.await_states("active", "active")
        self.wait_until(lambda: self.paths()["10.10.1.1"]["share"] > 0.05)
        self.ip(0, "link set eth1 down")
        self.await_states("active", "down")
        rows = self.rows("-n", "2", "-i", "300ms")
        self.assertEqual([(row[6], row[8]) for row in rows], [("100.00%", "active"), ("0.00%", "down")])
        self.assertIn('state="down"} 1', self.expect(0, *on(0), *STAT, "--prometheus"))
        self.ip(0, "link set eth1 up")
        self.await_states("active", "active")

    def test_a_dead_nic_and_one_in_reserve(self) -> None:
        self.make_pair(3)
        self.drop(1, "iifname eth2")
        self.start_job("FI_UET_CC=rccc")  # credit is paced for one link
        self.await_states("active", "standby", "untried")
        # A path in reserve still takes the resends that follow a silence.
        self.wait_until(lambda: self.paths()["10.10.0.1"]["share"] > 0.9)
        dead = self.paths()["10.10.2.1"]
        self.assertEqual((dead["sent_bytes"], dead["share"], dead["rtt_ns"]), (0, 0, None))

    def test_a_mirrored_path_with_a_narrow_hop(self) -> None:
        self.make_pair(1)
        self.drop(1, "udp sport >= 16384")
        self.drop(1, "meta l4proto udp meta length > 1200")
        self.start_job()
        self.wait_until(lambda: any(p["mirrored"] and 1000 < p["mtu_bytes"] <= 1200 for p in self.paths().values()))
        self.assertEqual(self.rows()[0][8], "active,mirrored")


class EntropyValues(StatCase):
    def test_those_of_a_lossy_link_come_first(self) -> None:
        self.make_ecmp()
        self.drop("r1", "iifname p2 numgen random mod 100 < 40")
        lossy = self.values_on(2)
        self.stream(HOST1, on(1), on(0))

        def worst() -> set[int]:
            return {path["entropy"] for path in self.view(*on(0))["paths"][: len(lossy)]}

        self.wait_until(lambda: worst() == lossy)
        self.wait_until(lambda: "LOSSY TO" in self.expect(0, *on(0), *STAT))
        table = self.expect(0, *on(0), *STAT, "--top", "4").split("LOSSY TO")[1]
        rows = [row.split() for row in table.splitlines()[1:5] if row.endswith("%")]
        self.assertGreaterEqual(min(int(row[5]) + int(row[6]) for row in rows), 5)
        self.assertLessEqual({int(row[2]) for row in rows}, lossy)
        self.assertEqual({int(row[3]) - int(row[2]) for row in rows}, {16384})


if __name__ == "__main__":
    main()
