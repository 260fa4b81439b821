"""From a run to a frozen model."""

import platform
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.cohort.choice import Choice
from widebench.analysis.cohort.clinical import (
    OperatingPoint,
    cross_validated_measures,
    kept_threshold,
    most_specificity,
    specificity_caveat,
)
from widebench.analysis.cohort.time_to_event import usual_horizon
from widebench.data.dataset import Dataset
from widebench.data.schema import Schema
from widebench.errors import UserError, counted, listed
from widebench.frozen.card import Card, Estimate, FollowUp, Holds
from widebench.frozen.contents import Contents
from widebench.frozen.estimators import needs_trust
from widebench.frozen.file import require_free, write_model
from widebench.frozen.making import error_range, fitted_of, holds
from widebench.frozen.privacy import rounded_up, without_rare_levels
from widebench.models.catalogue import COVARIATES_ONLY, name_among, named
from widebench.models.forms import Predictor
from widebench.models.refitting import Refitted, refit
from widebench.models.requirements import installed_versions
from widebench.models.spec import ModelSpec
from widebench.report.terminal.printing import Terminal
from widebench.store.run import Run
from widebench.tasks import TASKS
from widebench.version import __version__
from widebench.workflows.analyze import Analysis, analyze
from widebench.workflows.frozen.choosing import without_rows
from widebench.workflows.frozen.model import FrozenModel, checked_horizon
from widebench.workflows.frozen.recovering import Data, dataset_name, run_model, training_data

_KEPT_OPTIONS = ("target", "time", "event", "event_value", "group", "group_pattern", "smiles", "cohort")


def freeze(
    run: Run | str | PathLike[str],
    out: str | PathLike[str],
    *,
    model: Any = None,
    dataset: str | None = None,
    data: Data | None = None,
    cell: str | None = None,
    metric: str | None = None,
    threshold: float | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    time_unit: str | None = None,
    keep_rows: bool = False,
    progress: bool = True,
) -> FrozenModel:
    """Refit a run's chosen model on all its rows, write it to a file, and return it.

    If that model needs the patients' rows, the best tied model that needs none takes its place.

    Parameters
    ----------
    run : run or path
    out : path
        A file that exists is replaced only if it is a frozen model.
    model : name, estimator or Model, optional
        Another of the run's models than the chosen one. One from Python is given again if `run` is a path,
        and then stands for its variant if the run chose one.
    dataset : str, optional
        Which of the run's datasets, if it has several.
    data : Dataset or path, optional
        The training data, if it has moved, or if it came from Python and `run` is a path. It must be unchanged.
    cell, metric : str, optional
        As for `analyze`. They decide which model is chosen, and `cell` also fixes its feature cap.
    threshold, specificity, prevalence : float, optional
        As for `analyze`, so those of the run unless they are given. The file keeps the threshold for its
        predictions, and the prevalence for `validate`.
    horizon : float, optional
        For survival, the time that `predict` and `validate` refer to, unless they are given another.
    time_unit : str, optional
        What its times count, such as "months". The default is the run's.
    keep_rows : bool
        Let the file hold the patients' rows or values, as kernels, neighbours and your own estimators may.
    progress : bool
        Whether to report on standard error.
    """
    given = OperatingPoint(threshold, specificity, prevalence, horizon, time_unit)
    require_free(path := Path(out).expanduser())
    run = run if isinstance(run, Run) else Run(run)
    terminal = Terminal(quiet=not progress)
    name, only_this_cell = dataset_name(run, dataset, data), cell is not None
    analysis = analyze(run, cell=cell, metric=metric, **vars(given))
    from_python = None if model is None or isinstance(model, str) else named([model])[0]
    wanted = _name_of(from_python, run, analysis, name) if from_python else model and name_among(model, run.models)
    choice = analysis.choice(name, wanted, only_this_cell)
    _refuse_unheeded(given, choice)
    training = training_data(run, name, data, terminal)
    follow_up = _follow_up(training, analysis.options.point, is_given=horizon is not None)
    seed = run.settings.seed % 2**31

    def fit(choice: Choice) -> Refitted:
        spec = run_model(run, choice.model, from_python)
        terminal.say(f"Fitting {spec.name} on the {counted(len(training.X), 'sample')} of {name}.")
        return _refitted(spec, training, choice, seed)

    if keep_rows:
        refitted, replaced = fit(choice), None
    else:
        choice, refitted, replaced = without_rows(run, analysis, choice, model is None, only_this_cell, fit)
    if replaced:
        terminal.say(replaced)
    horizons = [time for time in (follow_up.horizon, follow_up.usual_horizon) if time] if follow_up else []
    fitted = replace(fitted_of(refitted, keep_rows, horizons), clinical=_clinical_model(refitted, choice, seed))
    if not choice.spoiling:
        fitted = replace(fitted, errors=error_range(choice.predictions))
    _warn_of_upgrades(refitted.model, run.models[choice.model].versions, fitted.probes is not None, terminal)

    libraries = installed_versions(["numpy", "scipy", "scikit-learn"]) | refitted.model.versions()
    facts, first_fold = training.facts, choice.predictions[0][0]
    thresholds = fitted.model.thresholds if isinstance(fitted.model, Predictor) else None
    card = Card(
        model=choice.model,
        dataset=name,
        digest=training.digest,
        task=training.task,
        samples=len(refitted.inputs.rows),
        features=len(refitted.features),
        seed=seed,
        classes=training.classes.tolist(),
        class_sizes={str(one.label): one.samples for one in facts.classes}
        if len(refitted.inputs.rows) == facts.samples
        else {},
        merged_classes=facts.merged_classes,
        unseen_classes=[str(label) for label in (*facts.left_out_classes, *facts.unchosen_classes)],
        positive=first_fold.positive,
        gives_probabilities=first_fold.fits[0].probabilities is not None,
        **_calling(choice, analysis.options.point, given, terminal),
        model_thresholds=None if thresholds is None else thresholds.tolist(),
        follow_up=follow_up,
        reading=_kept_options(training),
        estimate=_estimate(analysis, choice, in_place_of_chosen=replaced is not None),
        rates=_rates(choice),
        needs_trust=needs_trust(fitted),
        holds=_holds(refitted, keep_rows),
        versions={"widebench": __version__, "python": platform.python_version(), **libraries},
    )
    contents = Contents(card, training.schema if keep_rows else _without_rare_levels(training, terminal), fitted)
    frozen = FrozenModel(contents, fitted.usable_model(), path)  # first, so that no unusable file is left
    write_model(path, contents)
    terminal.close()
    return frozen


