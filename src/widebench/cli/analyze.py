"""widebench analyze"""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

from widebench.cli.common import (
    Format,
    FormatOption,
    HorizonOption,
    MetricOption,
    ModelOption,
    PrevalenceOption,
    SpecificityOption,
    ThresholdOption,
    TimeUnitOption,
    list_option,
    option,
    point_to_releases,
    print_analysis,
    split,
)
from widebench.errors import UserError, listed

_ALSO = {"cells": " grid, or choose one cell with --cell", "since": " history"}
_SHOW = (
    "Tables to print. For one cohort: estimate, comparisons, clinical, classes, cohorts, added-value, calibration or "
    "risk-groups. For several datasets: leaderboard, frontier, scores, pairs, cost and more."
)


def analyze(
    results: Annotated[list[str], typer.Argument(help="Runs, a release, or tables of per-fold results.")],
    model: ModelOption = None,
    metric: MetricOption = None,
    threshold: ThresholdOption = None,
    specificity: SpecificityOption = None,
    prevalence: PrevalenceOption = None,
    horizon: HorizonOption = None,
    time_unit: TimeUnitOption = None,
    show: Annotated[list[str] | None, list_option("T,T", _SHOW)] = None,
    report: Annotated[Path | None, option("FILE", "Also write the report, opening under these options.")] = None,
    output: FormatOption = Format.table,
    adds: Annotated[str | None, option("MODEL", "Print what this model adds to the frontier of the rest.")] = None,
    cell: Annotated[str | None, option("FxS", "Default: 10000x100 if it was run, else the largest.")] = None,
    cells: Annotated[list[str] | None, list_option("FxS,FxS", "For tables over the grid. Default: all.")] = None,
    modality: Annotated[str | None, option("M", "Rank on the datasets of one modality.")] = None,
    datasets: Annotated[list[str] | None, list_option("D,D", "Rank on these datasets, or on a suite's.")] = None,
    test: Annotated[
        str | None, option("T", "wilcoxon (the paper's), corrected-t or calibrated. Default: the strictest possible.")
    ] = None,
    alpha: Annotated[float, option("A", "The tests' level.")] = 0.05,
    holm: Annotated[bool, typer.Option("--holm", help="Apply Holm's correction within each dataset.")] = False,
    anchor: Annotated[str | None, option("MODEL|mean", "Who is rated 1000. Default: random-forest.")] = None,
    unit: Annotated[str, option("dataset|fold", "What counts as one comparison.")] = "dataset",
    failures: Annotated[
        str, option("strict|adaptive", "adaptive: use fewer samples after a memory failure.")
    ] = "strict",
    exact_ties: Annotated[bool, typer.Option("--exact-ties", help="Rank by every digit, as other tools do.")] = False,
    include: Annotated[list[str] | None, list_option("M,M", "Rank these baselines or references too.")] = None,
    exclude: Annotated[list[str] | None, list_option("M,M", "Leave these models out.")] = None,
    reference: Annotated[list[str] | None, list_option("M,M", "Show these models, but do not rank them.")] = None,
    since: Annotated[str | None, option("DATE", "For history: models up to this day are there from the start.")] = None,
    test_share: Annotated[float | None, option("R", "A table's held-out rows over training rows.")] = None,
    direction: Annotated[str | None, option("higher|lower", "Which of a table's values are better.")] = None,
    dataset_column: Annotated[str | None, option("C", "A table's column of datasets.")] = None,
    model_column: Annotated[str | None, option("C", "A table's column of models.")] = None,
    fold_column: Annotated[str | None, option("C", "A table's column of folds.")] = None,
    value_column: Annotated[str | None, option("C", "A table's column of scores or errors.")] = None,
    model_info: Annotated[Path | None, option("FILE", "A table of model, with family, licence and more.")] = None,
    dataset_info: Annotated[Path | None, option("FILE", "A table of dataset, modality, task.")] = None,
) -> None:
    """Say which model to use and what score to quote; over many datasets, rank models by Elo and the frontier.

    One cohort seldom needs more than the options down to --format. The rest are for benchmarks and tables of scores.
    """
    from widebench.analysis.result import TABLES
    from widebench.workflows.analyze import analyze as run_analysis
    from widebench.workflows.report import write_report

    shown, known = split(show) or [], [name.replace("_", "-") for name in TABLES]
    for name in shown:
        if name.replace("_", "-") not in known:
            raise UserError(f"There is no table {name!r}. The tables are {listed(known, most=len(known))}.")
    named = {"dataset": dataset_column, "model": model_column, "fold": fold_column, "value": value_column}
    roles = {"include": include, "exclude": exclude, "reference": reference}
    options: dict[str, Any] = {
        **{"cell": cell, "metric": metric, "test": test, "alpha": alpha, "holm": holm, "anchor": anchor},
        **{"unit": unit, "failures": failures, "test_share": test_share, "direction": direction},
        **{"model_info": model_info, "dataset_info": dataset_info, "exact_ties": exact_ties, "modality": modality},
        **{"threshold": threshold, "specificity": specificity, "prevalence": prevalence, "horizon": horizon},
        **{"time_unit": time_unit, "model": model, "datasets": split(datasets) or ()},
        **{key: split(names) or () for key, names in roles.items()},
    }
    point_to_releases(results)
    analysis = run_analysis(results, columns={role: name for role, name in named.items() if name}, **options)

    tables = _tables(analysis, shown, cells=split(cells), since=since)
    if adds:
        tables["contribution"] = analysis.contribution(adds)
    print_analysis(analysis, output, tables, results[0])
    if report:
        write_report(analysis, report)


def _tables(analysis: Any, names: list[str], **given: Any) -> dict[str, Any]:
    members = {name: getattr(analysis, name) for name in (name.replace("-", "_") for name in names)}
    takes = {name: signature(member).parameters for name, member in members.items() if callable(member)}
    for flag, value in given.items():
        if value is not None and not any(flag in parameters for parameters in takes.values()):
            raise UserError(
                f"--{flag} applies to none of the tables asked for. Add such a table with --show{_ALSO[flag]}."
            )
    return {
        name: member(**{key: given[key] for key in given.keys() & takes[name]}) if name in takes else member
        for name, member in members.items()
    }
