"""The options that shape a model, for `train`, `evaluate` and `stream`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from setaccio.cli.verb import Option

LEARNER_HELP = "auto (the default), winnow, winnow1, winnow2, knn, tree or rote."
LearnerName = Annotated[str | None, Option(metavar="L", help=LEARNER_HELP)]

_PARAMETERS = {
    "passes": "max_iter",
    "alpha": "alpha",
    "threshold": "threshold",
    "shuffle": "shuffle",
    "k": "n_neighbors",
    "metric": "metric",
    "p": "p",
    "weights": "weights",
    "scale": "scale",
    "feature_weights": "feature_weights",
    "window": "window",
    "trees": "n_trees",
}
"""Each option that sets one of a learner's own parameters, and that parameter."""


@dataclass
class Limit:
    """A limit on false alarms."""

    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that must not be given falsely.")
    ] = None
    max_false_positives: Annotated[
        float | None,
        Option(metavar="RATE", help="The share of other rows that may be, such as 0.002."),
    ] = None


@dataclass
class Settings:
    """How to learn. An option left out is None."""

    passes: Annotated[
        int | None, Option(min=1, metavar="N", help="Winnows: the most passes over the data.")
    ] = None
    alpha: Annotated[
        float | None, Option(metavar="A", help="winnow1, winnow2: the update's factor (2).")
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="T", help="winnow1, winnow2: the threshold (n/2).")
    ] = None
    shuffle: Annotated[
        bool | None, Option("--shuffle/--no-shuffle", help="Winnows: whether to shuffle the rows.")
    ] = None
    k: Annotated[int | None, Option("-k", min=1, metavar="N", help="knn: how many vote.")] = None
    metric: Annotated[
        str | None,
        Option(
            metavar="M",
            help="knn: euclidean, manhattan, minkowski, chebyshev, cosine, jaccard, hamming, "
            "gower, heom or hvdm.",
        ),
    ] = None
    p: Annotated[float | None, Option("-p", metavar="P", help="knn: Minkowski's exponent.")] = None
    weights: Annotated[
        Literal["uniform", "distance", "inverse_square"] | None,
        Option(metavar="W", help="knn: uniform, distance (1/d) or inverse_square (1/d²)."),
    ] = None
    scale: Annotated[
        Literal["standard", "minmax", "robust", "rank", "none"] | None,
        Option(metavar="S", help="knn: standard, minmax, robust, rank or none."),
    ] = None
    feature_weights: Annotated[
        Literal["winnow", "none"] | None,
        Option(metavar="HOW", help="knn: winnow learns which columns matter."),
    ] = None
    window: Annotated[
        int | None, Option(min=1, metavar="N", help="knn: keep only the newest N rows.")
    ] = None
    trees: Annotated[int | None, Option(min=1, metavar="N", help="tree: how many vote.")] = None
    set: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Any other parameter of the learner. Repeatable."),
    ] = None
    score: Annotated[
        str | None,
        Option(metavar="NAME", help="Tune and rank by this score of scikit-learn's, such as f1."),
    ] = None
    task: Annotated[
        Literal["classify", "regress"] | None,
        Option(help="Whether numeric labels are classes or measurements."),
    ] = None
    use: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Keep this column as it is, though it looks like an id or text."
        ),
    ] = None

    def models(self, learners: Sequence[str], limit: Limit) -> list[Any]:
        """A model for each learner, with the options that it takes. Each must suit some learner."""
        from setaccio.workflow import Model, negatives_needed
        from setaccio.workflow.choice import LEARNERS, parameters

        if limit.max_false_positives is not None:
            negatives_needed(limit.max_false_positives)
            if limit.positive is None:
                raise ValueError("--max-false-positives needs --positive CLASS.")
        given = self._given()
        takes = {name: parameters(name) if given else set() for name in learners if name != "auto"}
        for flag, (parameter, _) in given.items():
            if not any(parameter in takes.get(name, {parameter}) for name in learners):
                others = [name for name in LEARNERS if parameter in parameters(name)]
                hint = f" It is for {' and '.join(others)}." if others else ""
                raise ValueError(f"{flag} has no meaning for {' or '.join(learners)}.{hint}")
        wanted = {parameter for parameter, _ in given.values()}
        if "auto" in learners and given and not any(wanted <= parameters(n) for n in LEARNERS):
            raise ValueError(f"No one learner takes {' and '.join(given)}, so auto cannot choose.")
        return [
            Model(
                name,
                {key: value for key, value in given.values() if key in takes.get(name, {key})},
                task=self.task,
                scoring=self.score,
                positive=limit.positive,
                max_false_positives=limit.max_false_positives,
            )
            for name in learners
        ]

    def _given(self) -> dict[str, tuple[str, Any]]:
        """For each flag that was typed, the parameter that it sets and the value."""
        given = {}
        for option, parameter in _PARAMETERS.items():
            if (value := getattr(self, option)) is not None:
                dashes = "-" if len(option) == 1 else "--no-" if value is False else "--"
                flag = dashes + option.replace("_", "-")
                given[flag] = parameter, None if value == "none" else value
        for pair in self.set or ():
            parameter, equals, text = pair.partition("=")
            if not equals:
                raise ValueError(f"--set takes NAME=VALUE, not {pair!r}.")
            try:
                given[f"--set {parameter}"] = parameter, json.loads(text)
            except ValueError:
                given[f"--set {parameter}"] = parameter, text
        return given
