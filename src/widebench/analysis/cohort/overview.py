"""What a look at a dataset shows: its samples on their principal components, and a few numbers of each."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.scales import Scale, centred
from widebench.data.checks.batches import batches_of
from widebench.data.checks.duplicates import as_points
from widebench.data.checks.values import from_the_middle, largest_values
from widebench.data.dataset import Dataset
from widebench.data.detection import filled, is_gap

_COMPONENTS, _MOST_FEATURES = 4, 5_000


class Components(NamedTuple):
    """The samples on the first principal components."""

    scores: NDArray  # a row for each component
    shares: NDArray  # of the variance
    features: int  # that they were made from
    are_logs: bool


class Overview:
    """Columns to draw, each with a value for every sample and a name that says what it is."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @cached_property
    def components(self) -> Components:
        """Of evenly spaced features, with a gap at its feature's mean. Each block has the same total variance."""
        from sklearn.utils.extmath import randomized_svd

        blocks, scales = [], Scale.of_blocks(self.dataset).values()
        for scale in scales:
            columns = scale.columns[:: -(-len(scale.columns) // _MOST_FEATURES)]
            parts = np.array_split(columns, -(-len(columns) // 100))
            values = np.vstack([np.nan_to_num(centred(scale.values(self.dataset.X, part))) for part in parts])
            blocks.append((values / (np.linalg.norm(values) or 1)).astype(np.float32))
        values = np.vstack(blocks)
        _, sizes, samples = randomized_svd(values, _COMPONENTS, random_state=0)
        shares = sizes**2 / max(1, sum(block.any() for block in blocks))
        real = shares > 1e-8
        scores = (samples * sizes[:, None])[real] * np.sqrt(values.shape[1])
        return Components(scores, shares[real], len(values), any(scale.unit == "log2" for scale in scales))

    @property
    def names(self) -> NDArray:
        """Each sample's id, or else its place in the input."""
        places, ids = np.char.add("sample ", (self.dataset.rows + 1).astype(str)), self.dataset.sample_ids
        return places if ids is None else np.where(ids == "", places, ids)

    @property
    def outcome(self) -> pd.Series:
        """The class, the target, or for survival what had happened by the time of the median event."""
        y = self.dataset.y
        if not self.dataset.is_censored:
            return pd.Series(y.astype(str if self.dataset.has_classes else float), name="Outcome")
        time = float(f"{np.median(y['time'][y['event']] if y['event'].any() else y['time']):.3g}")
        early = np.where(y["event"], f"event by {time:,g}", f"censored by {time:,g}")
        return pd.Series(np.where(y["time"] > time, f"no event by {time:,g}", early), name="Outcome")

    @property
    def batches(self) -> list[pd.Series]:
        """The cohorts, and the columns that were named as a batch or are named like one."""
        cohorts = self.dataset.cohorts
        columns = {name or "batch": labels for name, labels in batches_of(self.dataset).items()}
        if cohorts is not None and not any(np.array_equal(cohorts, labels) for labels in columns.values()):
            columns[self.dataset.options.cohort or "cohort"] = cohorts
        each = (pd.Series(labels, name=name).replace("", "(blank)") for name, labels in columns.items())
        return [labels.str.replace(r"^(\d+)\.0$", r"\1", regex=True) for labels in each if labels.nunique() > 1]

    @cached_property
    def gaps(self) -> tuple[pd.Series, NDArray]:
        """The percentage of values that each sample lacks, and that each feature does."""
        gaps = is_gap(self.dataset.X)
        return pd.Series(100 * gaps.mean(1), name="Missing values (%)"), 100 * gaps.mean(0)

    def feature(self, name: str) -> pd.Series | None:
        """Return a feature's values, even if it has been set aside."""
        if name in self.dataset.removed:
            values = self.dataset.removed[name]
        elif name in self.dataset.feature_names:
            values = self.dataset.X[:, self.dataset.feature_names.index(name)]
        else:
            return None
        return pd.Series(filled(values[:, None])[:, 0], name=name, dtype=float)

    def evidence(self, kind: str) -> pd.Series | None:
        """Return the number of each sample that a kind of finding rests on, if there is one."""
        X = self.dataset.X
        match kind:
            case "inconsistent_values" | "doubtful_code":
                return pd.Series(largest_values(X), name="Largest value")
            case "raw_counts":
                return pd.Series(np.nansum(X, 1, dtype=float), name="Total count")
            case "outliers":
                distances = from_the_middle(as_points(X))
                return pd.Series(distances / (np.median(distances) or 1), name="Distance from the middle (1 is usual)")
            case "incomplete_samples" | "missing_block":
                return self.gaps[0]
            case "telling_gaps":
                matrix = self.dataset.covariate_matrix
                return self.gaps[0] if matrix is None or not is_gap(matrix).any() else _lacking(self.dataset)
        return None


def _lacking(dataset: Dataset) -> pd.Series:
    return dataset.covariate_frame.isna().any(axis=1).map({True: "lacks one", False: "has all"}).rename("Covariates")
