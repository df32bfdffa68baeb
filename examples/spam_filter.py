"""A spam filter with a limit on false alarms, which takes corrections.

Run ``python examples/spam_filter.py [FILE]``. The file's first column says spam or ham, and the
next holds the message, as in the SMS Spam Collection. Without a file, messages are made up.
"""

import sys

import numpy as np

import setaccio

random = np.random.default_rng(0)
if sys.argv[1:]:
    data = setaccio.read(sys.argv[1], label=1)
    texts, labels = data.X.to_series().to_numpy(), data.y
else:
    words = {
        "spam": "win free cash prize claim now call",
        "ham": "lunch see you home later now call",
    }
    labels = random.choice(["spam", "ham"], 3000, p=[0.2, 0.8])
    rare = [f"w{number}" for number in range(2000)]
    texts = np.array(
        [" ".join([*random.choice(words[y].split(), 2), *random.choice(rare, 4)]) for y in labels]
    )

train, inbox, held_out, test = np.array_split(random.permutation(len(labels)), 4)


def report(when: str) -> None:
    flagged, is_spam = model.predict(texts[test]) == "spam", labels[test] == "spam"
    print(f"{when}: catches {flagged[is_spam].mean():.1%} of the spam,", end=" ")
    print(f"and flags {flagged[~is_spam].mean():.2%} of the rest")


model = setaccio.Model(positive="spam", max_false_positives=0.01).fit(texts[train], labels[train])
report("Trained")

# The user marks ten messages that were filed wrongly. The check keeps the limit.
wrong = inbox[model.predict(texts[inbox]) != labels[inbox]][:10]
model.correct(texts[wrong], labels[wrong], check=(texts[held_out], labels[held_out]))
print(f"Still wrong: {np.sum(model.predict(texts[wrong]) != labels[wrong])} of {len(wrong)}")
report("Corrected")

print(model.explain(["Claim your free prize now"])[0])
