"""Finding where a function is zero. SciPy's solvers take longer to import than a small run takes to analyse."""

from collections.abc import Callable
from sys import float_info


def root(function: Callable[[float], float], one: float, other: float, tolerance: float = 2e-12) -> float:
    """Return a zero between two points at which the function has opposite signs (Chandrupatla, 1997).

    >>> round(root(lambda x: x * x - 2, 0, 5), 10)
    1.4142135624
    """
    at_one, at_other, share = float(function(one)), float(function(other)), 0.5
    if not min(at_one, at_other) <= 0 <= max(at_one, at_other):
        raise ValueError(f"The function has the same sign at {one} and at {other}.")
    while at_one and at_other:
        least = (2 * float_info.epsilon * abs(one) + tolerance / 2) / (abs(other - one) or float_info.min)
        if least > 0.5:
            break
        new = one + min(max(share, least), 1 - least) * (other - one)
        if (at_new := float(function(new))) != at_new:
            raise ValueError(f"The function has no value at {new}.")
        if (at_new > 0) != (at_one > 0):
            one, at_one, other, at_other = other, at_other, one, at_one
        old, at_old, one, at_one = one, at_one, new, at_new
        # A parabola through the three points gives the next one, if it rises or falls all the way. Else the middle.
        across, up, share = (one - other) / (old - other), (at_one - at_other) / (at_old - at_other), 0.5
        if up * up < across and (1 - up) * (1 - up) < 1 - across:
            share = at_one / (at_other - at_one) * at_old / (at_other - at_old)
            share += (old - one) / (other - one) * at_one / (at_old - at_one) * at_other / (at_old - at_other)
    return one if abs(at_one) < abs(at_other) else other
