"""One cell's errors as an array of dataset x model x fold."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.inputs.result_set import ReadFold, ResultSet
from widebench.protocol.grid import Cell
from widebench.tasks.task import HeldOut


@dataclass(frozen=True)
class CellResults:
    """One cell's errors. Datasets, models and folds are sorted, so the order of the input's rows does not matter."""

    datasets: pd.DataFrame  # as in ResultSet, with the number of `folds`, their `fold_labels`, and `fixed_folds`
    models: pd.DataFrame
    errors: NDArray  # NaN past a dataset's last fold, and throughout for a model that lacks any fold
    imputed: NDArray  # dataset x model
    failed: NDArray  # as `errors`, where they are the constant model's
    substituted: NDArray  # and where they are from a smaller sample budget
    mcc: NDArray
    fit_seconds: NDArray
    fits: NDArray  # the keys of the predictions, where there are any
    held_out: ReadFold | None
    exact_ties: bool  # compare every digit, float noise included
    tests: dict[Any, Any] = field(default_factory=dict)  # made so far, by what they depend on; parts share them

    @classmethod
    def from_units(
        cls, units: pd.DataFrame, result_set: ResultSet, cell: Cell | None, exact_ties: bool, tests: dict[Any, Any]
    ) -> Self:
        """Arrange one cell's units as arrays."""
        column, names = pd.factorize(units["model"], sort=True)
        models = result_set.models.loc[names]
        # A fold that no model has an error on, such as one whose AUROC is undefined, is no fold.
        if not (counted := np.isfinite(units["error"])).all():
            counted |= units["status"] == "pending"
            units, column = units[counted], column[counted]
        row, names = pd.factorize(units["dataset"], sort=True)
        datasets = result_set.datasets.loc[names]
        label, labels = pd.factorize(units["fold"], sort=True)
        has_fold = np.zeros((len(datasets), len(labels)), bool)
        has_fold[row, label] = True
        fold, folds = has_fold.cumsum(1)[row, label] - 1, has_fold.sum(1)

        def spread(values: pd.Series, blank: object) -> Any:
            array = np.full((len(datasets), len(models), folds.max(initial=1)), blank)
            array[row, column, fold] = values
            return array

        errors = spread(units["error"], np.nan)
        errors[np.isfinite(errors).sum(2) < folds[:, None]] = np.nan
        imputed = spread(units["status"] == "imputed", False).any(2)
        failed = spread(units["status"] == "failed", False)
        substituted = spread(units["status"] == "substituted", False)
        seconds, fits = spread(units["fit_seconds"], np.nan), spread(units["fit"], None)
        fold_labels = pd.Series([labels[has].tolist() for has in has_fold], datasets.index, dtype=object)
        fixed = [result_set.has_fixed_folds(name, cell) for name in datasets.index]
        datasets = datasets.assign(folds=folds, fold_labels=fold_labels, fixed_folds=fixed)
        arrays = errors, imputed, failed, substituted, spread(units["mcc"], np.nan), seconds, fits
        return cls(datasets, models, *arrays, result_set.held_out, exact_ties, tests)

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """Dataset x model: has an error on every fold."""
        return ~np.isnan(self.errors[..., 0])

    @cached_property
    def measured(self) -> NDArray[np.bool_]:
        """Dataset x model: present, and not imputed."""
        return self.present & ~self.imputed

    @cached_property
    def means(self) -> NDArray:
        """Dataset x model, rounded for comparing."""
        means = np.empty(self.present.shape)
        for dataset in range(len(means)):
            means[dataset] = [math.fsum(errors) / len(errors) for errors in self.of(dataset).tolist()]
        return self.comparable(means)

    @property
    def mean_scores(self) -> NDArray:
        """`means` on the scale of each dataset's metric."""
        higher = self.datasets["higher_is_better"].to_numpy(bool)[:, None]
        return np.where(higher, self.datasets["perfect_score"].to_numpy(float)[:, None] - self.means, self.means)

    def comparable(self, values: NDArray) -> NDArray:
        """Return the values rounded to 12 significant digits, so that float noise makes no winner."""
        if self.exact_ties:
            return values
        return np.array([float(f"{value:.11e}") for value in values.ravel().tolist()]).reshape(values.shape)

    def of(self, dataset: int) -> NDArray:
        """Return one dataset's errors, shaped (models, folds)."""
        return self.errors[dataset, :, : self._folds[dataset]]

    @cached_property
    def _folds(self) -> list[int]:
        return self.datasets["folds"].tolist()

    def predictions(self, dataset: int) -> list[HeldOut]:
        """Return each fold's held-out rows, with the fits of the models that are present, in their order."""
        assert self.held_out is not None
        keys = self.fits[dataset, self.present[dataset]].T.tolist()
        name, labels = self.datasets.index[dataset], self.datasets["fold_labels"].iat[dataset]
        return [self.held_out(name, int(label), keys[fold]) for fold, label in enumerate(labels)]

    def take(self, datasets: NDArray | slice = slice(None), models: NDArray | slice = slice(None)) -> Self:
        """Return the results of some datasets and models."""
        names = ("errors", "imputed", "failed", "substituted", "mcc", "fit_seconds", "fits")
        arrays = {name: getattr(self, name)[datasets][:, models] for name in names}
        return replace(self, datasets=self.datasets.iloc[datasets], models=self.models.iloc[models], **arrays)
