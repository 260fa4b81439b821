"""The blend's ridge regressions on one view. What looks at the outcome is learned anew in each split."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.blend.relevance import Emphasis, emphasised, relevance_of
from widebench.models.blend.views import View
from widebench.models.estimators.correlations import Subsets
from widebench.models.estimators.covariates import solver
from widebench.models.estimators.parts import by_columns, gram, times
from widebench.models.estimators.products import landmarks_among
from widebench.models.forms import Affine, Chain, Form, Kernel, Take
from widebench.models.forms.kernels import squared_distances, squares_of
from widebench.models.forms.scores import softmax
from widebench.models.linear.axes import RidgeFits, axes_of_columns, axes_of_kernel, precision_for

Kind = Literal["linear", "radial", "forest"]
Setting = tuple[Emphasis, Kind]

KERNELS: tuple[Kind, ...] = ("linear", "radial")
AMONG_SETTINGS = 40  # as `sharpness` in `soft_weights`
_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 0.05, 0.2, 0.6, 2, 8])  # in a row's mean square on the axes
_LANDMARKS_IF_SPARSE = 600  # as few features need few
_ROWS_SCORED_AT_A_TIME = 100  # as they are copied, in double precision
_NEARLY_WIDE = 1_200  # features, beyond which a linear member does better to share the radial one's products


class Split(NamedTuple):
    """The positions of the rows to train on, and of those to score."""

    trained: NDArray
    held: NDArray
    allowed: NDArray | bool = True  # the features, as a `Screen` has them


@dataclass(frozen=True, eq=False)
class Member:
    """A ridge fit or the forest, averaged over its settings."""

    view: str  # or "" for the forest, which takes the standardised table
    emphasis: Emphasis
    kind: Kind
    form: Form  # from its view's table to its scores
    scores: NDArray  # of the held-out rows

    @property
    def name(self) -> str:
        return f"{self.kind}, {self.view}, {self.emphasis}" if self.view else self.kind


def soft_weights(scores: NDArray, targets: NDArray, sharpness: float, priors: NDArray | float = 1) -> NDArray:
    """Return a weight for each of some fits, which goes with its squared error to the power of minus the sharpness.

    That is the sharpness for 100 held-out rows. With more, errors are surer, and the best fits get more of the weight.
    """
    errors = ((scores - targets) ** 2).sum((1, 2)) + 1e-12
    return softmax(np.log(priors) - sharpness * np.sqrt(len(targets) / 100) * np.log(errors))


def ridges(
    name: str, view: View, settings: Collection[Setting], Y: NDArray, splits: Sequence[Split], sampled: NDArray | None
) -> Iterator[Member]:
    """Yield a member for each setting, as the last split fits it. Under `equal`, only `sampled` features take part."""
    for setting, weighted, fits, shares, scores in _fitted(view, settings, Y, splits, sampled):
        yield Member(name, *setting, _form(view, weighted, fits, shares), scores)


def held_out_scores(
    view: View, settings: Collection[Setting], Y: NDArray, split: Split, sampled: NDArray | None
) -> dict[Setting, NDArray]:
    """Return the scores that those members would have, without making them."""
    return {setting: scores for setting, *_, scores in _fitted(view, settings, Y, [split], sampled)}


def _fitted(
    view: View, settings: Collection[Setting], Y: NDArray, splits: Sequence[Split], sampled: NDArray | None
) -> Iterator[tuple[Setting, "_Weighted", "_Fits", NDArray, NDArray]]:
    """Yield each setting with its fits to the last split, each penalty's share, and the held-out rows' scores."""
    covariates = view.covariates
    held = np.concatenate([split.held for split in splits])
    scores: dict[Setting, list[NDArray]] = {setting: [] for setting in settings}
    for split, weighted in _weighted(view, dict.fromkeys(emphasis for emphasis, _ in settings), Y, splits, sampled):
        for setting in (setting for setting in settings if setting[0] == weighted.emphasis):
            fits = _at_each_penalty(weighted, setting[1], covariates, Y, split.trained)
            parts = np.array_split(split.held, 1 + len(split.held) // _ROWS_SCORED_AT_A_TIME)
            found = np.vstack([fits.scorer(np.hstack([covariates[rows], fits.inputs[rows]])) for rows in parts])
            # Less the fold's mean, which moves away from the rows that it leaves out and would hide a weak signal.
            found = found.reshape(len(split.held), len(_PENALTIES), Y.shape[1]) - Y[split.trained].mean(0)
            scores[setting].append(found.swapaxes(0, 1))
            if split is splits[-1]:
                by_penalty = np.concatenate(scores[setting], axis=1)
                shares = soft_weights(by_penalty, Y[held], AMONG_SETTINGS)
                yield setting, weighted, fits, shares, np.tensordot(shares, by_penalty, 1)


@dataclass(frozen=True, eq=False)
class _Weighted:
    """Every row's features under one emphasis."""

    emphasis: Emphasis
    features: NDArray
    columns: NDArray | slice
    weights: NDArray

    @cached_property
    def table(self) -> NDArray:
        if isinstance(self.columns, slice) or len(self.columns) == self.features.shape[1]:
            return self.features * np.sqrt(self.weights)
        chosen = self.features.take(self.columns, axis=1)
        chosen *= np.sqrt(self.weights)
        return chosen

    @cached_property
    def squares(self) -> NDArray:
        known = vars(self).get("_all_products")
        return squares_of(self.table) if known is None else known.diagonal().astype(float)

    @cached_property
    def _all_products(self) -> NDArray:
        return gram(self.table, precision_for(len(self.table)))

    def products(self, landmarks: NDArray) -> NDArray:
        """Return every row's products with these rows."""
        if len(self.table) <= 2 * len(landmarks):  # the whole product is symmetric, and so costs no more
            return self._all_products.take(landmarks, axis=1)
        return times(self.table, self.table[landmarks].T).astype(precision_for(len(landmarks)), copy=False)


