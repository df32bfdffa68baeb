"""On a real cluster of worker processes, the answers are those of one machine."""

import os
import pickle
import time
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import setaccio
from setaccio import distributed
from setaccio.distributed import partitions

RNG = np.random.default_rng(0)
X, QUERIES = RNG.integers(0, 4, (120, 3)) * [1.0, 2, 5], RNG.integers(0, 4, (30, 3)) * [1.0, 2, 5]
Y = np.r_[["z"] * 10, RNG.choice(["a", "b", "c"], 110)]  # only the first partitions have a z
SIZES = (1, 0, 9, 2, 40, 0, 3, 5, 20, 10, 29, 1)  # enough to merge in two levels


@pytest.fixture(scope="module", autouse=True)
def client():
    """Two worker processes, on loopback alone and with no dashboard."""
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 here too, for good
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # for its health check
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def spread(array, sizes=SIZES):
    return da.from_array(array, chunks=(sizes, *array.shape[1:]), asarray=False)


def assert_same(ours, theirs, queries):
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-12)


def test_neighbours_have_global_numbers_and_ties_go_by_row():
    one = setaccio.NearestNeighbors(n_neighbors=12, radius=2.5).fit(X)
    many = distributed.NearestNeighbors(n_neighbors=12, radius=2.5)
    many.fit(da.from_array(X, chunks=(SIZES, (2, 1))))
    for queries in (QUERIES, None):
        assert_array_equal(one.kneighbors(queries), many.kneighbors(queries))
    for queries in (QUERIES, None):
        a, b = (model.radius_neighbors_graph(queries, mode="distance") for model in (one, many))
        assert_array_equal([a.indices, a.data], [b.indices, b.data])
    distances, rows = many.kneighbors(spread(QUERIES, (7, 0, 23)), 120)
    assert isinstance(rows, da.Array)
    assert_array_equal(da.compute(distances, rows), one.kneighbors(QUERIES, 120))
    with pytest.raises(ValueError, match="n_samples_fit = 120"):
        many.kneighbors(QUERIES, 121)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_neighbors": 1},
        {"scale": "standard", "weights": "distance", "class_weight": "balanced"},
        {"scale": "robust", "feature_weights": [1, 2, 3], "class_weight": {"z": 0}},
        {"scale": "minmax", "n_neighbors": 200},
    ],
)
def test_votes_span_partitions(settings):
    weights = np.r_[1, np.zeros(9), np.arange(110) % 3]
    one = setaccio.KNeighborsClassifier(**settings).fit(X, Y, weights)
    many = distributed.KNeighborsClassifier(**settings)
    assert_same(many.fit(spread(X), spread(Y, (50, 70)), weights), one, QUERIES)


def test_partitions_can_be_added_left_out_and_explained():
    ids = [f"row {row}" for row in range(100)]
    one, many = setaccio.KNeighborsClassifier(), distributed.KNeighborsClassifier()
    one.fit(X[20:], Y[20:], ids=ids).partial_fit(X[:20], Y[:20], classes=["q"], ids=range(20))
    many.fit(spread(X[20:], (1, 99)), Y[20:], ids=ids)
    many.partial_fit(spread(X[:20], (20,)), Y[:20], classes=["q"], ids=range(20))
    assert_same(many, one, None)
    assert many.explain(QUERIES) == one.explain(QUERIES)
    assert_array_equal(many.ids_, one.ids_)
    assert_array_equal(many.labels_, one.labels_)
    assert many.n_samples_seen_ == 120


def test_a_window_sparse_rows_and_several_outputs():
    rows, labels = sparse.csr_array(X), np.column_stack([Y, Y[::-1]])
    one = setaccio.KNeighborsClassifier(window=50).fit(rows, labels)
    many = distributed.KNeighborsClassifier(window=50).fit(spread(rows, (30, 60, 30)), labels)
    assert_array_equal(one.predict(QUERIES), many.predict(QUERIES))
    assert_array_equal(one.kneighbors(QUERIES), many.kneighbors(QUERIES))
    assert_array_equal(one.ids_, many.ids_)


@pytest.mark.parametrize("metric", ["minkowski", "gower"])
def test_frames_with_words_and_gaps(metric):
    frame = pd.DataFrame({"size": X[:, 0] + np.arange(120), "word": RNG.choice(list("pqr"), 120)})
    frame.loc[:59, "word"], frame.loc[::7, "size"] = "only here", np.nan
    one = setaccio.KNeighborsClassifier(metric=metric).fit(frame, Y)
    expected = one.predict_proba(frame)
    table = dd.from_pandas(frame.assign(label=Y), npartitions=4)
    many = distributed.KNeighborsClassifier(metric=metric).fit(table[["size", "word"]], table.label)
    assert_allclose(many.predict_proba(table[["word", "size"]]).compute(), expected)
    assert_array_equal(many.predict(None), one.predict(None))


