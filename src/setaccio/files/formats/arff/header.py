"""An ARFF file's attributes, and which of them Weka, MEKA and Mulan take for labels."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from setaccio.files import limits
from setaccio.files.contents import usable
from setaccio.files.errors import DataError, show, summary
from setaccio.files.schema import Column
from setaccio.files.source import Source
from setaccio.files.text import Text

BITS = ["0", "1"]
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_POSSESSIVE = QUOTED.replace(")*", ")*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_POSSESSIVE}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CHOICE = re.compile(rf"[\s,]*+({_POSSESSIVE}|[^,}}]++)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"},
    **{"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S"},
    **{"SSS": "%3f", "a": "%p", "EEE": "%a", "EEEE": "%A"},
    **dict.fromkeys(("Z", "z", "zzz", "X", "XX", "XXX"), "%#z"),
}


class Header(NamedTuple):
    relation: str
    columns: dict[str, Column]
    choices: dict[str, list[str]]
    """The values of each nominal attribute."""
    last_line: int

    def is_numeric(self, name: str) -> bool:
        return self.columns[name].kind == "number" or self.choices.get(name) == BITS

    def default(self, name: str) -> str | None:
        """What a sparse row means by leaving the attribute out."""
        return "0" if self.is_numeric(name) else next(iter(self.choices.get(name, ())), None)


def unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    if "\\" not in token:
        return token[1:-1]
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def read_header(source: Source) -> Header:
    header = Header("", {}, {}, 0)
    for data, first, _ in source.blocks():
        for line, found in enumerate(re.finditer(rb"(.*)\n", data), first):
            text = Text(found[1], line, False).decoded().strip()
            keyword = text[:9].lower()
            if keyword.startswith("@data"):
                if not header.columns:
                    raise DataError("no @attribute comes before @data", line)
                return header._replace(last_line=line)
            if keyword == "@relation":
                header = header._replace(relation=unquote(text[9:].strip()))
            elif attribute := _ATTRIBUTE.fullmatch(text):
                _declare(header, usable(unquote(attribute[1])), attribute[2], line)
            elif text and not text.startswith("%"):
                raise DataError(f"{show(text)} is not @relation, @attribute or @data", line)
    raise DataError("the ARFF header never reaches @data")


def _declare(header: Header, name: str, declaration: str, line: int) -> None:
    if name in header.columns or not name:
        raise DataError("each attribute needs a name of its own", line, name)
    limits.check_columns(len(header.columns) + 1, line)
    word = re.match(r"\w*", declaration.lower())[0]  # type: ignore[index]
    if declaration.startswith("{"):
        choices, end = [], 1
        while found := _CHOICE.match(declaration, end):
            choices.append(unquote(found[1].strip()))
            end = found.end()
        if not declaration[end:].lstrip(" \t,").startswith("}"):
            raise DataError("the list of values has no closing brace", line, name)
        header.choices[name] = list(dict.fromkeys(choices))
        column = Column(name, "category")
    elif word in ("numeric", "real", "integer", "string"):
        column = Column(name, "string" if word == "string" else "number")
    elif word == "date":
        pattern = unquote(declaration[4:].strip()) or "yyyy-MM-dd'T'HH:mm:ss"
        column = Column(name, "date", _date_format(pattern, line, name))
    elif word == "relational":
        raise DataError("relational attributes (bags of rows) are not supported", line, name)
    else:
        raise DataError(f"{show(declaration)} is not a type of attribute", line, name)
    header.columns[name] = column


def _date_format(pattern: str, line: int, name: str) -> str:
    """Java's SimpleDateFormat as strftime."""

    def translate(part: re.Match[str]) -> str:
        if part[0][0] in "'%":
            return part[0].strip("'").replace("%", "%%")
        if part[0] not in _JAVA_DATES:
            raise DataError(f"{show(part[0])} in a date format is not supported", line, name)
        return _JAVA_DATES[part[0]]

    return re.sub(r"'[^']*'|%|([A-Za-z])\1*", translate, pattern)


def find_labels(header: Header, path: Path) -> list[str]:
    """MEKA's ``-C n`` attributes, those in Mulan's XML file, or else Weka's last."""
    names = list(header.columns)
    if meka := re.search(r"(?:^|[\s:])-C\s+(-?[1-9]\d{0,8})\b", header.relation):
        count = int(meka[1])
        if abs(count) >= len(names):
            raise DataError(f"the relation's -C {count} leaves no attribute to learn from")
        return names[:count] if count > 0 else names[count:]
    stem = re.sub(r"(?i)\.arff.*", "", path.name)
    for base in (stem, re.sub(r"(?i)[-_.](train|test|tra|tst|valid)\w*$", "", stem)):
        xml = path.parent / f"{base}.xml"
        if xml.is_file() and (listed := _mulan_labels(xml)):
            if absent := sorted(listed - header.columns.keys()):
                raise DataError(f"{xml.name} lists the label {show(absent[0])}, which is not here")
            return [name for name in names if name in listed]
    return names[-1:]


def _mulan_labels(xml: Path) -> set[str]:
    try:
        root = ElementTree.parse(xml).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(f"its label file {xml.name} is not XML: {summary(error)}") from None
    return {usable(label.get("name", "")) for label in root.iterfind(".//{*}label")}
