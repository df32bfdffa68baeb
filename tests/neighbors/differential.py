"""Random kNN models against the reference: ``python -m tests.neighbors.differential SEEDS``."""

import sys
from unittest import mock

import numpy as np
from scipy import sparse

from setaccio import KNeighborsClassifier, KNeighborsRegressor
from setaccio.learner import copying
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


def check_stream(seed, metrics=METRICS, most_rows=60):
    """Predict and then learn dicts that lack their zeros, forgetting a row now and then."""
    rng = np.random.default_rng(seed)
    count, width = rng.integers(2, most_rows), rng.choice([1, 3, 9, 20])
    rows = rng.integers(0, rng.choice([2, 4, 1000]), (count + 30, width)).astype(float)
    dicts = [{f"c{j}": x for j, x in enumerate(row) if x or j == 0} for row in rows.tolist()]
    dicts[0] = {f"c{j}": x for j, x in enumerate(rows[0].tolist())}
    labels, values = rng.choice(list("abcd"), len(rows)), rng.normal(size=len(rows))
    name, p = metrics[rng.integers(len(metrics))]
    scale = rng.choice([None, "standard", "minmax", "robust"]) if name == "minkowski" else None
    k, rule = int(rng.integers(1, 9)), str(rng.choice(list(reference.POWERS)))
    factors = rng.integers(1, 4, width).astype(float) if rng.random() < 0.3 else None
    window = int(rng.integers(2, count + 1)) if rng.random() < 0.5 else None
    settings = {"metric": name, "p": p, "weights": rule, "scale": scale, "window": window}
    classifier, regressor = (
        kind(k, feature_weights=factors, **settings).fit(dicts[:count], y[:count])
        for kind, y in ((KNeighborsClassifier, labels), (KNeighborsRegressor, values))
    )
    held = list(range(count))[-(window or count) :]
    for step, x in enumerate(dicts[count:], count):
        stored, query = reference.scaled(rows[held], rows[[step]], scale)
        line = distances(query, stored, name, p, factors)[0]
        line[line < 1e-12] = 0
        winner, proba = reference.classify(line, labels[held], k, rule)
        told = classifier.predict_proba_one(x)
        assert classifier.predict_one(x) == winner == max(told, key=told.get)
        np.testing.assert_allclose([told[c] for c in sorted(set(labels[held]))], proba, atol=1e-9)
        mean = reference.votes(line, k, rule) @ values[held]
        np.testing.assert_allclose(regressor.predict_one(x), mean, atol=1e-9)
        held = [*held, step][-(window or len(rows)) :]
        gone = [held.pop(rng.integers(len(held)))] if rng.random() < 0.1 else []
        for model, y in ((classifier, labels), (regressor, values)):
            model.learn_one(x, y[step])
            if gone:
                model.forget(gone)
    assert classifier.ids_.tolist() == held


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        # A third of the models hold their rows as large ones do, as bytes or as CSR.
        with mock.patch.object(copying, "_WORTHWHILE", 1 << 20 if seed % 3 else 0):
            for run in (check, check_stream):
                run(seed, METRICS + MORE_METRICS, most_rows=5000 if seed % 20 == 0 else 60)
    print("no difference")
