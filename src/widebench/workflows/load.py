"""From a file or a registry id to a dataset."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like
from pydantic import ValidationError

from widebench.data.blocks import with_block_files
from widebench.data.dataset import Dataset
from widebench.data.findings import OpenQuestions
from widebench.data.options import FLAGS, LIST_OPTIONS, DatasetOptions, Origin, ReadOptions, as_pairs, as_transform
from widebench.data.reading.clashes import check_options
from widebench.data.reading.formats.formats import stem_and_format
from widebench.data.reading.load import absolute, add_block_files, load_local, read_samples
from widebench.data.schema import Schema
from widebench.datasets.load import fetch_source, is_entry, is_remote, load_entry, remote_names
from widebench.datasets.sources.uris import parse_uri
from widebench.errors import UserError, suggestion
from widebench.frozen.matching import all_features, fingerprint_table
from widebench.tasks import TaskName


def load(
    source: str | PathLike[str] | pd.DataFrame,
    target: str | None = None,
    group: str | None = None,
    *,
    ignore: Iterable[str] = (),
    task: TaskName | None = None,
    name: str | None = None,
    modality: str | None = None,
    labels: str | PathLike[str] | pd.DataFrame | pd.Series | None = None,
    id_column: str | None = None,
    transpose: bool = False,
    sheet: str | None = None,
    labels_sheet: str | None = None,
    classes: Iterable[object] | Mapping[str, Any] = (),
    where: Iterable[str] = (),
    positive: object = None,
    group_pattern: str | None = None,
    batch: str | None = None,
    transform: str | Mapping[str, str] | None = None,
    smiles: str | None = None,
    cohort: str | None = None,
    keep: Iterable[str] = (),
    missing: Iterable[object] = (),
    encoding: str | None = None,
    time: str | None = None,
    event: str | None = None,
    event_value: object = None,
    covariates: Iterable[str] = (),
    blocks: Iterable[str] | Mapping[str, Any] = (),
    accept: Iterable[str] = (),
    below_limit: Iterable[object] = (),
    above_limit: Iterable[object] = (),
) -> Dataset:
    """Read a table, as its tools saved it.

    Parameters
    ----------
    source : path, registry id or data frame
        Delimited text, a workbook, Parquet, Feather, a GEO series matrix, GCT, BIOM, h5ad, PLINK, VCF, MAT or R data.
        A registry entry brings its own target and groups.
    target : str
        The column to predict. It may be left out where there is only one candidate, as in a CLS file.
    time, event : str, optional
        For survival, in the place of `target`: the columns of the follow-up time, and of whether the event was seen.
    event_value : value or list of values, optional
        The values of `event` that mean the event, where that is unclear, as in R's 1/2.
    covariates : list of str
        Clinical columns, of numbers or text, that every model gets as they are.
    blocks : dict, or list of "NAME=VALUE"
        Each part of the features: a pattern such as "mrna:*", a list of names, or a file to join by sample id.
    group : str, optional
        A column, such as the patient, whose rows must stay on one side of every split.
    ignore : list of str
        Columns that are not features, or patterns such as "qc_*". Ids, text and metadata need not be listed.
    keep : list of str
        Columns, or patterns, that are features although their names mark them as ids or metadata.
    missing : list of words or numbers
        What else means a missing value, such as "failed" or -999. "<LOD" here makes those values plainly missing.
    below_limit, above_limit : list of words or numbers
        What else means that a value was too low, or too high, to be measured. "<LOD" and its like need not be listed.
    encoding : str, optional
        Of the text files. UTF-8, UTF-16 and Windows-1252 are detected.
    task, name, modality, positive
        As for `Dataset`. The name defaults to the file's.
    labels : path, data frame or series, optional
        A second table, joined by sample id. Any option may name its columns, and none of them is a feature.
    id_column : str, optional
        The column of sample ids, in the data or the labels or both, if more than one would fit.
    transpose : bool
        The features are in rows. With `labels`, the ids show that.
    sheet, labels_sheet : str, optional
        Which sheet of a workbook, table of an R file, layer of an h5ad file, matrix of a MAT file, or quantity of a
        vendor's text file.
    classes : list of labels, or dict
        Keep only the rows with these labels. "cancer=A+B" merges two, as does {"cancer": ["A", "B"], "normal": "C"}.
    where : list of str
        Keep only the rows that meet all these conditions, such as "type!=QC", "site=Oslo,Bergen" or "age>=18".
    group_pattern : str, optional
        A regular expression that takes the group out of `group`, or else out of the sample id.
    cohort : str, optional
        A column, such as the study or the site, whose values are each held out once in the place of random folds.
    batch : str, optional
        A column, such as the plate or the study, to check against the target.
    transform : {None, "log1p", "cpm", "clr", "log-abundance", "rank"}, or a dict of one for each block
        Each sample, and each block of it, is transformed by itself.
    smiles : str, optional
        A column of molecules, to turn into ECFP4 features and scaffold groups.
    accept : list of str
        Kinds of finding that are no fault here, so that they are neither put right nor asked about.

    Examples
    --------
    >>> table = pd.DataFrame({"patient": list("aabb"), "TP53": [9, 7, 1, 2], "response": ["yes", "yes", "no", "no"]})
    >>> load(table, target="response", group="patient", name="cohort")
    <Dataset 'cohort': 4 x 1, classification>
    """
    given = given_options(locals())
    data = source if isinstance(source, str) and is_remote(source) else frame_or_file(source)
    origin: Origin | None
    if isinstance(data, str) and is_entry(data):
        dataset, entry = load_entry(data, given)
        origin = Origin(entry.pinned_id, ReadOptions(positive=given.get("positive")), modality, entry.id)
    elif isinstance(data, str):
        host, default_name = parse_uri(data)
        options = checked_options(given, default_name)
        dataset, origin = fetch_source(host, options), Origin(data, options.without_values(), modality, default_name)
    elif isinstance(data, Path):
        dataset = load_local(data, checked_options(given, stem_and_format(data)[0]))
        origin = Origin(str(absolute(data)), dataset.options, modality)
    else:
        dataset, origin = load_local(data, checked_options(given, "dataset")), None
    is_in_memory = isinstance(labels, pd.DataFrame | pd.Series)
    return dataset.changed(modality=modality or dataset.modality, loaded_as=None if is_in_memory else origin)


def given_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `load` that have a value, as a study file would hold them."""
    values = {name: arguments.get(name) for name in ("name", "modality")}
    values |= {name: _plain_value(name, arguments[name]) for name in FLAGS if arguments.get(name) is not None}
    return {name: value for name, value in values.items() if value is not None}


