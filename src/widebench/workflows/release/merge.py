"""Several runs as one."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import permutations
from os import PathLike, getpid
from pathlib import Path
from typing import Any

from widebench.data.cache import naming
from widebench.data.options import as_list
from widebench.data.reading.load import absolute
from widebench.datasets.access import Access, using
from widebench.datasets.load import is_remote
from widebench.engine.outdated import present_name
from widebench.errors import UserError, listed
from widebench.protocol.grid import size_order
from widebench.store.damage import DamagedRun, nothing_to_save
from widebench.store.database import DATABASE, is_unreleased_run, require_locks
from widebench.store.merging import digests_in, refuse_copies, refuse_disagreement, shared_point
from widebench.store.run import Run
from widebench.store.salvage import copy_what_is_sound
from widebench.store.writer import Writer, naming_the_database
from widebench.workflows.release.opening import is_named_release
from widebench.workflows.results import open_run
from widebench.workflows.run.defaults import builtin_models
from widebench.workflows.run.study import (
    STUDY_FILE,
    DatasetSpec,
    Study,
    read_study,
    registries_of,
    repeat_settings,
    save_study,
    saved_datasets,
)

RunLike = Run | str | PathLike[str]
# The settings that a merged run takes from the first part that has them. The rest describe one command or machine.
_CARRIED = {"timeout", "automl_seconds", "weights", "offline"}


def as_run(run: RunLike) -> Run:
    """Return a run, opening it if it is given as a folder."""
    return run if isinstance(run, Run) else open_run(run)


def merge(runs: Iterable[RunLike], out: str | PathLike[str], *, salvage: bool = False) -> Run:
    """Join runs, or releases, in a new run. They may hold other models, datasets, cells or repeats.

    Where they share a dataset, its data and folds must be the same; where they share a model, its definition and
    library versions. Of one fit that several have, a result counts before a failure, and then the earlier run's.
    With `salvage`, it copies what is sound in one damaged run, and running the copy again fits only what was lost.
    """
    if salvage:
        return _salvaged(as_list(runs), out)
    opened = [as_run(run) for run in as_list(runs)]
    if not opened:
        raise UserError("No run was given. Name the runs to merge.")
    refuse_disagreement(opened, "Keep them apart, or run one again. Different models need different names.")
    _refuse_two_versions(opened)
    refuse_copies(*map(digests_in, opened), advice="Keep the runs apart, or run one again under the other's name.")
    for setting in ("folds", "seed"):
        if len({getattr(run.settings, setting) for run in opened}) > 1:
            values = listed(f"{run.folder} has {getattr(run.settings, setting)}" for run in opened)
            raise UserError(f"A run has one --{setting}, but {values}. Give them to 'widebench analyze' together.")
    names = {run.settings.name for run in opened}
    metrics = {run.settings.metric for run in opened if run.settings.metric}
    if len(metrics) > 1:
        raise UserError(f"The runs are ranked by {listed(sorted(metrics))}. Run one again with the other's --metric.")
    point = shared_point(opened)
    if disputed := sorted({name for run in opened for name in run.settings.point if name not in point}):
        flags = listed(f"--{name.replace('_', '-')}" for name in disputed)
        raise UserError(f"The runs differ in their {flags}. Run one again with the other's.")
    name = names.pop() if len(names) == 1 else Path(out).resolve().name
    settings = opened[0].settings._replace(name=name, metric=next(iter(metrics), None), point=point)
    with new_folder(out) as draft, closing(Writer(draft, settings)) as writer:
        for run in opened:
            writer.copy_from(run)
        save_study(_merged_study(Run(draft), opened), draft)
    return open_run(out)


def _refuse_two_versions(runs: Sequence[Run]) -> None:
    """Raise `UserError` if one run has a model under an earlier name, and another has that model as it is today."""
    for older, newer in permutations(runs, 2):
        for name, record in older.models.items():
            if (today := present_name(record)) not in older.models and today in newer.models:
                raise UserError(
                    f"{name} in {older.folder} is an earlier version of {today} in {newer.folder}. Repeat the command "
                    f"that made {older.folder} with --refit {today}, and then merge."
                )


def _salvaged(runs: Sequence[RunLike], out: str | PathLike[str]) -> Run:
    if len(runs) != 1:
        raise UserError(f"--salvage takes one run, not {len(runs)}. Save each by itself, and then merge the copies.")
    given = runs[0].folder if isinstance(runs[0], Run) else Path(runs[0]).expanduser()
    folder = given.parent if given.name == DATABASE else given
    if not (folder / DATABASE).is_file():
        raise UserError(f"{folder} is not a run: it has no {DATABASE}. Name the folder that 'widebench run' wrote.")
    with suppress(DamagedRun):
        open_run(folder)  # which refuses a newer format, whose tables would not all be copied
    with new_folder(out) as draft:
        with closing(sqlite3.connect(draft / DATABASE)) as db:
            if not copy_what_is_sound(folder, db):
                raise nothing_to_save(f"Nothing sound was found in {folder / DATABASE}.")
        with suppress(UserError):  # a run need not have one
            save_study(read_study(folder.resolve() / STUDY_FILE, {}), draft)
    return open_run(out)


def _merged_study(merged: Run, parts: Sequence[Run]) -> Study:
    """Return the study that finishes or extends the merged run."""
    studies = [_study_of(part) for part in parts]
    settings: dict[str, Any] = {**merged.settings.to_row(), **merged.settings.point}
    datasets: dict[str, DatasetSpec] = {}
    for study in reversed(studies):
        settings |= study.model_dump(include=_CARRIED, exclude_defaults=True)
    if len(baselines := {study.baseline and _whole(study.baseline) for study in studies}) == 1:
        settings["baseline"] = baselines.pop()
    for study in studies:
        for spec in study.datasets:
            name = spec.dataset_name
            # A release's entry may be of a registry that only another part names.
            is_entry = name in merged.datasets and merged.datasets[name].facts.provenance.id
            datasets.setdefault(name, spec if is_entry else _standing_alone(spec, study))
    cells = merged.cells()
    return Study.model_construct(
        **repeat_settings({name: record.repeats for name, record in merged.datasets.items()}),
        **settings,
        models=[model for study in studies for model in study.models],
        features=sorted({cell.features for cell in cells}, key=size_order),
        samples=sorted({cell.samples for cell in cells}, key=size_order),
        select=sorted({size for study in studies for size in study.select or ()}) or None,
        registry=[place for study in studies for place in study.registry],
        datasets=list(datasets.values()),
    )


def _whole(place: str) -> str:
    return place if is_named_release(place) else str(Path(place).resolve())


def _study_of(run: Run) -> Study:
    if is_unreleased_run(run.folder):
        with suppress(UserError):
            return read_study(run.folder / STUDY_FILE, {})
    # A release has none. As with a baseline, its files are looked for in the working directory.
    datasets = [DatasetSpec(**spec) for spec in saved_datasets(run.folder)]
    return Study.model_construct(models=builtin_models(run), datasets=datasets, registry=registries_of(run.folder))


def _standing_alone(spec: DatasetSpec, study: Study) -> DatasetSpec:
    """Return a dataset's table in a study, with the options that the study had for all of its files."""
    with using(Access(tuple(study.registry))):
        if is_remote(spec.data):
            return spec
    return DatasetSpec(**study.options_for(spec), data=str(absolute(spec.data)))


@contextmanager
def new_folder(out: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft that takes the folder's place once it is filled, so that the folder is whole or absent."""
    folder = Path(out).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder. Remove it, or pass another --out.")
    draft = folder.with_name(f".{folder.name}.{getpid()}.draft")
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise UserError(f"Cannot write to {out} ({error.strerror}). Pass another --out.") from error
    try:
        require_locks(folder.parent)
        with naming(folder), naming_the_database(folder):
            yield draft
        if folder.exists():  # which may be someone's working directory
            for path in sorted(draft.iterdir()):
                path.rename(folder / path.name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
