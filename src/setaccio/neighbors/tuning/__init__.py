"""Nearest neighbours that choose their own settings by leave-one-out.

`grid` lists the candidates, and `queries` the rows to leave out. `leave_one_out` searches once for
each distance, and `summed` or `scored` scores every k and vote rule from that search. `base`
chooses, for the two `estimators`.
"""

from setaccio.neighbors.tuning.estimators import KNeighborsClassifierCV, KNeighborsRegressorCV

__all__ = ["KNeighborsClassifierCV", "KNeighborsRegressorCV"]
