"""Threads, forks and Ctrl-C."""

import _thread
import itertools
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from setaccio import KNeighborsClassifier

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.random((2000, 20)), RNG.integers(0, 5, 2000), RNG.random((2000, 20))


def test_several_threads_may_predict_at_once():
    expected = KNeighborsClassifier(scale="standard").fit(X, Y).predict_proba(QUERIES)
    model = KNeighborsClassifier(scale="standard").fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.array_split(QUERIES, 16)))
    assert_array_equal(np.vstack(parts), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_predicts_even_if_the_index_was_busy():
    model = KNeighborsClassifier().fit(X, Y)
    expected = model.predict(QUERIES)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(model.predict(QUERIES), expected)
    )
    with model._finder().index._lock:
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def threads_used(n_jobs=None):
    seen = set()

    def weights(distances):
        seen.add(threading.get_ident())

    KNeighborsClassifier(weights=weights, n_jobs=n_jobs).fit(X, Y).predict(np.tile(QUERIES, (5, 1)))
    return len(seen)


def test_limits_on_threads_are_kept():
    assert threads_used(n_jobs=1) == 1
    with joblib.parallel_config(n_jobs=1):
        assert threads_used() == 1


def test_ctrl_c_stops_a_prediction_and_harms_nothing():
    answered = []

    def weights(distances):
        answered.append(len(distances))
        if len(answered) == 1:
            _thread.interrupt_main()

    model = KNeighborsClassifier(weights=weights).fit(X, Y)
    queries = np.tile(QUERIES, (100, 1))
    with pytest.raises(KeyboardInterrupt):
        model.predict(queries)
    assert sum(answered) < len(queries) / 2
    assert_array_equal(model.predict(QUERIES), KNeighborsClassifier().fit(X, Y).predict(QUERIES))


@pytest.mark.parametrize("window", [None, 3])
def test_ctrl_c_at_any_call_in_learn_one_leaves_each_row_with_its_label(window):
    def interrupt(frame, event, _):
        if event == "call" and next(countdown) == 0:
            raise KeyboardInterrupt

    for moment in itertools.count():
        model = KNeighborsClassifier(1, window=window)
        model.fit([{"x": 0}, {"x": 1}], [0, 1], [1, 2], ids=["a", "b"]).learn_one({"x": 2}, 0)
        countdown = itertools.count(moment, -1)
        sys.setprofile(interrupt)
        try:
            model.learn_one({"x": 3}, 1)
            break
        except KeyboardInterrupt:
            model.learn_one({"x": 4}, 0)
            model._store.check_state()
            assert_array_equal(model._store.rows[:, 0] % 2, model.labels_)
        finally:
            sys.setprofile(None)
    assert moment > 3
