"""What a frozen model keeps of its training values: summaries that single out no patient."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.kinds import kind_of
from widebench.data.reading.tables.table import column_blocks, row_blocks
from widebench.data.transforms import takes_counts, works_across_features
from widebench.frozen.privacy import are_rare, middles, rounded_up
from widebench.models.forms.form import Plain

FAR = 4  # standard deviations from a feature's mean


@dataclass(frozen=True, eq=False)
class Summary(Plain):
    """What the features of one block that a model was given are like."""

    kind = "summary"
    columns: NDArray  # positions in the schema
    # For each of them:
    median: NDArray
    mean: NDArray
    sd: NDArray
    size: NDArray  # the mean absolute value
    negative: NDArray  # a share of the samples
    # For each feature that must be measured to get them:
    detected: NDArray  # the share of the samples in which it is not zero
    # Over the samples:
    size_range: NDArray  # the 5th and 95th percentiles, as multiples of what is usual for the same columns
    spread_range: NDArray
    far_share: NDArray  # the 95th percentile of the share of a sample's values that are far from the others'
    gap_share: NDArray  # the most in any sample
    largest: NDArray  # of the absolute values, rounded up
    is_counts: NDArray  # or abundances, so that a feature that is not listed was not found
    may_lack_negatives: bool | NDArray = False  # a good many samples had none, as where two scales were merged

    @classmethod
    def of(cls, dataset: Dataset, columns: NDArray, X: NDArray) -> Self:
        """Return the summary of `X`, which is these columns of the dataset. They are all of one block."""
        schema = dataset.schema
        block, transform = dataset.X, schema.transform
        for part in schema.blocks:
            if columns[0] in part.positions:
                block, transform = _with_any_value(dataset.X.take(part.positions, 1)), part.transform
                X = _with_any_value(X)
        median, mean, sd, size, negative, detected = describe_columns(X)
        if works_across_features(transform):  # each of these turns a sample's zeros into its lowest value
            detected = (np.fmin.reduce(block, axis=1, keepdims=True) < block).mean(0)
        samples = pd.concat([describe_rows(X[part], mean, sd, size, _far_among(len(X)))[0] for part in row_blocks(X)])
        return cls(
            *(columns, median, mean, sd, size, negative, detected),
            size_range=(samples["mean_size"] / samples["usual_size"]).quantile([0.05, 0.95]).to_numpy(),
            spread_range=(samples["spread"] / samples["usual_spread"]).quantile([0.05, 0.95]).to_numpy(),
            far_share=np.array(samples["far"].quantile(0.95)),
            gap_share=np.array(samples["gaps"].max()),
            largest=np.array(rounded_up(samples["largest"].max(), digits=1)),
            is_counts=np.array(takes_counts(transform) or kind_of(block) in ("counts", "abundances")),
            may_lack_negatives=bool(samples["negative"].quantile(0.05) == 0),
        )


@dataclass(frozen=True, eq=False)
class CovariateSummary(Plain):
    """What each column of the covariates is like."""

    kind = "covariate summary"
    mean: NDArray
    sd: NDArray
    negative: NDArray
    farthest: NDArray  # of the samples from the mean, in standard deviations, rounded up

    @classmethod
    def of(cls, columns: NDArray) -> Self:
        """Return the summary of a matrix of covariates, which may have no columns."""
        _, mean, sd, _, negative, _ = describe_columns(columns)
        distances = np.nan_to_num(np.abs(columns - mean)).max(0)
        return cls(mean, sd, negative, np.ceil(distances / np.where(sd > 0, sd, np.inf)))


def is_far(X: NDArray, mean: NDArray, sd: NDArray, limit: NDArray | float) -> NDArray[np.bool_]:
    """Return which values are over `limit` standard deviations from their column's mean."""
    return (np.abs(X - mean) > limit * sd) & (sd > 0)


def describe_rows(X: NDArray, mean: NDArray, sd: NDArray, size: NDArray, limit: float) -> tuple[pd.DataFrame, NDArray]:
    """Return a row of facts for each sample, and which values are over `limit` standard deviations from the `mean`."""
    present, far = ~np.isnan(X), is_far(X, mean, sd, limit)
    usual_size, usual_spread = _usual(present, mean, sd, size)
    values, count = np.where(present, X, 0).astype(float), np.where(present.any(1), present.sum(1), np.nan)
    squares = np.einsum("ij,ij->i", values, values) / count - (values.sum(1) / count) ** 2
    facts = {
        "spread": np.sqrt(np.maximum(squares, 0)),
        "negative": (values < 0).sum(1) / count,
        "mean_size": np.abs(values, out=values).sum(1) / count,
        "largest": values.max(1),
        "far": far.sum(1) / count,
        "gaps": 1 - present.mean(1),
        "usual_size": usual_size,
        "usual_spread": usual_spread,
    }
    return pd.DataFrame(facts), far


def _usual(present: NDArray[np.bool_], mean: NDArray, sd: NDArray, size: NDArray) -> tuple[NDArray, NDArray]:
    """Return the mean absolute value and the standard deviation in training, of the columns that each row has.

    Either is 1 where it would be 0, so that it can be divided by.
    """
    shares = present / np.maximum(1, present.sum(1, keepdims=True))
    spreads = np.sqrt(np.maximum(shares @ (mean**2 + sd**2) - (shares @ mean) ** 2, 0))
    sizes = shares @ size
    return np.where(sizes > 0, sizes, 1), np.where(spreads > 0, spreads, 1)


def _far_among(rows: int) -> float:
    """Return the distance from the mean of all the rows at which one is `FAR` from the others, as a new one must be."""
    return FAR * (rows - 1) / np.sqrt(rows**2 * (rows - 2) / (rows - 1) + FAR**2 * rows)


def _with_any_value(X: NDArray) -> NDArray:
    """Return the rows of a block but for the samples that lack it."""
    return X[~np.isnan(X).all(1)]


def describe_columns(X: NDArray) -> NDArray:
    """Return the columns' medians, means, spreads and sizes, and their shares of values below 0 and other than 0.

    A rare column counts as constant, as its mean and spread would give its few other values away.
    """
    return np.hstack([_describe_block(X[:, part]) for part in column_blocks(X)])


def _describe_block(X: NDArray) -> NDArray:
    frame, middle = pd.DataFrame(X.astype(float)), middles(X)
    rare, sizes = are_rare(X, middle), frame.abs()
    mean, sd, size = np.where(rare, [middle, 0 * middle, np.abs(middle)], [frame.mean(), frame.std(), sizes.mean()])
    return np.array([middle, mean, sd, size, (frame < 0).mean(), (sizes > 0).mean()])
