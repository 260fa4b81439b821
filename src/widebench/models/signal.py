"""Whether a random forest predicts the target better than it predicts shuffled targets."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.association import Shuffler
from widebench.data.dataset import Dataset
from widebench.data.detection import filled
from widebench.data.findings import Finding
from widebench.models.estimators.holdout import even_draw, held_out_by, inner_folds
from widebench.tasks import TASKS
from widebench.tasks.concordance import concordance, has_comparable_pair
from widebench.tasks.hazards import martingale_residuals

FOLDS = 5
PERMUTATIONS = 100
ALPHA = 0.05
LOWEST_SCORE = {"classification": 0.10, "regression": 0.05, "survival": 0.55}
HIGHEST_SCORE = 0.98
_METRIC_NAMES = {"classification": "adjusted balanced accuracy", "regression": "R²", "survival": "concordance"}
_TREES, _ROWS_FOR_ALL_TREES, _BINS = (60, 300), 4_000, 63  # each tree of a long table is slower, and surer
# The test grows 101 forests, so each is small, and holds rows out tree by tree: a third of the groups in turn.
_PARTS_FOR_THE_TEST = 3
_VOTES_FOR_THE_TEST = 25  # trees that predict each row
_BINS_FOR_THE_TEST, _DEPTH_FOR_THE_TEST = 16, 6
_MOST_ROWS_FOR_THE_TEST = 1_000


@dataclass(frozen=True)
class Signal:
    """A random forest's score, and the result of its permutation test."""

    metric: str
    score: float
    p_value: float
    permutations: int  # fewer than PERMUTATIONS if the test could no longer pass


def measure_signal(dataset: Dataset, jobs: int, on_progress: Callable[[int], None]) -> Signal:
    """Return a forest's cross-validated score, and how often shuffled targets do as well."""
    on_progress(0)
    X, truth, groups = filled(dataset.X), dataset.truth, dataset.group_codes
    classify, score = dataset.has_classes, _cross_validate(dataset, X, jobs)
    if dataset.is_censored:
        truth = martingale_residuals(truth)  # to shuffle these is to shuffle the outcomes

    rng = np.random.default_rng(0)
    if len(X) > _MOST_ROWS_FOR_THE_TEST:
        rows = even_draw(np.arange(len(X)), truth if classify else None, _MOST_ROWS_FOR_THE_TEST, rng)
        X, truth, groups = X[rows], truth[rows], None if groups is None else groups[rows]
    p_value, done = permutation_test(X, truth, groups, classify, rng, jobs, on_progress)
    return Signal(_METRIC_NAMES[dataset.task], score, p_value, done)


def permutation_test(
    X: NDArray,
    truth: NDArray,
    groups: NDArray | None,
    classify: bool,
    rng: np.random.Generator,
    jobs: int,
    on_progress: Callable[[int], None],
) -> tuple[float, int]:
    """Return the p-value of a small forest's held-out score among those of shuffled targets, and the shuffles done."""
    forest, shuffle = _SmallForest(X, groups, classify, rng), Shuffler(truth, groups)
    observed = forest.score(truth)
    as_good = done = 0
    with ThreadPoolExecutor(jobs) as threads:  # trees grow without the interpreter's lock
        while done < PERMUTATIONS and _can_pass(as_good):
            targets = [shuffle(rng) for _ in range(min(2 * jobs, PERMUTATIONS - done))]
            for shuffled in threads.map(forest.score, targets):
                if _can_pass(as_good):  # so that the result does not depend on `jobs`
                    as_good += shuffled >= observed - 1e-12
                    done += 1
            on_progress(done)
    return (1 + as_good) / (1 + done), done


