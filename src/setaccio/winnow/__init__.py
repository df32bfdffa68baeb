"""Winnow: linear classifiers that learn by multiplying their weights. Start at `rules`.

Each class is learned against the rest, in a lane of a vector. Every step takes the rows one at a
time, so batches, threads and storage never change a model.

- `rules` has the three update rules, and `loop` applies them to rows.
- `textbook` and `balanced` are the estimators, over `base` and `online`, which they share.
- `matrices` and `named` turn input into `rows`; `shortcut` does it all for one dict in one call.
- `table` owns what is learned, including Balanced Winnow's `scaling` and the `calibration`.
- `explanation`, `tracing`, `correction` and `mixing` each serve one method or function.
"""

from setaccio.winnow.balanced import BalancedWinnow
from setaccio.winnow.mixing import mix
from setaccio.winnow.textbook import Winnow1, Winnow2, mistake_bound

__all__ = ["BalancedWinnow", "Winnow1", "Winnow2", "mistake_bound", "mix"]
