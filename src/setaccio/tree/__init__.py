"""ID3 made lazy: no tree is stored, and a query grows only its own path.

`columns` ranks the values; `tally` sorts one column of one node; `gain` finds its best test;
`growth` splits rows and queries by it; `forest` shares the nodes among threads.
"""

from setaccio.tree.classifier import LazyTreeClassifier
from setaccio.tree.explanation import Candidate, PathExplanation, Step

__all__ = ["Candidate", "LazyTreeClassifier", "PathExplanation", "Step"]
