"""The frontier with another cast: families for models, with or without AutoML, one model against the rest."""

import numpy as np
import pandas as pd

from widebench.analysis.frontier import frontier_counts, frontier_table
from widebench.analysis.standings import Standings
from widebench.errors import UserError, require_known


def families(standings: Standings) -> pd.DataFrame:
    """A model without a family is a family of its own."""
    results = standings.results
    if results.models["family"].isna().all():
        raise UserError("No model has a family. Give a table with the columns model and family as --model-info.")
    family_of = results.models["family"].fillna(results.models.index.to_series()).to_numpy()
    rows = []
    for dataset in range(len(results.datasets)):
        statuses, peak = standings.judge.statuses(dataset), standings.judge.peak(dataset)
        for family in set(family_of):
            members = [model for model in statuses if family_of[model] == family]
            confirmed = None
            if not members:
                status = "missing"
            elif set(peak) <= set(members):
                status = "irreplaceable"
                confirmed = standings.stricter and standings.stricter.crowns(dataset, members)
            elif set(peak) & set(members):
                status = "sufficient"
            else:
                status = "fallible" if all(statuses[model] == "fallible" for model in members) else "redundant"
            rows.append((family, status, confirmed))
    table = pd.DataFrame(rows, columns=["model", "status", "confirmed"]).astype({"confirmed": "boolean"})
    counts = frontier_counts(table, bool(standings.stricter)).rename_axis("family")
    counts.insert(0, "models", pd.Series(family_of).value_counts())
    return counts.reset_index().sort_values(
        ["irreplaceable", "sufficient"], ascending=False, kind="stable", ignore_index=True
    )


def with_and_without_automl(standings: Standings) -> pd.DataFrame:
    """AutoML is the references, and any model of the family automl."""
    models = standings.compared.models
    is_automl = ((models["role"] == "reference") | (models["family"].astype(str).str.lower() == "automl")).to_numpy()
    if not is_automl.any():
        raise UserError("No model is marked as AutoML. Name those that are with --reference.")
    others = (models["role"] == "ranked").to_numpy() & ~is_automl
    counts = {}
    for label, cast in {"without": others, "with": others | is_automl}.items():
        table = frontier_table(*standings.judges_of(standings.compared.take(models=cast)), ranks=False)
        counts[label] = frontier_counts(table, bool(standings.stricter))
    return pd.concat(counts, names=["automl"]).reset_index()


def contribution(standings: Standings, name: str) -> pd.DataFrame:
    """The model may be a baseline or a reference; the rest are the ranked models."""
    results = standings.compared
    require_known("model", name, results.models.index)
    model = results.models.index.get_loc(name)
    rest = (results.models["role"] == "ranked").to_numpy() & (results.models.index != name)
    everyone = rest | (results.models.index == name)
    judge, stricter = standings.judges_of(results)
    scores, rows = results.mean_scores, []
    for dataset, (title, about) in enumerate(results.datasets.iterrows()):
        status = judge.statuses(dataset, everyone).get(model, "missing")
        effect = {"irreplaceable": "extends", "sufficient": "reaches", "missing": "missing"}.get(status, "misses")
        confirmed = stricter.crowns(dataset, [model], everyone) if stricter and effect == "extends" else None
        rival = next(iter(judge.order(dataset, rest)), None)
        other = (None, np.nan) if rival is None else (results.models.index[rival], scores[dataset, rival])
        rows.append((title, effect, confirmed, about["metric"], scores[dataset, model], *other))
    columns = ["dataset", "effect", "confirmed", "metric", "mean_score", "best_other", "best_other_score"]
    return pd.DataFrame(rows, columns=columns).astype({"confirmed": "boolean"})
