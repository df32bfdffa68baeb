"""A look at the columns, and never at the labels: which hold text, which are ids, and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import sparse

from setaccio.features import TableEncoder
from setaccio.learner import check_rows
from setaccio.workflow import inputs

Shape = Literal["text", "mixed", "vectors", "bits", "sparse"]

_SAMPLE = 1000
_FEW = 20
"""In fewer rows than this, a column's values may all differ by chance."""
_ID_NAME = re.compile(
    r"(?i:^(index|idx|row|no\.?|nr|#)|(^|[\W_])(id|uuid|guid)"
    r"|(sample|serial|record|case|order|invoice|ticket|row)[\W_]?(number|num|nr|no\.?))$"
    r"|[a-z](Id|ID)$"
)
_MEASURE_NAME = re.compile(r"(?i)(^|[\W_])(year|age)s?($|[\W_])")
_TEXT_NAME = re.compile(r"(?i)text|message|body|subject|title|comment|description|review")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts where two letters count as a word
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W\d_][^\s{_UNSPACED}]*")


@dataclass
class Survey:
    """What a set of rows looks like. A matrix has no named columns."""

    shape: Shape
    ordinary: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """Columns that only tell rows apart, the one that does it best first."""
    terse: bool = False
    """Whether the texts are single words, such as names, which only their letters can relate."""
    means: list[float] | None = None
    """Those of the ordinary columns, if all are numbers without gaps."""


def survey(X: Any, text: Sequence[str] = (), use: Sequence[str] = ()) -> Survey:
    """Give each column a role. `text` are text, and `use` ordinary, whatever they look like."""
    text, use = ([names] if isinstance(names, str) else names for names in (text, use))
    sample = inputs.sample(X, _SAMPLE)
    if inputs.is_matrix(X):
        if text or use:
            raise ValueError(f"The data has no column {[*text, *use][0]!r}: it is a matrix.")
        return Survey(_shape_of(check_rows(sample, allow_nan=True)))
    encoder = TableEncoder()
    rows = encoder.learn(sample)
    if unknown := [name for name in [*text, *use] if name not in encoder.names]:
        raise ValueError(f"The data has no feature column {unknown[0]!r}.")
    found = Survey("mixed")
    has_fractions = (np.floor(rows) < rows).any(axis=0).tolist()
    for place, (name, kind) in enumerate(zip(encoder.names, encoder.kinds, strict=True)):
        if name in use or (has_fractions[place] and name not in text):
            found.ordinary.append(name)
            continue
        words, values = encoder.categories[place], rows[~np.isnan(rows[:, place]), place]
        if name in text or (kind == "nominal" and _is_text(name, words, len(values))):
            found.text.append(name)
        elif kind in ("nominal", "number") and _is_id(X, name, kind, values):
            found.ids.append(name)
        else:
            found.ordinary.append(name)
    if not found.ordinary and not found.text:  # then the ids are all that there is to go by
        for name in found.ids:
            worded = encoder.categories[encoder.names.index(name)]
            (found.text if worded else found.ordinary).append(name)
        found.ids = []
    found.ids.sort(key=lambda name: -len(np.unique(rows[:, encoder.names.index(name)])))
    kinds = dict(zip(encoder.names, encoder.kinds, strict=True))
    if found.text:
        texts = [t for name in found.text for t in encoder.categories[encoder.names.index(name)]]
        found.shape, found.terse = "text", len(texts) >= _FEW and _mean_words(texts) < 1.5
    elif all(kinds[name] in ("number", "boolean") for name in found.ordinary):
        ordinary = set(found.ordinary)
        numbers = rows[:, [name in ordinary for name in encoder.names]]
        gaps = np.isnan(numbers)
        # Dicts that list only what is present, as bags of words do.
        bags = isinstance(X, list) and (gaps.mean() > 0.75 or (numbers[~gaps] == 1).all())
        found.shape = "sparse" if bags else _shape_of(numbers)
        found.means = None if gaps.any() else numbers.mean(axis=0).tolist()
    return found


def _shape_of(rows: Any) -> Shape:
    values = rows.data if sparse.issparse(rows) else rows
    if np.isnan(values).any():
        return "mixed"
    filled = np.count_nonzero(values != 0)
    mostly_zero = 4 * filled <= rows.shape[0] * rows.shape[1]
    if mostly_zero and rows.shape[1] >= 64 and np.count_nonzero(values == 1) == filled:
        return "bits"
    return "sparse" if mostly_zero and sparse.issparse(rows) else "vectors"


def _mean_words(texts: Sequence[str]) -> float:
    some = texts[:: len(texts) // 100 + 1]
    return sum(len(_WORD.findall(text[:200])) for text in some) / len(some)


def _is_text(name: str, distinct: Sequence[str], n_values: int) -> bool:
    """Phrases that seldom repeat, many long ones, or any that are called text."""
    words = _mean_words(distinct)
    if name.casefold() in ("text", "message", "body") and words >= 2:
        return True
    is_called_text = bool(_TEXT_NAME.search(name)) and not _ID_NAME.search(name)
    if 2 * len(distinct) <= n_values:
        is_varied = len(distinct) >= _FEW
        return words >= (2 if is_varied else 3) if is_called_text else words >= 5 and is_varied
    return is_called_text or (words >= 3 and (n_values >= _FEW or len(distinct) == n_values))


def _is_id(X: Any, name: str, kind: str, values: np.ndarray) -> bool:
    """Words that hardly repeat; many whole numbers that are called an id; or a count of rows."""
    distinct = len(np.unique(values))
    if _ID_NAME.search(name):
        return distinct == len(values) >= 4 or distinct >= max(_FEW, len(values) / 3)
    if kind == "nominal":
        return distinct >= max(_FEW, 0.9 * len(values))
    if _MEASURE_NAME.search(name):
        return False
    if distinct < max(50, len(values)) or np.ptp(values) > 3 * inputs.count(X):
        return False
    whole = TableEncoder().learn(inputs.select(X, [name]))
    return len(np.unique(whole)) == len(whole)
