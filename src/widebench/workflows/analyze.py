"""From results to an analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import pandas as pd

from widebench.analysis.benchmark.aggregates import ComparisonUnit
from widebench.analysis.benchmark.frontier import TestName
from widebench.analysis.cohort.clinical import OperatingPoint
from widebench.analysis.inputs.columns import Hints, flat, read_frame
from widebench.analysis.inputs.long_table import USUAL_NAMES
from widebench.analysis.inputs.opening import open_results
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.inputs.scales import Direction
from widebench.analysis.inputs.selection import with_datasets, with_facts, with_roles, with_test_share
from widebench.analysis.options import AnalysisOptions, Failures
from widebench.analysis.result import MAIN_TABLES, Result
from widebench.data.options import as_list
from widebench.datasets.registry.entries import registry
from widebench.errors import UserError, require_known
from widebench.models.catalogue import name_among
from widebench.protocol.grid import parse_cell
from widebench.report.verdict import verdict
from widebench.workflows.model_warnings import with_model_warnings
from widebench.workflows.release.opening import local_path

if TYPE_CHECKING:
    from widebench.report.page.files import Figure

TableLike: TypeAlias = pd.DataFrame | str | PathLike[str]


class Analysis(Result):
    """The verdict, the tables and the figures of one set of results. docs/results.md describes them."""

    @cached_property
    def verdict(self) -> list[str]:
        """What the terminal and the page say, a paragraph each."""
        return verdict(self).texts

    def contribution(self, model: str) -> pd.DataFrame:
        """Return whether one model extends, reaches or misses the frontier of the rest, on each dataset."""
        return super().contribution(name_among(model, list(self.result_set.models.index)))

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes that `--format json` prints."""
        return {name: getattr(self, name) for name in ("settings", "verdict", "warnings", "partial", *MAIN_TABLES)}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name. Among several datasets, those of one are named "dataset/name"."""
        from widebench.report.page.files import figures_of

        return figures_of(self)

    def figure(self, name: str) -> "Figure":
        """Return one of `figures`, such as "roc". It has a `caption`, its `numbers` and `save(path)`."""
        if not self.figures:
            raise UserError("These results have no figures. Their verdict says why.")
        require_known("figure", name, self.figures)
        return self.figures[name]

    def _repr_html_(self) -> str:
        from widebench.report.page.html import notebook_html

        return notebook_html(self)


def analyze(
    results: Any,
    *,
    model: str | None = None,
    cell: str | None = None,
    metric: str | None = None,
    modality: str | None = None,
    datasets: Iterable[str] = (),
    test: TestName | None = None,
    alpha: float = 0.05,
    holm: bool = False,
    anchor: str | None = None,
    unit: ComparisonUnit = "dataset",
    failures: Failures = "strict",
    exact_ties: bool = False,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    reference: Iterable[str] = (),
    test_share: float | None = None,
    direction: Direction | None = None,
    columns: Mapping[str, str] | None = None,
    model_info: TableLike | None = None,
    dataset_info: TableLike | None = None,
    threshold: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    time_unit: str | None = None,
) -> Analysis:
    """Say which model to use and what score to quote; over many datasets, rank models by Elo and the frontier.

    Parameters
    ----------
    results : run, data frame, path, fitted scikit-learn search or its cv_results_; or a list of them
        A path is a run, a table of per-fold results, a folder of tables, or tabbench-bio's results.sqlite.
        A release may also be given by its archive or its address.
    model : str, optional
        One of a run's models, to describe in place of the chosen one. Its score is not corrected for your choice.
    cell : str, optional
        Such as "10000x100", which is the default where it was run. Otherwise the default is the largest.
    metric : str, optional
        A metric of one task leaves the others on their defaults. "by_task" is AUROC for two classes, log loss for
        more, RMSE, and concordance.
    modality : str, optional
        Rank on the datasets of this modality alone.
    datasets : list of str, optional
        Rank on these datasets alone. A suite, such as "open-unseen", stands for its members.
    test : {"wilcoxon", "corrected-t", "calibrated"}, optional
        The test behind the frontier. The default is the strictest that the results allow, with the paper's counts,
        which are by "wilcoxon", beside it.
    alpha : float
    holm : bool
        Correct the best model's comparisons, and the median's, for their number.
    anchor : model or "mean", optional
        Who is rated 1000. The default is random-forest if it is ranked, or else the mean.
    unit : {"dataset", "fold"}
        Whether folds are averaged before models are compared. Each dataset weighs the same either way.
    failures : {"strict", "adaptive"}
        "adaptive" scores a memory failure at a smaller sample budget, where there is one.
    exact_ties : bool
        Let a difference in the last bit decide a rank, as other tools do. By default 12 digits are compared.
    include, exclude, reference : lists of models
        To rank although they are the constant model or references; to leave out; to show but not rank.
    test_share : float, optional
        Held-out rows over training rows, for tables. The corrected t test needs it.
    direction : {"higher", "lower"}, optional
        Which values are better, for a metric whose name does not settle it.
    columns : mapping, optional
        A table's names for "dataset", "model", "fold" and "value", where they are not the usual ones.
    model_info : data frame or path, optional
        The column model, and any of family, released, method, variant, licence and pretrained_on.
    dataset_info : data frame or path, optional
        The column dataset, and any of modality and task.
    threshold, specificity : float, optional
        For sensitivity and the like: the least probability that is called positive, or else the specificity that
        a threshold is to reach. By default the model's own labels count.
    prevalence : float, optional
        The share of positives in the population, for predictive values and net benefit. The default is the cohort's.
    horizon : float, optional
        For survival, the time at which AUROC and calibration are judged. The default is the events' median time.
    time_unit : str, optional
        What the times count, such as "months", for the figures and the text.
        These five start from the values that a run keeps. A threshold replaces a kept specificity, and the reverse.

    Examples
    --------
    >>> scores = pd.DataFrame({"fold": [1, 2, 3], "forest": [0.81, 0.78, 0.84], "lasso": [0.85, 0.83, 0.87]})
    >>> result = analyze(scores, metric="auroc")
    >>> result.scores[["model", "mean_score"]]
        model  mean_score
    0   lasso        0.85
    1  forest        0.81
    """
    chosen = parse_cell(str(cell)) if cell else None
    point = OperatingPoint(threshold, specificity, prevalence, horizon, time_unit)
    options = AnalysisOptions(chosen, test, alpha, anchor, unit, failures, holm, exact_ties, modality, point)
    if direction is not None:
        require_known("direction", direction, get_args(Direction))
    for role in columns or ():
        require_known("column role", role, USUAL_NAMES)
    given = results if isinstance(results, list | tuple) else [results]
    inputs = [local_path(item) if isinstance(item, str | PathLike) else item for item in given]
    result_set = open_results(inputs, Hints(metric, direction, columns or {}))
    facts = _frame(model_info), _frame(dataset_info)
    stored_name = partial(name_among, known=list(result_set.models.index))
    roles = [
        list(map(stored_name, [names] if isinstance(names, str) else names)) for names in (include, exclude, reference)
    ]

    wanted = _datasets_named(as_list(datasets), list(result_set.datasets.index))

    def selected(whole: ResultSet) -> ResultSet:
        part = with_test_share(with_roles(with_facts(whole, *facts), *roles), test_share)
        part = with_model_warnings(with_datasets(part, wanted) if wanted else part, inputs)
        other = whole.for_metric
        if other is None:
            return part
        return replace(part, for_metric=lambda metric: selected(other(metric)))

    point = _with_kept(point, (result_set.description or {}).get("point", {}))
    options = replace(options, point=point, anchor=anchor and stored_name(anchor), model=model and stored_name(model))
    analysis = Analysis(selected(result_set), options)
    if options.model:
        _require_scores(analysis, options.model)
    return analysis


def _require_scores(analysis: Analysis, model: str) -> None:
    if analysis.stored.held_out is None:
        raise UserError(f"--model needs a run's predictions, and {analysis.stored.name} has none. Leave it out.")
    require_known("ranked model in this run named", model, analysis.stored.ranked)
    if analysis.estimate.empty:
        analysis.choice(analysis.result_set.datasets.index[0], model)  # which says why it has no score


def _datasets_named(names: list[str], known: list[str]) -> list[str]:
    """Return those of the known datasets that are named, or are in a suite that is."""
    wanted = set()
    for name in names:
        is_suite = name not in known and name in registry().suites
        for member in [entry.id for entry in registry().members(name)] if is_suite else [name]:
            require_known("dataset", member, known)
            wanted.add(member)
    return [name for name in known if name in wanted]


def _with_kept(given: OperatingPoint, kept: Mapping[str, Any]) -> OperatingPoint:
    """Return the operating point that a run keeps, with the parts that were given in their place."""
    if given.threshold is not None or given.specificity is not None:
        kept = {name: value for name, value in kept.items() if name not in ("threshold", "specificity")}
    return OperatingPoint(**{**kept, **{name: value for name, value in vars(given).items() if value is not None}})


def _frame(table: TableLike | None) -> pd.DataFrame | None:
    if table is None:
        return None
    return flat(table) if isinstance(table, pd.DataFrame) else read_frame(Path(table).expanduser())
