"""From a risk to a survival curve, and to its place among the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.form import Plain
from widebench.tasks.hazards import PartialLikelihood, kaplan_meier
from widebench.tasks.predictions import Predictions

_MOST_TIMES = 100
_HIGHEST_LOG_HAZARD = 10  # at which survival is 0 in any precision


@dataclass(frozen=True, eq=False)
class Curves(Plain):
    """Proportional hazards: the chance to outlast a time is exp(-exp(log_hazard + slope * risk))."""

    kind = "curves"
    times: NDArray
    log_hazard: NDArray  # cumulative, at each of the times
    risk_quantiles: NDArray  # of the training rows, in even steps
    slope: float = 1

    @classmethod
    def of(cls, y: NDArray, risks: NDArray, slope: float = 1) -> Self:
        """Return Breslow's curves for the training rows, or Kaplan and Meier's if their risks are all the same."""
        if not y["event"].any():
            times, log_hazard = np.zeros(1), np.full(1, -np.inf)
        elif np.ptp(slope * risks) > 0:
            times, log_hazard = PartialLikelihood(y).at(slope * risks).log_baseline()
        else:
            times, survival = kaplan_meier(y)
            log_hazard = np.log(-np.log(np.maximum(survival, np.finfo(float).tiny))) - slope * risks[0]
        if len(times) > _MOST_TIMES:  # evenly among the events, so that no step of a curve is much above 1% of them
            shares = np.arange(1, _MOST_TIMES + 1) / _MOST_TIMES
            kept = np.isin(times, np.quantile(y["time"][y["event"]], shares, method="inverted_cdf"))
            times, log_hazard = times[kept], log_hazard[kept]
        return cls(times, log_hazard, np.quantile(risks, np.linspace(0, 1, 101)), slope)

    def predictions(self, risks: NDArray, survival: NDArray | None = None) -> Predictions:
        """Return the predictions for these risks. A model with curves of its own gives them, at `times`."""
        if survival is None:
            survival = np.exp(-np.exp(np.minimum(self.log_hazard + self.slope * risks[:, None], _HIGHEST_LOG_HAZARD)))
        places = self.risk_quantiles.searchsorted(risks, "left") + self.risk_quantiles.searchsorted(risks, "right")
        percentiles = places / (2 * len(self.risk_quantiles))
        return Predictions(risks, times=self.times, survival=survival.astype(np.float32), percentiles=percentiles)
