"""The corrected estimate and the calibrated test on censored outcomes, in made-up cohorts whose true scores are known.

    python benchmarks/survival_coverage.py [COHORTS A SETTING]

The truth is the score of the chosen learner, refitted on the cohort, on 3,000 new rows. The learners are one-step Cox
fits, which are quick. The last two see one half of the features each, and the halves are alike, so they are twins.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from widebench.analysis.calibrated import calibrated
from widebench.analysis.cohort.correction import estimate
from widebench.models.forms import Curves
from widebench.tasks import TASKS
from widebench.tasks.follow_up import brier_losses, follow_up_limit
from widebench.tasks.hazards import martingale_residuals, outcomes
from widebench.tasks.task import HeldOut

FEATURES, FACTORS, NEW_ROWS, FOLDS, REPEATS = 200, 10, 3000, 5, 3
SURVIVAL = TASKS["survival"]


def population(rng, rows, signal, censored):
    """Return features that share factors, and Weibull times that depend on two of these."""
    factors = rng.normal(size=(rows, FACTORS))
    X = 0.5 * np.tile(factors, FEATURES // FACTORS) + 0.87 * rng.normal(size=(rows, FEATURES))
    event_time = (rng.exponential(size=rows) / np.exp(signal * factors[:, :2].sum(1))) ** (1 / 1.5)
    follow_up = rng.uniform(size=rows)
    follow_up *= np.quantile(event_time / follow_up, 1 - censored)
    return X, outcomes(event_time <= follow_up, np.minimum(event_time, follow_up))


def learners(X, y):
    """Return a row of weights for each learner."""
    residuals, centred = martingale_residuals(y), X - X.mean(0)
    ranked, half = np.argsort(-np.abs(residuals @ centred)), FEATURES // 2
    every = np.arange(FEATURES)
    choices = [(every, 2000), (every, 200), (ranked[:3], 20), (ranked[:10], 50), (ranked[:40], 200)]
    choices += [(every[:half], 400), (every[half:], 400)]
    weights = np.zeros((len(choices), FEATURES))
    for own, (columns, penalty) in zip(weights, choices, strict=True):
        part = centred[:, columns]
        information = y["event"].mean() * part.T @ part + penalty * np.eye(len(columns))
        own[columns] = np.linalg.solve(information, residuals @ part)
    return weights


def predictions(weights, X, y, X_new):
    return [Curves.of(y, X @ own).predictions(X_new @ own) for own in weights]


def true_score(metric, new, limit):
    """Return the score on new rows. The Brier score is taken over the cohort's own span of time."""
    if metric.name != "integrated_brier":
        return metric.score(new)[0]
    shares = np.array([0.5, *[1] * 49, 0.5]) / 50
    return brier_losses(new, np.linspace(0, limit, 51), shares).mean()


def trial(seed, rows, signal, censored):
    """Yield a row for each metric on one cohort."""
    X, y = population(np.random.default_rng([seed, rows]), rows + NEW_ROWS, signal, censored)
    X, X_new, y, y_new = X[:rows], X[rows:], y[:rows], y[rows:]
    repeats = [
        [
            HeldOut(
                y[test], 0, predictions(learners(X[train], y[train]), X[train], y[train], X[test]), test, None, y[train]
            )
            for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=repeat).split(X, y["event"])
        ]
        for repeat in range(REPEATS)
    ]
    folds, refitted = [fold for own in repeats for fold in own], learners(X, y)
    for metric in SURVIVAL.metrics:
        found = estimate(repeats, metric)
        new = HeldOut(y_new, 0, predictions(refitted[[found.chosen]], X, y, X_new), np.arange(NEW_ROWS))
        true = true_score(metric, new, follow_up_limit(folds[0]))
        scores = np.array([metric.score(fold) for fold in folds])
        scored = np.isfinite(scores).all(1)
        errors = (1 - scores if metric.higher_is_better else scores)[scored].T
        test = calibrated(errors, [fold for fold, kept in zip(folds, scored, strict=True) if kept], metric.name)
        yield {
            **{"metric": metric.name, "censored": censored, "signal": signal, "rows": rows, "true": true},
            **{"one learner": scores[scored, 0].mean(), "apparent": found.apparent, "corrected": found.corrected},
            **{"covers": found.low <= true <= found.high, "width": found.high - found.low},
            "called better": found.better_than_chance,
            "false crown": test.beats(-1, -2, 0.05) or test.beats(-2, -1, 0.05),
        }


def main(cohorts=100):
    settings = product(range(int(cohorts)), (80, 240), (0, 0.7), (0.3, 0.7))
    with threadpool_limits(1):
        table = pd.DataFrame([row for setting in settings for row in trial(*setting)])
    print(table.groupby(["metric", "censored", "signal", "rows"]).mean().round(3).to_string(), end="\n\n")
    print(table.groupby(["metric", "censored"])[["covers", "false crown"]].mean().round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
