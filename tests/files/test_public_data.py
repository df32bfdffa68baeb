"""The traps of real files."""

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from setaccio import read
from setaccio.files import DataError

INVALID = ("scipy-test2.", "scipy-test3.", "scipy-test9.", "scipy-test10.", "svmlight_invalid")


def test_every_test_file_of_other_readers(shared_data):
    paths = sorted(shared_data.glob("formats/*/*"))
    assert len(paths) > 20
    for path in paths:
        if path.name.startswith(INVALID):
            with pytest.raises(DataError, match=rf"{path.name}, line \d+, column"):
                read(path)
        else:
            data = read(path)
            assert data.X.shape[0] == len(data.y) > 0 or "nodata" in path.name


@pytest.mark.parametrize(
    ("name", "label", "shape", "classes"),
    [
        ("text/SMSSpamCollection", 1, (5574, 1), 2),
        ("text/r8-test.txt.gz", 1, (2189, 1), 8),
        ("text/ag_news-test.csv.gz", 1, (7600, 2), 4),
        ("tables/wine.arff", None, (178, 13), 3),
        ("tables/monks-1-train.arff", None, (124, 6), 2),
        ("tables/breast-w.arff", None, (699, 9), 2),
        ("tables/shuttle.tst", 10, (14500, 9), 7),
        ("tables/penguins.csv", "sex", (333, 7), 2),
        ("tables/titanic.csv", "Survived", (891, 11), 2),
        ("vectors/Skin_NonSkin.csv.gz", "S", (245056, 3), 2),
        ("multilabel/enron-test.arff", None, (579, 1001), 53),
        ("multilabel/bibtex-test.arff.gz", None, (2515, 1836), 159),
        ("multilabel/emotions-test.arff", None, (202, 72), 6),
        ("multilabel/meka-Music.arff", None, (592, 71), 6),
    ],
)
def test_shapes(shared_data, name, label, shape, classes):
    data = read(shared_data / name, label).labelled()
    assert (data.X.shape, len(data.label_names or set(data.y))) == (shape, classes)


def test_sms_is_as_typed(shared_data):
    path = shared_data / "text/SMSSpamCollection"
    rows = [line.split("\t") for line in path.read_bytes().decode().strip().split("\n")]
    assert read(path).cells.rows() == list(map(tuple, rows))


def test_a_quoted_question_mark_is_a_value(shared_data):
    assert read(shared_data / "tables/anneal.arff").X["family"][-1] == "?"


@pytest.mark.parametrize(
    ("training", "test", "label"),
    [
        ("tables/adult.data.gz", "tables/adult.test.gz", 15),
        ("tables/monks-3-train.arff", "tables/monks-3-test.arff", None),
        ("svmlight/a9a.gz", "svmlight/a9a.t.gz", None),
    ],
)
def test_a_test_file_matches_its_training_file(shared_data, training, test, label):
    first = read(shared_data / training, label)
    second = read(shared_data / test, schema=first.schema, classes=set(first.y))
    assert (second.X.shape[1], set(second.y)) == (first.X.shape[1], set(first.y))


@pytest.mark.parametrize("name", ["svmlight/rcv1-100.svm", "molecules/BBBP.ecfp4.svm"])
def test_svmlight_agrees_with_scikit_learn(shared_data, name):
    data, (X, y) = read(shared_data / name), load_svmlight_file(shared_data / name)
    assert (data.X != X).nnz == 0
    assert np.array_equal(data.y.astype(float), y)
