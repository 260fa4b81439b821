"""All that a frozen model keeps of its training data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.detection import LimitFill, as_gaps
from widebench.frozen.known_samples import KnownSamples
from widebench.frozen.summary import CovariateSummary, Summary
from widebench.models.forms.form import Plain

_PROBES = 8


@dataclass(frozen=True, eq=False)
class TrainedOn(Plain):
    """Summaries of a model's table, which is the covariates' columns and then its features in ascending order."""

    kind = "trained on"
    covariates: CovariateSummary
    blocks: tuple[Summary, ...]  # of each block that it has features of; a table without blocks counts as one
    known: KnownSamples
    # What stands for a value below and above each column's limits. Without them, such a value is missing.
    low: NDArray | None = None
    high: NDArray | None = None

    @classmethod
    def of(cls, dataset: Dataset, rows: NDArray, columns: NDArray, used: NDArray) -> Self:
        """Return the summaries for a model that was fitted on these rows and features. It has `used` some of those."""
        covariates = np.empty((len(dataset.X), 0), np.float32)
        if dataset.covariate_matrix is not None:
            covariates = dataset.covariate_matrix
        first, table = covariates.shape[1], np.hstack([covariates, dataset.X[:, columns]])
        limits = LimitFill.learn(table[rows])
        covariates, features = np.hsplit(limits.apply(table), [first])
        parts = [np.intersect1d(columns, members) for members in dataset.blocks.values()] or [columns]
        blocks, means = [], np.empty(len(columns))
        for part in filter(len, parts):
            places = columns.searchsorted(part)
            blocks.append(Summary.of(dataset, part, features[np.ix_(rows, places)]))
            means[places] = blocks[-1].mean
        known = KnownSamples.of(dataset, features, columns.searchsorted(used), means)
        return cls(CovariateSummary.of(covariates[rows]), tuple(blocks), known, *limits)

    def within_limits(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return rows of the model's table with the training fill for each value beyond a limit."""
        return as_gaps(X) if self.low is None or self.high is None else LimitFill(self.low, self.high).apply(X)

    @property
    def features(self) -> NDArray:
        """The positions in the schema of the model's features."""
        return np.sort(np.concatenate([np.empty(0, np.intp), *(summary.columns for summary in self.blocks)]))

    @property
    def width(self) -> int:
        """The number of columns of the model's table."""
        return len(self.covariates.mean) + sum(len(summary.columns) for summary in self.blocks)

    def places(self, summary: Summary) -> NDArray:
        """Return where in the model's table a block's features are."""
        return len(self.covariates.mean) + self.features.searchsorted(summary.columns)

    def each_column(self, statistic: str) -> NDArray:
        """Return the "mean", the "sd" or the share "negative" of each column of the model's table."""
        values = np.empty(self.width)
        values[: len(self.covariates.mean)] = getattr(self.covariates, statistic)
        for summary in self.blocks:
            values[self.places(summary)] = getattr(summary, statistic)
        return values

    def has_rows(self, X: NDArray, used: NDArray, salt: str) -> NDArray[np.bool_]:
        """Return which rows of the model's table have the features' values of a training sample."""
        first = len(self.covariates.mean)
        return self.known.has_rows(
            X[:, first:], self.features.searchsorted(used), self.each_column("mean")[first:], salt
        )

    def made_up_rows(self) -> NDArray[np.float32]:
        """Return a few rows that are like the training data, and are none of its samples."""
        noise = np.random.default_rng(0).normal(size=(_PROBES, self.width))
        rows = self.each_column("mean") + self.each_column("sd") * noise
        return np.where(self.each_column("negative") > 0, rows, np.abs(rows)).astype(np.float32)
