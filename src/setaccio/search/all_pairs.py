"""The matrix of all distances."""

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.compute.jit import kernel
from setaccio.compute.threads import checkpoint, run, spans, thread_count
from setaccio.search.direct import CACHED_VALUES, THREADED, pair_cost
from setaccio.search.metric import Metric, Rows
from setaccio.search.pairs import like, measuring, stored
from setaccio.search.products import Products
from setaccio.search.survey import section, values_per_row

_BAND, _BAND_VALUES = 192, 1 << 20
_LONG = 64  # values in a row, from which a distance costs more than its mirror image


@kernel
def _fill(measure: Closure, block: slice, out: np.ndarray) -> None:
    for query in range(len(out)):
        for row in range(block.start, block.stop):
            out[query, row] = measure.distance(query, row)


def pairwise(
    queries: Rows, rows: Rows, metric: Metric, n_jobs: int | None = None, *, products: bool = False
) -> np.ndarray:
    """The distance from every query to every row.

    These have the bits of a search's distances, unless `products` allows the quicker `Products`.
    If `queries` is `rows`, half of them may be mirror images.
    """
    same, rows = queries is rows, stored(rows)
    out = np.zeros((queries.shape[0], rows.shape[0]))
    width, shortcut = values_per_row(rows) + 1, None
    if products and out.size and Products.suit(rows, metric):
        shortcut = Products(rows if same else like(rows, queries), rows, metric)
    mirrored = same and not (shortcut and (width < _LONG or not isinstance(rows, np.ndarray)))

    def fill(band: slice) -> None:
        stop = band.stop if mirrored else rows.shape[0]
        with measuring(like(rows, section(queries, band)), rows, metric) as measure:
            if shortcut:
                shortcut.fill(band, stop, measure, out[band])
            else:
                for block in spans(stop, CACHED_VALUES // width):
                    checkpoint()
                    _fill(measure, block, out[band])
        if mirrored:
            out[band, band] = np.minimum(out[band, band], out[band, band].T)
            out[: band.start, band] = out[band, : band.start].T

    work = out.size * pair_cost(rows, metric) / (6 if shortcut else 1)
    threads = thread_count(n_jobs) if work > THREADED else 1
    bands = spans(len(out), min(_BAND, _BAND_VALUES // width, -(-len(out) // threads)))
    run(fill, bands[::-1], threads)
    return out
