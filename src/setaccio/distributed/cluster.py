"""Search all the shards: queries travel, and what is found merges in a tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from setaccio.compute.threads import spans
from setaccio.distributed.partitions import Partitions, client, collect, constant
from setaccio.distributed.shard import Common, Shard
from setaccio.neighbors.votes import Found, Voters, cast, pool
from setaccio.search import Neighbors

_FAN_IN = 8
_SEARCH = "search-shard"


def keep_shards_at_home() -> None:
    """Stop idle workers from stealing searches, which would copy a shard and index it again.

    A strict restriction to its worker would do that too, but would hang once that worker is lost.
    """

    def exempt(prefix: str) -> None:  # local, so that the scheduler need not import this package
        from distributed.stealing import fast_tasks

        fast_tasks.add(prefix)

    client().run_on_scheduler(exempt, _SEARCH)


@dataclass(frozen=True)
class Cluster:
    """The shards as futures, in the order of their rows. It answers as a `Finder` does.

    With `leave_out`, the blocks of queries are the shards' own rows.
    """

    shards: Partitions
    n_present: list[int]
    common: Common

    def __len__(self) -> int:
        return sum(self.n_present)

    def nearest(
        self, queries: Partitions, k: int, leave_out: bool = False, remote: bool = False
    ) -> list[Any]:
        search, merge = partial(Shard.nearest, k=k), partial(_merge_nearest, k=k)
        return collect(self._tasks(queries, search, merge, leave_out), remote)

    def within(
        self, queries: Partitions, radius: float, n_jobs: object, leave_out: bool = False
    ) -> Neighbors:
        search = partial(Shard.within, radius=radius)
        return _whole(self._tasks(queries, search, _merge, leave_out), queries)

    def voters(
        self,
        queries: Partitions,
        k: int,
        n_jobs: object,
        leave_out: bool = False,
        singly: bool = False,
    ) -> Voters:
        return _whole(self.polls(queries, k, leave_out, singly), queries)

    def polls(
        self, queries: Partitions, k: int, leave_out: bool, singly: bool = False
    ) -> list[Delayed]:
        """The voters of each block of queries, not yet computed."""
        search = partial(Shard.voters, k=k, singly=singly)
        return self._tasks(queries, search, partial(_merge_voters, k=k), leave_out)

    def _tasks(
        self,
        queries: Partitions,
        search: Callable[..., Any],
        merge: Callable[[list[Any]], Any],
        leave_out: bool,
    ) -> list[Delayed]:
        shards, common = self.shards.blocks, constant(self.common)
        task = delayed(search)
        homes = client().who_has(shards)
        found: list[list[Any]] = [[] for _ in queries.blocks]
        for number in np.flatnonzero(self.n_present):
            # A preference only, so that the work goes on if that worker is lost.
            with dask.annotate(workers=homes[shards[number].key] or None, allow_other_workers=True):
                for place, block in enumerate(queries.blocks):
                    asked = None if leave_out and place == number else block
                    key = f"{_SEARCH}-{uuid4().hex}"
                    found[place].append(task(shards[number], common, asked, dask_key_name=key))
        return [_tree(merge, parts) for parts in found]


def _tree(merge: Callable[[list[Any]], Any], parts: list[Delayed]) -> Delayed:
    merged = [delayed(merge)(parts[group]) for group in spans(len(parts), _FAN_IN)]
    return merged[0] if len(merged) == 1 else _tree(merge, merged)


def _merge_nearest(parts: Sequence[Any], k: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts come in the order of their rows, so a stable sort settles ties by row."""
    distances, rows = map(np.hstack, zip(*parts, strict=True))
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, axis=1), np.take_along_axis(rows, order, axis=1)


def _merge(parts: Sequence[Found]) -> Found:
    everyone = np.arange(len(parts[0].starts) - 1)
    return pool([(everyone, part) for part in parts], len(everyone))


def _merge_voters(parts: Sequence[Voters], k: int) -> Voters:
    """The k-th distance only falls as parts join, so a row that is beyond its ties stays so."""
    voters = _merge(parts)
    return voters.only(cast(voters, k) > 0)


def _whole(tasks: Sequence[Delayed], queries: Partitions) -> Any:
    numbers = np.split(np.arange(queries.shape[0]), queries.starts[1:])
    parts = client().gather(client().compute(list(tasks)))
    return pool(list(zip(numbers, parts, strict=True)), queries.shape[0])
