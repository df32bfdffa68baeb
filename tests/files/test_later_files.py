"""A file read with the training file's schema."""

from datetime import datetime

import numpy as np
import pytest

from setaccio import read
from setaccio.files import DataError, Reader, from_records

TRAINING = "size,zip,Fur Colour,label\n1.5,K1A,red,a\nNA,B2C,blue,b\n"


@pytest.fixture
def later(write):
    def later(training, text, label=None, **options):
        schema = read(write(training, "training"), label).schema
        return read(write(text), schema=schema, **options)

    return later


@pytest.mark.parametrize(
    "text",
    [
        "size,zip,Fur Colour\n2,01234,NA\n",
        "fur_colour,extra,ZIP,size\nNA,x,01234,2\n",
        "2,01234,NA\n",
        "2;01234;NA;a\n",
        '{"zip": "01234", "size": 2, "other": [1, 2]}\n',
    ],
)
def test_columns_keep_their_names_order_and_types(later, text):
    assert later(TRAINING, text).X.to_dicts() == [{"size": 2, "zip": "01234", "Fur Colour": None}]


def test_records(write):
    schema = read(write(TRAINING)).schema
    data = from_records([{"zip": 5, "label": 1}, {"size": "2"}, {}], schema=schema)
    assert data.X.rows() == [(None, "5", None), (2, None, None), (None, None, None)]
    assert data.y.tolist() == ["1", None, None]
    assert from_records([{}], schema=schema).X.shape == (1, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,zip\n1,x\n", "needs the column 'Fur Colour'"),
        ("size,zip,fur colour\nbig,x,red\n", "line 2, column 'size': 'big' is not a number"),
        ("1,2\n3,4\n", "2 columns and no header"),
        ("1 1:1\n", "trained on columns, and this file holds svmlight"),
        ('{"width": 1}\n', "needs the columns 'size'"),
    ],
)
def test_a_file_that_does_not_fit(later, text, message):
    with pytest.raises(DataError, match=message):
        later(TRAINING, text)


@pytest.mark.parametrize(
    "text",
    [
        "Hi, you\nWin cash, now\n",
        "text\nHi, you\nWin cash, now\n",
        "ham\tHi, you\nham\tWin cash, now",
    ],
)
def test_plain_lines_for_a_model_of_one_text(later, text):
    data = later("ham\tgood day\nspam\tfree\nham\tbye\n", text, label=1)
    assert data.X.to_dict(as_series=False) == {"column_2": ["Hi, you", "Win cash, now"]}


def test_training_settles_the_order_of_day_and_month(later):
    data = later("d,label\n1/31/2024,a\n", "d\n01/02/2024\n")
    assert data.X["d"][0] == datetime(2024, 1, 2)
    assert later("d,label\n1/31/2024,a\n", "d\n31/01/2024\n").X["d"][0] == datetime(2024, 1, 31)


def test_labels_take_the_models_spelling(later):
    text = "x,label\n1,<=50K.\n1,1.0\n1,SPAM\n1,A\n1,new\n"
    data = later("x,label\n1,a\n", text, classes=["<=50K", "+1", "spam", "a"])
    assert data.y.tolist() == ["<=50K", "+1", "spam", "A", "new"]
    assert len(data.notes) == 3


def test_a_class_called_na_stays_one(later):
    data = later("x,label\n1,NA\n", "x,label\nNA,NA\n", classes=["NA"])
    assert data.y.tolist() == ["NA"]


def test_svmlight_keeps_the_training_width(later):
    training = "1 1:1 3:1\n"
    assert later(training, "2:5\n").X.toarray().tolist() == [[0, 5, 0]]
    data = later(training, "1 0:9 2:5 4:7\n")
    assert (data.X.toarray().tolist(), len(data.notes)) == ([[0, 5, 0]], 1)
    data = later(training, "1 2:5 4:7\n", widen=True)
    assert (data.X.toarray().tolist(), data.schema.width) == ([[0, 5, 0, 7]], 4)


def test_arrays_and_tables_stand_for_each_other(write, tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=[0, 1])
    schema = read(tmp_path / "a.npz").schema
    for text in ("3,4\n", "p,q\n3,4\n"):
        assert read(write(text), schema=schema).X.tolist() == [[3, 4]]
    schema = read(write("p,label,q\n1,a,2\n")).schema
    np.save(tmp_path / "a.npy", np.eye(2))
    assert Reader(tmp_path / "a.npy", schema=schema).read().X.to_dicts()[0] == {"p": 1, "q": 0}
    data = read(tmp_path / "a.npz", schema=schema)
    assert (data.X.to_dicts()[1], data.y.tolist()) == ({"p": 0, "q": 1}, [0, 1])
