"""Reading the samples that a frozen model is given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.findings import ALL, Finding, OpenQuestions, revealed
from widebench.data.names import ID, OF_SAMPLES, PERSON, matching
from widebench.data.options import DatasetOptions
from widebench.data.reading.clashes import conditions_of
from widebench.data.reading.classes import choose_classes, merge_classes
from widebench.data.reading.formats.excerpts import Sought
from widebench.data.reading.formats.formats import read_table
from widebench.data.reading.load import add_block_files, labels_of, read_samples
from widebench.data.reading.missing import Declared, bounded_targets, known_targets
from widebench.data.reading.rows import choose_rows, compile_pattern, make_groups, rows_with
from widebench.data.reading.samples import MOST_COLUMNS_FOR_CHECKS, Samples
from widebench.data.reading.tables.frames import field_texts
from widebench.data.reading.tables.table import Request, Table, as_float32
from widebench.data.reading.targets import as_text, read_target
from widebench.data.reading.times import read_follow_up, time_columns
from widebench.data.schema import Schema
from widebench.errors import UserError, counted, listed, require_known
from widebench.frozen.card import Card
from widebench.frozen.contents import Contents
from widebench.frozen.identity import Located
from widebench.frozen.known_samples import named_groups
from widebench.frozen.matching import fingerprint_table
from widebench.frozen.predicting import Batch
from widebench.frozen.spellings import may_be_respelt, renaming
from widebench.tasks import TASKS
from widebench.workflows.frozen.flags import TO_PREDICT, TO_VALIDATE
from widebench.workflows.load import checked_options, frame_or_file, given_options

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | Dataset | NDArray
Names: TypeAlias = str | PathLike[str] | Mapping[str, str]
_GROUPING = ("group", "group_pattern")
_WORDS = {"missing", "below_limit", "above_limit"}  # those of training hold beside any that are given
_UNNAMED = "the new samples"


def read_batch(
    source: Source, contents: Contents, given: dict[str, Any], labelled: bool, rename: Names | None = None
) -> Batch:
    """Return the samples, or if they are `labelled` those that can be scored. `given` are reading options."""
    schema, card = contents.schema, contents.card
    for name in given:
        require_known("reading option", name, TO_VALIDATE if labelled else TO_PREDICT)
    given = given_options(given)
    if not isinstance(source, str | PathLike | pd.DataFrame):
        if given:
            raise UserError(f"{next(iter(given))}= is for files and data frames. Leave it out.")
        if isinstance(source, Dataset):
            batch = _from_dataset(source, card, labelled)
            return batch if rename is None else _renamed(batch, schema, _pairs(rename))
        return _from_array(source, schema, labelled)

    data = frame_or_file(source)
    options = _options(_UNNAMED if isinstance(data, pd.DataFrame) else data.name, schema, card, given, labelled)
    pairs = [] if rename is None else _pairs(rename)
    # To validate, any other column may show that two samples are one patient's.
    sought = None if labelled or pairs or options.blocks else _sought(contents)
    is_turned = partial(_has_features_in_rows, schema, pairs)
    samples = add_block_files(read_samples(data, labels_of(options), options, sought, is_turned), options)
    count = len(samples.table.numbers)
    if not count:
        raise UserError(f"{options.name} has no samples. Give it a row for each.")
    target, labels = pd.Series([""] * count), list[str]()
    if labelled and not options.time:
        target, labels = _read_target(samples, card, options, is_given="target" in given)
    chosen = samples.has_partner if samples.has_partner is not None else np.ones(count, bool)
    chosen, _ = choose_rows(chosen, conditions_of(options), samples.take, labels, target, options.name)
    rows = np.flatnonzero(chosen)

    names = samples.sample_ids(options.id_column)
    numbers = np.arange(1, count + 1)
    if names is None and isinstance(data, pd.DataFrame) and samples.table.facts is None:
        if data.index.dtype.kind in "iu":
            numbers = data.index.to_numpy()
        else:
            names = field_texts(data.index.tolist())
    ids = numbers if names is None else np.array(names, object)
    batch = Batch(samples.table, options.name, rows, ids[rows], names is not None, samples.take, Declared.of(options))
    batch.accepted, batch.conditions = options.accept or (), _conditions_to_show(options)
    batch.warnings = _acted_on(samples.table.findings, [*batch.accepted, *([] if labelled else ["unmatched_ids"])])
    if options.smiles:
        batch.table, batch.rows = (
            fingerprint_table(samples.take(options.smiles).iloc[rows], options.name, gaps=True),
            np.arange(len(rows)),
        )
    if options.cohort and ("cohort" in given or _has_column(samples, options.cohort)):
        batch.cohorts = as_text(samples.take(options.cohort))[rows]
    if rename is not None:
        batch = _renamed(batch, schema, pairs)
    if not labelled:
        return batch
    batch.aside = {name: as_text(column)[rows] for name, column in _about_samples(samples, options).items()}
    try:
        batch.groups = _groups(samples, rows, names, options.group, options.group_pattern)
    except UserError as error:
        if given.keys() & _GROUPING:
            raise
        why = str(error).partition(". ")[0]
        batch.warnings += (
            f"The training samples were grouped, but {why}. If their patients or groups are in another column, "
            "name it with --group.",
        )
    if options.time:
        return _with_truth(batch, *_outcomes(samples, chosen, options))
    return _with_truth(batch, *_read_truth(target.iloc[rows].reset_index(drop=True), card, batch.where))


def _sought(contents: Contents) -> Sought | None:
    """Return the features that a prediction and its checks read, if their names are all there is to find them by."""
    schema = contents.schema
    if schema.alleles or schema.of_molecules:
        return None
    names = frozenset(schema.features[at] for at in schema.needed(contents.fitted.trained.features).tolist())
    return Sought(names, frozenset(filter(may_be_respelt, names)))


def _conditions_to_show(options: DatasetOptions) -> list[str]:
    """Return those of --where, but for any that names people."""
    tests = zip(options.where or (), conditions_of(options), strict=True)
    return [text for text, test in tests if not (ID.fullmatch(test.column) or PERSON.fullmatch(test.column))]


def _pairs(rename: Names) -> list[tuple[str, str]]:
    """Return the pairs of names in a mapping, or in the first two columns of a file. A heading is one more pair."""
    if isinstance(rename, Mapping):
        return [(str(one), str(other)) for one, other in rename.items()]
    if not (path := Path(rename).expanduser()).is_file():
        raise UserError(f"There is no file {path} for --rename. Name a table of two columns: old and new names.")
    table = read_table(path, Request())
    if len(table.names) < 2:
        raise UserError(f"{path.name} has one column. Give --rename a table of two: old and new names.")
    return [(table.names[0], table.names[1]), *zip(*(field_texts(table.column(at)) for at in (0, 1)), strict=True)]


def _renamed(batch: Batch, schema: Schema, pairs: list[tuple[str, str]]) -> Batch:
    table = batch.table
    if not (names := renaming(pairs, schema.features, table.names)):
        raise UserError(
            f"No row of --rename pairs a feature of the model, such as {schema.features[0]!r}, with one of "
            f"{batch.where}. Put the two names of each feature in its first two columns."
        )
    alleles = {names.get(name, name): pair for name, pair in table.alleles.items()}
    table = replace(table, names=[names.get(name, name) for name in table.names], alleles=alleles)
    return replace(batch, table=table).saying(f"Renamed {counted(len(names), 'feature')} of {batch.where}, as asked.")


def _acted_on(findings: Sequence[Finding], accepted: Sequence[str]) -> tuple[str, ...]:
    """Return what is to be said of the findings made in reading a table, or raise `OpenQuestions`."""
    if questions := [found for found in findings if found.action == "ask" and not {found.kind, ALL} & {*accepted}]:
        raise OpenQuestions(questions)
    return tuple(revealed(found.message) for found in findings if found.severity != "info" or found.action == "fix")


def _about_samples(samples: Samples, options: DatasetOptions) -> dict[str, pd.Series]:
    """Return the columns that may tell people apart: by their names, or as text without a role."""
    table, positions = samples.table, []
    if not table.all_features:
        text = [at for at in np.flatnonzero(table.count_words()).tolist() if at not in samples.taken]
        positions = [*np.flatnonzero(matching(OF_SAMPLES, table.names)).tolist(), *text[:MOST_COLUMNS_FOR_CHECKS]]
    outcome = [name for name in (options.outcome_column or samples.default_target, options.event) if name]
    columns = {table.names[at]: table.column(at) for at in positions}
    columns |= samples.for_checks([*outcome, *(options.covariates or ())])
    return {name: column for name, column in columns.items() if name not in outcome}


def _with_truth(batch: Batch, scored: NDArray, truth: NDArray, warnings: list[str]) -> Batch:
    """Return the samples that are marked as `scored`, with their encoded outcomes."""
    return replace(batch.take(scored).saying(*warnings), truth=truth)


def _options(name: str, schema: Schema, card: Card, given: dict[str, Any], labelled: bool) -> DatasetOptions:
    """Return the options that were given, with those of the training table that still hold."""
    replaced = set(_GROUPING) if given.keys() & _GROUPING else set()
    if "event" in given:  # another column may have other codes
        replaced.add("event_value")
    applies = {*(TO_VALIDATE if labelled else TO_PREDICT)} - replaced
    chosen = {key: value for key, value in card.reading.items() if key in applies} | given
    for name in given.keys() & card.reading.keys() & _WORDS:
        chosen[name] = [*card.reading[name], *given[name]]
    outcome = set(TASKS[card.task].outcome_options)
    if "time" not in outcome and given.keys() & {"time", "event", "event_value"}:
        raise UserError(f"--time and --event are for survival, and this model is for {card.task}. Leave them out.")
    if labelled and "time" in outcome and not chosen.keys() >= outcome:
        raise UserError("The model does not know the columns of its time and event. Name them with --time and --event.")
    covariates = [covariate.name for covariate in schema.covariates]
    options = checked_options(chosen | {"covariates": covariates or None}, name)
    schema.require_smiles(options.smiles)
    return options


def _has_features_in_rows(schema: Schema, pairs: list[tuple[str, str]], table: Table) -> bool:
    """Return whether the table's first column names features of the model, and its header none."""

    def are_respelt(names: list[str]) -> bool:
        if pairs and renaming(pairs, schema.features, names):
            return True
        return bool((Located(schema, names, {}, np.arange(len(schema.features))).places >= 0).any())

    features = set(schema.features)
    if not table.names or schema.of_molecules or not features.isdisjoint(table.names):
        return False
    first = field_texts(table.column(0))
    return len(features.intersection(first)) > 1 or (not are_respelt(table.names) and are_respelt(first))


