#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The provider's sources keep to the layers, and made-up trees that do not are refused."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEADERS = ["net/net.h", "net/open.h", "net/socket/state.h", "ses/target/match.h"] + [
    f"{layer}/a.h" for layer in ("ofi", "runtime", "mem", "ses", "pds", "cms", "tss", "wire", "base")
]


def check(root: Path) -> tuple[int, str]:
    done = subprocess.run([sys.executable, HERE / "includes.py", root], stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


def check_made_up(source: str, line: str) -> tuple[int, str]:
    """Checks a tree of empty headers and one file that holds `line`."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name in [*HEADERS, source]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(line if name == source else "")
        return check(root)


class Layers(unittest.TestCase):
    def test_the_provider_keeps_to_them(self) -> None:
        status, output = check(HERE.parents[1] / "src")
        self.assertFalse(status, "\n" + output)

    def test_what_is_allowed_passes(self) -> None:
        for source, header in [
            ("ofi/b.c", '"net/socket/state.h"'),
            ("runtime/b.c", "<unistd.h>"),
            ("ses/initiator/b.c", '"ses/target/match.h"'),
            ("tss/b.c", '"net/net.h"'),
            ("tss/cipher.c", "<openssl/evp.h>"),
            ("base/b.c", "<stdint.h>"),
        ]:
            with self.subTest(source=source, header=header):
                self.assertEqual(check_made_up(source, f"#include {header}"), (0, ""))

    def test_each_kind_of_fault_fails(self) -> None:
        for source, line, cause in [
            ("runtime/b.c", '#include "ofi/a.h"', "upward"),
            ("net/socket/b.c", '#include "pds/a.h"', "upward"),
            ("pds/b.h", '#  include "ses/target/match.h"', "upward"),
            ("pds/b.c", '#include "../ses/a.h"', "upward"),
            ("pds/b.c", "#include <ses/a.h>", "upward"),
            ("wire/b.c", '#include "net/net.h"', "upward"),
            ("mem/b.c", '#include "ses/a.h"', "sideways"),
            ("cms/b.c", '#include "tss/a.h"', "sideways"),
            ("wire/b.c", '#include "base/a.h"', "sideways"),
            ("ses/target/b.c", '#include "net/socket/state.h"', "only net/net.h"),
            ("pds/b.c", '#include "net/open.h"', "only net/net.h"),
            ("net/net.h", '#include "net/open.h"', "would reach the core"),
            ("net/net.h", "#include <sys/socket.h>", "system header"),
            ("ses/target/b.c", "#include <time.h>", "system header"),
            ("pds/b.c", "#include <stdio.h>", "system header"),
            ("pds/b.c", '#include "unistd.h"', "no layer"),
            ("pds/b.c", "#include HEADER", "computed"),
            ("extra/b.c", "", "no layer"),
        ]:
            with self.subTest(source=source, line=line):
                status, output = check_made_up(source, line)
                self.assertEqual(status, 1)
                self.assertRegex(output, f"^{source}:.*{cause}")

    def test_a_wrong_root_fails(self) -> None:
        self.assertEqual(check(HERE), (1, f"{HERE}: has no C source\n"))


if __name__ == "__main__":
    unittest.main()
