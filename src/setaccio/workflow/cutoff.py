"""A cut-off on scores that keeps false positives under a limit, with 95% confidence.

Sort the scores of n held-out negatives, and put the cut-off at the (m+1)-th highest, so that at
most m lie above it. If the true rate above that score passed the limit, then m or fewer of n
independent draws would have landed in a top share of that size, which has binomial probability.
The largest m that keeps this probability within 5% gives the best recall. Any higher cut-off keeps
the limit too.

Tong, Feng and Li, "Neyman-Pearson classification algorithms and NP receiver operating
characteristics", Science Advances 4(2), 2018.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from setaccio.storable import require, storable

RISK = 0.05


def negatives_needed(limit: float) -> int:
    """The fewest held-out negatives that can vouch for a false-positive rate of `limit`.

    >>> negatives_needed(0.002)
    1497
    """
    if not 0 < limit < 1:
        raise ValueError(
            f"The limit on false positives must lie between 0 and 1 (0.002 is 0.2%), not {limit}."
        )
    return math.ceil(math.log(RISK) / math.log1p(-limit))


def require_negatives(count: int, positive: Any, limit: float) -> None:
    """Raise, saying how much data is needed, unless `count` negatives can vouch for `limit`."""
    if count < (needed := negatives_needed(limit)):
        advice = f"Label {needed - count:,} more"
        if count:
            advice += f", or allow a rate of {-math.expm1(math.log(RISK) / count) * 1.005:.3g}"
        raise ValueError(
            f"A 95% bound on a false-positive rate of {limit:g} needs {needed:,} held-out rows "
            f"that are not {positive!r}, and there are {count:,}. {advice}."
        )


def _without_waste(threshold: float, positives: np.ndarray) -> float:
    """Rise toward ½, halfway in log odds to the next positive: false alarms there catch none."""
    caught = positives[positives > threshold]
    if not len(caught) or threshold >= 0.5:
        return threshold
    above = float(caught.min())
    pro, con = math.sqrt(threshold * above), math.sqrt((1 - threshold) * (1 - above))
    raised = pro / (pro + con) if pro < con else 0.5
    return raised if threshold < raised < above else threshold


@storable
@dataclass
class Cutoff:
    """A row is `positive` when that class's probability is strictly above `threshold`."""

    positive: Any
    limit: float
    threshold: float
    negatives: int
    """How many held-out rows of other classes set the threshold."""
    false_positives: int
    """How many of those lie above it."""
    recall: float | None
    """The share of held-out positives above it; None if there were none."""

    @classmethod
    def from_scores(
        cls,
        scores: np.ndarray,
        is_positive: np.ndarray,
        positive: Any,
        limit: float,
        least: float = 0.0,
    ) -> "Cutoff":
        """A threshold of `least` or more that the held-out `scores` can vouch for."""
        from scipy.special import bdtr

        negatives = np.sort(scores[~is_positive])[::-1]
        n = len(negatives)
        require_negatives(n, positive, limit)
        allowed = max(0, int(np.sum(bdtr(np.arange(n), n, limit) <= RISK)) - 1)
        threshold = _without_waste(max(float(negatives[allowed]), least), scores[is_positive])
        recall = float(np.mean(scores[is_positive] > threshold)) if is_positive.any() else None
        return cls(positive, float(limit), threshold, n, int(np.sum(negatives > threshold)), recall)

    def decide(self, probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each row's place in `classes`: `positive` above the threshold, or the best other."""
        column = classes.tolist().index(self.positive)
        rivals = probabilities.copy()
        rivals[:, column] = np.where(probabilities[:, column] > self.threshold, np.inf, -np.inf)
        return rivals.argmax(axis=1)

    def floors(self, labels: np.ndarray) -> np.ndarray:
        """The probability that each row's true class must pass for `decide` to pick it."""
        floors = np.where(labels == self.positive, self.threshold, 1 - self.threshold)
        return np.minimum(floors, 1 - 1e-8)

    @property
    def is_useless(self) -> bool:
        """Whether the limit is kept only by never answering `positive`."""
        return self.threshold >= 1 or self.recall == 0

    def __str__(self) -> str:
        found = "" if self.recall is None else f", and {self.recall:.1%} of {self.positive!r} do"
        return (
            f"{self.positive!r} when its probability is above {self.threshold:.4g}, for at most "
            f"{self.limit * 100:g}% false positives at 95% confidence (held out, "
            f"{self.false_positives:,} of {self.negatives:,} other rows pass it{found})"
        )

    def check_state(self) -> None:
        rates = self.limit, self.threshold, self.recall or 0.0
        require(all(isinstance(rate, float) and rate >= 0 for rate in rates), "rates in a cut-off")
        counts = self.negatives, self.false_positives
        require(all(isinstance(count, int) for count in counts), "counts in a cut-off")
