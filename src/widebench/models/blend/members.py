"""The members of the blend: each one's fit to all the training rows, and its scores for rows that it was not given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from widebench.models.blend.relevance import Emphasis, emphasised
from widebench.models.blend.views import View, standardising, views_of
from widebench.models.builtin import MOST_LANDMARKS
from widebench.models.estimators.covariates import solver
from widebench.models.estimators.holdout import enough_folds, held_out_by, inner_folds
from widebench.models.estimators.products import landmarks_among
from widebench.models.forms import Affine, Chain, Form, Kernel, Take
from widebench.models.forms.kernels import squared_distances, squares_of
from widebench.models.linear.axes import RidgeFits, axes_of_kernel
from widebench.models.trees.forest import OutOfBagForest
from widebench.tasks import TaskName
from widebench.tasks.hazards import martingale_residuals

Plan = dict[str, Sequence[Emphasis]]  # by view

_PLAN: Plan = {
    "standardised": ("equal", "relevant", "sparse"),
    "centred": ("equal", "relevant"),
    "ranks": ("equal", "relevant", "most relevant"),
    "slopes": ("equal", "relevant", "sparse"),
}
_KERNELS = ("linear", "radial")
_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 0.05, 0.2, 0.6, 2, 8])  # in a row's mean square on the axes
_STRETCHES = np.array([1, 1.5, 2.2])  # of a forest's scores, which stay too near the mean if most features are noise
_AMONG_SETTINGS = 40  # as `sharpness` in `soft_weights`
_ROWS_FOR_TEN_FOLDS, _ROWS_FOR_ALL_MEMBERS, _ROWS_OF_A_TRIAL = 150, 400, 300


@dataclass(frozen=True, eq=False)
class Member:
    """A ridge fit or the forest, averaged over its settings."""

    view: str  # or "" for the forest, which takes the standardised table
    emphasis: Emphasis
    kind: str  # "linear", "radial" or "forest"
    form: Form  # from its view's table to its scores
    scores: NDArray  # of the held-out rows

    @property
    def name(self) -> str:
        return f"{self.kind}, {self.view}, {self.emphasis}" if self.view else self.kind


class Members(NamedTuple):
    """All the members, and what they have in common. Their scores estimate the targets less their mean."""

    standardising: Form
    views: dict[str, Form]
    members: tuple[Member, ...]
    held: NDArray  # the positions of the held-out rows
    targets: NDArray  # of those rows


def soft_weights(scores: NDArray, targets: NDArray, sharpness: float, priors: NDArray | float = 1) -> NDArray:
    """Return a weight for each of some fits, which goes with its squared error to the power of minus the sharpness.

    That is the sharpness for 100 held-out rows. With more, errors are surer, and the best fits get more of the weight.
    """
    errors = ((scores - targets) ** 2).sum((1, 2)) + 1e-12
    return softmax(np.log(priors) - sharpness * np.sqrt(len(targets) / 100) * np.log(errors))


def fitted_members(
    X: NDArray, y: NDArray, groups: NDArray | None, task: TaskName, seed: int, covariates: int, blocks: NDArray | None
) -> Members | None:
    """Return the members, or None if the rows are too few for any to be held out."""
    Y, strata = _targets(task, y)
    folds = _folds(Y, strata, groups, seed, task == "survival")  # whose curves rest on every row's held-out risk
    if not folds and groups is not None:  # one group, or one for each class
        folds, groups = _folds(Y, strata, None, seed, task == "survival"), None
    if not folds:
        return None
    form, spreads = standardising(X, covariates, blocks)
    table = form(X).astype(np.float32)
    views = views_of(table, spreads, blocks)
    plan = {name: _PLAN[name] for name in views}
    if len(X) > _ROWS_FOR_ALL_MEMBERS:
        plan = _shortlist(views, plan, Y, strata, groups, seed)
    held = np.concatenate(folds)
    ridges = [member for name in plan for member in _ridges(name, views[name], plan[name], Y, folds)]
    forest = OutOfBagForest(task, seed, covariates).fit(table, Y, groups)
    stretched = _STRETCHES[:, None, None] * forest.scores_[held]
    stretch = soft_weights(stretched, Y[held], _AMONG_SETTINGS) @ _STRETCHES
    trees = Chain((forest.form_, Affine(stretch * np.eye(Y.shape[1]), np.zeros(Y.shape[1]))))
    members = *ridges, Member("", "equal", "forest", trees, stretch * forest.scores_[held])
    return Members(form, {name: views[name].form for name in plan}, members, held, Y[held])


def _targets(task: TaskName, y: NDArray) -> tuple[NDArray, NDArray | None]:
    """Return the centred columns that the members fit by least squares, and the classes that folds are to share out."""
    if task == "classification":
        indicators = np.eye(y.max() + 1)[y][:, int(y.max() == 1) :]  # of two classes, the second is enough
        return indicators - indicators.mean(0), y
    values = martingale_residuals(y) if task == "survival" else y
    return (values - values.mean())[:, None], y["event"].astype(int) if task == "survival" else None


def _folds(Y: NDArray, strata: NDArray | None, groups: NDArray | None, seed: int, every: bool = False) -> list[NDArray]:
    """Return the rows that each inner fold holds out, or no folds if those rows would all have one outcome."""
    fold_of_row = inner_folds(len(Y), strata, groups, 10 if len(Y) <= _ROWS_FOR_TEN_FOLDS else 5, seed)
    folds = [np.flatnonzero(held) for held in (held_out_by if every else enough_folds)(fold_of_row)]
    return folds if folds and np.ptp(Y[np.concatenate(folds)], axis=0).any() else []


def _shortlist(
    views: dict[str, View], plan: Plan, Y: NDArray, strata: NDArray | None, groups: NDArray | None, seed: int
) -> Plan:
    """Return the part of the plan that does best on a sample of the rows, as all of it would take too long on many."""
    rows = np.flatnonzero(inner_folds(len(Y), strata, None, ceil(len(Y) / _ROWS_OF_A_TRIAL), seed) <= 0)
    targets = Y[rows] - Y[rows].mean(0)
    strata, groups = (None if codes is None else codes[rows] for codes in (strata, groups))
    if not (folds := _folds(targets, strata, groups, seed)):
        return {"standardised": _PLAN["standardised"]}
    errors: dict[tuple[str, Emphasis], float] = {}
    for name, emphases in plan.items():
        sample = View(views[name].form, views[name].table[rows], views[name].weights)
        for member in _ridges(name, sample, emphases, targets, folds):
            error = ((member.scores - targets[np.concatenate(folds)]) ** 2).sum()
            errors[name, member.emphasis] = min(error, errors.get((name, member.emphasis), np.inf))
    best = sorted(errors, key=errors.__getitem__)[: 4 if len(Y) <= MOST_LANDMARKS / 2 else 2]
    return {name: [emphasis for view, emphasis in best if view == name] for name, _ in best}


class _Comparison(NamedTuple):
    """Every row's products with some of the rows that are trained on, under one emphasis."""

    columns: NDArray | slice
    weights: NDArray
    landmarks: NDArray  # their positions among the rows that are trained on
    products: NDArray
    squares: NDArray  # of every row with itself


