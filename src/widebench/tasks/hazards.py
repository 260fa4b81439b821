"""Right-censored outcomes: the Kaplan-Meier estimate and Cox's partial likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widebench.errors import UserError

OUTCOME = np.dtype([("event", "?"), ("time", "<f8")])  # as scikit-survival has it
_LOWEST_RISK = -300  # below the highest, so that no sum of hazards, or its square, is rounded to 0
_LEAST_EVENTS = 1e-3  # added to both sides of a ratio, for a row whose leaves hold none


def outcomes(event: ArrayLike, time: ArrayLike) -> NDArray:
    """Return whether each event was seen, and the time of it or of the end of follow-up, as one array."""
    made = np.empty(np.shape(time), OUTCOME)
    made["event"], made["time"] = event, time
    return made


def as_outcomes(y: ArrayLike) -> NDArray:
    """Return a structured array of an event and a time, whatever their names, or raise `UserError`."""
    given = np.asarray(y)
    names = given.dtype.names or ()
    if len(names) != 2 or given.dtype[0].kind != "b" or given.dtype[1].kind not in "iuf":
        raise UserError(
            f"The outcome holds {given.dtype} values, and a survival model needs an event and a time for each row. "
            'Pass dataset.y, or a structured array of [("event", bool), ("time", float)].'
        )
    made = outcomes(given[names[0]], given[names[1]])
    if not (np.isfinite(made["time"]) & (made["time"] >= 0)).all():
        raise UserError("Some times are missing or negative. Drop those rows.")
    return made


class LifeTable(NamedTuple):
    """The distinct times in ascending order, with the rows that reach each, have the event there, or are censored."""

    times: NDArray
    at_risk: NDArray
    events: NDArray
    censored: NDArray


def life_table(truth: NDArray) -> LifeTable:
    """Count the rows at each distinct time."""
    times, position, ending = np.unique(truth["time"], return_inverse=True, return_counts=True)
    events = np.bincount(position, truth["event"])
    return LifeTable(times, ending[::-1].cumsum()[::-1], events, ending - events)


def stepped(times: NDArray, values: NDArray, at: ArrayLike, start: float) -> NDArray:
    """Return a function that is `start` until the first of `times`, and takes each of `values` from its time on."""
    return np.append(start, values)[times.searchsorted(at, "right")]


def kaplan_meier(truth: NDArray) -> tuple[NDArray, NDArray]:
    """Return the times of the events, and the share that survives each.

    >>> kaplan_meier(outcomes([1, 0, 1, 0], [1, 2, 3, 4]))
    (array([1., 3.]), array([0.75 , 0.375]))
    """
    table = life_table(truth)
    return table.times[table.events > 0], np.cumprod(1 - table.events / table.at_risk)[table.events > 0]


def censoring_weights(training: NDArray, at: ArrayLike, *, just_before: bool = False) -> NDArray:
    """Return 1 over the chance of being followed beyond each time, or 0 where there is no such chance.

    At a tied time the events come first. So an event is seen if its row was followed until `just_before` it.

    >>> training = outcomes([1, 0, 0], [1, 1, 2])
    >>> censoring_weights(training, [1]), censoring_weights(training, [1], just_before=True)
    (array([2.]), array([1.]))
    """
    table = life_table(training)
    followed = np.cumprod(1 - table.censored / np.maximum(1, table.at_risk - table.events))
    weights = np.divide(1, followed, out=np.zeros(len(followed)), where=followed > 0)
    return np.append(1, weights)[table.times.searchsorted(at, "left" if just_before else "right")]


class PartialLikelihood:
    """Cox's partial likelihood of some outcomes, with Efron's correction for ties, as R's `coxph` has it."""

    def __init__(self, truth: NDArray) -> None:
        self.events = truth["event"].copy()
        self._order = np.lexsort((~self.events, truth["time"]))
        times = truth["time"][self._order]
        places = np.flatnonzero(self.events[self._order])
        self.event_rows, self.event_times = self._order[places], times[places]
        self._first_at_risk = times.searchsorted(self.event_times)
        self._events_reached = self.event_times.searchsorted(truth["time"], "right")
        _, self._tie_starts, self._tie, sizes = np.unique(
            self.event_times, return_index=True, return_inverse=True, return_counts=True
        )
        # Each of several tied events finds this share of them gone from the rows at risk.
        self._gone = ((np.arange(len(places)) - self._tie_starts[self._tie]) / sizes[self._tie])[:, None]
        self._has_ties = bool(self._gone.any())

    def over_rows_at_risk(self, values: NDArray) -> NDArray:
        """Return, for each event, the sums of the columns of `values` over the rows at risk of it."""
        sums = values[self._order[::-1]].cumsum(0)[len(values) - 1 - self._first_at_risk]
        if self._has_ties:
            sums -= self._gone * self.over_ties(values[self.event_rows])
        return sums

    def over_events_faced(self, values: NDArray) -> NDArray:
        """Return, for each row, the sums of the columns of `values` over the events that it was at risk of."""
        running = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, 0, out=running[1:])
        sums = running[self._events_reached]
        if self._has_ties:
            sums[self.event_rows] -= self.over_ties(self._gone * values)
        return sums

    def over_ties(self, values: NDArray) -> NDArray:
        """Return, for each event, the sums of the columns of `values` over the events at its time."""
        return np.add.reduceat(values, self._tie_starts)[self._tie]

    def at(self, risks: NDArray) -> "CoxFit":
        """Return the likelihood's terms at these log hazard ratios."""
        return CoxFit(self, risks)


