"""Where each model's results were made, by a run's description."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from widebench.errors import listed


def environments_of(description: Mapping[str, Any], model: str) -> list[dict[str, str]]:
    """Return the environments that a model's results were made in."""
    return description["models"][model].get("environments", [])


def taken_from_baselines(description: Mapping[str, Any], models: Collection[str]) -> dict[str, list[str]]:
    """Return, for each baseline, those of the models that have results from it."""
    taken: dict[str, list[str]] = {}
    for model in sorted(models):
        for baseline in sorted({env["baseline"] for env in environments_of(description, model) if "baseline" in env}):
            taken.setdefault(baseline, []).append(model)
    return taken


def timed_apart(description: Mapping[str, Any] | None, models: Collection[str]) -> bool:
    """Return whether their fits were timed in different releases, or on different kinds of machine."""
    environments = [env for model in models for env in environments_of(description, model)] if description else []
    return len({tuple(map(env.get, ("baseline", "joined by", "platform"))) for env in environments}) > 1


def baselines(description: Mapping[str, Any]) -> list[dict[str, str]]:
    """Return the environments of the results that were taken from a release."""
    return [env for env in description["environments"] if "baseline" in env]


def origin_warnings(description: Mapping[str, Any]) -> Iterator[str]:
    """Yield the warnings about results that were made elsewhere."""
    models = description["models"]
    if foreign := [name for name, about in models.items() if about["identity"].get("run by") == "tabbench-bio"]:
        yield (
            f"The results of {listed(foreign)} are tabbench-bio's, which stores no features. The targets agree with "
            "these data, but the feature values could not be checked."
        )
    here = len(description["datasets"])
    for name, count in sorted({(env["baseline"], int(env["baseline datasets"])) for env in baselines(description)}):
        if here < count:
            yield f"The release {name} has {count} datasets. These results are on only {here} of them."
    if timed_apart(description, models):
        yield "The fits were timed in different runs, perhaps on different machines. Do not compare their times."
