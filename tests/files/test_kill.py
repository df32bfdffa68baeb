import os
import signal
import subprocess
import sys

import pytest

from setaccio import load, save
from setaccio.files import Column

SAVER = """
import os, signal, sys
from setaccio.files import Column, save
os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
save(Column("new", "number"), sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_writer_leaves_the_old_model_and_frees_the_lock(tmp_path):
    save(Column("old", "number"), path := tmp_path / "a.model")
    assert subprocess.run([sys.executable, "-c", SAVER, path]).returncode == -signal.SIGKILL
    assert load(path).name == "old"
    save(Column("next", "number"), path)
    assert load(path).name == "next"
    assert not list(tmp_path.glob(".*.tmp"))
