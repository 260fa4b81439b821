"""Who is tied with the best. The frontier, the table of scores and a cohort's verdict all ask here."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.analysis.significance import PairedTest, holm_adjusted


class Comparison(NamedTuple):
    """How a model stands against the best ranked one. Only an unranked model can be better."""

    standing: Literal["best", "tied", "worse", "better"]
    p: float  # not adjusted for the number of models


def beaten(test: PairedTest, model: int, rivals: Sequence[int], alpha: float, holm: bool) -> set[int]:
    """Return the rivals that a model is clearly better than."""
    if not holm:
        return {rival for rival in rivals if test.beats(model, rival, alpha)}
    adjusted = holm_adjusted(np.array([test.p_value(model, rival) for rival in rivals]))
    return {rival for rival, p in zip(rivals, adjusted, strict=True) if p < alpha}


def against_the_best(
    test: PairedTest, errors: NDArray, best: int, models: Sequence[int], ranked: NDArray, alpha: float, holm: bool
) -> dict[int, Comparison]:
    """Return how each of the models stands. Holm's correction counts only the ranked ones."""
    worse = beaten(test, best, [model for model in models if ranked[model] and model != best], alpha, holm)

    def compared(model: int) -> Comparison:
        if model == best:
            return Comparison("best", np.nan)
        is_ahead = errors[model] < errors[best]
        p = test.p_value(model, best) if is_ahead else test.p_value(best, model)
        if not (model in worse if ranked[model] else p < alpha):
            return Comparison("tied", p)
        return Comparison("better" if is_ahead else "worse", p)

    return {model: compared(model) for model in models}
