"""All that a model derives from its rows: their ranks, and its trees as far as they have grown."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from setaccio.compute.threads import run, spans, thread_count
from setaccio.features import TableEncoder
from setaccio.learner import Rows
from setaccio.learner.store import Store
from setaccio.tree.gain import n_log_n_table
from setaccio.tree.lines import NO_PLACES, Lines, as_lines
from setaccio.tree.ranks import insert, rank
from setaccio.tree.sapling import Sapling
from setaccio.tree.state import EVERY_VALUE, NONE, ONE_VALUE, THRESHOLD, Criterion, Training
from setaccio.tree.tally import MAX_CLASSES, MAX_ROWS

_FREE_COLUMNS = 16  # among many more, some rare word always fits a few rows by chance
_SHRINKAGE = 100.0
_THREADED_CELLS = 30_000
_SHARES_AT_ONCE = 1 << 21
_MOST_INSERTED = 32  # rows; more are ranked afresh with all the others
_MOST_KEPT_BYTES = 1 << 29


class Settings(NamedTuple):
    ratio: bool
    n_trees: int
    seed: int
    n_jobs: int | None


class Forest:
    """The trees of the rows in `store`, with `room` to rank so many more in place."""

    def __init__(
        self,
        store: Store,
        encoder: TableEncoder | None,
        n_classes: int,
        settings: Settings,
        room: int,
    ) -> None:
        rows = store.rows
        room = min(room, MAX_ROWS - len(store)) if encoder else 0
        if not 0 < len(store) <= MAX_ROWS or n_classes > MAX_CLASSES:
            raise ValueError(
                f"A lazy tree needs 1 to {MAX_ROWS:,} rows and at most {MAX_CLASSES:,} classes, "
                f"and has {len(store):,} and {n_classes:,}."
            )
        self._made_for = store.lineage, n_classes, settings
        self._settings, self._capacity = settings, len(store) + room
        large = rows.size * settings.n_trees > _THREADED_CELLS
        self._threads = thread_count(settings.n_jobs) if large else 1
        self._ranks = rank(rows, room, self._threads if rows.size > _THREADED_CELLS else 1)
        most = self._capacity if settings.n_trees == 1 else 2 * self._capacity + 64
        self._n_log_n = n_log_n_table(most)
        self._alphabet = _alphabet(encoder)
        self._asked = False
        self._begin(store, encoder, n_classes)

    def catch_up(
        self, store: Store, encoder: TableEncoder | None, n_classes: int, settings: Settings
    ) -> bool:
        """Take in the rows appended since last time. False if a new forest is needed."""
        n_rows = len(self.training.labels)
        if self._made_for != (store.lineage, n_classes, settings):
            return False
        if n_rows < len(store) <= min(self._capacity, n_rows + _MOST_INSERTED):
            insert(self._ranks, store.rows[n_rows:], n_rows)
            if encoder and sum(map(len, encoder.categories)) > len(self._alphabet.values):
                self._alphabet = _alphabet(encoder)
            self._begin(store, encoder, n_classes)
        return len(self.training.labels) == len(store)

    def shares(self, queries: Rows, thorough: bool = False) -> Iterator[np.ndarray]:
        """Each tree's class probabilities."""
        lines, n_trees = as_lines(queries), self._settings.n_trees
        thorough = thorough or math.isnan(lines.values.min(initial=0))
        if n_trees == 1:
            self._saplings[0] = self.sapling(0, thorough)
            yield self._saplings[0].answer(lines, self._threads)
            return
        # A forest that is asked once, as in cross-validation, need never be held whole.
        most_bytes, self._asked = self._asked * _MOST_KEPT_BYTES // n_trees, True
        threads = 1 if len(self._saplings) == n_trees and queries.shape[0] < 100 else self._threads

        def answer(number: int) -> np.ndarray:
            sapling = self._saplings[number] = self.sapling(number, thorough)
            shares = sapling.answer(lines, 1)
            if sapling.nbytes > most_bytes:
                del self._saplings[number]
            return shares

        at_once = _SHARES_AT_ONCE // (queries.shape[0] * len(self.training.class_sizes))
        for group in spans(n_trees, max(threads, at_once)):
            yield from run(answer, range(group.start, group.stop), threads)

    def sapling(self, number: int, thorough: bool) -> Sapling:
        """The tree of that number: the one kept, if it is `thorough` enough."""
        kept = self._saplings.get(number)
        if kept is not None and kept.thorough >= thorough:
            return kept
        seed = NONE if self._settings.n_trees == 1 else (self._settings.seed << 20) + number
        return Sapling(self.training, seed, thorough)

    def _begin(self, store: Store, encoder: TableEncoder | None, n_classes: int) -> None:
        """Start the trees again."""
        ranks, ratio, single = self._ranks, self._settings.ratio, self._settings.n_trees == 1
        columns, forms = np.flatnonzero(ranks.varied), np.full(len(ranks.varied), THRESHOLD)
        if encoder:
            forms[np.diff(self._alphabet.starts) > 0] = ONE_VALUE if ratio else EVERY_VALUE
        n_candidates = len(columns) if single else math.isqrt(len(columns))
        naming = math.log2(max(n_candidates / _FREE_COLUMNS, 1))
        labels = store.targets[:, 0].astype(np.uint32)
        self.training = Training(
            ranks,
            labels,
            np.bincount(store.targets[:, 0], minlength=n_classes),
            columns,
            forms,
            self._alphabet,
            self._n_log_n,
            Criterion(ratio, naming, _SHRINKAGE * (ratio and single), n_candidates),
            float(len(ranks.rows.places) / len(store) if len(ranks.zeros) else len(columns)),
        )
        self._saplings: dict[int, Sapling] = {}
        self._asked = False


def _alphabet(encoder: TableEncoder | None) -> Lines:
    categories = encoder.categories if encoder else []
    places = [
        np.argsort(sorted(range(len(words)), key=words.__getitem__))
        for words in categories
        if words
    ]
    starts = np.cumsum([0, *map(len, categories)])
    return Lines(starts, NO_PLACES, np.concatenate([np.empty(0, np.int64), *places]))
