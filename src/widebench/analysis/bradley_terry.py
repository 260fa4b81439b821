"""Bradley-Terry strengths (Bradley and Terry 1952), fitted to many tables of wins at once."""

import numpy as np
from numpy.typing import NDArray

RIDGE = 1e-7  # keeps an unbeaten or winless model finite
_TOLERANCE = 1e-4  # of the last step; Newton's method leaves about its square
_MOST_STEPS = 200


def strengths(wins: NDArray, start: NDArray | None = None) -> NDArray:
    """Natural-log strengths with mean 0, shaped (tables, models), for wins shaped (tables, models, models)."""
    tables, models, _ = wins.shape
    fitted = np.zeros((tables, models)) if start is None else np.tile(start - start.mean(), (tables, 1))
    active = np.arange(tables)
    games, diagonal = wins + wins.transpose(0, 2, 1), np.arange(models)
    for _ in range(_MOST_STEPS):
        current = fitted[active]
        chances = _chances(current)
        against = chances.transpose(0, 2, 1)
        # Summed this way, tiny chances are not lost in the difference of two large totals.
        gradient = np.einsum("tij,tij->ti", wins, against) - np.einsum("tij,tij->tj", wins, against)
        curvature = games * chances * against
        # Adding a constant pins the mean, which the likelihood leaves free.
        hessian = 1 / models - curvature
        hessian[:, diagonal, diagonal] += curvature.sum(2) + RIDGE
        step = np.linalg.solve(hessian, (gradient - RIDGE * current)[..., None])[..., 0]
        fitted[active] = current + _shortened(wins, current, step)
        if not (moving := np.abs(step).max(1) > _TOLERANCE).any():
            return fitted
        if not moving.all():
            active, wins, games = active[moving], wins[moving], games[moving]
    raise ArithmeticError("The Bradley-Terry fit did not converge.")


def _chances(strength: NDArray) -> NDArray:
    """That each model beats each other."""
    with np.errstate(over="ignore"):
        odds_against = np.exp(strength[:, None, :] - strength[:, :, None])
    return np.reciprocal(np.add(odds_against, 1, out=odds_against), out=odds_against)


def _loss(wins: NDArray, strength: NDArray) -> NDArray:
    surprise = np.logaddexp(0, strength[:, None, :] - strength[:, :, None])
    return np.einsum("tij,tij->t", wins, surprise) + RIDGE / 2 * (strength**2).sum(1)


def _shortened(wins: NDArray, strength: NDArray, step: NDArray) -> NDArray:
    """Halves steps that overshoot. One that moves no difference by more than 1.5 cannot."""
    doubtful = np.flatnonzero(np.ptp(step, axis=1) > 1.5)
    step = step.copy()
    while len(doubtful):
        table, start = wins[doubtful], strength[doubtful]
        doubtful = doubtful[_loss(table, start + step[doubtful]) > _loss(table, start)]
        step[doubtful] /= 2
        doubtful = doubtful[np.ptp(step[doubtful], axis=1) > 1.5]
    return step
