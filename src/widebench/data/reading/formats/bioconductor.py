"""Bioconductor's ExpressionSet, SummarizedExperiment, MultiAssayExperiment and phyloseq, as rdata gives their slots."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from widebench.data.reading.formats.libraries import reading
from widebench.data.reading.formats.matrices import matrix_table
from widebench.data.reading.tables.table import Table
from widebench.errors import UserError

_MAIN_ASSAYS = ("exprs", "counts")


@dataclass
class Experiment:
    """Matrices of features x samples, and a table about the samples."""

    assays: dict[str, Any]
    samples: pd.DataFrame
    features: Any = None  # their names, where the matrices have none

    def table(self, assay: str, where: str) -> Table:
        """Return an assay with its samples in rows."""
        with reading(Path(where), "a Bioconductor object"):
            matrix, features, ids = _matrix(self.assays[assay])
            samples = self.samples
            if ids is not None and samples.index.dtype.kind not in "iu":
                samples = samples.reindex(ids)  # phyloseq does not keep its parts in one order
            elif ids is not None:
                samples = samples.set_axis(ids)
            if len(samples) != matrix.shape[1]:
                raise ValueError("its assay and its table of samples differ in size")
        if features is None:
            features = [f"feature {row + 1}" for row in range(matrix.shape[0])]
            features = features if self.features is None else self.features
        return matrix_table(matrix.T, features, samples, where)


def is_experiment(value: Any) -> bool:
    """Return whether an R object is one of these containers, or of a class that extends one."""
    slots = vars(value).keys() if isinstance(value, SimpleNamespace) else set()
    return isinstance(value, Experiment) or bool(slots & {"assayData", "otu_table"}) or {"assays", "colData"} <= slots


def each_experiment(value: Any, _: object) -> dict[str, Experiment]:
    """Return the experiments of a MultiAssayExperiment, each with what is known of its own samples."""
    people, links, found = _data_frame(value.colData), _data_frame(value.sampleMap), {}
    for name, member in value.ExperimentList.listData.items():
        experiment = _experiment(member) if is_experiment(member) else Experiment({"": member}, pd.DataFrame())
        own = links[links["assay"] == name]
        about = people.reindex(own["primary"]).assign(primary=own["primary"].to_numpy()).set_axis(own["colname"])
        experiment.samples = about.join(experiment.samples.drop(columns=about.columns, errors="ignore"))
        found[name] = experiment
    return found


def taxa_in_rows(matrix: Any, attributes: Mapping[str, Any]) -> Any:
    """Return phyloseq's table of counts, which may be saved either way round, with its taxa in rows."""
    return matrix if attributes["taxa_are_rows"][0] else matrix.T


def read_experiment(value: Any, path: Path) -> Experiment:
    """Return a container's parts, with its main assay first."""
    with reading(path, "a Bioconductor object"):
        experiment = value if isinstance(value, Experiment) else _experiment(value)
    usable = [name for name, matrix in experiment.assays.items() if _is_matrix(matrix)]
    if not usable:
        raise UserError(
            f"The object in {path.name} does not hold its values as a plain matrix. In R, save as.matrix(assay(x)) and "
            "as.data.frame(colData(x)) with saveRDS, and give the second file as --labels."
        )
    experiment.assays = {name: experiment.assays[name] for name in sorted(usable, key=lambda n: n not in _MAIN_ASSAYS)}
    return experiment


def _experiment(value: Any) -> Experiment:
    if hasattr(value, "otu_table"):
        about = value.sam_data if isinstance(value.sam_data, pd.DataFrame) else pd.DataFrame()
        return Experiment({"otu_table": value.otu_table}, about)
    if hasattr(value, "assayData"):
        return Experiment(_bindings(value.assayData), value.phenoData.data)
    return Experiment(_assays(value.assays), _data_frame(value.colData), _feature_names(value))


def _bindings(holder: Any) -> dict[str, Any]:
    """Return the members of a list or an environment. rdata keeps those of an unhashed one apart."""
    return {**(getattr(holder, "frame", None) or {}), **(holder.maps[0] if hasattr(holder, "maps") else holder)}


def _assays(assays: Any) -> dict[str, Any]:
    # Before 2019 they were kept in a reference class, whose fields are an environment.
    data = assays.data if hasattr(assays, "data") else _bindings(getattr(assays, ".xData"))[".->data"]
    if isinstance(data.listData, dict):
        return data.listData
    return {f"assay {number}": matrix for number, matrix in enumerate(data.listData, 1)}


def _data_frame(frame: Any) -> pd.DataFrame:
    """Return the plain columns of an S4Vectors DataFrame."""
    columns = frame.listData if isinstance(frame.listData, dict) else {}
    plain = {name: pd.Series(column) for name, column in columns.items() if getattr(column, "ndim", 0) == 1}
    about = pd.DataFrame(plain, pd.RangeIndex(int(frame.nrows[0])))
    return about.set_axis(frame.rownames) if isinstance(frame.rownames, np.ndarray) else about


def _feature_names(value: Any) -> Any:
    ranges = getattr(value, "rowRanges", None)
    holders = (value, getattr(ranges, "ranges", None), getattr(ranges, "partitioning", None))
    found = (getattr(holder, "NAMES", None) for holder in holders)
    return next((names for names in found if isinstance(names, np.ndarray)), None)


def _is_sparse(matrix: Any) -> bool:
    return isinstance(matrix, SimpleNamespace) and {"i", "p", "x", "Dim"} <= vars(matrix).keys()


def _is_matrix(matrix: Any) -> bool:
    return getattr(matrix, "ndim", 0) == 2 or _is_sparse(matrix)


def _matrix(matrix: Any) -> tuple[Any, Any, Any]:
    """Return the values, and the names of the rows and of the columns where there are any."""
    if _is_sparse(matrix):
        from scipy import sparse

        values = sparse.csc_array((matrix.x, matrix.i, matrix.p), tuple(matrix.Dim))
        values.check_format()
        rows, columns = matrix.Dimnames.values() if isinstance(matrix.Dimnames, dict) else matrix.Dimnames
        return values, rows, columns
    if isinstance(matrix, pd.DataFrame):
        return matrix.to_numpy(float, na_value=np.nan), matrix.index, matrix.columns
    if isinstance(matrix, np.ndarray):
        return matrix, None, None
    rows, columns = (matrix.coords[name].to_numpy() if name in matrix.coords else None for name in matrix.dims)
    return matrix.to_numpy(), rows, columns
