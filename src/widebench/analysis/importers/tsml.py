"""The files of tsml-eval: <model>_<metric>.csv, with a row a dataset and a column a resample."""

import pandas as pd

from widebench.analysis.importers.sheets import numbers, texts


def is_tsml(frame: pd.DataFrame) -> bool:
    return len(frame.columns) > 1 and frame.columns[0].lower() in ("folds:", "resamples:")


def tsml_sheet(frame: pd.DataFrame, where: str, stem: str) -> pd.DataFrame:
    model, _, metric = stem.rpartition("_") if "_" in stem else (stem, "", "value")
    datasets = texts(frame.iloc[:, 0])
    folds = [
        pd.DataFrame({"dataset": datasets, "fold": fold, "value": numbers(column, where)})
        for fold, column in frame.iloc[:, 1:].items()
    ]
    return pd.concat(folds, ignore_index=True).assign(model=model, metric=metric)
