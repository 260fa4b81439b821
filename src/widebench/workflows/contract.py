"""The contract that every model must pass, run in real workers on made-up tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from widebench.data.dataset import Dataset
from widebench.engine.fitting import Fit
from widebench.engine.pool import LOG, LocalPool
from widebench.engine.staging import staged
from widebench.models.spec import ModelSpec, Workload
from widebench.models.user import Model
from widebench.store.records import FitRecord
from widebench.tasks import TaskName
from widebench.tasks.concordance import concordance
from widebench.tasks.predictions import Predictions

_HELD_OUT = 48
_TIMEOUT = 3600
_LEAST_SKILL = 0.5  # of the way from chance to perfect, on a table that any model can learn
_MOST_GAIN_BY_REORDERING = 0.25  # in accuracy; swapping two of three classes costs up to 0.67
# Not in sorted order, which is the order that probabilities must follow.
_LABELS = np.array(["tumour", "normal", "adenoma", *(f"type {number}" for number in range(9))])


@dataclass(frozen=True)
class _Case:
    name: str
    classes: int  # 0 for regression and survival
    rows: int
    untidy: bool = False
    lacks_a_class: bool = False
    censored: bool = False

    @property
    def task(self) -> TaskName:
        if self.censored:
            return "survival"
        return "classification" if self.classes else "regression"

    def dataset(self, grouped: bool) -> Dataset:
        rng = np.random.default_rng(self.rows)
        total = self.rows + _HELD_OUT
        X = rng.normal(size=(total, 6))
        hidden: np.ndarray = np.arange(total) % self.classes if self.classes else rng.normal(size=total)
        X[:, :3] += 4 * hidden[:, None]
        if self.untidy:
            X[rng.random(X.shape) < 0.1] = np.nan
            X[:, 4] = 7
            X[: self.rows, 5] = np.nan
        groups = np.arange(total) if grouped else None
        if self.censored:
            # With noise, as an unpenalised Cox model has no solution for events in perfect order. Times are tied.
            time = np.ceil(30 * np.exp(rng.normal(0, 0.4, total) - hidden))
            return Dataset(X, time, groups=groups, name=self.name, event=np.arange(total) % 3 > 0)
        y = _LABELS[hidden] if self.classes else 50 + 9 * hidden
        return Dataset(X, y, groups=groups, name=self.name, task=self.task)

    def fit(self, key: str, dataset: Dataset, model: ModelSpec) -> Fit:
        train, test = np.split(np.arange(len(dataset.y)), [self.rows])
        if self.lacks_a_class:
            train = train[dataset.truth[train] != 0]
        columns = np.flatnonzero(~np.isnan(dataset.X[train]).all(0))  # the protocol drops a column that training lacks
        work = Workload(len(train), len(columns), self.classes, len(train), self.censored)
        return Fit.of(model, key, key, dataset.digest, train, test, columns, 1, work)


_CASES = (
    _Case("three classes", 3, 120),
    _Case("regression", 0, 120),
    _Case("two classes", 2, 100),
    _Case("twelve classes", 12, 96),
    _Case("20 rows of classes", 3, 20),
    _Case("20 rows of values", 0, 20),
    _Case("missing and constant columns, classes", 2, 60, untidy=True),
    _Case("missing and constant columns, values", 0, 60, untidy=True),
    _Case("a class absent from training", 3, 90, lacks_a_class=True),
    _Case("survival", 0, 120, censored=True),
    _Case("20 rows of survival", 0, 20, censored=True),
    _Case("missing and constant columns, survival", 0, 60, untidy=True, censored=True),
)
_TRIALS = (_Case("classes", 3, 48), _Case("values", 0, 48), _Case("times", 0, 48, censored=True))
_LEARNABLE = ("three classes", "regression", "survival")


def check_contract(model: ModelSpec, pool: LocalPool) -> pd.DataFrame:
    """Return a row for each check: `passed`, and if not, the `problem`."""
    cases = _datasets(_CASES, model)
    fits = [case.fit(case.name, dataset, model) for case, dataset in cases.items()]
    fits += [case.fit(f"{case.name} again", data, model) for case, data in cases.items() if case.name in _LEARNABLE]
    records = _fitted(fits, cases, model, pool)
    checks = [check for case, dataset in cases.items() for check in _checks(case, dataset, records, model)]
    rows = [(model.name, name, problem is None, problem) for name, problem in checks]
    return pd.DataFrame(rows, columns=["model", "check", "passed", "problem"])


def trial_fits(model: ModelSpec, pool: LocalPool) -> list[FitRecord]:
    """Return the record of one tiny fit for each of the model's tasks."""
    cases = _datasets(_TRIALS, model)
    fits = [case.fit(case.task, dataset, model) for case, dataset in cases.items()]
    return list(_fitted(fits, cases, model, pool).values())