def _outcomes(samples: Samples, chosen: NDArray, options: DatasetOptions) -> tuple[NDArray, NDArray, list[str]]:
    """Return which of the chosen rows have a time and an event, their outcomes, and warnings."""
    times = [("time", name) for name in time_columns(samples, options.time or "")]
    for role, name in (*times, ("event", options.event)):
        if name is None or not _has_column(samples, name):
            raise UserError(
                f"{samples.where} has no column {name!r} for the {role}. Name that column with --{role}, or give a "
                "file that has it with --labels."
            )
    read = read_follow_up(samples, options, chosen)
    warnings = list(_acted_on(read.findings, options.accept or ()))
    if unknown := int((chosen & ~read.known).sum()):
        warnings.append(f"Left out {counted(unknown, 'sample')} without a time or an event.")
    return read.known[chosen], read.outcomes, warnings


def _read_truth(values: pd.Series, card: Card, where: str) -> tuple[NDArray, NDArray, list[str]]:
    """Return which rows have a target that the model can be scored on, those targets encoded, and warnings."""
    values, classes = merge_classes(values, card.merged_classes), card.classes
    text = as_text(values)
    warnings = []
    if empty := int((text == "").sum()):
        warnings.append(f"Left out {counted(empty, 'sample')} without a target.")
    if not classes:
        has_target, y, _, _ = read_target(values, card.task, where)
        return has_target, y, warnings
    codes = np.full(len(values), -1)
    for code in sorted(range(len(classes)), key=lambda code: "," in str(classes[code])):  # as it may pass for a list
        with suppress(UserError):  # no sample is of this class
            codes[(codes < 0) & rows_with(values, [str(classes[code])], where)] = code
    known = listed(map(repr, classes))
    strangers = text[(codes < 0) & (text != "")]
    unknown = listed(map(repr, np.unique(strangers).tolist()), most=4)
    if (codes < 0).all():
        raise UserError(
            f"No sample of {where} is of a class that the model knows, {known}. Its target has "
            f"{unknown or 'no value'}. Spell the labels as in training, or name another column with --target."
        )
    lacking = [label for code, label in enumerate(classes) if code not in codes]
    if lacking and not set(strangers.tolist()) <= set(card.unseen_classes):
        raise UserError(
            f"{where} has samples labelled {unknown}, and none labelled {listed(map(repr, lacking))}, so its classes "
            f"may be coded in another way. Write them as in training ({known}), or name those to score with --classes."
        )
    if len(strangers):
        warnings.append(
            f"Left out {counted(len(strangers), 'sample')} labelled {unknown}: the model knows only {known}."
        )
    return codes >= 0, codes[codes >= 0], warnings


