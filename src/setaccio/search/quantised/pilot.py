"""For a large k, guess each query's limit from a sample of the rows.

Under a limit that falls from infinity, about k ln(n / k) rows are measured. Under a good guess, a
few more than k are. A query whose guess proves too small is searched again without one.
"""

import math

import numpy as np

from setaccio.compute.closure import Closure
from setaccio.search.kept import Goal, Kept, keep, restart
from setaccio.search.metric import Rows
from setaccio.search.quantised.coded import Coded

THINNING = 24
"""The sample holds one row in so many."""
LEAST_K = 40
_DEVIATIONS = 2.5


def scan_with_pilot(
    coded: Coded, pilot: Coded, queries: Rows, measure: Closure, kept: Kept
) -> None:
    count, k = len(kept.limits), kept.rows.shape[1]
    expected = k / THINNING  # of the k nearest in the sample: a Poisson count
    trial = keep(Goal(int(expected + _DEVIATIONS * math.sqrt(expected)) + 2), count, room=0)
    pilot.scan(queries, measure, trial)
    kept.limits[:] = guesses = np.maximum(trial.limits, kept.radius)
    coded.scan(queries, measure, kept)
    # A limit that fell below its guess owes nothing to it.
    failed = (kept.limits == guesses) & (guesses < math.inf)
    if failed.any():
        limits = kept.limits.copy()
        restart(kept, failed)
        kept.limits[~failed] = -1
        coded.scan(queries, measure, kept)
        kept.limits[~failed] = limits[~failed]