def _comparisons(
    view: View, emphases: Sequence[Emphasis], Y: NDArray, trained: NDArray, known: dict[Emphasis, NDArray]
) -> Iterator[_Comparison]:
    """Yield one for each emphasis. `known` keeps the products that are the same in every fold."""
    covariates, features = np.hsplit(view.table, [view.table.shape[1] - len(view.weights)])
    centred, targets = (values[trained] - values[trained].mean(0) for values in (covariates.astype(float), Y))
    targets -= centred @ (solver(centred) @ targets)
    landmarks = landmarks_among(len(trained))
    chosen = emphasised(features, view.weights, trained, targets, emphases)
    for emphasis, (columns, weights) in zip(emphases, chosen, strict=True):
        if emphasis in known:
            products = known[emphasis]
        else:
            weighted = (features if isinstance(columns, slice) else features.take(columns, axis=1)) * np.sqrt(weights)
            if len(Y) > MOST_LANDMARKS:
                products = (weighted @ weighted[trained[landmarks]].T).astype(float)
                yield _Comparison(columns, weights, landmarks, products, squares_of(weighted))
                continue
            products = (weighted @ weighted.T).astype(float)
            if emphasis == "equal":
                known[emphasis] = products
        yield _Comparison(columns, weights, landmarks, products[:, trained], products.diagonal())