def _has_column(samples: Samples, name: str) -> bool:
    """Return whether the samples or their labels have a column of this name."""
    try:
        samples.set_aside(name)
    except UserError:
        return False
    return True


def _read_target(samples: Samples, card: Card, options: DatasetOptions, is_given: bool) -> tuple[pd.Series, list[str]]:
    """Return the target with its classes merged as --classes says and as in training, and the labels chosen."""
    target = _target(samples, options.target, is_given)
    if not card.classes:
        target, findings = bounded_targets(target, options.target or "", Declared.of(options), options.name)
        samples.table.findings += findings
    # One of the model's labels is never taken for a word that means "unknown".
    known = [*map(str, card.classes), *(label for labels in card.merged_classes.values() for label in labels)]
    missing = Declared.of(options).in_column(options.target or "").missing
    target, _ = known_targets(target, missing, [*(options.classes or ()), *known])
    try:
        chosen = choose_classes(merge_classes(target, card.merged_classes), options.classes or (), options.name)
    except UserError:  # as --classes may name the labels that were merged in training
        chosen = choose_classes(target, options.classes or (), options.name)
    return chosen.target, chosen.labels


def _target(samples: Samples, name: str | None, is_given: bool) -> pd.Series:
    if name is not None and (is_given or _has_column(samples, name)):
        return samples.take(name)
    if samples.default_target is not None:
        return samples.take(samples.default_target)
    if name is None:
        problem = "The model does not know the name of its target"
    else:
        problem = f"{samples.where} has no column {name!r}, which was the target in training"
    raise UserError(f"{problem}. Name the column of true values with --target, or give a file of them with --labels.")


