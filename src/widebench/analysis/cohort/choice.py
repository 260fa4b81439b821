"""Choosing a dataset's model: its score to quote, whether it is recommended, and how the others stand against it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widebench.analysis.calibrated import calibrated_pooled
from widebench.analysis.cohort.clinical import kept_threshold, most_specificity
from widebench.analysis.cohort.correction import Estimate, estimate, optimism_of
from widebench.analysis.cohort.folds import Folds
from widebench.analysis.cohort.pooling import scored
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.inputs.selection import with_roles
from widebench.analysis.options import AnalysisOptions
from widebench.analysis.significance import holm_adjusted
from widebench.analysis.ties import against_the_best
from widebench.data.facts import DatasetFacts
from widebench.data.findings import Finding
from widebench.protocol.grid import FULL, Cell, main_cell
from widebench.tasks import METRICS, TASKS
from widebench.tasks.task import HeldOut, Metric, joined

COMPARISONS = [
    *("model", "role", "standing", "metric", "score"),
    *("difference", "low", "high", "p", "p_holm", "folds", "failed_fits"),
]


class ScoreToQuote(NamedTuple):
    """A row of the table `estimate`. Where a finding spoils the dataset, it has no score."""

    model: str
    cell: str
    metric: str
    candidates: int
    apparent: float = np.nan
    corrected: float = np.nan
    low: float = np.nan
    high: float = np.nan
    chance: float = np.nan
    better_than_chance: bool = False
    too_few_data: bool = False  # not shown to be better than chance, but a useful score is not ruled out
    ranks_well: bool = False  # not better than chance, but some model orders the samples better than chance
    ranking_model: str | None = None
    ranking_metric: str | None = None
    ranking_score: float = np.nan
    ranking_low: float = np.nan
    ranking_high: float = np.nan
    recommended: bool = False
    spoilt_by: str | None = None  # the kinds of the findings
    repeats: int = 0  # that it rests on


class Calling(NamedTuple):
    """A row of the table `operating_points`: how the chosen model calls a sample positive."""

    model: str
    positive: Any
    threshold: float
    specificity: float
    prevalence: float
    probabilities: bool
    most_specificity: float
    model_threshold: float  # from which its own labels are positive, if that is not simply the likelier class


@dataclass(frozen=True)
class Choice:
    """The best of a dataset's candidates, by its score over all held-out samples."""

    folds: Folds
    options: AnalysisOptions
    metric: Metric
    model: str
    cell: Cell
    found: Estimate  # even where it is spoilt, so show `estimate`
    in_place_of: "Choice | None" = None  # the best, if the user named this model instead

    @property
    def dataset(self) -> str:
        return self.folds.dataset

    @property
    def facts(self) -> DatasetFacts:
        return self.folds.facts

    @property
    def spoiling(self) -> list[Finding]:
        """The findings that keep its scores from being quoted."""
        return self.folds.result_set.spoiling(self.dataset)

    @property
    def holds_out_cohorts(self) -> bool:
        return self.folds.result_set.holds_out_cohorts(self.dataset)

    @property
    def optimism(self) -> float:
        """By how much the correction made its score worse."""
        return optimism_of(self.found.apparent, self.found.corrected, self.metric)

    @cached_property
    def predictions(self) -> list[list[HeldOut]]:
        """Its held-out predictions, as repeats of folds."""
        return self.folds.predictions(self.model, self.cell)

    @cached_property
    def estimate(self) -> ScoreToQuote:
        """Its score to quote, and whether it is recommended."""
        found, repeats = self.found, len(self.folds.labels) // self.facts.folds
        row = ScoreToQuote(self.model, str(self.cell), self.metric.name, found.candidates, repeats=repeats)
        if self.spoiling:
            return row._replace(spoilt_by=", ".join(dict.fromkeys(finding.kind for finding in self.spoiling)))
        by_order = TASKS[self.facts.task].by_order
        scores = {name: value for name, value in found._asdict().items() if name in row._fields}
        row = row._replace(**scores, recommended=found.better_than_chance, ranking_metric=by_order.name)
        if found.better_than_chance or not (best := _best(self.folds, self.options, by_order)):
            return row
        # A model can order the samples well and still score no better than chance, as when it calls no one a case.
        # So a useful score is ruled out only if it is ruled out for the order too.
        order = best.found
        return row._replace(
            too_few_data=found.too_few_data or order.too_few_data or order.better_than_chance,
            ranks_well=order.better_than_chance,
            ranking_model=best.model,
            ranking_score=order.corrected,
            ranking_low=order.low,
            ranking_high=order.high,
        )

    @cached_property
    def point(self) -> Calling | None:
        """How it calls a sample positive, or None if there is no positive class."""
        repeats, point = self.predictions, self.options.point
        if (positive := repeats[0][0].positive) is None:
            return None
        shares = kept_threshold(repeats, point), point.specificity, point.prevalence
        threshold, specificity, prevalence = (np.nan if share is None else share for share in shares)
        label, probabilities = self.facts.classes[positive].label, repeats[0][0].fits[0].probabilities is not None
        most, by_model = most_specificity(repeats), _model_threshold(repeats)
        return Calling(self.model, label, threshold, specificity, prevalence, probabilities, most, by_model)

    @property
    def preferred_to(self) -> list[str]:
        """The ranked models that score higher, but not by enough to displace it."""
        table, sign = self.comparisons, 1 if self.metric.higher_is_better else -1
        ahead = table["model"][
            (table["standing"] == "tied") & (table["role"] == "ranked") & (sign * table["difference"] > 0)
        ]
        preference = self.folds.result_set.preference
        return [model for model in ahead if preference(model) < preference(self.model)]

    def rivals(self, standing: str) -> list[str]:
        """Return the ranked models of this standing, best first."""
        table = self.comparisons
        return table["model"][(table["role"] == "ranked") & (table["standing"] == standing)].tolist()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A row for each model of its cell: its score over all held-out samples, and that less the chosen one's."""
        table = pd.DataFrame([*self._tested(), *self._dropped()], columns=COMPARISONS)
        table = table.assign(metric=self.metric.name, role=table["model"].map(self.folds.result_set.models["role"]))
        rivals = (table["role"] == "ranked") & table["p"].notna()
        table.loc[rivals, "p_holm"] = holm_adjusted(table["p"][rivals].to_numpy(float))
        return table.sort_values("role", key=lambda role: role != "ranked", kind="stable", ignore_index=True)

    def _tested(self) -> list[dict[str, Any]]:
        """Return the rows of the models that have every fold, the chosen one first and then the best."""
        folds, metric, alpha = self.folds, self.metric, self.options.alpha
        keys = folds.table(self.cell, "fit").dropna()  # the constant model's where a fit failed
        scores, test = calibrated_pooled(list(folds.repeats(keys)), metric, all_rows=self.cell.samples == FULL)
        sign = -1 if metric.higher_is_better else 1
        errors, chosen = sign * scores, keys.index.get_loc(self.model)
        models = sorted(np.flatnonzero(np.isfinite(errors)).tolist(), key=lambda at: (at != chosen, errors[at]))
        roles = folds.result_set.models.loc[keys.index, "role"].to_numpy()
        failed = (folds.table(self.cell, "status").loc[keys.index] == "failed").sum(axis=1).tolist()
        span, rows = metric.bounds[1] - metric.bounds[0], []
        compared = against_the_best(test, errors, chosen, models, roles == "ranked", alpha, self.options.holm)
        for at, (by_test, p) in compared.items():
            row: dict[str, Any] = {"model": keys.index[at], "score": scores[at]}
            row |= {"folds": keys.shape[1], "failed_fits": failed[at]}
            if at == chosen:
                rows.append(row | {"standing": "chosen"})
                continue
            behind = test.interval(at, chosen, alpha)  # as errors
            gap, (low, high) = scores[at] - scores[chosen], np.sort(np.clip(sign * np.array(behind), -span, span))
            if self.in_place_of and behind[1] < 0:
                by_test = "better"
            standing = "failed" if failed[at] else self._standing(by_test, roles[at], behind[0])
            row |= {"standing": standing, "difference": gap, "low": low, "high": high, "p": p}
            rows.append(row)
        return rows

    def _standing(self, by_test: str, role: str, least_gap: float) -> str:
        """Return a model's standing. Against an unranked model, the luck of having been chosen does not count."""
        if role == "baseline" and self.found.better_than_chance:
            return "worse"  # as the constant model is no better than chance, this is one question with one answer
        if np.isnan(least_gap):
            return "too few groups"
        is_lucky = role == "baseline" or (role != "ranked" and least_gap <= self.optimism)
        return "tied" if by_test == "worse" and is_lucky else by_test

    def _dropped(self) -> list[dict[str, Any]]:
        """Return the rows of the models that racing dropped, each compared on the folds that it had."""
        keys, statuses, rows = self.folds.fits(self.cell), self.folds.table(self.cell, "status"), []
        for model in statuses.index[(statuses == "dropped").any(axis=1)]:
            both = keys.loc[[model, self.model]].dropna(axis=1)
            dropped, chosen = scored(self.folds.repeats(both), self.metric).scores
            row = {"model": model, "standing": "dropped", "difference": dropped - chosen}
            rows.append(row | {"folds": both.shape[1], "failed_fits": 0})
        return rows


