"""An eager ID3, as the textbook has it."""

import math
from collections import Counter
from itertools import pairwise

PRESENT = "present"


def entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def majority(labels):
    counts = Counter(labels)
    return min(counts, key=lambda label: (-counts[label], label))


def branch(value, threshold):
    if threshold == PRESENT:
        return True
    return value if threshold is None else value <= threshold


def tests(rows, labels, column):
    """Each (gain, threshold) of a column; the threshold is None for words. None is a gap."""
    known = [
        (row[column], label)
        for row, label in zip(rows, labels, strict=True)
        if row[column] is not None
    ]
    values = sorted({value for value, _ in known})
    if len(values) > 1:
        yield from value_tests(known, values, len(rows))
    lacking = [label for row, label in zip(rows, labels, strict=True) if row[column] is None]
    parts = lacking, [label for _, label in known]
    gain = entropy(labels) - sum(len(part) * entropy(part) for part in parts) / len(rows)
    if gain > 1e-9:
        yield gain, PRESENT


def value_tests(known, values, n_rows):
    words = isinstance(values[0], str)
    for threshold in [None] if words else [(a + b) / 2 for a, b in pairwise(values)]:
        parts = {}
        for value, label in known:
            parts.setdefault(branch(value, threshold), []).append(label)
        left = sum(len(part) * entropy(part) for part in parts.values())
        yield (len(known) * entropy([label for _, label in known]) - left) / n_rows, threshold


def build(rows, labels, columns):
    """A leaf is (label,); a node is (label, column, threshold, children)."""
    best = None
    if len(set(labels)) > 1:
        for column in columns:
            for gain, threshold in tests(rows, labels, column):
                if best is None or gain > best[0] + 1e-9:
                    best = gain, column, threshold
    if best is None:
        return (majority(labels),)
    _, column, threshold = best
    parts = {}
    for row, label in zip(rows, labels, strict=True):
        if row[column] is not None:
            parts.setdefault(branch(row[column], threshold), []).append((row, label))
    children = {key: build(*zip(*part, strict=True), columns) for key, part in parts.items()}
    return majority(labels), column, threshold, children


def predict(rows, labels, queries):
    """Build a whole tree for each set of columns that some query has, and walk it."""
    trees, answers = {}, []
    for query in queries:
        columns = tuple(column for column, value in enumerate(query) if value is not None)
        if columns not in trees:
            trees[columns] = build(rows, labels, columns)
        node = trees[columns]
        while len(node) > 1:
            label, column, threshold, children = node
            node = children.get(branch(query[column], threshold), (label,))
        answers.append(node[0])
    return answers
