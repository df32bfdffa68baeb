"""One module a format. Content decides which, so an extension may be missing or wrong."""

import os
import re
from importlib import import_module

from setaccio.files import limits
from setaccio.files.atomic import StrPath
from setaccio.files.contents import Contents, Request
from setaccio.files.errors import DataError
from setaccio.files.source import Source
from setaccio.files.text import require_text

_BINARY = {
    "parquet": rb"PAR1\x15",
    "arrays": rb"\x93NUMPY",
    "excel": rb"\xd0\xcf\x11\xe0",
    "archive": rb"PK\x03\x04|PK\x05\x06|(?s:.{257})ustar[\0 ]",
}
_TEXT = {
    "arff": rb"(?i)(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\s",
    "json_lines": rb"\s*+(?:(?:```|//).*+\s*+)?(?:\[\s*+)?\{\s*+[\"}]",
    "fasttext": rb"\s*+__label__",
    "svmlight": rb"(?:\s*+#.*+|\s*+[-+0-9.,]++[ \t]*+(?:#.*+)?\n)*+"
    rb"\s*+(?:[^\s:]++[ \t]++)?(?:qid:\d++[ \t]++)?\d++:[-+.\d]",
}
_SVMLIGHT_NAMES = r"\.(svm|svmlight|libsvm)(\.\w+)?$"


def open_path(path: StrPath, encoding: str | None, request: Request) -> Contents:
    name = os.fspath(path)
    if name.startswith("sample:") and not os.path.exists(name):
        from setaccio.files.formats.samples import open_sample

        return open_sample(name.removeprefix("sample:"))
    if os.path.isdir(name):
        from setaccio.files.formats.folder import open_folder

        return open_folder(name, encoding, request)
    source = Source(path, encoding, request.note)
    contents = open_source(source, request)
    limits.check_columns(len(contents.names))
    contents.progress = lambda: source.progress
    return contents


def open_source(source: Source, request: Request) -> Contents:
    return import_module(f"{__name__}.{_recognise(source, request)}").open_source(source, request)


def _recognise(source: Source, request: Request) -> str:
    for name, pattern in _BINARY.items():
        if re.match(pattern, source.opening):
            return name
    require_text(head := source.head.data)
    if not re.search(rb"\S", head):
        raise DataError("the file is empty")
    if request.separator is not None:
        return "delimited"
    if re.search(_SVMLIGHT_NAMES, source.name):
        return "svmlight"
    found = next((name for name, text in _TEXT.items() if re.match(text, head)), None)
    if found == "svmlight" and not _is_all_pairs(head):  # a time of day starts alike
        return "delimited"
    return found or "delimited"


def _is_all_pairs(head: bytes) -> bool:
    """Whether most of the first tokens, labels and comments aside, are ``index:value``."""
    tokens = [
        token
        for line in head[: 2**16].split(b"\n", 10)[:10]
        for place, token in enumerate(line.partition(b"#")[0].split(None, 4)[:4])
        if place or b":" in token
    ]
    pairs = len(re.findall(rb"(?<!\S)(?:qid|\d+):[-+.\deE]+(?!\S)", b" ".join(tokens)))
    return 2 * pairs > len(tokens) or not tokens
