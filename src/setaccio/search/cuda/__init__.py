"""Exact search on a CUDA GPU, with PyTorch for memory and Triton for kernels.

`codes` rounds rows to float16 and proves a bound, `scan` marks the rows that the bound cannot rule
out, and `exact` measures those as the CPU would. `engine` joins the three, and `copies` finds
identical rows. They all import PyTorch, so they are imported only when a GPU is to be used.
"""

from setaccio.search.metric import Metric

_MOST_COLUMNS = 1 << 16  # beyond this, float32 sums are too rough to rule much out


def can_search(metric: Metric, width: int = 1) -> bool:
    """Whether the GPU has kernels for dense rows of `width` columns under `metric`."""
    known = metric.name == "cosine" or (metric.name == "minkowski" and metric.p in (1, 2))
    return known and width <= _MOST_COLUMNS
