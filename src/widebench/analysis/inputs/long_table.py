"""A table with a row for each dataset, model and fold, or with a column for each model."""

import re

import pandas as pd

from widebench.analysis.inputs.columns import Hints, NotScores, numbers, texts
from widebench.analysis.inputs.scales import direction_by_any_name, known_direction, same_metric
from widebench.data.reading.tables.table import find_column
from widebench.errors import UserError, listed
from widebench.tasks import METRICS, TASKS, metric_for

# For each role, the usual names of its column. The first that is present counts.
USUAL_NAMES = {
    "dataset": ("dataset", "dataset_name", "dataset_id", "data", "problem", "target", "task", "task_id"),
    "model": (
        *("wflow_id", "model", "model_name", "model_id", "method", "framework", "estimator"),
        *("algorithm", "learner", "learner_id", "classifier"),
    ),
    "fold": ("fold", "split", "resample", "iteration", "repeat", "repetition", "seed", "run"),
    "value": ("error", "metric_error", "loss", "score", "value", "result", ".estimate"),
}
REPEATS = ("repeat", "repetition", "seed", "run")
_NO_FOLD = re.compile(r"(?i)train(ing)?|mean|average|avg|median|std|sd|stdev|total|overall")
_ERRORS = ("error", "metric_error", "loss")
_TASK_OF = {"binary": "classification", "multiclass": "classification"} | {task: task for task in TASKS}
# What marks a table as `Run.scores`: the columns of its first version. Later metrics are not added here.
_OWN_COLUMNS = {"macro_f1", "balanced_accuracy", "mcc", "auroc", "log_loss", "rmse", "r2"}


