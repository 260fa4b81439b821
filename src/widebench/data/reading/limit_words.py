"""What a word among numbers says of a value: its bound, as in "> 89", or the side on which it lies, as in <LOD."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.kinds import span_magnitudes

Side = Literal["below", "above"]

_NUMBER = r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?"
_UNIT = r"( ?[^\d\s+<>-]+)?"
_BOUNDS: dict[Side, re.Pattern[str]] = {
    "below": re.compile(
        rf"(?i)([<≤]=?|=<|(less|lower|younger) than|under|below) ?(?P<after>{_NUMBER}){_UNIT}"
        rf"|(?P<before>{_NUMBER}){_UNIT} (or|and) (less|lower|younger|under|below)"
    ),
    "above": re.compile(
        rf"(?i)([>≥]=?|=>|(more|greater|higher|older) than|over|above) ?(?P<after>{_NUMBER}){_UNIT}"
        rf"|(?P<before>{_NUMBER}){_UNIT}( ?\+{_UNIT}|[ _](or|and)[ _](more|greater|higher|older|over|above|up))"
    ),
}
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

_LIMIT = r"([lu]?lo[dq]|m?dl|(the )?(limit of )?(detection|quantifi?\w+)( limit)?|(the )?limit|range|min|max|oor)"
_ABOVE = re.compile(rf"(?i)([>≥]=?|above|over)[ _]*{_LIMIT}|ulo[dq]|au?lo[dq]|aql|alq|oor ?>|saturated|too high")
_BELOW = re.compile(
    rf"(?i)([<≤]=?|below|under)[ _]*{_LIMIT}|l?lo[dq]|m?dl|(limit of )?(detection|quantifi?\w+)( limit)?"
    r"|b[dq]l|bl[dq]|bll?o[dq]|oor ?<|too low|undetect(ed|able)|(not|non)[ _-]?detect(ed|able)?"
    r"|not[ _](found|quantified)|no[ _]peak|filtered"
)
# Among features this is "not detected". Among clinical data it may as well be "not done".
_INITIALS = re.compile(r"(?i)n[./]?[dfq]\.?")
_NO_CT = re.compile(r"(?i)undet(ermined|\.)?|no[ _]?(ct|cq|amp(lification)?)")
_NO_NUMBER = re.compile(r"(?i)oor|no[ _](root|call)")
_OF_CYCLES = re.compile(r"((.*[ _.(\[-])?C[tq]|c[tq])([ _.)\]-].*)?|C[TQp]")  # but not a CT scan's measurements

_CYCLES, _LEAST_MEDIAN_CYCLE = (5, 50), 15
_MOST_VALUES = 0.75
_FEWEST_FOR_A_TREND, _CLEAR_TREND = 8, 0.4


def stated_bound(word: str) -> tuple[Side, float] | None:
    """Return the side and the bound that a word states. The bound is NaN if its comma may mark thousands.

    >>> [stated_bound(word) for word in ("<0,05", "> 89", "90+", "90 or older", "high")]
    [('below', 0.05), ('above', 89.0), ('above', 90.0), ('above', 90.0), None]
    """
    for side, pattern in _BOUNDS.items():
        if match := pattern.fullmatch(word):
            text = (match["after"] or match["before"]).replace("\N{MINUS SIGN}", "-")
            is_clear = not _MAYBE_THOUSANDS.fullmatch(text) and text.count(",") + text.count(".") < 2
            return side, float(text.replace(",", ".")) if is_clear else np.nan
    return None


def is_on_another_scale(word: str, values: NDArray) -> bool:
    """Return whether a word's bound lies beyond most measured values, as "<50" copies does among their logarithms."""
    bound, measured = stated_bound(word), values[~np.isnan(values)]
    if bound is None or len(measured) < _FEWEST_FOR_A_TREND:
        return False
    return bool(np.mean(measured < bound[1] if bound[0] == "below" else measured > bound[1]) > _MOST_VALUES)


def means_no_number(word: str) -> bool:
    """Return whether a word is what an instrument writes where it has no number."""
    return any(pattern.fullmatch(word) for pattern in (_ABOVE, _BELOW, _INITIALS, _NO_CT, _NO_NUMBER))


def is_of_pcr(word: str) -> bool:
    """Return whether a word is what a PCR machine writes for a well in which nothing was amplified."""
    return bool(_NO_CT.fullmatch(word))


def names_cycles(name: str) -> bool:
    """Return whether a column's name says that it holds PCR cycles."""
    return bool(_OF_CYCLES.fullmatch(name))


def side_of(word: str, *, of_cycles: bool, of_features: bool) -> Side | None:
    """Return on which side of the measured values a word lies, or None if it says nothing of that.

    The less there is of something, the more cycles PCR takes to find it, so among cycles the sides are turned.
    """
    if _ABOVE.fullmatch(word):
        return "below" if of_cycles else "above"
    is_doubtful = _INITIALS.fullmatch(word) or _NO_CT.fullmatch(word)
    if _BELOW.fullmatch(word) or (is_doubtful and (of_features or of_cycles)):
        return "above" if of_cycles else "below"
    return None


def look_like_cycles(values: NDArray) -> bool:
    """Return whether values lie where those of Ct do. Logged intensities can too."""
    values = values[~np.isnan(values)]
    if not len(values):
        return False
    low, median, high = np.quantile(values, [0.01, 0.5, 0.95])
    return bool(low >= _CYCLES[0] and high <= _CYCLES[1] and median >= _LEAST_MEDIAN_CYCLE)


def look_like_amounts(values: NDArray) -> bool:
    """Return whether values are quantities, such as copies, and so neither cycles nor differences of cycles."""
    return span_magnitudes(values) and not (values < 0).any()


def seem_cut_off_above(columns: NDArray, counts: Sequence[int]) -> bool:
    """Return whether what some columns lack, so many times each, seems to lie above their values.

    Then the higher columns lack more, or their values crowd at the top.
    """
    frame = pd.DataFrame(columns)
    ranks = pd.DataFrame({"median": frame.median(), "count": counts}).corr("spearman", _FEWEST_FOR_A_TREND)
    return bool(ranks.iloc[0, 1] > _CLEAR_TREND or frame.skew().fillna(0).median() < -_CLEAR_TREND)
