"""Random kNN models against the reference: ``python -m tests.neighbors.differential SEEDS``."""

import sys

import numpy as np
from scipy import sparse

from setaccio import KNeighborsClassifier, KNeighborsRegressor
from tests.reference import neighbors as reference
from tests.reference.search import distances

METRICS = [("minkowski", 2), ("minkowski", 1), ("cosine", 2), ("jaccard", 2)]
MORE_METRICS = [("minkowski", 3), ("minkowski", 0.5), ("minkowski", np.inf), ("hamming", 2)]


def check(seed, metrics=METRICS, most_rows=60):
    """Train in random batches on data full of ties, and compare every kind of answer."""
    rng = np.random.default_rng(seed)
    count, width = rng.integers(2, most_rows), rng.integers(1, 6)
    data = rng.integers(0, rng.choice([2, 4, 1000]), (count + 20, width)).astype(float)
    rows, queries = data[:count], data[count:]
    labels, values = rng.choice(list("abcd"), count), rng.normal(size=count)
    weights = rng.choice([0, 0.5, 1, 3], count) if rng.random() < 0.5 else np.ones(count)
    weights[:2] = 1
    name, p = metrics[rng.integers(len(metrics))]
    scale = rng.choice([None, "standard", "minmax", "robust"]) if name == "minkowski" else None
    k, rule = int(rng.integers(1, 9)), str(rng.choice(list(reference.POWERS)))
    factors = rng.integers(1, 4, width).astype(float) if rng.random() < 0.3 else None
    window = int(rng.integers(2, count + 1)) if rng.random() < 0.3 else None
    form = sparse.csr_array if p == 2 and rng.random() < 0.3 else np.array
    settings = {"metric": name, "p": p, "weights": rule, "scale": scale, "window": window}
    classifier = KNeighborsClassifier(k, feature_weights=factors, **settings)
    regressor = KNeighborsRegressor(k, feature_weights=factors, **settings)
    for batch in np.array_split(np.arange(count), rng.integers(1, min(count, 4) + 1)):
        for model, y in ((classifier, labels), (regressor, values)):
            model.partial_fit(form(rows[batch]), y[batch], sample_weight=weights[batch])
            model.predict(queries[:1])
    if window:
        kept = np.flatnonzero(weights)[-window:]
        rows, labels, values, weights = rows[kept], labels[kept], values[kept], weights[kept]
        assert classifier.ids_.tolist() == kept.tolist()

    for X, points in ((queries, queries), (None, rows[:20])):
        both = reference.scaled(rows[weights > 0], np.vstack([rows, points]), scale)[1]
        matrix = distances(both[len(rows) :], both[: len(rows)], name, p, factors)
        matrix[matrix < 1e-12] = 0
        answers = classifier.predict(X), classifier.predict_proba(X), regressor.predict(X)
        assert (classifier.classes_[answers[1].argmax(axis=1)] == answers[0]).all()
        columns = np.isin(classifier.classes_, labels)
        for query, (line, why) in enumerate(zip(matrix, classifier.explain(X), strict=False)):
            others = weights * (X is not None or np.arange(len(rows)) != query)
            winner, proba = reference.classify(line, labels, k, rule, others)
            shares = reference.votes(line, k, rule, others)
            assert answers[0][query] == winner == why.prediction
            np.testing.assert_allclose(answers[1][query, columns], proba, atol=1e-9)
            np.testing.assert_allclose(answers[2][query], shares @ values, atol=1e-9)
            told = np.zeros(len(rows))
            told[[voter.row for voter in why.neighbors]] = [voter.vote for voter in why.neighbors]
            np.testing.assert_allclose(told, shares, atol=1e-9)


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        check(seed, METRICS + MORE_METRICS, most_rows=5000 if seed % 20 == 0 else 60)
    print("no difference")
