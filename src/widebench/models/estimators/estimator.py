"""What our estimators have of scikit-learn's interface without importing it, which takes longer than a small run."""

from copy import deepcopy
from inspect import signature
from typing import Any, Self

from numpy.typing import NDArray


class Estimator:
    """Keeps the arguments of its constructor as its parameters, so that scikit-learn can clone it and set them."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return its parameters, and if `deep` those of its parts too, named as in `part__parameter`."""
        own = {name: getattr(self, name) for name in sorted(signature(type(self)).parameters)}
        parts = {name: part for name, part in own.items() if deep and _has_parameters(part)}
        return own | {f"{name}__{key}": value for name in parts for key, value in parts[name].get_params().items()}

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters by the names that `get_params` gives them."""
        known = self.get_params(deep=False)
        for path in sorted(parameters):  # so a part is replaced before its own are set
            name, _, inner = path.partition("__")
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}. It has {', '.join(known)}.")
            if inner:
                getattr(self, name).set_params(**{inner: parameters[path]})
            else:
                setattr(self, name, parameters[path])
        return self

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self.get_params(deep=False).items())
        return f"{type(self).__name__}({parameters})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))


class Transformer(Estimator):
    """A step in front of an estimator, which may stand in one of scikit-learn's pipelines."""

    def fit(self, X: NDArray, y: None = None) -> Self:
        raise NotImplementedError

    def transform(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def fit_transform(self, X: NDArray, y: None = None) -> NDArray:
        return self.fit(X).transform(X)


def unfitted(estimator: Any) -> Any:
    """Return a copy of any estimator, or of a parameter, without what it has learned."""
    if isinstance(estimator, Estimator):
        return type(estimator)(**{name: unfitted(value) for name, value in estimator.get_params(deep=False).items()})
    if not _has_parameters(estimator):
        return deepcopy(estimator)
    from sklearn.base import clone

    return clone(estimator)


def takes_groups(estimator: Any) -> bool:
    """Return whether its `fit` has a parameter for the groups."""
    try:
        return hasattr(estimator, "fit") and "groups" in signature(estimator.fit).parameters
    except ValueError:  # compiled code may have no signature
        return False


def _has_parameters(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)
