"""The one path to a dataset: any input becomes `Samples`, of which the reading options make a `Dataset`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.blocks import block_files
from widebench.data.checks.actions import put_right
from widebench.data.dataset import Dataset
from widebench.data.detection import is_gap
from widebench.data.facts import Filter, Preparation
from widebench.data.features.molecules import read_molecules
from widebench.data.findings import Finding, sentence
from widebench.data.joining.block_files import BlockFile, read_block_files
from widebench.data.joining.labels import join
from widebench.data.names import describes_samples
from widebench.data.options import DatasetOptions
from widebench.data.reading.chosen_features import chosen_features, doubtful_features
from widebench.data.reading.clashes import check_covariates, conditions_of
from widebench.data.reading.classes import choose_classes
from widebench.data.reading.columns import Features
from widebench.data.reading.follow_up import survival_question
from widebench.data.reading.formats.excerpts import Sought, read_excerpt
from widebench.data.reading.formats.formats import is_delimited, is_slow_to_read, read_table
from widebench.data.reading.formats.labels import Labels, labels_from_frame, read_labels
from widebench.data.reading.layouts.arrange import arrange
from widebench.data.reading.losses import loss_question, one_sided
from widebench.data.reading.missing import (
    Declared,
    bounded_targets,
    declared_covariates,
    doubtful_targets,
    known_targets,
)
from widebench.data.reading.rows import choose_rows, compile_pattern, make_groups
from widebench.data.reading.samples import Samples
from widebench.data.reading.table_cache import cached
from widebench.data.reading.table_words import read_words
from widebench.data.reading.tables.frames import table_from_frame
from widebench.data.reading.tables.orientation import (
    annotation_columns,
    has_target_in_a_row,
    transposed,
    without_second_header,
)
from widebench.data.reading.tables.records import OneColumn
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import Request, Table, columns_like, columns_named
from widebench.data.reading.targets import as_text, lost_classes, read_target
from widebench.data.reading.times import read_follow_up, time_columns
from widebench.data.transforms import block_transforms, transform
from widebench.errors import UserError, counted, listed
from widebench.tasks import TASKS, TaskName


def load_local(data: Path | pd.DataFrame, options: DatasetOptions) -> Dataset:
    """Return the dataset in a file or a data frame."""
    labels = labels_of(options)

    def make() -> Dataset:
        samples = read_samples(data, labels, options)
        target = _target(samples, options)
        return make_dataset(samples, target if options.time else _without_words(target, samples, options), options)

    # The cache knows neither RDKit's version, on which molecules depend, nor the content of a block's file.
    if isinstance(data, Path) and is_slow_to_read(data) and not (options.smiles or block_files(options.blocks or ())):
        found = cached(data, lambda: dict(options) | {"labels": labels and labels.as_json()}, make)
        return found.changed(options=options.without_values())  # the same labels may lie elsewhere by now
    return make()


def read_samples(
    data: Path | pd.DataFrame,
    labels: Labels | None,
    options: DatasetOptions,
    sought: Sought | None = None,
    has_features_in_rows: Callable[[Table], bool] = lambda _: False,
) -> Samples:
    """Return the table with its samples in rows, joined to any labels. It may lack features that are not `sought`."""
    roles = (options.group, options.cohort, options.batch, options.id_column, options.smiles)
    as_typed = [name for name in roles if name]
    target, tested = options.outcome_column, [test.column for test in conditions_of(options)]
    times = [name.strip() for name in (options.time or "").split(",")]
    named = (target, *times, options.event, *(options.covariates or ()), *tested, *as_typed)
    exact = list(dict.fromkeys(filter(None, named)))
    if len(times) > 1:  # then no one column shows where the outcome is
        target = options.event
    transpose = bool(options.transpose)
    request = Request(
        target,
        tuple(exact),
        (*as_typed, *options.ignore),
        options.sheet,
        transpose,
        options.encoding,
        tuple(options.ignore),
        tuple(options.keep or ()),
        labels.first_fields() if labels else frozenset(),
        options.id_column,
        options.group,
        options.event,
    )
    part = None
    if isinstance(data, Path):
        excerpt = read_excerpt(data, request, sought) if sought else None
        if is_delimited(data):  # it has no sheets, but may hold several quantities
            part, request = request.sheet, replace(request, sheet=None)
        try:
            table = excerpt or read_table(data, request)
        except OneColumn:
            if not options.smiles:
                raise
            table = table_from_frame(_list_of_molecules(data, options), request, options.name)
        if labels is not None and labels.beside == absolute(data):
            labels.by_position = True
    else:
        is_joined = labels is not None or bool(block_files(options.blocks or ()))
        needs_ids = is_joined or transpose or options.group_pattern is not None
        levels = [str(level) for level in data.index.names if level is not None]
        is_named = any(level in exact or describes_samples(level) for level in levels)
        table = table_from_frame(data, request, options.name, with_index=needs_ids or is_named)
    table = arrange(table, request, part, options.name)
    if labels is not None:
        samples = join(table, labels, request, options.name, conditions_of(options))
    else:
        if table.facts is None and (transpose or has_target_in_a_row(table, target) or has_features_in_rows(table)):
            table = transposed(table, annotation_columns(table, (), options.name), target)
        samples = Samples(table, options.name, default_target=table.default_target)
    others = columns_like(samples.table.names, [*exact, *options.ignore]) if samples.table.words else []
    read_words(samples.table, Declared.of(options), options.name, others)
    if labels is None and samples.table.facts is None:
        samples.table = without_second_header(samples.table)
    return samples


def _list_of_molecules(path: Path, options: DatasetOptions) -> pd.DataFrame:
    """Return a file that has a SMILES on each line, with or without a heading."""
    with open_lines(path, encoding=options.encoding) as lines:
        texts = [text for line in lines if (text := line.strip().strip('"'))]
    has_heading = bool(texts) and (texts[0] == options.smiles or "smiles" in texts[0].casefold())
    return pd.DataFrame({options.smiles: texts[has_heading:]}, dtype=object)


def add_block_files(samples: Samples, options: DatasetOptions) -> Samples:
    """Return new samples with the columns of the blocks' files in their table."""
    for file in read_block_files(samples, options):
        samples.table = file.add_to(samples.table)
    return samples


