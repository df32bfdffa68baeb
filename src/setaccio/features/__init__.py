"""From what users hold (tables with words, dates and gaps; raw text) to rows of numbers."""

from setaccio.features.table import UNSEEN, TableEncoder
from setaccio.features.table_columns import is_mixed

__all__ = ["UNSEEN", "TableEncoder", "is_mixed"]
