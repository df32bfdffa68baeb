"""Dense data for the search benchmarks, as (rows, queries)."""

import gzip
import os
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, DERIVED

Split = tuple[np.ndarray, np.ndarray]

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
"""Where Debian's dataset-fashion-mnist puts it (Xiao, Rasul and Vollgraf, 2017)."""


def _idx(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


def fashion(dtype: type = np.float32) -> Split:
    train, test = (_idx(f"{part}-images-idx3-ubyte.gz", 16) for part in ("train", "t10k"))
    return train.reshape(-1, 784).astype(dtype), test.reshape(-1, 784).astype(dtype)


def fashion_labels() -> Split:
    return _idx("train-labels-idx1-ubyte.gz", 8), _idx("t10k-labels-idx1-ubyte.gz", 8)


def _encode(texts: list[str]) -> np.ndarray:
    """Mean-pooled all-MiniLM-L6-v2 embeddings of each text's first 24 tokens."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Padding, Tokenizer, Truncation

    model = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()
    lengths = {"padding": Padding(), "truncation": Truncation(24)}
    session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model_quantized.onnx"))
    parts = []
    for start in range(0, len(texts), 64):
        openings = [text[:200] for text in texts[start : start + 64]]
        batch = tokenizer.encode_batch(openings, **lengths)
        ids, mask = np.array([t.ids for t in batch]), np.array([t.attention_mask for t in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        parts.append((session.run(None, inputs)[0] * mask[..., None]).sum(1) / mask.sum(1)[:, None])
    return np.concatenate(parts).astype(np.float32)


def embeddings() -> Split:
    """Sentence embeddings of AG News titles and leads, Reuters R8 and SMS; 5,000 are queries."""
    import csv

    def lines(name: str) -> list[str]:
        content = (DATA / "text" / name).read_bytes()
        return (gzip.decompress(content) if name.endswith(".gz") else content).decode().splitlines()

    news = list(csv.reader(lines("ag_news-test.csv.gz")))
    sources = {"titles": [row[1] for row in news], "leads": [row[2] for row in news]}
    for name in ("r8-train.txt.gz", "r8-test.txt.gz", "SMSSpamCollection"):
        sources[name] = [line.partition("\t")[2] for line in lines(name)]
    DERIVED.mkdir(parents=True, exist_ok=True)
    parts = []
    for name, texts in sources.items():
        if not (path := DERIVED / f"minilm-{name}.npy").exists():
            np.save(path, _encode(texts))
        parts.append(np.load(path))
    vectors = np.random.default_rng(0).permutation(np.concatenate(parts))
    return vectors[5000:], vectors[:5000]


def synthetic(kind: str, count: int = 100_000, width: int = 128, queries: int = 10_000) -> Split:
    """Gaussian rows, or one of the `AWKWARD` kinds."""
    random, total = np.random.default_rng(0), count + queries
    both = random.standard_normal((total, width), np.float32)
    if kind == "outliers":
        both[random.integers(total, size=total // 1000)] *= 100
    elif kind == "heavy tails":
        both = random.standard_t(2.5, (total, width)).astype(np.float32)
    elif kind == "sorted":
        both[:, 0] *= 10
        both[:count] = both[np.argsort(both[:count, 0])]
    elif kind == "duplicated":
        both[:count] = both[random.integers(count // 20, size=count)]
    elif kind == "tight clusters":
        both = both[random.integers(50, size=total)] + both / 100
    elif kind == "long queries":
        both[count:] *= 30
    elif kind != "gaussian":
        raise ValueError(kind)
    return both[:count], both[count:]


AWKWARD = ("outliers", "heavy tails", "sorted", "duplicated", "tight clusters", "long queries")