def make_dataset(samples: Samples, target: pd.Series, options: DatasetOptions) -> Dataset:
    """Return the dataset of the rows, features and groups that the options choose.

    For survival, `target` is the time.
    """
    files = read_block_files(samples, options)
    dataset, doubtful = _dataset(samples, files, target, options)
    if files and (unmeasured := is_gap(dataset.X).all(1)).any():
        # A table of patients often lists more than any assay has.
        who, count = dataset.sample_names(np.flatnonzero(unmeasured)), counted(int(unmeasured.sum()), "sample")
        note = sentence(f"Left out {count} with no value in any block: ", who, ".")
        sides, found = _sides(dataset.y, dataset.task), f"{options.name} has {count} with no value in any block."
        asked = loss_question(found, sides[unmeasured].tolist(), sides[~unmeasured].tolist(), "Check their ids.")
        measured = np.ones(len(target), bool) if samples.has_partner is None else samples.has_partner.copy()
        measured[dataset.rows[unmeasured]] = False
        dataset, doubtful = _dataset(replace(samples, has_partner=measured), files, target, options)
        dataset = dataset.changed(guarded_notes=[*dataset.guarded_notes, note], findings=[*dataset.findings, *asked])
    # A transform such as clr would hide a column that restates the target, and spread it over the others.
    dataset = put_right(dataset)
    doubtful = [name for name in doubtful if name in dataset.feature_names]
    questions = doubtful_features(doubtful, options.name, in_files=bool(files))
    dataset = dataset.changed(findings=[*dataset.findings, *questions])
    return _transformed(dataset, None if options.smiles else options.transform)


def _sides(y: NDArray, task: TaskName) -> NDArray[np.str_]:
    """Return each sample's class, or whether it had the event. A measured target has no sides."""
    if y.dtype.names:
        return np.where(y["event"], "events", "censored")
    return y.astype(str) if TASKS[task].has_classes else np.full(len(y), "")


def _transformed(dataset: Dataset, text: str | None) -> Dataset:
    """Return the dataset as --transform says. Its matrix is overwritten, to spare a copy, so must be no one else's."""
    if not text:
        return dataset
    features = Features(dataset.X, dataset.feature_names, dataset.rows)
    features.matrix.flags.writeable = True
    transforms = block_transforms(text, dataset.blocks)
    for block, name in transforms.items():
        transform(features, name, dataset.name, dataset.blocks[block])
    if transforms:
        each = listed((f"{block} by {name}" for block, name in transforms.items()), most=30)
        note = f"Transformed each sample, block by block: {each}."
        shared = {transforms.get(block) for block in dataset.blocks}
        of_all = shared.pop() if len(shared) == 1 else None
    else:
        transform(features, text, dataset.name)
        note, of_all = f"Transformed each sample by {text}.", text
    prepared = replace(dataset.prepared, transform=of_all, block_transforms=transforms)
    return dataset.changed(X=features.matrix, guarded_notes=[*dataset.guarded_notes, note], prepared=prepared)


