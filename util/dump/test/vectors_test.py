#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""uet_dump and the dissector against another implementation's packets."""

import os
import unittest
from pathlib import Path

from captures import dissect, need_tshark, skip, uet_dump

DATA = Path(os.environ.get("UET_SHARED", "../shared"), "data")


def shown_value(name: str, text: str) -> str:
    """Wireshark's rendering of a field, in the form that the vectors use."""
    if name == "data":
        return text.replace(":", "")
    if ":" in text:
        return hex(int(text.replace(":", ""), 16))
    value = int(text, 0)
    return hex(value + 0x10000 if value < 0 else value)


class Vectors(unittest.TestCase):
    def setUp(self) -> None:
        rows = [line.split("\t") for line in (DATA / "wire-vectors.tsv").read_text().splitlines()[1:]]
        self.assertEqual(len(rows), 79)
        self.payloads = [row[1] for row in rows]
        self.fields = [row[2] for row in rows]
        self.capture = (DATA / "wire-vectors.pcap").read_bytes()

    def test_hex(self) -> None:
        result = uet_dump("\n".join(self.payloads).encode(), "--hex", "--no-crc")
        self.assertEqual((result.status, result.lines), (0, self.fields))

    def test_capture(self) -> None:
        result = uet_dump(self.capture, "--fields", "--no-crc")
        self.assertEqual(result.status, 0)
        self.assertEqual([line.split(" ", 5)[5] for line in result.lines[:79]], self.fields)

    def test_dissector(self) -> None:
        shown = [
            " ".join(f"{name}={shown_value(name, text)}" for name, text in packet.items())
            for packet in dissect(self.capture, crc=False)
        ]
        self.assertEqual(shown, self.fields)


if __name__ == "__main__":
    if not (DATA / "wire-vectors.tsv").exists():
        skip(f"there is no {DATA}/wire-vectors.tsv")
    need_tshark()
    unittest.main()
