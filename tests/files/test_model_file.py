import datetime
import decimal
import json
import os
import pickle
import stat
import struct
import threading
import uuid

import numpy as np
import pytest
import scipy.sparse
from xxhash import xxh3_128

from setaccio import load, save
from setaccio.files import ModelError, locked, model_file
from setaccio.storable import CLASSES, require


class Box:
    __module__ = "setaccio.files.box"

    def __init__(self, content):
        self.content = content

    def check_state(self):
        require(not isinstance(self.content, str) or self.content != "bad", "good content")


@pytest.fixture(autouse=True)
def _storable_box(monkeypatch):
    monkeypatch.setitem(CLASSES, "Box", Box)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


def forge(path, tree, arrays=b"", version=1):
    """Write a file as docs/model-format.md describes, with a checksum that holds."""
    text = tree if isinstance(tree, bytes) else json.dumps(tree).encode()
    body = b"\x89setaccio\r\n\x1a" + struct.pack("<IQQ", version, len(text), len(arrays))
    path.write_bytes(body + text + arrays + xxh3_128(body + text + arrays).digest())


def boxed(content):
    return {"object": ["files", "Box", ["content"], [content]]}


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, float("inf"), float("nan"), "é\ud800\0", b"\xff"],
        {"a": (1, [2]), 3: {frozenset({1})}, (1, 2): {}, "tuple": []},
        [np.float32(1.5), np.str_("a"), np.bool_(True), np.datetime64("2024-01-31")],
        [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3), decimal.Decimal("1.50")],
        uuid.UUID(int=5),
        np.arange(6, dtype=np.int8).reshape(2, 3).T,
        np.empty((0, 3)),
        np.array(["a", "bé"]),
        np.array([b"a"]),
        np.array([1, 2], "timedelta64[s]"),
        np.array([["a", None], [(1, 2), 3]], dtype=object),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back(path, value):
    save(Box(value), path)
    assert repr(load(path).content) == repr(value)


def test_sparse_matrices_and_random_states_come_back(path):
    random = np.random.RandomState(0)
    matrix = scipy.sparse.random(5, 7, 0.3, "csr", np.float32, random)
    save(Box([matrix, random]), path)
    back, same = load(path).content
    assert (type(back), back.dtype, (back != matrix).nnz) == (type(matrix), np.float32, 0)
    assert same.rand() == random.rand()


def test_the_bytes_are_as_documented(path, tmp_path):
    save(Box(np.array([1, 2], ">i2")), path)
    text = b'{"object":["files","Box",["content"],[{"array":["<i2",[2]]}]]}'
    forge(tmp_path / "b", text, b"\1\0\2\0")
    assert path.read_bytes() == (tmp_path / "b").read_bytes()


def test_every_cut_and_every_changed_byte_is_refused(path):
    save(Box(np.arange(3)), path)
    whole = path.read_bytes()
    for place in range(len(whole)):
        changed = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], changed, whole + b"\0"):
            path.write_bytes(damaged)
            with pytest.raises(ModelError, match=r"a\.model (is|has)"):
                load(path)


def test_foreign_and_newer_files_are_named_so(path):
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ModelError, match="not a setaccio model"):
        load(path)
    forge(path, boxed(1), version=2)
    with pytest.raises(ModelError, match="format 2, which is newer"):
        load(path)


def test_an_older_format_is_migrated(path, monkeypatch):
    forge(path, {"object": ["tree", "Crate", ["contents"], [5]]})
    monkeypatch.setattr(model_file, "FORMAT", 2)
    rename = {1: lambda name, state: state.update(content=state.pop("contents")) or "Box"}
    monkeypatch.setattr(model_file, "MIGRATIONS", rename)
    assert vars(load(path)) == {"content": 5}


def csr(indices, starts):
    parts = [{"array": ["<i4", [len(part)]]} for part in (indices, indices, starts)]
    content = {"csr_matrix": [*parts, [len(starts) - 1, 2]]}
    return boxed(content), np.array([*indices, *indices, *starts], "<i4").tobytes()


@pytest.mark.parametrize(
    ("tree", "arrays", "message"),
    [
        (boxed("bad"), b"", "good content"),
        (boxed({"array": ["<f8", [2**40]]}), b"", "arrays that fit"),
        (boxed({"array": ["<f8", [-1]]}), b"", "a shape"),
        (boxed({"array": ["|O", [1]]}), bytes(8), "plain values"),
        (boxed({"array": ["<f16", [1]]}), bytes(16), "plain values"),  # differs between machines
        (boxed({"array": ["|b1", [1]]}), b"\2", "valid booleans"),
        (boxed({"array": ["<U999999999", [0]]}), b"", "valid model"),
        (boxed({"objects": [[2**40], []]}), b"", "reshape"),
        (boxed(1), b"spare", "a use for every array"),
        (boxed({"eval": "1"}), b"", "unknown kind"),
        (*csr([5], [0, 1]), "indices"),
        (*csr([], [0, 9, 0]), "rows in order"),
        ({"object": ["os", "system", [], []]}, b"", "has no 'system'"),
        ({"object": ["files", "Box", ["check_state"], [None]]}, b"", "no attribute"),
        ({"object": ["files", "Box", ["__class__"], [None]]}, b"", "no attribute"),
        ({"pipeline": [["a", 1]]}, b"", "a model"),
        ([1], b"", "a model"),
        (b"[" * 100_000, b"", "while decoding a JSON array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_forged_file_is_refused(path, tree, arrays, message):
    forge(path, tree, arrays)
    with pytest.raises(ModelError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Box([lambda a, b: 0]), r"Box\.content: it is a function"),
        (Box(object()), "holds no object"),
        ({"a": 1}, "not a setaccio model"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(path, model, message):
    save(Box(1), path)
    with pytest.raises(ModelError, match=message):
        save(model, path)
    assert load(path).content == 1


def test_a_full_disk_leaves_the_old_model(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    save(Box(1), path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(Box(2), path)
    assert load(path).content == 1
    assert not list(path.parent.glob(".*.tmp"))


def test_links_and_modes_survive_and_a_stale_draft_does_not(path, tmp_path):
    save(Box(1), path)
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    (draft := tmp_path / ".a.model.draft.tmp").write_text("left by a kill")
    save(Box(2), link)
    assert (link.is_symlink(), load(path).content, draft.exists()) == (True, 2, False)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_updates_under_the_lock_lose_nothing(path):
    def count():
        for _ in range(5):
            with locked(path):
                save(Box(load(path).content + 1), path)

    save(Box(0), path)
    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert load(path).content == 20
