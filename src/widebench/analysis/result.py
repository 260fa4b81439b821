"""The result of an analysis: every table, each declared once here, and every decision that is shown."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pandas as pd

from widebench.analysis import caveats
from widebench.analysis.benchmark import comparing, curves, diagnostics, membership, profiles, starting, subsets
from widebench.analysis.benchmark.cell_results import CellResults
from widebench.analysis.benchmark.standings import Standings, possible_tests
from widebench.analysis.cohort import feature_value, tables
from widebench.analysis.cohort.choice import COMPARISONS, Choice, ScoreToQuote, choose, choose_or_take
from widebench.analysis.cohort.signature import FEATURES, Signature, stored_signatures
from widebench.analysis.inputs.fallbacks import adaptive_units
from widebench.analysis.inputs.partial import GO_ON, Partial, opening_cell, progress, whole_part
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.inputs.selection import with_modality, without_spoilt
from widebench.analysis.options import AnalysisOptions
from widebench.data.findings import Finding
from widebench.errors import UserError, counted, listed, require_known
from widebench.protocol.grid import Cell, parse_cell

T = TypeVar("T")
TABLES: list[str] = []  # what --show takes
MAIN_TABLES: list[str] = []  # the keys of the JSON among them
_SCORE_COLUMNS = ["mean_score", "sd", "mean_error", "score", "low", "high", "gain", "best_other_score"]
_MOST_DATASETS_TO_DETAIL = 10


def table(method: Callable[..., T]) -> Callable[..., T]:
    """Declare a method as a table that can be asked for by name."""
    TABLES.append(method.__name__)
    return method


def main_table(method: Callable[[Any], pd.DataFrame]) -> cached_property[pd.DataFrame]:
    """Declare a method as a table that is an attribute, and a key of the JSON."""
    MAIN_TABLES.append(method.__name__)
    return cached_property(table(method))


class Result:
    """Tables about one set of results, each computed when asked for. docs/results.md describes them.

    `stored` is all that was read. `result_set` is what the tables rest on: the whole comparisons, on the datasets that
    no finding spoils. If all are spoilt it keeps them, `is_spoilt` is true, and the tables have no scores.
    """

    def __init__(self, results: ResultSet, options: AnalysisOptions, kept: dict[Any, Any] | None = None) -> None:
        self._given = results
        self._kept = {} if kept is None else kept  # shared by the analyses that `varied` gives
        self.stored = with_modality(results, options.modality)
        self._whole = self.stored
        if not options.every_unit:
            self._whole = self._keep(("whole", options.modality), lambda: whole_part(self.stored))
        self.result_set = self._whole if options.every_unit else without_spoilt(self._whole)
        self.is_spoilt = not options.every_unit and len(self.spoiling) == len(self.stored.datasets)
        cell = options.cell or (opening_cell(self.stored, self.result_set) if results.cells else None)
        self.options = replace(options, cell=self._known(cell), test=options.test or possible_tests(results)[-1])
        self._refuse_impossible()

    def __repr__(self) -> str:
        present = self.standings.results.present
        datasets, models = len(present), present.any(0).sum()
        return f"<Analysis of {self.result_set.name!r}: {datasets} datasets, {models} ranked models>"

    def varied(self, **options: Any) -> Self:
        """Return the analysis at another cell, test, anchor, point or view of the units, sharing what is computed."""
        return type(self)(self._given, replace(self.options, **options), self._kept)

    def under_metric(self, metric: str) -> Self:
        """Return the analysis by another of the result set's `metrics`."""
        assert self._given.for_metric is not None
        shared = {name: self._kept.setdefault(name, {}) for name in ("tests", "choices")}  # their keys name the metric
        return type(self)(self._given.for_metric(metric), self.options, shared)

    # What the tables must be read with.

    @property
    def settings(self) -> dict[str, Any]:
        """The options in force, with the defaults that the results settled."""
        options, standings = self.options, self.standings
        return {
            "cell": options.cell and str(options.cell),
            "metric": standings.metric,
            "model": options.model,
            "test": options.test,
            "alpha": options.alpha,
            "anchor": standings.anchor,
            "unit": options.unit,
            "failures": options.failures,
            "modality": options.modality,
            "holm": options.holm,
            "exact_ties": options.exact_ties,
            "stricter_test": standings.stricter and standings.stricter.name,
            **vars(options.point),
        }

    @cached_property
    def partial(self) -> Partial | None:
        """How far an unfinished run has come and what the tables rest on, or None if it is finished."""
        key = "partial", self.options.cell, self.options.modality, self.options.every_unit
        return self._keep(key, lambda: progress(self.stored, self._statuses, self._whole, self.options.cell))

    @cached_property
    def spoiling(self) -> dict[str, list[Finding]]:
        """The findings that keep a dataset's scores from being quoted, for each dataset that has any."""
        return {name: found for name in self.stored.datasets.index if (found := self.stored.spoiling(name))}

    @property
    def alerts(self) -> list[str]:
        """The warnings that come before the answer: what spoils a dataset, and that the run is unfinished."""
        said = [found.message for findings in self.spoiling.values() for found in findings]
        if self.spoiling and not self.is_spoilt:
            said.append(f"So {listed(self.spoiling)} gets no score, and is left out of the ranking.")
        return [*said, self.partial.message] if self.partial else said

    @property
    def has_many_datasets(self) -> bool:
        """Whether what the checks found in single datasets would bury the answer."""
        return len(self.stored.datasets) > _MOST_DATASETS_TO_DETAIL

    @property
    def remarks(self) -> list[str]:
        """What the checks warned of in the data, and left as it was."""
        return [found.message for found in self.stored.findings("note") if found.severity != "info"]

    @cached_property
    def cautions(self) -> list[str]:
        """The warnings that leave the verdict true. That of one cohort rests on no mean over folds."""
        said = [*self.remarks, *self.result_set.warnings, *caveats.result_caveats(self.standings, self.units)]
        if not self.is_one_cohort:
            said += self._about_means
        said += caveats.other_cell_caveats(self.stored, self._statuses, self.options.cell)
        if (self.options.point.shares or self.options.point.horizon) and not self.is_spoilt:
            said += tables.point_caveats(self.options.point, self.choices, self.clinical)
        return said

    @property
    def warnings(self) -> list[str]:
        """What to know before quoting any of the tables."""
        return list(dict.fromkeys([*self.alerts, *self.cautions, *self._about_means]))

    @property
    def _about_means(self) -> list[str]:
        return [*caveats.fold_caveats(self.standings, self.result_set), *caveats.frontier_caveats(self.standings)]

    @main_table
    def findings(self) -> pd.DataFrame:
        """What the checks found in each dataset, and what was done about it."""
        facts = self.stored.facts
        rows = [
            {"dataset": name, **found.as_dict()}
            for name in self.stored.datasets.index.intersection(list(facts))
            for found in facts[name].findings
        ]
        return pd.DataFrame(rows, columns=["dataset", "kind", "severity", "action", "message"])

    @main_table
    def failed_fits(self) -> pd.DataFrame:
        """How many of each model's fits failed on each dataset, by cause."""
        failed = self.units[self.units["status"] == "failed"]
        return failed.groupby(["dataset", "model", "reason"], dropna=False).size().reset_index(name="failed_fits")

    @property
    def passed_over(self) -> list[str]:
        """The ranked models that cannot be recommended, as fits of theirs failed."""
        units = self.result_set.units(self.options.cell) if self.is_one_cohort else self.units
        return sorted(self.result_set.ranked.intersection(units["model"][units["status"] == "failed"]))

    # Each dataset's chosen model. These need predictions.

    @property
    def is_one_cohort(self) -> bool:
        """Whether the ranking is on one dataset with predictions, whose verdict goes by scores over all samples."""
        return len(self.standings.results.datasets) == 1 and self.result_set.held_out is not None

    @property
    def choices(self) -> list[Choice]:
        """The chosen model of each dataset that has one and is not spoilt."""
        return [choice for choice in self._every_choice if not choice.spoiling]

    @property
    def only_choice(self) -> Choice | None:
        """The chosen model, if the ranking is on one dataset and that has one."""
        names = self.standings.results.datasets.index
        return next((choice for choice in self.choices if choice.dataset in names), None) if len(names) == 1 else None

    def choice(self, dataset: str, model: str | Collection[str] | None = None, only_this_cell: bool = False) -> Choice:
        """Return a dataset's chosen model, among the caps on features or at this cell alone.

        Given another model, or several, it is what would have been chosen if only those had run.
        """
        among = [model] if isinstance(model, str) else model
        for name in among or ():
            require_known("model in this run named", name, self.stored.models.index)
        best = next((choice for choice in self._every_choice if choice.dataset == dataset), None)
        if best and (model is None or model == best.model) and (best.cell == self.options.cell or not only_this_cell):
            return best
        if found := choose(self._whole, dataset, self.options, among, only_this_cell=only_this_cell):
            return found
        who = f"Model {listed(map(repr, among))} has not" if among else "No model has"
        units = self.stored.units(self.options.cell)
        finish = caveats.how_to_finish(units[(units["dataset"] == dataset) & units["model"].isin(among or ())])
        raise UserError(
            f"{who} finished every fold of {dataset} at {self.options.cell} without a failure, so it has no score. "
            f"{finish}, or choose another --model or --cell."
        )

    def kept_out(self, choice: Choice) -> dict[Cell, list[str]]:
        """Return, for each other cap on features, the models that were no candidates as some fit did not end well."""
        cell, found = self.options.cell, {}
        for other in self.result_set.cells:
            if cell and other.samples == cell.samples and other != cell:
                units = self.stored.units(other)
                units = units[(units["dataset"] == choice.dataset) & units["fold"].isin(choice.folds.labels)]
                if models := sorted(set(units["model"][units["status"] != "ok"])):
                    found[other] = models
        return found

    @main_table
    def estimate(self) -> pd.DataFrame:
        """A row for each dataset: the chosen model, and its score corrected for the choice, with a 95% interval."""
        rows = [(choice.dataset, *choice.estimate, self.partial is not None) for choice in self._every_choice]
        return pd.DataFrame(rows, columns=["dataset", *ScoreToQuote._fields, "partial"])

    @main_table
    def comparisons(self) -> pd.DataFrame:
        """Each model's score over all held-out samples, and its standing against the chosen one."""
        return self._by_dataset(lambda choice: choice.comparisons, COMPARISONS)

    @main_table
    def differences(self) -> pd.DataFrame:
        """Each model against the chosen one, and that against the constant model and the references, with intervals."""
        return self._by_dataset(tables.differences, tables.DIFFERENCES)

    @main_table
    def dropped(self) -> pd.DataFrame:
        """Each model that racing dropped, with its difference from the chosen one on the folds that it had."""
        return self._by_dataset(tables.dropped, tables.DROPPED)

    @main_table
    def cohorts(self) -> pd.DataFrame:
        """Each model's score and interval on each held-out cohort."""
        return self._by_dataset(tables.cohorts, tables.COHORTS)

    @main_table
    def cohort_means(self) -> pd.DataFrame:
        """Each model's mean score over the held-out cohorts, and their spread."""
        return self._by_dataset(tables.cohort_means, tables.COHORT_MEANS)

    @main_table
    def cohort_measures(self) -> pd.DataFrame:
        """The chosen model's sensitivity, specificity and calibration in each held-out cohort, and what collapsed."""
        return self._by_dataset(tables.cohort_measures, tables.COHORT_MEASURES)

    @main_table
    def clinical(self) -> pd.DataFrame:
        """The chosen model's further measures, such as calibration and sensitivity, with intervals."""
        return self._by_dataset(tables.measures, tables.MEASURES)

    @main_table
    def classes(self) -> pd.DataFrame:
        """Each class's sensitivity, specificity and predictive values with intervals, where there are more than two."""
        return self._by_dataset(tables.classes, tables.CLASSES)

    @main_table
    def operating_points(self) -> pd.DataFrame:
        """The positive class, threshold and prevalence that `clinical` refers to."""
        return self._by_dataset(tables.operating_point, tables.OPERATING_POINTS)

    @main_table
    def horizons(self) -> pd.DataFrame:
        """For survival, the time that `clinical` and `calibration` refer to, and how far the weighted metrics look."""
        return self._by_dataset(tables.horizon, tables.HORIZONS)

    @cached_property
    @table
    def calibration(self) -> pd.DataFrame:
        """The points of the chosen model's calibration plot."""
        return self._by_dataset(tables.calibration, tables.CALIBRATION)

    @cached_property
    @table
    def net_benefit(self) -> pd.DataFrame:
        """The chosen model's net benefit at each threshold, beside that of treating all."""
        return self._by_dataset(tables.net_benefit, tables.NET_BENEFIT)

    @cached_property
    @table
    def risk_groups(self) -> pd.DataFrame:
        """Kaplan-Meier curves of the held-out samples that the chosen model put at low and at high risk."""
        return self._by_dataset(tables.risk_groups, tables.RISK_GROUPS)

    @main_table
    def added_value(self) -> pd.DataFrame:
        """A row for each dataset with covariates: what the features add to them, corrected for the choice."""
        return self._by_dataset(feature_value.added_value, feature_value.ADDED_VALUE)

    @main_table
    def block_value(self) -> pd.DataFrame:
        """A row for each block, and a last one for all joined: its best model, and its worth."""
        return self._by_dataset(feature_value.block_value, feature_value.BLOCK_VALUE)

    @cached_property
    def signatures(self) -> list[Signature]:
        """The stored signature of each dataset that has one."""
        return stored_signatures(self)

    @main_table
    def signature(self) -> pd.DataFrame:
        """The features of each dataset's stored signature."""
        parts = [found.features.assign(model=found.model) for found in self.signatures]
        return _joined(parts, [*FEATURES, "model"])

    @main_table
    def panel_sizes(self) -> pd.DataFrame:
        """The score of each size of panel of those signatures' models."""
        return _joined([found.sizes for found in self.signatures], feature_value.PANEL_SIZES)

    # The ranking, by means over folds.

    @cached_property
    def standings(self) -> Standings:
        """The chosen cell's ratings, scores and frontier."""
        return self._standings(self.options.cell)

    @property
    def units(self) -> pd.DataFrame:
        """The chosen cell's units, each with the error that counts for it."""
        return self._units(self.options.cell)

    @main_table
    def leaderboard(self) -> pd.DataFrame:
        """A row for each ranked model, best first: Elo, the averages and the frontier counts."""
        return self._quotable(self.standings.leaderboard)

    @main_table
    def frontier(self) -> pd.DataFrame:
        """A row for each dataset and ranked model: its status and significant rank."""
        return self._quotable(self.standings.frontier)

    @main_table
    def references(self) -> pd.DataFrame:
        """The constant model and the references: rated against the ranked models, but not among them."""
        return self._quotable(self.standings.references)

    @main_table
    def scores(self) -> pd.DataFrame:
        """A row for each dataset and model: its mean over folds, their spread, and its standing against the best."""
        scores = self.standings.scores
        best = self.only_choice and (self.only_choice.in_place_of or self.only_choice)
        if best and best.cell != self.options.cell:
            best = choose(self._whole, best.dataset, self.options, only_this_cell=True)
        if best:  # one cohort has one standing for a model: that of its verdict
            compared = best.comparisons.set_index("model")
            standing = scores["model"].map(compared["standing"].replace("chosen", "best"))
            tied = standing.isin(["best", "tied", "too few groups"]).astype("boolean").mask(standing.isna())
            scores = scores.assign(tied_with_best=tied, standing=standing, p_value=scores["model"].map(compared["p"]))
        return self._quotable(scores)

    @property
    def every_modality(self) -> Self:
        """The analysis on the datasets of all modalities, on which the advice for one of them draws too."""
        return self.varied(modality=None, anchor=None) if self.options.modality else self

    @table
    def try_first(self) -> pd.DataFrame:
        """Return the models to try first for each modality, task and number of samples, and what that rests on."""
        whole, shown = self.every_modality, self.options.cell
        cells = sorted(whole.result_set.cells, key=lambda cell: (shown and cell.features == shown.features, cell.order))
        one_a_size = sorted({cell.samples: cell for cell in cells}.values(), key=lambda cell: cell.order)
        wanted: Sequence[Cell | None] = one_a_size if cells else [shown]
        by_cell = {cell: whole._standings(cell) for cell in wanted}
        usable = {cell: standings for cell, standings in by_cell.items() if standings.results.present.any()}
        return starting.try_first(usable, self.options.modality)

    @table
    def models(self) -> pd.DataFrame:
        """Return each ranked model's licence, place, cost and failures, and where it is irreplaceable."""
        return profiles.profiles(self.standings, self._statuses)

    @table
    def pairs(self) -> pd.DataFrame:
        """Return every two models' Elo difference and win score, with intervals."""
        return comparing.pairs(self.standings)

    @table
    def by_modality(self) -> pd.DataFrame:
        """Return a leaderboard for each modality."""
        return self._quotable(subsets.leaderboards_by(self.standings, "modality"))

    @table
    def by_task(self) -> pd.DataFrame:
        """Return a leaderboard for each task."""
        return self._quotable(subsets.leaderboards_by(self.standings, "task"))

    @table
    def cost(self) -> pd.DataFrame:
        """Return each model's score against its median fit time, fastest first, with the Pareto front."""
        return self._quotable(comparing.cost(self.standings))

    @table
    def fallbacks(self) -> pd.DataFrame:
        """Return each memory failure, and the sample budget that stands in for it in the adaptive view."""
        return adaptive_units(self.result_set, self.options.cell)[1]

    @table
    def grid(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return each cell's leaderboard, on all the datasets that enter it."""
        return self._quotable(subsets.grid_leaderboards(self._grid(cells)))

    @table
    def grid_frontier(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return each cell's frontier."""
        return self._quotable(subsets.grid_frontier(self._grid(cells)))

    @table
    def rank_paths(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return each cell's ranking, on the datasets and models common to the cells."""
        return subsets.rank_paths(self._grid(cells))

    @table
    def cell_correlations(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the Spearman correlations between the rankings of `rank_paths`."""
        return subsets.cell_correlations(self._grid(cells))

    @table
    def curves(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return each model's score on each dataset as samples, or features, are added, with intervals."""
        units = {cell: self._units(cell) for cell in self._cells(cells)}
        return self._quotable(curves.learning_curves(units, self.result_set.datasets, self.options.alpha))

    @table
    def trends(self, cells: Iterable[str] | None = None) -> pd.DataFrame:
        """Return whether each curve was still improving over its last doubling."""
        units = {cell: self._units(cell) for cell in self._cells(cells)}
        key = "trends", tuple(units), self._view(None)
        found = self._keep(key, lambda: curves.trends(units, self.result_set.datasets, self.options.alpha))
        return self._quotable(found.copy())

    @table
    def significant_ranks(self) -> pd.DataFrame:
        """Return on how many datasets each model has each significant rank."""
        return diagnostics.significant_ranks(self._tested)

    @table
    def metric_correlations(self) -> pd.DataFrame:
        """Return the Pearson correlations among the ways of ranking, over the leading models."""
        return diagnostics.metric_correlations(self.standings)

    @table
    def hypothetical_rank(self) -> pd.DataFrame:
        """Return where the averages would place a model with one fixed rank on every fold."""
        return diagnostics.at_fixed_rank(self.standings)

    @table
    def hypothetical_wins(self) -> pd.DataFrame:
        """Return where the averages would place a model that is first on some datasets and last on the rest."""
        return diagnostics.first_or_last(self.standings)

    @table
    def alpha_sensitivity(self) -> pd.DataFrame:
        """Return the frontier counts at other levels of the test."""
        return diagnostics.alpha_sensitivity(self._tested)

    @table
    def tuning(self) -> pd.DataFrame:
        """Return how often tuning and ensembling beat each method's default."""
        return membership.tuning(self._tested)

    @table
    def automl(self) -> pd.DataFrame:
        """Return the frontier counts without and with the AutoML systems."""
        return membership.with_and_without_automl(self._tested)

    @table
    def families(self) -> pd.DataFrame:
        """Return the frontier counts of each family of models."""
        return membership.families(self._tested)

    @table
    def history(self, since: str | None = None) -> pd.DataFrame:
        """Return each model's counts when it arrived, and now. Models dated up to `since` are there from the start."""
        return membership.history(self._tested, since)

    @table
    def history_by_dataset(self, since: str | None = None) -> pd.DataFrame:
        """Return the rows that `history` counts."""
        return membership.history_by_dataset(self._tested, since)

    @table
    def strategy(self) -> pd.DataFrame:
        """Return the order in which to try models on a new dataset."""
        return membership.strategy(self._tested)

    @table
    def smallest_set(self) -> pd.DataFrame:
        """Return the fewest models that reach the frontier on every dataset."""
        return membership.smallest_set(self._tested)

    def contribution(self, model: str) -> pd.DataFrame:
        """Return whether one model extends, reaches or misses the frontier of the rest, on each dataset."""
        return self._quotable(membership.contribution(self._tested, model))

    def _keep(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @property
    def _statuses(self) -> pd.DataFrame:
        return self._keep(("statuses", self.options.modality), self.stored.statuses)

    def _view(self, cell: Cell | None) -> tuple[Any, ...]:
        """Return what a cell's units depend on."""
        return cell, self.options.modality, self.options.failures, self.options.every_unit

    def _quotable(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of the ranking, without its scores if they are spoilt."""
        if not self.is_spoilt:
            return table
        return table.assign(**dict.fromkeys(table.columns.intersection(_SCORE_COLUMNS), float("nan")))

    @property
    def _every_choice(self) -> list[Choice]:
        options = replace(self.options, test=None, anchor=None, failures="strict")

        def make() -> list[Choice]:
            if self._whole.held_out is None:
                return []
            # A finished run's choice on a dataset is the same whichever others are analysed with it, and however.
            is_finished = self._keep("finished", lambda: self._given.statuses()["status"].ne("pending").all())
            made, alike = self._kept.setdefault("choices", {}) if is_finished else {}, replace(options, modality=None)
            keys = [(name, metric, alike) for name, metric in sorted(self._whole.datasets["metric"].items())]
            made |= {key: choose_or_take(self._whole, key[0], self.options) for key in keys if key not in made}
            return [made[key] for key in keys if made[key]]

        return self._keep(("choices", options), make)

    def _by_dataset(self, make: Callable[[Choice], pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
        """Return one table of each dataset's chosen model, joined. A spoilt dataset has no rows."""
        parts = [(choice.dataset, make(choice)) for choice in self.choices]
        columns = ["dataset", *columns]
        return _joined([part.assign(dataset=name)[columns] for name, part in parts if len(part)], columns)

    def _units(self, cell: Cell | None) -> pd.DataFrame:
        def make() -> pd.DataFrame:
            adaptive = self.options.failures == "adaptive"
            return adaptive_units(self.result_set, cell)[0] if adaptive else self.result_set.units(cell)

        return self._keep(("units", self._view(cell)), make)

    def _cell_results(self, cell: Cell | None) -> CellResults:
        def make() -> CellResults:
            tests = self._kept.setdefault("tests", {})
            return CellResults.from_units(self._units(cell), self.result_set, cell, self.options.exact_ties, tests)

        return self._keep(("errors", self._view(cell)), make)

    def _standings(self, cell: Cell | None) -> Standings:
        key = "standings", self._view(cell), self.options.anchor
        first = self._keep(key, lambda: Standings(self._cell_results(cell), self.options))
        return first if first.options.test == self.options.test else first.under(self.options.test)

    @property
    def _tested(self) -> Standings:
        """For tables that would be all ties, and so no finding, if the test could not reject."""
        if not self.standings.test.can_reject().any():
            raise UserError(
                f"With at most {counted(self.standings.results.datasets['folds'].max(), 'fold')} a dataset, the "
                f"{self.options.test} test can find no difference at alpha = {self.options.alpha:g}. Add folds."
            )
        return self.standings

    def _known(self, cell: Cell | None) -> Any:
        cells = self._given.cells
        if cell is not None and cell not in cells:
            others = f"Choose from {listed(cells, most=28)}." if cells else "It has no grid: leave out --cell."
            raise UserError(f"{self._given.name} has no results at the cell {cell}. {others}")
        return cell

    def _cells(self, names: Iterable[str] | None) -> list[Cell]:
        if not self.result_set.cells:
            raise UserError(
                f"{self.result_set.name} has no grid of cells. Use a run with several --features or --samples."
            )
        if names is None:
            return list(self.result_set.cells)
        chosen = map(parse_cell, [names] if isinstance(names, str) else names)
        return [self._known(cell) for cell in dict.fromkeys(chosen)]

    def _grid(self, names: Iterable[str] | None) -> dict[Cell, Standings]:
        """Return the cells in which some model can be ranked."""
        grid = {cell: found for cell in self._cells(names) if (found := self._standings(cell)).results.present.any()}
        if not grid:
            raise UserError("No model can be ranked in those cells yet. Finish the run, or choose other --cells.")
        return grid

    def _refuse_impossible(self) -> None:
        options, everyone = self.options, self._cell_results(self.options.cell)
        scored = everyone.models.index[everyone.present.any(0)].intersection(self.result_set.ranked)
        if scored.empty:
            raise UserError(self._why_nothing_is_ranked())
        if options.anchor not in (None, "mean"):
            require_known("ranked model", options.anchor, ["mean", *scored])
        if options.test == "calibrated" and everyone.held_out is None:
            raise UserError(
                "The calibrated test needs each sample's predictions and group, which only a widebench run has. "
                "Use --test corrected-t."
            )
        if options.test == "corrected-t" and everyone.datasets["test_share"].isna().any():
            raise UserError(
                "The corrected-t test needs the ratio of held-out rows to training rows. "
                "Pass it as --test-share: 0.25 for 5-fold cross-validation."
            )

    def _why_nothing_is_ranked(self) -> str:
        results, cell = self.result_set, self.options.cell
        where = f"{results.name} at {cell}" if cell and len(results.cells) > 1 else results.name
        units = self.stored.units(cell)
        if self.partial and not self.options.every_unit and (units["status"] == "pending").any():
            return (
                f"There is no verdict on {where} yet, as no model has finished a whole repeat of the folds "
                f"({self.partial.fits_done:,} of {self.partial.fits_planned:,} fits are done). That says nothing "
                f"about the data or the models. {GO_ON}"
            )
        if results.for_metric:
            finish = caveats.how_to_finish(units[units["model"].isin(results.ranked)])
            advice = f"{finish}, or choose another --metric or --cell."
        else:
            advice = " ".join(results.warnings) or "Check that all models have the same folds, named alike."
        return f"In {where}, no ranked model has a score on every fold of a dataset. {advice}"


def _joined(parts: Iterable[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """Return the tables as one, which has these columns if it is empty."""
    filled = [part for part in parts if len(part)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=columns)
