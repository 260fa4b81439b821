"""The models that `--models auto` adds to each dataset of a study."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from widebench.data.dataset import Dataset
from widebench.data.kinds import Kind
from widebench.errors import listed
from widebench.models.builtin import ModelSetup
from widebench.models.portfolio import AUTO, kinds_in, portfolio
from widebench.models.spec import ModelSpec
from widebench.models.variants import split_steps, with_steps
from widebench.report.terminal.printing import Terminal


class Portfolio(NamedTuple):
    """What `auto` stands for on one dataset, and the kinds of values that decided it."""

    models: list[ModelSpec]
    kinds: dict[str | None, Kind]


def is_auto(request: Any) -> bool:
    """Return whether one of a study's models is `auto`, with or without steps."""
    return isinstance(request, str) and split_steps(request)[0] == AUTO


def chosen_for(dataset: Dataset, requests: Sequence[str], terminal: Terminal) -> Portfolio:
    """Return the models that some requests for `auto` stand for on a dataset, and say which they are."""
    if not requests:
        return Portfolio([], {})
    kinds, models = kinds_in(dataset), {}
    for request in requests:
        for model in portfolio(len(dataset.X), dataset.X.shape[1], kinds):
            member = ModelSetup().ready(with_steps(model, **split_steps(request)[1]))
            models[member.name] = member
    looks = listed(f"{kind} in {block}" if block else kind for block, kind in kinds.items())
    terminal.say(f"The values of {dataset.name} look like {looks}, so auto tries {listed(models, most=30)}.")
    return Portfolio(list(models.values()), kinds)
