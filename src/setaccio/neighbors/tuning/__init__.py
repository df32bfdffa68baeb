"""Nearest neighbours that choose their own settings by leave-one-out.

`grid` lists the candidates; `leave_one_out` searches once for each distance; `scores` scores every
k and vote rule from that search; `base` chooses, for the two `estimators`.
"""

from setaccio.neighbors.tuning.estimators import KNeighborsClassifierCV, KNeighborsRegressorCV

__all__ = ["KNeighborsClassifierCV", "KNeighborsRegressorCV"]
