"""Results that are scored by widebench's own metrics: runs, their releases, and tabbench-bio's releases."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.inputs.origins import origin_warnings
from widebench.analysis.inputs.result_set import (
    DATASET_COLUMNS,
    MODEL_COLUMNS,
    UNIT_COLUMNS,
    ResultSet,
    to_errors,
    with_columns,
)
from widebench.data.facts import DatasetFacts
from widebench.errors import UserError, counted, listed, require_known
from widebench.protocol.grid import Cell, parse_cell
from widebench.store.description import describe
from widebench.store.manifest import read_manifest, require_intact
from widebench.store.merging import refuse_disagreement
from widebench.store.run import UNIT, Run, scoring_fits
from widebench.store.tabbench_bio import BASELINE, Attempt, TabBenchBio, as_numbers
from widebench.tasks import BY_TASK, METRICS, TASKS, TaskName, metric_for, score_fold
from widebench.tasks.positive import positive_class
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

UNITS_FILE, SCORES_FILE = "units.csv", "scores.csv"
ForMetric = Callable[[str | None], ResultSet]
ScoredUnits = Callable[[Cell], pd.DataFrame]  # with a column for each metric


def run_results(runs: Sequence[Run], metric: str | None) -> ResultSet:
    """Return the results of runs that agree wherever they overlap."""
    refuse_disagreement(runs, "Analyse them apart.")
    chosen = {run.settings.metric for run in runs} - {None}
    if metric is None and len(chosen) > 1:
        raise UserError(f"The runs are ranked by different metrics, {listed(sorted(map(str, chosen)))}. Pass --metric.")
    cells = {run: run.cells() for run in runs}
    # Each table and each metric asks for the same predictions again. Those of a large run would not fit in memory.
    already_read: dict[str, Predictions] = {}
    are_small = all(run.fits_in_memory for run in runs)

    def scored(cell: Cell) -> pd.DataFrame:
        return _joined(
            [run.scored_units(cell, already_read if are_small else None) for run in runs if cell in cells[run]]
        )

    @cache
    def unscored() -> pd.DataFrame:
        units = _joined([run.units() for run in runs]).loc[lambda units: units["status"] != "skipped"]
        return units.assign(cell=units["features"].astype(str) + "x" + units["samples"].astype(str))

    def held_out(name: str, fold: int, keys: Sequence[str]) -> HeldOut:
        holders = [run for run in runs if name in run.datasets]
        dataset = max((run.datasets[name] for run in holders), key=lambda record: len(record.partitions))
        fits = already_read if are_small else {}
        if unread := [key for key in keys if key not in fits]:
            for run in holders:
                fits.update(run.read_fits(dataset, unread))
        return dataset.held_out(fold, [fits[key] for key in keys])

    name = listed(dict.fromkeys(run.settings.name for run in runs), most=3)
    every_cell = list({cell for of_run in cells.values() for cell in of_run})
    kept = next(iter(chosen)) if len(chosen) == 1 else None
    results = _described_results(name, describe(runs), scored, every_cell, kept, held_out=held_out, unscored=unscored)
    return results(metric or kept)


def _joined(units: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return each unit of some runs once. Runs that agree have the same result wherever both have one."""
    precedence = {"ok": 0, "failed": 1, "pending": 2, "dropped": 3, "skipped": 4}
    table = pd.concat(units).sort_values("status", key=lambda status: status.map(precedence), kind="stable")
    return table.drop_duplicates(UNIT)


def release_results(folder: Path, metric: str | None) -> ResultSet:
    """Return the results of a release without predictions, read from its tables."""
    manifest = read_manifest(folder)
    units, scores = _release_table(folder, UNITS_FILE), _release_table(folder, SCORES_FILE)
    table = units.merge(scores.drop(columns="status"), how="left", on=UNIT)
    table = table.astype({"fold": int, "over_feature_limit": "boolean", "constant_prediction": "boolean"})
    cell_of_row = table["features"] + "x" + table["samples"]

    def scored(cell: Cell) -> pd.DataFrame:
        return table[cell_of_row == str(cell)]

    cells = [parse_cell(text) for text in cell_of_row[table["status"] != "skipped"].unique()]
    metrics = [name for name in METRICS if name in scores]  # those of the version that wrote it
    results = _described_results(manifest["name"], manifest["run"], scored, cells, manifest["metric"], metrics=metrics)
    return results(metric or manifest["metric"])


def _release_table(folder: Path, file: str) -> pd.DataFrame:
    require_intact(folder, file)
    texts = dict.fromkeys([*UNIT, "reason"], str)
    # The parser of pandas 2 can lose the last digit.
    exact = dict.fromkeys([*METRICS, "fit_seconds", "predict_seconds"], lambda text: float(text or "nan"))
    table = pd.read_csv(folder / file, dtype=texts, converters=exact, keep_default_na=False, na_values="")
    # Written for spreadsheets, with an apostrophe before whatever could be taken for a formula.
    return table.assign(**{name: table[name].str.removeprefix("'") for name in ("dataset", "model")})


