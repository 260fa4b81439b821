"""Whether an offered model or dataset may join a leaderboard."""

import random
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from widebench.analysis.inputs.scored import SCORES_FILE
from widebench.engine.fitting import Fit
from widebench.engine.plan import Plan
from widebench.engine.pool import LOG
from widebench.engine.staging import staged
from widebench.errors import UserError, counted, listed
from widebench.models.builtin import BuiltinModel
from widebench.models.catalogue import named
from widebench.models.spec import ModelSpec
from widebench.models.user.code import relocated
from widebench.report.terminal.printing import Terminal
from widebench.store.database import DATABASE
from widebench.store.manifest import read_manifest
from widebench.store.merging import digests_in, refuse_copies, refuse_disagreement
from widebench.store.records import DatasetRecord, FitRecord, same_data
from widebench.store.run import UNIT, Run
from widebench.tasks import score_fold
from widebench.tasks.predictions import Predictions
from widebench.workflows.release.merge import as_run
from widebench.workflows.release.offer import REQUIREMENTS
from widebench.workflows.release.verify import Checked, verify
from widebench.workflows.run.defaults import builtin_models
from widebench.workflows.run.prepare import PreparedStudy, prepare
from widebench.workflows.run.run import assign_gpus, local_pool
from widebench.workflows.run.study import Study, make_study, registries_of

_TOLERANCE = 1e-3  # of the predictions' range: other processors round otherwise
_SCORE_TOLERANCE = 0.02  # as a far smaller change of the predictions can break their ties, and raise a score
_OF_THE_MACHINE = ("timeout", "out_of_memory", "crash")  # failures that need not happen again


@dataclass(frozen=True)
class Review(Checked):
    """What `review` found. It is true if there are no problems."""

    problems: list[str]
    offered: Sequence[str] = ()  # the models, or the datasets
    units: int = 0
    refitted: int = 0
    seed: int | None = None  # which chose those
    excused: int = 0  # units that are offered as failures of the machine, and so cannot be checked


def review(
    offer: str | PathLike[str],
    *,
    baseline: str | PathLike[str] = "open",
    units: int = 20,
    seed: int | None = None,
    progress: bool = True,
) -> Review:
    """Check an offer: its scores follow from its predictions, it is whole on the baseline's folds, and it refits.

    This runs the code of the offer's models. So many `units` are fitted again, and at least one of each model. They
    are drawn afresh each time, unless there is a `seed`.
    """
    folder, theirs = Path(offer).expanduser(), as_run(baseline)
    if problems := [f"{name} {problem}." for name, problem in verify(folder).problems.items()]:
        return Review(problems)
    manifest = read_manifest(folder)
    if not (manifest["samples"] and {DATABASE, SCORES_FILE} <= manifest["files"].keys()):
        return Review(["It lacks its predictions or its scores. Write it with 'widebench offer'."])
    ours = Run(folder)
    offered = ours.units()
    datasets = [name for name in ours.datasets if name not in theirs.datasets]
    models = [name for name in ours.models if name not in theirs.models]
    if problems := list(_clashes(ours, theirs, datasets, models)):
        return Review(problems, datasets or models)

    terminal, seed = Terminal(quiet=not progress), secrets.randbelow(10**6) if seed is None else seed
    with TemporaryDirectory(prefix="widebench-review-") as scratch:
        study = _study(ours, theirs, datasets, scratch)
        with prepare(study, terminal) as prepared:
            prepared.cells = theirs.cells()
            asked = {model.name for model in prepared.asked}  # not the variants that blocks or covariates bring
            prepared.models = [model for model in prepared.models if model.name in asked]
            plan = prepared.plan((), False, terminal)
            if problems := list(_gaps(ours, theirs, plan, datasets, models)):
                return Review(problems, datasets or models)
            excused = offered["fit"][offered["reason"].isin(_OF_THE_MACHINE)]
            sample = _sample(plan, set(excused), units, seed)
            terminal.say(f"Fitting {counted(len(sample), 'unit')} again.")
            problems = list(_unrepeated(ours, plan, _fitted(sample, prepared, terminal)))
    planned = sum(unit.fit is not None for unit in plan.units)
    return Review(problems, datasets or models, planned, len(sample), seed, len(excused))


def _clashes(ours: Run, theirs: Run, datasets: list[str], models: list[str]) -> Iterator[str]:
    """Yield why the offer could not stand beside the leaderboard, or would change what is there."""
    if bool(datasets) == bool(models) or 0 < len(datasets) < len(ours.datasets):
        yield "An offer must add either models or datasets to the leaderboard. This one adds both, or neither."
    if ours.settings[1:] != theirs.settings[1:]:
        yield "Its folds, seed, metric or horizon are not the leaderboard's."
    if ours.signatures() or ours.left_out():
        yield "It has signatures, or a list of what was left out, which would be published unchecked."
    try:
        refuse_disagreement([theirs, ours], "Run with the leaderboard's, which its manifest.json gives.")
        refuse_copies(digests_in(theirs), digests_in(ours), advice="The leaderboard has it already.")
    except UserError as error:
        yield str(error)


def _study(ours: Run, theirs: Run, datasets: list[str], out: str) -> Study:
    """Return the study that the offer must be the result of."""
    if not datasets:
        offered = map(str, read_manifest(ours.folder).get("offered", []))
        references = [relocated(text, lambda file: ours.folder / file.name) for text in offered]
        return make_study({"models": references, "baseline": theirs.folder, "out": out})
    # Whoever offers a dataset can fit the models of the base install, and may have fitted more.
    models = [model.name for model in named(builtin_models(theirs)) if model.name in ours.models or _is_basic(model)]
    origins = {name: ours.datasets[name].facts.provenance for name in datasets}
    options = {
        "datasets": [{"data": f"{one.id}@{one.version}", "name": name} for name, one in origins.items()],
        "registry": registries_of(ours.folder),
        "models": models,
        "repeats": max(record.repeats for record in theirs.datasets.values()),
        "smallest_class": theirs.smallest_class(""),
    }
    return make_study(options | {"folds": theirs.settings.folds, "seed": theirs.settings.seed, "out": out})