def long_rows(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    """Return the score rows of a table with a row for each dataset, model and fold."""
    table = ColumnFinder(frame, where, hints)
    if (model := table.for_role("model")) is None:
        if table.for_role("dataset") is None and table.for_role("fold") is None:
            advice = " If each model has a column, name that of datasets or folds: --dataset-column or --fold-column."
        elif hints.metric or hints.direction:
            advice = ""
        else:
            advice = " If each model has a column, say what they hold: --metric or --direction."
        raise NotScores(
            f"{where} has no column of models among {listed(map(repr, frame))}. Name it with --model-column.{advice}"
        )
    dataset, fold = table.for_role("dataset"), table.for_role("fold")
    if dataset is not None and "dataset" not in hints.columns and texts(dataset).isin(_TASK_OF).all():
        dataset = None  # a column called task that holds the kind of task
    if dataset is None and fold is None:
        raise NotScores(f"{where} has no column of datasets or folds. Name one with --dataset-column or --fold-column.")

    rows = pd.DataFrame({"model": texts(model), "dataset": None if dataset is None else texts(dataset)})
    rows["fold"] = "0" if fold is None else fold_labels(fold)
    filled = {"model": model, "dataset": dataset, "fold": fold}
    for role, column in filled.items():
        if column is not None and (empty := rows[role] == "").any():
            raise UserError(f"Row {empty.argmax() + 1} of {where} has no {role}. Fill it in, or remove the row.")
    rows = rows.assign(**table.values(rows["dataset"]), **table.extras())
    if odd := sorted(label for label in rows["fold"].unique() if _NO_FOLD.fullmatch(label)):
        raise UserError(
            f"The folds of {where} include {listed(map(repr, odd))}, which are no folds. "
            "Keep only the held-out results of each fold, or name another column with --fold-column."
        )
    repeats = {name: fold_labels(column) for name in REPEATS if (column := table.first(name)) is not None}
    return rows.assign(**repeats)


def is_own_table(frame: pd.DataFrame) -> bool:
    """Return whether the table is a run's `scores()`, or a release's scores.csv."""
    return {name.lower() for name in frame} >= _OWN_COLUMNS


def fold_labels(column: pd.Series) -> pd.Series:
    """Return the column as text, with 1 and 1.0 the same fold."""
    return texts(column, lambda text: re.sub(r"^(\d+)[.,]0*$", r"\1", text.strip()))


class ColumnFinder:
    """Finds a table's columns by the part they play."""

    def __init__(self, frame: pd.DataFrame, where: str, hints: Hints) -> None:
        self._frame, self._where, self._hints = frame, where, hints
        self._names = list(frame.columns)
        self._lower_case = {name.lower() for name in self._names}
        self._in_words = {re.sub(r"[\s-]+", "_", name.lower()): name for name in self._names}  # as 'Fit Seconds'

    def first(self, *names: str) -> pd.Series | None:
        """Return the first of these columns that the table has, in any case or spacing."""
        spellings = (name if name.lower() in self._lower_case else self._in_words.get(name.lower()) for name in names)
        return next((self._column(name) for name in spellings if name is not None), None)

    def for_role(self, role: str) -> pd.Series | None:
        """Return the column that the user named for a role, or else the first with a usual name."""
        named = self._hints.columns.get(role)
        return self._column(named) if named else self.first(*USUAL_NAMES[role])

    def values(self, datasets: pd.Series) -> dict[str, object]:
        """Return the columns value and metric, and direction where the table settles it."""
        chosen = self._hints.metric
        if "value" not in self._hints.columns:
            if is_own_table(self._frame):
                return self._own_scores(datasets)
            if chosen and (column := self.first(chosen)) is not None:
                return {"value": numbers(column, self._where), "metric": chosen}
            if chosen and len(alike := [name for name in self._names if same_metric(name, chosen)]) == 1:
                return {"value": numbers(self._column(alike[0]), self._where), "metric": chosen}
        column = self._column(self._hints.columns.get("value") or self._sole_value_column())
        name, metrics = str(column.name), self.first("metric", ".metric")
        values: dict[str, object] = {"value": numbers(column, self._where), "metric": name}
        if metrics is not None and name.lower() in (*USUAL_NAMES["value"], "mean"):
            values["metric"] = texts(metrics).replace("", name)
        if name.lower() in _ERRORS and metrics is not None:
            # The column is an error already, whichever way the metric behind it points.
            labels = {m: m if known_direction(m) == "lower" else f"{m} error" for m in set(texts(metrics)) - {""}}
            values |= {"metric": texts(metrics).map(labels).fillna(name), "direction": "lower"}
        return values

    def extras(self) -> dict[str, pd.Series]:
        """Return what else the table says about its datasets, models and units."""
        found = {name: texts(column) for name in ("modality", "family") if (column := self.first(name)) is not None}
        if (task := self.first("problem_type", "task")) is not None:
            found["task"] = texts(task).map(_TASK_OF)
        if (seconds := self.first("fit_seconds", "fit_time", "time_train_s")) is not None:
            found["fit_seconds"] = numbers(seconds, self._where)
        if (imputed := self.first("imputed")) is not None:
            found["status"] = (numbers(imputed, self._where) > 0).map({True: "imputed", False: "ok"})
        if (method := self.first("config_type")) is not None and (variant := self.first("method_subtype")) is not None:
            found |= {"method": texts(method), "variant": texts(variant).replace("tuned_ensemble", "ensembled")}
        if (features := self.first("features")) is not None and (samples := self.first("samples")) is not None:
            found |= {"features": fold_labels(features), "samples": fold_labels(samples)}
        return found

    def _column(self, name: str) -> pd.Series:
        return self._frame.iloc[:, find_column(self._names, name, self._where)]

    def _sole_value_column(self) -> str:
        named = [name for name in self._names if name.lower() in USUAL_NAMES["value"] or known_direction(name)]
        named = named or [name for name in self._names if direction_by_any_name(name)]
        candidates = [name for name in named if len(named) == 1 or (texts(self._column(name)) != "").any()]
        if not candidates and self.first("metric") is not None and (mean := self.first("mean")) is not None:
            return str(mean.name)
        if len(candidates) > 1:
            raise UserError(f"{self._where} has several metrics: {listed(candidates)}. Choose one with --value-column.")
        if not candidates:
            raise NotScores(
                f"{self._where} has no column of scores or errors among {listed(map(repr, self._names))}. "
                "Name it with --value-column."
            )
        return candidates[0]

    def _own_scores(self, datasets: pd.Series) -> dict[str, object]:
        """Return the values and metrics of a table from `Run.scores`, each dataset under a metric of its own task."""
        chosen = self._hints.metric if self._hints.metric in METRICS else None
        values, metrics = pd.Series(float("nan"), datasets.index), pd.Series(None, datasets.index, object)
        for task in TASKS:
            if (default := self.first(metric_for(task, None).name)) is None:
                continue  # the table is older than this task
            has_task = numbers(default, self._where).notna().groupby(datasets, dropna=False).transform("any")
            rows = has_task | metrics.isna()  # a dataset with no score at all stays with the first task
            name = metric_for(task, chosen).name
            values, metrics = values.mask(rows, numbers(self._column(name), self._where)), metrics.mask(rows, name)
        return {"value": values, "metric": metrics}