def _name_of(given: ModelSpec, run: Run, analysis: Analysis, dataset: str) -> str:
    """Return the name of a model from Python, or that of its variant if the run chose one."""
    for chosen in analysis.estimate.loc[analysis.estimate["dataset"] == dataset, "model"]:
        if run.models[chosen].identity.get("variant of") == given.name:
            return chosen
    return given.name


def _refitted(model: ModelSpec, dataset: Dataset, choice: Choice, seed: int) -> Refitted:
    try:
        return refit(model, dataset, np.arange(len(dataset.X)), choice.cell.features, seed)
    except Exception as error:
        raise UserError(
            f"Model {model.name!r} failed on all the rows of {dataset.name} ({type(error).__name__}: {error}). "
            "Choose another with --model."
        ) from error


def _clinical_model(full: Refitted, choice: Choice, seed: int) -> Predictor | None:
    """Return the model of the covariates alone, where the full one has both those and features."""
    if not (full.dataset.covariates and len(full.features)):
        return None
    alone = _refitted(COVARIATES_ONLY, full.dataset, choice, seed)
    model = fitted_of(alone, keep_rows=False, horizons=()).model if holds(alone) == "summaries" else None
    return model if isinstance(model, Predictor) else None


def _rates(choice: Choice) -> dict[str, float]:
    """Return the sensitivity and the specificity in cross-validation, if there is a positive class."""
    if choice.point is None or choice.spoiling:
        return {}
    measures = cross_validated_measures(choice.predictions, (), choice.options.point).set_index("measure")["value"]
    return {name: round(measures[name], 4) for name in ("sensitivity", "specificity") if name in measures}


def _estimate(analysis: Analysis, choice: Choice, in_place_of_chosen: bool) -> Estimate:
    """Return what the file says of the model's score."""
    row = choice.estimate._asdict()
    scores: dict[str, Any] = {
        key: None if pd.isna(value) else value for key, value in row.items() if key in Estimate.model_fields
    }
    chosen = None
    for best in analysis.estimate[analysis.estimate["dataset"] == choice.dataset].itertuples():
        is_at_another_cell = best.model == choice.model and best.cell != str(choice.cell)
        chosen = f"{best.model} at {best.cell}" if is_at_another_cell else best.model
    return Estimate(
        **scores,
        chosen=chosen,
        by_cohort=choice.holds_out_cohorts,
        in_place_of_chosen=in_place_of_chosen,
        partial=analysis.partial.basis if analysis.partial else None,
    )