def tabbench_bio_results(path: Path, metric: str | None) -> ResultSet:
    """Return the results of a tabbench-bio release, scored from its predictions."""
    release = TabBenchBio(path)
    read_units = cache(release.units)

    @cache
    def class_sizes(dataset: str) -> Counter[str]:
        """Return the size of each class, over the held-out rows of the first cell that has the dataset."""
        if not TASKS[release.datasets[dataset]["task"]].has_classes:
            return Counter()
        for units in map(read_units, release.cells):
            passed = units[(units["dataset"] == dataset) & (units["status"] == "ok")].drop_duplicates("fold")
            if len(passed):
                return Counter(label for _, made in release.attempts(passed) for label in made.truth)
        return Counter()

    facts = {
        name: about | {"test_share": 1 / (about["folds"] - 1) if (about["folds"] or 0) > 1 else np.nan}
        for name, about in release.datasets.items()
    }

    def scored(cell: Cell) -> pd.DataFrame:
        units = read_units(cell)
        scores = {
            unit.fit: _score_attempt(made, release.datasets[unit.dataset]["task"], class_sizes(unit.dataset))
            for unit, made in release.attempts(units)
        }
        units = units.assign(fit=scoring_fits(units, [BASELINE]))
        return units.join(pd.DataFrame.from_dict(scores, orient="index", columns=list(METRICS)), on="fit")

    def count_classes(dataset: str) -> int:
        return len(class_sizes(dataset))

    return _scored_results(release.name, facts, count_classes, release.models, scored, list(release.cells))(metric)


def _score_attempt(made: Attempt, task: TaskName, class_sizes: Counter[str]) -> NDArray:
    if not TASKS[task].has_classes:
        return score_fold(task, HeldOut(as_numbers(made.truth), 0, [made.as_values()], made.rows))[0]
    classes = pd.Index(sorted({*made.labels, *made.truth, *made.predicted}))
    positive = positive_class(list(classes), [class_sizes[label] for label in classes])
    fold = HeldOut(classes.get_indexer(made.truth), len(classes), [made.as_codes(classes)], made.rows, positive)
    return score_fold(task, fold)[0]


def _scored_results(
    name: str,
    datasets: Mapping[str, Mapping[str, Any]],
    count_classes: Callable[[str], int],
    models: Mapping[str, Mapping[str, Any]],
    scored: ScoredUnits,
    cells: Sequence[Cell],
    warnings: Sequence[str] = (),
    metrics: Sequence[str] = (),
    **rest: Any,
) -> ForMetric:
    """Return the results under any of `metrics`, by default all. `datasets` must give each one's task.

    `rest` are further fields of `ResultSet`.
    """
    offered = list(metrics or METRICS)
    scored = cache(scored)  # once a cell, for all metrics
    about_models = with_columns(pd.DataFrame.from_dict(dict(models), orient="index"), MODEL_COLUMNS)

    def for_metric(metric: str | None) -> ResultSet:
        if metric in METRICS and metric not in offered:
            raise UserError(
                f"{name} has no scores for {metric}, and no predictions to compute them from. "
                f"Choose --metric from {listed(offered, most=30)}."
            )
        if metric is not None:
            require_known("metric", metric, [*offered, BY_TASK])
        table = _dataset_table(datasets, metric, count_classes)
        notes = list(warnings)
        if metric in METRICS and metric not in set(table["metric"]):
            notes.append(f"{metric} applies to none of the datasets, so the ranking is by {table['metric'].iat[0]}.")
        units = cache(lambda cell: _error_units(scored(cell), table))
        ordered = sorted(cells, key=lambda cell: cell.order)
        by_metric: dict[str, Any] = {"for_metric": for_metric, "metrics": offered, "chosen_metric": metric}
        return ResultSet(name, table, about_models, units, ordered, notes, **by_metric, **rest)

    return for_metric


def _described_results(
    name: str,
    description: Mapping[str, Any],
    scored: ScoredUnits,
    cells: Sequence[Cell],
    kept_metric: str | None,
    **rest: Any,
) -> ForMetric:
    """Return results that widebench made, with the warnings that follow from their description."""
    datasets, warnings = description["datasets"], []
    facts = {name: DatasetFacts.from_json(about) for name, about in datasets.items()}
    for digest in sorted({about.digest for about in facts.values()}):
        if len(names := [name for name, about in facts.items() if about.digest == digest]) > 1:
            warnings.append(f"{listed(names)} hold the same data, which therefore counts more than once.")
    for kind, names in description["left_out"].items():
        if names:
            warnings.append(f"Asked for, but not to be had: {counted(len(names), kind)}, {listed(names, most=20)}.")
    warnings += origin_warnings(description)
    if "held_out" not in rest:
        warnings.append("This release has no predictions, so its scores are taken as given.")

    def count_classes(dataset: str) -> int:
        return len(facts[dataset].classes)

    rest |= {"description": description, "facts": facts, "kept_metric": kept_metric}
    return _scored_results(name, datasets, count_classes, description["models"], scored, cells, warnings, **rest)


def _dataset_table(
    facts: Mapping[str, Mapping[str, Any]], metric: str | None, count_classes: Callable[[str], int]
) -> pd.DataFrame:
    rows = {}
    for name, known in facts.items():
        chosen = metric_for(known["task"], metric, count_classes(name) if metric == BY_TASK else 0)
        higher = chosen.higher_is_better
        rows[name] = {**known, "metric": chosen.name, "higher_is_better": higher, "perfect_score": float(higher)}
    return with_columns(pd.DataFrame.from_dict(rows, orient="index"), DATASET_COLUMNS)


def _error_units(scored: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """Return the units with the error of each dataset's own metric, from units with a column a metric."""
    scored = scored[scored["status"] != "skipped"].reset_index(drop=True)
    scales = datasets.loc[scored["dataset"]]
    chosen, metrics = pd.factorize(scales["metric"])
    scores = pd.Series(scored[list(metrics)].to_numpy(float)[np.arange(len(scored)), chosen])
    return with_columns(scored.assign(error=to_errors(scores, scales)), UNIT_COLUMNS)
