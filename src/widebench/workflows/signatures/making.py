"""From a dataset and a model to a signature."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.feature_value import PANEL_SIZES
from widebench.analysis.cohort.signature import Signature
from widebench.data.dataset import Dataset
from widebench.data.detection import filled, filled_rows
from widebench.errors import counted
from widebench.models.builtin import BuiltinModel
from widebench.models.descriptions import MOST_SHUFFLED
from widebench.models.estimators.parts import column_parts
from widebench.models.inputs import training_inputs
from widebench.models.refitting import Refitted, refit
from widebench.models.spec import Device, ModelSpec
from widebench.models.stability import stability
from widebench.models.steps.ranking import added_scores, tamed
from widebench.models.weights import shuffled_losses, standard_weights
from widebench.protocol.grid import Cell, Size
from widebench.report.terminal.printing import Terminal
from widebench.report.wording import metric_label
from widebench.store.records import DatasetRecord
from widebench.tasks import METRICS, TASKS
from widebench.tasks.positive import positive_class
from widebench.tasks.predictions import Predictions

MOST_FEATURES = 1_000  # that a signature lists
_LIST_SIZE = 20  # whose stability is given for a model that is no panel
_CLOSE, _MOST_CORRELATES = 0.8, 3
# In so many random directions, columns that correlate at 0.8 seem to at under 0.55 about once in ten million times.
_DIRECTIONS, _SEEMS_CLOSE = 128, 0.55
_MOST_FOLDS_SHUFFLED = 5
_VALUES_AT_A_TIME = 50_000_000
_ENOUGH_SHUFFLED = 400  # held-out rows, after which more folds add little but time


class _Effects(NamedTuple):
    """For each feature, a signed size, and the code of the class that it refers to."""

    sizes: NDArray
    classes: NDArray


def make_signature(
    model: ModelSpec, dataset: Dataset, record: DatasetRecord, cell: Cell, terminal: Terminal, device: Device = "cpu"
) -> Signature:
    """Return the signature of a model that is fitted on all rows, as yet without its panels' scores."""
    seed = record.splits.seed % 2**31
    rows, columns, _ = inputs = training_inputs(model, dataset, np.arange(len(dataset.X)), cell.features, seed)
    fitted = Refitted(model, dataset, inputs, seed, device) if _may_choose_or_weigh(model) else None
    is_whole = (len(rows), len(columns)) == dataset.X.shape
    values = tamed(filled(dataset.X) if is_whole else filled_rows(dataset.X, rows, columns, rows), "F")
    truth, covariates = dataset.truth[rows], _adjusted_for(dataset)[rows]
    groups = None if dataset.group_codes is None else dataset.group_codes[rows]
    list_size = min(model.top or _LIST_SIZE, len(columns))
    found = stability(dataset.task, covariates, values, truth, groups, list_size, seed)

    positive = None
    if record.classes:
        positive = positive_class(record.classes, np.bincount(record.truth).tolist(), record.positive)
    in_model, weights = np.isin(columns, fitted.features if fitted else columns), np.zeros(len(columns))
    standard = standard_weights(fitted) if fitted else None
    may_be_listed = found.stable.copy()
    may_be_listed[in_model] |= True if standard is None else standard.any(1)
    associations = np.zeros((len(columns), max(1, len(dataset.classes))))
    if may_be_listed.any():
        some = values if may_be_listed.all() else values[:, may_be_listed]
        associations[may_be_listed] = _associations(dataset, covariates, some, truth)
    effects = _effects(associations, positive)
    if fitted and standard is not None:
        of_weights = _effects(standard, positive)
        weights[in_model] = of_weights.sizes
        # A direction stays the feature's own, as a weight may only offset the weights of its correlates.
        effects.classes[weights != 0] = of_weights.classes[of_weights.sizes != 0]
        effects = _effects(associations, positive, effects.classes)
        in_model, measure = weights != 0, _weight_in_words(fitted, positive)
    else:
        losses, metric = _importances(model, dataset, record, cell.features, terminal, device)
        weights = np.where(in_model, np.maximum(0, losses[columns]) * np.where(effects.sizes < 0, -1, 1), 0) + 0.0
        measure = f"loss in held-out {metric_label(metric)} when the feature is shuffled, signed by its direction"

    order = np.lexsort((-found.shares, -np.abs(weights), ~in_model, ~found.stable))
    order = order[(in_model | found.stable)[order]][:MOST_FEATURES]
    names = np.array(dataset.feature_names, object)[columns]
    table = pd.DataFrame(
        {
            "dataset": record.name,
            "feature": names[order],
            "weight": weights[order],
            "direction": [_direction(record, effects.sizes[place], effects.classes[place]) for place in order],
            "selected_share": found.shares[order],
            "stable": found.stable[order],
            "in_model": in_model[order],
            "correlates": _correlates(_as_unit_vectors(values), order, names),
        }
    )
    if standard is not None and TASKS[dataset.task].is_censored:
        table["hazard_ratio"] = np.exp(table["weight"])
    return Signature(
        dataset=record.name,
        model=model.name,
        cell=str(cell),
        positive=record.positive,
        measure=measure,
        weighted=standard is not None,
        used=int(in_model.sum()),
        stable=int(found.stable.sum()),
        stability=found.of_list,
        list_size=list_size,
        half_samples=found.half_samples,
        picked=found.picked,
        candidates=found.candidates,
        features=table,
        sizes=pd.DataFrame(columns=PANEL_SIZES),
    )


