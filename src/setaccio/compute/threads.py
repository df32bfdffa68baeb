"""Share tasks between the calling thread and a pool of others.

Numba's own pool kills a forked child, or aborts under two calling threads. Waking a thread costs
about 0.1 ms, so callers pass one thread for small jobs.
"""

import contextlib
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend

Task = TypeVar("Task")
Result = TypeVar("Result")

_SMALL_BYTES = 1 << 16
_LIMIT = os.environ.get("OMP_NUM_THREADS", "")  # as OpenMP does: Dask sets it later, for good


@cache
def _cores() -> int:
    """Joblib heeds affinity and container quotas."""
    limit = _LIMIT.partition(",")[0].strip()
    cores = joblib.cpu_count()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores


def thread_count(n_jobs: int | None = None) -> int:
    """The threads to use: all cores by default, within `n_jobs` and ``OMP_NUM_THREADS``.

    `n_jobs` is joblib's: -1 is all cores and -2 all but one; None defers to an enclosing
    ``joblib.parallel_config``. Joblib's workers get their share through ``OMP_NUM_THREADS``.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use None or -1 for all cores, or a count")
    available = _cores()
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or -1
    return max(1, min(available, n_jobs if n_jobs > 0 else available + 1 + n_jobs))


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into the fewest near-equal slices of at most `size`."""
    if 0 < count <= size:
        return [slice(0, count)]
    parts = -(-count // max(1, size))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


@cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle."""
    return ThreadPoolExecutor(4 * joblib.cpu_count(), "setaccio")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


class _Abandoned(BaseException):
    """Ends a task whose call has already failed on another thread."""


class _Call(threading.local):
    errors: Sequence[BaseException] = ()
    buffers: dict[str, np.ndarray] | None = None


_call = _Call()


def checkpoint() -> None:
    """End the current task if its `run` has failed. A long task calls this between kernels."""
    if _call.errors:
        raise _Abandoned


def scratch(name: str, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An unset array that stays valid until this thread of a `run` asks for `name` again.

    Memory fresh from the system costs a fault for each page, so tasks pass theirs on.
    """
    size = np.dtype(dtype).itemsize * math.prod(shape)
    if _call.buffers is None or size < _SMALL_BYTES:
        return np.empty(shape, dtype)
    if len(_call.buffers.get(name, ())) < size:
        _call.buffers[name] = np.empty(size + size // 16, np.uint8)
    return _call.buffers[name][:size].view(dtype).reshape(shape)


def run(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> list[Result]:
    """Return ``[work(task) for task in tasks]``, computed on up to `threads` threads.

    The caller is one of them. After an exception, Ctrl-C included, no further task starts, so a
    task should end, or reach a `checkpoint`, within tens of milliseconds.
    """
    outer, _call.buffers = _call.buffers, {}
    try:
        return _share(work, deque(enumerate(tasks)), threads)
    finally:
        _call.buffers = outer


def _share(
    work: Callable[[Task], Result], waiting: deque[tuple[int, Task]], threads: int
) -> list[Result]:
    if threads <= 1 or len(waiting) <= 1:
        return [work(task) for _, task in waiting]
    results: list[Any] = [None] * len(waiting)
    errors: list[BaseException] = []

    def drain() -> None:
        while not errors:
            try:
                place, task = waiting.popleft()
            except IndexError:
                return
            try:
                results[place] = work(task)
            except BaseException as error:
                errors.append(error)

    def assist() -> None:
        _call.errors, _call.buffers = errors, {}
        drain()
        _call.errors, _call.buffers = (), None

    def join() -> None:
        """One that has not begun is not waited for, so a full pool cannot hang a nested call."""
        for other in others:
            if not other.cancel():
                other.result()

    others: list[Future[None]] = []
    try:
        with contextlib.suppress(RuntimeError):  # the pool refuses work once Python begins to exit
            for _ in range(min(threads, len(waiting)) - 1):
                others.append(_pool().submit(assist))
        drain()
        join()
    except BaseException as error:  # Ctrl-C between tasks
        errors.append(error)
        join()
    if errors:
        raise errors[0]
    return results


def paced(count: int) -> Iterator[slice]:
    """Cut ``range(count)`` into steps of about 20 ms, with a `checkpoint` before each.

    This is for work whose cost depends on the data: each step is sized by the last one's time.
    """
    start, size = 0, 8
    while start < count:
        checkpoint()
        began = time.perf_counter()
        yield slice(start, min(start + size, count))
        start += size
        size = 1 + int(size * min(0.02 / (time.perf_counter() - began + 1e-9), 8))
