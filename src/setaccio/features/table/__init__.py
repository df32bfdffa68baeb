"""Tables with numbers, words, booleans, dates and gaps, as one matrix of float64.

`columns` reads one column, and `frames` and `dicts` find the columns of those inputs. `checks`
holds each against what training saw, and `encoder` puts them together and numbers their categories.
`contents` tells whether an input needs any of this.
"""

from setaccio.features.table.columns import word
from setaccio.features.table.contents import has_gaps, is_mixed
from setaccio.features.table.dicts import is_dicts
from setaccio.features.table.encoder import UNSEEN, TableEncoder
from setaccio.features.table.frames import has_only_numbers, is_frame

__all__ = [
    "UNSEEN",
    "TableEncoder",
    "has_gaps",
    "has_only_numbers",
    "is_dicts",
    "is_frame",
    "is_mixed",
    "word",
]
