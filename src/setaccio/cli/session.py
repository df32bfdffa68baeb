"""The loop of ``setaccio stream``: a line in, a line out."""

import contextlib
import json
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import typer

from setaccio.cli import lines
from setaccio.cli.lines import Example
from setaccio.cli.live import LiveModel
from setaccio.cli.options import Columns, Doubts, describe_error
from setaccio.cli.terminal import counted, say

_BAD_LINE = ValueError, TypeError, OverflowError, RecursionError


class _Stopped(Exception):
    """A signal came while the session was waiting."""


class Session:
    """Answers each line, and then learns from it if it has a label."""

    def __init__(self, live: LiveModel, columns: Columns, doubts: Doubts) -> None:
        self._live, self._columns, self._doubts = live, columns, doubts
        self._signal, self._is_busy, self._number = 0, False, 0

    def run(self, save_every: float) -> None:
        """Serve standard input until it ends, a signal comes, or the output is closed."""
        live = self._live
        with self._signals_deferred(), self._saving(save_every), contextlib.suppress(_Stopped):
            try:
                for batch in lines.arrivals(sys.stdin.buffer):
                    for reply in self._replies(batch):
                        print(json.dumps(reply, default=str), flush=True)
            finally:
                self._is_busy = True
        if live.learned:
            say(f"Saved {live.path}, which learned {counted(live.learned, 'example')}.")
            if live.model.cutoff_ is not None:
                say("The limit on false positives may no longer hold: learn --check sets it again.")
        if self._signal:
            raise typer.Exit(128 + self._signal)

    @contextlib.contextmanager
    def _signals_deferred(self) -> Iterator[None]:
        """A signal ends any wait at once, but lets an update or a save finish."""

        def stop(number: int, _: Any) -> None:
            self._signal = number
            if not self._is_busy:
                self._is_busy = True
                raise _Stopped

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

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

    def _replies(self, batch: list[bytes]) -> Iterator[dict[str, Any]]:
        numbered = [pair for pair in enumerate(batch, self._number + 1) if pair[1].strip()]
        self._number += len(batch)
        yield from self._serve(numbered)

    def _serve(self, numbered: list[tuple[int, bytes]]) -> Iterator[dict[str, Any]]:
        """Type lines together, which is quicker. If one is bad, halve them until it is alone."""
        if not numbered:
            return
        try:
            if len(numbered) > 1 and not self._live.is_started:
                raise ValueError("the first labelled line decides how the others are read")
            records = [lines.parse(line) for _, line in numbered]
            examples = lines.examples(records, self._live.model, self._columns)
        except _BAD_LINE as error:
            if len(numbered) == 1:
                yield _complaint(numbered[0][0], error)
            else:
                yield from self._serve(numbered[: len(numbered) // 2])
                yield from self._serve(numbered[len(numbered) // 2 :])
            return
        for (number, _), record, example in zip(numbered, records, examples, strict=True):
            self._is_busy = True
            try:
                with self._live.lock:
                    reply = self._answer(example)
                    if example.y is not None:
                        self._learn(example, record)
            except _BAD_LINE as error:
                reply = _complaint(number, error)
            yield reply
            if self._signal:
                raise _Stopped
            self._is_busy = False

    def _answer(self, example: Example) -> dict[str, Any]:
        reply: dict[str, Any] = {"id": example.ids[0]} if example.ids else {}
        model, doubts = self._live.model, self._doubts
        if not self._live.is_started:
            return reply | {"prediction": None}
        answers = doubts.answer(model, example.X, blank=doubts.marks)
        guess = answers.predictions.tolist()[0]
        if model.task_ == "multilabel":
            guess = [model.class_names()[place] for place in np.flatnonzero(guess)]
        reply["prediction"] = None if answers.doubts[0] else guess
        if doubts.marks or answers.doubts[0]:
            reply |= {"unsure": answers.doubts[0], "best_guess": guess}
        if doubts.proba:
            chances = answers.probabilities[0].tolist()
            reply["probabilities"] = dict(zip(map(str, model.class_names()), chances, strict=True))
        if doubts.distance:
            reply["distance"] = answers.distances.item()
        return reply

    def _learn(self, example: Example, record: dict[str, Any]) -> None:
        live, starting = self._live, not self._live.is_started
        if starting:
            live.model.set_params(text=self._columns.text or ())
        assert example.y is not None
        live.learn(example.X, example.y, example.ids)
        if starting:
            live.model.schema_ = lines.first_schema(record, self._columns)
            say(f"Label: {live.model.schema_.label[0]!r}.", *live.model.choices_)


def _complaint(number: int, error: BaseException) -> dict[str, Any]:
    problem = getattr(error, "problem", None) or describe_error(error)
    if column := getattr(error, "column", None):
        problem = f"{column!r}: {problem}"
    say(f"Line {number} is skipped: {problem}")
    return {"prediction": None, "error": problem, "line": number}
