"""What a check hands back when it knows what is right."""

from collections.abc import Callable
from typing import NamedTuple

from widebench.data.dataset import Dataset


class Repair(NamedTuple):
    """A fault, and how to put it right. The user reads `found`, `done` and `undo` as one line."""

    kind: str
    found: str  # a sentence that follows the dataset's name
    done: str  # a sentence
    apply: Callable[[Dataset], Dataset]
    undo: str = ""  # the option that undoes it, if there is a better one than --accept
