"""Train on a file that memory may not hold."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
from joblib import parallel_config

from setaccio.compute.ahead import ahead
from setaccio.workflow import description, inputs, targets
from setaccio.workflow.choice import WINNOWS
from setaccio.workflow.cutoff import negatives_needed
from setaccio.workflow.model import Model
from setaccio.workflow.survey import survey

_HELD_OUT_EVERY = 5
_PLENTY = 20
"""With this many times the negatives that a bound needs, the cut-off wastes little recall."""


class Source(Protocol):
    """A file that can be read many times, as `setaccio.files.Reader` is."""

    @property
    def small(self) -> bool: ...
    def read(self) -> Any: ...
    def chunks(self) -> Iterator[Any]: ...
    def shuffled(self, seed: int) -> Iterator[Any]: ...


def fit_source(
    model: Model,
    source: Source,
    trace: Callable[[str], None] | None = None,
    progress: Callable[[int, int], None] = lambda number, passes: None,
) -> Model:
    """Fit `model` on the labelled rows of `source`.

    A Winnow reads a large file in chunks, which are shuffled across the whole file, so its memory
    does not grow with the rows. Any other learner keeps the rows, and reads them at once.
    `progress` is told, after each chunk, which of how many passes is under way.
    """
    model._unlearn()
    if not (source.small or trace):
        first = next(_labelled(source.chunks()), None)
        if first is not None:
            (plan, *_), found = model.plans(first.X, first.y)
            if plan.name in WINNOWS:
                model.schema_ = first.schema
                model._begin(plan, model._targets(first.X, first.y)[1], found.ids)
                model.choices_ = description.describe(model, found, first.y)
                del first
                _make_passes(model, source, progress)
                return model
    data = source.read()
    labelled, model.schema_ = data.labelled(), data.schema
    return model.fit(labelled.X, labelled.y, _ids(model, data)[data.has_label], trace)


def _ids(model: Model, data: Any) -> np.ndarray:
    """The file's ids; or a column that looks like them, as typed; or the rows' numbers from 1."""
    if data.ids is not None:
        return data.ids
    if len(data) and (names := survey(data.X, model.text, model.use).ids):
        return data.cells[names[0]].cast(str).fill_null("").str.strip_chars().to_numpy()
    return np.arange(1, len(data) + 1)


def _labelled(chunks: Iterable[Any]) -> Iterator[Any]:
    return (chunk for chunk in (chunk.labelled() for chunk in chunks) if len(chunk))


def _make_passes(model: Model, source: Source, progress: Callable[[int, int], None]) -> None:
    learner, preparation = model.learner_, model.preparation_
    held_out = _hold_out(model, source)
    # A textbook Winnow must know its width from the start.
    surveyed = model.learner_name_ != "winnow" and preparation.expansion is not None
    for chunk in _labelled(source.chunks()) if surveyed else ():
        preparation.transform(chunk.X, learning=True)

    def prepare(chunk: Any, learning: bool) -> tuple[Any, np.ndarray]:
        with parallel_config(n_jobs=-2):
            rows = preparation.transform(chunk.X, learning)
        return rows, targets.check_targets(chunk.y, model.task_, len(chunk))

    # While one thread prepares the next chunk on the other cores, this one reads and learns.
    with parallel_config(n_jobs=None if preparation.expansion is None else 1):
        for number in range(learner.max_iter):
            chunks = source.shuffled(number) if learner.shuffle else source.chunks()
            if len(held_out):
                chunks = (chunk.take(~np.isin(chunk.lines, held_out)) for chunk in chunks)
            model.n_samples_seen_, learning = 0, not (number or surveyed)
            for rows, y in ahead(partial(prepare, learning=learning), _labelled(chunks)):
                learner.fit_pass(rows, y, number)
                model.n_samples_seen_ += len(y)
                progress(number, learner.max_iter)
    if model.max_false_positives is not None:
        chunks = (chunk.take(np.isin(chunk.lines, held_out)) for chunk in source.chunks())
        scored = [(model.predict_proba(chunk.X), chunk.y) for chunk in _labelled(chunks)]
        model._set_cutoff(*map(np.concatenate, zip(*scored, strict=True)))


def _hold_out(model: Model, source: Source) -> np.ndarray:
    """The lines that are kept from training to set the cut-off: a fifth, or else just plenty."""
    if model.max_false_positives is None:
        return np.empty(0, np.int64)
    pairs = [(chunk.lines, chunk.y) for chunk in _labelled(source.chunks())]
    lines, y = map(np.concatenate, zip(*pairs, strict=True))
    is_positive = model._positives(y, model.task_)
    assert is_positive is not None
    needed, negatives = negatives_needed(model.max_false_positives), lines[~is_positive]
    count = min(_PLENTY * needed, max(needed, len(negatives) // _HELD_OUT_EVERY))
    positives = lines[is_positive]
    some = inputs.spread(len(positives), min(1000, len(positives) // 10))  # to tell the recall
    return np.concatenate([negatives[inputs.spread(len(negatives), count)], positives[some]])
