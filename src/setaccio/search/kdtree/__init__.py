"""Few columns: a k-d tree, read sixteen branches at a time.

`build` halves the points again and again, into leaves of 32. Every fourth level of that binary tree
is kept, as nodes that hold the bounding boxes of 16 children side by side, so that one pass of
vector instructions bounds them all. A leaf holds each coordinate as one byte within its own box.
`descent` visits the nearest box first. Queries are sorted by leaf, so that each finds in cache what
the one before it read.

Proof. A box, or a byte, confines a coordinate of a point to an interval. The query's gap from that
interval, less an allowance for float32 rounding, is at most its gap from the true coordinate. Every
Minkowski distance grows with each gap, so the norm of these gaps is a lower bound, for p < 1 too.
Cosine is half the squared Euclidean distance between rows of length 1. A zero row stays at the
origin, which is nearer to any other than its cosine distance of 1 says.
"""

from setaccio.search.kdtree.engine import KdTree

__all__ = ["KdTree"]
