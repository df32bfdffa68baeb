"""Screen molecules by their likeness to known ones, and list each hit's look-alikes.

Run ``python examples/molecules.py [FILE]``. The file holds fingerprints as svmlight rows, with 1
for an active molecule and its name as a comment. Without a file, fingerprints are made up.
"""

import sys

import numpy as np
from scipy import sparse

import setaccio

random = np.random.default_rng(0)
if sys.argv[1:]:
    data = setaccio.read(sys.argv[1])
    X, active, names = data.X, data.y == "1", data.lines if data.ids is None else data.ids
else:
    family = random.integers(0, 100, 2000)
    bits = (random.random((100, 1024)) < 0.02)[family] | (random.random((2000, 1024)) < 0.015)
    X, active = sparse.csr_array(bits), (family < 5) & (random.random(2000) < 0.8)
    names = np.array([f"M{number:04}" for number in range(2000)])

order = random.permutation(len(active))
new, known = order[: len(order) // 10], order[len(order) // 10 :]
model = setaccio.Model().fit(X[known], active[known], ids=names[known])
print(*model.choices_)

# Jaccard's similarity is Tanimoto's. Nothing like a molecule may be known: then it is no hit.
answers = model.answer(X[new], unsure_beyond=0.7)
chances = np.where(answers.unsure, 0, answers.probabilities[:, 1])
hits = new[np.argsort(-chances)[:10]]
print(f"Active: {active[hits].mean():.0%} of the 10 best, and {active[new].mean():.0%} of all")

found = model.neighbors(X[hits[:3]], 3)
for hit, ids, labels, likeness in zip(
    hits, found.ids, found.labels, found.similarities, strict=False
):
    print(f"{names[hit]} looks like")
    for name, is_active, similarity in zip(ids, labels, likeness, strict=True):
        print(f"  {name}: similarity {similarity:.2f}, {'active' if is_active else 'inactive'}")