def _plain_value(name: str, value: Any) -> Any:
    if name == "labels":
        return _labels(value)
    if name == "blocks":
        return with_block_files(map(str, as_pairs(value)), lambda path: str(absolute(path))) or None
    if name == "transform":
        return str(as_transform(value)) or None
    if name == "classes" and isinstance(value, Mapping):
        value = as_pairs(value)
    if name in LIST_OPTIONS:
        if name == "covariates" and isinstance(value, pd.DataFrame | pd.Series):
            raise UserError("covariates must be names of columns. To pass values, use labels= or wb.Dataset.")
        return [str(item) for item in (value if is_list_like(value) else [value])] or None
    if FLAGS[name].metavar is None:  # a switch
        return bool(value) or None
    if FLAGS[name].metavar == "C" and not isinstance(value, str | Integral):  # a frame's columns may be numbered
        raise UserError(
            f"{name} must name one column, but is a {type(value).__name__}. To pass values, use wb.Dataset."
        )
    return str(value)


def checked_options(given: dict[str, Any], default_name: str) -> DatasetOptions:
    """Return the options, checked."""
    reading = {name: value for name, value in given.items() if name in FLAGS}
    try:
        options = DatasetOptions(name=str(given.get("name") or default_name), **reading)
    except ValidationError as error:
        raise UserError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    check_options(options)
    return options


