"""A model that keeps learning in memory while others may save to its file."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from setaccio.cli.data import as_classes, load_model, save_model
from setaccio.cli.streaming.lines import stacked
from setaccio.files import locked
from setaccio.workflow import Answers, Model, turns


class LiveModel:
    """The model at `path`, or else `fresh`. Hold `lock` while using it.

    Examples are kept until they are saved. If another process has saved meanwhile, they are
    taught again to its model, so that neither loses any.
    """

    def __init__(self, path: Path, fresh: Model, corrects: bool) -> None:
        self.path, self._corrects = path, corrects
        self.lock = threading.Lock()
        self.learned = 0
        self._unsaved: list[tuple[Any, np.ndarray, Any]] = []
        self._version = self._version_on_disk()
        self.model = fresh if self._version is None else load_model(path)

    @property
    def is_started(self) -> bool:
        return self.model.__sklearn_is_fitted__()

    def require_like(self, wanted: Model, learner: str | None) -> None:
        """The command that started a model may be run again, but cannot reshape it."""
        own = self.model.learner_.get_params()
        same = learner in (None, self.model.learner, self.model.learner_name_)
        if not same or any(own.get(key) != value for key, value in (wanted.params or {}).items()):
            raise ValueError(
                f"{self.path} exists, and its learner or settings differ from those given. "
                "Leave them out, or name a new model."
            )

    def learn(self, X: Any, y: np.ndarray, ids: Any) -> None:
        self._teach(self.model, X, y, ids)
        self._unsaved.append((X, y, ids))
        self.learned += len(y)

    def take_turns(self, examples: list[Any]) -> Answers | None:
        """Answer and then learn each labelled example. None if they must go one at a time."""
        y = [example.y for example in examples]
        if self._corrects or not self.is_started or not turns.suits(self.model, y):
            return None
        answers = turns.take_turns(self.model, stacked(examples), y)
        self._unsaved += examples
        self.learned += len(y)
        return answers

    def save(self) -> None:
        """Write what was learned since the last save, if anything."""
        with self.lock:
            if not self._unsaved:
                return
            with locked(self.path):
                if self._version_on_disk() not in (self._version, None):
                    theirs = load_model(self.path)
                    for example in self._unsaved:
                        self._teach(theirs, *example)
                    self.model = theirs
                save_model(self.model, self.path)
                self._version, self._unsaved = self._version_on_disk(), []

    def _teach(self, model: Model, X: Any, y: np.ndarray, ids: Any) -> None:
        if getattr(model, "task_", None) == "classify":
            y = as_classes(y, model.classes_)
        (model.correct if self._corrects else model.partial_fit)(X, y, ids)

    def _version_on_disk(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
