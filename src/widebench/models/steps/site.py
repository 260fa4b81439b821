"""The step @site: each feature standardised within each cohort. It uses no outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError
from widebench.models.steps.step import Step

FEWEST_IN_A_COHORT = 20


class Site(Step):
    """Acts on a whole cohort at once, and so before the model sees any row."""

    key = "site"

    @classmethod
    def parse(cls, word: str) -> str | None:
        return word if word == cls.key else None

    def described(self, features: str) -> str:
        return f"{features}, standardised within each cohort"

    @classmethod
    def method(cls, values: list[Any]) -> str:
        return "each feature less its mean and over its standard deviation among all the samples of the same cohort"


def within_cohorts(X: NDArray, cohorts: NDArray | None, covariates: int) -> NDArray:
    """Return a table with its features standardised within each cohort. Without `cohorts`, its rows are one."""
    result = np.array(X, np.float32)
    codes = np.zeros(len(X)) if cohorts is None else cohorts
    for members in codes == np.unique(codes)[:, None]:
        if members.sum() < FEWEST_IN_A_COHORT:
            raise UserError(
                f"The step @site standardises each cohort by its own samples, and one has only {members.sum()}. "
                f"Give it at least {FEWEST_IN_A_COHORT} of each cohort at once, or use a model without that step."
            )
        values = result[members, covariates:].astype(float)
        present = np.maximum(1, np.count_nonzero(~np.isnan(values), axis=0))
        values -= np.nansum(values, 0) / present
        spreads = np.sqrt(np.nansum(values**2, 0) / present)
        result[members, covariates:] = values / np.where(spreads > 0, spreads, 1)
    return result
