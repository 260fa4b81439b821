"""The frontier among other sets of models: families, AutoML, tuned variants, newcomers, and shortlists."""

import re
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.frontier import FrontierTest, frontier_counts, frontier_table
from widebench.analysis.benchmark.standings import Standings
from widebench.errors import UserError, listed, require_known

VARIANTS = ("default", "tuned", "ensembled")
_OUTCOMES = ("default_not_replaced", "tuning_beats_default", "ensemble_beats_both")


def families(standings: Standings) -> pd.DataFrame:
    """Return each family's frontier counts. A model without a family is a family of its own.

    It is sufficient if a member is, irreplaceable if it holds the whole peak, and fallible if all its members are.
    """
    results = standings.results
    if results.models["family"].isna().all():
        raise UserError("No model has a family. Give a table with the columns model and family as --model-info.")
    family_of = results.models["family"].fillna(results.models.index.to_series()).to_numpy()
    rows = []
    for dataset in range(len(results.datasets)):
        statuses, peak = standings.test.statuses(dataset), standings.test.peak(dataset)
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
    """Return the frontier counts without and with AutoML: the references, and any model of the family automl."""
    models = standings.compared.models
    is_automl = ((models["role"] == "reference") | (models["family"].astype(str).str.lower() == "automl")).to_numpy()
    is_automl = is_automl & (models.index != "covariates-only")  # a reference, but no AutoML
    if not is_automl.any():
        raise UserError("No model is marked as AutoML. Name those that are with --reference.")
    others = (models["role"] == "ranked").to_numpy() & ~is_automl
    counts = {}
    for label, cast in {"without": others, "with": others | is_automl}.items():
        table = frontier_table(*standings.tests_of(standings.compared.take(models=cast)), ranks=False)
        counts[label] = frontier_counts(table, bool(standings.stricter))
    return pd.concat(counts, names=["automl"]).reset_index()


def contribution(standings: Standings, name: str) -> pd.DataFrame:
    """Return what any one model adds to the frontier of the other ranked models, on each dataset."""
    results = standings.compared
    require_known("model", name, results.models.index)
    model = results.models.index.get_loc(name)
    rest = (results.models["role"] == "ranked").to_numpy() & (results.models.index != name)
    everyone = rest | (results.models.index == name)
    test, stricter = standings.tests_of(results)
    scores, rows = results.mean_scores, []
    for dataset, (title, about) in enumerate(results.datasets.iterrows()):
        status = test.statuses(dataset, everyone).get(model, "missing")
        effect = {"irreplaceable": "extends", "sufficient": "reaches", "missing": "missing"}.get(status, "misses")
        confirmed = stricter.crowns(dataset, [model], everyone) if stricter and effect == "extends" else None
        rival = next(iter(test.order(dataset, rest)), None)
        other = (None, np.nan) if rival is None else (results.models.index[rival], scores[dataset, rival])
        rows.append((title, effect, confirmed, about["metric"], scores[dataset, model], *other))
    columns = ["dataset", "effect", "confirmed", "metric", "mean_score", "best_other", "best_other_score"]
    return pd.DataFrame(rows, columns=columns).astype({"confirmed": "boolean"})


def tuning(standings: Standings) -> pd.DataFrame:
    """Return how often tuning and ensembling beat each method's default (Figure 6 of Tschalzev et al. 2026)."""
    results = standings.results
    models = results.models.reset_index(names="model")[results.present.any(0)].dropna(subset=["method", "variant"])
    if (twice := models.duplicated(["method", "variant"])).any():
        row = models[twice].iloc[0]
        raise UserError(f"Two models are the {row['variant']} variant of {row['method']}. Correct --model-info.")
    rows = []
    for method, members in models.groupby("method"):
        variants = dict(zip(members["variant"], members.index, strict=True))
        if "default" not in variants or len(variants) < 2:
            continue
        complete = [d for d in range(len(results.datasets)) if set(variants.values()) <= set(standings.test.order(d))]
        outcomes = Counter(_outcome(standings.test, dataset, variants) for dataset in complete)
        confirmed = None
        if stricter := standings.stricter:
            confirmed = sum(
                _OUTCOMES[0] not in {_outcome(j, d, variants) for j in (standings.test, stricter)} for d in complete
            )
        rows.append((method, len(complete), *(outcomes[name] for name in _OUTCOMES), confirmed))
    if not rows:
        raise UserError(
            "No method has both a default and a tuned or ensembled variant. "
            "Give a table with the columns model, method and variant as --model-info."
        )
    return pd.DataFrame(rows, columns=["method", "datasets", *_OUTCOMES, "confirmed"]).astype({"confirmed": "Int64"})


def _outcome(test: FrontierTest, dataset: int, variants: dict[str, int]) -> str:
    """Credit the ensemble if it beats both other variants, or else tuning if either beats the default."""

    def beats(one: str, other: str) -> bool:
        return {one, other} <= variants.keys() and test.paired(dataset).beats(
            variants[one], variants[other], test.alpha
        )

    if beats("ensembled", "default") and beats("ensembled", "tuned"):
        return _OUTCOMES[2]
    return _OUTCOMES[1] if beats("tuned", "default") or beats("ensembled", "default") else _OUTCOMES[0]


