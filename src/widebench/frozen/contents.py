"""What a model file holds, and getting a model that can be relied on out of it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widebench.data.schema import Schema
from widebench.frozen.card import Card
from widebench.frozen.estimators import Model, unpacked
from widebench.frozen.likeness import Likeness
from widebench.frozen.objects import NotListed
from widebench.frozen.probes import Probes
from widebench.frozen.trained_on import TrainedOn
from widebench.models.forms import Formula, Predictor
from widebench.models.forms.form import Plain


class Unusable(Exception):
    """A stored model cannot be made again here, or does not predict as it did. The message says which."""


@dataclass(frozen=True, eq=False)
class Fitted(Plain):
    """All that was learned from the training data."""

    kind = "fitted"
    trained: TrainedOn
    model: Model  # which takes the table that `trained` describes
    fallback: Predictor | None  # a user's estimator as plain arrays, if it can be
    probes: Probes | None
    likeness: Likeness | None = None  # of the features that are used, or of a molecule's whole fingerprint
    errors: tuple[float, float] | None = None  # of a measurement: 90% of true values less predictions lie between
    clinical: Predictor | None = None  # the model of the covariates alone
    by_site: bool = False  # its features are standardised within each cohort before the model gets them

    @property
    def cut_off(self) -> float | None:
        """The risk above which a sample is of high risk: about the median of the training samples'."""
        return None if self.model.curves is None else float(np.median(self.model.curves.risk_quantiles))

    @property
    def formula(self) -> Formula | None:
        """The model's formula, if it is linear."""
        plain = self.model if isinstance(self.model, Predictor) else self.fallback
        return plain.formula() if plain else None

    @property
    def used(self) -> NDArray:
        """The positions in the schema of the features that can change a prediction."""
        return used_features(self.trained.features, len(self.trained.covariates.mean), self.formula)

    def usable_model(self) -> Model:
        """Return the model, ready to predict, or raise `Unusable`. If it needs trust, this runs its code."""
        return usable(lambda: unpacked(self.model), self.fallback, self.probes)


@dataclass(frozen=True)
class Contents:
    """The contents of a model file."""

    card: Card
    schema: Schema
    fitted: Fitted


def used_features(features: NDArray, covariates: int, formula: Formula | None) -> NDArray:
    """Return those of a model's features that can change a prediction. Its table has so many columns before them."""
    return features if formula is None else features[formula.columns[formula.columns >= covariates] - covariates]


def usable(load: Callable[[], Model], fallback: Predictor | None, probes: Probes | None) -> Model:
    """Return the model that `load` gives if it passes the probes, or else the fallback. Or raise `Unusable`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of another version, for which there are the probes
            model = load()
            if probes is None or probes.are_passed_by(model):
                return model
        problem = "it does not give the predictions that it gave when it was frozen"
    except NotListed as part:
        problem = f"it names {part}, which is no part that widebench opens"
    except Exception as error:  # any library may have changed in any way
        problem = f"{type(error).__name__}: {error}"
    if fallback and probes and probes.are_passed_by(fallback):
        return fallback
    raise Unusable(problem)
