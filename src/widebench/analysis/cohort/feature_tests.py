"""Every feature's own test against the outcome, on all samples and with no model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.effects import (
    Effects,
    Groups,
    HazardEffects,
    linear_effects,
    spanning,
    usual_correlation,
)
from widebench.analysis.cohort.scales import Scale, drawn_in, standardised
from widebench.data.checks.batches import batches_of
from widebench.data.dataset import Dataset
from widebench.data.detection import filled
from widebench.errors import UserError, counted, listed
from widebench.tasks.positive import positive_class

DEPTH = "the depth of counts"  # among what the tests allow for
_TAIL = 0.1
_ROWS_A_BATCH = 4  # with fewer, a column of dates would leave nothing to compare
_GROUPS_A_TERM = 10  # that are needed before a covariate's line may bend
_VALUES_AT_A_TIME, _FEATURES_FOR_CORRELATION = 100_000, 1_000


@dataclass(frozen=True)
class FeatureTests:
    """The tests of one dataset's features, and what they allowed for."""

    dataset: str
    features: pd.DataFrame  # a row each, the least p first
    is_censored: bool
    classes: tuple[str, ...]  # of two, the positive one is first
    samples: int
    lacking_covariates: int  # samples that were left out for it
    groups: int | None  # None unless some have several rows
    paired: int  # groups with more than one outcome
    allowed_for: tuple[str, ...]


def feature_tests(dataset: Dataset, positive: object = None) -> FeatureTests:
    """Return each feature's effect with its 95% interval, p and Benjamini and Hochberg's q."""
    from scipy.stats import false_discovery_control

    design = _Design(dataset, positive)
    scales = Scale.of_blocks(dataset)
    table = pd.concat([design.tested(block, scale) for block, scale in scales.items()], ignore_index=True)
    allowed_for = (*design.names, *[DEPTH] * any(one.depths is not None for one in scales.values()))
    if not (tested := table["p"].notna()).any():
        beside = f" once {listed(allowed_for, most=10)} are allowed for" if allowed_for else ""
        raise UserError(
            f"No feature of {dataset.name} can be tested: its {counted(len(design.rows), 'sample')} leave too little "
            f"to compare{beside}. Run it with fewer covariates, or with batches that hold more than one outcome."
        )
    table.insert(6, "q", pd.Series(false_discovery_control(table["p"][tested]), table.index[tested]))
    if dataset.is_censored:
        table["hazard_ratio"] = np.exp(table["effect"])
    outcomes = np.unique(np.column_stack([design.codes, np.unique(design.truth, return_inverse=True)[1]]), axis=0)
    groups = len(np.unique(design.codes))
    return FeatureTests(
        dataset=dataset.name,
        features=table.sort_values("p", kind="stable", ignore_index=True),
        is_censored=dataset.is_censored,
        classes=design.classes,
        samples=len(design.rows),
        lacking_covariates=len(dataset.X) - len(design.rows),
        groups=groups if groups < len(design.rows) else None,
        paired=int((np.bincount(outcomes[:, 0]) > 1).sum()),
        allowed_for=allowed_for,
    )