def _is_basic(model: ModelSpec) -> bool:
    """Return whether a model needs neither an extra nor a block of another dataset."""
    return isinstance(model.base, BuiltinModel) and not (model.base.extra or model.block)


def _gaps(ours: Run, theirs: Run, plan: Plan, datasets: list[str], models: list[str]) -> Iterator[str]:
    """Yield how the offer differs from what its study plans: in its data, its models or its units."""
    planned = {record.name: record for record in plan.datasets}
    for name in datasets or theirs.datasets:
        if name not in planned:
            yield f"{name} could not be had here, so the offer cannot be checked."
        elif name in ours.datasets and not _same_record(ours.datasets[name], planned[name]):
            yield f"Its data or folds of {name} are not those that the leaderboard's protocol gives."
    for record in plan.models:
        if (stored := ours.models.get(record.name)) and vars(stored) | {"versions": record.versions} != vars(record):
            yield f"{record.name} is not the model that gave the results. Is {REQUIREMENTS} installed?"

    found, known = _units_of(ours), _units_of(theirs)
    faults: dict[str, list[tuple]] = {"missing or unfinished": [], "fitted on other rows or columns": []}
    for unit in plan.units:
        status, fit = found.pop(unit[:5], ("skipped", None))
        if unit.fit and status not in ("ok", "failed"):
            faults["missing or unfinished"].append(unit[:5])
        elif fit != unit.fit:
            faults["fitted on other rows or columns"].append(unit[:5])
    faults["no part of the leaderboard's plan"] = [
        unit for unit, state in found.items() if unit[0] in planned and known.get(unit) != state
    ]
    for fault, units in faults.items():
        if units:
            yield f"{counted(len(units), 'unit is', 'units are')} {fault}: {listed(map(_named, units), most=3)}."


def _units_of(run: Run) -> dict[tuple, tuple[str, str | None]]:
    rows = run.units()[[*UNIT, "status", "fit"]].itertuples(index=False)
    return {tuple(row[:5]): (row.status, None if row.status == "skipped" else row.fit) for row in rows}


def _same_record(ours: DatasetRecord, planned: DatasetRecord) -> bool:
    arrays = all(np.array_equal(getattr(ours, name), getattr(planned, name)) for name in ("truth", "groups"))
    folds = ours.repeats == planned.repeats and ours.splits.agrees_with(planned.splits)
    return same_data(ours, planned) and arrays and folds and ours.is_spoilt == planned.is_spoilt


def _named(unit: Sequence[object]) -> str:
    return "{4} on {0} at {1}x{2}, fold {3}".format(*unit)


def _sample(plan: Plan, excused: set[str], count: int, seed: int) -> list[Fit]:
    fits = [fit for fit in plan.fits if fit.key not in excused]
    random.Random(seed).shuffle(fits)
    one_of_each = {fit.model: fit for fit in fits}.values()
    return list({fit.key: fit for fit in [*one_of_each, *fits]}.values())[: max(count, len(one_of_each))]


def _fitted(fits: list[Fit], prepared: PreparedStudy, terminal: Terminal) -> list[FitRecord]:
    needed, log = {fit.dataset for fit in fits}, prepared.folder / LOG
    with staged(one for one in prepared.datasets if one.digest in needed) as data, local_pool(prepared.study) as pool:
        assign_gpus(pool, prepared, terminal)
        return [fit for batch in pool.run(fits, prepared.models, data, prepared.study.timeout, log) for fit in batch]


def _unrepeated(ours: Run, plan: Plan, again: list[FitRecord]) -> Iterator[str]:
    unit_of = {unit.fit: unit for unit in plan.units}
    for fit in again:
        unit = unit_of[fit.key]
        dataset = ours.datasets[unit.dataset]
        stored = ours.read_fits(dataset, [fit.key]).get(fit.key)
        if stored is None and fit.predictions is not None:
            yield f"{_named(unit)}, is offered as a failure, and does not fail here."
        elif stored is not None and fit.predictions is None:
            yield f"{_named(unit)}, fails here: {fit.message}"
        elif stored is not None and fit.predictions is not None:
            if not _agree(stored, fit.predictions):
                yield f"{_named(unit)}, gives other predictions here."
            elif not _score_alike(dataset, unit.fold, [stored, fit.predictions]):
                yield f"{_named(unit)}, gives other scores here."


def _score_alike(dataset: DatasetRecord, fold: int, fits: list[Predictions]) -> bool:
    stored, again = score_fold(dataset.task, dataset.held_out(fold, fits))
    return np.allclose(stored, again, rtol=_SCORE_TOLERANCE, atol=_SCORE_TOLERANCE, equal_nan=True)


def _agree(stored: Predictions, again: Predictions) -> bool:
    for field in fields(Predictions):
        ours, theirs = getattr(stored, field.name), getattr(again, field.name)
        if np.shape(ours) != np.shape(theirs):
            return False
        if theirs is not None and theirs.size:
            spread = np.ptp(np.nan_to_num(theirs, posinf=0, neginf=0)) if theirs.dtype.kind == "f" else 0
            if not np.allclose(ours, theirs, rtol=1e-6, atol=_TOLERANCE * spread, equal_nan=True):
                return False
    return True
