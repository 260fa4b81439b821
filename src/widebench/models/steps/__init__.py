"""The steps in front of a model, as in svm@mrna@prev10@top20@log. A new one is a file, and its entry in `KINDS`."""

from collections.abc import Mapping
from typing import Any

from widebench.models.steps import block, logs, prevalent, site, strongest
from widebench.models.steps.step import Step

# In the order in which they act. Those that choose features come before those that change values, so that a frozen
# panel needs no other features.
KINDS: tuple[type[Step], ...] = (block.Block, prevalent.Prevalent, site.Site, strongest.Strongest, logs.Log)


def steps_in(values: Mapping[str, Any]) -> tuple[Step, ...]:
    """Return the steps whose keys are in a mapping, such as a stored identity."""
    return tuple(kind(values[kind.key]) for kind in KINDS if values.get(kind.key) is not None)


def parse_step(word: str) -> Step:
    """Return the step that a word after an @ names. A word that names no other is a block's name."""
    for kind in KINDS:
        if kind is not block.Block and (value := kind.parse(word)) is not None:
            return kind(value)
    return block.Block(block.Block.parse(word))
