import csv
import io
import os

import polars as pl
import pytest

from setaccio.files import refuse_overwrite, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers():
    safe = ["+1", "-2.5e3", "007", "a=b", 'x,"y"\nz', "-", "+"]
    risky = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =1", "\t1+1", "＝1"]
    file = io.BytesIO()
    write_csv(pl.DataFrame({"=name": safe + risky, "*": -1.5}), file)
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode()))
    assert header == ["'=name", "*"]
    assert rows == [[text, "-1.5"] for text in safe + [f"'{text}" for text in risky]]


def test_an_output_never_replaces_an_input(write, tmp_path):
    data = write("a", "folder/data.csv")
    os.link(data, tmp_path / "hard")
    (tmp_path / "soft").symlink_to(data)
    for output, source in (
        (tmp_path / "hard", data),
        (tmp_path / "soft", data),
        (data, data.parent),
    ):
        with pytest.raises(ValueError, match="is an input too"):
            refuse_overwrite(output, "sample:iris", source)
    refuse_overwrite(write("b", "other.csv"), data, data.parent)
    refuse_overwrite(tmp_path / "new.csv", data)
