"""Which of a dataset's rows take part. That is decided once, before any split."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.findings import Answer, Finding, accepting, question
from widebench.errors import UserError, counted, listed
from widebench.tasks import TASKS
from widebench.tasks.positive import is_reference

SMALLEST_CLASS = 5  # one to score in each of five folds, and four to learn from
PAPERS_SMALLEST_CLASS = 10
_MOST_ROWS_LOST = 0.2  # as a share of the table, without a question
_MOST_CLASSES_SPELT_OUT = 12
_KIND = "small_classes"


def eligible(dataset: Dataset, smallest_class: int | None = None) -> Dataset:
    """Return the dataset without the classes that are too small, or raise `UserError` if too little is left.

    A finding names those classes. It is a question if their loss matters and no `smallest_class` has been chosen.
    """
    if not dataset.has_classes:
        TASKS[dataset.task].require_enough(dataset.y, dataset.name)
        return dataset
    smallest = smallest_class or SMALLEST_CLASS
    large = _large_enough(dataset, smallest)
    _refuse_too_few(dataset, large, smallest)
    prepared = replace(dataset.prepared, smallest_class=smallest)
    if large.all():
        return dataset.changed(prepared=prepared)
    kept, left_out = large[dataset.truth], tuple(dataset.classes[~large].tolist())
    return dataset.take(kept, "").changed(
        guarded_notes=dataset.guarded_notes,  # the finding says it
        findings=[*dataset.findings, _finding(dataset, large, smallest, may_ask=smallest_class is None)],
        prepared=replace(prepared, small_class_samples=int((~kept).sum()), left_out_classes=left_out),
    )


def _large_enough(dataset: Dataset, smallest: int) -> NDArray[np.bool_]:
    """Return which classes take part.

    Below the paper's limit, a class counts its groups and not its rows, and must be in more than one cohort.
    """
    rows = np.bincount(dataset.truth)
    can_be_learned = _spread(dataset, dataset.group_codes) >= smallest
    if dataset.cohort_codes is not None:
        can_be_learned &= _spread(dataset, dataset.cohort_codes) > 1
    return can_be_learned | (rows >= max(smallest, PAPERS_SMALLEST_CLASS))


def _spread(dataset: Dataset, codes: NDArray | None) -> NDArray:
    """Return in how many of these groups or cohorts each class is, or without any, in how many rows."""
    return np.bincount(dataset.truth if codes is None else np.unique([dataset.truth, codes], axis=1)[0])


def _with_sizes(dataset: Dataset, codes: NDArray) -> list[str]:
    """Return a phrase for each of these classes, such as "'Normal' (6 rows in 2 groups)"."""
    labels, rows = dataset.classes.tolist(), np.bincount(dataset.truth)
    sizes = [counted(count, "row") for count in rows]
    for noun, members in {"group": dataset.group_codes, "cohort": dataset.cohort_codes}.items():
        if members is not None:
            counts = _spread(dataset, members)
            sizes = [f"{size} in {counted(count, noun)}" for size, count in zip(sizes, counts, strict=True)]
    return [f"{labels[code]!r} ({sizes[code]})" for code in codes]


def _limit(dataset: Dataset, smallest: int) -> str:
    """Return what a class needs, to follow "at least"."""
    if smallest >= PAPERS_SMALLEST_CLASS:
        return f"{smallest} rows"
    unit = "rows" if dataset.groups is None else "groups"
    return f"{smallest} {unit}" + ("" if dataset.cohorts is None else " and 2 cohorts")


def _refuse_too_few(dataset: Dataset, large: NDArray[np.bool_], smallest: int) -> None:
    limit = _limit(dataset, smallest)
    if large.sum() < 2:
        largest_first = np.argsort(-np.bincount(dataset.truth), kind="stable")
        raise UserError(
            f"{dataset.name} has {counted(int(large.sum()), 'class', 'classes')} of at least {limit}, and two are "
            f"needed. It has {listed(_with_sizes(dataset, largest_first), most=5)}. Check --target, merge small "
            "classes as in --classes 'rare=A+B,C', or pass --task regression for a measurement."
        )
    if dataset.positive in dataset.classes[~large].tolist():
        raise UserError(
            f"The positive class of {dataset.name}, {dataset.positive!r}, has fewer than {limit}, so it takes no "
            "part. Merge it with another as in --classes 'rare=A+B,C', or choose another with --positive."
        )


def _finding(dataset: Dataset, large: NDArray[np.bool_], smallest: int, may_ask: bool) -> Finding:
    small = listed(_with_sizes(dataset, np.flatnonzero(~large)), most=30)
    found = f"{dataset.name}: a class needs at least {_limit(dataset, smallest)}, which"
    merge = _merging(dataset, large, smallest)
    if may_ask and not dataset.accepts(_KIND) and (loss := _what_is_lost(dataset, large)):
        answers = [*filter(None, [merge]), accepting(_KIND, "To go on without them")]
        return question(_KIND, f"{found} would leave out {small}. {loss}", *answers)
    advice = merge or "To keep them, merge classes as in --classes 'rare=A+B,C'."
    return Finding(_KIND, "info", f"{found} leaves out {small}. {advice}", "fix")


def _what_is_lost(dataset: Dataset, large: NDArray[np.bool_]) -> str | None:
    """Return a sentence if the rest of the table would answer another question than the whole."""
    if (share := np.mean(~large[dataset.truth])) > _MOST_ROWS_LOST:
        return f"That is {share:.0%} of the table."
    if any(map(is_reference, dataset.classes[~large])) and not any(map(is_reference, dataset.classes[large])):
        return "No class of controls would be left."
    return None


def _merging(dataset: Dataset, large: NDArray[np.bool_], smallest: int) -> Answer | None:
    """Return the --classes that makes one class of the small ones, if that would be large enough."""
    labels, merged = dataset.classes.astype(str), ~large[dataset.truth]
    size = merged.sum() if dataset.group_codes is None else len(np.unique(dataset.group_codes[merged]))
    if (~large).sum() < 2 or size < smallest or len(labels) > _MOST_CLASSES_SPELT_OUT or "rare" in labels[large]:
        return None
    classes = ",".join([f"rare={'+'.join(labels[~large])}", *labels[large]])
    return Answer("To keep them as one class", ("--classes", classes), ("--classes",))
