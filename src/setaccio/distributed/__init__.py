"""Exact kNN and Balanced Winnow on Dask collections, for rows that outgrow one machine.

The learners are the ordinary ones, run on each partition by the current ``distributed.Client``.
This package only cuts the work (`partitions`), and merges what comes back (`cluster`).
Everything on a worker is the result of a task, so Dask makes it again if the worker is lost.
"""

from importlib.util import find_spec

if find_spec("distributed") is None:
    raise ImportError("setaccio.distributed needs Dask: pip install 'setaccio[dask]'")

from setaccio.distributed.neighbors import KNeighborsClassifier, NearestNeighbors
from setaccio.distributed.winnow import BalancedWinnow

__all__ = ["BalancedWinnow", "KNeighborsClassifier", "NearestNeighbors"]
