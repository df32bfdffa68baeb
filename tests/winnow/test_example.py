import runpy
from pathlib import Path


def test_the_example_shows_winnow_under_its_bound_and_the_perceptron_over_it(tmp_path):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "irrelevant_features.py")
    mistakes = example["count_mistakes"](1000)
    assert mistakes["Winnow1"] <= mistakes["Winnow1's bound"] < mistakes["perceptron"]
    example["plot"]([10, 30], tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
