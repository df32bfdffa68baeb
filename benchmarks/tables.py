"""The speed of the lazy tree, of tuning and of the mixed distances, on public tables."""

from typing import Any

import numpy as np

import setaccio
from benchmarks.harness import DATA, race, workload


def table(name: str) -> tuple[Any, np.ndarray]:
    data = setaccio.read(DATA / "tables" / f"{name}.arff", label=1 if name == "wine" else None)
    return data.X, data.y.astype(str)


def letter() -> tuple[np.ndarray, np.ndarray]:
    X, y = table("letter")
    return np.ascontiguousarray(X.to_numpy()), y


def adult() -> tuple[Any, np.ndarray, Any, np.ndarray]:
    train = setaccio.read(DATA / "tables" / "adult.data.gz", label=15)
    test = setaccio.read(
        DATA / "tables" / "adult.test.gz", schema=train.schema, classes=np.unique(train.y)
    )
    return train.X, train.y.astype(str), test.X, test.y.astype(str)


def one_hot() -> Any:
    """What a scikit-learn user puts in front of a learner, for a Polars frame."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    def columns(numeric: bool) -> Any:
        return lambda X: [name for name, kind in X.schema.items() if kind.is_numeric() == numeric]

    numbers = make_pipeline(SimpleImputer(), MinMaxScaler())
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    return ColumnTransformer(
        [("numbers", numbers, columns(True)), ("words", words, columns(False))]
    )


def as_accurate(truth: np.ndarray, slack: float = 0.02) -> Any:
    """A check that our predictions are about as often right as the best peer's."""

    def check(ours: np.ndarray, theirs: dict[str, np.ndarray]) -> None:
        own, best = (ours == truth).mean(), max((p == truth).mean() for p in theirs.values())
        assert own >= best - slack, f"accuracy {own:.3f} against {best:.3f}"

    return check


@workload
def lazy_tree() -> None:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    X, y = letter()
    X, y, queries, truth = X[:16000], y[:16000], X[16000:], y[16000:]
    for count in (4000, 10):
        race(
            f"lazy tree, letter, {count} queries",
            lambda n=count: setaccio.LazyTreeClassifier().fit(X, y).predict(queries[:n]),
            {
                "scikit-learn": lambda n=count: (
                    DecisionTreeClassifier(random_state=0).fit(X, y).predict(queries[:n])
                )
            },
            as_accurate(truth[:count], max(0.02, 2 / count)),
            must=2,
        )
    race(
        "100 lazy trees, letter, 4000 queries",
        lambda: setaccio.LazyTreeClassifier(n_trees=100, random_state=0).fit(X, y).predict(queries),
        {"random forest": lambda: RandomForestClassifier(n_jobs=-1).fit(X, y).predict(queries)},
        as_accurate(truth),
        must=2,
    )


@workload
def tuning() -> None:
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    X, y = letter()
    grid: dict[str, Any] = {"n_neighbors": list(range(1, 31)), "weights": ["uniform", "distance"]}
    ours = setaccio.KNeighborsClassifierCV(
        **grid, metric="euclidean", scale=None, feature_weights=None
    )
    theirs = GridSearchCV(KNeighborsClassifier(), grid, cv=5)
    check = as_accurate(y[8000:], 0.005)
    race(
        "30 k and 2 vote rules, 8,000 rows of letter",
        lambda: ours.fit(X[:8000], y[:8000]),
        {
            f"GridSearchCV, n_jobs={jobs}": lambda n=jobs: theirs.set_params(n_jobs=n).fit(
                X[:8000], y[:8000]
            )
            for jobs in (1, -1)
        },
        lambda *_: check(ours.predict(X[8000:]), {"": theirs.predict(X[8000:])}),
        must=50,
    )


@workload
def mixed_distances() -> None:
    """No peer has these distances, so each runs Euclidean search on one-hot columns."""
    import faiss
    from sklearn.neighbors import KNeighborsClassifier
    from sklearnex.neighbors import KNeighborsClassifier as Intelex

    X, y, queries, truth = adult()
    classes, codes = np.unique(y, return_inverse=True)

    def encoded() -> list[np.ndarray]:
        encoder = one_hot()
        return [
            np.ascontiguousarray(part, np.float32)
            for part in (encoder.fit_transform(X), encoder.transform(queries))
        ]

    def estimator(kind: Any) -> np.ndarray:
        rows, asked = encoded()
        return classes[kind(10, algorithm="brute").fit(rows, codes).predict(asked)]

    def flat() -> np.ndarray:
        rows, asked = encoded()
        return classes[(codes[faiss.knn(asked, rows, 10)[1]].mean(axis=1) > 0.5).astype(int)]

    peers = {
        "scikit-learn": lambda: estimator(KNeighborsClassifier),
        "intelex": lambda: estimator(Intelex),
        "faiss": flat,
    }
    for metric in ("gower", "heom", "hvdm"):
        model = setaccio.KNeighborsClassifier(10, metric=metric)
        race(
            f"{metric}, adult",
            lambda m=model: m.fit(X, y).predict(queries),
            peers,
            as_accurate(truth),
            must=2,
        )
