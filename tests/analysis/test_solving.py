"""The analysis's own solvers, against SciPy's."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit

from widebench.analysis.cohort.calibration import calibration_line
from widebench.analysis.solving import root

FUNCTIONS = {
    "smooth": lambda x: np.exp(x) - 5,
    "falling": lambda x: 2 - x**3,
    "flat at its zero": lambda x: (x - 1.3) ** 9,
    "with a corner": lambda x: max(x - 1, 30 * (x - 0.7)),
    "with a jump": lambda x: np.sign(x - 1.1),
    "zero at an end": lambda x: x + 3,
    "zero in the middle": lambda x: x - 1,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_root_is_scipys_within_the_tolerance(name):
    calls = []
    found = root(lambda x: calls.append(x) or FUNCTIONS[name](x), -3, 5)
    assert found == pytest.approx(brentq(FUNCTIONS[name], -3, 5, maxiter=1_000), abs=5e-12)
    assert len(calls) <= (15 if name in ("smooth", "falling") else 60)


@pytest.mark.parametrize("function", [lambda x: x * x + 1, lambda x: x if abs(x) > 2 else np.nan])
def test_no_root_is_made_up(function):
    with pytest.raises(ValueError, match="The function has"):
        root(function, -3, 5)


@pytest.mark.parametrize("confidence", [1e-3, 1, 10, 1e3])
@pytest.mark.parametrize("shift", [0, 15, -1e4])
def test_the_calibration_line_has_the_highest_likelihood_however_extreme_the_predictions(confidence, shift):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=60)
    cases = rng.random(60) < expit(2 * signal - 1)
    probabilities = expit(confidence * signal + shift)
    odds = logit(probabilities.clip(1e-8, 1 - 1e-8))

    def intercept_at(slope):
        return brentq(lambda intercept: (expit(slope * odds + intercept) - cases).sum(), -1e6, 1e6, maxiter=1_000)

    def pull(slope):
        return (expit(slope * odds + intercept_at(slope)) - cases) @ (odds - odds.mean())

    slope, intercept = calibration_line(probabilities, cases)[0]
    assert intercept == pytest.approx(intercept_at(1), abs=1e-6)
    assert slope == pytest.approx(brentq(pull, 0, 1e4) if np.ptp(odds) else np.nan, rel=1e-6, nan_ok=True)
