"""Exact nearest neighbours, as scikit-learn estimators.

The estimators are built up in layers, each a subclass of the last:

==========  ===================================================================
`inputs`    arrays, frames and dicts as checked rows
`memory`    learning, forgetting and saving, under the rules of `parameters`
`base`      the search: `metrics` and `scaling` make an index, `finder` asks it
`voting`    neighbours as voters, whose `votes` are counted or averaged
`labelled`  classes that come and go
==========  ===================================================================

`stream` is a shortcut through all of them for single dicts. Searching is `setaccio.search`'s job.
"""

from setaccio.neighbors.classifier import KNeighborsClassifier
from setaccio.neighbors.editing import condense, edit, likely_wrong_labels
from setaccio.neighbors.pairwise import pairwise_distances
from setaccio.neighbors.regressor import KNeighborsRegressor
from setaccio.neighbors.tuning import KNeighborsClassifierCV, KNeighborsRegressorCV
from setaccio.neighbors.unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "condense",
    "edit",
    "likely_wrong_labels",
    "pairwise_distances",
]
