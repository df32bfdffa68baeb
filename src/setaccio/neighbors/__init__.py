"""Exact nearest neighbours, as scikit-learn estimators.

`memory` takes rows in and `base` searches them; `finder` turns what a search finds into voters,
and `votes` counts them. The searching itself is `setaccio.search`.
"""

from setaccio.neighbors.classifier import KNeighborsClassifier
from setaccio.neighbors.pairwise import pairwise_distances
from setaccio.neighbors.regressor import KNeighborsRegressor
from setaccio.neighbors.unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "pairwise_distances",
]
