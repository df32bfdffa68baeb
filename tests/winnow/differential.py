"""Random Winnows, fed in random ways, against the references.

``python -m tests.winnow.differential 500`` tries so many seeds of each kind.
"""

import pickle
import sys

import numpy as np
import pandas as pd
from scipy import sparse

from setaccio import BalancedWinnow, Winnow1, Winnow2
from tests.reference import winnow as reference


def shuffled_csr(X):
    """With its columns out of order."""
    backwards = sparse.csr_array(X[:, ::-1])
    columns = X.shape[1] - 1 - backwards.indices
    return sparse.csr_array((backwards.data, columns, backwards.indptr), X.shape)


def as_dicts(X):
    return [{column: value for column, value in enumerate(row) if value} for row in X.tolist()]


FORMS = [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array, shuffled_csr, as_dicts]


def feed(model, X, y, rng):
    model.partial_fit(X[:1], y[:1])
    for rows in np.split(np.arange(1, len(X)), np.unique(rng.integers(1, len(X) - 1, 6))):
        if rng.random() < 0.2:
            for x, label in zip(as_dicts(X[rows]), y[rows].tolist(), strict=True):
                model.predict_one(x)
                model.learn_one(x, label)
        else:
            model.partial_fit(rng.choice(FORMS)(X[rows]), y[rows])
        if rng.random() < 0.3:
            model = pickle.loads(pickle.dumps(model))
    return model


def draw(rng):
    """Which values are present, and labels that arrive late and out of order."""
    count, width = rng.choice([20, 150, 420]), rng.integers(2, 40)
    n_classes = rng.choice([2, 3, 4, 8, 11])
    present = rng.random((count, width)) < rng.random(width) ** 2
    present[0, :2] = True
    y = np.minimum(rng.integers(n_classes, size=count), np.arange(count) // 3)
    return present, rng.permutation(n_classes)[y]


def check_answers(model, X, expected, rng, atol):
    """`expected` has a column for each row of ``coef_``."""
    for copies in (1, 1 + 40_000 // X.size):  # many rows are scored in another way
        form, many = rng.choice(FORMS), np.tile(X, (copies, 1))
        scores = model.decision_function(form(many)).reshape(len(many), -1)
        np.testing.assert_allclose(scores, np.tile(expected, (copies, 1)), rtol=1e-9, atol=atol)
        best = (scores[:, 0] > 0) * 1 if len(model.classes_) == 2 else scores.argmax(axis=1)
        assert (model.predict(form(many)) == model.classes_[best]).all()
        assert (model.predict_proba(form(many)).argmax(axis=1) == best).all()
    for x, why, place in zip(as_dicts(X[:5]), model.explain(form(X[:5])), best, strict=False):
        assert model.predict_one(x) == why.prediction == model.classes_[place]
        (own,) = why.sums
        assert abs(own.bias + sum(t.contribution for t in own.terms) - own.score) < 1e-6


def check_textbook(seed):
    rng = np.random.default_rng(seed)
    present, y = draw(rng)
    X, learner = present * rng.integers(1, 9, present.shape), rng.choice([Winnow1, Winnow2])
    settings = {
        "alpha": rng.choice([2.0, 4.0, 1.5]).item(),
        "threshold": rng.choice([1.0, 4.0, 7.3]).item(),
        "weight": rng.choice([1, 2]).item(),
    }
    if settings["alpha"] == 1.5:  # thirds that sum to θ exactly do not, once they are floats
        settings["threshold"] = 7.3
    model = feed(learner(*settings.values()), X, y, rng)
    for place, label in enumerate(model.classes_[-len(model.coef_) :]):
        weights, mistakes = reference.textbook(
            X, y == label, **settings, eliminate=learner is Winnow1
        )
        np.testing.assert_allclose(model.coef_[place], weights, rtol=1e-14)
        assert np.ravel(model.mistakes_)[place] == mistakes
    check_answers(model, X, present @ model.coef_.T - settings["threshold"], rng, 1e-12)


def check_balanced(seed):
    rng = np.random.default_rng(seed)
    present, y = draw(rng)
    units = 10.0 ** rng.integers(-3, 4, present.shape[1])
    X = present * (rng.lognormal(size=present.shape) - rng.choice([0, 1])) * units
    model, (rows, centres, factors) = feed(BalancedWinnow(), X, y, rng), reference.scaled(X)
    for place, label in enumerate(model.classes_[-len(model.coef_) :]):
        weights, bias = reference.balanced(rows, y == label)
        assert (np.abs(model.coef_[place] - weights * factors) <= 1e-4 * factors).all()
        assert abs(model.intercept_[place] - bias + weights @ (factors * centres)) < 1e-3
    check_answers(model, X, X @ model.coef_.T + model.intercept_, rng, 1e-8)


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for seed in range(first, first + int(sys.argv[1])):
        print(seed, end="\r", flush=True)
        check_textbook(seed)
        check_balanced(seed)
    print("no difference")
