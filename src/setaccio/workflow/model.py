"""A learner together with its preparation and its cut-off: what the command line saves."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np

from setaccio.learner import CorrectionError, Learner, all_or_nothing, encode_labels
from setaccio.storable import require, storable
from setaccio.workflow import choice, description, inputs, targets, trials
from setaccio.workflow.answers import Answerer
from setaccio.workflow.choice import WINNOWS, Plan
from setaccio.workflow.cutoff import Cutoff, require_negatives
from setaccio.workflow.preparation import Preparation
from setaccio.workflow.survey import Survey, survey

_ROUNDS = 20  # of correcting and setting the cut-off, each of which can undo the other


@storable
class Model(Answerer):
    """Takes data as it is: prepares it, picks and tunes a learner, and says what it chose.

    The rows may be a frame, dicts, strings, an array or a sparse matrix. Everything is learned in
    ``fit``, so cross-validating a Model is honest.

    Parameters
    ----------
    learner
        "auto", "winnow" (balanced), "winnow1", "winnow2", "knn", "tree" or "rote".
    params
        The learner's own parameters. "auto" picks a learner that takes them, and tunes the rest.
    task
        "classify" or "regress". By default, labels that look like measurements are regressed, and
        a matrix of 0 and 1 gives several labels a row.
    scoring
        The name of the scikit-learn score that tuning goes by. By default it is accuracy or, when
        one class has most of the rows, the Brier score.
    text
        Columns to read as text, besides those that look like it.
    use
        Columns to keep as ordinary ones, even if they look like ids or text.
    positive, max_false_positives
        Set a cut-off, so that at most this share of the other rows is taken for the class
        `positive`, with 95% confidence.

    Attributes
    ----------
    learner_, learner_name_
        The fitted learner, and its name among those above. Its fitted attributes, such as
        ``coef_`` or ``best_params_``, are the model's too.
    choices_
        Each choice that was made, as a sentence.
    cutoff_
        The `Cutoff`, or None.
    unchecked_
        How many examples were learned since the cut-off was set.
    schema_
        How the command line read the training file; or None.

    Examples
    --------
    >>> mail = ["win a free prize now", "lunch at noon today?", "free cash, claim it now"]
    >>> model = Model().fit(mail, ["spam", "ham", "spam"])
    >>> model.choices_
    ["Read as text: 'text'.", 'For text, chose winnow.']
    >>> answers = model.answer(["claim a prize", "buongiorno"])
    >>> answers.predictions[0].item(), answers.doubts.tolist()
    ('spam', [None, 'no usable field'])
    """

    def __init__(
        self,
        learner: str = "auto",
        params: Mapping[str, Any] | None = None,
        *,
        task: str | None = None,
        scoring: str | None = None,
        text: Sequence[str] = (),
        use: Sequence[str] = (),
        positive: Any = None,
        max_false_positives: float | None = None,
    ) -> None:
        self.learner = learner
        self.params = params
        self.task = task
        self.scoring = scoring
        self.text = text
        self.use = use
        self.positive = positive
        self.max_false_positives = max_false_positives

    @classmethod
    def around(cls, learner: Any) -> Self:
        """A model that answers, and learns, through one of this library's fitted learners."""
        name = choice.name_of(learner)
        model = cls(name)
        columns = getattr(learner, "feature_names_in_", None)
        preparation = Preparation(None if columns is None else columns.tolist())
        several = getattr(learner, "multilabel_", False) or getattr(learner, "outputs_2d_", False)
        task = "classify" if hasattr(learner, "classes_") else "regress"
        model._begin(Plan(name, learner, preparation), "multilabel" if several else task)
        model.n_samples_seen_ = learner.n_samples_seen_
        return model

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, ids: Any = None, trace: Callable[[str], None] | None = None
    ) -> Self:
        """Learn afresh from the rows `X` and their labels `y`.

        A lazy learner shows its rows by their `ids`: by default those of a column of ids, or else
        numbers from 1. A Winnow gives `trace` each step that it takes, as text.
        """
        X = inputs.as_rows(X)
        y, task = self._targets(X, y)
        plans, found = self.plans(X, y)
        is_positive = self._positives(y, task)
        plan = trials.best_plan(plans, X, y, self.scoring)
        held_out = None
        if is_positive is not None and plan.name != "knn":
            held_out = trials.held_out_probabilities(plan, X, y)
        self._begin(plan, task, found.ids)
        rows = plan.preparation.transform(X, learning=True)
        if trace is not None and plan.name in WINNOWS:
            for step in plan.learner.trace_fit(rows, y, self.feature_names(rows)):
                trace(str(step))
        else:
            plan.learner.fit(rows, y, **self._ids(X, ids))
        if getattr(plan.learner, "effective_metric_", None) in choice.TABLE_METRICS:
            plan.preparation.means = None
        self.n_samples_seen_ = len(y)
        self.choices_ = description.describe(self, found, y)
        if held_out is not None:
            self._set_cutoff(held_out, y, seen=self.predict_proba(X))
        elif is_positive is not None:
            # Left out in turn, each row is scored by the very model that was tuned.
            self._set_cutoff(plan.learner.predict_proba(None), y)
        return self

    @all_or_nothing
    def partial_fit(
        self, X: Any, y: Any, ids: Any = None, trace: Callable[[str], None] | None = None
    ) -> Self:
        """Learn each row once, in order. A first call picks a learner, but tunes nothing."""
        X = inputs.as_rows(X)
        if not self.__sklearn_is_fitted__():
            self._start(X, y)
        y = targets.check_targets(y, self.task_, inputs.count(X))
        if self.task_ == "classify" and self.n_samples_seen_ and self.preparation_.expansion:
            encode_labels(
                y, self.classes_
            )  # refuses another kind of label before words are learned
        learner, rows = self._prepare(X, learning=True)
        if trace is not None and not self.is_lazy:
            for step in learner.trace(rows, y, self.feature_names(rows)):
                trace(str(replace(step, row=self.n_samples_seen_ + step.row)))
        elif (named := self._ids(X, ids)) or not self._is_one_dict(rows):
            learner.partial_fit(rows, y, **named)
        else:
            learner.learn_one(rows[0], y.tolist()[0])
        self._count(len(y))
        return self

    @all_or_nothing
    def correct(self, X: Any, y: Any, ids: Any = None, check: Any = None) -> Self:
        """Make the least update after which each of these rows is predicted as `y`.

        With `check`, a pair of held-out rows and their labels, the cut-off is then set again.
        If the corrections and the limit cannot both hold, this raises ValueError and the model
        stays as it was.
        """
        if not self.__sklearn_is_fitted__():
            return self.partial_fit(X, y, ids)
        if self.task_ == "regress":
            raise ValueError("A measurement cannot be corrected: add the example instead.")
        X = inputs.as_rows(X)
        y = targets.check_targets(y, self.task_, inputs.count(X))
        self.preparation_ = copy.deepcopy(self.preparation_)
        if check is not None or (self.cutoff_ is not None and self.cutoff_.is_useless):
            self.learner_ = copy.deepcopy(self.learner_)
        learner, rows = self._prepare(X, learning=True)
        named = self._ids(X, ids)
        self._count(len(y))
        for _ in range(_ROUNDS):
            learner.correct(rows, y, above=self.cutoff_ and self.cutoff_.floors(y), **named)
            if check is not None:
                self.set_cutoff(*check)
            if self.cutoff_ is None or (right := self._predict(learner, rows) == y).all():
                return self
        row = int(right.argmin())
        raise CorrectionError(
            "The corrections and the limit on false positives cannot both hold: the cut-off "
            f"leaves {np.sum(~right):,} of them wrong. Row {row} cannot be put right.",
            row,
        )

    @all_or_nothing
    def set_cutoff(self, X: Any, y: Any) -> Self:
        """Set the cut-off again, on rows that the model has not learned from.

        Raises ValueError if they are too few, or if the limit can only be kept by never
        answering `positive`.
        """
        probabilities = self.predict_proba(X)
        y = targets.check_targets(y, self.task_, len(probabilities))
        if self.positive is None or self.max_false_positives is None or y.ndim == 2:
            raise ValueError("The model has no limit on false positives to check.")
        if self._set_cutoff(probabilities, y).is_useless:
            raise ValueError(
                f"The model breaks its limit of {self.max_false_positives:g} on the held-out "
                f"rows: no cut-off keeps it and still lets any {self.positive!r} through."
            )
        return self

    def plans(self, X: Any, y: Any, tunes: bool = True) -> tuple[list[Plan], Survey]:
        """The learners worth trying on these rows, and what the rows look like."""
        scoring, (y, task) = self.scoring, self._targets(X, y)
        if scoring is not None:
            from setaccio.workflow.scores import check_scoring

            check_scoring(scoring)
            scoring = targets.suited_score(scoring, len(np.unique(y)))
        elif self.max_false_positives is not None and self.learner == "auto":
            scoring = "neg_brier_score"  # a cut-off needs graded probabilities
        found = survey(X, self.text, self.use)
        request = choice.Request(self.learner, self.params or {}, task, scoring, tunes)
        return choice.plans(request, X, found), found

    def _targets(self, X: Any, y: Any) -> tuple[np.ndarray, Any]:
        if self.task not in (None, *get_args(targets.Task)):
            raise ValueError(f"task must be 'classify', 'regress' or None, not {self.task!r}.")
        if not inputs.count(X):
            raise ValueError("There are no labelled rows to learn from.")
        y = targets.as_targets(y)
        task: Any = "multilabel" if y.ndim == 2 else self.task or targets.find_task(y)
        return targets.check_targets(y, task, inputs.count(X)), task

    def _positives(self, y: np.ndarray, task: str) -> np.ndarray | None:
        """Which rows are positive, if there is a limit and they are enough to vouch for it."""
        if self.max_false_positives is None:
            return None
        if self.positive is None or task != "classify":
            raise ValueError("A limit on false positives needs a positive class, and one a row.")
        positive = targets.find_class(self.positive, np.unique(y))
        require_negatives(int(np.sum(y != positive)), positive, self.max_false_positives)
        return y == positive

    def _begin(self, plan: Plan, task: Any, id_columns: Sequence[str] = ()) -> None:
        self.learner_name_, self.learner_, self.preparation_ = plan
        self.task_, self.cutoff_, self.choices_ = task, None, []
        # A schema is set beforehand, and describes no data but the first.
        self.schema_ = None if self.__sklearn_is_fitted__() else getattr(self, "schema_", None)
        self.id_column_ = id_columns[0] if id_columns else None
        self.n_samples_seen_ = self.unchecked_ = 0

    def _start(self, X: Any, y: Any) -> None:
        """Begin with no tuning."""
        if self.max_false_positives is not None:
            raise ValueError(
                "A limit on false positives needs held-out rows, which a stream lacks."
            )
        y, task = self._targets(X, y)
        (plan,), found = self.plans(X, y, tunes=False)
        self._begin(plan, task, found.ids)
        self.choices_ = description.describe(self, found, y)

    def _count(self, n_rows: int) -> None:
        self.n_samples_seen_ += n_rows
        self.unchecked_ += n_rows * (self.cutoff_ is not None)

    def _ids(self, X: Any, ids: Any) -> dict[str, Any]:
        """The argument that gives a lazy learner its rows' ids."""
        if not self.is_lazy:
            return {}
        if ids is None and self.id_column_ is not None:
            ids = inputs.strings(X, self.id_column_)
        # The learner counts on from numbers, but would start again from 0 after a column's names.
        is_named = self.id_column_ or getattr(self.schema_, "id", None)
        if ids is None and (is_named or not self.n_samples_seen_):
            ids = self.n_samples_seen_ + np.arange(1, inputs.count(X) + 1)
        return {} if ids is None else {"ids": ids}

    def _set_cutoff(
        self, held_out: np.ndarray, y: np.ndarray, seen: np.ndarray | None = None
    ) -> Cutoff:
        """`seen` has the same rows' probabilities once learned, which must keep the limit too.

        They can be the less sure: a text's words are all known by then, and dilute each other.
        """
        limit, positive = self.max_false_positives, targets.find_class(self.positive, self.classes_)
        assert limit is not None
        column, least = self.classes_.tolist().index(positive), 0.0
        if seen is not None:
            least = float(np.quantile(seen[y != positive, column], 1 - limit, method="higher"))
        scores = held_out[:, column]
        self.cutoff_ = Cutoff.from_scores(scores, y == positive, positive, limit, least)
        self.unchecked_ = 0
        return self.cutoff_

    def check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        require(isinstance(self.learner_, Learner), "a learner")
        require(choice.name_of(self.learner_) == self.learner_name_, "the learner's own name")
        require(isinstance(self.preparation_, Preparation), "a preparation")
        require(self.task_ in get_args(targets.Task), "a known task")
        require(hasattr(self.learner_, "classes_") != (self.task_ == "regress"), "its learner")
        require(isinstance(self.cutoff_, Cutoff | None), "a cut-off")
        if self.cutoff_ is not None:
            require(self.cutoff_.positive in self.classes_.tolist(), "a known positive class")
        require(all(type(sentence) is str for sentence in self.choices_), "choices in words")
        counts = self.n_samples_seen_, self.unchecked_
        require(all(type(count) is int for count in counts), "counts")
        require(type(self.schema_).__name__ in ("Schema", "NoneType"), "a schema")
