"""Headers that say two things, a model and a metric: in two rows, or in names such as rf~Accuracy."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from widebench.analysis.inputs.scales import is_metric_name, same_metric

JOINT = "~"  # as caret has it
_SEPARATORS = re.compile(r"[\s_.:|/(\[-]+")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?")
_LEVELS = ("model", "metric")  # where pandas writes them, above the index, they name the rows of the header


def joined_names(top: Sequence[str], bottom: Sequence[str]) -> list[str]:
    """Return one name for each column of a header in two rows. A blank above continues a merged field."""
    names, above = [], ""
    for upper, lower in zip(top, bottom, strict=True):
        above = upper or above
        names.append(f"{above}{JOINT}{lower}" if above and lower else upper or lower)
    return names


def with_one_header(names: list[str], rows: list[list[str]], above: list[str]) -> pd.DataFrame:
    """Return a text table, with a header of two rows joined. `above` is the line skipped just before `names`."""
    if len(above) == len(names) and _repeats(names) and sum(map(bool, above)) > 1:
        names, rows = above, [names, *rows]
    filled = [name for name, below in zip(names, rows[0], strict=True) if below] if len(rows) > 1 else []
    if (_repeats(filled) or "" in filled[1:]) and not any(map(_NUMBER.fullmatch, rows[0])):
        top, bottom, rows = list(names), list(rows[0]), rows[1:]
        index_names = []
        if rows[0][0] and not any(rows[0][sum(map(bool, rows[0])) :]) and not any(map(_NUMBER.fullmatch, rows[0])):
            index_names = [name for name in rows.pop(0) if name]  # which pandas gives a line of their own
        if index_names or {top[0].lower(), bottom[0].lower()} == set(_LEVELS):
            top[0] = bottom[0] = ""
        names = [*index_names, *joined_names(top, bottom)[len(index_names) :]]
    return pd.DataFrame(rows, columns=names, dtype=object)


def _repeats(names: Sequence[str]) -> bool:
    named = [name for name in names if name]
    return len(set(named)) < len(named)


def models_and_metrics(names: Sequence[str], chosen: str | None) -> dict[str, tuple[str, str]]:
    """Return the model and the metric in each name that has both, or nothing unless most names do."""
    joined = {name: name.rpartition(JOINT)[::2] for name in names if JOINT in name.strip(JOINT)}
    if 2 * len(joined) > len(names):
        lefts, rights = (sum(_is_metric(pair[side], chosen) for pair in joined.values()) for side in (0, 1))
        if lefts > rights:
            return {name: (right, left) for name, (left, right) in joined.items()}
        return {name: (left, right) for name, (left, right) in joined.items()}
    readings = [_read_names(names, chosen, metric_first) for metric_first in (False, True)]
    found = max(readings, key=len)
    return found if len(found) > max(1, len(names) / 2) else {}


def _read_names(names: Sequence[str], chosen: str | None, metric_first: bool) -> dict[str, tuple[str, str]]:
    """Return the model and the metric in each name: the longest known metric, or else what follows a model so found."""
    cuts = {name: list(_cuts(name, metric_first)) for name in names if not is_metric_name(name)}
    # Alone, knn_mean is as likely a model as a mean.
    has_spread = any(metric.lower() in ("sd", "std") for pairs in cuts.values() for _, metric in pairs)
    found = {}
    for name, pairs in cuts.items():
        known = [pair for pair in pairs if _is_metric(pair[1], chosen) or (has_spread and pair[1].lower() == "mean")]
        if known:
            found[name] = max(known, key=lambda pair: len(pair[1]))
    models = {model for model, _ in found.values()}
    for name, pairs in cuts.items():
        if name not in found and (named := [pair for pair in pairs if pair[0] in models]):
            found[name] = max(named, key=lambda pair: len(pair[0]))
    return {name: found[name] for name in names if name in found}


def _cuts(name: str, metric_first: bool) -> Iterator[tuple[str, str]]:
    """Yield each way to cut a name into a model and a metric."""
    for gap in _SEPARATORS.finditer(name):
        left, right = name[: gap.start()], name[gap.end() :]
        if gap[0][-1] in "([":
            right = right.rstrip(")]")
        if left and right:
            yield (right, left) if metric_first else (left, right)


def _is_metric(name: str, chosen: str | None) -> bool:
    return is_metric_name(name) or (chosen is not None and same_metric(name, chosen))
