import io
import json
import tarfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import xlsxwriter
from sklearn.datasets import dump_svmlight_file, load_iris

from setaccio import read
from setaccio.files import DataError, Reader, from_records

ARFF = """% a comment
@RELATION 'a relation'
@attribute 'the size' REAL
@attribute colour {red, 'a, b', '?', "it\\'s"}
@attribute note string
@attribute day date "yyyy-MM-dd HH:mm"
@attribute class {1,2}
@data
"""


def test_arff(write):
    rows = """\
1.5, 'a, b', 'one\\ntwo', "2024-01-31 10:30", 2 % why
% between
?,'?',"50 % off",?,?
{1 "it\\'s", 2 NA}, {3}
"""
    data = read(write(ARFF + rows, "no-extension"))
    assert data.X.rows() == [
        (1.5, "a, b", "one\ntwo", datetime(2024, 1, 31, 10, 30)),
        (None, "?", "50 % off", None),
        (0, "it's", "NA", None),
    ]
    assert (data.y.tolist(), data.lines.tolist()) == (["2", None, "1"], [9, 11, 12])
    assert data.feature_names[0] == "the size"


BITS = "".join(f"@attribute {name} {{0,1}}\n" for name in "abc") + "@attribute d real\n@data\n"
SPARSE = BITS + "{0 1, 3 2.5}\n{}\n0,1,1,-1\n"


def test_sparse_arff_is_csr(write):
    data = read(write("@relation r\n" + SPARSE), label="b")
    assert data.X.toarray().tolist() == [[1, 0, 2.5], [0, 0, 0], [0, 1, -1]]
    assert (data.y.tolist(), data.feature_names) == (["0", "0", "1"], ["a", "c", "d"])


@pytest.mark.parametrize("relation", ["'songs: -C 2'", "songs"])
def test_meka_and_mulan_labels(write, relation):
    labels = '<label name="b"/><label name="a"/>'
    if "-C" not in relation:
        write(f'<labels xmlns="urn:labels">{labels}</labels>', "songs.xml")
    data = read(write(f"@relation {relation}\n{SPARSE}", "songs-train.arff"))
    assert (data.y.tolist(), data.label_names) == ([[1, 0], [0, 0], [0, 1]], ["a", "b"])
    assert data.X.toarray().tolist() == [[0, 2.5], [0, 0], [1, -1]]


def test_svmlight(write):
    text = "# title\n+1 qid:3 1:2.5\t 4:-1 # first one\n\n1.0\n-1 2:0 3:1e3\n 2:7\n"
    data = read(write(text, "a.txt"))
    assert data.X.toarray().tolist() == [[2.5, 0, 0, -1], [0] * 4, [0, 0, 1000, 0], [0, 7, 0, 0]]
    assert data.y.tolist() == ["+1", "+1", "-1", None]
    assert (data.ids.tolist(), data.lines.tolist()) == (["first one", "", "", ""], [2, 4, 5, 6])


@pytest.mark.parametrize("zero_based", [True, False])
def test_what_scikit_learn_dumps_comes_back(tmp_path, small_blocks, zero_based):
    random = np.random.default_rng(0)
    X = random.integers(-9, 9, (200, 30)) / 4 * (random.random((200, 30)) < 0.2)
    y = (random.random((200, 12)) < 0.2).astype(int)
    dump_svmlight_file(X, y, str(tmp_path / "a"), zero_based=zero_based, multilabel=True)
    data = read(tmp_path / "a")
    kept = np.flatnonzero(X.any(axis=1) | y.any(axis=1))  # the others are blank lines
    assert np.array_equal(data.X.toarray(), X[kept])
    assert np.array_equal(data.y, y[kept])


def test_fasttext(write):
    data = read(write("__label__a one, two\n__label__007\tthree\nno label\n"))
    assert data.X["text"].to_list() == ["one, two", "three", "no label"]
    assert data.y.tolist() == ["a", "007", None]
    data = read(write("__label__b __label__a one\ntwo __label__b\n"))
    assert (data.y.tolist(), data.label_names) == ([[1, 1], [0, 1]], ["a", "b"])
    assert data.X["text"].to_list() == ["one", "two"]


RECORDS = [
    {"n": 1, "who": {"name": "Jo"}, "v": [1, 2.5], "label": 1},
    {"label": "007", "v": [3, 4], "n": "2.5", "ok": True},
]


