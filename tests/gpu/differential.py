"""Random searches on the GPU, against the CPU's full matrix of distances.

python -m tests.gpu.differential FIRST_SEED LAST_SEED
"""

import contextlib
import sys
from unittest import mock

import numpy as np

from setaccio.compute.card import to_card
from setaccio.search import Index, Metric, pairwise
from tests.search.cases import SHAPES, check_searcher, draw

METRICS = {
    "euclidean": ("minkowski", 2),
    "manhattan": ("minkowski", 1),
    "cosine": ("cosine", 2),
}


def cramped(room):
    """Within this context, the engine believes that the card has only so many bytes free."""
    return mock.patch("setaccio.search.cuda.engine.room", return_value=room)


def check(rows, queries, metric, k, place=to_card):
    """The GPU must match the CPU bit for bit, with the arrays where `place` puts them."""
    index = Index(place(rows), metric, gpu=True)
    check_searcher(index, place(queries), pairwise(queries, rows, metric), k)
    assert type(index._built.engine).__name__ == "Cuda"


def compare(seed):
    random = np.random.default_rng(seed)
    count, width = int(30_000 ** random.random() ** 0.5), int(800 ** random.random())
    parts = draw(random.choice(list(SHAPES)), count, width, int(300 ** random.random()), seed)
    if random.random() < 0.2:
        parts = [part * (random.random(part.shape) < random.random() ** 3) for part in parts]
    if (luck := random.random()) < 0.3:
        powers = random.uniform(-1, 1, random.choice([1, width])) ** random.choice([1, 3, 5])
        sizes = 10.0 ** (powers * random.choice([10, 280]))
        parts = [part * sizes for part in parts]
    elif luck < 0.6:
        parts = [part.astype(np.float32) for part in parts]
    weights = offset = None
    if random.random() < 0.4:
        weights = 10.0 ** random.uniform(-3, 3, width) * (random.random(width) < 0.8)
        offset = parts[0][0] if random.random() < 0.5 else parts[0].mean(axis=0)
    metric = Metric(*METRICS[random.choice(list(METRICS))], weights, offset)
    k = int(min(count, 1500 ** random.random() ** 2))
    room = int((parts[0].nbytes + 200 * count + 10_000) * random.uniform(0.7, 3))
    with cramped(room) if random.random() < 0.2 else contextlib.nullcontext():
        try:
            check(*parts, metric, k, to_card if random.random() < 0.5 else np.asarray)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    for seed in seeds:
        compare(seed)
    print(f"{len(seeds)} cases agree")
