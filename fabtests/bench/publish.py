# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes a whole run into the performance page, and its headlines into the README."""

from collections.abc import Sequence
from pathlib import Path

import report
from report import Line

BEGIN = "<!-- fabtests/bench/run --publish writes from here -->"
END = "<!-- to here -->"
PAGE = Path("prov/uet/docs/performance.md")
README = Path("README.md")


def replace_table(path: Path, rows: Sequence[str]) -> None:
    before, _, rest = path.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise OSError(f"{path} lacks the marks {BEGIN} and {END}")
    text = "\n".join([before + BEGIN, "", *rows, "", END + after])
    path.write_text(text, encoding="utf-8")


def headline(line: Line) -> str:
    own, peer, ratio = (
        report.short(spread.median) if spread else ""
        for spread in (line.own, line.peer, line.ratio)
    )
    peer = f"{line.target.peer} {peer or 'failed'}"
    return f"| {line.target.headline} | {own} | {peer} | {ratio} |"


def publish(source: Path, method: str, lines: Sequence[Line]) -> None:
    table = [report.HEADING, *map(report.markdown, lines)]
    replace_table(source / PAGE, [f"{method}.", "", *table])
    headlines = [headline(line) for line in lines if line.target.headline]
    heading = ["| Measure | uet | Peer | Ratio |", "|---|---|---|---|"]
    replace_table(source / README, [*heading, *headlines])
