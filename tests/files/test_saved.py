"""Models that earlier releases saved still load, and answer as they did."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from setaccio import load, save
from setaccio.files.model_file import FORMAT
from setaccio.storable import CLASSES
from tests.files.saved.kinds import FOLDER, KINDS

PATHS = sorted(FOLDER.glob("*.model"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_saved_model_answers_as_it_did(path, tmp_path):
    name, version = path.stem.split(".")
    model = load(path)
    answers, expected = (
        KINDS[name].answers(model),
        json.loads(path.with_suffix(".json").read_text()),
    )
    assert answers.keys() == expected.keys()
    for method, values in expected.items():
        assert np.ravel(answers[method]).tolist() == pytest.approx(np.ravel(values).tolist())
    save(model, tmp_path / "again")
    assert int(version) < FORMAT or (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_class_is_found_though_it_has_moved_to_another_package():
    code = "from setaccio.files.state import _find_class; _find_class('files', 'Expansion')"
    source = {"PYTHONPATH": str(FOLDER.parents[2] / "src")}
    subprocess.run([sys.executable, "-c", code], env=os.environ | source, check=True)


def test_every_kind_and_every_class_has_a_file():
    assert {f"{name}.{FORMAT}" for name in KINDS} <= {path.stem for path in PATHS}
    held = b"".join(path.read_bytes() for path in PATHS)
    for path in PATHS:
        load(path)  # registers its classes
    assert [name for name in CLASSES if f'"{name}"'.encode() not in held] == []
