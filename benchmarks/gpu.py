"""``device="cuda"`` beside PyTorch: 10,000 queries, k=10, and ``fit`` in every time.

Without transfers, rows and queries are on the card to begin with. With them, both are NumPy arrays.
Answers always end on the host. PyTorch works in float32, in chunks of the size that suits it best.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import search_data
from benchmarks.harness import race, workload
from setaccio import NearestNeighbors
from setaccio.compute.card import obstacle, to_card

K = 10
_CHUNKS = 500, 2500  # queries
_CHECKED = 200


def _data() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Nothing, if there is no GPU."""
    if reason := obstacle():
        print(f"skipped: {reason}")
        return
    import torch

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    yield "Fashion-MNIST", *search_data.fashion()
    for width in (128, 768):
        both = torch.randn(1_010_000, width, device="cuda").cpu().numpy()
        yield f"Gaussian 1,000,000 x {width}", both[10_000:], both[:10_000]


def _ours(rows: Any, queries: Any, metric: str, device: str = "cuda") -> Any:
    model = NearestNeighbors(n_neighbors=K, metric=metric, device=device)
    return model.fit(rows).kneighbors(queries)


def _torch(how: str, chunk: int, metric: str, move: Callable[[Any], Any], *arrays: Any) -> Any:
    import torch

    rows, queries = map(move, arrays)
    if metric == "cosine":
        rows, queries = map(torch.nn.functional.normalize, (rows, queries))
    if how == "cdist":
        score = partial(torch.cdist, x2=rows, p=1 if metric == "manhattan" else 2)
    else:
        score = partial(torch.addmm, rows.square().sum(dim=1), mat2=rows.T, alpha=-2)
    found = [score(part).topk(K, largest=False) for part in queries.split(chunk)]
    return [torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True)]


def _race(title: str, rows: np.ndarray, queries: np.ndarray, metric: str) -> None:
    import torch

    expected = _ours(rows, queries[:_CHECKED], metric, "cpu")

    def check(answer: Any, theirs: dict[str, Any]) -> None:
        np.testing.assert_array_equal([part[:_CHECKED] for part in answer], expected)
        assert all((found == answer[1]).mean() > 0.98 for _, found in theirs.values())

    def plainly(array: Any) -> Any:
        return torch.as_tensor(array).cuda()

    settings = [
        ("without transfers", (to_card(rows), to_card(queries)), plainly),
        ("with transfers", (rows, queries), plainly),
        ("with transfers, PyTorch's made as ours are", (rows, queries), to_card),
    ]
    for setting, arrays, move in settings if metric == "euclidean" else settings[:1]:
        peers = {
            f"{how} by {chunk}": partial(_torch, how, chunk, metric, move, *arrays)
            for how in (("cdist",) if metric == "manhattan" else ("cdist", "product"))
            for chunk in _CHUNKS
        }
        race(f"{title}, {setting}", partial(_ours, *arrays, metric), peers, check, must=2)


@workload
def euclidean() -> None:
    for data in _data():
        _race(*data, "euclidean")


@workload
def cosine() -> None:
    for data in _data():
        _race(*data, "cosine")


@workload
def manhattan() -> None:
    """On 1,000 queries, for PyTorch's sake."""
    for title, rows, queries in _data():
        _race(title, rows, queries[:1000], "manhattan")
