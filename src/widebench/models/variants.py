"""Variants: a model with steps in front, named as in svm@mrna@prev10@top20@log."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from widebench.errors import UserError
from widebench.models.layout import PLAIN, Layout
from widebench.models.spec import Device, ModelSpec, Workload
from widebench.models.steps import parse_step, steps_in
from widebench.models.steps.step import FittedStep, Step
from widebench.protocol.grid import Cell
from widebench.tasks import TaskName

_FACTS = ("family", "role", "released", "tasks", "gpu", "feature_limit", "uses_features", "holds_rows")
_CONVENTIONS = ("predicts_likeliest_class", "needs_coded_labels", "runs_by_fold")


@dataclass(frozen=True)
class Variant(ModelSpec):
    """A model with steps in front, or one whose columns hold covariates or several blocks."""

    of: ModelSpec
    steps: tuple[Step, ...] = ()
    layout: Layout = PLAIN  # of one fit's columns, as `with_layout` sets it
    shares_work = True  # the steps do, and a model that may write to its input gets a copy

    def __post_init__(self) -> None:
        suffix = "".join(f"@{step.word}" for step in self.steps)
        facts = {name: getattr(self.of, name) for name in (*_FACTS, *_CONVENTIONS)}
        vars(self).update(facts, name=self.of.name + suffix, reference=self.of.reference and self.of.reference + suffix)

    @property
    def base(self) -> ModelSpec:
        return self.of

    def identity(self) -> dict[str, Any]:
        return self.of.identity() | ({"variant of": self.of.name, **self.step_values} if self.steps else {})

    def group_warning(self) -> str | None:
        return self.of.group_warning()

    def versions(self) -> dict[str, str]:
        return self.of.versions()

    def build(self, task: TaskName, seed: int, device: Device = "cpu") -> Any:
        from widebench.models.steps.stepped import Stepped

        fitted = tuple(step for step in self.steps if isinstance(step, FittedStep))
        return Stepped(self.of.build(task, seed, device), task, fitted, *self.layout, copy=not self.of.shares_work)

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


def with_steps(model: ModelSpec, **values: Any) -> ModelSpec:
    """Return the model with more steps in front, given by their keys. Those that are None are not added."""
    values = model.step_values | {key: value for key, value in values.items() if value is not None}
    steps = steps_in({step.key: step.beside(values) for step in steps_in(values)})
    return model if steps == model.steps else Variant(model.base, steps)


def with_layout(model: ModelSpec, layout: Layout) -> ModelSpec:
    """Return the model as it is fitted on columns of this layout."""
    return model if layout.is_plain or model.is_constant else Variant(model.base, model.steps, layout)


def stored_variant(identity: Mapping[str, Any], base: ModelSpec) -> ModelSpec:
    """Return the base with the steps that a stored identity names, if it is a variant's."""
    return Variant(base, steps_in(identity)) if "variant of" in identity else base


def split_steps(request: str) -> tuple[str, dict[str, Any]]:
    """Return the model that a request names, and the values of the steps that follow it, by their keys."""
    if request.endswith(".py"):
        return request, {}
    file, colon, rest = request.rpartition(".py:")  # a file's path may hold an @ too
    name, *words = rest.split("@")
    steps = [_step(word, request) for word in words]
    values = {step.key: step.value for step in steps}
    if len(values) < len(steps):
        raise UserError(
            f"Model {request!r} has two steps of one kind. Give it one of each at most, as in "
            f"{name}@mrna@prev10@top20@log."
        )
    if "top" in values and values.get("scale") == "log-cpm":
        raise UserError(
            f"Model {request!r} would need every feature for a sample's total, and so is no panel. Write @log in "
            "place of @log-cpm, or read the table with --transform cpm."
        )
    return file + colon + name, values


def _step(word: str, request: str) -> Step:
    if not word:
        raise UserError(f"Model {request!r} has nothing after an @. Write a block's name, top20 or prev10 there.")
    try:
        return parse_step(word)
    except ValueError as advice:
        raise UserError(f"Model {request!r} cannot have the step {word}. {advice}") from None


def _reads_as_a_block(name: str) -> bool:
    try:
        return "@" not in name and parse_step(name).key == "block"
    except ValueError:
        return False


def derived_variants(
    models: Sequence[ModelSpec], widths: Mapping[str | None, int], sizes: Sequence[int]
) -> Iterator[ModelSpec]:
    """Yield the variants of the ranked models for each block and each panel size, but for steps that they have.

    `widths` has the number of features of each block, and under None that of all together.
    """
    for block in widths:
        if block is not None and not _reads_as_a_block(block):
            raise UserError(f"A block cannot be named {block!r}, which would read as another step. Rename it.")
    for model in models:
        if model.role != "ranked":
            continue
        blocks = list(widths) if len(widths) > 2 else [None]  # a lone block is all the features
        for block in [model.block] if model.block else blocks:
            yield (whole := with_steps(model, block=block))
            if not model.top:
                yield from (with_steps(whole, top=size) for size in sizes if size < widths[block])
