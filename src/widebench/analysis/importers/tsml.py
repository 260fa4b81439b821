"""The files of tsml-eval: <model>_<metric>.csv, with a row a dataset and a column a resample."""

import re

import pandas as pd

from widebench.analysis.importers.sheets import numbers, texts

# Both the model's name and the metric's may hold underscores.
_FILE_NAME = re.compile(
    r"(?i)(.+?)_(balanced_accuracy|(?:macro|micro|weighted)_f1|f1_\w+|log_loss|roc_auc|average_precision"
    r"|(?:neg|mean|root_mean)_\w+|[^_]+)"
)


def is_tsml(frame: pd.DataFrame) -> bool:
    return len(frame.columns) > 1 and frame.columns[0].lower() in ("folds:", "resamples:")


def tsml_sheet(frame: pd.DataFrame, where: str, stem: str) -> pd.DataFrame:
    model, metric = found.groups() if (found := _FILE_NAME.fullmatch(stem)) else (stem, "value")
    datasets = texts(frame.iloc[:, 0])
    folds = [
        pd.DataFrame({"dataset": datasets, "fold": fold, "value": numbers(column, where)})
        for fold, column in frame.iloc[:, 1:].items()
    ]
    return pd.concat(folds, ignore_index=True).assign(model=model, metric=metric)