def parse_date(text: str) -> date:
    """Return the day that the text names. A year or a month stands for its first day."""
    if found := re.fullmatch(r"(\d{4})(?:\.0|-(\d\d)(?:-(\d\d)(?:[ T][\d:]+)?)?)?", text):
        try:
            return date(*(int(part or 1) for part in found.groups()))
        except ValueError:
            pass
    raise UserError(f"{text!r} is not a date. Write it as 2024-03-31, 2024-03 or 2024.")


def history_by_dataset(standings: Standings, since: str | None) -> pd.DataFrame:
    """Return each model's status on each dataset when it arrived, and now.

    One is previously irreplaceable if it beat all rivals on arrival, and now shares the peak.
    """
    results, test, stricter = standings.results, standings.test, standings.stricter
    released = results.models["released"]
    if released.isna().any():
        raise UserError(
            f"There is no date for {listed(released.index[released.isna()])}. "
            "Give a table with the columns model and released as --model-info, or use --exclude."
        )
    days = [parse_date(text) for text in released]
    start = min(days) if since is None else parse_date(since)
    arrival = np.array([max(day, start) for day in days])  # models of one day arrive together, so names decide nothing

    rows = []
    for dataset, name in enumerate(results.datasets.index):
        now = test.statuses(dataset)
        for day in sorted(set(arrival)):
            among = arrival <= day
            then = test.statuses(dataset, among)
            for model in np.flatnonzero(arrival == day).tolist():
                status, current = then.get(model, "missing"), now.get(model, "missing")
                confirmed = stricter.crowns(dataset, [model], among) if stricter and status == "irreplaceable" else None
                # A model with no rival yet displaced nobody.
                previously = status == "irreplaceable" and len(then) > 1 and current == "sufficient"
                rows.append((name, released.index[model], released.iat[model], status, confirmed, current, previously))
    columns = ["dataset", "model", "released", "status_on_arrival", "confirmed", "status", "previously_irreplaceable"]
    return pd.DataFrame(rows, columns=columns).astype({"confirmed": "boolean"})


def history(standings: Standings, since: str | None) -> pd.DataFrame:
    """Return each model's counts when it arrived, and now (Figures 8 and 9 of Tschalzev et al. 2026)."""
    table = history_by_dataset(standings, since)
    counts = {
        "irreplaceable_on_arrival": table["status_on_arrival"] == "irreplaceable",
        "confirmed": table["confirmed"].fillna(False),
        "sufficient_on_arrival": table["status_on_arrival"].isin(["irreplaceable", "sufficient"]),
        "irreplaceable_now": table["status"] == "irreplaceable",
        "previously_irreplaceable": table["previously_irreplaceable"],
    }
    totals = pd.DataFrame(counts).groupby([table["model"], table["released"]], sort=False).sum().astype("Int64")
    if standings.stricter is None:
        totals["confirmed"] = pd.Series(pd.NA, totals.index, "Int64")
    return totals.reset_index()


def _reaches(standings: Standings) -> NDArray[np.bool_]:
    """Return who is on the frontier, shaped (datasets, models), with the models in the leaderboard's order."""
    frontier = standings.frontier
    datasets, names = pd.factorize(frontier["dataset"])
    models = pd.Index(standings.leaderboard["model"])
    reaches = np.zeros((len(names), len(models)), bool)
    reaches[datasets, models.get_indexer(frontier["model"])] = frontier["status"].isin(["irreplaceable", "sufficient"])
    return reaches


def _cover(reaches: NDArray[np.bool_]) -> NDArray[np.bool_]:
    from scipy.optimize import Bounds, LinearConstraint, milp

    places = np.arange(models := reaches.shape[1])
    if len(reaches) and (everywhere := reaches.all(0)).any():
        return places == everywhere.argmax()
    costs = models**2 + places  # no sum of places outweighs one more model
    covering = LinearConstraint(reaches.astype(float), lb=1)
    return milp(costs, constraints=covering, integrality=1, bounds=Bounds(0, 1), options={"mip_rel_gap": 0}).x > 0.5


def smallest_set(standings: Standings) -> pd.DataFrame:
    """Return an exact set cover. Of several that are as small, the one highest on the leaderboard."""
    reaches = _reaches(standings)
    chosen = _cover(reaches := reaches[reaches.any(1)])
    covered = reaches[:, chosen]
    table = standings.leaderboard.loc[chosen, ["model", "sufficient", "irreplaceable", "confirmed"]]
    return table.assign(only_one_in_set=covered[covered.sum(1) == 1].sum(0)).reset_index(drop=True)


def strategy(standings: Standings) -> pd.DataFrame:
    """Return the order of trial in Appendix B of Tschalzev et al. 2026. Ties go to the higher on the leaderboard."""
    board = standings.leaderboard
    # A model that cannot run on a dataset is no safer there than one that does badly.
    steps = {(board["fallible"] + board["missing"]).idxmin(): "robust default"}
    steps.setdefault(board["sufficient"].idxmax(), "most often sufficient")
    crowned = board[board["irreplaceable"] > 0].sort_values("irreplaceable", ascending=False, kind="stable")
    for position in crowned.index:
        steps.setdefault(position, "irreplaceable")
    table = board.loc[list(steps), ["model", "fallible", "sufficient", "irreplaceable", "confirmed"]]
    table.insert(1, "why", list(steps.values()))
    table.insert(0, "step", range(1, len(steps) + 1))
    reached = np.logical_or.accumulate(_reaches(standings)[:, list(steps)], axis=1).sum(0)
    return table.assign(datasets_reached=reached).reset_index(drop=True)
