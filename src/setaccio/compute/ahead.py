"""Overlap the stages of a stream of work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from setaccio.compute.threads import thread_count

Task = TypeVar("Task")
Result = TypeVar("Result")


def ahead(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """``map(work, tasks)``, worked in order on another thread and up to two tasks ahead.

    The caller's thread makes the tasks and uses the results meanwhile.
    """
    if thread_count(-1) == 1:
        yield from map(work, tasks)
        return
    coming: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(1) as worker:
        for task in tasks:
            coming.append(worker.submit(work, task))
            if len(coming) > 2:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