def _dataset(
    samples: Samples, files: list[BlockFile], target: pd.Series, options: DatasetOptions
) -> tuple[Dataset, list[str]]:
    """Return the dataset as it is written, and those of its features that may describe the samples instead."""
    name, conditions = options.name, conditions_of(options)
    partnered = np.ones(len(target), bool) if samples.has_partner is None else samples.has_partner
    classes = choose_classes(target, options.classes or (), name)
    chosen, filters = choose_rows(partnered, conditions, samples.take, classes.labels, classes.target, name)
    notes = [*classes.notes, *(applied.note for applied in filters)]
    used = {test.column for test in conditions if samples.taken & {*columns_named(samples.table.names, test.column)}}
    if used:
        notes.insert(0, f"Used to choose rows, so not as features: {listed(sorted(used))}.")
    # Targets are read among all the rows, so that a message counts samples as the file does.
    has_target, y, task, statement, of_outcome = _read_target(samples, classes.target, chosen, options)
    if conditions and not options.classes and (options.event or TASKS[task].has_classes):
        sides = as_text(samples.take(options.event) if options.event else target)
        if seen := one_sided(sides[partnered & ~chosen].tolist(), sides[chosen].tolist()):
            notes.append(f"The rows that --where left out are not like the others: {seen}")
    if dropped := int((chosen & ~has_target).sum()):
        notes.append(
            f"Dropped {counted(dropped, 'row')} without {'a time or an event' if options.time else 'a target'}."
        )
    rows = np.flatnonzero(has_target)
    doubtful: list[str] = []
    if options.smiles:
        dataset = _of_molecules(as_text(samples.take(options.smiles))[rows], rows, y, task, name)
    else:
        dataset, doubtful = _of_measurements(samples, files, rows, y, task, options)
    findings = [*dataset.findings, *samples.table.findings, *of_outcome]
    if not options.time:
        findings += survival_question(samples, options, target)
    if dataset.has_classes:
        findings += lost_classes(target[chosen & ~has_target], dataset.classes.tolist(), options.missing or (), name)
    prepared = Preparation(
        provenance=samples.provenance,
        filters=tuple(Filter(applied.column, applied.left_out) for applied in filters),
        merged_classes=classes.merged,
        unchosen_classes=classes.unchosen,
        below_limit=_limit_words("below", samples, files),
        above_limit=_limit_words("above", samples, files),
    )
    dataset = dataset.changed(
        guarded_notes=[statement, *samples.table.notes, *notes, *dataset.guarded_notes[1:]],
        findings=findings,
        prepared=prepared,
        alleles=samples.table.alleles | {name: pair for file in files for name, pair in file.alleles.items()},
        options=options.without_values(),
    )
    return dataset.with_positive(options.positive), doubtful


def _limit_words(side: str, samples: Samples, files: list[BlockFile]) -> tuple[str, ...]:
    """Return the words that new samples should have read as lying on this side of a limit, in any of their files."""
    tables = [samples.table, *(file.samples.table for file in files)]
    words = {word for table in tables for word in table.limit_words.get(side, ())}
    # One tool's zero is no zero of another file.
    return tuple(sorted(words - {word for table in tables if files for word in table.undetected}))


def _of_molecules(smiles: NDArray, rows: NDArray, y: NDArray, task: TaskName, name: str) -> Dataset:
    molecules = read_molecules(smiles.tolist(), y.tolist(), task, name, rows)
    molecules.features.notes.append("Features are ECFP4 fingerprints, grouped by scaffold. No other column is used.")
    dataset = Dataset(molecules.features, molecules.targets, molecules.groups, name, task=task)
    return dataset.changed(sample_ids=np.array(molecules.structures))


def absolute(path: str | Path) -> Path:
    """Return the path with its folder resolved. The file may be a link, and its own name gives its format."""
    file = Path(path).expanduser()
    return file.parent.resolve() / file.name


