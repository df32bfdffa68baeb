"""tf-idf by regular expression and Counter, for scripts with spaces and no combining marks."""

import math
import re
from collections import Counter


def terms(document, words, characters):
    found, tokens = [], re.findall(r"[^\W_]+", document.casefold())
    for n in range(words[0], words[1] + 1) if words else ():
        found += [" ".join(tokens[i : i + n]) for i in range(len(tokens) - n + 1)]
    for n in range(characters[0], characters[1] + 1) if characters else ():
        for word in (f"<{token}>" for token in tokens):
            parts = (word[i : i + n] for i in range(len(word) - n + 1))
            named = (f"*{part}*" for part in parts if part not in ("<", ">", word))
            found += [name.replace("*<", "").replace(">*", "") for name in named]
    found += ["#" * min(len(term), 20) for term in found if re.fullmatch("[0-9]{5,}", term)]
    return Counter(found)


def tf_idf(train, test, words, characters, idf_power):
    held = Counter(term for document in train for term in terms(document, words, characters))
    for document in test:
        row = {
            term: (1 + math.log(count))
            * (1 + math.log((1 + len(train)) / (1 + held[term]))) ** idf_power
            for term, count in terms(document, words, characters).items()
            if term in held
        }
        yield {term: value / math.hypot(*row.values()) for term, value in row.items()}
