"""Whether a random forest predicts the target better than it predicts shuffled targets."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.detection import filled
from widebench.data.findings import Finding
from widebench.tasks.concordance import concordance, has_comparable_pair
from widebench.tasks.hazards import martingale_residuals

FOLDS = 5
PERMUTATIONS = 100
ALPHA = 0.05
LOWEST_SCORE = {"classification": 0.10, "regression": 0.05, "survival": 0.55}
HIGHEST_SCORE = 0.98
_METRIC_NAMES = {"classification": "adjusted balanced accuracy", "regression": "R²", "survival": "concordance"}
_TREES_FOR_THE_SCORE = 300
# The test grows 101 forests, so each is small, and holds rows out tree by tree: a third of the groups in turn.
_PARTS_FOR_THE_TEST = 3
_VOTES_FOR_THE_TEST = 25  # trees that predict each row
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
    classify = dataset.has_classes
    if dataset.is_censored:
        score = _held_out_concordance(X, truth, groups, jobs)
        truth = martingale_residuals(truth)  # to shuffle these is to shuffle the outcomes
    else:
        score = _cross_validate(X, truth, groups, classify, jobs)

    rng = np.random.default_rng(0)
    if len(X) > _MOST_ROWS_FOR_THE_TEST:
        rows = _draw_rows(truth if classify else np.zeros(len(X), int), rng)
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
        lowest = np.nan_to_num(np.fmin.reduce(X))
        # Unchecked trees take no NaN. Below all values, a gap can still be split off.
        self._X = np.where(np.isnan(X), lowest - 1 - np.abs(lowest) / 1000, X).astype(np.float32, order="F")
        self._classify = classify
        codes = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        draws = [rng.permutation(codes.max() + 1)[codes] % _PARTS_FOR_THE_TEST for _ in range(_VOTES_FOR_THE_TEST)]
        self._held_out = [draw == part for draw in draws for part in np.unique(draw)]

    def score(self, truth: NDArray) -> float:
        """Return the held-out R², or for classes the mean share of the votes that go to a row's own."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        # The squared error of the classes' indicators is the Gini impurity, and a regressor checks its input faster.
        Y = (truth[:, None] == np.unique(truth) if self._classify else truth[:, None]).astype(float)
        tree = DecisionTreeRegressor(max_features="sqrt", random_state=np.random.RandomState(0))
        votes = np.zeros(Y.shape)
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for held_out in self._held_out:
                tree.fit(self._X, Y, sample_weight=1.0 - held_out, check_input=False)
                leaves = tree.tree_.apply(self._X)[held_out]
                votes[held_out] += tree.tree_.value[leaves, :, 0] / _VOTES_FOR_THE_TEST
        if self._classify:
            return float(np.mean((votes * Y).sum(0) / Y.sum(0)))
        return float(1 - np.mean((votes - Y) ** 2) / Y.var()) if np.ptp(Y) else 0.0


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


def _draw_rows(strata: NDArray, rng: np.random.Generator) -> NDArray:
    """Return equally many rows of each stratum, as far as it has them, so that a rare class stays whole."""
    order = rng.permutation(len(strata))
    rank = np.empty(len(strata), int)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        rank[members] = np.arange(len(members))
    return np.sort(np.argsort(rank, kind="stable")[:_MOST_ROWS_FOR_THE_TEST])


def _cross_validate(X: NDArray, truth: NDArray, groups: NDArray | None, classify: bool, jobs: int) -> float:
    """Return the score of all held-out predictions together."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.metrics import balanced_accuracy_score, r2_score

    forest = (RandomForestClassifier if classify else RandomForestRegressor)(
        _TREES_FOR_THE_SCORE, max_features="sqrt", random_state=0, n_jobs=jobs
    )
    predicted = np.empty_like(truth)
    for train, test in _splits(X, truth if classify else None, groups):
        forest.set_params(n_jobs=jobs).fit(X[train], truth[train])
        forest.set_params(n_jobs=1)  # threads would add the trees' votes in no fixed order
        if classify:
            # Dividing by prevalence is the best rule for balanced accuracy, which a rare class would otherwise fail.
            odds = forest.predict_proba(X[test]) / np.bincount(truth[train])[forest.classes_]
            predicted[test] = forest.classes_[odds.argmax(1)]
        else:
            predicted[test] = forest.predict(X[test])
    return float(balanced_accuracy_score(truth, predicted, adjusted=True) if classify else r2_score(truth, predicted))


def _held_out_concordance(X: NDArray, truth: NDArray, groups: NDArray | None, jobs: int) -> float:
    """Return the folds' mean score of a forest that predicts the training rows' martingale residuals."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(_TREES_FOR_THE_SCORE, max_features="sqrt", random_state=0)
    scores = []
    for train, test in _splits(X, truth["event"], groups):
        if has_comparable_pair(truth[test]) and truth["event"][train].any():
            forest.set_params(n_jobs=jobs).fit(X[train], martingale_residuals(truth[train]))
            scores.append(concordance(truth[test], forest.set_params(n_jobs=1).predict(X[test])[None])[0])
    return float(np.mean(scores)) if scores else 0.5


def _splits(X: NDArray, strata: NDArray | None, groups: NDArray | None) -> list[tuple[NDArray, NDArray]]:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    by_row, by_group = (KFold, GroupKFold) if strata is None else (StratifiedKFold, StratifiedGroupKFold)
    folds = FOLDS if groups is None else min(FOLDS, len(np.unique(groups)))
    splitter = (by_row if groups is None else by_group)(folds, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [(train, test) for train, test in splitter.split(X, strata, groups) if len(test)]


class Shuffler:
    """Each group takes the targets of another, in random order, repeated or cut to its own size.

    So a patient with one diagnosis keeps one diagnosis, and a pair of tumour and normal stays such a pair.
    """

    def __init__(self, truth: NDArray, groups: NDArray | None) -> None:
        self._truth = truth
        self._groups = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self._sizes = np.bincount(self._groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._place_in_group = np.empty(len(truth), int)
        self._place_in_group[np.argsort(self._groups, kind="stable")] = np.arange(len(truth)) - np.repeat(
            self._starts, self._sizes
        )

    def __call__(self, rng: np.random.Generator) -> NDArray:
        while True:
            by_group = np.lexsort((rng.random(len(self._truth)), self._groups))
            donors = rng.permutation(len(self._sizes))[self._groups]
            shuffled = self._truth[by_group[self._starts[donors] + self._place_in_group % self._sizes[donors]]]
            # Cutting can leave a single value, which has no score.
            if (shuffled != shuffled[0]).any() or (self._truth == self._truth[0]).all():
                return shuffled
