"""The peak-performance frontier (Tschalzev et al. 2026)."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.cell_results import CellResults
from widebench.analysis.calibrated import calibrated
from widebench.analysis.significance import Among, PairedTest, Wilcoxon, corrected_t
from widebench.analysis.ties import beaten

TestName = Literal["wilcoxon", "corrected-t", "calibrated"]
STATUSES = ("irreplaceable", "sufficient", "redundant", "fallible", "missing")


def paired_tests(results: CellResults, name: TestName) -> Callable[[int], PairedTest]:
    """Return each dataset's test, made when first needed."""

    def made(dataset: int) -> PairedTest:
        if name == "wilcoxon":
            return Wilcoxon(results.of(dataset))
        if name == "corrected-t":
            return corrected_t(results.of(dataset), results.datasets["test_share"].iat[dataset])
        models = np.flatnonzero(results.present[dataset]).tolist()
        metric, fixed_folds = results.datasets[["metric", "fixed_folds"]].iloc[dataset]
        test = calibrated(results.of(dataset)[models], results.predictions(dataset), metric, fixed_folds)
        return Among(test, {model: place for place, model in enumerate(models)})

    @cache
    def test(dataset: int) -> PairedTest:
        fits = tuple(results.fits[dataset].ravel()) if name == "calibrated" else None
        about = results.datasets.index[dataset], results.datasets["metric"].iat[dataset]
        key = name, about, results.of(dataset).shape, results.of(dataset).tobytes(), fits
        if key not in results.tests:
            results.tests[key] = made(dataset)
        return results.tests[key]

    return test


@dataclass(frozen=True)
class FrontierTest:
    """Says where models stand on each dataset of `results`, by one test at one level."""

    results: CellResults
    name: TestName
    paired: Callable[[int], PairedTest]  # by dataset
    alpha: float
    holm: bool = False

    def order(self, dataset: int, among: NDArray | None = None) -> list[int]:
        """Return the models that can be compared, best first. Models are sorted by name, which breaks exact ties."""
        eligible = self.results.measured[dataset]
        models = np.flatnonzero(eligible if among is None else eligible & among)
        return models[np.argsort(self.results.means[dataset, models], kind="stable")].tolist()

    def peak(self, dataset: int, among: NDArray | None = None) -> list[int]:
        """Return the models that the best does not beat, best first."""
        order = self.order(dataset, among)
        behind = self._beaten(dataset, order[0], order[1:]) if order else set()
        return [model for model in order if model not in behind]

    def crowns(self, dataset: int, models: Collection[int], among: NDArray | None = None) -> bool:
        """Return whether these models have rivals, and hold the whole peak against them."""
        return set(self.peak(dataset, among)) <= set(models) < set(self.order(dataset, among))

    def statuses(self, dataset: int, among: NDArray | None = None) -> dict[int, str]:
        """Return each model's status, best first."""
        order, peak = self.order(dataset, among), self.peak(dataset, among)
        if not order:
            return {}
        median = order[(len(order) - 1) // 2]
        fallible = self._beaten(dataset, median, [m for m in order if m not in peak and m != median])
        at_peak = "irreplaceable" if len(peak) == 1 else "sufficient"
        return dict.fromkeys(order, "redundant") | dict.fromkeys(fallible, "fallible") | dict.fromkeys(peak, at_peak)

    def significant_ranks(self, dataset: int) -> dict[int, int]:
        """Return, for each model, the place of the first model that does not beat it."""
        order, peak, paired = self.order(dataset), self.peak(dataset), self.paired(dataset)
        ranks = dict.fromkeys(peak, 1)
        for model in set(order) - set(peak):
            places = (place for place, rival in enumerate(order[1:], 2) if not paired.beats(rival, model, self.alpha))
            ranks[model] = next(places)
        return ranks

    def can_reject(self) -> NDArray[np.bool_]:
        """Return, for each dataset, whether there are enough folds for any difference to count."""
        folds = self.results.datasets["folds"].to_numpy()
        if self.name != "wilcoxon":
            return folds > 1
        comparisons = np.maximum(1, self.results.measured.sum(1) - 1) if self.holm else 1
        return 0.5**folds * comparisons < self.alpha

    def _beaten(self, dataset: int, model: int, rivals: Sequence[int]) -> set[int]:
        return beaten(self.paired(dataset), model, rivals, self.alpha, self.holm)


def frontier_table(test: FrontierTest, stricter: FrontierTest | None, ranks: bool = True) -> pd.DataFrame:
    """Return a row for each dataset and model. `confirmed` is set for irreplaceable models, if it can be."""
    results = test.results
    names = results.models.index.tolist()
    rows = []
    for dataset, name in enumerate(results.datasets.index):
        statuses = test.statuses(dataset)
        rank_of = test.significant_ranks(dataset) if ranks else {}
        for model in [*statuses, *sorted(set(range(len(names))) - statuses.keys())]:
            status, confirmed = statuses.get(model, "missing"), None
            if status == "irreplaceable" and stricter is not None:
                confirmed = stricter.crowns(dataset, [model])
            error = results.means[dataset, model] if model in statuses else np.nan
            rows.append((name, names[model], status, rank_of.get(model), error, confirmed))
    columns = ["dataset", "model", "status", "significant_rank", "mean_error", "confirmed"]
    return pd.DataFrame(rows, columns=columns).astype({"significant_rank": "Int64", "confirmed": "boolean"})


def frontier_counts(frontier: pd.DataFrame, checked: bool) -> pd.DataFrame:
    """Return each model's counts, where `sufficient` includes `irreplaceable`. `checked`: a stricter test was run."""
    model, names = pd.factorize(frontier["model"], sort=True)
    status, confirmed = frontier["status"].to_numpy(), frontier["confirmed"]
    marks = {name: status == name for name in STATUSES} | {"confirmed": confirmed.to_numpy(bool, na_value=False)}
    marks["sufficient"] |= marks["irreplaceable"]
    counts = {name: np.bincount(model[marked], minlength=len(names)) for name, marked in marks.items()}
    counts["confirmed"] = pd.array(counts["confirmed"] if checked else [None] * len(names), "Int64")
    return pd.DataFrame(counts, pd.Index(names, name="model"))
