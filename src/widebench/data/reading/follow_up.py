"""Columns of follow-up, known by their names: they are learnt after the sample was taken, so they predict nothing."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from widebench.data.findings import Answer, Finding, question
from widebench.data.names import matching
from widebench.data.options import DatasetOptions
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.targets import as_text
from widebench.data.reading.times import kind_of_event

_GAP = r"[ _.-]?"
_UNIT = r"(days?|weeks?|months?|mos?|years?|yrs?)"
_IN_UNITS = rf"([ _.(-]*(in{_GAP})?{_UNIT}\)?)?"
_SURVIVAL = (
    rf"((overall|(disease|progression|relapse|recurrence|event|metastasis){_GAP}(free|specific)){_GAP})?survival"
)
_ENDPOINT = rf"(os|dfs|pfs|rfs|dss|pfi|dfi|efs|d?mfs|drfs|ttp|surv|{_SURVIVAL})"
_EVENT_WORD = r"(death|event|relapse|recurrence|progression|metastasis)"
_TIME = (
    rf"{_ENDPOINT}{_GAP}(time{_IN_UNITS}|\(?{_UNIT}\)?)|{_SURVIVAL}|(futime|(last{_GAP})?follow{_GAP}up({_GAP}time)?){_IN_UNITS}"
    rf"|(time|{_UNIT}){_GAP}to{_GAP}({_EVENT_WORD}|last.*|(new_)?tumor_(event|recurrence|progression).*){_IN_UNITS}"
    rf"|t[._]{_ENDPOINT}|(fu|f/u|{_EVENT_WORD}){_GAP}(time{_IN_UNITS}|{_UNIT})"
    rf"|(time|{_UNIT}){_GAP}(of{_GAP})?(follow{_GAP}up|followed|survived|{_ENDPOINT})"
)
_EVENT = (
    rf"({_ENDPOINT}|{_EVENT_WORD}){_GAP}(status|event|censor(ed)?)|vital{_GAP}status|fustat|censor(ed|ing)?"
    rf"|e[._]{_ENDPOINT}|(cause|date){_GAP}of{_GAP}death"
)
_PREFIX = r"(.*[:.])?"  # a block's, or a table's as in demographic.vital_status

# EFS and TTP alone are genes, and Os is an element.
FOLLOW_UP = re.compile(rf"{_PREFIX}(?i:{_TIME}|{_EVENT}|death|died|deceased|relapsed?)|OS|DFS|PFS|RFS|DSS|PFI|DFI|DMFS")
# Beside each other, plainer names will do.
_PLAIN_TIME = re.compile(rf"(?i:time{_IN_UNITS}|days|months|years)")
_MAY_BE_TIME = re.compile(rf"(?i){_PREFIX}({_TIME}|{_ENDPOINT}|{_PLAIN_TIME.pattern})")
_MAY_BE_EVENT = re.compile(
    rf"(?i){_PREFIX}({_EVENT})|os|dfs|pfs|rfs|dss|pfi|dfi|{_EVENT_WORD}|status|dead|died|cens|cnsr"
)
_NAMED_AS_AN_EVENT = re.compile(
    rf"(?i)(.*[ _.-])?({_EVENT_WORD}|dead|died|deceased|relapsed|recurred|mortality|alive|survived)([ _.-].*)?"
)
_EVENT_IN_WORDS = re.compile(r"(?i)([01]: ?)?(dead|died|death|deceased|alive|living|censored|relapsed?|recurre.*)")
_EVENT_IN_CODE = re.compile(r"(?i)[012](\.0)?|true|false|yes|no|y|n")
_MOST_EVENT_VALUES = 4


def follow_up_columns(names: Sequence[str], target: str | None) -> list[int]:
    """Return the positions of the columns of follow-up. Beside a target such as "event", one named "time" is one."""
    found = matching(FOLLOW_UP, names)
    if target and _MAY_BE_EVENT.fullmatch(target) and target.lower() != "status":
        found = found | matching(_PLAIN_TIME, names)
    return np.flatnonzero(found).tolist()


def survival_question(samples: Samples, options: DatasetOptions, target: pd.Series) -> list[Finding]:
    """Return a question if the target is a follow-up time with its event beside it, or an event with its time."""
    if options.task or not (name := options.target or samples.default_target):
        return []
    others = [other for other in samples.choices() if other.casefold() != name.casefold()]
    times = [other for other in compress(others, matching(_MAY_BE_TIME, others)) if _holds_times(samples, other)]
    events = [other for other in compress(others, matching(_MAY_BE_EVENT, others)) if _holds_events(samples, other)]
    if _MAY_BE_TIME.fullmatch(name) and events and _holds_times(samples, name):
        time, event, task = name, _partner(name, events), "regression"
        seen = f"the target {time!r} looks like a follow-up time, and {event!r} like its event"
        otherwise = "If every time is complete"
    elif times and _is_an_event(name, target, has_rival=bool(events)):
        time, event, task = _partner(name, times), name, "classification"
        seen = f"the target {event!r} looks like an event, and {time!r} like its time"
        otherwise = "If everyone was followed for long enough to know"
    else:
        return []
    message = (
        f"{options.name}: {seen}. Someone whose follow-up ended without the event may still have it later, and only "
        "a survival analysis allows for that. Is this a survival study?"
    )
    of_classes = [f"--{option}" for option in ("classes", "positive") if getattr(options, option)]
    survival = Answer("If it is", ("--time", time, "--event", event), ("--target", *of_classes))
    return [question("censored_target", message, survival, Answer(otherwise, ("--task", task)))]


def _is_an_event(name: str, target: pd.Series, has_rival: bool) -> bool:
    """Return whether a target marks an event. `has_rival` says that another column could be the time's event."""
    labels = [label for label in np.unique(as_text(target)).tolist() if label]
    if len(labels) > _MOST_EVENT_VALUES:
        return False
    if any(map(_EVENT_IN_WORDS.fullmatch, labels)):
        return True
    if name.casefold() == "status":  # which is as often case or control
        return not has_rival and all(map(_EVENT_IN_CODE.fullmatch, labels))
    return bool(_MAY_BE_EVENT.fullmatch(name) or _NAMED_AS_AN_EVENT.fullmatch(name))


def _partner(name: str, candidates: list[str]) -> str:
    """Return the candidate that begins as the name does, as OS_MONTHS and OS_STATUS do, or is of the same event."""
    stem, kind = re.split(r"[ _.-]", name)[0].casefold(), kind_of_event(name)

    def likeness(other: str) -> tuple[bool, bool, bool]:
        return other.casefold().startswith(stem), kind_of_event(other) == kind, kind_of_event(other) is None

    return max(candidates, key=likeness)


def _holds_events(samples: Samples, name: str) -> bool:
    return 0 < len(_distinct(samples, name)) <= _MOST_EVENT_VALUES


def _holds_times(samples: Samples, name: str) -> bool:
    numbers = parse_fields(_distinct(samples, name))[0]
    return int(np.count_nonzero(numbers >= 0)) > max(_MOST_EVENT_VALUES, 0.8 * len(numbers))


def _distinct(samples: Samples, name: str) -> list[str]:
    column = samples.peek_if_one(name)
    return [] if column is None else [field for field in np.unique(as_text(column)).tolist() if field]
