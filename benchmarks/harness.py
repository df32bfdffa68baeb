"""Register workloads, time contestants side by side, and print ratios."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

DATA = Path(os.environ.get("SETACCIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
"""The public data sets."""

DERIVED = platformdirs.user_cache_path("setaccio-benchmarks")
"""Data that benchmarks derive once and keep."""

WORKLOADS: dict[str, Callable[[], None]] = {}

T = TypeVar("T")


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__.removeprefix('benchmarks.')}.{function.__name__}"


def workload(function: Callable[[], None]) -> Callable[[], None]:
    """Register a benchmark as ``module.function``."""
    WORKLOADS[name_of(function)] = function
    return function


def best_time(
    job: Callable[[], T], repeats: int = 5, patience: float = 2.0, settle: float = 0.0
) -> tuple[float, T]:
    """The least seconds of up to `repeats` runs, and the answer. Stops after `patience` seconds.

    `settle` is a wait before the first run, for the threads of the last job to stop spinning.
    """
    times: list[float] = []
    time.sleep(settle)
    while not times or (len(times) < repeats and sum(times) < patience):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    return min(times), answer


def race(
    title: str,
    ours: Callable[[], T],
    peers: Mapping[str, Callable[[], Any]],
    check: Callable[[T, dict[str, Any]], None],
    must: float = 1.0,
) -> float:
    """Time `ours`, once compiled, beside each peer. Print and return the fastest peer's ratio.

    `check` gets our answer and the peers' answers by name, and raises if ours is wrong.
    """
    ours()
    our_time, answer = best_time(ours, settle=0.25)
    timed = {name: best_time(peer, settle=0.1) for name, peer in peers.items()}
    check(answer, {name: theirs for name, (_, theirs) in timed.items()})
    ranking = sorted((seconds, name) for name, (seconds, _) in timed.items())
    ratio = ranking[0][0] / our_time
    rivals = ", ".join(f"{name} {seconds:.3g} s" for seconds, name in ranking)
    verdict = "" if ratio >= must else f"  BELOW {must:g}x"
    print(f"{title}: {ratio:.1f}x  (setaccio {our_time:.3g} s; {rivals}){verdict}", flush=True)
    return ratio
