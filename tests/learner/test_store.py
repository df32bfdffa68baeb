import pickle

import numpy as np
import pytest
from scipy import sparse

from setaccio.learner.store import Store, check_ids


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("window", [None, 1, 7])
def test_a_store_holds_what_a_list_would(form, window):
    rng = np.random.default_rng(0)
    store = Store(form(np.zeros((1, 3), np.uint8)), np.zeros((1, 1), np.uint8))
    expected, seen, snapshots = [], 0, []
    for step in range(60):
        count = rng.integers(1, 10)
        rows = rng.integers(0, 3, (count, 3)).astype(np.uint8) / (2 if step > 30 else 1)
        weights = rng.integers(0, 3, count) / 1 if step % 7 == 6 else np.ones(count)
        targets = seen + np.arange(count)[:, None]
        snapshots.append((store, list(expected)))
        store = store.snapshot()
        store.add(rng.choice([np.array, sparse.csr_array])(rows), targets, weights, None, window)
        new = zip(rows.tolist(), weights.tolist(), targets[:, 0].tolist(), strict=True)
        expected += [entry for entry in new if entry[1] or not window]
        expected, seen = expected[-(window or len(expected)) :], seen + count
        if step % 20 == 19:
            store.keep(np.arange(0, len(store), 2))
            store, expected = pickle.loads(pickle.dumps(store)), expected[::2]
    for state, entries in [*snapshots, (store, expected)]:
        state.check_state()
        weights = np.ones(len(state)) if state.weights is None else state.weights
        held = zip(dense(state.rows).tolist(), weights, state.targets[:, 0], strict=True)
        assert list(held) == entries
        assert state.ids.tolist() == state.targets[:, 0].tolist()


def test_automatic_ids_never_repeat_a_given_one():
    rows, targets = np.zeros((2, 1)), np.zeros((2, 0))
    store = Store(rows, targets)
    for ids in (None, check_ids(["a", 7]), None):
        store.add(rows, targets, ids=ids)
    assert store.ids.tolist() == [0, 1, "a", 7, 8, 9]


@pytest.mark.parametrize("ids", [["a"], [["a"], ["b"]], ["a", None], [1.0, np.nan], "ab"])
def test_bad_ids_are_refused(ids):
    with pytest.raises(ValueError, match="id"):
        check_ids(ids, 2)


@pytest.mark.parametrize("ids", [None, [5, 97, 5, 98]])
def test_forget_takes_one_id_or_many_and_never_reads_bytes_as_numbers(ids):
    rows = np.arange(4.0)[:, None]
    store = Store(rows, rows)
    store.add(rows, rows, ids=ids and check_ids(ids))
    for unknown in (b"ab", [0, "5"], 4):
        with pytest.raises(ValueError, match="id"):
            store.forget(unknown)
    store.forget(5 if ids else np.array([2, 0, 2]))
    assert store.rows.tolist() == store.targets.tolist() == [[1], [3]]
    assert store.ids.tolist() == ([97, 98] if ids else [1, 3])
