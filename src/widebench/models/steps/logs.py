"""The steps @log and @log-cpm. They learn from the training rows' values, and never from the outcome."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.data.kinds import sizes_in, span_magnitudes
from widebench.models.estimators.parts import by_rows
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Form, Logs
from widebench.models.forms.columns import block_members, per_million
from widebench.models.steps.site import Site
from widebench.models.steps.step import FittedStep, Training, either
from widebench.models.steps.strongest import Strongest

_LOW = 0.05  # the quantile of the values that are not zero, below which the log turns into a straight line
_SCALES = {"log": "the features on a log scale", "log-cpm": "counts per million on a log scale"}


class Log(FittedStep):
    """Has the name of the scale."""

    key = "scale"

    @classmethod
    def parse(cls, word: str) -> str | None:
        return word if word in _SCALES else None

    def beside(self, steps: Mapping[str, Any]) -> str | None:
        if steps.get(Site.key):
            return None  # standardised values have no scale to take the log of
        # A panel is measured without the features that would give a sample's total.
        return "log" if steps.get(Strongest.key) else self.value

    def fit(self, training: Training) -> Form:
        covariates, blocks = training.layout
        return SHARED.once(logs_of, training.X, covariates=covariates, blocks=blocks, of_shares=self.value == "log-cpm")

    def described(self, features: str) -> str:
        logs = "log counts per million" if self.value == "log-cpm" else "a log scale"
        return logs if features == "the features" else f"{features}, on {logs}"

    @classmethod
    def method(cls, values: list[Any]) -> str:
        return (
            f"{either([_SCALES[value] for value in values])}, the log being asinh(x / c), with c the {_LOW:.0%} "
            "quantile of the training values' sizes that were not zero"
        )


def logs_of(X: NDArray, covariates: int, blocks: NDArray | None, of_shares: bool) -> Logs:
    """Return the logs in units of what counts as small in each block. Of several, only skewed blocks get one."""
    features, units = X[:, covariates:], np.zeros(X.shape[1] - covariates, np.float32)
    for members in block_members(blocks):
        values = features[:, members]
        if blocks is None or span_magnitudes(values):
            sizes = sizes_in(by_rows(per_million, values, values.dtype) if of_shares else values)
            units[members] = np.quantile(sizes, _LOW) if len(sizes) else 1
    return Logs(units, blocks, of_shares, covariates)
