"""The features that the reading options choose: from the table and the blocks' files, divided into blocks."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from widebench.data.blocks import find_blocks
from widebench.data.findings import ALL, Answer, Finding, question
from widebench.data.joining.block_files import BlockFile
from widebench.data.options import DatasetOptions
from widebench.data.reading.columns import Features, choose_features
from widebench.data.reading.follow_up import follow_up_columns
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.table import Table, as_patterns
from widebench.data.transforms import block_transforms
from widebench.errors import UserError, listed


def chosen_features(samples: Samples, files: list[BlockFile], rows: NDArray, options: DatasetOptions) -> Features:
    """Return the features of these rows. The columns that have other roles must have been taken."""

    def of_the_table(patterns: Iterable[str]) -> list[str]:
        return [pattern for pattern in patterns if not any(file.is_named_by(pattern) for file in files)]

    ignored = [name for pattern in of_the_table(options.ignore) for name in samples.ignore(pattern)]
    kept = [position for pattern in of_the_table(options.keep or ()) for position in samples.find(pattern)]
    features = _of_table(samples, rows, kept, options, may_be_none=bool(files))
    ignored += [pattern for pattern in options.ignore if not of_the_table([pattern])]
    if ignored:
        features.notes.append(f"Ignored: {listed(ignored, most=30)}.")
    aside = features.aside | samples.for_checks(_roles(samples, options))
    outcome = {name.casefold() for name in (options.outcome_column or samples.default_target, options.event) if name}
    features.aside = {name: values for name, values in aside.items() if name.casefold() not in outcome}
    if options.blocks:
        joined = {}
        for file in files:
            kept = file.take_roles(options, _roles(samples, options))
            joined[file.name] = file.aligned(_of_table(file.samples, file.rows_of(rows), kept, options), rows)
        _divide(features, joined, options)
    block_transforms(options.transform, features.blocks)  # refuses a misspelt block before the checks take their time
    return features


def doubtful_features(names: list[str], where: str, in_files: bool) -> list[Finding]:
    """Return a question if there are features that may describe the samples instead of measuring them."""
    if not names:
        return []
    typed = as_patterns(names)
    answers = [Answer("To leave them out", ("--ignore", typed)), Answer("If they are features", ("--keep", typed))]
    if not in_files and typed == ",".join(names):
        answers.insert(1, Answer("To see what the features add to them", ("--covariates", typed)))
    message = (
        f"{where}: these columns may describe the samples rather than measure them, and would count towards the "
        f"features' score: {listed(names, most=30)}."
    )
    return [question("doubtful_features", message, *answers)]


def _of_table(
    samples: Samples, rows: NDArray, kept: list[int], options: DatasetOptions, may_be_none: bool = False
) -> Features:
    """Return one table's features, without its follow-up."""
    table = samples.table
    later = [at for at in _follow_up(table, options) if at not in samples.taken and at not in kept]
    is_curated = ALL in (options.accept or ())  # as a registry entry is
    features = choose_features(table, {*samples.taken, *later}, rows, samples.where, kept, may_be_none, is_curated)
    if later:
        message = (
            f"{samples.where}: set aside as follow-up, which would give the outcome away: "
            f"{listed((table.names[position] for position in later), most=30)}. (--keep undoes this.)"
        )
        features.findings.append(Finding("follow_up_leak", "info", message, "fix"))
    return features


def _follow_up(table: Table, options: DatasetOptions) -> list[int]:
    """Return the columns that hold numbers and are named like follow-up."""
    accepted = options.accept or ()
    # A registry entry accepts all and states its own columns, but follow-up is never a feature of survival.
    if table.all_features or "follow_up_leak" in accepted or (ALL in accepted and not options.time):
        return []
    found = follow_up_columns(table.names, options.target)
    return [position for position in found if not np.isnan(table.numbers[:, position]).all()]


def _roles(samples: Samples, options: DatasetOptions) -> list[str]:
    """Return the names of the columns that are no features in any file."""
    outcome = (options.outcome_column or samples.default_target, options.event)
    others = (options.group, options.cohort, options.batch, options.id_column, *(options.covariates or ()))
    return [name for name in (*outcome, *others, *options.ignore) if name]


def _divide(features: Features, joined: dict[str, Features], options: DatasetOptions) -> None:
    """Add the features of the blocks' files, and set the blocks."""
    in_the_table, of_files = features.names, {}
    for block, added in joined.items():
        if repeated := sorted(set(features.names) & set(added.names)):
            raise UserError(
                f"{options.name} and the file of the block {block!r} both have {listed(map(repr, repeated), most=3)}. "
                "Keep each feature in one file."
            )
        of_files[block] = len(features.names) + np.arange(len(added.names))
        features.names = [*features.names, *added.names]
        features.notes += added.notes
        features.aside = added.aside | features.aside
        features.findings += added.findings
        features.kept += added.kept
        features.doubtful += added.doubtful
    if joined:
        features.matrix = np.hstack([features.matrix, *(added.matrix for added in joined.values())])
    features.blocks, notes = find_blocks(options.blocks or (), in_the_table, of_files, options.name)
    features.notes += notes
