"""Zip and tar: a workbook, NumPy arrays, one packed file, or a folder of texts."""

import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from setaccio.files import formats
from setaccio.files.contents import Contents, Request
from setaccio.files.errors import DataError, library_faults
from setaccio.files.formats import folder
from setaccio.files.source import Source


def open_source(source: Source, request: Request) -> Contents:
    if source.is_member:
        raise DataError("an archive inside an archive is not read: unpack the outer one")
    with library_faults("a zip or tar archive"):
        if not source.opening.startswith(b"PK"):
            tar = source.keep(tarfile.open(source.unpack(), "r:"))  # noqa: SIM115
            source.check_unpacked(sum(member.size for member in tar))
            return _members(
                {m.name: m for m in tar if m.isfile()}, tar.extractfile, source, request
            )
        archive = source.keep(zipfile.ZipFile(source.unpack()))
        source.check_unpacked(sum(member.file_size for member in archive.infolist()))
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        if "[Content_Types].xml" in names:
            from setaccio.files.formats import excel

            excel.check_extent(archive)
            return excel.open_source(source, request)
        if names and all(name.endswith(".npy") for name in names):
            from setaccio.files.formats.arrays import open_npz

            return open_npz(archive, source, request)
        return _members(dict(zip(names, names, strict=True)), archive.open, source, request)


def _members(
    members: dict[str, Any], extract: Callable[[Any], Any], source: Source, request: Request
) -> Contents:
    names = [name for name in members if not folder.is_hidden(name)]
    if len(names) == 1:
        source.enter(PurePosixPath(names[0]).name, extract(members[names[0]]))
        return formats.open_source(source, request)

    def read(name: str) -> bytes:
        with library_faults("a zip or tar archive"):
            return extract(members[name]).read(folder.MOST_BYTES + 1)

    return folder.open_texts(names, read, source.encoding, request)
