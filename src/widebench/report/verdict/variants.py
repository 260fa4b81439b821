"""Variants in words: which of a run's models have a step in front, and what the step is."""

from collections.abc import Iterable, Mapping
from typing import Any

from widebench.analysis.result import Result
from widebench.errors import counted
from widebench.models.descriptions import describe_steps


def identity_of(result: Result, model: str) -> Mapping[str, Any]:
    """Return what a run stored about a model, or nothing for results that widebench did not make."""
    description = result.result_set.description
    return description["models"][model]["identity"] if description else {}


def base_of(result: Result, model: str) -> str:
    """Return the name of the model that this is a variant of, or else its own."""
    return identity_of(result, model).get("variant of", model)


def explained(result: Result, model: str) -> str:
    """Return a model's name, followed by what it means if it is a variant's."""
    identity = identity_of(result, model)
    if "variant of" not in identity:
        return model
    return f"{model} ({identity['variant of']} on {describe_steps(identity)})"


def models_and_variants(result: Result, models: Iterable[str]) -> str:
    """Return how many of these are plain models and how many variants, or nothing if none is a variant."""
    is_variant = [base_of(result, name) != name for name in models]
    if not (variants := sum(is_variant)):
        return ""
    if all(is_variant):
        return counted(variants, "variant")
    return f"{counted(len(is_variant) - variants, 'model')} and {counted(variants, 'variant')}"
