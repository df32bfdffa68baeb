import pytest
from sklearn.utils.estimator_checks import check_estimator

from setaccio import BalancedWinnow, Winnow1, Winnow2

NOT_A_REPEAT = {
    f"check_sample_weight_equivalence_on_{storage}_data": "a weight is not a repeated row"
    for storage in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("learner", [Winnow1, Winnow2, BalancedWinnow])
def test_scikit_learn_accepts_it(learner):
    results = check_estimator(learner(), expected_failed_checks=NOT_A_REPEAT, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
