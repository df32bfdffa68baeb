"""Whether the limit on false alarms and the corrections hold on real data."""

from typing import Any

import numpy as np
from scipy.stats import binom

import setaccio
from benchmarks.harness import DATA, workload
from setaccio.workflow import Model


def _sms() -> Any:
    return setaccio.read(DATA / "text" / "SMSSpamCollection", label=1)


def _splits(title: str, data: Any, n_train: int, count: int, model: Model) -> None:
    """How often rows that took no part in training break the model's limit."""
    rates, recalls, naive = [], [], []
    limit, positive = model.max_false_positives or 0.0, model.positive
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(data))
        train, test = data.take(order[:n_train]), data.take(order[n_train:])
        flagged = model.fit(train.X, train.y).predict(test.X) == positive
        rates.append(flagged[test.y != positive].mean())
        recalls.append(flagged[test.y == positive].mean())
        column = model.classes_.tolist().index(positive)
        own = model.predict_proba(train.X)[train.y != positive, column]
        scores = model.predict_proba(test.X)[test.y != positive, column]
        naive.append(np.mean(scores > np.quantile(own, 1 - limit)))
    chance = binom.sf(int(limit * len(scores)), len(scores), np.mean(rates))
    print(
        f"{title}, limit {limit:.1%}: broken in {np.sum(np.greater(rates, limit))} of {count} "
        f"splits, mean rate {np.mean(rates):.2%}, recall {np.mean(recalls):.1%} "
        f"(a true rate of that mean would break it in {chance * count:.1f} by chance; "
        f"a cut-off from training scores: {np.sum(np.greater(naive, limit))} of {count})",
        flush=True,
    )


@workload
def false_alarms() -> None:
    _splits("SMS, winnow", _sms(), 4000, 40, Model(positive="spam", max_false_positives=0.002))
    hiv = setaccio.read(DATA / "molecules" / "HIV.ecfp4.svm.gz")
    for learner in ("auto", "winnow"):
        model = Model(learner, positive="1", max_false_positives=0.01)
        _splits(f"HIV, {learner}", hiv, 5000, 40, model)


@workload
def corrections() -> None:
    """Feed a filter only the spam that it missed, one message at a time."""
    sms, rows = _sms(), []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(len(sms))
        train, check, live, test = map(sms.take, np.split(order, [1000, 2800, 4000]))
        for way in ("partial_fit", "correct", "correct and check"):
            model = Model(positive="spam", max_false_positives=0.005).fit(train.X, train.y)
            missed = live.take((live.y == "spam") & (model.predict(live.X) != "spam"))
            for row in range(len(missed)):
                one = missed.take([row])
                getattr(model, way.split()[0])(one.X, one.y)
            if way.endswith("check") and len(missed):
                try:
                    model.correct(missed.X, missed.y, check=(check.X, check.y))
                except ValueError:
                    way = "refused by check"
            wrong = np.sum(model.predict(missed.X) != "spam") if len(missed) else 0
            flagged = model.predict(test.X) == "spam"
            rates = flagged[test.y != "spam"].mean(), flagged[test.y == "spam"].mean()
            rows.append((way, len(missed), wrong, *rates))
    for way in dict.fromkeys(row[0] for row in rows):
        figures = np.array([row[1:] for row in rows if row[0] == way])
        (missed, wrong), (rate, recall) = figures[:, :2].sum(axis=0), figures[:, 2:].mean(axis=0)
        print(
            f"{way} ({len(figures)} splits): {wrong:.0f} of {missed:.0f} still wrong; "
            f"false positives {rate:.2%} (limit 0.5%), recall {recall:.1%}"
        )
