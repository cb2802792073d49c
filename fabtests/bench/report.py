# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""From the rounds of a row to lines of the table."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from measure import Figures
from rows import Row, Target

# By contender and round; a run that failed left its reason.
Runs = dict[str, list[Figures | str]]

HEADING = (
    "| Row | Lab | Measure | uet | Peer | Ratio | Target | Verdict |\n"
    "|---|---|---|---|---|---|---|---|"
)


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float
    rounds: int

    def __str__(self) -> str:
        return f"{short(self.median)} ({short(self.least)}–{short(self.most)})"


def spread(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(statistics.median(known), min(known), max(known), len(known))


@dataclass(frozen=True)
class Line:
    row: str
    lab: str
    label: str
    target: Target
    own: Spread | None
    peer: Spread | None
    ratio: Spread | None
    peer_rounds: int
    verdict: str  # met, missed, failed, or empty where there is no target


def column(runs: Sequence[Figures | str], figure: str) -> list[float | None]:
    return [None if isinstance(run, str) else run.get(figure) for run in runs]


def lowest_figure(runs: Sequence[Figures | str], prefix: str) -> str:
    done = [run for run in runs if not isinstance(run, str)]
    names = [name for run in done[:1] for name in run if name.startswith(prefix)]
    return min(
        names, key=lambda name: statistics.median(run[name] for run in done), default=""
    )


def verdict(target: Target, judged: Spread | None) -> str:
    if target.least is None and target.most is None:
        return ""
    if judged is None:
        return "failed"
    low = judged.least if target.every_round else judged.median
    high = judged.most if target.every_round else judged.median
    too_low = target.least is not None and low < target.least
    too_high = target.most is not None and high > target.most
    return "missed" if too_low or too_high else "met"


def summarise(row: Row, target: Target, runs: Runs) -> Line:
    own_runs = runs[row.subject]
    peer_runs = runs.get(target.peer or "", [])
    label, own_figure, peer_figure = target.label, target.figure, target.figure
    if target.figure.endswith("*"):
        own_figure = lowest_figure(own_runs, target.figure[:-1])
        peer_figure = lowest_figure(peer_runs, target.figure[:-1])
        label += f": {own_figure}"
    own = column(own_runs, own_figure)
    peer = column(peer_runs, peer_figure)
    # Round by round, so that both figures of a ratio saw the same machine.
    ratios = [a / b for a, b in zip(own, peer) if a is not None and b]
    judged = spread(ratios) if target.ratio else spread(own)
    return Line(
        row=row.name,
        lab=str(row.lab),
        label=label,
        target=target,
        own=spread(own),
        peer=spread(peer),
        ratio=spread(ratios) if target.ratio else None,
        peer_rounds=len(peer_runs),
        verdict="failed" if None in own else verdict(target, judged),
    )


def peer_cell(line: Line) -> str:
    if not line.target.peer:
        return ""
    if not line.peer_rounds:
        return f"{line.target.peer} is not installed"
    if not line.peer:
        return f"{line.target.peer} failed"
    failures = line.peer_rounds - line.peer.rounds
    return f"{line.target.peer} {line.peer}" + (f", {failures} failed" if failures else "")


def target_cell(target: Target) -> str:
    bounds = (("≥", target.least), ("≤", target.most))
    times = " ×" if target.ratio else ""
    text = " ".join(f"{sign} {at:g}{times}" for sign, at in bounds if at is not None)
    return text + (" in every round" if target.every_round else "")


def markdown(line: Line) -> str:
    cells = [line.row, line.lab, line.label, str(line.own or ""), peer_cell(line)]
    cells += [str(line.ratio or ""), target_cell(line.target), line.verdict]
    return f"| {' | '.join(cells)} |"
