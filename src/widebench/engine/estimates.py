"""The time and memory that fits will take: each model's rough formulas, corrected by the fits seen so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from widebench.data.dataset import Dataset
from widebench.engine.fitting import WORKER_BYTES, Fit
from widebench.engine.pool import LOG, LocalPool
from widebench.engine.staging import staged
from widebench.models.spec import ModelSpec
from widebench.store.records import FitRecord

_WORTH_A_WARNING_SECONDS = 120
_SECONDS_A_TRIAL = 1.0  # by the model's rough formula
_LONGEST_TRIAL = 30.0
_FEWEST_COLUMNS, _FEWEST_ROWS = 20, 100
_MOST_DATASETS_A_MODEL = 3


@dataclass
class _Tally:
    left: float = 0.0  # expected seconds of the fits not yet ended
    expected: float = 0.0  # and of those that have ended
    taken: float = 0.0


class Forecast:
    """The time that is left of a run under way."""

    def __init__(self, fits: Sequence[Fit], timeout: float) -> None:
        self._timeout = timeout
        self._left = {fit.key: fit for fit in fits}
        self._tallies: dict[str, dict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))  # model, dataset
        for fit in fits:
            self._tallies[fit.model][fit.dataset].left += self._expected(fit)

    def learn(self, record: FitRecord) -> None:
        """Take account of a fit that has ended."""
        fit = self.forget(record.key)
        tally = self._tallies[fit.model][fit.dataset]
        tally.expected += self._expected(fit)
        tally.taken += _seconds_taken(record)

    def forget(self, key: str) -> Fit:
        """Take a fit out of those that are left, and return it."""
        fit = self._left.pop(key)
        self._tallies[fit.model][fit.dataset].left -= self._expected(fit)
        return fit

    def by_model(self, workers: int, in_flight: Iterable[tuple[Fit, float]] = ()) -> dict[str, float]:
        """Return each model's remaining wall time, in seconds."""
        # A fit that is already slower than expected is evidence before it ends.
        overdue = defaultdict(list)
        spent: dict[str, float] = defaultdict(float)
        for fit, seconds in in_flight:
            spent[fit.model] += seconds
            overdue[fit.model, fit.dataset].append(seconds / self._expected(fit))

        remaining = {}
        for model, tallies in self._tallies.items():
            expected = sum(tally.expected for tally in tallies.values())
            pace = sum(tally.taken for tally in tallies.values()) / expected if expected else 1.0
            total = 0.0
            for dataset, tally in tallies.items():
                own_pace = tally.taken / tally.expected if tally.expected else max([pace, *overdue[model, dataset]])
                total += tally.left * own_pace
            remaining[model] = max(0.0, total - spent[model]) / workers
        return remaining

    def _expected(self, fit: Fit) -> float:
        return min(fit.expected_seconds, self._timeout)


def dominant_models(seconds: dict[str, float]) -> list[str]:
    """Return the one or two models that will take most of a long run, if any stand out."""
    slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)
    for count in (1, 2):
        heavy = [seconds[name] for name in slowest[:count]]
        others = [seconds[name] for name in slowest[count:]]
        if others and sum(heavy) > max(sum(others), _WORTH_A_WARNING_SECONDS) and heavy[-1] > 3 * others[0]:
            return slowest[:count]
    return []


@dataclass(frozen=True)
class Estimates:
    """Each model's rough formulas for time and memory, corrected by its trials."""

    paces: Mapping[tuple[str, str], float]  # by model and dataset: seconds taken over seconds expected
    resting: Mapping[str, float]  # by model: a worker's bytes, less those that grow with the table
    failures: Mapping[str, str]  # by model

    def seconds(self, fit: Fit) -> float:
        """Return the fit's expected time on one core."""
        others = [pace for (model, _), pace in self.paces.items() if model == fit.model]
        return fit.expected_seconds * self.paces.get((fit.model, fit.dataset), np.mean(others) if others else 1.0)

    def bytes(self, fit: Fit) -> float:
        """Return the expected memory of the fit's worker."""
        return fit.expected_bytes - WORKER_BYTES + self.resting.get(fit.model, WORKER_BYTES)


def trial_fits(fits: Sequence[Fit], models: Sequence[ModelSpec]) -> list[Fit]:
    """Return each model's largest fit on the datasets that will cost it most, cut down until it is brief."""
    costs: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    largest: dict[tuple[str, str], Fit] = {}
    for fit in fits:
        costs[fit.model][fit.dataset] += fit.expected_seconds
        if fit.expected_seconds > largest.setdefault((fit.model, fit.dataset), fit).expected_seconds:
            largest[fit.model, fit.dataset] = fit
    return [
        _cut_down(largest[model.name, dataset], model)
        for model in models
        for dataset in sorted(costs[model.name], key=costs[model.name].__getitem__)[-_MOST_DATASETS_A_MODEL:]
    ]


def _cut_down(fit: Fit, model: ModelSpec) -> Fit:
    """Return a brief fit like this one. Columns go first: most costs are proportional to them, and so scale back."""
    work = fit.work
    while model.expected_seconds(work) > _SECONDS_A_TRIAL:
        if work.columns // 2 >= _FEWEST_COLUMNS:
            work = replace(work, columns=work.columns // 2)
        elif work.rows // 2 >= _FEWEST_ROWS:
            work = replace(work, rows=work.rows // 2, levels=min(work.levels, work.rows // 2))
        else:
            break
    rng = np.random.default_rng(0)
    train = np.sort(rng.choice(fit.train, work.rows, replace=False))
    kept = np.sort(rng.choice(len(fit.columns), min(work.columns, len(fit.columns)), replace=False))
    layout = fit.layout if fit.layout.blocks is None else fit.layout._replace(blocks=fit.layout.blocks[kept])
    test = fit.test[: max(1, len(fit.test) * work.rows // fit.work.rows)]
    key = f"trial {fit.key}"
    return Fit.of(model, key, key, fit.dataset, train, test, fit.columns[kept], fit.seed, work, layout)


def run_trials(
    fits: Sequence[Fit], models: Sequence[ModelSpec], datasets: Sequence[Dataset], pool: LocalPool
) -> Estimates:
    """Time a few brief fits of each model, and return what they suggest for all the `fits`."""
    trials = {fit.key: fit for fit in trial_fits(fits, models)}
    digests = {fit.dataset for fit in trials.values()}
    needed = [dataset for dataset in datasets if dataset.digest in digests]
    with TemporaryDirectory() as folder, staged(needed) as data:
        try:
            batches = list(pool.run([*trials.values()], models, data, _LONGEST_TRIAL, Path(folder, LOG)))
        finally:
            pool.stop()  # Windows cannot remove the log while a worker has it open
    paces, resting, failures = {}, {}, {}
    for record in chain.from_iterable(batches):
        fit = trials[record.key]
        if record.reason not in (None, "timeout"):
            failures[fit.model] = f"{record.reason}: {record.message}"
            continue
        paces[fit.model, fit.dataset] = _seconds_taken(record) / fit.expected_seconds
        if record.peak_memory_mb:
            beyond_the_table = 1e6 * record.peak_memory_mb - fit.expected_bytes + WORKER_BYTES
            resting[fit.model] = max(WORKER_BYTES / 2, beyond_the_table)
    return Estimates(paces, resting, failures)


def _seconds_taken(record: FitRecord) -> float:
    return (record.fit_seconds or 0) + (record.predict_seconds or 0)
