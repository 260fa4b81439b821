"""Joins a file of labels to a table by sample id, which also settles the table's orientation."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from widebench.data.findings import Answer, Finding, Identifying, accepting, question, sentence
from widebench.data.joining.ids import (
    Key,
    Match,
    best_match,
    has_families,
    keys_of_data,
    keys_of_labels,
    loosely,
    make_key,
    narrowed,
    pair,
    pair_wrapped,
)
from widebench.data.joining.levels import ending, names_a_specimen, tissue_of
from widebench.data.joining.repeats import by_visit, one_row_each
from widebench.data.names import ID, NOT_A_SPECIMEN, PERSON
from widebench.data.reading.formats.genotypes import FAM_COLUMNS, known_phenotypes
from widebench.data.reading.formats.labels import Labels, with_header_as_row
from widebench.data.reading.losses import loss_question, one_sided
from widebench.data.reading.rows import Condition
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.orientation import annotation_columns, transposed
from widebench.data.reading.tables.table import Request, Table, columns_named
from widebench.data.reading.targets import as_text
from widebench.errors import UserError, counted, listed

# Columns that the ids add to the labels.
SHARED_ID, _TISSUE, _ENDING = "subject_key", "barcode_tissue", "id_ending"
_MOST_QUANTITIES = 8
_SHARE_UNMATCHED_BY_A_SLIP = 0.2  # of the samples, on both sides
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def join(table: Table, labels: Labels, request: Request, where: str, conditions: Sequence[Condition] = ()) -> Samples:
    """Return the table with its samples in rows, and each sample's labels. The conditions choose among an id's rows."""
    if labels.by_position:
        return _join_by_position(table, labels, request, where)
    frame, match = _matched(table, labels, request, where)
    units, visit = by_visit(match, table, frame, request) or (match, None)
    partnered = set(match.partners.values())
    people = [id if id in partnered else "" for id in match.labels.ids]
    of_spares = _spare_outcomes(frame, people, request)
    frame, about_repeats = one_row_each(frame, people, units.labels.ids, request, conditions, labels.where)

    rows, ids = units.label_rows, match.data.ids
    if table.facts is None and match.data.position is None:
        annotations = annotation_columns(table, set(np.flatnonzero(rows >= 0).tolist()), where)
        table = transposed(table, annotations)
        rows, ids = np.delete(rows, annotations), np.delete(ids, annotations).tolist()
    table.notes += [*labels.notes, *_describe(match, visit, labels.where), *about_repeats]
    # A row with neither an id nor a number, such as one of units, is no sample.
    unmatched = [row for row in np.flatnonzero(rows < 0).tolist() if ids[row] or np.isfinite(table.numbers[row]).any()]
    if unmatched[:1] == [0] and ID.fullmatch(ids[0]) and np.isnan(table.numbers[0]).all():  # nor is a second header
        del unmatched[0]
    if controls := [ids[row] for row in unmatched if NOT_A_SPECIMEN.fullmatch(ids[row])]:
        names_of_controls = Identifying(f": {listed(controls, most=5)}")
        left_out = f"Left out {counted(len(controls), 'blank or QC sample')} without labels"
        table.notes.append(sentence(left_out, names_of_controls, "."))
    if lost := [row for row in unmatched if not NOT_A_SPECIMEN.fullmatch(ids[row])]:
        table.findings.append(_unmatched(match, ids, lost, where, labels.where))
    found = f"{labels.where} has {counted(len(of_spares[0]), 'row')} without a partner in {where}."
    if 2 * len(lost) >= len(of_spares[0]):  # these may be the same samples
        table.findings += loss_question(found, *of_spares, "Check how their ids are spelt.")
    elif seen := one_sided(*of_spares):
        table.notes.append(f"{found} {seen}")

    others = [name for name in frame if name != match.labels.name and not ID.fullmatch(name) and name != "#FID"]
    others = others or [name for name in frame if name.lower() == "group"]
    target = others[0] if len(others) == 1 else "PHENOTYPE" if tuple(frame.columns) == FAM_COLUMNS else None
    aligned = frame.iloc[rows].reset_index(drop=True).mask(np.tile(rows[:, None] < 0, frame.shape[1]), "")
    _tidy_numbers(aligned, request, request.target or target, table.notes, labels.where)
    taken = {match.data.position} if table.facts is None and match.data.position is not None else set()
    of_people = PERSON.fullmatch(match.data.name) and not match.data.is_distinct  # the samples have ids of their own
    samples = Samples(table, where, aligned, rows >= 0, None if of_people else ids, taken, target)
    _with_levels(samples, match, ids, conditions, request)
    return samples


def _matched(table: Table, labels: Labels, request: Request, where: str) -> tuple[pd.DataFrame, Match]:
    """Return the labels with a header and with samples in rows, and the ids that they share with the table."""
    id_column = request.id_column
    data_keys = keys_of_data(table, request)
    frame = _with_samples_in_rows(labels.frame, data_keys, request.target)

    flags = {"--id-column": id_column, "--transpose": request.transpose}
    given = [flag for flag, value in flags.items() if value or labels.of_the_data]  # neither applies to a block

    def match_with(frame: pd.DataFrame) -> Match:
        label_keys = keys_of_labels(frame, request.target, data_keys)
        return best_match(*narrowed(data_keys, label_keys, id_column), where, labels.where, given)

    match = match_with(frame)
    if _header_is_a_sample(match):
        names = [f"column {position + 1}" for position in range(frame.shape[1])]
        if has_families(data_keys) and len(names) > 2:
            names[:2] = "FID", "IID"
        frame = with_header_as_row(frame, names)
        labels.notes.append(f"{labels.where} has no header, so its columns are {listed(map(repr, frame.columns))}.")
        match = match_with(frame)
    if not (id_column or match.is_credible):
        name_it = (
            f", or pass --id-column {match.labels.name!r} if it does hold them" if match.labels.is_distinct else ""
        )
        raise UserError(
            f"{where} and {labels.where} agree only in {match}, and neither looks like sample ids. Spell the ids "
            f"alike in both files{name_it}."
        )
    if match.by_level and match.labels.name in frame:
        frame = frame.assign(**{match.labels.name: match.labels.ids})
    return frame, match


def _spare_outcomes(frame: pd.DataFrame, people: list[str], request: Request) -> tuple[list[str], list[str]]:
    """Return the targets or events of the labels' rows that have no partner, and of those that have."""
    if not (found := columns_named(list(frame.columns), request.event or request.target or "\n")):
        return [], []
    outcomes, is_spare = as_text(frame.iloc[:, found[0]]), np.array(people) == ""
    return outcomes[is_spare].tolist(), outcomes[~is_spare].tolist()