class CoxFit:
    """The negative log partial likelihood at some risks, as `loss`, and its derivatives in them."""

    def __init__(self, likelihood: PartialLikelihood, risks: NDArray) -> None:
        self._likelihood, self._highest = likelihood, risks.max()
        relative = np.maximum(risks - self._highest, _LOWEST_RISK)
        self._hazards = np.exp(relative)[:, None]
        self._totals = likelihood.over_rows_at_risk(self._hazards)
        self.loss = float(np.log(self._totals).sum() - relative[likelihood.event_rows].sum())
        self.expected = (self._hazards * likelihood.over_events_faced(1 / self._totals))[:, 0]  # events, of each row
        self.residuals = likelihood.events - self.expected  # the martingale residuals: the loss's slope, negated

    def _means_at_risk(self, X: NDArray) -> NDArray:
        return self._likelihood.over_rows_at_risk(self._hazards * X) / self._totals

    def _faced(self, means: NDArray) -> NDArray:
        return self._hazards * self._likelihood.over_events_faced(means / self._totals)

    def curvature_times(self, X: NDArray) -> NDArray:
        """Return the loss's matrix of second derivatives times the columns of `X`."""
        return self.expected[:, None] * X - self._faced(self._means_at_risk(X))

    def information(self, X: NDArray) -> NDArray:
        """Return the loss's second derivatives in the weights of the columns of `X`."""
        weighted, means = X * np.sqrt(self.expected)[:, None], self._means_at_risk(X)
        return weighted.T @ weighted - means.T @ means

    def information_of_each(self, X: NDArray) -> NDArray:
        """Return the diagonal of `information`."""
        return self.expected @ X**2 - (self._means_at_risk(X) ** 2).sum(0)

    def score_residuals(self, X: NDArray) -> NDArray:
        """Return each row's part in the likelihood's slope in the weights of the columns of `X`."""
        likelihood, means = self._likelihood, self._means_at_risk(X)
        parts = self.residuals[:, None] * X + self._faced(means)
        parts[likelihood.event_rows] -= likelihood.over_ties(means) / likelihood.over_ties(np.ones(means.shape))
        return parts

    def log_baseline(self) -> tuple[NDArray, NDArray]:
        """Return the times of the events, and the log of the cumulative hazard after each, at a risk of 0."""
        times = self._likelihood.event_times
        last_of_ties = np.diff(times, append=np.inf) > 0
        return times[last_of_ties], np.log((1 / self._totals).cumsum()[last_of_ties]) - self._highest


def without_features(truth: NDArray) -> CoxFit:
    """Return the fit in which all rows have the same risk."""
    return PartialLikelihood(truth).at(np.zeros(len(truth)))


def log_event_ratio(events: NDArray) -> NDArray:
    """Return a forest's risks, from two columns: the events in each row's leaves, and those expected there."""
    seen, expected = events.T + _LEAST_EVENTS
    return np.log(seen / expected)


def martingale_residuals(truth: NDArray) -> NDArray:
    """Return each row's event less those expected in its follow-up: high for an early event, low for a long life."""
    return without_features(truth).residuals
