#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""uet_info: the card, the checks, and the path test on faults made for it."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "common"))
from lab_case import HOST1, PAIR_HOST1, PATIENCE_S, LabCase, main, on, on_all_nics, run, tool

INFO = tool("info")


class Card(LabCase):
    def test_settings_show_their_effective_values(self) -> None:
        card = self.expect(0, INFO, FI_UET_RNDV_THRESHOLD=" 1024k ", FI_UET_STRICT="ON")
        self.assertRegex(card, r"\nFI_UET_RNDV_THRESHOLD +set +1MiB\n")
        self.assertRegex(card, r"\nFI_UET_STRICT +set +1\n")
        self.assertRegex(card, r"\nFI_UET_CC +default +nscc\n")
        self.assertRegex(card, r"\nlo +127\.0\.0\.1 +up +65536 ")
        self.assertIn("loaded by libfabric", card)

    def test_the_json_card_agrees_with_libfabric(self) -> None:
        for profile in ("ai-base", "ai-full", "hpc"):
            card = json.loads(self.expect(0, INFO, "--json", FI_UET_PROFILE=profile))
            self.assertIn(profile, card["profiles"])
            for feature in card["features"].values():
                self.assertEqual(feature["enabled"], profile in feature["profiles"])
            for name, caps in ("tagged_send", "FI_TAGGED"), ("wildcard_match", "FI_MSG|FI_DIRECTED_RECV"):
                offer = run("env", f"FI_UET_PROFILE={profile}", "fi_info", "-p", "uet", "-c", caps)
                self.assertEqual(card["features"][name]["enabled"], offer.returncode == 0)
        card = json.loads(self.expect(0, INFO, "--json", FI_UET_ENCAP="ip", FI_UET_IP_PROTOCOL="200"))
        self.assertEqual(card["encapsulations"]["ip"], {"available": True, "enabled": True, "protocol": 200})
        self.assertFalse(card["options"]["extensions"]["enabled"])

    def test_further_nics(self) -> None:
        def uses(*variables: str) -> dict[str, str]:
            card = self.expect(0, *on_all_nics(0), *variables, INFO)
            rows = card.split("USE BY AN ENDPOINT\n")[1].split("\n\n")[0].splitlines()
            return {name: use for name, _, use in (row.split(maxsplit=2) for row in rows)}

        self.make_pair(3)
        self.join("eth3", "203.0.113.1/24", "203.0.113.2/24")
        self.ip(0, "address add 10.9.9.9/32 dev lo")
        self.ip(1, "link set eth2 down")
        self.wait_until(lambda: "state UP" not in self.ip(0, "link show eth2"))
        found = uses()
        self.assertEqual(list(found), ["eth0", "eth1", "eth2", "eth3", "lo"])
        self.assertEqual(list(found.values())[:3], ["home", "further", "further, once its link is up"])
        self.assertRegex(found["eth3"], "^left out: .*public")
        self.assertRegex(found["lo"], "^left out: it is no NIC")
        self.assertRegex(uses("FI_UET_RAILS=1")["eth1"], "^left out: .*FI_UET_RAILS")
        self.assertRegex(uses("FI_UET_STRICT=1")["eth1"], "^left out: strict")
        found = uses("FI_UET_IFACE=eth0,eth3")
        self.assertRegex(found["eth1"], "^left out: FI_UET_IFACE")
        self.assertEqual(found["eth3"], "further")

    def test_env_keeps_other_folders_and_quotes_them(self) -> None:
        ours = os.path.realpath(os.environ["FI_PROVIDER_PATH"])
        odd = "/it's $(odd)"
        script = 'eval "$("$0" --env)" && eval "$("$0" --env)" && env'
        found = self.expect(
            0, "sh", "-c", script, INFO, FI_PROVIDER="tcp", FI_PROVIDER_PATH=f"{odd}:{ours}", FI_UET_CC="rccc"
        ).splitlines()
        self.assertIn("FI_PROVIDER=uet", found)
        self.assertIn(f"FI_PROVIDER_PATH={ours}:{odd}", found)
        self.assertTrue(any(re.match("OMPI_MCA_mca_base_env_list.*;FI_UET_CC", line) for line in found))

    def test_text_cannot_steer_the_terminal(self) -> None:
        self.assertIn("lo,\\x1b[2J", self.expect(0, INFO, FI_UET_IFACE="lo,\x1b[2J"))

    def test_refusals(self) -> None:
        self.assertIn("FI_UET_BURST", self.expect(1, INFO, FI_UET_BURST="65"))
        self.assertIn("nowhere0", self.expect(1, INFO, FI_UET_IFACE="nowhere0"))
        for args in ("--check --listen", "-c ::1", "-n 5", "-P 1023 ::1", "-n 2001 ::1", "-l -w soon", "::1 ::1"):
            self.assertIn("--help", self.expect(2, INFO, *args.split()))


