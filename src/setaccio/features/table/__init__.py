"""Tables with numbers, words, booleans, dates and gaps, as one matrix of float64.

`columns` reads one column of any library's table; `checks` holds it against what training saw;
`encoder` puts the columns together and numbers their categories.
"""

from setaccio.features.table.columns import has_gaps, is_dicts, is_frame, is_mixed, word
from setaccio.features.table.encoder import UNSEEN, TableEncoder

__all__ = ["UNSEEN", "TableEncoder", "has_gaps", "is_dicts", "is_frame", "is_mixed", "word"]
