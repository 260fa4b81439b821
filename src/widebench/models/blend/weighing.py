"""The blend: its members' weights, and the way from their weighted mean to probabilities, calls or risks."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.blend.members import Members, fitted_members
from widebench.models.blend.ridges import Member, soft_weights
from widebench.models.estimators.calibration import calibration
from widebench.models.estimators.constant import Featureless
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Affine, Chain, Form, Rounded, Sum
from widebench.tasks import TaskName
from widebench.tasks.hazards import PartialLikelihood

_SHARPNESS = 10  # as in `soft_weights`
# The weights before any row is seen, beside 1 for a radial kernel with an emphasis on some features.
_PRIOR_OF_EQUAL, _PRIOR_OF_LINEAR = 2.0, 0.4
_SHARE_OF_FOREST: dict[TaskName, float] = {"classification": 0.25, "regression": 0.25, "survival": 0.5}
_LEAST_WEIGHT = 0.005  # for which a member is worth its time and its place in a file
_MOST_POWER = 0.9  # of the classes' shares, in a call
_LOG_HAZARDS = (0.05, 5)  # the bounds of the risks' spread. Above 0, so the rows keep their order.


class Blend(Formed):
    """A mean of ridge fits, kernel fits and a forest, each weighted by how well it predicts rows that it was not given.

    Unless it `holds_rows`, it goes without the members that would show a training row or its outcome.
    """

    def __init__(
        self,
        task: TaskName,
        seed: int = 0,
        holds_rows: bool = True,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
    ) -> None:
        super().__init__(task, seed, n_covariates, feature_blocks)
        self.holds_rows = holds_rows

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        layout = {"covariates": self.n_covariates, "blocks": self.feature_blocks}
        found = SHARED.once(fitted_members, X, y=y, groups=groups, task=self.task, seed=self.seed, **layout)
        if found is None:
            self.form_ = Featureless(self.task).fit(X, y).form()
            return self
        weights = self._weights(found)
        self.settings_: dict[str, Any] = {f"weight of {one.name}": round(weight, 3) for one, weight in weights.items()}
        scores = np.sum([weight * member.scores for member, weight in weights.items()], 0)
        link: Form = Rounded()
        if self.task == "classification":
            link, self.thresholds_ = _probabilities(scores, y, found.held)
            self.settings_["thresholds"] = self.thresholds_
        elif self.task == "survival":
            link = _risks(scores, y[found.held])
            self.training_risks_ = np.full(len(y), np.nan)
            self.training_risks_[found.held] = link(scores)[:, 0]
        self.form_ = Chain((found.standardising, _mean(weights, found.views), link))
        return self

    def _weights(self, found: Members) -> dict[Member, float]:
        *ridges, forest = found.members
        members = [member for member in ridges if self.holds_rows or member.kind == "linear"]
        priors = [
            (_PRIOR_OF_EQUAL if member.emphasis == "equal" else 1)
            * (_PRIOR_OF_LINEAR if member.kind == "linear" else 1)
            for member in members
        ]
        if self.holds_rows or self.task != "regression":  # where a leaf may have one patient's outcome
            share = _SHARE_OF_FOREST[self.task]
            members, priors = [*members, forest], [*priors, sum(priors) * share / (1 - share)]
        weights = soft_weights(np.array([one.scores for one in members]), found.targets, _SHARPNESS, np.array(priors))
        weights[weights < _LEAST_WEIGHT] = 0
        return {one: float(weight / weights.sum()) for one, weight in zip(members, weights, strict=True) if weight}


def _mean(weights: dict[Member, float], views: dict[str, Form]) -> Form:
    """Return the members' weighted mean, as a form of the standardised table that makes each view only once."""
    by_view: dict[Form | None, list[Member]] = {}
    for member in weights:
        by_view.setdefault(views.get(member.view), []).append(member)
    parts: list[Form] = []
    for view, members in by_view.items():
        total = Sum(tuple(member.form for member in members), np.array([weights[member] for member in members]))
        parts.append(total if view is None else Chain((view, total)))
    return Sum(tuple(parts), np.ones(len(parts)))


def _probabilities(scores: NDArray, y: NDArray, held: NDArray) -> tuple[Form, NDArray]:
    """Return the form from scores to calibrated probabilities, and the threshold for each class.

    The likeliest class is too seldom a rare one for macro-F1, and the more so the less sure the model is. So the
    thresholds go from equal, for a model that is always sure, to nearly the classes' shares, for one that guesses.
    """
    classes = y.max() + 1
    for_each = Affine(np.array([[-1.0, 1.0]]) if classes == 2 else np.eye(classes), np.zeros(classes))
    fit = calibration(for_each(scores), np.eye(classes)[y[held]])
    # A class with few groups may be held out less often than the others.
    counts, held_counts = np.bincount(y), np.bincount(y[held], minlength=classes)
    fit = fit._replace(intercepts=fit.intercepts + np.log((counts + 1) / (held_counts + 1)))
    link, shares = Chain((for_each, fit.form())), counts / len(y)
    doubt = (1 - (link(scores) ** 2).sum(1)).mean() / (1 - shares @ shares)
    thresholds = shares ** (_MOST_POWER * min(1, doubt))
    return link, thresholds / thresholds.sum()


def _risks(scores: NDArray, y: NDArray) -> Form:
    """Return the form from scores to log hazard ratios, by Cox regression of the held-out rows."""
    with SHARED.off_the_clock():
        from scipy.optimize import minimize_scalar

    likelihood, spread = PartialLikelihood(y), scores.std() + 1e-9
    best = minimize_scalar(lambda slope: likelihood.at(slope * scores[:, 0] / spread).loss, bounds=_LOG_HAZARDS)
    return Chain((Affine(np.full((1, 1), best.x / spread), np.zeros(1)), Rounded()))
