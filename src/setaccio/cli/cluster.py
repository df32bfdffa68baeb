"""``--scheduler``: a folder of Parquet files, read where a Dask cluster's workers are."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from setaccio.distributed.evaluation import evaluate
from setaccio.files import Schema, read

__all__ = ["connected", "evaluate", "for_each_file", "parquet_files", "read_parts"]

_PATIENCE = 10  # seconds


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, which must have a worker."""
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_PATIENCE)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {address}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise ValueError(f"The scheduler has no worker: run `dask worker {address}`.") from None
        try:
            yield client
        except KilledWorker:
            raise ValueError(
                "Each worker that took one of the files died, perhaps of its size."
            ) from None


def parquet_files(folder: str) -> list[str]:
    """The Parquet files below `folder`, in order, by paths that the workers can open too."""
    root = Path(folder).resolve(strict=True)
    below = [root] if root.is_file() else sorted(root.rglob("[!._]*"))
    if found := [
        str(path) for path in below if path.suffix in (".parquet", ".pq") and path.is_file()
    ]:
        return found
    raise ValueError(f"--scheduler needs a folder of .parquet files, and {folder} has none.")


def read_parts(folder: str | None, schema: Schema) -> Any:
    """Each file's rows, as a future; None for no folder."""
    from distributed import default_client

    if folder is None:
        return None
    return default_client().map(read, parquet_files(folder), schema=schema, pure=False)


def for_each_file(
    work: Callable[..., Iterator[tuple[Any, float]]], model: Any, folder: str, address: str
) -> Iterator[tuple[Any, float]]:
    """What ``work(model, path)`` yields for each file in turn. The workers run a little ahead."""
    paths = parquet_files(folder)
    with connected(address) as client:
        shared = client.submit(_same, model, pure=False)  # a task, so it outlives a worker
        ahead = 2 * sum(client.nthreads().values())
        running: deque[Any] = deque()
        for done in range(len(paths)):
            for path in paths[done + len(running) : done + ahead]:
                running.append(client.submit(_pieces, work, shared, path, pure=False))
            for piece in running.popleft().result():
                yield piece, (done + 1) / len(paths)


def _same(value: Any) -> Any:
    return value


def _pieces(work: Callable[..., Iterator[tuple[Any, float]]], model: Any, path: str) -> list[Any]:
    return [piece for piece, _ in work(model, path)]