class _Design:
    """The samples that have every covariate, in the order of their groups, with what is tested and allowed for."""

    def __init__(self, dataset: Dataset, positive: object) -> None:
        self._dataset, matrix = dataset, dataset.covariate_matrix
        covariates = np.empty((0, len(dataset.X))) if matrix is None else filled(matrix).T.astype(float)
        codes = np.arange(len(dataset.X)) if dataset.group_codes is None else dataset.group_codes
        order = np.lexsort((np.unique(dataset.truth, return_inverse=True)[1], codes))
        self.rows = rows = order[~np.isnan(covariates[:, order]).any(0)]
        self.codes, self.truth, self._covariates = codes[rows], dataset.truth[rows], covariates[:, rows]
        if len(np.unique(self.truth)) < 2:
            raise UserError(f"Too few samples of {dataset.name} have every covariate. Run it with fewer covariates.")
        factors = dict(_factors(dataset))
        self.names = (*(covariate.name for covariate in dataset.covariates), *factors)
        self._levels = [labels[rows] == level for labels in factors.values() for level in np.unique(labels[rows])]

        labels = dataset.classes.tolist()
        kinds = list(range(len(labels)))
        if len(labels) == 2:
            first = positive_class(labels, np.bincount(dataset.truth).tolist(), positive)
            kinds = [1, 0] if first else [0, 1]
        self.classes = tuple(str(labels[kind]) for kind in kinds)
        self._members = [self.truth == kind for kind in kinds]
        # A small class or cohort may really lie apart, so half of it stays in the middle part.
        self._tail = min([_TAIL, *(members.mean() / 2 for members in self._members + self._levels if members.any())])

    def tested(self, block: str, scale: Scale) -> pd.DataFrame:
        """Return the table of one block's features, as yet without q."""

        def values(columns: NDArray) -> NDArray:
            return drawn_in(scale.values(self._dataset.X, columns).take(self.rows, 1), self._tail)

        nuisance = self._nuisance(scale)
        test = self._test(nuisance, values(scale.columns[:: 1 + len(scale.columns) // _FEATURES_FOR_CORRELATION]))
        parts = np.array_split(scale.columns, -(-len(scale.columns) // (1 + _VALUES_AT_A_TIME // len(self.rows))))
        samples, effects = zip(*(((~np.isnan(v)).sum(1), test(v)) for v in map(values, parts)), strict=True)
        found = Effects(*np.hstack(effects))
        names = np.array(self._dataset.feature_names, object)[scale.columns]
        table = pd.DataFrame({"dataset": self._dataset.name, "feature": names} | found._asdict())
        contrasts = table.pop("contrast").astype(int)
        if self.classes:
            table["class"] = contrasts.map(dict(enumerate(self.classes))).where(table["p"].notna())
        table = table.assign(samples=np.concatenate(samples), scale=scale.unit)
        return table.assign(block=block) if block else table

    def _nuisance(self, scale: Scale) -> NDArray:
        """Return what is allowed for. Where there are samples enough, a number's line may bend at its tertiles."""
        depths = [] if scale.depths is None else [np.log(scale.depths[self.rows])]
        numbers = standardised(np.vstack([self._covariates, *depths]))
        straight = spanning(np.vstack([np.ones(len(self.rows)), numbers, *self._levels]))
        bends = [np.maximum(row, knot) for row in numbers for knot in np.quantile(row, [1 / 3, 2 / 3])]
        bent = spanning(np.vstack([straight, *bends]))
        return bent if len(np.unique(self.codes)) >= _GROUPS_A_TERM * len(bent) else straight

    def _test(self, nuisance: NDArray, some_values: NDArray) -> Callable[[NDArray], Effects]:
        if self._dataset.is_censored:
            # A patient's samples share one death, so they count as one row.
            is_new = np.append(True, (np.diff(self.codes) != 0) | (self.truth[1:] != self.truth[:-1]))
            means = Groups(is_new.cumsum()).means
            sites = spanning(means(np.vstack([np.ones(len(self.rows)), *self._levels])))
            of_patients = HazardEffects(
                self.truth[is_new], spanning(means(nuisance)), sites, Groups(self.codes[is_new])
            )
            return of_patients if is_new.all() else lambda values: of_patients(means(values))
        if self.classes:
            contrasts = np.array(self._members if len(self.classes) > 2 else self._members[:1], float)
        else:
            contrasts = standardised(drawn_in(self.truth[None].astype(float), _TAIL))
        groups = Groups(self.codes)
        alike = usual_correlation(some_values, np.vstack([nuisance, contrasts]), groups) if groups.repeat else 0
        return partial(linear_effects, contrasts=contrasts, nuisance=nuisance, groups=groups, alike=alike)


def _factors(dataset: Dataset) -> Iterator[tuple[str, NDArray]]:
    """Yield the cohorts, and each batch unless the user has said that it is biology."""
    if dataset.cohorts is not None:
        yield "the cohort", dataset.cohorts
    if not dataset.accepts("batch_confounding"):
        for name, labels in batches_of(dataset).items():
            is_cohort = dataset.cohorts is not None and np.array_equal(labels, dataset.cohorts)
            if 1 < len(np.unique(labels)) <= len(labels) / _ROWS_A_BATCH and not is_cohort:
                yield name or "the batch", labels
