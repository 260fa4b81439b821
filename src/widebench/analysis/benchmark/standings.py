"""One cell's standings: Elo, the averages, the scores, and the frontier under a test."""

from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.aggregates import aggregates, evaluation_errors, mean_of_present, win_shares
from widebench.analysis.benchmark.cell_results import CellResults
from widebench.analysis.benchmark.elo import Elo, interval
from widebench.analysis.benchmark.frontier import FrontierTest, TestName, frontier_counts, frontier_table, paired_tests
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.inputs.scales import has_the_targets_unit, is_log_loss
from widebench.analysis.options import AnalysisOptions
from widebench.analysis.significance import Among
from widebench.analysis.ties import against_the_best
from widebench.tasks import METRICS, TASK_OF_METRIC, TASKS

PAPERS_TEST: TestName = "wilcoxon"
_DEFAULT_ANCHORS = ("random-forest", "RF")  # ours, and TabBench-Bio's
_SCORES = ["dataset", "model", "metric", "mean_score", "sd", "folds", "fit_seconds", "standing", "p_value"]
_PAPERS_COUNTS = ["irreplaceable", "sufficient", "redundant", "fallible"]


def possible_tests(results: CellResults | ResultSet) -> list[TestName]:
    """Return the tests that these results allow, the strictest last."""
    allowed: dict[TestName, bool] = {
        PAPERS_TEST: True,
        "corrected-t": results.datasets["test_share"].notna().all(),
        "calibrated": results.held_out is not None,
    }
    return [name for name, is_allowed in allowed.items() if is_allowed]