def _refuse_unheeded(given: OperatingPoint, choice: Choice) -> None:
    if given.shares and choice.point is None:
        raise UserError(
            f"{listed(f'--{name}' for name in given.shares)} needs a positive class, and {choice.dataset} has none. "
            "Leave that out or, for more than two classes, run with --positive."
        )


def _calling(choice: Choice, point: OperatingPoint, given: OperatingPoint, terminal: Terminal) -> dict[str, Any]:
    """Return the card's threshold, specificity and prevalence. `point` has those that were `given`, and the run's."""
    if choice.point is None:
        return dict.fromkeys(("threshold", "specificity", "prevalence"))
    threshold, specificity = kept_threshold(choice.predictions, point), point.specificity
    if threshold is None and (point.threshold or specificity):
        problem = f"Model {choice.model!r} gives no probabilities, so the threshold cannot be used."
        if given.threshold or given.specificity:
            raise UserError(f"{problem} Leave that out; --specificity can do with decision values.")
        terminal.warn_at_the_end(f"{problem} Each sample is given the class that the model favours.")
        specificity = None
    elif caveat := specificity_caveat(choice.dataset, choice.predictions, point):
        terminal.warn_at_the_end(caveat)
        specificity = np.floor(1000 * most_specificity(choice.predictions)) / 1000
    return {"threshold": threshold, "specificity": specificity, "prevalence": point.prevalence}


def _follow_up(dataset: Dataset, point: OperatingPoint, is_given: bool) -> FollowUp | None:
    """Return what the file keeps of the times of a survival dataset, or raise `UserError` for an unfit horizon."""
    follow_up, horizon = None, point.horizon
    if (events := TASKS[dataset.task].events(dataset.y)) is not None:
        longest = rounded_up(dataset.y["time"].max(), digits=2)
        follow_up = FollowUp(
            events=events,
            longest=longest,
            usual_horizon=usual_horizon(dataset.y),
            horizon=horizon,
            unit=point.time_unit,
        )
    if follow_up or is_given:  # a run's horizon may be for its other datasets
        checked_horizon(horizon, follow_up)
    return follow_up


def _holds(refitted: Refitted, keep_rows: bool) -> Holds:
    """Return what the file has of the training data. With `keep_rows`, times and rare levels stay as they are."""
    dataset, held = refitted.dataset, holds(refitted)
    has_rare_levels = without_rare_levels(dataset.covariates, dataset.covariate_matrix) != dataset.covariates
    return "values" if keep_rows and held == "summaries" and (dataset.is_censored or has_rare_levels) else held


def _kept_options(dataset: Dataset) -> dict[str, Any]:
    """Return the reading options that hold for new samples too."""
    options = {name: value for name, value in dataset.options.given().items() if name in _KEPT_OPTIONS}
    return options | {name: words for name, words in dataset.words_for_values.items() if words}


def _without_rare_levels(dataset: Dataset, terminal: Terminal) -> Schema:
    covariates = without_rare_levels(dataset.covariates, dataset.covariate_matrix)
    if changed := [new.name for new, old in zip(covariates, dataset.covariates, strict=True) if new != old]:
        terminal.say(
            f"The levels of {listed(changed)} that only a few patients have are not named in the file, and count as "
            "missing in new samples. (--keep-rows undoes this.)"
        )
    return dataset.schema.model_copy(update={"covariates": covariates})


def _warn_of_upgrades(model: ModelSpec, versions_in_run: dict[str, str], has_probes: bool, terminal: Terminal) -> None:
    if model.versions() != versions_in_run:
        then = listed(f"{library} {version}" for library, version in versions_in_run.items())
        terminal.warn_at_the_end(f"The run's scores are from {then}, and other versions are installed now.")
    if not has_probes:
        terminal.warn_at_the_end(
            f"{model.name} gives no repeatable predictions for made-up rows, so an upgrade that changes it will not be "
            "noticed. Keep the versions that it was frozen with."
        )
