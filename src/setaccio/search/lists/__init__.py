"""Rows that are mostly zeros: inverted lists, with the most frequent columns held dense.

Most distances are a sum over columns of some f(q, x) with f(0, 0) = 0. Such a sum is the query's
size, Σ f(q, 0), plus the row's, Σ f(0, x), less a *gain* of f(q, 0) + f(0, x) - f(q, x) in each
column that both fill. So a query need read only its own columns' lists, adding gains to one float32
for each row. `terms` puts each metric in this form, `postings` builds the lists, and `scan` reads
them. If those lists are short, so is the search: the rows that they miss are in order of size, and
the first that is too far ends it.

Proof. Values are scaled and clamped, which widens no gap, and rounded to float32. The gains of a
pair add up in magnitude to at most the two sizes plus the sum itself. So with m terms in the query,
all rounding amounts to less than a share ε of those, where ε is (m + 16) 2⁻²² plus what the metric
states for its own powers. The sizes are lowered by ε before the gains are taken off, and the result
once more, which leaves a lower bound. With no column shared, the cosine or Jaccard distance is
exactly 1, or 0 between two empty rows, and such rows are offered without being measured.
"""

from setaccio.search.lists.engine import Lists

__all__ = ["Lists"]
