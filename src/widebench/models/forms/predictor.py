"""A whole fitted model: a form, and what its outputs mean."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.curves import Curves
from widebench.models.forms.form import Chain, Form, Plain
from widebench.models.forms.formula import Formula
from widebench.models.forms.scores import Affine, Rounded, Softmax
from widebench.tasks.predictions import Predictions

Output = Literal["values", "probabilities", "decisions", "risks"]


def called(probabilities: NDArray, thresholds: NDArray | None) -> NDArray:
    """Return each row's class: the likeliest, or the one whose probability is the most times its threshold.

    Thresholds add up to 1, so of two classes the one that is called is the one that is above its threshold.

    >>> called(np.array([[0.8, 0.2], [0.6, 0.4]]), np.array([0.7, 0.3]))
    array([0, 1])
    """
    return (probabilities if thresholds is None else probabilities / thresholds).argmax(1)


@dataclass(frozen=True, eq=False)
class Predictor(Plain):
    """Predicts from a table of covariates and features. Classes have an output each, in their sorted order."""

    kind = "predictor"
    form: Form
    output: Output
    curves: Curves | None = None  # for risks
    thresholds: NDArray | None = None  # for probabilities, as in `called`

    def predict(self, X: NDArray) -> Predictions:
        """Return the predictions for some rows, which are read in single precision as in training."""
        return self.from_outputs(self.form(np.asarray(X, np.float32)))

    def from_outputs(self, outputs: NDArray) -> Predictions:
        """Return the predictions that these outputs of its form stand for."""
        if self.curves is not None:
            return self.curves.predictions(outputs[:, 0])
        if self.output == "probabilities":
            return Predictions(called(outputs, self.thresholds), probabilities=outputs)
        if self.output == "decisions":
            return Predictions(outputs.argmax(1), decisions=outputs)
        return Predictions(outputs[:, 0])

    def after(self, *steps: Form) -> Self:
        """Return it with these steps in front."""
        return replace(self, form=Chain((*steps, self.form)))

    def formula(self) -> Formula | None:
        """Return it as a weight for each column that it uses, or None if it is not linear."""
        steps = [step for step in Chain((self.form,)).flattened() if not isinstance(step, Rounded)]
        if self.output == "probabilities" and not isinstance(steps.pop(), Softmax):
            return None
        if not steps or not isinstance(last := steps.pop(), Affine):
            return None
        formula = Formula.of(last.weights, last.intercept)
        for step in reversed(steps):
            if not isinstance(step, Form) or (earlier := step.in_formula(formula)) is None:
                return None
            formula = earlier
        if self.output == "probabilities":
            is_log_odds = len(formula.intercept) == 1
            return replace(formula.times(np.array([0, 1])) if is_log_odds else formula, link="softmax")
        return replace(formula, link="margin" if self.output == "decisions" else "value", curves=self.curves)
