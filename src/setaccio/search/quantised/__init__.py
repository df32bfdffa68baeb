"""Dense search that filters in 8 bits and decides in float64.

Rows become float32 points (`embedding`, then `projection` where it pays), are grouped by k-means
(`cells`) and cut into blocks (`blocks`). In a block each point is stored as one byte a coordinate
(`scaled`, `grid`). For any norm, with q̂ and x̂ the decoded points,

    d(q, x) ≥ d(q̂, x̂) − ‖q − q̂‖ − ‖x − x̂‖,

so integer arithmetic on the bytes proves most rows beyond a query's limit (`keys`, `scan`). The
others are measured exactly. The VA-file (Weber, Schek and Blott, 1998) filters and refines alike.
"""

from setaccio.search.quantised.engines import Flat, Projected, Quantised

__all__ = ["Flat", "Projected", "Quantised"]
