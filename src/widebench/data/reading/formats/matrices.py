"""Binary formats that hold a matrix and facts about its samples: AnnData, BIOM, QIIME 2 and MATLAB."""

import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.formats.libraries import library, named_part, reading, which_part
from widebench.data.reading.size_limits import require_memory, require_room
from widebench.data.reading.tables.orientation import ID_COLUMN
from widebench.data.reading.tables.precision import blurred_columns
from widebench.data.reading.tables.table import Request, Table, as_float32, columns_named
from widebench.errors import UserError

_MATLAB_NUMBERS = ("double", "single", "sparse", "logical", "int", "uint")


def read_h5ad(path: Path, request: Request) -> Table:
    anndata, h5py = library("anndata", path), library("h5py", path)
    with reading(path, "AnnData"):
        with h5py.File(path) as file:
            if "X" in file:
                rows, columns = map(int, getattr(file["X"], "shape", None) or _sparse_shape(file["X"]))
                require_room(rows, columns, path.name)
        content = anndata.read_h5ad(path)
    layers = {"X": content.X, **content.layers}
    layers.setdefault("raw", content.raw and content.raw.X)  # a layer may have that name too
    layers = {name: matrix for name, matrix in layers.items() if name and matrix is not None}
    if not layers:
        raise UserError(f"{path.name} holds no matrix, in X or in a layer. Save it again with its values.")
    if request.sheet is None and "X" not in layers:
        raise which_part(list(layers), "layer", path.name)
    layer = named_part(list(layers), request.sheet or "X", "layer", path.name)
    names = (content.raw if layer == "raw" and "raw" not in content.layers else content).var_names
    table = matrix_table(layers[layer], names, content.obs, path.name)
    if len(layers) > 1:
        table.notes.append(f"Read the layer {layer}. --sheet chooses among {', '.join(layers)}.")
    return table


def _sparse_shape(group: Any) -> Any:
    return group.attrs["shape" if "shape" in group.attrs else "h5sparse_shape"]


def read_qza(path: Path, request: Request) -> Table:
    """Return the feature table in a QIIME 2 artifact, which is a zip file with a BIOM table inside."""
    with TemporaryDirectory() as folder:
        with reading(path, "a QIIME 2 artifact"), zipfile.ZipFile(path) as archive:
            members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
            if not (member := members.get("data/feature-table.biom")):
                with archive.open(members["metadata.yaml"]) as about:
                    kind = re.search(r"(?m)^type: *(.*)", about.read(10_000).decode())
                raise UserError(
                    f"{path.name} is a QIIME 2 artifact of the type {kind[1].strip() if kind else 'unknown'}. "
                    "Name one of a FeatureTable, such as table.qza."
                )
            require_memory(member.file_size, f"{path.name} unpacks to {member.file_size / 1e9:,.1f} GB")
            unpacked = archive.extract(member, folder)
        return _biom_table(unpacked, path)


def read_biom(path: Path, request: Request) -> Table:
    return _biom_table(str(path), path)


def _biom_table(file: str, path: Path) -> Table:
    biom = library("biom", path)
    with reading(path, "BIOM"):
        content = biom.load_table(file)
        facts = pd.DataFrame([dict(about or {}) for about in content.metadata() or ()], dtype=object)
    facts = facts.reindex(range(len(content.ids()))).set_axis(content.ids().tolist())
    return matrix_table(content.matrix_data.T, content.ids("observation"), facts, path.name)


def matrix_table(matrix: Any, names: Any, facts: pd.DataFrame, where: str) -> Table:
    """Return a matrix of samples x features as a table. The index of `facts` has the ids."""
    ids = [str(name) for name in facts.index]
    facts = facts.rename(columns=str).set_axis(ids)
    if ID_COLUMN not in facts:
        facts[ID_COLUMN] = ids
    table = Table([str(name) for name in names], _dense(matrix, where), facts=facts, all_features=True)
    table.blurred = _blurred(matrix)
    return table


def _blurred(matrix: Any) -> list[int]:
    return blurred_columns(np.asarray(matrix)) if isinstance(matrix, np.ndarray) else []


def _dense(matrix: Any, where: str) -> NDArray[np.float32]:
    require_room(matrix.shape[0], matrix.shape[1], where)
    if matrix.dtype.kind not in "biuf":
        raise UserError(f"The matrix in {where} holds {matrix.dtype} values. Save it as real numbers.")
    return matrix.astype(np.float32).toarray() if hasattr(matrix, "toarray") else as_float32(matrix)


def read_mat(path: Path, request: Request) -> Table:
    """Return a MAT file's matrix, with its vectors as facts. The target's length settles the orientation."""
    from scipy import io

    with reading(path, "a MAT file"):
        if io.matlab.matfile_version(path)[0] == 2:
            raise UserError(f"{path.name} is a MAT file of version 7.3. In MATLAB, save it with the option '-v7'.")
        listing = io.whosmat(path)
        numeric = {name: shape for name, shape, kind in listing if kind.startswith(_MATLAB_NUMBERS)}
        values = sum(int(np.prod(shape)) for name, shape, kind in listing if kind not in ("sparse", "logical"))
        require_memory(16 * values, f"{path.name} holds {values:,} values")
        variables = io.loadmat(path, squeeze_me=True)
    matrices = [name for name, shape in numeric.items() if len(shape) == 2 and min(shape) > 1]
    if not matrices:
        raise UserError(f"{path.name} holds no matrix of numbers. Save the samples as X and their targets as Y.")
    if request.sheet is None and len(matrices) > 1 and "X" not in matrices:
        raise which_part(matrices, "variable", path.name)
    chosen = named_part(matrices, request.sheet or ("X" if "X" in matrices else matrices[0]), "matrix", path.name)
    matrix = variables[chosen]

    vectors = {name: value for name, value in variables.items() if getattr(value, "ndim", 0) == 1}
    vectors = {name: value for name, value in vectors.items() if len(value) in matrix.shape and not value.dtype.names}
    target = next((list(vectors)[at] for at in columns_named(list(vectors), request.target or "Y")), None)
    if request.transpose or (target and len(vectors[target]) != matrix.shape[0]):
        matrix = matrix.T
    matrix, blurred = _dense(matrix, path.name), _blurred(matrix)
    facts = pd.DataFrame(
        {k: v.tolist() for k, v in vectors.items() if len(v) == len(matrix)}, pd.RangeIndex(len(matrix))
    )
    names = [f"x{position}" for position in range(matrix.shape[1])]
    notes = [f"Read the matrix {chosen}."] if len(matrices) > 1 else []
    return Table(names, matrix, notes=notes, facts=facts, all_features=True, default_target=target, blurred=blurred)
