import collections
import copy
import datetime as dt
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from setaccio.features import UNSEEN, TableEncoder, has_gaps, is_mixed

DAY = 86400
COLUMNS = {
    "size": [1.5, None, 3.0],
    "count": [1, 2, None],
    "colour": ["red", None, "blue"],
    "sold": [True, False, None],
    "day": [dt.datetime(1970, 1, 2), None, dt.datetime(1969, 12, 31)],
    "blank": [None, None, None],
}
ENCODED = [[1.5, 1, 0, 1, DAY, nan], [nan, 2, nan, 0, nan, nan], [3, nan, 1, nan, -DAY, nan]]
KINDS = ["number", "number", "nominal", "boolean", "date", "empty"]

CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas objects": lambda columns: pd.DataFrame(columns).astype(object),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"colour": "category"}),
    "pandas arrow": lambda columns: pl.DataFrame(columns).to_pandas(
        use_pyarrow_extension_array=True
    ),
    "arrow": lambda columns: pl.DataFrame(columns).to_arrow(),
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).cast(
        {"colour": pl.Categorical, "day": pl.Date}
    ),
    "dicts": lambda columns: pl.DataFrame(columns).to_dicts(),
    "lists": lambda columns: list(zip(*columns.values(), strict=True)),
    "objects": lambda columns: np.array(list(columns.values()), dtype=object).T,
}


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_rows(container, copies):
    X = CONTAINERS[container]({name: values * copies for name, values in COLUMNS.items()})
    encoder = TableEncoder()
    assert_array_equal(encoder.learn(X), ENCODED * copies)
    assert_array_equal(encoder.encode(X), ENCODED * copies)
    assert encoder.kinds == KINDS
    assert is_mixed(X)


def test_row_by_row_equals_all_at_once():
    encoder = TableEncoder()
    rows = [encoder.learn([x])[0] for x in pl.DataFrame(COLUMNS).to_dicts() * 2]
    assert_array_equal(rows, ENCODED * 2)
    assert encoder.kinds == KINDS


def test_columns_match_by_name():
    encoder = TableEncoder()
    encoder.learn(pd.DataFrame(COLUMNS))
    shuffled = pl.DataFrame({"label": [7, 8, 9], **dict(reversed(COLUMNS.items()))})
    assert_array_equal(encoder.encode(shuffled), ENCODED)
    with pytest.raises(ValueError, match=r"lacks columns.*'size'"):
        encoder.encode(shuffled.drop("size"))


def test_only_learning_adds_categories_and_keys():
    encoder = TableEncoder()
    encoder.learn([{"a": "x"}])
    assert_array_equal(encoder.encode([{"a": "y", "b": 1}]), [[UNSEEN]])
    assert_array_equal(encoder.learn([{"b": 1, "a": "y"}]), [[1, 1]])
    assert_array_equal(pickle.loads(pickle.dumps(encoder)).encode([{"a": "y"}]), [[1, nan]])


def test_columns_keep_their_training_kind():
    encoder = TableEncoder()
    encoder.learn([["2", 1.0, True, dt.date(1970, 1, 1)], ["3", 2.0, False, None]])
    assert_array_equal(encoder.encode([[3.0, "2.5", "TRUE", "1970-01-02"]]), [[1, 2.5, 1, DAY]])
    assert_array_equal(encoder.encode(np.array([[2, 4, 7, nan]])), [[0, 4, UNSEEN, nan]])


def test_zones_durations_and_decimals():
    noon = dt.datetime(1970, 1, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    columns = {"at": [noon], "for": [dt.timedelta(days=1)], "price": [decimal.Decimal("1.5")]}
    for container in ("pandas", "polars", "lists"):
        assert_array_equal(
            TableEncoder().learn(CONTAINERS[container](columns)), [[36000, DAY, 1.5]]
        )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([{"a": "new", "n": np.inf}], "column 'n', row 0 is infinity"),
        ([{"a": "x", "n": -np.inf}], "column 'n', row 0 is infinity"),
        ([{"a": "new", "b": 1, "n": "tall"}], "'n' held numbers in training, but row 0 has 'tall'"),
        ([{"n": 1}, {"n": "?"}], r"'n' mixes kinds of value: 1 \(row 0\) and '\?' \(row 1\)"),
        ([{"n": dt.date.today()}], "'n' held number values in training, not dates"),
        ([{"n": 10**400}], "column 'n' holds a number too large"),
        ([{"n": [1]}], "column 'n', row 0.*not list"),
        ([["x"]], "X has 1 features"),
        ([["x", 1], ["x"]], "differ in length"),
        (np.empty((0, 2)), r"0 sample\(s\)"),
        ([1, 2], "Reshape"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(X, message):
    encoder = TableEncoder()
    encoder.learn([{"a": "x", "n": 1}])
    before = copy.deepcopy(vars(encoder))
    with pytest.raises((ValueError, TypeError), match=message):
        encoder.learn(X)
    assert vars(encoder) == before


def test_decode_and_keep_only():
    encoder = TableEncoder()
    rows = encoder.keep_only(encoder.learn(pl.DataFrame(COLUMNS))[1:])
    decoded = [encoder.decode(*pair) for pair in enumerate(rows[1])]
    assert decoded == [3.0, None, "blue", None, "1969-12-31", None]
    assert b"red" not in pickle.dumps(encoder)
    encoder.check_rows(rows)
    with pytest.raises(ValueError, match="known categories"):
        encoder.check_rows(rows + 1)
    encoder.categories[0] = ["forged"]
    with pytest.raises(ValueError, match="nominal columns only"):
        encoder.check_state()


def test_periods_durations_and_masks():
    months = pd.DataFrame({"month": pd.PeriodIndex(["1970-02", None], freq="M")})
    assert_array_equal(TableEncoder().learn(months), [[31 * DAY], [nan]])
    for container in ("pandas", "polars", "lists"):
        assert is_mixed(CONTAINERS[container]({"for": [dt.timedelta(days=1)]}))
    for dtype in (int, float):
        masked = np.ma.masked_equal(np.array([[1, 9]], dtype), 9)
        assert has_gaps(masked)
        assert_array_equal(TableEncoder().learn(masked), [[1, nan]])


def test_numbers_are_not_mixed():
    numbers = {"a": [1.0, None], "b": [True, False]}
    for container in ("pandas", "pandas objects", "polars", "dicts", "lists"):
        assert not is_mixed(CONTAINERS[container](numbers))
        assert has_gaps(CONTAINERS[container](numbers))
        assert not has_gaps(CONTAINERS[container]({"b": numbers["b"]}))


@pytest.mark.parametrize("odd", [True, None, decimal.Decimal(1), np.float32(1), pd.NA, "1"])
def test_dicts_of_numbers_are_read_as_lists_are(odd):
    rows = [[1.5, 2], [3, odd]]
    dicts = [collections.defaultdict(float, a=0.5), *({"a": a, "b": b} for a, b in rows)]
    if isinstance(odd, str):
        with pytest.raises(ValueError, match="'b' mixes kinds"):
            TableEncoder().learn(dicts[1:])
    else:
        expected = TableEncoder().learn([*rows, [0.5, None]])
        assert_array_equal(TableEncoder().learn(dicts[1:]), expected[:2])
        assert_array_equal(TableEncoder().learn(dicts[1:] + dicts[:1]), expected)


def test_the_widest_integers_are_numbers():
    X = pl.DataFrame({"n": pl.Series([2**100, None], dtype=pl.Int128)})
    assert_array_equal(TableEncoder().learn(X), [[2.0**100], [nan]])
