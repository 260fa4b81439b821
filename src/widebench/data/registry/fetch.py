"""Builds a registry entry's dataset from the files that the entry names."""

from io import BytesIO

import numpy as np
import pandas as pd

from widebench.data.dataset import Dataset
from widebench.data.features.molecules import molecule_dataset, require_rdkit
from widebench.data.registry.entries import Entry
from widebench.errors import import_extra


def fetch(entry: Entry) -> Dataset:
    files = [BytesIO(content) for content in entry.wheel.read(entry.members)]
    dataset = _LAYOUTS[entry.layout](entry, files)
    dataset.modality = entry.modality
    del dataset.notes[0]  # the task is the entry's, so there is no inference to state
    return dataset


def _read_csv(file: BytesIO) -> pd.DataFrame:
    # As text: the last digit that pandas parses differs between its versions, and with it the digest.
    return pd.read_csv(file, dtype=object)


def _smiles_csv(entry: Entry, files: list[BytesIO]) -> Dataset:
    # The other columns restate the target.
    table = pd.concat(_read_csv(file)[["smiles", entry.target]] for file in files)
    return molecule_dataset(table["smiles"].tolist(), [*map(float, table[entry.target])], entry.task, entry.id)


def _sdf(entry: Entry, files: list[BytesIO]) -> Dataset:
    chem = require_rdkit()
    molecules = [molecule for file in files for molecule in chem.ForwardSDMolSupplier(file)]
    convert = float if entry.task == "regression" else str
    targets = [convert(molecule.GetProp(entry.target)) for molecule in molecules]
    return molecule_dataset([chem.MolToSmiles(molecule) for molecule in molecules], targets, entry.task, entry.id)


def _split_csv(entry: Entry, files: list[BytesIO]) -> Dataset:
    """Files of features and files of labels, in turn."""
    X, y = (pd.concat(map(_read_csv, files[start::2]), ignore_index=True) for start in (0, 1))
    return Dataset(X.astype(float), y[entry.target], name=entry.id, task=entry.task)


def _h5ad(entry: Entry, files: list[BytesIO]) -> Dataset:
    """The layout from before anndata 0.7, with categories kept apart from their codes."""
    h5py = import_extra("h5py", "demo", f"Reading {entry.id}")
    with h5py.File(files[0]) as file:
        X = pd.DataFrame(file["X"][:], columns=np.char.decode(file["var"]["index"]))
        categories = np.char.decode(file[f"uns/{entry.target}_categories"][:])
        y = pd.Categorical.from_codes(file["obs"][entry.target], categories)
    return Dataset(X, pd.Series(y), name=entry.id, task=entry.task)


_LAYOUTS = {"smiles-csv": _smiles_csv, "sdf": _sdf, "split-csv": _split_csv, "h5ad": _h5ad}