class Check(LabCase):
    def expect_fault(self, finding: str, cure: str, *before: str, **variables: str) -> None:
        pattern = f"(?m)^FAULT .*{re.escape(finding)}.*\n +cure: .*{re.escape(cure)}"
        self.assertNotRegex(run(INFO, "--check").stdout, pattern)
        self.assertRegex(self.expect(1, *before, INFO, "--check", **variables), pattern)

    def test_a_sound_host(self) -> None:
        # No namespace can raise net.core.rmem_max, so that may be at fault.
        result = run(INFO, "--check")
        faults = re.findall("(?m)^FAULT.*", result.stdout)
        self.assertEqual([fault for fault in faults if "receive buffer" not in fault], [])
        self.assertEqual(result.returncode, len(faults))

    def test_variables(self) -> None:
        self.expect_fault("FI_UET_BRUST", "FI_UET_BURST?", FI_UET_BRUST="4")
        self.expect_fault("fi_uet_mtu", "FI_UET_MTU?", fi_uet_mtu="1500")
        self.expect_fault("FI_UET_GO_FASTER", "unset", FI_UET_GO_FASTER="1")
        self.expect_fault('FI_UET_MTU="big"', "correct", FI_UET_CC="tcp", FI_UET_MTU="big")
        self.expect_fault("FI_UET_TRIMMED_DSCP", "correct", FI_UET_TRIMMED_DSCP="46")
        self.expect_fault("FI_PROVIDER=^uet", "FI_PROVIDER=uet", FI_PROVIDER="^uet")
        self.expect_fault("does not find", "FI_PROVIDER_PATH", FI_PROVIDER_PATH="/nowhere")

    def test_limits(self) -> None:
        self.expect_fault("receive buffer", "FI_UET_RCVBUF", FI_UET_RCVBUF="64k")
        self.expect_fault("entropy values", "ulimit -n", "prlimit", "--nofile=128")

    def test_raw_sockets(self) -> None:
        powerless = ("setpriv", "--bounding-set", "-net_raw", "--inh-caps", "-net_raw")
        for name, value in ("FI_UET_ENCAP", "ip"), ("FI_UET_TRIMMED_DSCP", "9"):
            self.assertNotIn("CAP_NET_RAW", run("env", f"{name}={value}", INFO, "--check").stdout)
            self.assertIn("CAP_NET_RAW", self.expect(1, *powerless, INFO, "--check", **{name: value}))

    def test_a_taken_port(self) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as holder:
            holder.bind(("127.0.0.1", 4793))
            self.assertRegex(self.expect(0, INFO, "--check"), "note .*4793 is taken.* a job gets 4794")
            self.assertRegex(self.expect(1, INFO, "--check", FI_UET_STRICT="1"), "FAULT .*4793")

    def test_offload(self) -> None:
        self.expect_fault("offload", "FI_UET_OFFLOAD", FI_UET_OFFLOAD="off")
        self.addCleanup(run, "ethtool", "-K", "lo", "tx-udp-segmentation", "on")
        self.expect(0, "ethtool", "-K", "lo", "tx-udp-segmentation", "off")
        self.assertIn("cure: ethtool -K lo tx-udp-segmentation on", self.expect(1, INFO, "--check"))

    def test_key_files(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            key = f"{folder}/key"
            self.expect(0, tool("keygen"), key)
            self.assertIn("valid and private", run(INFO, "--check", FI_UET_TSS_KEY_FILE=key).stdout)
            os.chmod(key, 0o660)
            self.expect_fault("its group", "chmod 600", FI_UET_TSS_KEY_FILE=key)
            os.chmod(key, 0o644)
            self.expect_fault("world-readable", "only you", FI_UET_TSS_KEY_FILE=key)


class PathCase(LabCase):
    def listen(self, *before: str) -> "subprocess.Popen[str]":
        listener = self.start([*before, INFO, "--listen"])
        assert listener.stdout
        self.assertIn("uet_info --port 4793 ", listener.stdout.readline())
        return listener


class OnePath(PathCase):
    def measure(self) -> str:
        self.listen(*on(1))
        return self.expect(1, *on(0), INFO, "--count", "32", HOST1)

    def named(self, report: str, flaw: str) -> set[int]:
        found = re.search(f"(?m)^{flaw}: entropy (.*)", report)
        return set(map(int, found[1].split())) if found else set()

    def test_sound_paths(self) -> None:
        listener = self.listen()
        report = self.expect(0, INFO, "--count", "4", "127.0.0.1", FI_UET_MTU="1500")
        self.assertIn("All 64 entropy values are sound", report)
        self.assertEqual(len(re.findall(r"(?m)^ +\d+ +16\d{3} +4 +0 +0 ", report)), 64)
        self.assertEqual(listener.wait(PATIENCE_S), 0)

    def test_each_fault_is_named(self) -> None:
        self.make_ecmp()
        self.drop("r1", "iifname p0 numgen random mod 2 0")
        self.drop("r1", "iifname p1")
        self.drop("r1", "iifname p2 meta length > 1000")
        report = self.measure()
        self.assertEqual(self.named(report, "Lossy"), self.values_on(0), report)
        self.assertEqual(self.named(report, "Dead"), self.values_on(1), report)
        self.assertEqual(self.named(report, "Dead for long.*"), self.values_on(2), report)
        self.assertEqual(self.named(report, "Lossy on the way back"), set(), report)
        self.assertIn("Path MTU 1500 ", report)

    def test_a_narrow_path_that_loses_answers(self) -> None:
        self.make_ecmp()
        self.drop("r0", "meta length > 1403")
        self.drop("r0", "iifname p3")
        report = self.measure()
        self.assertIn("The path carries 1403 bytes", report)
        self.assertEqual(self.named(report, "Lossy on the way back"), self.values_on(3, back=True), report)
        self.assertEqual(self.named(report, "Lossy") | self.named(report, "Dead"), set(), report)

    def test_a_narrow_path_is_a_fault_in_strict_mode_only(self) -> None:
        self.make_pair(1)
        self.drop(1, "meta length > 1484")
        self.listen(*on(1))
        report = self.expect(0, *on(0), INFO, "-n", "1", PAIR_HOST1)
        self.assertIn("The path carries 1484 bytes", report)
        self.assertNotIn("FI_UET_", report)
        self.listen(*on(1), "FI_UET_STRICT=1")
        self.assertIn("set FI_UET_MTU=1484.", self.expect(1, *on(0), INFO, "-n", "1", PAIR_HOST1, FI_UET_STRICT="1"))

    def test_a_stranger_gets_only_greetings(self) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.bind(("127.0.0.1", 4793))
            self.assertIn("does not answer", self.expect(1, INFO, "--wait", "200ms", "127.0.0.1"))
            for _ in range(5):
                self.assertEqual(len(stranger.recv(100, socket.MSG_DONTWAIT)), 24)
            self.assertRaises(BlockingIOError, stranger.recv, 100, socket.MSG_DONTWAIT)

    def test_nobody_is_there(self) -> None:
        self.assertIn("port closed", self.expect(1, INFO, "-w", "300ms", "-P", "4800", "127.0.0.1"))
        self.assertIn("this host", self.expect(1, INFO, "127.0.0.1"))
        self.assertIn("no uet_info called", self.expect(1, INFO, "--listen", "--wait", "50ms"))


class Pairs(PathCase):
    def results(self, status: int, *variables: str) -> dict[tuple[str, str], str]:
        """The MTU and the result for each pair of addresses."""
        listener = self.listen(*on_all_nics(1))
        report = self.expect(status, *on_all_nics(0), *variables, INFO, "--count", "2", PAIR_HOST1)
        self.assertEqual(listener.wait(PATIENCE_S), 0)
        rows = [row.split(maxsplit=6) for row in report.split(" RESULT\n")[1].splitlines()]
        self.assertEqual([row[5] != "-" and float(row[5]) > 0 for row in rows], [row[4] != "-" for row in rows])
        return {(row[1], row[3]): f"{row[4]} {row[6]}" for row in rows}

    def add_routed_nics(self) -> None:
        """Two more cables, whose ends share no subnet. The hosts list them in opposite orders."""
        self.join("eth8", "10.20.8.1/24", "10.21.8.1/24", far_index=90)
        self.join("eth9", "10.20.9.1/24", "10.21.9.1/24", far_index=80)
        self.ip(0, "route add 10.21.8.0/24 dev eth8", "route add 10.21.9.0/24 dev eth9")
        self.ip(1, "route add 10.20.8.0/24 dev eth8", "route add 10.20.9.0/24 dev eth9")

    def test_each_pair_has_its_own_mtu(self) -> None:
        self.make_pair(2)
        self.ip(1, "link set eth1 mtu 1300")
        self.assertEqual(
            self.results(0), {("10.10.0.1", "10.10.0.2"): "1500 sound", ("10.10.1.1", "10.10.1.2"): "1300 sound"}
        )

    def test_the_pair_that_fails_is_named(self) -> None:
        self.make_pair(5)
        self.drop(1, "iifname eth1")
        self.ip(0, "link set eth2 down")
        self.drop(1, "iifname eth3 udp sport & 63 == 9")
        self.assertEqual(
            {own: result for (own, _), result in self.results(1).items()},
            {
                "10.10.0.1": "1500 sound",
                "10.10.1.1": "- FAILED: no answer",
                "10.10.2.1": "- FAILED: the link is down on this host",
                "10.10.3.1": "1500 FAILED: it has the flaws named above",
                "10.10.4.1": "1500 sound",
            },
        )

    def test_networks_that_are_kept_apart_are_no_fault(self) -> None:
        self.make_pair(1)
        self.join("eth1", "10.20.0.1/24", "10.21.0.1/24")
        self.assertEqual(self.results(0)["10.20.0.1", "10.21.0.1"], "- not used, as no route joins them")

    def test_one_rail_tests_one_pair(self) -> None:
        self.make_pair(2)
        self.drop(1, "iifname eth1")
        self.listen(*on(1))
        self.assertNotIn("eth1", self.expect(0, *on_all_nics(0), "FI_UET_RAILS=1", INFO, "-n", "1", PAIR_HOST1))

    def test_the_pairs_are_those_of_a_job(self) -> None:
        if not os.path.exists(tool("stat")):
            self.skipTest("uet_stat is not built")
        self.make_pair(2)
        self.add_routed_nics()
        tested = set(self.results(0))
        self.assertEqual(len(tested), 4)
        perf = [tool("perf"), "--idle", "sleep"]
        self.start([*on_all_nics(1), *perf])
        self.start([*on_all_nics(0), *perf, "--test", "bandwidth", "--time", "2min", PAIR_HOST1])

        def used() -> set[tuple[str, str]]:
            peers = json.loads(run(*on(0), tool("stat"), "--json").stdout)["peers"]
            paths = [path for peer in peers for path in peer["paths"] if path["state"] == "active"]
            return {(path["local"].split(":")[0], path["remote"].split(":")[0]) for path in paths}

        self.wait_until(lambda: used() == tested)


if __name__ == "__main__":
    main()
