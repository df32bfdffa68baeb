"""ID3 made lazy: a node grows when the first query reaches it, and lasts until the rows change.

From the bottom up: `ranks` replaces values by ranks; `tally` sorts one column of one node; `gain`
finds that column's best test; `survey` tries a node's columns; `growth` splits nodes as queries
come down, in the room that `arena` makes; `sapling` shares one tree among threads; `forest` keeps
a model's trees; `explanation` reads their paths. `state` and `lines` have the arrays passed around.
"""

from setaccio.tree.classifier import LazyTreeClassifier
from setaccio.tree.explanation import Candidate, PathExplanation, Step

__all__ = ["Candidate", "LazyTreeClassifier", "PathExplanation", "Step"]