class _SmallForest:
    """Scores any target by trees that each predict the rows they did not see.

    Nothing in it is chosen by the true target, so that and its shuffles are treated alike, which makes the test exact.
    """

    def __init__(self, X: NDArray, groups: NDArray | None, classify: bool, rng: np.random.Generator) -> None:
        from widebench.models.trees.growing import Grower, Rules

        self._grower = Grower(X, _BINS_FOR_THE_TEST, Rules(0, isqrt(X.shape[1]), _DEPTH_FOR_THE_TEST), rng)
        self._classify = classify
        codes = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        draws = [rng.permutation(codes.max() + 1)[codes] % _PARTS_FOR_THE_TEST for _ in range(_VOTES_FOR_THE_TEST)]
        self._held_out = [draw == part for draw in draws for part in np.unique(draw)]

    def score(self, truth: NDArray) -> float:
        """Return the held-out R², or for classes the mean share of the votes that go to a row's own."""
        grower = self._grower.twin()
        codes = np.unique(truth, return_inverse=True)[1]
        Y = np.eye(codes.max() + 1)[codes] if self._classify else truth[:, None].astype(float)
        votes = np.zeros(Y.shape)
        for held_out in self._held_out:
            weights = 1.0 - held_out
            targets = grower.contrasts(Y.shape[1])[codes] if Y.shape[1] > 1 else Y - Y.mean()
            _, leaves = grower.grow(weights, weights[:, None] * targets)
            sums = np.column_stack([np.bincount(leaves, weights * column) for column in Y.T])
            means = sums / np.bincount(leaves, weights).clip(1)[:, None]
            votes[held_out] += means[leaves[held_out]] / _VOTES_FOR_THE_TEST
        return float(np.mean((votes * Y).sum(0) / Y.sum(0))) if self._classify else _explained(Y, votes)


def signal_findings(dataset: Dataset, signal: Signal) -> list[Finding]:
    """Return an error if the signal is absent, weak, or too strong to tell models apart."""
    scored = f"{dataset.name}: a random forest's {signal.metric} is {signal.score:.3f}"
    lowest = LOWEST_SCORE[dataset.task]
    if signal.p_value >= ALPHA:
        advice = "Check that the labels belong to these samples. Models cannot be ranked on noise."
        message = f"{scored}, which shuffled targets reach too (p = {signal.p_value:.2f}). {advice}"
        return [Finding("no_signal", "error", message)]
    if signal.score < lowest:
        advice = "Models will be hard to tell apart: add samples, or choose another target."
        return [Finding("weak_signal", "error", f"{scored}, which is under {lowest:.2f}. {advice}")]
    if signal.score > HIGHEST_SCORE:
        advice = (
            "Look for a leak. If there is none, the task is too easy to tell models apart, except at small --samples."
        )
        return [Finding("too_easy", "error", f"{scored}, which is over {HIGHEST_SCORE}. {advice}")]
    return []


def _can_pass(as_good: int) -> bool:
    return (1 + as_good) / (1 + PERMUTATIONS) < ALPHA


def _cross_validate(dataset: Dataset, X: NDArray, jobs: int) -> float:
    """Return the score of all held-out predictions together, or for survival the folds' mean concordance."""
    from widebench.models.trees.forest import ForestClassifier, ForestRegressor

    truth, task = dataset.truth, TASKS[dataset.task]
    fold_of_row = inner_folds(len(X), task.strata(truth), dataset.group_codes, FOLDS, 0)
    if not (folds := list(held_out_by(fold_of_row))):
        return 0.5 if dataset.is_censored else 0.0

    trees = int(np.clip(_TREES[1] * _ROWS_FOR_ALL_TREES / len(X), *_TREES))

    def predictions(held: NDArray) -> NDArray:
        known = truth[~held]
        if not dataset.has_classes:
            values = martingale_residuals(known) if dataset.is_censored else known
            return ForestRegressor(0, trees, _BINS).fit(X[~held], values).predict(X[held])
        # Dividing by prevalence is the best rule for balanced accuracy, which a rare class would otherwise fail.
        shares = ForestClassifier(0, trees, _BINS).fit(X[~held], known).predict_proba(X[held])
        return (shares / np.bincount(known)).argmax(1)

    with ThreadPoolExecutor(jobs) as threads:
        made = list(threads.map(predictions, folds))
    if dataset.is_censored:
        pairs = zip((truth[held] for held in folds), made, strict=True)
        return float(np.mean([concordance(y, risks[None])[0] for y, risks in pairs if has_comparable_pair(y)] or 0.5))
    actual, predicted = np.concatenate([truth[held] for held in folds]), np.concatenate(made)
    if not dataset.has_classes:
        return _explained(actual, predicted)
    recalls = [np.mean(predicted[actual == code] == code) for code in np.unique(actual)]
    return float((np.sum(recalls) - 1) / max(1, len(recalls) - 1))


def _explained(actual: NDArray, predicted: NDArray) -> float:
    return float(1 - np.mean((predicted - actual) ** 2) / actual.var()) if np.ptp(actual) else 0.0
