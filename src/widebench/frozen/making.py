"""From a fitted model to what its file keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError
from widebench.frozen.card import Holds
from widebench.frozen.contents import Fitted, used_features
from widebench.frozen.estimators import Model, UsersEstimator, needs_trust, packed, pickling_code_of, unpacked
from widebench.frozen.likeness import Likeness
from widebench.frozen.privacy import rounded_up, smoothed, without_single_values
from widebench.frozen.probes import Probes
from widebench.frozen.trained_on import TrainedOn
from widebench.models import user
from widebench.models.forms import Foreign, NormalScores, Predictor
from widebench.models.inputs import design
from widebench.models.refitting import Refitted
from widebench.models.spec import ModelSpec
from widebench.tasks import TaskName
from widebench.tasks.task import HeldOut

_ROWS_CHECKED = 50
_TAIL = 0.05  # of the errors, on each side of an interval


def would_hold(model: ModelSpec, task: TaskName) -> Holds:
    """Return what a model's file would have of the training data, as far as is known before a fit."""
    if model.base.holds_rows is None:
        return "unknown"
    if model.base.holds_rows:
        return "rows"
    # A leaf of such a forest has one patient's outcome, by which all the paths to that patient can be put together.
    return "values" if model.family == "forest" and task == "regression" else "summaries"


def holds(refitted: Refitted) -> Holds:
    """Return what a fitted model's file would have of the training data."""
    if (expected := would_hold(refitted.model, refitted.dataset.task)) in ("unknown", "values"):
        return expected
    predictor = _predictor(refitted)
    if predictor.holds_rows:
        return "rows"
    if any(isinstance(part, NormalScores) and len(part.columns) for part in predictor.parts()):
        return "values"  # every value of each skewed feature
    if refitted.model.family == "neural" and any(isinstance(part, Foreign) for part in predictor.parts()):
        return "unknown"  # the library keeps quantiles of the features, among other things
    return "summaries"


def fitted_of(refitted: Refitted, keep_rows: bool, horizons: Sequence[float]) -> Fitted:
    """Return what a file keeps of a model. Unless it is to `keep_rows`, that has no value of a single patient's."""
    dataset, rows, columns = refitted.dataset, refitted.inputs.rows, refitted.features
    X = refitted.table_of(rows, columns)
    model: Model
    if isinstance(refitted.model.base, user.Model):
        model, fallback = _users_estimator(refitted), refitted.frozen()
        plain = fallback
    else:
        plain, fallback = _predictor(refitted), None
        if not keep_rows:
            curves = plain.curves and smoothed(plain.curves, dataset.y[rows], horizons)
            plain = replace(without_single_values(plain, X), curves=curves)
        model = plain
    used = used_features(columns, X.shape[1] - len(columns), plain.formula() if plain else None)
    trained = TrainedOn.of(dataset, rows, columns, used)
    stored = _packed(model, refitted.model.base, X[:: 1 + len(X) // _ROWS_CHECKED])
    judged = X[:, X.shape[1] - len(columns) + columns.searchsorted(used)]
    if dataset.of_molecules and not refitted.by_site:
        judged = design(None, dataset.X, rows, np.arange(dataset.X.shape[1]))
    groups = None if dataset.group_codes is None else dataset.group_codes[rows]
    likeness = Likeness.of(judged, groups) if len(used) else None
    probes = Probes.of(model, trained.made_up_rows())
    return Fitted(trained, stored, fallback, probes, likeness, by_site=refitted.by_site)


def error_range(repeats: Sequence[Sequence[HeldOut]]) -> tuple[float, float] | None:
    """Return between what a measurement's errors lie for 90% of new samples, from its held-out predictions.

    They are rounded outwards, as each may be one patient's. There are none for too few samples, or another task.
    """
    first = repeats[0][0]
    if first.classes or first.is_censored or sum(len(fold.truth) for fold in repeats[0]) < 1 / _TAIL - 1:
        return None
    errors = [np.concatenate([fold.truth - fold.fits[0].predicted for fold in folds]) for folds in repeats]
    # Weibull's places are those beyond which a new value falls exactly that often.
    low, high = np.mean([np.quantile(some, [_TAIL, 1 - _TAIL], method="weibull") for some in errors], axis=0)
    return -rounded_up(-low, digits=3), rounded_up(high, digits=3)


def _predictor(refitted: Refitted) -> Predictor:
    if (predictor := refitted.frozen()) is None:
        raise UserError(f"Model {refitted.model.name!r} cannot be frozen. Choose another with --model.")
    return predictor


def _users_estimator(refitted: Refitted) -> UsersEstimator:
    dataset, estimator = refitted.dataset, refitted.last_step
    labels = (
        np.arange(len(dataset.classes)) if refitted.model.needs_coded_labels else np.array(dataset.classes.tolist())
    )
    if dataset.task != "survival":
        return UsersEstimator(refitted.steps(), estimator, dataset.task, labels)
    curves = estimator.curves_, estimator.has_curves_
    return UsersEstimator(refitted.steps(), estimator.estimator, dataset.task, labels, *curves)


def _packed(model: Model, spec: ModelSpec, rows: NDArray) -> Model:
    """Return the model as plain data. It has a pickle only where nothing else predicts the same for these rows."""
    try:
        with pickling_code_of(spec.source_files() if isinstance(spec, user.Model) else ()):
            stored = packed(model)
            if isinstance(model, Predictor) or needs_trust(stored) or _comes_back(stored, Probes.of(model, rows)):
                return stored
            return packed(model, as_pickle=True)
    except Exception as error:
        raise UserError(
            f"Model {spec.name!r} cannot be saved once it is fitted ({type(error).__name__}: {error}). "
            "Keep open files, locks and connections out of its attributes, or freeze another model."
        ) from error


def _comes_back(stored: Model, probes: Probes | None) -> bool:
    try:
        return probes is not None and probes.are_passed_by(unpacked(stored))
    except Exception:  # some state cannot be set without the class's constructor
        return False
