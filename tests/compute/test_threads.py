import itertools
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest

from setaccio.compute import threads
from setaccio.compute.threads import checkpoint, run, scratch, spans, thread_count


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads, "_LIMIT", "")


def test_thread_count_heeds_every_limit(eight_cores, monkeypatch):
    assert [thread_count(n) for n in (None, -1, -2, -20, 3, 20)] == [8, 8, 7, 1, 3, 8]
    with joblib.parallel_config(n_jobs=2):
        assert [thread_count(), thread_count(5)] == [2, 5]
    monkeypatch.setattr(threads, "_LIMIT", "4,2")
    assert [thread_count(), thread_count(6), thread_count(2)] == [4, 4, 2]
    with pytest.raises(ValueError, match="n_jobs=0"):
        thread_count(0)


def test_spans_cover_the_range_once():
    for count, size in itertools.product(range(12), range(1, 6)):
        parts = [list(range(count)[span]) for span in spans(count, size)]
        assert list(itertools.chain(*parts)) == list(range(count))
        assert all(0 < len(part) <= size for part in parts)


def test_results_keep_the_order_of_tasks():
    assert run(lambda task: task * task, range(100), 3) == [task * task for task in range(100)]


def test_scratch_passes_between_tasks_but_not_into_a_nested_run():
    def ask(_):
        return scratch("name", (300, 100), np.float64)

    def nest(_):
        return ask(0), ask(1), run(ask, [2], 1)[0]

    ((first, second, nested),) = run(nest, [0], 1)
    assert np.shares_memory(first, second)
    assert not np.shares_memory(first, nested)
    assert not np.shares_memory(ask(0), ask(1))


def test_ctrl_c_ends_a_long_task_on_another_thread():
    started, ended = threading.Barrier(2), []

    def work(task):
        started.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        try:
            while True:
                checkpoint()
        finally:
            ended.append(task)

    with pytest.raises(KeyboardInterrupt):
        run(work, range(9), 2)
    assert len(ended) == 1
    assert run(lambda _: checkpoint(), range(9), 2) == [None] * 9


def test_nested_runs_end_although_they_outnumber_the_pool():
    def depth(levels):
        return 1 + max(run(depth, [levels - 1] * 3, 3)) if levels else 0

    assert depth(6) == 6


def test_a_thread_that_outlives_the_main_one_can_still_run_tasks():
    script = """
import threading
from setaccio.compute.threads import run
def late():
    threading.main_thread().join()
    print(run(abs, [-1, -2], 2))
threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[1, 2]\n", done.stderr