def _model_threshold(repeats: list[list[HeldOut]]) -> float:
    """Return about the probability from which a model's own labels are positive, if they are not just the likelier.

    It is NaN if they are, and for more than two classes. Each fold's model may have had its own threshold.
    """
    rows = joined([fold for folds in repeats for fold in folds])
    (fit,) = rows.fits
    if fit.probabilities is None or rows.classes != 2 or (fit.predicted == fit.probabilities.argmax(1)).all():
        return np.nan
    return float(np.quantile(fit.probabilities[:, rows.positive], np.mean(fit.predicted != rows.positive)))


def choose(
    result_set: ResultSet,
    dataset: str,
    options: AnalysisOptions,
    among: Collection[str] | None = None,
    beside: Collection[str] = (),
    only_this_cell: bool = False,
) -> Choice | None:
    """Return the best candidate, or None if no ranked model has finished without a failure.

    The candidates are the ranked models at each feature cap of the cell's sample budget, if all their fits are done
    or racing dropped them. With `among`, it is as if only those had run, with the models `beside` them as references.
    """
    if result_set.held_out is None or options.cell is None:
        return None
    if among is not None:
        others = [name for name in result_set.models.index if name not in among and name not in beside]
        result_set = with_roles(result_set, among, others, beside)
    if only_this_cell:
        result_set = replace(result_set, cells=[options.cell])
    folds = Folds(result_set, dataset, options.cell)
    return _best(folds, options, METRICS[result_set.datasets.loc[dataset, "metric"]]) if folds.labels else None