def _datasets(cases: Sequence[_Case], model: ModelSpec) -> dict[_Case, Dataset]:
    grouped = isinstance(model, Model)  # a group for each row, as a user's search may split by group
    return {case: case.dataset(grouped) for case in cases if case.task in model.tasks}


def _fitted(
    fits: Sequence[Fit], cases: Mapping[_Case, Dataset], model: ModelSpec, pool: LocalPool
) -> dict[str, FitRecord]:
    with TemporaryDirectory() as folder, staged(cases.values()) as data, pool:
        batches = pool.run(fits, [model], data, _TIMEOUT, Path(folder, LOG))
        return {record.key: record for batch in batches for record in batch}


def _checks(
    case: _Case, dataset: Dataset, records: dict[str, FitRecord], model: ModelSpec
) -> Iterator[tuple[str, str | None]]:
    record = records[case.name]
    if (made := record.predictions) is None:
        problem = f"{record.reason}: {record.message}"
        if case.untidy and isinstance(model, Model):
            problem += ' wb.Model(..., preprocess="standard") imputes missing values.'
        yield case.name, problem
        return
    yield case.name, None
    if case.name not in _LEARNABLE:
        return
    truth = dataset.truth[case.rows :]
    if not model.is_constant:
        yield f"learns {case.task}", _unlearned(made, truth, case)
    if made.probabilities is not None:
        yield "aligned probabilities", _misaligned(made.predicted, made.probabilities.argmax(1), truth)
    yield f"repeatable {case.task}", _unrepeated(made, records[f"{case.name} again"].predictions)


def _unlearned(made: Predictions, truth: np.ndarray, case: _Case) -> str | None:
    if case.classes:
        score, chance, measure = np.mean(made.predicted == truth), 1 / case.classes, "accuracy"
    elif case.censored:
        score, chance, measure = concordance(truth, made.predicted[None])[0], 0.5, "concordance"
        if score < chance:
            return f"concordance is {score:.2f}: predict must give a risk, which is higher for an earlier event"
    else:
        score, chance, measure = 1 - np.mean((made.predicted - truth) ** 2) / truth.var(), 0, "R2"
    return None if score - chance >= _LEAST_SKILL * (1 - chance) else f"{measure} is {score:.2f} on an easy table"


def _misaligned(predicted: np.ndarray, likeliest: np.ndarray, truth: np.ndarray) -> str | None:
    """Return the problem if the likeliest class is not the predicted one, or other columns fit the truth better."""
    if (share := np.mean(likeliest == predicted)) < 0.9:  # Platt scaling can differ on a few
        return f"the predicted class is the likeliest in only {share:.0%} of rows: order the columns as in classes_"
    shares = pd.crosstab(likeliest, truth, normalize=True).to_numpy()
    as_given, reordered = np.mean(likeliest == truth), shares[linear_sum_assignment(shares, maximize=True)].sum()
    if reordered - as_given > _MOST_GAIN_BY_REORDERING:
        return f"accuracy is {as_given:.2f}, but {reordered:.2f} with the columns reordered: order them as in classes_"
    return None


def _unrepeated(first: Predictions, second: Predictions | None) -> str | None:
    if second is None:
        return "a second fit on the same rows failed"
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    if all(one is None or np.allclose(one, other, rtol=1e-4, atol=1e-4) for one, other in pairs):
        return None
    return "a second fit with the same seed predicts something else: set its random_state"
