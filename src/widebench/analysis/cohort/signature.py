"""A model's signature, as a run or a release stores it."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from widebench.analysis.cohort.choice import choose
from widebench.analysis.cohort.feature_value import PANEL_SIZES, panel_sizes
from widebench.protocol.grid import Cell, parse_cell

if TYPE_CHECKING:
    from widebench.analysis.result import Result

FEATURES = ["dataset", "feature", "weight", "direction", "selected_share", "stable", "in_model", "correlates"]


@dataclass(frozen=True)
class Signature:
    """The features behind one model on one dataset. docs/signatures.md describes the tables."""

    dataset: str
    model: str
    cell: str
    positive: Any  # the dataset's, as it was given when the weights were signed
    measure: str  # what a weight is, in words
    weighted: bool  # if not, the weights are permutation importances
    used: int  # features in the model
    stable: int  # these two count features beyond the table too
    stability: float  # of the list of the `list_size` strongest
    list_size: int
    half_samples: int
    picked: int  # in each half sample, of the `candidates`
    candidates: int
    features: pd.DataFrame  # the stable ones first
    sizes: pd.DataFrame

    def to_content(self) -> dict[str, Any]:
        """Return it as JSON data."""
        frames = {"features": self.features, "sizes": self.sizes}
        tables = {
            name: frame.astype(object).where(frame.notna(), None).to_dict("records") for name, frame in frames.items()
        }
        return vars(self) | tables | {"stability": None if np.isnan(self.stability) else self.stability}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """Return the signature that `to_content` was called on."""
        facts = {field.name: content[field.name] for field in fields(cls)}
        ratios = ["hazard_ratio"] if any("hazard_ratio" in row for row in content["features"]) else []
        facts["features"] = pd.DataFrame(content["features"], columns=FEATURES + ratios)
        facts["sizes"] = pd.DataFrame(content["sizes"], columns=PANEL_SIZES)
        facts["stability"] = np.nan if content["stability"] is None else content["stability"]
        return cls(**facts)


def model_and_cell(result: "Result", dataset: str, only: str | None = None) -> tuple[str, Cell] | None:
    """Return the chosen model, or the `only` one, with its best cell. It is None if that has not finished."""
    choice = choose(result.result_set, dataset, result.options, [only] if only else None)
    return (choice.model, choice.cell) if choice else None


def stored_signature(result: "Result", dataset: str, model: str) -> Signature | None:
    """Return a model's stored signature, with the scores that its panels have now."""
    description = result.result_set.description or {}
    content = description.get("signatures", {}).get(dataset, {}).get(model)
    if content is None or content["positive"] != result.result_set.facts[dataset].positive:
        return None
    found = Signature.from_content(content)
    if (
        result.result_set.held_out is None and not result.is_spoilt
    ):  # a release without predictions has only the stored scores
        return found
    return replace(found, sizes=panel_sizes(result, dataset, model, parse_cell(found.cell)))


def stored_signatures(result: "Result") -> list[Signature]:
    """Return a signature for each dataset that has any: the chosen model's, or else that of the best-scoring one.

    If the options name a model, it is that model's or none.
    """
    stored = (result.result_set.description or {}).get("signatures", {})
    found = []
    for dataset in sorted(stored.keys() & set(result.result_set.datasets.index)):
        errors = result.units[result.units["dataset"] == dataset].groupby("model")["error"].mean()
        models = [name for name in errors.sort_values(kind="stable").index if name in stored[dataset]]
        if result.options.model:
            models = [result.options.model]
        elif len(models) > 1 and (chosen := model_and_cell(result, dataset)):
            models.insert(0, chosen[0])
        if first := next(filter(None, (stored_signature(result, dataset, model) for model in models)), None):
            found.append(first)
    return found
