"""What is to be predicted: one class a row, several labels a row, or a measurement."""

import re
from collections import Counter
from typing import Any, Literal

import numpy as np
from scipy import sparse

from setaccio.learner import check_labels
from setaccio.workflow.description import listed

Task = Literal["classify", "multilabel", "regress"]

MOST_CLASSES = 2**15
_LOPSIDED = 0.8
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DOTTED_MILLIONS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3}){2}")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_SWAPPED = str.maketrans(",.", ".,")
_ORNAMENTS = "$€£¥₹% \u00a0"


def as_targets(y: Any) -> np.ndarray:
    targets = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if not targets.ndim:
        raise TypeError(f"y must hold a label for each row, and is {y!r}.")
    return targets.ravel() if targets.shape[1:] == (1,) else targets


def find_task(y: np.ndarray) -> Task:
    """Numbers with many values are measurements, unless they look like the codes of classes."""
    if y.ndim == 2:
        return "multilabel"
    counts = Counter(y.tolist())
    distinct = [label for label in counts if not isinstance(label, str) or _is_number(label)]
    if sum(map(counts.__getitem__, distinct)) < 0.95 * len(y):  # a few words are faults to report
        return "classify"
    try:
        numbers = _numbers(distinct, guess=True)
    except (TypeError, ValueError):
        return "classify"
    if (numbers % 1).any():
        many = y.dtype.kind == "f" or len(numbers) > min(20, max(4, len(y) / 2))
        return "regress" if many else "classify"
    padded = any(
        isinstance(text, str) and text[0] == "0" and text[1:2].isdigit() for text in distinct
    )
    numbered = numbers.min(initial=2) in (0, 1) and numbers.max() <= 1.1 * len(numbers)
    many = len(numbers) > max(20, len(y) ** 0.5) or len(numbers) > max(8, 0.9 * len(y))
    return "regress" if many and not (padded or numbered) else "classify"


def check_targets(y: Any, task: Task, n_rows: int) -> np.ndarray:
    """`y` as a learner for `task` takes it."""
    y = as_targets(y)
    if (y.ndim == 2) != (task == "multilabel"):
        raise ValueError(
            "The rows have several labels each, and the model takes one, or the other way round."
        )
    if len(y) != n_rows:
        raise ValueError(f"There are {n_rows} rows, but {len(y)} labels.")
    if task == "classify":
        y = check_labels(y)
        if len(y) > MOST_CLASSES and (count := len(set(y.tolist()))) > MOST_CLASSES:
            raise ValueError(
                f"There are {count:,} classes, and the limit is {MOST_CLASSES:,}. "
                "Is the label a column of ids?"
            )
        return y
    if task == "multilabel":
        if not np.isin(y, (0, 1)).all():
            raise ValueError("With several labels a row, each must be 0 or 1.")
        return y.astype(np.uint8)
    try:
        return _numbers(y.tolist()) if y.dtype.kind in "OUT" else y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The labels must be measurements: {error}.") from None


def _is_number(label: str) -> bool:
    return bool(_NUMBER.fullmatch(label.strip(_ORNAMENTS)))


def _numbers(values: list[Any], guess: bool = False) -> np.ndarray:
    """Labels as people write numbers. All together tell whether a comma is the decimal mark."""
    texts = {value: value.strip(_ORNAMENTS) for value in values if isinstance(value, str)}
    if words := [value for value in texts if not _is_number(value)]:
        raise ValueError(
            f"{words[0]!r} is not a number. If they are classes, set the task to classify"
        )
    with_commas = [text for text in texts.values() if "," in text]
    guess = guess or any(value.startswith(("$", "£")) for value in texts)
    has_millions = any(map(_DOTTED_MILLIONS.fullmatch, texts.values()))
    if has_millions or not all(map(_THOUSANDS.fullmatch, with_commas)):
        texts = {value: text.translate(_SWAPPED) for value, text in texts.items()}
    elif with_commas and not (guess or any("." in t or t.count(",") > 1 for t in texts.values())):
        raise ValueError(
            f"the comma in {with_commas[0]!r} could mark decimals or thousands. "
            "Write a decimal point, and no thousands marks"
        )
    plain = {v: t.replace(",", "" if _THOUSANDS.fullmatch(t) else ".") for v, t in texts.items()}
    numbers = np.array([float(plain.get(value, value)) for value in values])
    if not (is_finite := np.isfinite(numbers)).all():
        raise ValueError(f"{values[is_finite.argmin()]!r} is not a finite number")
    return numbers


def find_class(name: Any, classes: np.ndarray) -> Any:
    """The class that a user means by `name`: "SPAM" may be "spam", and "1" may be 1 or "+1"."""

    def plain(value: Any) -> Any:
        try:
            return float(value)
        except (TypeError, ValueError):
            return str(value).casefold()

    known = classes.tolist()
    for key in (str, plain):
        if len(found := [value for value in known if key(value) == key(name)]) == 1:
            return found[0]
    raise ValueError(f"There is no class {name!r}. The classes are {listed(known, 12)}.")


def score_for_rare_class(y: np.ndarray) -> str | None:
    """What to go by when accuracy would reward ignoring a class; None if it would not."""
    counts = np.array(list(Counter(y.tolist()).values()))
    if len(counts) < 2 or counts.max() <= _LOPSIDED * len(y):
        return None
    return "average_precision" if len(counts) == 2 else "balanced_accuracy"


def suited_score(name: str, n_classes: int) -> str:
    """A score that scikit-learn defines for two classes becomes its mean over more."""
    if n_classes > 2 and name in ("f1", "precision", "recall", "jaccard", "roc_auc"):
        return f"{name}_ovr" if name == "roc_auc" else f"{name}_macro"
    return name
