import gzip
import io
import zipfile

import pytest
import xlsxwriter

from setaccio import read
from setaccio.files import DataError, limits


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch, small_blocks):
    lowered = {"LINE_BYTES": 5000, "COLUMNS": 50, "LABELS": 20, "UNPACKED_BYTES": 10**5}
    for name, value in lowered.items():
        monkeypatch.setattr(limits, name, value)


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return buffer.getvalue()


def far_cell():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    return buffer.getvalue()


FILES = {
    "line 2: the line is longer than the limit": "a,b\n" + "x" * 9000,
    "line 202: a quote opens here": "a,b\n" + "1,2\n" * 200 + '1,"x\n' + "1,2\n" * 3000,
    "limit of 50 columns": "1," * 51 + "\n",
    "line 51: there are more than the limit": "".join(f"@attribute a{n} real\n" for n in range(60)),
    "line 1, column 2: .* above the limit of 33,554,432": "1 33554433:1\n",
    "limit of 20 labels": "".join(f"{n},{n + 1} 1:1\n" for n in range(30)),
    # From Python 3.12 on, the parser gets to the end of this one.
    "line 2.*(the JSON is nested too deeply|this is not JSON)": '{"a": 1}\n{"a":' + "[" * 4000,
    "unpacks to more than the limit": gzip.compress(b"1,2\n" * 10**6),
    "store it unpacked": zipped("1,2\n" * 10**6),
    "an archive inside an archive": zipped(zipped("1,2\n")),
    "reaches row 1,048,576 and column 16,384": far_cell(),
}


@pytest.mark.parametrize("message", FILES)
def test_a_file_past_a_limit_is_refused(write, message):
    with pytest.raises(DataError, match=message):
        read(write(FILES[message]))
