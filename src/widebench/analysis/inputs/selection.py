"""A user's changes to a result set: who is ranked, and what the table does not say."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from widebench.analysis.benchmark.membership import VARIANTS, parse_date
from widebench.analysis.inputs.columns import texts
from widebench.analysis.inputs.result_set import ResultSet
from widebench.data.reading.tables.table import find_column
from widebench.errors import UserError, listed, require_known
from widebench.protocol.grid import Cell
from widebench.tasks import TASKS

# The columns that a user's tables may fill, each with its allowed values if it has any.
_MODEL_FACTS = {"family": (), "released": (), "method": (), "variant": VARIANTS, "licence": (), "pretrained_on": ()}
_DATASET_FACTS = {"modality": (), "task": TASKS}


def with_roles(
    result_set: ResultSet, include: Collection[str], exclude: Collection[str], reference: Collection[str]
) -> ResultSet:
    """Return the results with these models ranked, left out, or shown as references."""
    named = [*set(include), *set(exclude), *set(reference)]
    for name in named:
        require_known("model", name, result_set.models.index)
    if twice := sorted({name for name in named if named.count(name) > 1}):
        raise UserError(f"{listed(twice)}: name a model in only one of --include, --exclude and --reference.")
    models = result_set.models.drop(index=list(exclude))
    models.loc[list(include), "role"] = "ranked"
    models.loc[list(reference), "role"] = "reference"

    def units(cell: Cell | None) -> pd.DataFrame:
        table = result_set.units(cell)
        return table[~table["model"].isin(exclude)] if exclude else table

    return replace(result_set, models=models, units=units)


def with_test_share(result_set: ResultSet, share: float | None) -> ResultSet:
    """Return the results with this test share for the datasets that lack one."""
    if share is None:
        return result_set
    if not 0 < share < float("inf"):
        raise UserError(f"--test-share is {share}. Give held-out rows over training rows, such as 0.25 for 5 folds.")
    odd = f"--test-share {share:g} means more held-out rows than training rows. For 5 folds it is 0.25."
    warnings = [*result_set.warnings, odd] if share > 1 else result_set.warnings
    return replace(result_set, datasets=result_set.datasets.fillna({"test_share": share}), warnings=warnings)


def with_facts(result_set: ResultSet, models: pd.DataFrame | None, datasets: pd.DataFrame | None) -> ResultSet:
    """Return the results with what the user's tables say about models and datasets. An empty field changes nothing."""
    if models is not None:
        result_set = replace(result_set, models=_updated(result_set.models, models, "model", _MODEL_FACTS))
    if datasets is not None:
        result_set = replace(result_set, datasets=_updated(result_set.datasets, datasets, "dataset", _DATASET_FACTS))
    return result_set


def _updated(
    known: pd.DataFrame, given: pd.DataFrame, kind: str, allowed: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    where = f"The table of {kind}s"
    given = given.rename(columns=str.lower).rename(columns={"date": "released"})
    names = texts(given.iloc[:, find_column(list(given.columns), kind, where)])
    if names.duplicated().any():
        raise UserError(f"{where} has several rows for {names[names.duplicated()].iat[0]!r}. Keep one.")
    if not (shared := names.isin(known.index)).any():
        raise UserError(
            f"{where} names none of the {kind}s in the results, such as {known.index[0]!r}. Use their names."
        )
    if not allowed.keys() & set(given.columns):
        raise UserError(f"{where} has none of the columns {listed(allowed)}. Add one.")
    updated = known.astype(dict.fromkeys(allowed, object))
    for column in allowed.keys() & set(given.columns):
        values = texts(given.iloc[:, find_column(list(given.columns), column, where)])
        filled = shared & (values != "")
        for value in set(values[filled]):
            if allowed[column]:
                require_known(column, value, allowed[column])
            if column == "released":
                parse_date(value)
        updated.loc[names[filled].tolist(), column] = values[filled].tolist()
    return updated


def with_modality(result_set: ResultSet, modality: str | None) -> ResultSet:
    """Return the results on the datasets of one modality."""
    if modality is None:
        return result_set
    known = result_set.datasets["modality"]
    if known.isna().all():
        raise UserError(
            "No dataset has a modality. Give a table with the columns dataset and modality as --dataset-info."
        )
    require_known("modality", modality, sorted(set(known.dropna())))
    return with_datasets(result_set, known.index[known == modality])


def with_datasets(result_set: ResultSet, names: Collection[str]) -> ResultSet:
    """Return the results on these datasets alone."""

    def units(cell: Cell | None) -> pd.DataFrame:
        table = result_set.units(cell)
        return table[table["dataset"].isin(names)]

    return replace(result_set, datasets=result_set.datasets.loc[list(names)], units=units)


def without_spoilt(result_set: ResultSet) -> ResultSet:
    """Return the results on the datasets that no finding spoils, unless there are none."""
    sound = [name for name in result_set.datasets.index if not result_set.spoiling(name)]
    return with_datasets(result_set, sound) if 0 < len(sound) < len(result_set.datasets) else result_set
