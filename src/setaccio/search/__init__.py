"""Exact neighbour search: arrays in, arrays out. It knows no labels and checks no values.

A search has three independent parts.

- **The metric** (`distances`, `pairs`) gives the exact float64 distance of one pair of rows.
- **What is kept** (`kept`) is the k nearest, with or without ties, or all within a radius. It
  publishes a limit for each query, beyond which no row can matter.
- **An engine** (`engine`) stores the rows so as to prove most of them beyond that limit cheaply.
  It measures and offers the rest. So an engine can change the speed, and never the answer.

`Index` joins them, and asks `planner` which engine its queries repay.
"""

from setaccio.search.all_pairs import pairwise
from setaccio.search.index import COSINE_ZERO, Index
from setaccio.search.kept import TIE, Neighbors
from setaccio.search.metric import Metric, Rows
from setaccio.search.searcher import Searcher

__all__ = ["COSINE_ZERO", "TIE", "Index", "Metric", "Neighbors", "Rows", "Searcher", "pairwise"]
