"""From what users hold (tables with words, dates and gaps; raw text) to rows of numbers."""

from setaccio.features.table import UNSEEN, TableEncoder, has_gaps, is_mixed
from setaccio.features.text import TextVectorizer

__all__ = ["UNSEEN", "TableEncoder", "TextVectorizer", "has_gaps", "is_mixed"]
