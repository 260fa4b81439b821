"""Whether tuning and ensembling beat a method's default (Figure 6 of Tschalzev et al. 2026)."""

from collections import Counter

import pandas as pd

from widebench.analysis.frontier import Judge
from widebench.analysis.standings import Standings
from widebench.errors import UserError

VARIANTS = ("default", "tuned", "ensembled")
_OUTCOMES = ("default_not_replaced", "tuning_beats_default", "ensemble_beats_both")


def tuning(standings: Standings) -> pd.DataFrame:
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
        judged = [d for d in range(len(results.datasets)) if set(variants.values()) <= set(standings.judge.order(d))]
        outcomes = Counter(_outcome(standings.judge, dataset, variants) for dataset in judged)
        confirmed = None
        if stricter := standings.stricter:
            confirmed = sum(
                _OUTCOMES[0] not in {_outcome(j, d, variants) for j in (standings.judge, stricter)} for d in judged
            )
        rows.append((method, len(judged), *(outcomes[name] for name in _OUTCOMES), confirmed))
    if not rows:
        raise UserError(
            "No method has both a default and a tuned or ensembled variant. "
            "Give a table with the columns model, method and variant as --model-info."
        )
    return pd.DataFrame(rows, columns=["method", "datasets", *_OUTCOMES, "confirmed"]).astype({"confirmed": "Int64"})


def _outcome(judge: Judge, dataset: int, variants: dict[str, int]) -> str:
    def beats(one: str, other: str) -> bool:
        return {one, other} <= variants.keys() and judge.tests(dataset).beats(
            variants[one], variants[other], judge.alpha
        )

    if beats("ensembled", "default") and beats("ensembled", "tuned"):
        return _OUTCOMES[2]
    return _OUTCOMES[1] if beats("tuned", "default") or beats("ensembled", "default") else _OUTCOMES[0]