def _may_choose_or_weigh(model: ModelSpec) -> bool:
    """Return whether a fit on all rows can say anything. Trees have no weights, and are given every feature."""
    return bool(model.top) or not (isinstance(model.base, BuiltinModel) and model.family in ("forest", "boosting"))


def _adjusted_for(dataset: Dataset) -> NDArray:
    """Return the covariates, and the cohorts' indicators: a feature that only tells the sites apart is not stable."""
    parts = [np.empty((len(dataset.X), 0), np.float32)]
    if dataset.covariate_matrix is not None:
        parts.append(filled(dataset.covariate_matrix))
    if dataset.cohort_codes is not None:
        parts.append(np.eye(dataset.cohort_codes.max() + 1, dtype=np.float32)[dataset.cohort_codes])
    return np.hstack(parts)


def _effects(by_output: NDArray, positive: int | None, classes: NDArray | None = None) -> _Effects:
    """Return each feature's effect: on the positive class of two, or on its given class, or the one it moves most."""
    features, outputs = by_output.shape
    if outputs == 1:
        return _Effects(by_output[:, 0], np.zeros(features, int))
    if outputs == 2:
        assert positive is not None
        return _Effects(by_output[:, positive] - by_output[:, 1 - positive], np.full(features, positive))
    centred = by_output - by_output.mean(1, keepdims=True)
    classes = np.abs(centred).argmax(1) if classes is None else classes
    return _Effects(centred[np.arange(features), classes], classes)


def _associations(dataset: Dataset, covariates: NDArray, values: NDArray, truth: NDArray) -> NDArray:
    """Return the way that each feature goes with the outcome by itself, or with each class."""
    if len(dataset.classes) == 2:
        return added_scores(dataset.task, covariates, values, truth)[:, None] * [-1, 1]
    outcomes = [(truth == code).astype(int) for code in range(len(dataset.classes))] or [truth]
    scores = [added_scores(dataset.task, covariates, values, outcome) for outcome in outcomes]
    return np.column_stack(scores)


def _direction(record: DatasetRecord, size: float, code: int) -> str:
    """Return what a higher value of the feature points to."""
    if not size:
        return ""
    if len(record.classes) == 2:
        return str(record.classes[code if size > 0 else 1 - code])
    if record.classes:
        return str(record.classes[code]) if size > 0 else f"not {record.classes[code]}"
    return f"{'higher' if size > 0 else 'lower'} {TASKS[record.task].higher_means}"


def _weight_in_words(fitted: Refitted, positive: int | None) -> str:
    dataset = fitted.dataset
    if dataset.has_classes:
        has_probabilities = hasattr(fitted.last_step, "predict_proba")
        whose = dataset.classes[positive] if len(dataset.classes) == 2 else "the class that it moves most"
        what = f"{'log odds' if has_probabilities else 'decision value'} of {whose}"
    else:
        what = TASKS[dataset.task].linear_scale
    of = "the feature on its log scale" if "scale" in fitted.model.step_values else "the feature"
    return f"change in the {what} for one standard deviation of {of}"


