"""Small data sets with a known structure."""

import numpy as np
import polars as pl

_COMMON = [f"word{number}" for number in range(300)]
_OWN = {label: [f"{label}{number}" for number in range(40)] for label in ("ham", "spam")}


def mail(count, seed=0, spam_share=0.25, clarity=0.85):
    """Messages of common words, and of three that mostly belong to their class."""
    random = np.random.default_rng(seed)
    labels = np.where(random.random(count) < spam_share, "spam", "ham")
    texts = []
    for label in labels:
        other = "ham" if label == "spam" else "spam"
        own = [random.choice(_OWN[label if random.random() < clarity else other]) for _ in "abc"]
        texts.append(" ".join([*random.choice(_COMMON, 6), *own]))
    return texts, labels


def customers(count, seed=0):
    """A table with an id, a category and gaps. Its label is an XOR, which no line can fit."""
    random = np.random.default_rng(seed)
    plan, usage = random.choice(["basic", "gold"], count), random.uniform(0, 100, count).round(1)
    age = [
        None if random.random() < 0.1 else int(years) for years in random.integers(18, 80, count)
    ]
    frame = pl.DataFrame(
        {
            "CustomerId": 1000 * seed + random.permutation(count),
            "plan": plan,
            "usage": usage,
            "age": age,
        }
    )
    return frame, np.where((plan == "gold") ^ (usage > 50), "leaves", "stays")


def blobs(count, seed=0, columns=4):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 3, count)
    return random.normal(size=(count, columns)) + 6 * np.eye(columns)[labels], labels
