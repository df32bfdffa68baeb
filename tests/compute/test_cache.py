import os
import subprocess
import sys

import numpy as np
import pytest

from setaccio.compute import cache
from setaccio.compute.jit import kernel


def first(values):
    return values[0] + 1


def compiled(dtype=np.int64):
    """Compile `first` as a new process would. Says whether the cache had it."""
    function = kernel(first)
    assert function(np.array([41], dtype)) == 42
    return bool(function.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def test_each_signature_has_its_own_entry(folder):
    assert [compiled(), compiled(), compiled(np.float32)] == [False, True, False]
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:900] + b"?" * 8 + data[908:]],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    compiled()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiled(), compiled()] == [False, True]


def test_nowhere_to_write(folder):
    folder.write_text("a file where the folder should be")
    assert [compiled(), compiled()] == [False, False]


def test_a_change_in_an_indirect_import_changes_the_key(tmp_path, monkeypatch):
    package = tmp_path / "setaccio"
    package.mkdir()
    (package / "a.py").write_text("from setaccio.b import f\n")
    (package / "b.py").write_text("from setaccio import (\n    c,\n)\n")
    monkeypatch.setattr(cache, "_SOURCE_ROOT", tmp_path)
    monkeypatch.setattr(cache, "_source", cache._source.__wrapped__)
    keys = []
    for constant in (1, 2):
        (package / "c.py").write_text(f"LIMIT = {constant}\n")
        keys.append(cache.source_digests(package / "a.py"))
    assert keys[0] != keys[1]


def test_a_moved_file_changes_the_key(tmp_path):
    """An entry names the module that it was compiled in."""
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text("LIMIT = 1\n")
    assert cache.source_digests(tmp_path / "a.py") != cache.source_digests(tmp_path / "b.py")


def test_processes_that_start_cold_together_do_not_cross_their_entries(tmp_path):
    script = (
        "import sys, numpy as np; from setaccio.search import Metric, pairwise;"
        "rows = np.array([[0.0, 0], [3, 4]]);"
        "print([pairwise(rows, rows, Metric(p=float(p)))[0, 1].item() for p in sys.argv[1:]])"
    )

    def start(*powers):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", script, *powers]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    cold = [start("1"), start("inf")]
    assert [process.communicate()[0] for process in cold] == ["[7.0]\n", "[4.0]\n"]
    assert start("inf", "1").communicate()[0] == "[4.0, 7.0]\n"
