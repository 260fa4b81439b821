"""Rows that are dropped for one outcome above the others, which would bias every score."""

from collections import Counter
from collections.abc import Sequence
from math import comb, log

from widebench.data.findings import Finding, accepting, question, sentence

_FEWEST_ROWS = 5
_NEARLY_ALL = 0.9
_BY_CHANCE = 0.01


def one_sided(lost: Sequence[str], kept: Sequence[str]) -> str:
    """Return a sentence if the lost rows are nearly all of one outcome, beyond chance. An empty outcome is unknown.

    >>> one_sided(["dead"] * 9, ["dead", "alive"] * 20), one_sided(["dead", "alive"] * 9, ["dead", "alive"] * 20)
    ("9 of them are 'dead'.", '')
    """
    lost, kept = [*filter(None, lost)], [*filter(None, kept)]
    if len(lost) < _FEWEST_ROWS:
        return ""
    ((outcome, count),) = Counter(lost).most_common(1)
    share = (count + kept.count(outcome)) / (len(lost) + len(kept))
    if count < _NEARLY_ALL * len(lost) or log(comb(len(lost), count)) + count * log(share) > log(_BY_CHANCE):
        return ""
    return f"{count:,} of them are {outcome!r}."


def loss_question(found: str, lost: Sequence[str], kept: Sequence[str], remedy: str) -> list[Finding]:
    """Return a question if the rows that are `found` to be lacking something are nearly all of one outcome."""
    if not (seen := one_sided(lost, kept)):
        return []
    message = sentence(found, f" {seen} The rest would not be a fair sample. {remedy}")
    return [question("lopsided_loss", message, accepting("lopsided_loss", "To go on without them"))]
