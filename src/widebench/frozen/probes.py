"""Rows with a model's predictions for them, which show whether it still predicts the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.frozen.estimators import Model
from widebench.models.forms.form import Plain
from widebench.tasks.predictions import Predictions

_TOLERANCE = 1e-4  # of the outputs' range; single precision differs this much between processors


@dataclass(frozen=True, eq=False)
class Probes(Plain):
    """Some rows, and the outputs that a model gave for them."""

    kind = "probes"
    rows: NDArray
    outputs: NDArray

    @classmethod
    def of(cls, model: Model, rows: NDArray) -> Self | None:
        """Return them, or None for a user's model that refuses the rows or predicts at random."""
        try:
            probes = cls(rows, _outputs(model.predict(rows)))
        except Exception:
            return None
        return probes if probes.are_passed_by(model) else None

    def are_passed_by(self, model: Model) -> bool:
        """Return whether the model gives these outputs."""
        try:
            found = _outputs(model.predict(self.rows))
        except Exception:  # any library may have changed in any way
            return False
        tolerance = _TOLERANCE * (np.ptp(self.outputs) + _TOLERANCE * np.abs(self.outputs).max())
        return found.shape == self.outputs.shape and bool(np.abs(found - self.outputs).max() <= tolerance)


def _outputs(predictions: Predictions) -> NDArray:
    if predictions.survival is not None:
        return np.column_stack([predictions.predicted, predictions.survival])
    return predictions.predicted if predictions.evidence is None else predictions.evidence
