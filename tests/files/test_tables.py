"""A table as people save it gives what the clean file gives."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from setaccio import read
from setaccio.files import DataError

CLEAN = """\
id,name,joined,amount,count,ok,label
a1,"Müller, Jo",2021-03-14,1234.5,12000,true,007
a2,Ann Lee,2020-11-25,-20.25,3,false,+1
a3,São Paulo,2019-01-02,0.5,,true,NA
"""
FEATURES = pl.DataFrame(
    {
        "name": ["Müller, Jo", "Ann Lee", "São Paulo"],
        "joined": [datetime(2021, 3, 14), datetime(2020, 11, 25), datetime(2019, 1, 2)],
        "amount": [1234.5, -20.25, 0.5],
        "count": [12000, 3, None],
        "ok": [True, False, True],
    },
    schema_overrides={"count": pl.Float64},
)


def changed(*pairs, text=CLEAN):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def dated(*dates):
    return changed("2021-03-14", dates[0], "2020-11-25", dates[1], "2019-01-02", dates[2])


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner/data.csv", content)
        archive.writestr("__MACOSX/._data.csv", "junk")
    return buffer.getvalue()


SEMICOLONS = changed(",", ";", "Müller; Jo", "Müller, Jo")
SPELLINGS = {
    "clean": CLEAN,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bare tabs": changed(";", "\t", '"', "", text=SEMICOLONS),
    "bars": SEMICOLONS.replace(";", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": changed(".", ",", "1234", "1.234", "12000", "12.000", text=SEMICOLONS),
    "thousands spaces": changed(".", ",", "1234", "1\u202f234", text=SEMICOLONS),
    "thousands commas": changed("1234.5", '"1,234.5"', "12000", '"12,000"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "accents apart": changed("ü", "u\u0308", "Ann Lee", "Ann\u00a0Lee"),
    "title": "Members, by date\n\n" + CLEAN,
    "padded title": "Members,,,,,,\nExported,2024-01-31,,,,,\n,,,,,,\n" + CLEAN,
    "groups above the names": ",person,,money,,,\n" + CLEAN,
    "units row": changed("label\n", "label\n,,,EUR,pcs,,\n"),
    "empty rows": changed("\na2", "\n\n  \n,,,,,,\na2") + ",,,,,,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,1214.75,12003,,\n",
    "stray spaces": changed(
        ",", ", ", "Müller,  Jo", "Müller, Jo", "Lee", "Lee ", "label", "label "
    ),
    "letter case": changed("true", "TRUE", "false", "False", "label", "LABEL", "id,", "ID,"),
    "accountant's minus": changed("-20.25", "(20.25)"),
    "typographic minus": changed("-20.25", "\u221220.25"),
    "currency": changed("1234.5", "$1234.5", "-20.25", "-$20.25", "0.5", "$0.5"),
    "gap word": changed("0.5,,", "0.5,#N/A,"),
    "day first": dated("14/03/2021", "25/11/2020", "02/01/2019"),
    "month first": dated("3/14/21", "11/25/20", "1/2/19"),
    "dotted dates": dated("14.03.2021", "25.11.2020", "2.1.2019"),
    "month names": dated("14 March 2021", '"Nov 25, 2020"', "02-Jan-19"),
    "times": dated("2021-03-14T01:00:00+01:00", "2020/11/25 00:00", "2019-01-02 12:00 AM"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(write, spelling):
    data = read(write(SPELLINGS[spelling]))
    assert_frame_equal(data.X, FEATURES)
    assert data.y.tolist() == ["007", "+1", "NA"]
    assert data.ids.tolist() == ["a1", "a2", "a3"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_follows_the_clean_schema(write, spelling):
    schema = read(write(CLEAN, "clean.csv")).schema
    text = SPELLINGS[spelling]
    if spelling == "currency":  # training had no unit, so this may be another one
        with pytest.raises(DataError, match=r"line 2, column 'amount': '\$1234.5' is not a number"):
            read(write(text), schema=schema)
    else:
        assert_frame_equal(read(write(text), schema=schema).X, FEATURES)


@pytest.mark.parametrize("spelling", ["title", "totals", "empty rows", "units row", "Windows-1252"])
def test_what_is_skipped_or_guessed_is_noted(write, spelling):
    assert len(read(write(SPELLINGS[spelling])).notes) == 1
    assert read(write(CLEAN)).notes == []


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["gzip"])))
    assert_frame_equal(read("-").X, FEATURES)


def test_na_is_no_label_where_other_columns_use_it_for_gaps(write):
    data = read(write("x,place,label\n1,NA,a\nNA,b,NA\n3,c,\n"))
    assert data.y.tolist() == ["a", None, None]
    assert data.X.rows() == [(1, None), (None, "b"), (3, "c")]
    assert data.notes == ["2 rows have no label."]
    assert data.labelled().lines.tolist() == [2]


def test_bare_quotes_between_tabs_merge_no_rows(write):
    texts = ['"Keep it', "a", 'she said "no" twice', 'up"', '"all of it"', '5" disk']
    for chosen in (texts, texts[:2], [texts[0], texts[1], texts[3]]):
        data = read(write("".join(f"ham\t{text}\n" for text in chosen), "messages"), label=1)
        assert data.X["column_2"].to_list() == chosen


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,a\n3,4,b\n", ["column_1", "column_2", "column_3"], 2),
        ("1 2  3\n 4 5 6\n", ["column_1", "column_2", "column_3"], 2),
        ("red,small\nblue,big\nred,big\n", ["column_1", "column_2"], 3),
        ("colour,size\nblue,big\nred,big\n", ["colour", "size"], 2),
        ("land,2019,2020,2021\nPeru,1,2,3\n", ["land", "2019", "2020", "2021"], 1),
        ('"a","b"\n"r1",1,2\n"r2",3,4\n', ["column_1", "a", "b"], 2),
        (",a\n0,5\n1,6\n", ["column_1", "a"], 2),
        ("a,a,*,^b$\n1,2,x,y\n", ["a", "a_2", "*_", "^b$_"], 1),
        ("text\nHello, you\nGood day\nwell, then, go\n", ["text"], 3),
        ("t,n\n10:30,1\n11:45,2\n", ["t", "n"], 2),
        ("10:30,1\n11:45,2\n", ["column_1", "column_2"], 2),
        ("a,b\nx^,1\nx^,2\n", ["a", "b"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_headers(write, text, names, rows):
    data = read(write(text))
    assert (data.X.columns, len(data)) == (names, rows)


def test_options_overrule_guesses(write):
    path = write("1:2\n01/02/2024:é\n", encoding="cp850")
    data = read(path, "2", header=True, separator=":", encoding="cp850", day_first=False)
    assert (data.X.rows(), data.y.tolist()) == ([(datetime(2024, 1, 2),)], ["é"])


def test_roles(write):
    data = read(
        write("k,n,zip,junk,Is Spam\n5,1,01234,x,y\n"), "is_spam", id=1, ignore="junk", text=[3]
    )
    assert (data.X.rows(), data.y.tolist(), data.ids.tolist()) == ([(1, "01234")], ["y"], ["5"])
    assert data.cells.rows() == [("5", 1, "01234", "x", "y")]
    assert read(write("a,label\n1,2\n"), label=False).y is None


def test_several_label_columns(write):
    data = read(write("x,a,b\n1,1,false\n2,?,?\n3,0,TRUE\n"), ["a", "b"])
    assert (data.y.tolist(), data.label_names) == ([[1, 0], [0, 0], [0, 1]], ["a", "b"])
    assert data.has_label.tolist() == [True, False, True]


def test_codes_are_words_with_a_note(write):
    data = read(write("doors\n2\n3\n4\n5more\n"))
    assert data.X["doors"].to_list() == ["2", "3", "4", "5more"]
    assert "'5more' (line 5)" in data.notes[0]


MANY = "".join(f"{n},a\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"n,c\n{MANY}about 3,a\n", "line 32, column 'n': 'about 3' is not a number"),
        ('a,b,c\n1,"two\nlines",3\n4,5\n6,7,8\n', "line 4, column 'c': the table has 3 fields"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "line 4, column 3: the table has 2 fields"),
        ('a,b\n1,2\n3,4\n5,"open\n7,8\n', "line 4: a quoted field is not closed"),
        ('a,b\n1,"x\ny"\ninf,z\n', "line 4, column 'a': inf is not a finite number"),
        ("d,c\n01/02/2024,a\n", "line 2, column 'd': '01/02/2024' could have the day or the month"),
        (" \n", "the file is empty"),
        ("label\na\n", "no column is left"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read as a whole compressed file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
    ],
)
def test_errors_name_the_place(write, text, message):
    with pytest.raises(DataError, match=f"data.csv.*{message}"):
        read(write(text))


def test_an_error_cannot_steer_the_terminal(write):
    with pytest.raises(DataError) as caught:
        read(write("a\x1b[2J,b\n1,2\n"), "nope")
    assert "\x1b" not in str(caught.value)
    assert "no column 'nope'" in str(caught.value)


def test_the_encoding_may_show_late(write, small_blocks):
    text = "word,label\n" + "plain,a\n" * 300 + "Zürich,b\n" * 200
    for encoding in ("utf-8", "utf-16"):
        assert read(write(text, encoding=encoding)).X["word"][-1] == "Zürich"
    with pytest.raises(DataError, match=r"line 302: the text is not utf-8: .* --encoding"):
        read(path := write(text, encoding="cp1252"))
    assert read(path, encoding="cp1252").X["word"][-1] == "Zürich"


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("seed", range(3))
def test_what_the_csv_module_writes_comes_back(write, small_blocks, separator, seed):
    chance = random.Random(seed)
    marks = ["a", "é", '"', ",", ";", "\t", "\n", " ", "'"]
    rows = [
        ["".join(["w", *chance.choices(marks, k=chance.randrange(5)), "w"]) for _ in range(3)]
        for _ in range(400)
    ]
    buffer = io.StringIO()
    quoting = csv.QUOTE_ALL if seed else csv.QUOTE_MINIMAL
    csv.writer(buffer, delimiter=separator, quoting=quoting).writerows([["p", "q", "r"], *rows])
    # A space before a quote sends a block to the slower parser.
    text = buffer.getvalue()
    text = text.replace('\r\n"', '\r\n "', 30) if seed == 2 and separator != "\t" else text
    data = read(write(text))
    assert data.X.rows() == list(map(tuple, rows))
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert data.lines.tolist() == [2 + sum(heights[:n]) for n in range(len(rows))]


def test_a_category_has_one_spelling_and_labels_keep_theirs(write):
    text = "sex,genes,label\nMALE,AA,Yes\nmale,Aa,yes\nmale,AA,yes\nmale.,Aa,no\n"
    data = read(write(text))
    assert data.X.rows() == [("male", "AA"), ("male", "Aa")] * 2
    assert data.y.tolist() == ["Yes", "yes", "yes", "no"]
    assert data.notes[-1] == "In the labels, 'Yes', 'yes' are alike, but are kept apart."
    later = read(write("sex,genes\nMale,aa\nother,AA\n"), schema=data.schema)
    assert later.X.rows() == [("male", "aa"), ("other", "AA")]
    assert later.notes == ["In column 'sex', 'Male' is read as 'male'."]


def test_a_title_above_a_table_without_a_header(write):
    assert read(write("Monthly report,\n" + "ham,hello\n" * 9)).lines[0] == 2


@pytest.mark.parametrize("word", ["Forlì", "niño", "€5 it’s", "\u200b20°C"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_no_encoding_is_guessed_from_a_few_letters(write, word, encoding):
    content = f"{word} city,n\nRoma,1\n".encode(encoding, "ignore")
    assert read(write(content)).X.columns[0] == content.decode(encoding).partition(",")[0]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_another_encoding_is_asked_for(write, encoding):
    path = write("a,b\n" + "Москва,Иван Петров\n" * 9, encoding=encoding)
    assert read(path, encoding=encoding).X["a"][0] == "Москва"
    try:
        said = read(path).notes[0]
    except DataError as error:
        said = str(error)
    assert "--encoding" in said
