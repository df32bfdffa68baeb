"""Raw strings to sparse rows of tf-idf.

`vectorizer` takes documents through four steps, a batch at a time: `folding` brings any script to
one form, `terms` finds the words and n-grams, `vocabulary` numbers them, and `counts` weighs them.
"""

from setaccio.features.text.vectorizer import TextVectorizer

__all__ = ["TextVectorizer"]
