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
from lab_case import HOST1, PATIENCE_S, SRCDIR, LabCase, main, on, run, tool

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

    def test_a_job_in_each_format(self) -> None:
        sender = self.stream(perf=self.copy(tool("perf"), 'a"\\\x1b\n\udcff'))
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


class EntropyValues(StatCase):
    def test_those_of_a_lossy_link_come_first(self) -> None:
        self.make_ecmp()
        self.drop("r1", "iifname p2 numgen random mod 100 < 40")
        lossy = self.values_on(2)
        self.stream(HOST1, on(1), on(0))

        def worst() -> set[int]:
            return {path["entropy"] for path in self.view(*on(0))["paths"][: len(lossy)]}

        self.wait_until(lambda: worst() == lossy)
        table = self.expect(0, *on(0), *STAT, "--top", "4").split("LOSSY TO")[1]
        rows = [row.split() for row in table.splitlines()[1:5]]
        self.assertLessEqual({int(row[2]) for row in rows}, lossy)
        self.assertEqual({int(row[3]) - int(row[2]) for row in rows}, {16384})


if __name__ == "__main__":
    main()