def test_bad_input_names_its_place_and_leaves_the_model():
    model = distributed.KNeighborsClassifier().fit(spread(X, (60, 60)), Y)
    broken = X.copy()
    broken[70, 1] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 60.*NaN at row 10, column 1"):
        model.fit(spread(broken, (60, 60)), Y)
    with pytest.raises(ValueError, match="X has 120 rows, y has 119"):
        model.fit(spread(X, (60, 60)), Y[1:])
    with pytest.raises(ValueError, match="partitions differ"):
        model.partial_fit(spread(X[:, :2], (120,)), Y)
    with pytest.raises(ValueError, match="2 features"):
        model.predict(spread(QUERIES[:, :2], (30,)))
    with pytest.raises(ValueError, match="does not run on Dask"):
        distributed.KNeighborsClassifier(metric="hvdm").fit(spread(X), Y)
    with pytest.raises(TypeError, match="cannot be saved"):
        pickle.dumps(model)
    assert_same(model, setaccio.KNeighborsClassifier().fit(X, Y), QUERIES)


def test_shards_stay_where_they_are_and_the_scheduler_knows_their_size(client):
    def slow(a, b):
        time.sleep(0.005)
        return 1.0

    rows = RNG.random((20, 1000))
    model = distributed.NearestNeighbors(metric=slow).fit(spread(rows, (20,)))
    shards = model._cluster.shards.blocks
    homes = client.who_has(shards)
    model.kneighbors(spread(rows[:8], (1,) * 8))  # the other worker idles, and would steal
    assert client.who_has(shards) == homes
    assert sum(client.nbytes([s.key for s in shards], summary=False).values()) >= rows.nbytes


def test_winnow_learns_classes_that_lie_in_separate_partitions(tmp_path):
    labels = np.repeat(np.arange(4), 100)
    rows = (RNG.random((400, 40)) < 0.05 + 0.6 * (np.arange(40) // 10 == labels[:, None])) / 1
    alone = setaccio.BalancedWinnow().fit(rows[::2], labels[::2]).score(rows[1::2], labels[1::2])
    model = distributed.BalancedWinnow().fit(spread(rows[::2], (70, 0, 50, 80)), labels[::2])
    answers = model.predict(spread(rows[1::2], (150, 50))).compute()
    assert (answers == labels[1::2]).mean() >= alone - 0.02
    assert model.n_samples_seen_ == 200
    model.partial_fit(spread(rows[1::2], (100, 100)), labels[1::2] + 1)
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    setaccio.save(model.to_local(), tmp_path / "model")
    assert_array_equal(setaccio.load(tmp_path / "model").predict(rows), model.predict(rows))


@pytest.mark.parametrize("frame", [False, True])
def test_winnow_does_not_collapse_on_partitions_sorted_by_class(frame):
    rng = np.random.default_rng(0)
    labels = np.r_[np.zeros(1500, int), np.ones(500, int)]
    rows = pd.DataFrame(rng.normal(0.5 * labels[:, None], size=(2000, 20))).add_prefix("c")
    rows, weights = rows if frame else rows.to_numpy(), np.ones(2000)
    parts = dd.from_pandas(rows, npartitions=8) if frame else spread(rows, (250,) * 8)
    alone = setaccio.BalancedWinnow(max_iter=3).fit(rows, labels).score(rows, labels)
    model = distributed.BalancedWinnow(max_iter=3).fit(parts, labels, weights)
    assert model.score(rows, labels) >= alone - 0.02
    assert hasattr(model, "feature_names_in_") == frame


def test_dealing_keeps_every_row_and_mixes_every_block():
    blocks = [np.full(100, place) for place in range(18)]
    dealt = dask.compute(*partitions.deal(blocks), scheduler="sync")
    assert_array_equal(np.sort(np.concatenate(dealt)), np.concatenate(blocks))
    assert all(len(set(block)) == 18 for block in dealt)


def test_a_worker_killed_in_mid_query_costs_no_answer(client, tmp_path):
    fuse = tmp_path / "fuse"

    def manhattan(a, b):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return np.abs(a - b).sum()
        os._exit(1)

    one = setaccio.KNeighborsClassifier(metric=manhattan, scale="minmax").fit(X, Y)
    expected = one.predict_proba(QUERIES)
    many = distributed.KNeighborsClassifier(metric=manhattan, scale="minmax").fit(spread(X), Y)
    workers = set(client.nthreads())
    fuse.touch()
    assert_allclose(many.predict_proba(QUERIES), expected, atol=1e-12)
    assert workers - set(client.nthreads())
