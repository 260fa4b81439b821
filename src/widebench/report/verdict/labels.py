"""How a model is named wherever it is shown: with its role, its failed fits, and the steps of a variant."""

from collections.abc import Iterable

import pandas as pd

from widebench.analysis.caveats import SEEN
from widebench.analysis.result import Result
from widebench.errors import counted, listed
from widebench.models.descriptions import describe_steps


def passed_over(result: Result) -> list[str]:
    """Return a sentence that names the ranked models with failed fits, if there are any."""
    return [f"Passed over for failed fits: {listed(failed)}."] if (failed := result.passed_over) else []


def marked(result: Result) -> dict[str, str]:
    """Return each model's name, with a mark if it may have been pretrained on the data."""
    seen = result.result_set.models["pretrained_on"].notna()
    return {name: name + SEEN * is_marked for name, is_marked in zip(seen.index, seen.tolist(), strict=True)}


def with_marks(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    """Return a table whose column `model` has the `marked` names."""
    return table.assign(model=table["model"].map(marked(result)))


def marks_note(result: Result) -> str:
    """Return what a table or figure of `marked` names must add, with a space before it."""
    is_needed = result.result_set.models["pretrained_on"].notna().any()
    return f" {SEEN} marks a model that may have been pretrained on these data." if is_needed else ""


def model_labels(result: Result) -> dict[str, str]:
    """Return each model's `marked` name, with its role if it is not ranked, and its failed fits if it has any."""
    failed, labels = result.standings.failed_fits(), marked(result)
    for name, role in result.result_set.models["role"].items():
        remarks = [] if role == "ranked" else [role]
        if name in failed:
            remarks.append(f"{counted(failed[name], 'fit')} failed")
        if remarks:
            labels[name] += f" ({', '.join(remarks)})"
    return labels


def failures_note(result: Result) -> str:
    """Return what a table of `model_labels` must add of failed fits and of marks, with a space before it."""
    failed = " A failed fit has the score of a constant prediction." if result.standings.compared.failed.any() else ""
    return failed + marks_note(result)


def base_of(result: Result, model: str) -> str:
    """Return the name of the model that this is a variant of, or else its own."""
    return result.result_set.identity(model).get("variant of", model)


def explained(result: Result, model: str) -> str:
    """Return a model's name, followed by what it means if it is a variant's."""
    identity = result.result_set.identity(model)
    if "variant of" not in identity:
        return model
    return f"{model} ({identity['variant of']} on {describe_steps(identity)})"


def in_words(result: Result, model: str) -> str:
    """Return a model's name, or for a variant what it means, followed by its name."""
    identity = result.result_set.identity(model)
    return f"{identity['variant of']} on {describe_steps(identity)} ({model})" if "variant of" in identity else model


def models_and_variants(result: Result, models: Iterable[str]) -> str:
    """Return how many of these are plain models and how many variants, or nothing if none is a variant."""
    is_variant = [base_of(result, name) != name for name in models]
    if not (variants := sum(is_variant)):
        return ""
    if all(is_variant):
        return counted(variants, "variant")
    return f"{counted(len(is_variant) - variants, 'model')} and {counted(variants, 'variant')}"
