"""The installed version of a library, found without importing it, which can take seconds."""

from functools import cache
from importlib import metadata

_DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "xgboost": ("xgboost-cpu", "xgboost")}


def library_version(package: str) -> dict[str, str]:
    """{name: version} for an import name, or nothing if no distribution provides it."""
    names = _DISTRIBUTIONS.get(package, (package,))
    found = _first_version(names) or _first_version(tuple(_providers().get(package, ())))
    return {names[-1]: found} if found else {}


@cache
def _first_version(names: tuple[str, ...]) -> str | None:
    return next((found.version for name in names for found in metadata.distributions(name=name)), None)


_providers = cache(metadata.packages_distributions)  # slow, so only for names that differ from the import's
