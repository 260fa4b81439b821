"""ECFP4 fingerprints and scaffold groups from SMILES."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.columns import Features
from widebench.errors import UserError, counted, import_extra, listed
from widebench.tasks import TASKS, TaskName

BITS = 2048
_LARGEST_SHARE_LOST = 0.01


def require_rdkit() -> Any:
    return import_extra("rdkit.Chem", "chem", "Reading molecules")


class Molecules(NamedTuple):
    """Distinct parent structures, sorted by canonical SMILES, each with its fingerprint, target and scaffold."""

    structures: list[str]
    features: Features
    targets: list[Any]
    groups: list[str]


def read_molecules(
    smiles: Sequence[str], targets: Sequence[Any], task: TaskName, name: str, rows: NDArray | None = None
) -> Molecules:
    """Return the distinct structures. Rows that repeat one are merged.

    `rows` are the molecules' positions in their file. A structure gets that of its first.
    """
    chem = require_rdkit()
    from rdkit import rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with rdBase.BlockLogs():
        parents = [_parent(text) for text in smiles]
        target_of, notes = _merge_structures(smiles, parents, targets, task, name)
        structures = sorted(target_of)
        molecules = [chem.MolFromSmiles(structure) for structure in structures]
        X = _ecfp4(molecules)
        scaffolds = [MurckoScaffoldSmiles(mol=molecule, includeChirality=True) for molecule in molecules]
    # Acyclic molecules have an empty scaffold, which would make one huge group.
    groups = [scaffold or f"acyclic {structure}" for scaffold, structure in zip(scaffolds, structures, strict=True)]
    first = {parent: position for position, parent in reversed([*enumerate(parents)])}
    places = (np.arange(len(smiles)) if rows is None else rows)[[first[structure] for structure in structures]]
    features = Features(X, bit_names(), places, notes)
    return Molecules(structures, features, [target_of[structure] for structure in structures], groups)


def bit_names() -> list[str]:
    """Return the names of a fingerprint's columns."""
    return [f"ecfp4_{bit}" for bit in range(BITS)]


def fingerprints(smiles: Sequence[str], name: str, gaps: bool = False) -> NDArray[np.float32]:
    """Return a row for each molecule, as `read_molecules` would give it, but with none merged or dropped.

    One that cannot be read is refused, or with `gaps` has a row of those.
    """
    chem = require_rdkit()
    from rdkit import rdBase

    with rdBase.BlockLogs():
        parents = [_parent(text) for text in smiles]
        unreadable = [repr(text) for text, parent in zip(smiles, parents, strict=True) if parent is None]
        if unreadable and (not gaps or len(unreadable) == len(smiles)):
            raise UserError(f"RDKit cannot read {listed(unreadable, 3)} of {name}. Correct or remove them.")
        X = np.full((len(smiles), BITS), np.nan, np.float32)
        X[[parent is not None for parent in parents]] = _ecfp4([chem.MolFromSmiles(one) for one in parents if one])
    return X


def _ecfp4(molecules: Sequence[Any]) -> NDArray[np.float32]:
    from rdkit.Chem import rdFingerprintGenerator

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=BITS)
    return np.array([generator.GetFingerprintAsNumPy(molecule) for molecule in molecules], np.float32)


def _parent(smiles: str) -> str | None:
    """Return the canonical SMILES of the molecule without its salts and solvents."""
    from rdkit import Chem
    from rdkit.Chem.MolStandardize.rdMolStandardize import FragmentParent

    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None or not molecule.GetNumAtoms():
        return None
    try:
        canonical = Chem.MolToSmiles(FragmentParent(molecule))
    except Chem.MolSanitizeException:
        return None
    return canonical if Chem.MolFromSmiles(canonical) else None


def _merge_structures(
    smiles: Sequence[str], parents: list[str | None], targets: Sequence[Any], task: TaskName, name: str
) -> tuple[dict[str, Any], list[str]]:
    unreadable = [text for text, parent in zip(smiles, parents, strict=True) if parent is None]
    notes = _drop(unreadable, len(smiles), "that RDKit cannot read", name)
    measured = defaultdict(list)
    for parent, target in zip(parents, targets, strict=True):
        if parent is not None:
            measured[parent].append(target)
    if repeats := len(smiles) - len(unreadable) - len(measured):
        notes.append(f"Merged {counted(repeats, 'row')} that repeat a structure.")
    if not TASKS[task].has_classes:
        return {structure: median(values) for structure, values in measured.items()}, notes
    agreed = {structure: labels[0] for structure, labels in measured.items() if len(set(labels)) == 1}
    disputed = sorted(measured.keys() - agreed.keys())
    return agreed, notes + _drop(disputed, len(measured), "whose labels disagree", name)


def _drop(structures: list[str], total: int, why: str, name: str) -> list[str]:
    what = f"{counted(len(structures), 'structure')} {why}"
    if len(structures) > _LARGEST_SHARE_LOST * total:
        raise UserError(f"{name} has {what}, over 1% of {total:,}: {listed(structures, 3)}. Correct or remove them.")
    return [f"Dropped {what}."] if structures else []
