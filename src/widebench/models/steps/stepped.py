"""The estimator of a variant: its fitted steps, and then its model."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.covariates import covariate_fill, tell_layout
from widebench.models.estimators.estimator import unfitted
from widebench.models.estimators.prepared import Wrapper
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Chain, Fill, Form, Predictor, Take
from widebench.models.layout import Layout
from widebench.models.steps.step import FittedStep, Training
from widebench.tasks import TASKS, TaskName


class Stepped(Wrapper):
    """Gives its estimator the covariates with their gaps filled, and the features as the steps leave them.

    It has whichever ways of predicting the estimator has. With `copy`, that may write to what it is given.
    """

    def __init__(
        self,
        estimator: Any,
        task: TaskName,
        fitted_steps: tuple[FittedStep, ...] = (),
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
        copy: bool = True,
        fills_limits: bool = False,
    ) -> None:
        self.estimator = estimator
        self.task = task
        self.fitted_steps = fitted_steps
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks
        self.copy = copy
        self.fills_limits = fills_limits

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit each step to these rows alone, and then the estimator."""
        X, y = self._training(X), np.asarray(y)
        truth, blocks = TASKS[self.task].encode(y), self.feature_blocks
        self.forms_: list[Form] = [SHARED.once(_covariate_fill, X, covariates=self.n_covariates)]
        self.features_: NDArray | None = None
        X = SHARED.once(self.forms_[0], X)
        for step in self.fitted_steps:
            form = step.fit(Training(X, Layout(self.n_covariates, blocks), self.task, truth))
            self.forms_.append(form)
            X = SHARED.once(form, X)
            if isinstance(form, Take):
                chosen = form.columns[self.n_covariates :] - self.n_covariates
                self.features_ = chosen if self.features_ is None else self.features_[chosen]
                blocks = None if blocks is None else blocks[chosen]
        # Features that were chosen on their merits compete on them too, whatever their block.
        blocks = blocks if self.features_ is None else None
        self.estimator_ = tell_layout(unfitted(self.estimator), self.n_covariates, blocks)
        names = [] if groups is None else _group_arguments(self.estimator_)
        self.estimator_.fit(self._writable(X), y, **dict.fromkeys(names, groups))
        return self

    def given(self, X: NDArray) -> NDArray:
        """Return the table that the estimator gets for these rows."""
        for form in self.forms_:
            X = SHARED.once(form, X)
        return self._writable(X)

    def _writable(self, X: NDArray) -> NDArray:
        return X.copy() if self.copy and not X.flags.writeable else X

    def after_choosing(self) -> Form:
        """Return the steps for tables of the covariates and `features_` alone. Steps that choose come first."""
        return Chain(tuple(form for form in self.forms_ if not isinstance(form, Take)))

    def frozen(self) -> Predictor:
        """Return the steps and a built-in model as plain arrays, or raise `NoForm`."""
        return self.estimator_.frozen().after(*self.forms_)

    def __getattr__(self, name: str) -> Any:
        inner: Any = vars(self).get("estimator_", vars(self).get("estimator"))
        if name == "classes_":
            return inner.classes_
        if not (name.startswith("predict") or name == "decision_function") or not hasattr(inner, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._passing_on(name)

    def _passing_on(self, name: str) -> Callable[[Any], Any]:
        def method(X: Any) -> Any:
            table = self.given(self._new(X))
            return getattr(self.estimator_, name)(table)

        method.__name__ = name  # by which scikit-learn's scorers tell what it returns
        return method


def _group_arguments(estimator: Any) -> list[str]:
    if isinstance(estimator, Wrapper):
        return ["groups"]
    from widebench.models.estimators.searches import group_arguments  # loaded when a user's model was built

    return group_arguments(estimator)


def _covariate_fill(X: NDArray, covariates: int) -> Fill:
    return Fill(covariate_fill(X[:, :covariates]))
