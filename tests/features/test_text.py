import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import setaccio
from setaccio import BalancedWinnow, TextVectorizer
from setaccio.features.text import vectorizer as text
from tests.reference import text as reference

ALPHABET = [
    "1234",
    "05678",
    *"abcZ01  ,_$\n\0éÉßΣςяЯİ½ﬁ中文ででก่한😀€’\u0301\u00ad\U000e0041",
    "long" * 5,
]


def documents(seed, count=60, alphabet=ALPHABET):
    rng = np.random.default_rng(seed)
    picks = (rng.integers(len(alphabet), size=rng.integers(40)) for _ in range(count))
    return ["".join(alphabet[i] for i in pick).replace(" \u0301", " ") for pick in picks]


def terms(*texts, **options):
    return TextVectorizer(**options).fit(texts).get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("words", "characters"), [((1, 1), None), ((1, 3), None), ((2, 2), (1, 4)), (None, (3, 3))]
)
@pytest.mark.parametrize("alphabet", [ALPHABET[:16], [*ALPHABET[:16], *"ßΣςЯя’ﬁ", "long" * 5]])
@pytest.mark.parametrize("idf_power", [0, 1.5])
def test_rows_follow_the_reference(words, characters, alphabet, idf_power):
    train, test = documents(0, alphabet=alphabet), documents(1, alphabet=alphabet)
    vectorizer = TextVectorizer(ngram_range=words, char_ngram_range=characters, idf_power=idf_power)
    X = vectorizer.fit(train).transform(test)
    names = vectorizer.get_feature_names_out()
    assert X.has_canonical_format
    for row, expected in zip(
        X, reference.tf_idf(train, test, words, characters, idf_power), strict=True
    ):
        assert dict(zip(names[row.indices], row.data, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("It’s £5, e-mail_me!", "it s £ 5 e mail me"),
        ("Straße STRASSE ΟΔΟΣ οδος İstanbul istanbul ＡＢ ab", "strasse οδοσ istanbul ab"),
        ("caf\u00e9 CAFE\u0301 cafe vi\u00adagra", "café cafe viagra"),
        ("नमस्ते दुनिया مَرْحَبًا 한국어 말", "नमस्ते दुनिया مَرْحَبًا 한국어 말"),
        ("abc東京で、x", "abc 東 東京 京 京で で x"),
        ("สวัสดี", "ส สวั วั วัส สดี ดี"),
        ("ok👍👍\ufe0f\ud800no", "ok 👍 no"),
    ],
)
def test_words_in_any_script(document, expected):
    assert terms(document) == expected.split()
    assert terms(unicodedata.normalize("NFD", document.replace("İ", "I"))) == expected.split()


def test_accents_can_be_stripped_and_are_never_cut_off():
    assert terms("Café cafe ガ", strip_accents=True) == ["cafe", "ガ"]
    assert terms("éa", ngram_range=None, char_ngram_range=(2, 2)) == ["é*", "*éa*", "*a"]


def test_the_output_is_fixed_for_good():
    X = TextVectorizer(idf_power=1).fit_transform(["b a b", "a c"])
    assert X.indices.tolist() == [0, 1, 1, 2]
    np.testing.assert_allclose(X.data, [0.9219070, 0.3874114, 0.5797387, 0.8148025], rtol=1e-6)
    X = TextVectorizer().fit_transform(["b a b", "a c"])
    np.testing.assert_allclose(X.data, [0.9425383, 0.3340982, 0.5145991, 0.8574309], rtol=1e-6)


def test_a_long_number_also_gives_its_shape():
    assert terms("87121 1234 a12345 12345a", "9" * 30) == [
        *["#####", "87121", "1234", "a12345", "12345a"],
        *["#" * 20, "9" * 30],
    ]
    assert terms("87121", number_shapes=False) == ["87121"]


@pytest.mark.parametrize("ending", ["", " é", " 中"])
def test_shapes_are_found_at_every_offset(ending):
    texts = [f"{'x' * length} 12345 678901x 2345678{ending}" for length in range(1, 140)]
    vectorizer = TextVectorizer().fit(texts)
    for row in vectorizer.transform(texts):
        names = vectorizer.get_feature_names_out()[row.indices]
        assert sorted(name for name in names if "#" in name) == ["#####", "#######"]
        assert len(names) == 6 + bool(ending)


def test_in_turn_and_one_by_one_agree():
    texts, single = documents(3), TextVectorizer().partial_fit(["a"])
    turns = TextVectorizer().partial_fit(["a"]).transform_in_turn(texts)
    for document, rows in zip(texts, turns, strict=True):
        before = single.transform_one(document)
        single.learn_one(document)
        names = single.get_feature_names_out()
        named = [{names[column]: value for column, value in row.items() if value} for row in rows]
        assert named == [before, single.transform_one(document)]


@pytest.mark.parametrize("options", [{}, {"ngram_range": (1, 2), "char_ngram_range": (2, 3)}])
@pytest.mark.parametrize("container", [list, iter, np.array, pd.Series, pl.Series])
def test_batches_threads_containers_and_saving_change_nothing(
    options, container, monkeypatch, tmp_path
):
    texts = [document.rstrip("\0") for document in documents(2)] + ["plain, $5 ASCII"]
    whole = TextVectorizer(**options)
    X = whole.fit_transform(texts)
    monkeypatch.setattr(text, "_BATCH_BYTES", 50)
    pieces = TextVectorizer(n_jobs=2, **options)
    for start in range(0, len(texts), 25):
        setaccio.save(pieces.partial_fit(container(texts[start : start + 25])), tmp_path / "model")
        pieces = setaccio.load(tmp_path / "model")
    assert pieces.get_feature_names_out().tolist() == whole.get_feature_names_out().tolist()
    assert (pieces.transform(container(texts)) != X).nnz == 0


def test_the_worst_growth_fits():
    assert (
        len(terms("\ufdfa" * 500, "中" * 500, ngram_range=(1, 10), char_ngram_range=(1, 10))) > 40
    )


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
def test_a_missing_document_is_empty(container):
    X = TextVectorizer().fit_transform(container(["a", None, "", "b"]))
    assert X.getnnz(axis=1).tolist() == [1, 0, 0, 1]


def test_max_features():
    assert terms("a b c", "c d", "d c", max_features=2) == ["c", "d"]
    vectorizer = TextVectorizer(max_features=2).partial_fit(["a b c"])
    assert vectorizer.partial_fit_transform(["d b"]).toarray().tolist() == [[0, 1]]


def test_bad_input_is_named_and_changes_nothing():
    vectorizer = TextVectorizer().fit(["a b"])
    saved = pickle.dumps(vectorizer)
    for X, message in (
        ("abc", "list"),
        (["new", 3], "Document 1"),
        (pd.DataFrame([["a"]]), "one column"),
    ):
        with pytest.raises(ValueError, match=message):
            vectorizer.partial_fit(X)
    with pytest.raises(ValueError, match="no words"):
        vectorizer.fit(["?!"])
    assert pickle.dumps(vectorizer) == saved
    with pytest.raises(ValueError, match="ngram_range"):
        terms("a", ngram_range=(2, 1))


def test_explain_names_the_words():
    pipeline = make_pipeline(TextVectorizer(), BalancedWinnow())
    vectorizer, model = pipeline.fit(["win a prize", "a lunch"], ["spam", "ham"])
    (why,) = model.explain(vectorizer.transform(["a PRIZE"]), vectorizer.get_feature_names_out())
    assert (why.prediction, why.terms[0].feature) == ("spam", "prize")
