"""Balanced Winnow's accuracy and calibration with default settings, beside a linear SVM."""

import numpy as np

from benchmarks import winnow_data as data
from benchmarks.harness import workload
from setaccio import BalancedWinnow


def report(title: str, ours: float, must: float = 0, **others: float) -> None:
    beside = ", ".join(f"{name} {100 * score:.1f}" for name, score in others.items())
    verdict = "" if 100 * ours >= must else f"  BELOW {must}"
    print(f"{title}: {100 * ours:.2f}  ({beside}){verdict}", flush=True)


def calibration_error(chances: np.ndarray, happened: np.ndarray) -> float:
    """The mean gap between probability and frequency, over ten equal bins of probability."""
    bins = np.minimum(chances * 10, 9).astype(int)
    return np.abs(np.bincount(bins, chances - happened)).sum() / len(chances)


@workload
def text() -> None:
    from sklearn.svm import LinearSVC

    sets = [(data.newsgroups, 85.8, 83), (data.sms, 98.4, 0), (data.r8, 0, 0), (data.ag_news, 0, 0)]
    for load, must, must_in_one in sets:
        X, y, test_X, test_y = data.vectorized(load())
        svm = LinearSVC().fit(X, y).score(test_X, test_y)
        for name, model, least in (
            ("fit", BalancedWinnow().fit(X, y), must),
            ("one pass", BalancedWinnow().partial_fit(X, y), must_in_one),
            ("fit, sorted by class", BalancedWinnow().fit(X[y.argsort()], np.sort(y)), 0),
        ):
            right = model.predict(test_X) == test_y
            error = calibration_error(model.predict_proba(test_X).max(axis=1), right)
            report(f"{load.__name__}, {name}", right.mean(), least, LinearSVC=svm, ECE=error)


@workload
def many_labels() -> None:
    from sklearn.metrics import f1_score

    for name, must in (("enron", 59), ("bibtex", 46), ("delicious", 0)):
        X, y, test_X, test_y = data.multilabel(name)
        model = BalancedWinnow().fit(X, y)
        chances = model.predict_proba(test_X)
        error = calibration_error(chances[chances > 0.1], test_y[chances > 0.1])
        score = f1_score(test_y, model.predict(test_X), average="micro")
        report(f"{name}, micro-F1", score, must, **{"ECE above 0.1": error})


@workload
def rare_class() -> None:
    from sklearn.metrics import f1_score
    from sklearn.svm import LinearSVC

    X, y, test_X, test_y = data.vectorized(data.r8())
    y, test_y = y == "ship", test_y == "ship"
    ours, svm, one = (
        f1_score(test_y, model.fit(X, y).predict(test_X))
        for model in (BalancedWinnow(), LinearSVC(), BalancedWinnow(max_iter=1))
    )
    report(f"r8 ship ({y.mean():.1%} of rows), F1", ours, LinearSVC=svm, one_pass=one)