def test_json(write):
    lines = write("\n\n".join(map(json.dumps, RECORDS)), "a.jsonl")
    for data in (read(lines), read(write(json.dumps(RECORDS, indent=1))), from_records(RECORDS)):
        assert data.X.to_dicts() == [
            {"n": 1, "who.name": "Jo", "v_1": 1, "v_2": 2.5, "ok": None},
            {"n": 2.5, "who.name": None, "v_1": 3, "v_2": 4, "ok": True},
        ]
        assert data.y.tolist() == ["1", "007"]


def test_json_keys_and_label_lists_may_come_late(write, small_blocks):
    text = '{"a": 1, "label": "x"}\n' * 100 + '{"a": 2}\n{"b": "w", "label": ["y", "x"]}\n'
    data = read(write(text))
    assert data.X[-3:].rows() == [(1, None), (2, None), (None, "w")]
    assert data.y[-3:].tolist() == [[1, 0], [0, 0], [1, 1]]
    assert data.has_label[-3:].tolist() == [True, False, True]


def test_json_labels_are_as_typed(write):
    text = '{"a": 1, "label": 1.50}\n{"a": 1e0, "label": 2}\n{"a": 1, "label": true}\n'
    assert read(write(text)).y.tolist() == ["1.50", "2", "true"]


def test_parquet(tmp_path):
    table = pl.DataFrame(
        {
            "code": ["1", "NA"],
            "day": [datetime(2024, 1, 31).date(), None],
            "v": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Float32, 2)),
            "label": [5, None],
        }
    )
    table.write_parquet(tmp_path / "a [1]")
    data = read(tmp_path / "a [1]")
    assert data.X.rows() == [("1", datetime(2024, 1, 31), 1, 2), ("NA", None, 3, 4)]
    assert data.y.tolist() == [5, None]
    assert data.labelled().y.dtype.kind == "i"


def test_xlsx(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("notes").write_row(0, 0, ["about", "this"])
        sheet = book.add_worksheet("data")
        sheet.write(1, 1, "A title")
        rows = [["x", "day", "label"], [1e-12, datetime(2024, 1, 2), "NA"], [], ["n/a", None, 7]]
        for place, row in enumerate(rows, 3):
            sheet.write_row(place, 1, row)
    data = read(tmp_path / "a.xlsx")
    assert data.X.rows() == [(1e-12, datetime(2024, 1, 2)), (None, None)]
    assert (data.y.tolist(), data.lines.tolist()) == (["NA", "7"], [5, 7])
    assert read(tmp_path / "a.xlsx", sheet=1).feature_names == ["about", "this"]


def test_numpy(tmp_path):
    X = np.arange(12, dtype=">f4").reshape(3, 2, 2)
    np.save(tmp_path / "a.npy", X)
    data = read(tmp_path / "a.npy", label=4)
    assert (data.X.tolist(), data.y.tolist()) == ([[0, 1, 2], [4, 5, 6], [8, 9, 10]], [3, 7, 11])
    assert data.X.dtype == np.float32
    np.savez_compressed(tmp_path / "a.npz", X=X, y=[1, 2, 1], ids=["p", "q", "r"])
    data = read(tmp_path / "a.npz")
    assert (data.X.shape, data.y.tolist(), data.ids[2]) == ((3, 4), [1, 2, 1], "r")
    np.savez(tmp_path / "a.npz", X, ["u", "v", "u"])
    assert read(tmp_path / "a.npz").y.tolist() == ["u", "v", "u"]
    for layout in ("csr", "csc", "coo"):
        scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.eye(3, format=layout))
        assert np.array_equal(read(tmp_path / "a.npz").X.toarray(), np.eye(3))


def test_numpy_pickles_are_refused(tmp_path):
    for save, name in ((np.save, "a.npy"), (np.savez, "a.npz")):
        save(tmp_path / name, np.array([[{}]], dtype=object))
        with pytest.raises(DataError, match="plain values"):
            read(tmp_path / name)


def test_a_folder_and_its_archive(write, tmp_path):
    write("Viel Glück, schöne Grüße\r\n", "mail/spam/1", "cp1252")
    write("Grüße", "mail/ham/2")
    write("junk", "mail/ham/.DS_Store")
    with tarfile.open(tmp_path / "mail.tgz", "w:gz") as tar:
        tar.add(tmp_path / "mail", ".")
    for data in (read(tmp_path / "mail"), read(tmp_path / "mail.tgz")):
        assert data.X["text"].to_list() == ["Grüße", "Viel Glück, schöne Grüße\n"]
        assert (data.y.tolist(), data.ids[0][-5:]) == (["ham", "spam"], "ham/2")
    assert read(tmp_path / "mail/ham").y is None


