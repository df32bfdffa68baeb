"""Compiled kernels on disk.

Numba's own cache keeps stale code when a callee in another file changes, can cross the entries of
two processes that compile at once, and raises when it is damaged or has nowhere to write. Here each
signature has a file of its own, named for everything that shaped its code, checksummed and
renamed into place. Any fault is a miss.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (setaccio[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """The user's own folder, never a shared temporary one: entries are pickles."""
    if config.CACHE_DIR:
        return Path(config.CACHE_DIR, "setaccio")
    return platformdirs.user_cache_path("setaccio")


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A digest of a file's name and text, and the files of this package that it imports."""
    text = path.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(text):
        base = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        imported += [base.with_suffix(".py"), base / "__init__.py"]
        if base.is_dir():
            imported += [base / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    name = path.relative_to(_SOURCE_ROOT) if path.is_relative_to(_SOURCE_ROOT) else path
    return hashlib.sha256(bytes(name) + text).digest(), [*filter(Path.is_file, imported)]


def source_digests(path: Path) -> list[bytes]:
    """The digests of a file and of all that it imports from this package, however indirectly."""
    files = [path]
    for file in files:
        files += [other for other in _source(file)[1] if other not in files]
    return [_source(file)[0] for file in files]


def _homes(kinds: Iterable[Any]) -> Iterator[Path]:
    """The files that define the NamedTuples among Numba types: their methods get compiled in."""
    for kind in kinds:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield Path(getattr(sys.modules[kind.instance_class.__module__], "__file__", ""))
        if isinstance(kind, numba.types.BaseTuple):
            yield from _homes(kind)


class KernelCache(caching.NullCache):
    """Stands in for a Numba dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Read at import, so that an upgrade under a running process cannot mislabel its code.
        self._sources: list[bytes] | None = None
        with contextlib.suppress(OSError):
            self._sources = source_digests(Path(function.__code__.co_filename))

    def _entry(self, signature: Any, codegen: Any) -> Path:
        if self._sources is None:
            raise FileNotFoundError("a kernel without its source cannot be cached")
        tools = sys.version, numba.__version__, llvmlite.__version__
        options = config.BOUNDSCHECK, config.OPT, codegen.magic_tuple()
        name = self._function.__name__
        sources = self._sources, [source_digests(path) for path in _homes(signature)]
        key = repr((sources, self._function.__qualname__, str(signature), tools, options))
        return cache_folder() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            entry = self._entry(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        if b"NRT_" in payload:  # it needs Numba's allocator; the rest of the compiler can wait
            rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # holds addresses of this process
            return
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(OSError):
            entry = self._entry(sig, cres.codegen)
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
                draft = Path(folder, entry.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(draft, entry)
