"""Register the table's rows, time them, and print them as Markdown."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from benchmarks.harness import WORKLOADS, best_time, name_of

SIZES = (150, 5_000, 50_000)
"""Rows in a tiny input, a usual one, and one ten times larger."""


class Contest(NamedTuple):
    """One cell. `check` gets our answer and the peers' by name, and raises if ours is wrong."""

    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    check: Callable[[Any, dict[str, Any]], None]


Entrant = Callable[[str, int], Contest]


def feature(
    title: str, interfaces: Iterable[str], sizes: tuple[int, int, int] = SIZES
) -> Callable[[Entrant], Entrant]:
    """Register ``function(interface, size)``, which sets up a cell, as a row for each interface."""

    heading = title if sizes == SIZES else f"{title} ({'; '.join(f'{n:,}' for n in sizes)})"

    def register(function: Entrant) -> Entrant:
        def print_rows() -> None:
            for interface in interfaces:
                cells = [_cell(function(interface, size)) for size in sizes]
                peers = ", ".join(dict.fromkeys(peer for peer, _ in cells))
                figures = " | ".join(figure for _, figure in cells)
                print(f"| {heading} | {interface} | {peers} | {figures} |", flush=True)

        WORKLOADS[name_of(function)] = print_rows
        return function

    return register


def _cell(contest: Contest) -> tuple[str, str]:
    """The fastest peer, and its time over ours with our time."""
    contest.ours()
    time.sleep(0.1)  # the last peer's threads stop spinning
    ours, answer = _timed(contest.ours)
    peers = {name: _timed(job) for name, job in contest.peers.items()}
    contest.check(answer, {name: theirs for name, (_, theirs) in peers.items()})
    seconds, fastest = min((seconds, name) for name, (seconds, _) in peers.items())
    ratio = f"{float(f'{seconds / ours:.2g}'):g}x"
    return fastest, f"{ratio if seconds >= ours else f'**{ratio}**'} ({_duration(ours)})"


def _timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """The best of up to 200 tries in 30 ms, and of two more unless a try takes over a second."""
    first = best_time(job, 200, 0.03)
    return first if first[0] > 1 else min(first, best_time(job, 2, 0.5), key=lambda run: run[0])


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.2g}'):g} {unit}"