def _unmatched(match: Match, ids: list[str], lost: list[int], where: str, labels_name: str) -> Finding:
    """Return what is done about samples without labels: a question, if spare labels may be theirs."""
    found = sentence(
        f"{where}: {counted(len(lost), 'sample')} of {len(ids):,} had no partner in {labels_name}: ",
        Identifying(
            listed((ids[row] or "a blank id" for row in lost), most=5),
            listed((f"sample {row + 1}" for row in lost), most=5),
        ),
    )
    spare = set(match.labels.ids) - {"", *match.partners.values()}
    if not set(map(loosely, spare)).isdisjoint(loosely(ids[row]) for row in lost):
        why = "The labels have an id that differs only in case, punctuation or leading zeros"
    elif min(len(lost), len(spare)) > _SHARE_UNMATCHED_BY_A_SLIP * len(ids):
        why = f"The labels have {len(spare):,} ids without a partner too"
    else:
        return Finding("unmatched_ids", "info", sentence(found, ". A sample without labels takes no part."), "fix")
    message = sentence(found, f". {why}. If they are the same samples, spell their ids alike.")
    return question("unmatched_ids", message, accepting("unmatched_ids", "To go on without them"))


def _join_by_position(table: Table, labels: Labels, request: Request, where: str) -> Samples:
    if table.facts is None:
        annotations, count = annotation_columns(table, (), where), len(labels.frame)
        if labels.beside:  # a matrix has no column of names but its row names
            annotations = list(table.ids)
        # Where both sides fit, CLS is for the columns, as in GCT.
        fits_columns = len(table.names) - len(annotations) == count and not labels.beside
        if request.transpose or len(table.numbers) != count or fits_columns:
            table = transposed(table, annotations)
    if len(table.numbers) != len(labels.frame):
        raise UserError(
            f"{labels.where} has {counted(len(labels.frame), 'label')} but {where} has "
            f"{counted(len(table.numbers), 'sample')}. Labels without ids go by position, so give one for each."
        )
    table.notes += [f"Labels are from {labels.where}, by position.", *labels.notes]
    target = labels.frame.columns[0] if labels.frame.shape[1] == 1 else None
    return Samples(table, where, labels.frame, default_target=target)


def _with_samples_in_rows(frame: pd.DataFrame, data_keys: list[Key], target: str | None) -> pd.DataFrame:
    """Return the labels, turned if their ids are in the header."""
    names = list(frame.columns)
    if len(names) < 4 or (target and columns_named(names, target)) or not len(frame):
        return frame
    match = max(
        (pair(key, make_key("", names, None)) for key in data_keys), key=lambda m: len(m.partners), default=None
    )
    if match is None or 2 * len(match.partners) <= len(names) or len(frame) >= len(names):
        return frame
    fields = np.array([names, *frame.to_numpy().tolist()], object).T
    if match.labels.ids[0] in match.partners.values():  # the rows have no names
        headings = [target or "label"] if len(frame) == 1 else [f"row {row + 1}" for row in range(len(frame))]
        return pd.DataFrame(fields, columns=["sample_id", *headings])
    return pd.DataFrame(fields[1:], columns=fields[0])


