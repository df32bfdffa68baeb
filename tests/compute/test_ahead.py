import pytest

from setaccio.compute.ahead import ahead


def test_results_come_in_order_and_few_tasks_are_taken_early():
    tasks = iter(range(50))
    results = ahead(lambda n: n * n, tasks)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16]
    assert next(tasks) <= 7


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ahead(lambda n: 1 / n, [2, 1, 0, 3]))
