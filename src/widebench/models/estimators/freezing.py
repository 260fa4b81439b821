"""From a fitted estimator to its form. Ours give their own."""

from typing import Any

from numpy.typing import NDArray

from widebench.models.estimators.estimator import Estimator
from widebench.models.estimators.parts import by_rows
from widebench.models.forms import Chain, Form, Take
from widebench.tasks import TaskName

_VALUES_PREDICTED_AT_A_TIME = 4_000_000  # as forms work in double precision


class Formed(Estimator):
    """An estimator whose fit ends in a form, through which it predicts. A classifier's form gives probabilities.

    Parameters
    ----------
    n_covariates, feature_blocks
        How many leading columns are covariates, and each other column's block.
    """

    is_shared = True  # so `fit_with_groups` does each fit once
    form_: Form

    def __init__(
        self, task: TaskName, seed: int = 0, n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def form(self) -> Form:
        return self.form_

    def chosen_settings(self) -> dict[str, Any]:
        """Return the settings that held-out rows chose, by name."""
        return getattr(self, "settings_", {})

    def predict(self, X: NDArray) -> NDArray:
        return self.predict_proba(X)[:, 0]

    def predict_proba(self, X: NDArray) -> NDArray:
        steps = Chain((self.form_,)).flattened()
        while isinstance(steps[0], Take):  # which may leave few enough values for one part
            X = steps.pop(0)(X)
        return by_rows(Chain(tuple(steps)), X, float, _VALUES_PREDICTED_AT_A_TIME)


class NoForm(Exception):
    """A part of an estimator cannot be given as plain arrays. The message is its name."""


def form_of(estimator: Any) -> Form:
    """Return the form of a fitted estimator or transformer, or raise `NoForm`."""
    if type(estimator).__module__.startswith("widebench.") and hasattr(estimator, "form"):
        return estimator.form()
    from widebench.models.estimators.foreign import read_form

    return read_form(estimator)