def _header_is_a_sample(match: Match) -> bool:
    name = match.labels.name
    if ID.fullmatch(name) or (match.data.position is None and name == match.data.ids[0]):  # both files' corner field
        return False
    if match.is_wrapped:
        return name in pair_wrapped(match.data, Key("", [name, *match.labels.ids])).partners.values()
    return bool(pair(match.data, Key("", [name])).partners)


def _with_levels(
    samples: Samples, match: Match, ids: list[str], conditions: Sequence[Condition], request: Request
) -> None:
    """Give the labels what the ids say of samples that share a row of them, and say so."""
    assert samples.labels is not None
    labels, table = samples.labels, samples.table
    partners = [match.partners.get(id, "") for id in ids]
    tested = {test.column for test in conditions}
    tissues = [tissue_of(id) if partner else "" for id, partner in zip(ids, partners, strict=True)]
    if any(tissues) and _TISSUE not in labels:
        labels[_TISSUE] = tissues
        is_of_patients = request.event or not any(map(tissue_of, partners))
        if is_of_patients and (normal := tissues.count("normal")) > 0 and _TISSUE not in {*tested, request.target}:
            message = (
                f"{samples.where}: by their barcodes, {normal:,} of the samples are normal tissue, and have their "
                f"patients' labels. --where {_TISSUE}=tumour leaves them out."
            )
            table.findings.append(Finding("normal_tissue", "warning", message))
    if not match.by_level or len(set(filter(None, partners))) == len({*compress(ids, partners)}):
        return
    if not PERSON.fullmatch(match.labels.name):
        labels[SHARED_ID] = partners  # so that the checks keep them together
    if any(tissues):
        return
    labels[_ENDING] = endings = [partner and ending(id, partner) for id, partner in zip(ids, partners, strict=True)]
    kinds = list(dict.fromkeys(filter(None, endings)))
    if _ENDING not in tested and len(kinds) <= _MOST_QUANTITIES and not all(map(names_a_specimen, kinds)):
        message = f"{samples.where}: ids that share their labels end in {listed(map(repr, kinds))}. Is each a sample?"
        answers = [Answer(f"To use only {kind!r}", ("--where", f"{_ENDING}={kind}")) for kind in kinds]
        if "" in compress(endings, partners):
            answers.insert(0, Answer("To use only those with no ending", ("--where", f"{_ENDING}=")))
        table.findings.append(question("shared_labels", message, *answers, accepting("shared_labels", "If each is")))


def _describe(match: Match, visit: str | None, where: str) -> list[str]:
    notes = [f"Joined {match}{f', and by {visit!r}' if visit else ''}, from {where}."]
    if respelt := sorted((ours, theirs) for ours, theirs in match.partners.items() if ours != theirs):
        example = Identifying(f", such as {' for '.join(respelt[0])}")
        how = "without their folder, prefix or ending" if match.is_wrapped else "that R had respelt"
        how = "by how they begin" if match.by_level else how
        notes.append(sentence(f"Matched {counted(len(respelt), 'id')} {how}", example, "."))
    partnered = set(match.partners.values())
    if unused := [text for text in dict.fromkeys(match.labels.ids) if text and text not in partnered]:
        names = Identifying(f": {listed(unused, most=5)}")
        notes.append(sentence(f"{counted(len(unused), 'id')} in {where} had no partner in the data", names, "."))
    return notes


def _tidy_numbers(frame: pd.DataFrame, request: Request, target: str | None, notes: list[str], where: str) -> None:
    """Replace decimal commas, and PLINK's codes for an unknown phenotype."""
    names = list(frame.columns)
    numeric = {*request.exact, *filter(None, [target])} - set(request.as_typed)
    for position in {at for name in numeric for at in columns_named(names, name)}:
        fields = frame.iloc[:, position].tolist()
        if not (commas := [field for field in fields if _DECIMAL_COMMA.fullmatch(field)]):
            continue
        changed = [field.replace(",", ".") for field in fields]
        if parse_fields(changed)[1].sum() > len(commas):
            continue
        if all(map(_MAYBE_THOUSANDS.fullmatch, commas)) or any(re.search(r"\d\.\d", field) for field in fields):
            raise UserError(
                f"In {where}, the comma of {commas[0]!r} in column {names[position]!r} could mark decimals or "
                "thousands. Save it with decimal points and no thousands separator."
            )
        frame.isetitem(position, pd.Series(changed, dtype=object))
    if target and "IID" in {name.lstrip("#") for name in names}:
        for position in columns_named(names, target):
            known = known_phenotypes(frame.iloc[:, position])
            if lost := sorted(set(frame.iloc[:, position]) - set(known)):
                notes.append(f"As in PLINK, a target of {' or '.join(lost)} means unknown.")
            frame.isetitem(position, known)
