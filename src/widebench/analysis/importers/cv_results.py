"""The `cv_results_` of a scikit-learn search. Each candidate is a model."""

import re

import pandas as pd

from widebench.analysis.importers.long_table import Roles
from widebench.analysis.importers.sheets import Hints, numbers, texts

_SPLIT = re.compile(r"split(\d+)_test_(.+)")


def is_cv_results(frame: pd.DataFrame) -> bool:
    return any(map(_SPLIT.fullmatch, frame.columns))


def cv_results_sheet(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    """Several searches may share a table, told apart by columns of models and datasets."""
    estimator, dataset = (Roles(frame, where, hints).for_role(role) for role in ("model", "dataset"))
    datasets = pd.Series(None, frame.index, object) if dataset is None else texts(dataset)
    # A halving search tries a candidate again with more resources.
    settings = [name for name in frame if name.startswith("param_") or name == "n_resources"]
    described = pd.DataFrame({name: texts(frame[name].map(str, na_action="ignore")) for name in settings}, frame.index)
    names = pd.Series(
        [
            "; ".join(f"{name.removeprefix('param_')}={value}" for name, value in row.items() if value) or "default"
            for _, row in described.iterrows()
        ]
    )
    names = names if estimator is None else texts(estimator) + ": " + names
    alike = names.groupby([datasets.fillna(""), names])
    names = names.mask(alike.transform("size") > 1, names + " #" + (alike.cumcount() + 1).astype(str))
    splits = [
        pd.DataFrame(
            {
                "dataset": datasets,
                "model": names,
                "fold": found[1],
                "metric": found[2],
                "value": numbers(frame[name], where),
            }
        )
        for name in frame
        if (found := _SPLIT.fullmatch(name))
    ]
    if "mean_fit_time" in frame:
        splits = [split.assign(fit_seconds=numbers(frame["mean_fit_time"], where)) for split in splits]
    # scikit-learn's scorers always reward the higher value.
    return pd.concat(splits, ignore_index=True).assign(direction="higher")
