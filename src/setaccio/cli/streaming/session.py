"""The loop of ``setaccio stream``: a line in, a line out."""

import contextlib
import json
import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np

from setaccio.cli.options import Columns, Doubts
from setaccio.cli.streaming import lines
from setaccio.cli.streaming.lines import Example
from setaccio.cli.streaming.live import LiveModel
from setaccio.cli.terminal import counted, describe_error, say

_BAD_LINE = ValueError, TypeError, OverflowError, RecursionError
_ENCODER = json.JSONEncoder(default=str)

_Item = tuple[int, Example, dict[str, Any]]
"""A line's number, its example, and its JSON."""


class _Stopped(BaseException):
    """A signal has come."""


class Session:
    """Answers each line, and then learns from it if it has a label."""

    def __init__(self, live: LiveModel, columns: Columns, doubts: Doubts) -> None:
        self._live, self._columns, self._doubts = live, columns, doubts
        self._signals: list[int] = []
        self._stops_at = math.inf

    def run(self, save_every: float) -> None:
        """Serve standard input until it ends, a signal comes, or the output is closed."""
        live, count, batches = self._live, 0, lines.arrivals(sys.stdin.buffer)
        with self._signals_deferred(), self._saving(save_every), contextlib.suppress(_Stopped):
            while True:
                with self._stoppable(signals=1):
                    if (batch := next(batches, None)) is None:
                        break
                numbered = [pair for pair in enumerate(batch, count + 1) if pair[1].strip()]
                count, replies = count + len(batch), list[str]()
                with contextlib.suppress(_Stopped):
                    replies += (_ENCODER.encode(reply) + "\n" for reply in self._serve(numbered))
                with self._stoppable(signals=2):  # the reader may have stalled
                    print("".join(replies), end="", flush=True)
        if live.learned:
            say(f"Saved {live.path}, which learned {counted(live.learned, 'example')}.")
            if live.model.cutoff_ is not None:
                say("The limit on false positives may no longer hold: learn --check sets it again.")
        elif count and not live.is_started:
            say(f"Nothing was learned, so there is no {live.path}. --label names the label's key.")
        if self._signals:
            raise SystemExit(128 + self._signals[0])

    @contextlib.contextmanager
    def _signals_deferred(self) -> Iterator[None]:
        """A signal ends a wait for input at once. A line that was learned still gets its answer."""

        def stop(number: int, _: Any) -> None:
            self._signals.append(number)
            self._heed_signals()

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextlib.contextmanager
    def _stoppable(self, signals: int) -> Iterator[None]:
        self._stops_at = signals
        try:
            self._heed_signals()
            yield
        finally:
            self._stops_at = math.inf

    def _heed_signals(self) -> None:
        if len(self._signals) >= self._stops_at:
            self._stops_at = math.inf
            raise _Stopped

    @contextlib.contextmanager
    def _saving(self, seconds: float) -> Iterator[None]:
        """Save at intervals, even while no line comes, and at the end whatever ends it."""
        ended = threading.Event()

        def save_now_and_then() -> None:
            while not ended.wait(min(seconds, threading.TIMEOUT_MAX)):
                try:
                    self._live.save()
                except (OSError, ValueError) as error:
                    say(f"Could not save, and will try again: {describe_error(error)}")

        saver = threading.Thread(target=save_now_and_then, daemon=True)
        saver.start()
        try:
            yield
        finally:
            ended.set()
            saver.join()
            self._live.save()

    def _serve(self, numbered: list[tuple[int, bytes]]) -> Iterator[dict[str, Any]]:
        """Reply to lines that came together. They are typed together, which is quicker."""
        live = self._live
        while numbered and not live.is_started:  # the first labelled line starts the model
            (number, line), *numbered = numbered
            yield from self._halving(self._serve_typed, [(number, line)])
        yield from self._halving(self._serve_typed, numbered)

    def _halving(self, work: Callable[[list[Any]], Any], items: list[Any]) -> Iterator[Any]:
        """``work(items)``; if that fails, the same on each half, until the bad item is alone.

        An item starts with its line's number.
        """
        try:
            replies = work(items) if items else ()
        except _BAD_LINE as error:
            halves = items[: len(items) // 2], items[len(items) // 2 :]
            replies = chain.from_iterable(self._halving(work, half) for half in halves)
            if len(items) == 1:
                replies = [_complaint(items[0][0], error)]
        yield from replies

    def _serve_typed(self, numbered: list[tuple[int, bytes]]) -> Iterator[dict[str, Any]]:
        records = [lines.parse(line) for _, line in numbered]
        examples = lines.examples(records, self._live.model, self._columns)
        items = zip((number for number, _ in numbered), examples, records, strict=True)
        return chain.from_iterable(
            self._halving(self._answer, run) if is_query else self._take_turns(run)
            for is_query, group in groupby(items, lambda item: item[1].y is None)
            for run in [list(group)]
        )

    def _take_turns(self, items: list[_Item]) -> Iterator[dict[str, Any]]:
        """Answer and learn labelled lines: all in one go, where the model can."""
        examples, replies = [example for _, example, _ in items], None
        if not (self._doubts.marks or self._doubts.distance):
            with self._live.lock:
                answers = self._live.take_turns(examples)
                replies = answers and self._replies(examples, answers)
        yield from replies or self._answer_and_learn(items)

    def _answer_and_learn(self, items: list[_Item]) -> Iterator[dict[str, Any]]:
        for item in items:
            number, example, record = item
            if self._signals:
                raise _Stopped
            try:
                (reply,) = self._answer([item])
                with self._live.lock:
                    self._learn(example, record)
            except _BAD_LINE as error:
                reply = _complaint(number, error)
            yield reply

    def _answer(self, items: list[_Item]) -> list[dict[str, Any]]:
        examples, doubts = [example for _, example, _ in items], self._doubts
        if not self._live.is_started:
            return [_identified(example) | {"prediction": None} for example in examples]
        with self._live.lock:
            model = self._live.model
            doubts.check(model)
            answers = doubts.answer(model, lines.stacked(examples), blank=doubts.marks)
            return self._replies(examples, answers)

    def _replies(self, examples: list[Example], answers: Any) -> list[dict[str, Any]]:
        """Call this with the lock held: a save may bring a model with other classes."""
        model, doubts, replies = self._live.model, self._doubts, list(map(_identified, examples))
        names = model.class_names() if doubts.proba or model.task_ == "multilabel" else []
        for row, (reply, guess) in enumerate(
            zip(replies, answers.predictions.tolist(), strict=True)
        ):
            if model.task_ == "multilabel":
                guess = [names[place] for place in np.flatnonzero(guess)]
            doubt = answers.doubts[row]
            reply["prediction"] = None if doubt else guess
            if doubts.marks or doubt:
                reply |= {"unsure": doubt, "best_guess": guess}
            if doubts.proba:
                chances = answers.probabilities[row].tolist()
                reply["probabilities"] = dict(zip(map(str, names), chances, strict=True))
            if doubts.distance:
                reply["distance"] = answers.distances[row].item()
        return replies

    def _learn(self, example: Example, record: dict[str, Any]) -> None:
        live, starting = self._live, not self._live.is_started
        if starting:
            live.model.set_params(text=self._columns.text or ())
        assert example.y is not None
        live.learn(example.X, example.y, example.ids)
        if starting:
            live.model.schema_ = lines.first_schema(record, self._columns)
            say(f"Label: {live.model.schema_.label[0]!r}.", *live.model.choices_)


def _identified(example: Example) -> dict[str, Any]:
    return {"id": example.ids[0]} if example.ids else {}


def _complaint(number: int, error: BaseException) -> dict[str, Any]:
    problem = getattr(error, "problem", None) or describe_error(error)
    if column := getattr(error, "column", None):
        problem = f"{column!r}: {problem}"
    say(f"Line {number} is skipped: {problem}")
    return {"prediction": None, "error": problem, "line": number}