def labels_of(options: DatasetOptions) -> Labels | None:
    """Return the table of --labels, if that was given."""
    if options.labels is None or isinstance(options.labels, Labels):
        return options.labels
    if isinstance(options.labels, pd.DataFrame | pd.Series):
        return labels_from_frame(options.labels, "the labels")
    return read_labels(
        Path(options.labels), Request(options.outcome_column, sheet=options.labels_sheet, encoding=options.encoding)
    )


def _target(samples: Samples, options: DatasetOptions) -> pd.Series:
    if (name := options.outcome_column or samples.default_target) is None:
        advice = "Name the column to predict with --target"
        advice += ", or give a file of labels with --labels." if samples.labels is None else "."
        if len(samples.choices()) > 1:
            advice += f" It has {listed(map(repr, samples.choices()))}."
        raise UserError(f"No target was given for {samples.where}. {advice}")
    if options.time:
        name = time_columns(samples, name)[0]
    for role, other in (("group", options.group), ("cohort", options.cohort), ("batch", options.batch)):
        if other is not None and samples.take(other).equals(samples.take(name)) and other.casefold() == name.casefold():
            raise UserError(f"{name!r} is both the target and the {role} of {samples.where}. Name another column.")
    if options.outcome_column is None:
        check_covariates(options.model_copy(update={"target": name}))
        samples.table.notes.append(f"The target is {name!r}.")
    return samples.take(name)


def _without_words(target: pd.Series, samples: Samples, options: DatasetOptions) -> pd.Series:
    """Return the target with its words for unknown or for beyond a limit read, and tell the table what was done."""
    name, table = options.target or samples.default_target or "", samples.table
    declared = Declared.of(options).in_column(name)
    wanted = [*(options.classes or ()), *filter(None, [options.positive])]
    target, findings = bounded_targets(target, name, declared, options.name)
    target, notes = known_targets(target, declared.missing, wanted)
    table.notes += notes
    table.findings += findings
    if not options.classes:
        table.findings += doubtful_targets(target, declared.missing, options.name)
    return target


def _read_target(
    samples: Samples, target: pd.Series, chosen: NDArray[np.bool_], options: DatasetOptions
) -> tuple[NDArray, NDArray, TaskName, str, list[Finding]]:
    if options.event is None:
        has_target, y, task, statement = read_target(target.where(chosen), options.task or samples.task, options.name)
        if samples.task and not options.task:
            statement = f"The task is {task}, as its source has it (--task overrides this)."
        return has_target, y, task, statement, []
    read = read_follow_up(samples, options, chosen, target)
    return read.known, read.outcomes, "survival", read.statement, read.findings


def _of_measurements(
    samples: Samples, files: list[BlockFile], rows: NDArray, y: NDArray, task: TaskName, options: DatasetOptions
) -> tuple[Dataset, list[str]]:
    ids = samples.sample_ids(options.id_column)
    groups = _groups(samples, ids, rows, y if TASKS[task].has_classes else None, options)
    batch = samples.take(options.batch).iloc[rows] if options.batch else None
    cohorts = samples.take(options.cohort).iloc[rows] if options.cohort else None
    covariates, notes = _covariates(samples, rows, options)
    features = chosen_features(samples, files, rows, options)
    features.ids = ids
    features.notes += notes
    dataset = Dataset(features, y, groups, options.name, task=task, batch=batch, cohorts=cohorts, covariates=covariates)
    return dataset, features.doubtful


def _covariates(samples: Samples, rows: NDArray, options: DatasetOptions) -> tuple[pd.DataFrame, list[str]]:
    """Return the covariates of these rows, without what --missing names, and notes."""
    columns, notes = {}, []
    for name in options.covariates or ():
        columns[name], about_gaps = declared_covariates(samples.take(name).iloc[rows], name, Declared.of(options))
        notes += about_gaps
    return pd.DataFrame(columns), notes


def _groups(
    samples: Samples, ids: list[str] | None, rows: NDArray, classes: NDArray | None, options: DatasetOptions
) -> list[str] | None:
    """Return each row's group: from the source, or else the column named, or else part of the sample's id."""
    pattern = None if options.group_pattern is None else compile_pattern(options.group_pattern)
    if samples.groups:
        values = pd.Series(samples.groups, dtype=object)
    elif options.group:
        values = samples.take(options.group)
    elif pattern is None:
        return None
    elif ids is None:
        raise UserError(f"{options.name} has no sample ids for --group-pattern. Name the column of ids with --group.")
    else:
        values = pd.Series(ids, dtype=object)
    return make_groups(values.iloc[rows], pattern, classes, options.name)