def _labels(labels: object) -> object:
    if isinstance(labels, pd.DataFrame | pd.Series):
        return labels
    if not isinstance(labels, str | PathLike):
        raise UserError(
            f"labels must be a file or a data frame with sample ids, but is a {type(labels).__name__}. "
            "To pass values in the rows' order, use wb.Dataset."
        )
    if not (path := Path(labels).expanduser()).is_file():
        nearby = [str(file) for file in path.parent.glob("*") if file.is_file()]
        hint = suggestion(str(path), nearby) if nearby else "Check the path."
        raise UserError(f"There is no file of labels {str(labels)!r}. {hint}")
    return str(absolute(path))


def frame_or_file(source: str | PathLike[str] | pd.DataFrame) -> pd.DataFrame | Path:
    """Return a data frame as it is, or else the path of a file that exists."""
    if isinstance(source, pd.DataFrame):
        return source
    path = Path(source).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the table inside it.")
    if not path.is_file():
        nearby = [str(file) for file in path.parent.glob("*") if file.is_file()]
        if not (path.suffix and nearby):
            nearby += remote_names()
        hint = suggestion(str(path), nearby)
        raise UserError(f"There is no file or registry entry {str(source)!r}. {hint}")
    return path


class NewSamples(NamedTuple):
    """Samples without a target, in a dataset's columns."""

    X: NDArray[np.float32]
    sample_ids: list[str] | None


def load_new(
    source: str | PathLike[str] | pd.DataFrame,
    like: Dataset | Schema,
    *,
    transpose: bool = False,
    sheet: str | None = None,
    id_column: str | None = None,
    smiles: str | None = None,
    missing: Iterable[object] = (),
    encoding: str | None = None,
    blocks: Iterable[str] | Mapping[str, Any] = (),
    below_limit: Iterable[object] = (),
    above_limit: Iterable[object] = (),
) -> NewSamples:
    """Read samples that need no target: `X`, with every row, and `sample_ids`.

    Parameters
    ----------
    source : path or data frame
    like : Dataset, or its `schema`
        Its features are found by name and put in its order, and its `transform` is applied. A dataset also lends its
        words and codes for missing values and for those beyond a limit.
    transpose, sheet, id_column, smiles, missing, encoding, below_limit, above_limit
        As for `load`.
    blocks : dict, optional
        The files of any blocks that are not in `source`, as for `load`.

    Examples
    --------
    >>> data = load(pd.DataFrame({"TP53": [9.5, 1.5], "EGFR": [0.5, 3.5], "y": ["yes", "no"]}), "y")
    >>> load_new(pd.DataFrame({"EGFR": [2.5], "TP53": [4.5]}), like=data).X.tolist()
    [[4.5, 2.5]]
    """
    given = given_options(locals())
    if not isinstance(like, Dataset | Schema):
        raise UserError(f"like is a {type(like).__name__}. Pass the dataset that the model was fitted on.")
    schema = like.schema if isinstance(like, Dataset) else like
    schema.require_smiles(smiles)
    if isinstance(like, Dataset):
        given |= {name: [*given.get(name, ()), *words] for name, words in like.words_for_values.items() if words}
    options = checked_options(given, "the new samples" if isinstance(source, pd.DataFrame) else str(source))
    samples = add_block_files(read_samples(frame_or_file(source), None, options), options)
    if questions := [found for found in samples.table.findings if found.action == "ask"]:
        raise OpenQuestions(questions)
    ids = samples.sample_ids(options.id_column)
    table = fingerprint_table(samples.take(smiles), samples.where) if smiles else samples.table
    return NewSamples(all_features(table, schema, samples.where), ids)