def _weighted(
    view: View, emphases: Collection[Emphasis], Y: NDArray, splits: Sequence[Split], sampled: NDArray | None
) -> Iterator[tuple[Split, _Weighted]]:
    """Yield each split with each emphasis. The splits come in their order."""
    if "equal" in emphases:
        columns = slice(None) if sampled is None else np.flatnonzero(sampled)
        equal = _Weighted("equal", view.features, columns, view.weights[columns])
        yield from ((split, equal) for split in splits)
    if not (others := [emphasis for emphasis in emphases if emphasis != "equal"]):
        return
    subsets = Subsets([split.trained for split in splits], Y, view.covariates)
    for split, squares, variances in zip(splits, *by_columns(subsets.moments, view.features), strict=True):
        centred, targets = (values[split.trained] - values[split.trained].mean(0) for values in (view.covariates, Y))
        targets -= centred @ (solver(centred) @ targets)
        weights = view.weights * split.allowed
        relevance = relevance_of(squares, variances, weights)
        for emphasis in others:
            chosen = emphasised(emphasis, view.features, weights, relevance, split.trained, targets)
            yield split, _Weighted(emphasis, view.features, *chosen)


class _Fits(NamedTuple):
    """Ridge fits at each penalty, with their outputs side by side."""

    scorer: Affine  # of the covariates and the inputs
    inputs: NDArray  # every row's similarities to the landmarks, or else its weighted features
    landmarks: NDArray | None = None
    width: float | None = None  # of a radial kernel


def _at_each_penalty(weighted: _Weighted, kind: Kind, covariates: NDArray, Y: NDArray, trained: NDArray) -> _Fits:
    among_trained = landmarks_among(len(trained), _LANDMARKS_IF_SPARSE if weighted.emphasis == "sparse" else None)
    landmarks, width = trained[among_trained], None
    most = min(len(landmarks), _NEARLY_WIDE) if len(landmarks) == len(trained) else len(landmarks)
    is_narrow = kind == "linear" and len(weighted.weights) <= most
    inputs = weighted.table if is_narrow else weighted.products(landmarks)
    if kind == "radial":
        squares = weighted.squares.astype(inputs.dtype)
        inputs = squared_distances(inputs, squares, squares[landmarks], out=inputs)
        width = float(inputs.mean(1)[trained].mean()) or 1.0
        np.exp(np.divide(inputs, -width, out=inputs), out=inputs)
    known = covariates[trained], inputs[trained]
    axes = axes_of_columns(*known, Y=Y[trained]) if is_narrow else axes_of_kernel(*known, among_trained, Y[trained])
    fits = RidgeFits(axes, Y[trained], _PENALTIES * axes.mean_square)
    return _Fits(fits.scorer(*range(len(_PENALTIES))), inputs, None if is_narrow else landmarks, width)


def _form(view: View, weighted: _Weighted, fits: _Fits, shares: NDArray) -> Form:
    """Return the form of the fits' mean. A linear one ends as a weight for each column, and so holds no row."""
    mixing = np.kron(shares[:, None], np.eye(len(fits.scorer.intercept) // len(shares)))
    scorer, covariates = Affine(fits.scorer.weights @ mixing, fits.scorer.intercept @ mixing), view.covariates.shape[1]
    columns = np.append(np.arange(covariates), covariates + np.arange(len(view.weights))[weighted.columns])
    if fits.width is None:
        on_covariates, on_inputs = np.split(scorer.weights, [covariates])
        on_features = on_inputs if fits.landmarks is None else (on_inputs.T @ weighted.table[fits.landmarks]).T
        weights = np.zeros((view.table.shape[1], on_inputs.shape[1]))
        weights[columns] = np.vstack([on_covariates, np.sqrt(weighted.weights)[:, None] * on_features])
        return Affine(weights, scorer.intercept)
    assert fits.landmarks is not None
    has_all_columns = len(columns) == view.table.shape[1]
    # A file holds the same array once.
    rows = view.features if len(fits.landmarks) == len(view.table) else view.features[fits.landmarks]
    rows = rows if has_all_columns else rows.take(columns[covariates:] - covariates, axis=1)
    kernel = Kernel("radial", rows, weighted.squares[fits.landmarks], scorer, fits.width, weights=weighted.weights)
    return kernel if has_all_columns else Chain((Take(columns), kernel))
