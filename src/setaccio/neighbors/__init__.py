"""Exact nearest neighbours, as scikit-learn estimators.

`memory` takes rows in and `base` searches them; `finder` turns what a search finds into voters,
and `votes` counts them. The searching itself is `setaccio.search`.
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
