"""Label embeddings from a few examples, asking a person only about the doubtful ones.

Run ``python examples/embeddings.py [FILE.npz]``. The file holds the embeddings as X, and as y the
labels, which stand in for the person. Without a file, embeddings are made up.
"""

import sys

import numpy as np

import setaccio

random = np.random.default_rng(0)
if sys.argv[1:]:
    data = setaccio.read(sys.argv[1])
    X, y = data.X, data.y
else:
    topics = random.integers(0, 4, 1000)
    X = random.normal(size=(4, 384))[topics] + 3 * random.normal(size=(1000, 384))
    y = np.array(["business", "science", "sport", "world"])[topics]

asked = np.concatenate([np.flatnonzero(y == topic)[:3] for topic in np.unique(y)])
model = setaccio.Model("knn", {"metric": "cosine", "weights": "distance"})
model.fit(X[asked], y[asked], ids=asked)

for _ in range(4):
    rest = np.setdiff1d(np.arange(len(y)), asked)
    answers = model.answer(X[rest], unsure_below=0.6)
    right, sure = answers.predictions == y[rest], ~answers.unsure
    print(f"{len(asked)} labels: {right.mean():.1%} right;", end=" ")
    print(f"sure of {sure.mean():.0%}, and of those {right[sure].mean():.1%}")

    doubtful = rest[np.argsort(answers.confidence)[:20]]
    model.partial_fit(X[doubtful], y[doubtful], ids=doubtful)
    asked = np.concatenate([asked, doubtful])

print(model.explain(X[rest[-1:]])[0])
