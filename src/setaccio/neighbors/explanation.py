"""Why nearest neighbours gave an answer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from setaccio.learner import Explanation
from setaccio.printing import printable


class Neighbor(NamedTuple):
    """A stored row that voted. `vote` is its share of the whole."""

    id: Any
    label: Any
    distance: float
    vote: float
    row: int


@dataclass(frozen=True)
class NeighborsExplanation(Explanation):
    """Every voter, nearest first, and the share of each class that got `votes`.

    With several outputs, `prediction` and each label are lists, and `votes` is empty, as it is
    for a regressor.
    """

    neighbors: list[Neighbor]
    votes: dict[Any, float]

    def __str__(self) -> str:
        table = [("id", "label", "distance", "vote")]
        table += [
            (printable(n.id), printable(n.label), f"{n.distance:.4g}", f"{n.vote:.3f}")
            for n in self.neighbors
        ]
        a, b, c, d = (max(map(len, column)) for column in zip(*table, strict=True))
        shares = ", ".join(f"{printable(name)} {share:.3f}" for name, share in self.votes.items())
        lines = [printable(self.prediction) + (f" (votes: {shares})" if shares else "")]
        lines += [f"  {w:<{a}}  {x:<{b}}  {y:>{c}}  {z:>{d}}" for w, x, y, z in table]
        return "\n".join(lines)