def _groups(
    samples: Samples, rows: NDArray, ids: list[str] | None, column: str | None, pattern: str | None
) -> NDArray | None:
    if column is None and pattern is None:
        return None
    if column is None and ids is None:
        raise UserError(f"{samples.where} has no sample ids for --group-pattern. Name the column of ids with --group.")
    values = samples.take(column) if column else pd.Series(ids, dtype=object)
    return np.array(make_groups(values.iloc[rows], compile_pattern(pattern) if pattern else None, None, samples.where))


def _from_dataset(dataset: Dataset, card: Card, labelled: bool) -> Batch:
    if transforms := dataset.schema.transforms():
        raise UserError(
            f"{dataset.name} was loaded with the transform {listed(sorted({name for _, name in transforms}))}, and a "
            "frozen model applies its own. Load it without one."
        )
    ids = dataset.rows + 1 if dataset.sample_ids is None else dataset.sample_ids.astype(object)
    table, rows = (
        Table(list(dataset.feature_names), dataset.X, alleles=dict(dataset.alleles)),
        np.arange(len(dataset.X)),
    )
    batch = Batch(table, dataset.name, rows, ids, dataset.sample_ids is not None, groups=named_groups(dataset))
    batch.column, batch.aside, batch.cohorts = dataset.covariate_frame.__getitem__, dataset.aside, dataset.cohorts
    if not labelled:
        return batch
    if TASKS[dataset.task].outcome_options != TASKS[card.task].outcome_options:
        raise UserError(f"{dataset.name} is for {dataset.task}, and the model for {card.task}. Pass the same outcome.")
    if dataset.is_censored:
        return replace(batch, truth=dataset.y)
    return _with_truth(batch, *_read_truth(pd.Series(dataset.y), card, dataset.name))


def _from_array(X: Any, schema: Schema, labelled: bool) -> Batch:
    if labelled:
        raise UserError("An array has no target. Pass wb.Dataset(X, y), a data frame or a file.")
    if names := listed(repr(covariate.name) for covariate in schema.covariates):
        raise UserError(
            f"The model needs {names} beside its features, and an array has no covariates. Pass a data frame or a file."
        )
    try:
        matrix = as_float32(X.toarray() if hasattr(X, "toarray") else X)
    except (TypeError, ValueError) as error:
        raise UserError(f"The new samples are not numbers ({error}). Pass a file, a data frame or an array.") from error
    if matrix.ndim != 2 or matrix.shape[1] != len(schema.features) or not len(matrix):
        raise UserError(
            f"The array has shape {matrix.shape}. Give it a row a sample and the {len(schema.features):,} columns of "
            f"{schema.name} in their order, or pass a data frame, whose columns are found by name."
        )
    rows = np.arange(len(matrix))
    return Batch(Table(list(schema.features), matrix), _UNNAMED, rows, rows + 1, has_ids=False, in_order=True)
