"""Tables of molecules from the Therapeutics Data Commons and ChEMBL, as fingerprints grouped by scaffold."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from widebench.data.features.molecules import read_molecules, require_rdkit
from widebench.data.options import DatasetOptions
from widebench.data.reading.tables.table import find_column
from widebench.data.reading.targets import read_target
from widebench.datasets.access import Unavailable
from widebench.datasets.download.checks import Digests
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.recipe import Built, Recipe, all_pages, dropped
from widebench.datasets.sources.source import Sha256, Text, accession
from widebench.errors import UserError, require_known
from widebench.tasks import TaskName

ACTIVITIES_A_PAGE = 1000
_CHEMBL = "https://www.ebi.ac.uk/chembl/api/data"
_ACTIVITY_FIELDS = ("activity_id", "canonical_smiles", "pchembl_value", "standard_relation", "data_validity_comment")


def fingerprints(smiles: Sequence[str], targets: Sequence[Any], task: TaskName, name: str) -> Built:
    made = read_molecules(smiles, targets, task, name)
    X, names, notes = made.features.matrix.astype(np.uint8), made.features.names, made.features.notes
    facts = {"split_unit": "scaffold", "rdkit": version("rdkit")}
    return Built(
        X, names, np.array(made.targets).tolist(), made.groups, task, made.structures, notes=notes, facts=facts
    )


def _as_in_the_paper(built: Built) -> Built:
    """Rename the groups so that acyclic molecules sort first, as in TabBench-Bio. Folds depend on that order."""
    built.groups = [group if group.startswith("acyclic") else f"scaffold {group}" for group in built.groups or []]
    return built


class Tdc(Recipe):
    kind: Literal["tdc"] = "tdc"
    file: PositiveInt  # its id at Harvard Dataverse
    sha256: Sha256 | None = None

    @property
    def address(self) -> str:
        return f"https://dataverse.harvard.edu/api/access/datafile/{self.file}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        require_rdkit()
        path = downloader.file(self.address, f"{self.file}.tab", Digests(self.sha256))
        table = pd.read_csv(path, sep="\t", dtype=object, keep_default_na=False)
        names = table.columns.tolist()
        smiles = table.iloc[:, find_column(names, "X" if "Drug" not in names and "X" in names else "Drug", path.name)]
        targets = table.iloc[:, find_column(names, options.target or "Y", path.name)]
        has_target, y, task, _ = read_target(targets, options.task, options.name)
        built = fingerprints(smiles[has_target].tolist(), y.tolist(), task, options.name)
        built.notes += dropped(int((~has_target).sum()), "row", "without a target")
        return _as_in_the_paper(built)


class Chembl(Recipe):
    kind: Literal["chembl"] = "chembl"
    target: Annotated[str, accession("CHEMBL")]
    release: Text | None = None  # the one expected; the API serves only its latest

    @property
    def address(self) -> str:
        return f"{_CHEMBL}/activity.json?target_chembl_id={self.target}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        require_known(f"target of {options.name} named", options.target or "pchembl_value", ["pchembl_value"])
        if options.task not in (None, "regression"):
            raise UserError(f"The target of {options.name} is a measurement. Leave out --task.")
        require_rdkit()
        answer = downloader.answer(self.address, self.target, lambda: self._activities(downloader))
        exact = [
            activity
            for activity in answer["activities"]
            if activity["canonical_smiles"] and activity["pchembl_value"] is not None
            if activity["standard_relation"] == "=" and not activity["data_validity_comment"]
        ]
        if not exact:
            raise UserError(f"ChEMBL has no exact pChEMBL values for {self.target}. Check that it is a target's id.")
        smiles = [activity["canonical_smiles"] for activity in exact]
        built = fingerprints(
            smiles, [float(activity["pchembl_value"]) for activity in exact], "regression", options.name
        )
        why = "that ChEMBL flags, or gives as a bound or without a structure"
        built.notes[:0] = dropped(len(answer["activities"]) - len(exact), "measurement", why)
        built.facts["release"] = answer["release"]
        if self.release not in (None, answer["release"]):
            built.warnings.append(f"it was built from {answer['release']}, and its entry describes {self.release}.")
        return _as_in_the_paper(built)

    def _activities(self, downloader: Downloader) -> dict[str, Any]:
        def release() -> str:
            return downloader.client.json(f"{_CHEMBL}/status.json")["chembl_db_version"]

        def page(_: int, offset: int) -> tuple[list[Any], int]:
            query = {"pchembl_value__isnull": "false", "order_by": "activity_id", "limit": ACTIVITIES_A_PAGE}
            reply = downloader.client.json(f"{self.address}&{urlencode(query | {'offset': offset})}")
            activities = [{key: activity[key] for key in _ACTIVITY_FIELDS} for activity in reply["activities"]]
            return activities, reply["page_meta"]["total_count"]

        before, activities, after = release(), all_pages(page, "activity_id", f"activities of {self.target}"), release()
        if before != after:
            raise Unavailable(f"ChEMBL moved from {before} to {after} during the download. Try again.")
        return {"release": before, "activities": activities}
