"""A new intercept and slope for a frozen model, fitted to the samples of another site."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import log_softmax

from widebench.analysis.cohort.clinical import OperatingPoint, cross_validated_measures
from widebench.analysis.cohort.time_to_event import cox_weight
from widebench.errors import UserError, counted
from widebench.frozen.contents import Contents
from widebench.frozen.estimators import needs_trust, packed
from widebench.frozen.known_samples import KnownSamples
from widebench.frozen.making import error_range
from widebench.frozen.matching import Absence
from widebench.frozen.predicting import Batch, ModelTable
from widebench.frozen.privacy import rounded_up, smoothed
from widebench.frozen.probes import Probes
from widebench.frozen.trained_on import TrainedOn
from widebench.frozen.validation import Scores, as_dataset, metrics_of
from widebench.models.forms import Affine, Chain, Curves, Predictor, Softmax
from widebench.models.forms.scores import LogShares
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

_FOLDS = 10
_OF_THE_ORDER = ("auroc", "average_precision", "c_index", "uno_c", "horizon_auroc", "pearson", "spearman")
_FEWEST = 10  # samples of each class, or events
_PRIOR_SD = 10  # of the slope about 1, which keeps it finite where the classes are wholly apart


def recalibrated(contents: Contents, batch: Batch, absence: Absence, scores: Scores) -> tuple[Contents, pd.DataFrame]:
    """Return a model with a new intercept and slope for the scored samples, and its cross-validated measures."""
    card, fitted, rows = contents.card, contents.fitted, scores.of_the_model
    if not isinstance(plain := fitted.model if isinstance(fitted.model, Predictor) else fitted.fallback, Predictor):
        raise UserError(f"Model {card.model!r} is your own and is not linear, so it cannot be recalibrated.")
    if rows.is_censored and scores.horizon is None:
        raise UserError("The times seem to be in another unit than in training. Convert them, or pass --insist.")
    _require_enough(rows, batch.where)
    line = _line(_scores(rows.fits[0]), rows.truth, rows.classes)
    if not _slope(line) > 0:
        raise UserError(
            f"{card.model} puts the samples of {batch.where} in no useful order, which no new line can mend. "
            "Leave out --recalibrate, and train a model on these samples."
        )
    follow_up = card.follow_up
    if follow_up is not None and line.curves is not None:
        longest = rounded_up(rows.truth["time"].max(), digits=2)
        if (horizon := scores.horizon or follow_up.usual_horizon) > longest:
            raise UserError(f"No sample of {batch.where} was followed to {horizon:g}. Give an earlier --horizon.")
        line = replace(line, curves=smoothed(line.curves, rows.truth, [horizon]))
        given = follow_up.horizon and horizon
        follow_up = follow_up.model_copy(update={"longest": longest, "usual_horizon": horizon, "horizon": given})
    # A threshold for a specificity, or on decision values, belongs to the old scale.
    is_risk = card.gives_probabilities and not (card.specificity and scores.threshold == card.threshold)
    point = OperatingPoint(scores.threshold if is_risk else None, None, scores.prevalence, scores.horizon)
    folds, model = _cross_validated(rows), _with_line(plain, line)
    measures = cross_validated_measures([folds], metrics_of(card), point)
    if rows.classes <= 2:  # the order stays as it is, and pooling folds with different lines would only blur it
        measures = measures[~measures["measure"].isin(_OF_THE_ORDER)].reset_index(drop=True)
    changes: dict[str, Any] = {
        "gives_probabilities": bool(card.classes),
        "threshold": point.threshold,
        "specificity": None,
        "model_thresholds": None,
        "rates": {},
        "follow_up": follow_up,
        "recalibrated_on": f"{counted(scores.samples, 'sample')} of {batch.where}",
    }
    probes, trained = Probes.of(model, fitted.trained.made_up_rows()), _knowing(contents, batch, absence)
    fitted = replace(
        fitted, trained=trained, model=packed(model), fallback=None, probes=probes, errors=error_range([folds])
    )
    changes["needs_trust"] = needs_trust(fitted)
    return Contents(card.model_copy(update=changes), contents.schema, fitted), measures


def _knowing(contents: Contents, batch: Batch, absence: Absence) -> TrainedOn:
    """Return what a model keeps of its training data, with these samples too, so that it is not scored on them."""
    trained = contents.fitted.trained
    first, used = len(trained.covariates.mean), trained.features.searchsorted(contents.fitted.used)
    features = ModelTable(contents, batch, replace(absence, in_order=True)).whole()[:, first:]
    means, dataset = trained.each_column("mean")[first:], as_dataset(batch, features, contents)
    known = KnownSamples.of(dataset, features, used, means, contents.card.digest)
    return replace(trained, known=replace(known, earlier=trained.known))


def _scores(predictions: Predictions) -> NDArray:
    """Return what the new line is fitted to: a column for each class, or one of values or risks."""
    if predictions.probabilities is not None:
        return LogShares()(predictions.probabilities)
    return predictions.predicted[:, None] if predictions.decisions is None else predictions.decisions


def _require_enough(rows: HeldOut, where: str) -> None:
    """Raise `UserError` unless a new line can be fitted to these rows, and scored."""
    what, count = "samples", len(rows.truth)
    if rows.classes:
        what, count = "samples of each class", np.bincount(rows.truth, minlength=rows.classes).min()
    elif rows.is_censored:
        what, count = "events", rows.truth["event"].sum()
    if (groups := len(np.unique(rows.groups))) < count:
        what, count = "patients or groups", groups
    if count < _FEWEST:
        raise UserError(f"--recalibrate needs {_FEWEST} {what}, and {where} has {count}. Give it more samples.")


def _line(scores: NDArray, truth: NDArray, classes: int) -> Predictor:
    """Return the model of the scores alone. Its slope is never negative, so it never turns their order round."""
    if classes:
        slope, intercepts = _multinomial(scores, truth)
        return Predictor(Chain((Affine(slope * np.eye(classes), intercepts), Softmax())), "probabilities")
    column = scores[:, 0]
    if truth.dtype.names:
        slope = np.nan_to_num(cox_weight(truth, column).scores[0], nan=1).clip(0)
        return Predictor(Chain(()), "risks", Curves.of(truth, column, slope))
    slope = max(0, np.cov(column, truth, ddof=0)[0, 1] / (column.var() or 1))
    return Predictor(Affine(np.array([[slope]]), np.array([truth.mean() - slope * column.mean()])), "values")


def _slope(line: Predictor) -> float:
    """Return the slope of a line."""
    return float(line.curves.slope if line.curves else Chain((line.form,)).flattened()[0].weights[0, 0])


def _cross_validated(rows: HeldOut) -> list[HeldOut]:
    """Return the rows as folds, each predicted by a line that was fitted to the others."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    scores, truth = _scores(rows.fits[0]), rows.truth
    strata = (
        truth["event"] if rows.is_censored and (~truth["event"]).sum() >= _FOLDS else truth if rows.classes else None
    )
    splitter = (GroupKFold if strata is None else StratifiedGroupKFold)(_FOLDS, shuffle=True, random_state=0)
    return [
        replace(
            rows,
            truth=truth[test],
            fits=[_line(scores[train], truth[train], rows.classes).predict(scores[test])],
            groups=rows.groups[test],
            training=truth[train] if rows.is_censored else None,
        )
        for train, test in splitter.split(scores, strata, rows.groups)
        if len(test)
    ]


