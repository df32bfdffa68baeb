"""Gower's distance, HEOM and HVDM: search of tables with categories and gaps.

Each column gives a difference, which its weight multiplies:

========  ==============  ==========================  ============  =======================
name      numbers         categories                  either a gap  combined as
========  ==============  ==========================  ============  =======================
gower     |x - y| / range 0 if equal, else 1          skipped       weighted mean
heom      |x - y| / range 0 if equal, else 1          1             root of sum of squares
hvdm      |x - y| / 4σ    ‖P(class|x) - P(class|y)‖₂  1             root of sum of squares
========  ==============  ==========================  ============  =======================

`layout` learns the columns' spreads and categories, `scan` measures, and `index` searches.

J. C. Gower, "A general coefficient of similarity and some of its properties", Biometrics 27, 1971.
D. R. Wilson and T. R. Martinez, "Improved heterogeneous distance functions", JAIR 6, 1997.
"""

from setaccio.search.mixed.index import MIXED, SCALES, MixedIndex

__all__ = ["MIXED", "SCALES", "MixedIndex"]