def _importances(
    model: ModelSpec, dataset: Dataset, record: DatasetRecord, cap: Size, terminal: Terminal, device: Device
) -> tuple[NDArray, str]:
    """Return each feature's permutation importance over some of the run's folds, and the metric that it is in."""
    folds = range(min(record.splits.folds, _MOST_FOLDS_SHUFFLED))
    held_out = np.cumsum([len(record.splits.test(fold)) for fold in folds])
    if dataset.cohorts is None:
        folds = folds[: 1 + int(np.count_nonzero(held_out < _ENOUGH_SHUFFLED))]
    terminal.say(
        f"{model.name} has no weights, so it is fitted again on {counted(len(folds), 'fold')}, and its "
        f"{min(MOST_SHUFFLED, model.top or dataset.X.shape[1]):,} strongest features are shuffled in the held-out rows."
    )
    metric, losses = TASKS[dataset.task].metrics[0], []

    def errors(fold: int, fits: list[Predictions]) -> NDArray:
        nonlocal metric
        if fits[0].evidence is not None:  # labels hardly move when one feature does
            metric = METRICS["auroc" if fits[0].probabilities is None else "brier"]
        scores = metric.score(record.held_out(fold, fits))
        return -scores if metric.higher_is_better else scores

    for fold in folds:
        fitted = refit(model, dataset, record.splits.train(fold), cap, record.splits.fold_seed(fold), device)
        losses.append(shuffled_losses(fitted, record.splits.test(fold), partial(errors, fold)))
    return np.nan_to_num(losses).mean(0), metric.name


def _as_unit_vectors(values: NDArray) -> NDArray:
    """Centre each column and give it a length of 1, in place. A gap becomes 0."""
    for part in column_parts(values):
        some = values[:, part]
        gaps = np.isnan(some)
        some[gaps] = 0
        some -= some.sum(0) / np.maximum(1, len(some) - gaps.sum(0, dtype=np.float32))
        some[gaps] = 0
        some /= np.maximum(np.linalg.norm(some, axis=0), np.finfo(np.float32).tiny)
    return values


def _correlates(units: NDArray, listed: NDArray, names: NDArray) -> list[str]:
    """Return, for each listed feature, the closest of those that could stand in for it, with their correlations."""
    texts: list[str] = []
    sketch = None
    if min(len(units), len(listed)) > 4 * _DIRECTIONS:
        sketch = np.random.default_rng(0).standard_normal((_DIRECTIONS, len(units)), np.float32) @ units
        sketch /= np.maximum(np.linalg.norm(sketch, axis=0), np.finfo(np.float32).tiny)
    for part in np.array_split(listed, 1 + len(listed) * units.shape[1] // _VALUES_AT_A_TIME):
        others = _may_be_close(sketch, part) if sketch is not None else np.arange(len(names))
        some = units if len(others) == len(names) else units[:, others]
        for feature, correlations in zip(part, units[:, part].T @ some, strict=True):
            correlations[others == feature] = 0
            close = np.flatnonzero(np.abs(correlations) >= _CLOSE)
            closest = close[np.argsort(-np.abs(correlations[close]), kind="stable")[:_MOST_CORRELATES]]
            words = [f"{names[others[other]]} ({correlations[other]:.2f})" for other in closest]
            if len(close) > len(closest):
                words.append(f"{len(close) - len(closest):,} more")
            texts.append("; ".join(words))
    return texts


def _may_be_close(sketch: NDArray, features: NDArray) -> NDArray:
    """Return the columns that may correlate closely with one of these features: all, unless that saves much."""
    seeming = sketch[:, features].T @ sketch
    seeming[np.arange(len(features)), features] = 0
    found = np.flatnonzero(np.maximum(seeming.max(0), -seeming.min(0)) >= _SEEMS_CLOSE)
    return found if 2 * len(found) < sketch.shape[1] else np.arange(sketch.shape[1])
