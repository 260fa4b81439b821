"""The registry's entries. Each TOML file beside this module is a suite of datasets."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from widebench.data.sources.wheel import Wheel
from widebench.metrics import Task


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    suite: str
    title: str
    modality: str
    task: Task
    target: str
    split_unit: str
    licence: str
    credit: str
    wheel: Wheel
    members: list[str]
    layout: Literal["smiles-csv", "sdf", "split-csv", "h5ad"]


@cache
def entries() -> dict[str, Entry]:
    found = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        # A collection holds what its datasets have in common.
        for collection in tomllib.loads(file.read_text("utf-8"))["collections"]:
            for dataset in collection.pop("datasets"):
                found[dataset["id"]] = Entry(suite=file.stem, **collection | dataset)
    return found


def suites() -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for entry in entries().values():
        members.setdefault(entry.suite, []).append(entry.id)
    return members
