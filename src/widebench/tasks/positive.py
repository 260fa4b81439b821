"""Which class a test is meant to find."""

import re
from collections.abc import Sequence
from typing import Any

_REFERENCE_WORDS = {"control", "controls", "ctrl", "healthy", "normal", "benign", "negative", "neg", "false"}
_REFERENCE_WORDS |= {"no", "non", "not", "0", "0.0", "ctr", "ctl", "hc", "con", "wt", "wildtype", "unaffected"}


def positive_class(labels: Sequence[Any], sizes: Sequence[int], given: Any = None) -> int | None:
    """Return the position among `labels` of the positive class, or None if there is none.

    Unless it is given, only two classes have one: the class that is not a usual word for the reference, or else the
    rarer, or else the later.

    >>> positive_class(["tumour", "Healthy control"], [90, 10]), positive_class(["ALL", "AML"], [47, 25])
    (0, 1)
    """
    if given is not None:
        return list(labels).index(given)
    if len(labels) != 2:
        return None
    first, second = map(is_reference, labels)
    if first != second:
        return 1 if first else 0
    return 0 if sizes[0] < sizes[1] else 1


def is_reference(label: Any) -> bool:
    """Return whether a label has a usual word for the controls."""
    text = str(label).lower()
    return text in ("-1", "-1.0") or not _REFERENCE_WORDS.isdisjoint(re.findall(r"[a-z]+|\d+(?:\.\d+)?", text))
