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
    return Counter(found)


def tf_idf(train, test, words, characters, use_idf):
    held = Counter(term for document in train for term in terms(document, words, characters))
    for document in test:
        row = {
            term: (1 + math.log(count))
            * (1 + use_idf * math.log((1 + len(train)) / (1 + held[term])))
            for term, count in terms(document, words, characters).items()
            if term in held
        }
        yield {term: value / math.hypot(*row.values()) for term, value in row.items()}