def test_samples():
    iris, data = load_iris(), read("sample:iris")
    assert np.array_equal(data.X.to_numpy(), iris.data)
    assert data.y.tolist() == iris.target_names[iris.target].tolist()
    with pytest.raises(DataError, match=r"sample:irises: .*'wine'"):
        read("sample:irises")


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,blue,x,?,1\n", "line 9, column 'colour': 'blue' is not among"),
        (ARFF + "'1,5',red,x,?,1\n", "line 9, column 'the size': '1,5' is not a number"),
        (ARFF + "1,red,x,today,1\n", "line 9, column 'day': 'today' is not a date"),
        (ARFF + "\n1,red\n", "line 10, column 'note': the row has 2 values"),
        (ARFF + "{0 1, 5 1}\n", "line 9, column 2: ' 5 1' is not an index from 0 to 4"),
        (ARFF + "{1 red, 0 1}\n", "line 9, column 2: ' 0 1' is out of order"),
        (ARFF + "{0 1\n", "line 9: '{0 1' has no closing brace"),
        (BITS + "{0 2}\n", "line 6, column 'a': '0 2' is not among"),
        ("@relation r\n@attribute a relational\n", "line 2, column 'a': relational"),
        ("@relation r\n@attribute a real\n@attribute a real\n", "line 3, column 'a': each"),
        ("@relation r\n@attribute a real\n", "never reaches @data"),
        ("1 1:1\n1 1:1 2:x\n1 1:1\n", "line 2, column 3: '2:x' is not index:number"),
        ("1 1:1\n1 2:1 2:1\n", "line 2, column 3: '2:1' is out of order"),
        ("1 1:1\n1 2:1 3:nan\n", "line 2, column 3: '3:nan' is not a finite"),
        ("1 1:1\nspam 2:1\n", "line 2, column 'label': 'spam' is not a number"),
        ('{"a": 1}\n{"a": 1,x}\n', "line 2, column 9: this is not JSON"),
        ('{"a": 1}\n[1]\n', "line 2: a row must be a JSON object"),
        ('{"v": [1, 2]}\n{"v": [1]}\n', "line 2, column 'v': 1 numbers are in the list"),
        (b"PAR1\x15" + bytes(50), "cannot be read as a Parquet file"),
        (npz(X=np.eye(2), y=[1, 2, 3]), "2 labels are needed"),
        (npz(X=[[1, 2], [3, np.inf]]), "row 2, column 'column_2': inf is not a finite"),
        (npz(format="csr", shape=[1, 2], data=[1], indices=[9], indptr=[0, 1]), "indices"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "bytes",
)
def test_errors_name_the_place(write, text, message):
    with pytest.raises(DataError, match=f"data.csv.*{message}"):
        read(write(text))


def test_svmlight_numbers_are_rounded_as_python_rounds_them(write):
    random = np.random.default_rng(0)
    spelled = ["+.5", "5.", "-0.25", "1e-3", "9007199254740993", "0." + "0" * 23 + "1", "1" * 40]
    for places in range(25):
        spelled += [f"{n:.{places}f}" for n in random.normal(size=30) * 10.0 ** random.integers(6)]
    data = read(write("".join(f"1 1:{number}\n" for number in spelled)))
    assert data.X.toarray().ravel().tolist() == list(map(float, spelled))


def test_a_late_odd_value_in_json_is_read_as_in_chunks(write, small_blocks):
    for late in ('"NA"', '"1,5"', "true", "null", '1, "new": 2', '{"b": 1}', "1.50"):
        path = write('{"a": 1, "label": 1}\n' * 80 + f'{{"label": 1.0, "a": {late}}}\n')
        whole, typed = read(path), Reader(path).read()
        assert (whole.X.rows(), whole.y[-1]) == (typed.X.rows(), "1.0")


def test_a_workbooks_numbers_need_no_decimal_mark(tmp_path):
    pl.DataFrame({"a": [1.234, None], "b": ["1,5", "2,25"]}).write_excel(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx").X.rows() == [(1.234, 1.5), (None, 2.25)]


def test_json_keys_in_another_letter_case_are_one_column_unless_a_row_has_both(tmp_path):
    rows = [
        {"size": 1, "x": 1, "X": 2, "label": "a"},
        {"Size": 2.5, "x": 3, "Label": "b"},
        {"SIZE": 3, "X": 4, "label": "a"},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = read(tmp_path / "rows.jsonl")
    assert data.y.tolist() == ["a", "b", "a"]
    assert data.X.to_dict(as_series=False) == {
        "size": [1, 2.5, 3],
        "x": [1, 3, None],
        "X": [2, None, 4],
    }
