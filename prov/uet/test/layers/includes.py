#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Checks that includes point down the layers, and that the core stays free of the system."""

from __future__ import annotations

import argparse
import posixpath
import re
import sys
from pathlib import Path

# From the top down. A layer is a folder of the source root, with its subfolders. It may include itself and any
# layer in a later row.
LAYERS = [("ofi",), ("runtime",), ("mem", "ses"), ("pds",), ("cms", "tss", "net"), ("wire", "base")]
DEPTH = {layer: depth for depth, row in enumerate(LAYERS) for layer in row}
CORE = {"ses", "pds", "cms", "tss", "wire", "base"}
# All that the core may know of the network and of shared memory.
NET_INTERFACES = ("net/net.h", "net/shm.h")

# Headers that declare no system call, clock or environment.
PURE_HEADERS = {
    *("endian.h", "errno.h", "float.h", "inttypes.h", "limits.h", "math.h", "string.h"),
    *("stdalign.h", "stdarg.h", "stdatomic.h", "stdbool.h", "stddef.h", "stdint.h"),
    *("arm_acle.h", "immintrin.h", "nmmintrin.h"),
}
# Other headers, by how their names start, and the only files of the core that may include them.
CONFINED_HEADERS = {
    "assert.h": {"base/assert.h"},  # debug builds only
    "isa-l/crc.h": {"wire/crc32c.c"},
    "openssl/": {"tss/cipher.c", "tss/cipher.h", "tss/evp.h"},
    "stdio.h": {"base/env.c", "tss/keyfile.c"},  # to format text in memory
    "sys/auxv.h": {"wire/crc32c.c"},  # the processor's features, from memory
    "sys/sdt.h": {"base/probe.h"},  # macros that leave a nop
}

INCLUDE = re.compile(r"\s*#\s*include\s*(.*)")
HEADER = re.compile(r'"([^"]+)"|<([^>]+)>')


def layer_of(path: str) -> str:
    return path.split("/")[0]


def find_header(root: Path, source: str, name: str, quoted: bool) -> str | None:
    """The file in the tree that the compiler would take for `name`, if there is one."""
    folders = [posixpath.dirname(source), ""] if quoted else [""]
    paths = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders)
    return next((path for path in paths if (root / path).is_file()), None)


def layer_fault(source: str, header: str) -> str | None:
    own, other = layer_of(source), layer_of(header)
    if other not in DEPTH:
        return "is in no layer"
    if own in CORE and other == "net":
        if header not in NET_INTERFACES:
            return f"is a backend's or the host's; the core may use only {' and '.join(NET_INTERFACES)}"
        if DEPTH[own] == DEPTH[other]:
            return None
    if source in NET_INTERFACES and other == "net" and header not in NET_INTERFACES:
        return "would reach the core through this header"
    if own == other or DEPTH[own] < DEPTH[other]:
        return None
    return f"points {'sideways' if DEPTH[own] == DEPTH[other] else 'upward'}, from {own} to {other}"


def outside_fault(source: str, name: str, quoted: bool) -> str | None:
    if quoted:
        return "is in no layer"
    if layer_of(source) not in CORE and source not in NET_INTERFACES:
        return None
    if name in PURE_HEADERS or any(
        name.startswith(start) and source in files for start, files in CONFINED_HEADERS.items()
    ):
        return None
    return "is a system header that the core must not use"


def include_fault(root: Path, source: str, operand: str) -> str | None:
    match = HEADER.match(operand)
    if not match:
        return f"{operand} is computed, so it cannot be checked"
    name, quoted = match[1] or match[2], bool(match[1])
    header = find_header(root, source, name, quoted)
    fault = layer_fault(source, header) if header else outside_fault(source, name, quoted)
    return f"{match[0]} {fault}" if fault else None


def faults(root: Path) -> list[str]:
    """One line for each include under `root` that breaks a rule."""
    sources = sorted(path.relative_to(root).as_posix() for path in root.rglob("*.[ch]"))
    found = [] if sources else [f"{root}: has no C source"]
    for source in sources:
        if layer_of(source) not in DEPTH:
            found.append(f"{source}: is in no layer")
            continue
        for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(line)
            fault = include_fault(root, source, match[1]) if match else None
            if fault:
                found.append(f"{source}:{number}: {fault}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that holds the layers, such as prov/uet/src")
    found = faults(parser.parse_args().root)
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
