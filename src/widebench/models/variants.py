"""Variants: a model with steps in front, named as in svm@mrna@prev10@top20@log."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from widebench.errors import UserError
from widebench.models.layout import PLAIN, Layout
from widebench.models.spec import Device, ModelSpec, Workload
from widebench.protocol.grid import Cell
from widebench.tasks import TaskName

_NUMBERED = re.compile(r"(top|prev)(\d{1,9})")
_IDENTITY_KEYS = {"block": "block", "least_prevalence": "least prevalence", "top": "top", "scale": "scale"}
SCALES = ("log", "log-cpm")
_FACTS = ("family", "role", "released", "tasks", "gpu", "feature_limit", "uses_features", "holds_rows")
_CONVENTIONS = ("predicts_likeliest_class", "needs_coded_labels", "shares_work", "runs_by_fold")


@dataclass(frozen=True)
class Variant(ModelSpec):
    """A model that gets one block, the prevalent features, the strongest ones, their logs, or several of these."""

    of: ModelSpec
    block: str | None = None
    least_prevalence: int | None = None
    top: int | None = None
    scale: str | None = None
    layout: Layout = PLAIN  # of one fit's columns, as `with_layout` sets it

    def __post_init__(self) -> None:
        facts = {name: getattr(self.of, name) for name in (*_FACTS, *_CONVENTIONS)}
        facts["name"] = self.of.name + self._suffix
        facts["reference"] = self.of.reference and self.of.reference + self._suffix
        if self.top:  # the ranking is shared, and the model gets a copy of the features chosen
            facts["shares_work"] = True
        vars(self).update(facts)

    @property
    def _suffix(self) -> str:
        prevalent = self.least_prevalence and f"prev{self.least_prevalence}"
        steps = self.block, prevalent, self.top and f"top{self.top}", self.scale
        return "".join(f"@{step}" for step in steps if step)

    @property
    def base(self) -> ModelSpec:
        return self.of

    def identity(self) -> dict[str, Any]:
        return self.of.identity() | self._steps()

    def fit_identity(self, grouped: bool) -> dict[str, Any]:
        return self.of.fit_identity(grouped) | self._steps()

    def _steps(self) -> dict[str, Any]:
        steps = {key: getattr(self, name) for name, key in _IDENTITY_KEYS.items() if getattr(self, name)}
        return {"variant of": self.of.name, **steps} if steps else {}

    def group_warning(self) -> str | None:
        return self.of.group_warning()

    def versions(self) -> dict[str, str]:
        return self.of.versions()

    def build(self, task: TaskName, seed: int, device: Device = "cpu") -> Any:
        from widebench.models.estimators.selecting import Selecting

        return Selecting(self.of.build(task, seed, device), task, self.top, *self.layout, self.scale)

    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None:
        estimator.fit(X, y, groups=groups)

    def artifacts(self, estimator: Any) -> dict[str, Any]:
        return self.of.artifacts(estimator.estimator_)

    def expected_seconds(self, work: Workload) -> float:
        return 2e-8 * work.values + self.of.expected_seconds(self._narrowed(work))

    def expected_bytes(self, work: Workload) -> float:
        return 8 * work.values + self.of.expected_bytes(self._narrowed(work))

    def _narrowed(self, work: Workload) -> Workload:
        return replace(work, columns=min(work.columns, self.top or work.columns))

    def cells(self, asked: Collection[Cell]) -> Collection[Cell]:
        return self.of.cells(asked)

    def seconds_allowed(self, timeout: float) -> float:
        return self.of.seconds_allowed(timeout)


def with_steps(model: ModelSpec, **steps: Any) -> ModelSpec:
    """Return the model with more steps in front. Those that are None are not added."""
    if not (steps := {name: value for name, value in steps.items() if value is not None}):
        return model
    if steps.get("top", model.top) and steps.get("scale", model.scale) == "log-cpm":
        steps["scale"] = "log"  # a panel is measured without the features that would give a sample's total
    return replace(model, **steps) if isinstance(model, Variant) else Variant(model, **steps)


def with_layout(model: ModelSpec, layout: Layout) -> ModelSpec:
    """Return the model as it is fitted on columns of this layout."""
    return model if layout.is_plain or model.is_constant else with_steps(model, layout=layout)


def stored_variant(identity: Mapping[str, Any], base: ModelSpec) -> ModelSpec:
    """Return the base with the steps that a stored identity names, if it is a variant's."""
    if "variant of" not in identity:
        return base
    return with_steps(base, **{name: identity.get(key) for name, key in _IDENTITY_KEYS.items()})


def split_steps(request: str) -> tuple[str, dict[str, Any]]:
    """Return the model that a request names, and the steps that follow it. A file's path may hold an @ too."""
    if request.endswith(".py"):
        return request, {}
    file, colon, rest = request.rpartition(".py:")
    name, *words = rest.split("@")
    steps: dict[str, Any] = {}
    for word in words:
        key, value = _step(word, request)
        if key in steps:
            raise UserError(
                f"Model {request!r} has two steps of one kind. Give it at most a block, a least prevalence, a "
                f"number of features and a log, as in {name}@mrna@prev10@top20@log."
            )
        steps[key] = value
    if "top" in steps and steps.get("scale") == "log-cpm":
        raise UserError(
            f"Model {request!r} would need every feature for a sample's total, and so is no panel. Write @log in "
            "place of @log-cpm, or read the table with --transform cpm."
        )
    return file + colon + name, steps


def _step(word: str, request: str) -> tuple[str, Any]:
    if not word:
        raise UserError(f"Model {request!r} has nothing after an @. Write a block's name, top20 or prev10 there.")
    if word in SCALES:
        return "scale", word
    if not (numbered := _NUMBERED.fullmatch(word)):
        return "block", word
    number = int(numbered[2])
    if number < 1 or (numbered[1] == "prev" and number > 100):
        raise UserError(
            f"Model {request!r} cannot have the step {word}. Write a number of features after top, as in top20, or a "
            "percentage from 1 to 100 after prev, as in prev10."
        )
    return ("top" if numbered[1] == "top" else "least_prevalence"), number


def derived_variants(
    models: Sequence[ModelSpec], widths: Mapping[str | None, int], sizes: Sequence[int]
) -> Iterator[ModelSpec]:
    """Yield the variants of the ranked models for each block and each panel size, but for steps that they have.

    `widths` has the number of features of each block, and under None that of all together.
    """
    for block in widths:
        if block is not None and (_NUMBERED.fullmatch(block) or block in SCALES or "@" in block):
            raise UserError(f"A block cannot be named {block!r}, which would read as another step. Rename it.")
    for model in models:
        if model.role != "ranked":
            continue
        blocks = list(widths) if len(widths) > 2 else [None]  # a lone block is all the features
        for block in [model.block] if model.block else blocks:
            yield (whole := with_steps(model, block=block))
            if not model.top:
                yield from (with_steps(whole, top=size) for size in sizes if size < widths[block])