class Standings:
    """The models of one cell, ranked over its datasets by their means over folds."""

    def __init__(self, everyone: CellResults, options: AnalysisOptions) -> None:
        self.options = options
        self._is_ranked = (everyone.models["role"] == "ranked").to_numpy()
        # Every model, and then the ranked ones alone, on the datasets where a ranked one is present.
        self.compared = everyone.take(datasets=np.flatnonzero(everyone.present[:, self._is_ranked].any(1)))
        self.results = self.compared.take(models=self._is_ranked)
        self._strictest = possible_tests(self.results)[-1]
        self._tests: dict[TestName, FrontierTest] = {}
        self._frontiers: dict[TestName, pd.DataFrame] = {}
        self._boards: dict[TestName, pd.DataFrame] = {}

    def under(self, test: TestName | None) -> Self:
        """Return the standings under another test, with the ratings and the scores that have been computed."""
        other = copy(self)
        other.options = replace(self.options, test=test)
        return other

    @property
    def test(self) -> FrontierTest:
        """The test behind the frontier."""
        return self._test_of_ranked(self.options.test or self._strictest)

    @property
    def stricter(self) -> FrontierTest | None:
        """The strictest test that these results allow, unless that is the paper's."""
        return None if self._strictest == PAPERS_TEST else self._test_of_ranked(self._strictest)

    @property
    def papers(self) -> FrontierTest:
        """The test of Tschalzev et al. 2026."""
        return self._test_of_ranked(PAPERS_TEST)

    @cached_property
    def anchor(self) -> str:
        """The model that is rated 1000, or "mean"."""
        scored = self.results.models[self.results.present.any(0)]
        forests = scored.index[scored["family"] == "forest"]
        default = next((name for name in _DEFAULT_ANCHORS if name in (forests if name == "RF" else scored.index)), None)
        wanted = self.options.anchor or default
        return wanted if wanted and wanted in scored.index else "mean"

    @cached_property
    def metric(self) -> str:
        """The metric of `mean_score`. Where tasks are mixed, it is that of the first in `TASKS`."""
        names = set(self.results.datasets["metric"])
        if len(names) > 1 and names <= METRICS.keys():
            first = min((TASK_OF_METRIC[name] for name in names), key=list(TASKS).index)
            names = {name for name in names if TASK_OF_METRIC[name] == first}
        return names.pop() if len(names) == 1 else "error"

    @cached_property
    def errors(self) -> NDArray:
        """The ranked models' errors, shaped (datasets, evaluations, models)."""
        return evaluation_errors(self.results, self.options.unit)

    @cached_property
    def elo(self) -> Elo:
        """The ranked models' ratings."""
        anchor = None if self.anchor == "mean" else self.results.models.index.get_loc(self.anchor)
        return Elo(win_shares(self.errors), anchor)

    def tests_of(self, results: CellResults) -> tuple[FrontierTest, FrontierTest | None]:
        """Return the chosen test and the stricter one, among the models of `results`."""
        return self._test_of(results, self.test.name), self.stricter and self._test_of(results, self.stricter.name)

    def _test_of(self, results: CellResults, name: TestName) -> FrontierTest:
        return FrontierTest(results, name, paired_tests(results, name), self.options.alpha, self.options.holm)

    def _test_of_ranked(self, name: TestName) -> FrontierTest:
        """Return the named test among the ranked models. It reuses the pairs' tests that were made among everyone."""
        if name not in self._tests:
            whole = self._test_of(self.compared, name)
            places = dict(enumerate(np.flatnonzero(self._is_ranked).tolist()))
            paired = cache(lambda dataset: Among(whole.paired(dataset), places))
            self._tests[name] = replace(whole, results=self.results, paired=paired)
        return self._tests[name]

    @cached_property
    def averages(self) -> pd.DataFrame:
        """A row for each ranked model, in the order of their names: Elo and the averages."""
        low, high = interval(self.elo.draws)
        board = self._described(self.results, self.elo.ratings, low, high, self.elo.bounds)
        board["elo_low_is_bound"], board["elo_high_is_bound"] = self.elo.open_limits
        return pd.concat([board, aggregates(self.errors)], axis=1)

    @property
    def order(self) -> NDArray:
        """The positions of the ranked models, best first: by Elo, and then by mean rank."""
        # Rounded, so that equal ratings are not ordered by the solver's noise.
        return np.lexsort([self.averages["mean_rank"].to_numpy().round(9), -self.averages["elo"].to_numpy().round(4)])

    @cached_property
    def references(self) -> pd.DataFrame:
        """The constant model and the references, rated against the ranked models without moving them."""
        outside = np.flatnonzero(~self._is_ranked)
        wins = win_shares(evaluation_errors(self.compared, self.options.unit))
        ratings, limits, bounds = (np.empty(len(outside)), np.empty((2, len(outside))), np.empty(len(outside), bool))
        for position, model in enumerate(outside):
            won, lost = wins[:, model, self._is_ranked], wins[:, self._is_ranked, model]
            ratings[position], draws = self.elo.place(won, lost)
            limits[:, [position]] = interval(draws[:, None])
            bounds[position] = np.isfinite(ratings[position]) and not (won.any() and lost.any())
        results = self.compared.take(models=outside)
        table = self._described(results, ratings, limits[0], limits[1], bounds)
        return self.with_failed_fits(table.assign(role=results.models["role"].to_numpy()))

    @cached_property
    def fit_seconds(self) -> pd.DataFrame:
        """Datasets x models: the median time of a fit, where a model has every fold."""
        results = self.compared
        by_fold = pd.DataFrame(results.fit_seconds.reshape(-1, results.fit_seconds.shape[2]))
        medians = by_fold.median(axis=1).to_numpy().reshape(results.present.shape)
        return pd.DataFrame(medians, results.datasets.index, results.models.index).where(results.present)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each dataset and model, best first, with the stricter test's word on it."""
        results, rows = self.compared, []
        names, scores, seconds = results.models.index.tolist(), results.mean_scores, self.fit_seconds.to_numpy()
        test = self.tests_of(results)[1]
        testable = test.can_reject() if test else np.zeros(len(results.datasets), bool)
        for dataset, (name, about) in enumerate(results.datasets.iterrows()):
            spread = results.of(dataset).std(1, ddof=1) if about["folds"] > 1 else np.full(len(names), np.nan)
            # An imputed score is not the model's own, so it is shown only for want of any other.
            measured, errors = results.measured[dataset], results.means[dataset]
            shown = np.flatnonzero(measured if (measured & self._is_ranked).any() else results.present[dataset])
            order, compared = shown[np.argsort(errors[shown], kind="stable")].tolist(), {}
            if test and testable[dataset] and (ranked := test.order(dataset, self._is_ranked)):
                paired = test.paired(dataset)
                compared = against_the_best(paired, errors, ranked[0], order, self._is_ranked, test.alpha, test.holm)
            for model in order:
                score = about["metric"], scores[dataset, model], spread[model], about["folds"]
                rows.append((name, names[model], *score, seconds[dataset, model], *compared.get(model, (None, np.nan))))
        table = pd.DataFrame(rows, columns=_SCORES)
        tied = table["standing"].isin(["best", "tied"]).astype("boolean").mask(table["standing"].isna())
        table.insert(_SCORES.index("standing"), "tied_with_best", tied)
        table = self.with_failed_fits(table)
        return table.assign(standing=table["standing"].mask(table["failed_fits"] > 0, "failed"))

    @cached_property
    def ranked_scores(self) -> pd.DataFrame:
        """`scores` without the constant model and the references."""
        return self.scores[self.scores["model"].isin(self.results.models.index)]

    @cached_property
    def earned_scores(self) -> pd.DataFrame:
        """`ranked_scores` without those in which a constant prediction stands in for a failed fit."""
        return self.ranked_scores[self.ranked_scores["failed_fits"] == 0]

    @cached_property
    def best_earned(self) -> pd.DataFrame:
        """The rows of `earned_scores` that have their dataset's best score: several where they tie exactly."""
        scores = self.earned_scores
        return scores[scores["mean_score"] == scores.groupby("dataset")["mean_score"].transform("first")]

    @property
    def earned_frontier(self) -> pd.DataFrame:
        """The rows of `frontier` that are among the `earned_scores`."""
        return self.frontier.merge(self.earned_scores[["dataset", "model"]])

    def failed_fits(self, dataset: str | None = None) -> dict[str, int]:
        """Return how many fits failed for each model that has any, on one dataset or on all."""
        results = self.compared
        counts = results.failed.sum(2)[slice(None) if dataset is None else results.datasets.index == dataset].sum(0)
        return {name: count for name, count in zip(results.models.index, counts.tolist(), strict=True) if count}

    def with_failed_fits(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of models with the column `failed_fits`: on a row's dataset, or else on all."""
        results = self.compared
        counts, models = results.failed.sum(2), results.models.index.get_indexer(table["model"])
        if "dataset" in table:
            return table.assign(failed_fits=counts[results.datasets.index.get_indexer(table["dataset"]), models])
        return table.assign(failed_fits=counts.sum(0)[models])

    def _has_one_scale(self, datasets: NDArray) -> bool:
        """Return whether a mean over these datasets means anything. That of RMSEs, each in its own unit, does not."""
        bounded = (self.results.datasets["perfect_score"][datasets] > 0).all()
        shares = not (np.abs(self.results.means[datasets]) > 1).any() and not has_the_targets_unit(self.metric)
        return bool(bounded or shares or is_log_loss(self.metric))

    def _described(
        self, results: CellResults, elo: NDArray, low: NDArray, high: NDArray, bound: NDArray
    ) -> pd.DataFrame:
        counted = (results.datasets["metric"] == self.metric).to_numpy()
        if counted.sum() > 1 and not self._has_one_scale(counted):
            counted = np.zeros_like(counted)
        return pd.DataFrame(
            {
                "model": results.models.index,
                "family": results.models["family"].to_numpy(),
                "elo": elo,
                "elo_low": low,
                "elo_high": high,
                "elo_is_bound": bound,
                "datasets": results.present.sum(0),
                "mean_score": pd.DataFrame(results.mean_scores[counted]).mean().to_numpy(),
            }
        )

    @property
    def frontier(self) -> pd.DataFrame:
        """A row for each dataset and ranked model, with its status, and that by the paper's test."""
        if self.test.name not in self._frontiers:
            table = frontier_table(self.test, self.stricter)
            papers = table if self.test is self.papers else frontier_table(self.papers, None, ranks=False)
            # Each test lists a dataset's models in the order of their means.
            self._frontiers[self.test.name] = self.with_failed_fits(table.assign(paper_status=papers["status"]))
        return self._frontiers[self.test.name]

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each ranked model, best first: the averages, the frontier counts, and the paper's counts."""
        if self.test.name not in self._boards:
            self._boards[self.test.name] = self._board()
        return self._boards[self.test.name]

    def _board(self) -> pd.DataFrame:
        board, frontier = self.averages, self.frontier
        counts = frontier_counts(frontier, bool(self.stricter))
        papers = frontier_counts(frontier.assign(status=frontier["paper_status"]), False)[_PAPERS_COUNTS]
        counts = counts.join(papers.add_prefix("paper_")).set_axis(board.index)  # both in the order of names
        ranks = np.full(self.results.present.shape, np.nan)
        places = (
            self.results.datasets.index.get_indexer(frontier["dataset"]),
            self.results.models.index.get_indexer(frontier["model"]),
        )
        ranks[places] = frontier["significant_rank"].to_numpy(float, na_value=np.nan)
        rivals = np.isfinite(ranks).sum(1, keepdims=True) - 1
        normalized = mean_of_present(1 - (ranks - 1) / np.maximum(rivals, 1), 0)
        board = pd.concat([board, counts], axis=1).assign(significant_normalized_rank=normalized)
        return self.with_failed_fits(board.take(self.order).reset_index(drop=True))
