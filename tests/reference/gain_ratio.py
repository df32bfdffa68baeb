"""One query's path by gain ratio, with hierarchical shrinkage. None is a gap."""

import math
from itertools import pairwise

from tests.reference.tree import entropy


def scored(parts, gaps, choices):
    """The gain and score of a test that sends the labels `parts` down its branches."""
    known = [label for part in parts for label in part]
    gain = len(known) * entropy(known) - sum(len(part) * entropy(part) for part in parts)
    branches = [branch for branch, part in enumerate([*parts, gaps]) for _ in part]
    return gain, (gain - math.log2(choices)) / (len(branches) * entropy(branches))


def best_test(values, labels, columns):
    """A column's score and test, which maps a value to its branch; None if it has none."""
    known = [pair for pair in zip(values, labels, strict=True) if pair[0] is not None]
    gaps = [label for value, label in zip(values, labels, strict=True) if value is None]
    distinct, best = sorted({value for value, _ in known}), None
    tests = [lambda x, v=v: x == v for v in distinct if isinstance(v, str) and len(distinct) > 1]
    choices = len(tests) - (len(tests) == 2)
    if not tests:
        tests = [lambda x, t=(a + b) / 2: x <= t for a, b in pairwise(distinct)]
        choices = len(tests)
    for test in tests:
        parts = [[label for value, label in known if test(value) == side] for side in (True, False)]
        gain, score = scored(parts, gaps, choices * columns)
        if best is None or gain > best[0] + 1e-7:
            best = gain, score, test
    if known and gaps:
        gain, score = scored([[label for _, label in known], gaps], [], (choices + 1) * columns)
        if gain > 1e-7 and (best is None or score > best[1] + 1e-9):
            best = gain, score, lambda x: True
    return best and best[1:]


def probabilities(rows, labels, query):
    classes = sorted(set(labels))
    sizes = [labels.count(label) for label in classes]
    own = shares = [size / len(labels) for size in sizes]
    trust, columns = 1, max(1, sum(len(set(values)) > 1 for values in zip(*rows, strict=True)) / 16)
    while len(set(labels)) > 1:
        best = None
        for column, value in enumerate(query):
            found = value is not None and best_test([row[column] for row in rows], labels, columns)
            if found and (best is None or found[0] > best[0] + 1e-9):
                best = *found, column
        if best is None:
            break
        score, test, column = best
        trust = min(trust, len(rows) / (len(rows) + 100 * (1 - max(score, 0)) ** 2))
        kept = [
            (row, label)
            for row, label in zip(rows, labels, strict=True)
            if row[column] is not None and test(row[column]) == test(query[column])
        ]
        rows, labels = zip(*kept, strict=True)
        above, own = own, [labels.count(label) / len(labels) for label in classes]
        held = max(labels.count(label) / size for label, size in zip(classes, sizes, strict=True))
        shares = [
            held * new + (1 - held) * (share + trust * (new - old))
            for share, old, new in zip(shares, above, own, strict=True)
        ]
        trust += held * (1 - trust)
    return shares