def _with_line(model: Predictor, line: Predictor) -> Predictor:
    """Return a model followed by a line. One that had a formula still has one, and risk groups stay as they are."""
    if model.curves is not None and line.curves is not None:
        return replace(model, curves=replace(line.curves, risk_quantiles=model.curves.risk_quantiles))
    steps = Chain((model.form,)).flattened()
    if model.output == "probabilities" and not isinstance(steps[-1], Softmax):
        steps.append(LogShares())
    elif model.output == "probabilities":
        steps.pop()
        if not isinstance(last := steps[-1], Affine):
            steps += [Softmax(), LogShares()]
        elif last.weights.shape[1] == 1:  # the log odds of the second class
            steps.append(Affine(np.array([[0.0, 1.0]]), np.zeros(2)))
    return replace(line, form=Chain((*steps, line.form)))


def _multinomial(scores: NDArray, truth: NDArray) -> tuple[float, NDArray]:
    """Return the slope that the classes share, and an intercept for each."""
    from scipy.optimize import minimize

    actual = np.eye(scores.shape[1])[truth]

    def loss_and_slopes(weights: NDArray) -> tuple[float, NDArray]:
        logs, doubt = log_softmax(weights[0] * scores + weights[1:], axis=1), (weights[0] - 1) / _PRIOR_SD
        errors = np.exp(logs) - actual
        return doubt**2 / 2 - (logs * actual).sum(), np.append(
            (errors * scores).sum() + doubt / _PRIOR_SD, errors.sum(0)
        )

    start, bounds = np.append(1, np.zeros(scores.shape[1])), [(0, None), *[(None, None)] * scores.shape[1]]
    weights = minimize(loss_and_slopes, start, jac=True, bounds=bounds, tol=1e-12).x
    return float(weights[0]), weights[1:]
