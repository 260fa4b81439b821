"""What every built-in model does around its estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import LimitFill, have_enough_values
from widebench.models import forms
from widebench.models.estimators.constant import Featureless
from widebench.models.estimators.covariates import GUARD, tell_layout
from widebench.models.estimators.estimator import Estimator, takes_groups, unfitted
from widebench.models.estimators.freezing import form_of
from widebench.models.estimators.parts import by_columns
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms.predictor import called
from widebench.tasks import TaskName
from widebench.tasks.concordance import concordance, has_comparable_pair
from widebench.tasks.hazards import as_outcomes
from widebench.tasks.predictions import Predictions, as_finite

_UNPENALISED = 1e3
_ROWS_FOR_A_GLANCE = 16


def informative_columns(X: NDArray) -> NDArray[np.intp]:
    """Return the columns that have enough values, and are neither constant nor a copy. Missing counts as a value."""
    factors = np.random.default_rng(0).integers(2**64, size=len(X), dtype=np.uint64)

    def summary(values: NDArray) -> NDArray:
        bits = _bits(values)
        gaps = np.count_nonzero(np.isnan(values), axis=0)
        return np.array([(bits != bits[0]).any(0), gaps, np.einsum("i,ij->j", factors[: len(bits)], bits)], np.uint64)

    varies, gaps, hashes = by_columns(summary, X[:_ROWS_FOR_A_GLANCE])
    # Measurements show in their first rows that they vary and differ. Gaps would show in their least value.
    if len(X) > _ROWS_FOR_A_GLANCE:
        if varies.all() and len(np.unique(hashes)) == len(hashes) and not np.isnan(X.min(initial=0)):
            return np.arange(X.shape[1])
        varies, gaps, hashes = by_columns(summary, X)
    left, kept = np.flatnonzero((varies > 0) & have_enough_values(gaps, len(X))), []
    while len(left):  # again only for columns that have an earlier one's hash and not its values
        _, first, position = np.unique(hashes[left], return_index=True, return_inverse=True)
        kept.append(left[first])
        later = left != left[first][position]
        left = left[later][(_bits(X[:, left[later]]) != _bits(X[:, left[first][position][later]])).any(0)]
    return np.sort(np.concatenate([left, *kept]))


def _bits(values: NDArray) -> NDArray:
    return (values + 0).view(f"u{values.itemsize}")  # the sum turns -0 into 0


def _take(X: NDArray, columns: NDArray) -> NDArray:
    return X.take(columns, axis=1)


def fit_with_groups(estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> Any:
    """Fit and return the estimator, which gets the groups if it takes them.

    For one that `is_shared`, an equal estimator that was fitted to the same rows may be returned in its place.
    """
    if getattr(estimator, "is_shared", False):
        return SHARED.once(_fitted, X, y=y, groups=groups, kind=type(estimator), **estimator.get_params())
    return _fit(estimator, X, y, groups)


def _fitted(X: NDArray, y: NDArray, groups: NDArray | None, kind: type, **parameters: Any) -> Any:
    return _fit(kind(**parameters), X, y, groups)


def _fit(estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> Any:
    arguments = {"groups": groups} if takes_groups(estimator) else {}
    estimator.fit(X, y, **arguments)
    return estimator


def training_risks(estimator: Any, X: NDArray) -> NDArray:
    """Return the risks of the training rows: from fits that left them out, if it has those. Some may be NaN."""
    return estimator.training_risks_ if hasattr(estimator, "training_risks_") else estimator.predict(X)


def _emphasis(estimator: Any, covariates: int) -> float | None:
    """Return the scale for covariates in one of scikit-learn's estimators, which treat all columns alike.

    A column that is 5 times as large as all the features together has next to no penalty. Among neighbours, the
    covariates together count as much as the features.
    """
    from sklearn.linear_model import LogisticRegression, Ridge

    if isinstance(estimator, LogisticRegression):
        return GUARD
    if isinstance(estimator, Ridge):
        return _UNPENALISED
    return max(1, covariates) ** -0.5 if hasattr(estimator, "n_neighbors") else None


class Wrapper(Estimator):
    """Gives the estimator inside it tables in single precision. Those of users go through `checked` first.

    If it `fills_limits`, it fills values beyond an assay's limits from the training rows. A run does that beforehand.
    """

    fills_limits: bool

    def _training(self, X: NDArray) -> NDArray:
        X = np.asarray(X, np.float32)
        self.limits_ = LimitFill.learn(X) if self.fills_limits else None
        return self._within_limits(X)

    def _new(self, X: NDArray) -> NDArray:
        return self._within_limits(np.asarray(X, np.float32))

    def _within_limits(self, X: NDArray) -> NDArray:
        return X if self.limits_ is None else self.limits_.apply(X)


class _Prepared(Wrapper):
    def __init__(
        self,
        estimator: Any,
        copy: bool = True,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
        fills_limits: bool = False,
    ) -> None:
        self.estimator = estimator
        self.copy = copy
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks
        self.fills_limits = fills_limits

    def _fit(self, X: NDArray, target: NDArray, groups: Any, task: TaskName) -> Self:
        self.columns_ = SHARED.once(informative_columns, X)
        nothing_to_learn = not len(self.columns_) or not self._varies(target)
        estimator = Featureless(task) if nothing_to_learn else self._told(unfitted(self.estimator))
        codes = None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        self.estimator_ = fit_with_groups(estimator, self._kept(X), target, codes)
        return self

    def _varies(self, target: NDArray) -> bool:
        return np.ptp(target) > 0

    def _told(self, estimator: Any) -> Any:
        """Return the estimator, set up for the covariates and the blocks among the informative columns."""
        features = self.columns_[self.columns_ >= self.n_covariates] - self.n_covariates
        covariates = len(self.columns_) - len(features)
        blocks = None if self.feature_blocks is None else self.feature_blocks[features]
        if not covariates and blocks is None:
            return estimator
        if hasattr(estimator, "steps") and (emphasis := _emphasis(estimator[-1], covariates)):
            estimator.steps.insert(-1, ("balance", BalancedScaler(standardises=False, emphasis=emphasis)))
        return tell_layout(estimator, covariates, blocks)

    def _kept(self, X: NDArray) -> NDArray:
        if len(self.columns_) == X.shape[1] and X.flags.c_contiguous and not self.copy:
            return X
        kept = SHARED.once(_take, X, columns=self.columns_)
        return kept.copy() if self.copy and not kept.flags.writeable else kept

    def _form(self, *after: forms.Form) -> forms.Form:
        return forms.Chain((forms.Take(self.columns_), form_of(self.estimator_), *after))

    def _queries(self, X: Any) -> NDArray:
        return self._kept(self._new(X))


class PreparedClassifier(_Prepared):
    """Gives its estimator the informative columns, and classes coded from 0."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit, keeping the rows of each of the `groups` together wherever the model holds rows out for itself."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(self._training(X), codes, groups, "classification")

    def frozen(self) -> forms.Predictor:
        """Return the fitted model as plain arrays, or raise `NoForm`."""
        return forms.Predictor(self._form(), "probabilities", thresholds=self._thresholds())

    def predict_proba(self, X: Any) -> NDArray:
        queries = self._queries(X)
        return self.estimator_.predict_proba(queries)

    def predict(self, X: Any) -> NDArray:
        return self.called_from(self.predict_proba(X))

    def called_from(self, probabilities: NDArray) -> NDArray:
        """Return the labels that go with these probabilities."""
        return self.classes_[called(probabilities, self._thresholds())]

    def _thresholds(self) -> NDArray | None:
        return getattr(self.estimator_, "thresholds_", None)


