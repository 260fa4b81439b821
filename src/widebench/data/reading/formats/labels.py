"""A second file, of facts about the samples. It is small, and all its fields stay text."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from widebench.data.reading.formats.excel import sheet_records
from widebench.data.reading.formats.formats import EXCEL, PARQUET, R_DATA, is_delimited, stem_and_format
from widebench.data.reading.formats.gct import read_cls
from widebench.data.reading.formats.genotypes import FAM_COLUMNS
from widebench.data.reading.formats.geo import is_series, open_series
from widebench.data.reading.formats.parquet import FEATHER, arrow_frame
from widebench.data.reading.formats.rdata import r_labels
from widebench.data.reading.size_limits import MOST_LABEL_FIELDS
from widebench.data.reading.tables.frames import field_texts, index_columns
from widebench.data.reading.tables.records import OneColumn, Records, open_records
from widebench.data.reading.tables.table import Request
from widebench.errors import UserError

_CBIOPORTAL_MISSING = r"(?i)\[(not available|not applicable|not evaluated|unknown|pending|discrepancy|completed)\]"
_SIAMCAT_CLASSES = re.compile(r"#BINARY:\s*\+?(-?1)\s*=\s*([^;]+);\s*\+?(-?1)\s*=\s*([^;]+)")


@dataclass
class Labels:
    """A table of facts about the samples, as text."""

    frame: pd.DataFrame
    where: str
    notes: list[str] = field(default_factory=list)
    by_position: bool = False
    beside: Path | None = None  # the R file within which they go by position, as they would in R
    of_the_data: bool = False  # they are just its ids, to which a block is joined

    def first_fields(self) -> frozenset[str]:
        """Return the fields of the first rows, which show how the ids are spelt."""
        return frozenset(self.frame.head().to_numpy().ravel().tolist())

    def as_json(self) -> object:
        return vars(self) | {"frame": self.frame.to_dict("split")}


def labels_from_frame(frame: pd.DataFrame | pd.Series, where: str) -> Labels:
    frame = frame.to_frame("label" if frame.name is None else frame.name) if isinstance(frame, pd.Series) else frame
    columns = [*index_columns(frame, frame.columns).items(), *frame.items()]
    texts = pd.DataFrame(dict(enumerate(field_texts(column) for _, column in columns)), dtype=object)
    return Labels(texts.set_axis([str(name).strip() for name, _ in columns], axis=1), where)


def read_labels(path: Path, request: Request) -> Labels:
    """Return the labels in a file of any format."""
    kind = stem_and_format(path)[1]
    if kind in EXCEL and not is_delimited(path):
        return _from_records(sheet_records(path, request, of_labels=True), path.name)
    if kind in R_DATA:
        frame = r_labels(path, request)
        labels = labels_from_frame(frame, path.name)
        if request.sheet and labels.frame.shape[1] == 1:  # a vector without names
            labels.beside = path
        return labels
    if request.sheet:
        raise UserError(f"{path.name} holds one table, so it has no sheet {request.sheet!r}. Leave out --labels-sheet.")
    if kind in (*PARQUET, *FEATHER):
        return labels_from_frame(arrow_frame(path), path.name)
    if kind == ".cls":
        frame, notes = read_cls(path, request.encoding)
        return Labels(frame, path.name, notes, by_position=True)
    if is_series(path):
        with open_series(path) as series:
            return Labels(series.samples.reset_index(drop=True), path.name)
    labels = _read_text(path, request)
    if kind == ".fam" and labels.frame.shape[1] == len(FAM_COLUMNS):
        labels.frame = with_header_as_row(labels.frame, list(FAM_COLUMNS))
    return _with_cbioportal_partner(labels, path) if "PATIENT_ID" in labels.frame else labels


def side_by_side(parts: list[Labels]) -> Labels:
    """Return several files of labels as one. Vectors go by position, as in R, and tables by their first columns."""
    frames, where = [part.frame for part in parts], " and ".join(part.where for part in parts)
    notes = [note for part in parts for note in part.notes]
    if all(frame.shape == (len(frames[0]), 1) for frame in frames):
        return Labels(pd.concat(frames, axis=1), where, notes, by_position=True)
    joined, key = frames[0], frames[0].columns[0]
    for part in parts[1:]:
        if part.frame.columns[0] != key or not part.frame[key].is_unique:
            raise UserError(f"{where} cannot be joined. Each must begin with the column {key!r}, with an id only once.")
        joined = joined.merge(part.frame, "left", key, suffixes=("", f" of {part.where}")).fillna("")
    return parts[0] if len(parts) == 1 else Labels(joined, where, notes)


def with_header_as_row(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame([list(frame.columns), *frame.to_numpy().tolist()], columns=names, dtype=object)


def _read_text(path: Path, request: Request) -> Labels:
    try:
        with open_records(path, request.target, encoding=request.encoding, may_be_trimmed=True) as records:
            return _from_records(records, path.name)
    except OneColumn as error:
        if not path.stat().st_size:
            raise
        raise UserError(
            f"{path.name} needs a column of sample ids beside its labels: rows are never joined by position. Add one."
        ) from error


def _from_records(records: Records, where: str) -> Labels:
    most = MOST_LABEL_FIELDS // len(records.names)
    if len(rows := list(islice(records.rows, most + 1))) > most:
        raise UserError(
            f"{where} has over {MOST_LABEL_FIELDS:,} fields, the limit for labels. If it holds the measurements, swap "
            "the two files; if not, save only the columns that you need."
        )
    frame = pd.DataFrame(rows, columns=records.names, dtype=object)
    if found := next(filter(None, map(_SIAMCAT_CLASSES.match, records.preamble)), None):
        name_of = {found[1]: found[2].strip(), found[3]: found[4].strip()}
        frame = frame.map(lambda field: name_of.get(field, field))
    return Labels(frame, where, [f"{where}: {note}" for note in records.notes])


def clinical_partners(path: Path) -> list[Path]:
    """Return the files that may be read along with one of cBioPortal's clinical files."""
    kinds = ("patient", "sample") if path.name.startswith("data_clinical_") else ()
    return sorted(file for kind in kinds for file in path.parent.glob(f"data_clinical_{kind}*.txt") if file != path)


def _with_cbioportal_partner(labels: Labels, path: Path) -> Labels:
    """Return the labels joined with the study's other clinical file, as either may hold the target."""
    has_samples = "SAMPLE_ID" in labels.frame
    start = f"data_clinical_{'patient' if has_samples else 'sample'}"
    partners = [file for file in clinical_partners(path) if file.name.startswith(start)]
    if len(partners) == 1:
        other = _read_text(partners[0], Request()).frame
        samples, patients = (labels.frame, other) if has_samples else (other, labels.frame)
        if "PATIENT_ID" in other and patients.columns.is_unique and samples.columns.is_unique:
            added = [name for name in patients if name == "PATIENT_ID" or name not in samples]
            labels.frame = samples.merge(patients[added], "left", "PATIENT_ID").fillna("")
            labels.notes = [f"Added the columns of {partners[0].name}, by PATIENT_ID."]
    labels.frame = labels.frame.map(lambda field: "" if re.fullmatch(_CBIOPORTAL_MISSING, field) else field)
    return labels