def choose_or_take(result_set: ResultSet, dataset: str, options: AnalysisOptions) -> Choice | None:
    """Return the best candidate, or the model that the options name, with the score that it would have alone."""
    best = choose(result_set, dataset, options)
    if best is None or options.model in (None, best.model):
        return best
    alone = choose(result_set, dataset, options, [str(options.model)])
    return alone and replace(alone, folds=best.folds, in_place_of=best)


def _best(folds: Folds, options: AnalysisOptions, metric: Metric) -> Choice | None:
    caps = [cell for cell in folds.result_set.cells if cell.samples == folds.cell.samples]
    # The order settles ties and the random draws, so it must not depend on the cell that is shown.
    first = main_cell(caps)
    caps.sort(key=lambda cell: cell != first)
    finished: dict[tuple[Cell, str], tuple] = {}  # each candidate's fits, with None for those that racing dropped
    ranked = set(folds.result_set.ranked)
    for cell in caps:
        fits, statuses = folds.table(cell, "fit"), folds.table(cell, "status").to_numpy()
        for model, own, status in zip(fits.index, np.where(statuses == "ok", fits, None), statuses, strict=True):
            if model in ranked and {*status} <= {"ok", "dropped"}:
                finished[cell, model] = tuple(own)
    first_with: dict[tuple, tuple[Cell, str]] = {}  # caps above the table's width repeat fits that were tried only once
    for candidate, its_fits in finished.items():
        first_with.setdefault(its_fits, candidate)
    candidates, keys = list(first_with.values()), pd.DataFrame(list(first_with), columns=folds.labels, dtype=object)
    preferences = np.array([folds.result_set.preference(model) for _, model in candidates])
    fitted = keys.notna().to_numpy()
    if keys.empty or (found := estimate(folds.repeats(keys), metric, fitted, preferences=preferences)) is None:
        return None
    cell, model = candidates[found.chosen]
    is_shown = finished.get((folds.cell, model)) == finished[cell, model]
    return Choice(folds, options, metric, model, folds.cell if is_shown else cell, found)