class PreparedRegressor(_Prepared):
    """Gives its estimator the informative columns, and a standardised target."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit, keeping the rows of each of the `groups` together wherever the model holds rows out for itself."""
        self.mean_, self.scale_ = y.mean(), y.std() or 1.0
        return self._fit(self._training(X), (y - self.mean_) / self.scale_, groups, "regression")

    def frozen(self) -> forms.Predictor:
        """Return the fitted model as plain arrays, or raise `NoForm`."""
        return forms.Predictor(self._form(forms.Affine(np.full((1, 1), self.scale_), np.full(1, self.mean_))), "values")

    def predict(self, X: Any) -> NDArray:
        queries = self._queries(X)
        return self.estimator_.predict(queries).astype(float) * self.scale_ + self.mean_


class PreparedSurvival(_Prepared):
    """Gives its estimator the informative columns, and makes survival curves of its log hazard ratios."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a structured array of events and times, keeping the rows of each of the `groups` together."""
        X, y = self._training(X), as_outcomes(y)
        self._fit(X, y, groups, "survival")
        risks = training_risks(self.estimator_, self._kept(X))
        self.curves_ = forms.Curves.of(y[~np.isnan(risks)], risks[~np.isnan(risks)])
        return self

    def _varies(self, target: NDArray) -> bool:
        return has_comparable_pair(target)

    def predict(self, X: Any) -> NDArray:
        """Return the risks: the higher, the sooner the event."""
        queries = self._queries(X)
        return self.estimator_.predict(queries)

    def frozen(self) -> forms.Predictor:
        """Return the fitted model as plain arrays, or raise `NoForm`."""
        return forms.Predictor(self._form(), "risks", self.curves_)

    def predict_survival(self, X: Any) -> Predictions:
        """Return the risks, with their survival curves."""
        risks = as_finite(self.predict(X), "predict")
        return self.curves_.predictions(risks)

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's concordance."""
        return float(concordance(as_outcomes(y), self.predict(X)[None])[0])


PREPARED = {"classification": PreparedClassifier, "regression": PreparedRegressor, "survival": PreparedSurvival}
