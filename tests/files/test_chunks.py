import gzip
import json

import numpy as np
import polars as pl
import pytest

from setaccio import read
from setaccio.files import DataError, Reader

pytestmark = pytest.mark.usefixtures("small_blocks")

ROWS = [(n, f"w{n}", n // 100) for n in range(1, 600)]
ARFF = "@relation r\n@attribute n real\n@attribute m real\n@attribute c {0,1,2,3,4,5}\n@data\n"
FILES = {
    "csv": "n,w,label\n" + "".join(f'{n},"{w}\n.",{c}\n' for n, w, c in ROWS),
    "json": "".join(json.dumps({"n": n, "w": w, "label": c}) + "\n" for n, w, c in ROWS),
    "fasttext": "".join(f"__label__{c} {w}\n" for _, w, c in ROWS),
    "svmlight": "".join(f"{c} {n}:1 # {w}\n" for n, w, c in ROWS),
    "arff": ARFF + "".join(f"{n},?,{c}\n" for n, _, c in ROWS),
    "sparse arff": ARFF + "".join(f"{{0 {n}, 2 {c}}}\n" for n, _, c in ROWS),
}


def rows_of(chunks):
    rows = []
    for data in chunks:
        X = data.X.rows() if isinstance(data.X, pl.DataFrame) else data.X.toarray().tolist()
        ids = [None] * len(data) if data.ids is None else data.ids
        rows += zip(data.lines.tolist(), X, data.y.tolist(), ids, strict=True)
    return rows


@pytest.mark.parametrize("kind", FILES)
def test_chunks_and_buckets_hold_the_rows_of_the_whole(write, kind):
    path = write(FILES[kind])
    whole = read(path)
    assert len(whole) == len(ROWS)
    reader = Reader(path)
    assert not reader.small
    assert rows_of(reader.chunks()) == rows_of(reader.chunks()) == rows_of([whole])
    assert (reader.schema, reader.progress) == (whole.schema, 1)
    reader = Reader(path)
    shuffled = rows_of(reader.shuffled(0))
    assert shuffled != sorted(shuffled) == rows_of([whole])
    assert rows_of(Reader(path).shuffled(0)) == shuffled != rows_of(reader.shuffled(1))


def test_each_bucket_of_a_sorted_file_is_a_fair_sample(write):
    path = write("n,label\n" + "".join(f"1,{n // 500}\n" for n in range(2500)))
    chunks = list(Reader(path).shuffled())
    assert len(chunks) > 5
    for chunk in chunks:
        assert len(chunk) < 500
        shares = np.bincount(chunk.y.astype(int), minlength=5) / len(chunk)
        assert abs(shares - 0.2).max() < 0.1


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("", "5"),
        ("", "word"),
        ("1", "3+"),
        ("1", "NA"),
        ("1", "1,5"),
        ("1", " "),
        ("1.50", "Total"),
        ("true", "maybe"),
        ("NA", "5"),
    ],
)
def test_a_late_value_types_the_column_as_in_the_whole(write, early, late):
    path = write("a;b;label\n" + f"{early};x;NA\n" * 400 + f"{late};x;q\n" * 2)
    whole = read(path)
    assert rows_of(Reader(path).chunks()) == rows_of([whole])
    assert sorted(rows_of(Reader(path).shuffled())) == rows_of([whole])


def test_a_late_decimal_comma_makes_thousands_of_plain_numbers(write):
    path = write("a;b\n" + "12.000;\n" * 400 + "13.000;1,5\n" * 20)
    assert read(path).X[-1].row(0) == (13000, 1.5)


def test_a_late_fault_names_its_line(write):
    path = write("a,label\n" + "".join(f"{n},x\n" for n in range(900)) + "1O,x\n")
    with pytest.raises(DataError, match=r"data\.csv, line 902, column 'a'"):
        next(Reader(path).chunks())


def test_late_labels_and_indices_count(write):
    path = write("1 2:1\n" * 400 + "1,2 0:1 9:1\n")
    first = next(Reader(path).chunks())
    assert (first.X.shape[1], first.X[0].indices.tolist(), first.y[0].tolist()) == (10, [2], [1, 0])


@pytest.mark.parametrize("form", ["gzip", "utf-16", "cp1252", "crlf", "stray quote", "totals"])
def test_buckets_of_a_file_in_any_form(write, form):
    text = "title\nw,n,label\n" + "".join(f'"café\n{w}",{n},{c}\n' for n, w, c in ROWS)
    forms = {
        "gzip": gzip.compress(text.encode()),
        "crlf": text.replace("\n", "\r\n").strip(),
        "stray quote": text + '5" disk,1,1\n',
        "totals": text + "Total,179700,\n",
    }
    path = write(forms.get(form) or text.encode(form))
    assert sorted(rows_of(Reader(path).shuffled())) == rows_of([read(path)])


def test_a_fault_in_a_bucket_names_its_line(write):
    path = write("text,label\n" + "some words,x\n" * 900 + "too,many,fields\n" + "more,y\n" * 99)
    with pytest.raises(DataError, match=r"data\.csv, line 902, column 3"):
        list(Reader(path).shuffled())