def _ridges(name: str, view: View, emphases: Sequence[Emphasis], Y: NDArray, folds: list[NDArray]) -> Iterator[Member]:
    """Yield a linear and a radial member for each emphasis. What looks at the outcome is learned anew in each fold."""
    covariates = view.table[:, : view.table.shape[1] - len(view.weights)].astype(float)
    scores: dict[tuple[Emphasis, str], list[NDArray]] = {(one, kernel): [] for one in emphases for kernel in _KERNELS}
    known: dict[Emphasis, NDArray] = {}
    everyone = np.arange(len(Y))
    for held in folds:
        trained = np.delete(everyone, held)
        for emphasis, compared in zip(emphases, _comparisons(view, emphases, Y, trained, known), strict=True):
            for kernel in _KERNELS:
                scorer, similarities, _ = _at_each_penalty(compared, kernel, covariates, Y, trained)
                # Less the fold's mean, which moves away from the rows that it leaves out and would hide a weak signal.
                found = scorer(np.hstack([covariates[held], similarities[held]])).reshape(len(held), -1, Y.shape[1])
                scores[emphasis, kernel].append(found.swapaxes(0, 1) - Y[trained].mean(0))
    for emphasis, compared in zip(emphases, _comparisons(view, emphases, Y, everyone, known), strict=True):
        for kernel in _KERNELS:
            by_penalty = np.concatenate(scores[emphasis, kernel], axis=1)
            shares = soft_weights(by_penalty, Y[np.concatenate(folds)], _AMONG_SETTINGS)
            scorer, _, width = _at_each_penalty(compared, kernel, covariates, Y, everyone)
            mixing = np.kron(shares[:, None], np.eye(Y.shape[1]))
            form = _form(view, compared, Affine(scorer.weights @ mixing, scorer.intercept @ mixing), width)
            yield Member(name, emphasis, kernel, form, np.tensordot(shares, by_penalty, 1))


def _at_each_penalty(
    compared: _Comparison, kernel: str, covariates: NDArray, Y: NDArray, trained: NDArray
) -> tuple[Affine, NDArray, float | None]:
    """Return the ridge fits side by side, every row's similarities to the landmarks, and any width of the kernel."""
    similarities, width = compared.products, None
    if kernel == "radial":
        distances = squared_distances(similarities, compared.squares, compared.squares[trained[compared.landmarks]])
        width = float(distances[trained].mean()) or 1.0
        similarities = np.exp(distances / -width)
    axes = axes_of_kernel(covariates[trained], similarities[trained], compared.landmarks)
    fits = RidgeFits(axes, Y[trained], _PENALTIES * (axes.variances.sum() / len(trained) or 1))
    return fits.scorer(*range(len(_PENALTIES))), similarities, width


def _form(view: View, compared: _Comparison, scorer: Affine, width: float | None) -> Form:
    """Return the form of a fit to all the rows. A linear one ends as a weight for each column, and so holds no row."""
    covariates = view.table.shape[1] - len(view.weights)
    columns = np.append(np.arange(covariates), covariates + np.arange(len(view.weights))[compared.columns])
    is_whole = len(columns) == view.table.shape[1] and len(compared.landmarks) == len(view.table)
    rows = view.table if is_whole else view.table[np.ix_(compared.landmarks, columns)]
    if width is None:
        on_covariates, on_rows = np.split(scorer.weights, [covariates])
        weights = np.zeros((view.table.shape[1], on_rows.shape[1]))
        weights[columns] = np.vstack([on_covariates, compared.weights[:, None] * (rows[:, covariates:].T @ on_rows)])
        return Affine(weights, scorer.intercept)
    features, squares = rows[:, covariates:] if covariates else rows, compared.squares[compared.landmarks]
    kernel = Kernel("radial", features, squares, scorer, width, weights=compared.weights)
    return kernel if len(columns) == view.table.shape[1] else Chain((Take(columns), kernel))
