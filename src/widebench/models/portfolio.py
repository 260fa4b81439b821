"""The models that `auto` stands for on one dataset. Its shape and its kind of values decide, and never its outcome."""

from widebench.data.dataset import Dataset
from widebench.data.kinds import Kind, kind_of
from widebench.models.blend import BLEND, BLEND_NO_ROWS
from widebench.models.kernel import WIDE_SVM
from widebench.models.linear import LASSO, RIDGE
from widebench.models.spec import ModelSpec
from widebench.models.trees import WIDE_BOOSTING, WIDE_FOREST
from widebench.models.variants import Variant, with_steps

AUTO = "auto"

_SCALES: dict[Kind, str] = {"counts": "log-cpm", "abundances": "log"}
_ROWS_FOR_BOOSTING = 400  # with fewer it seldom leads
_VALUES_OF_A_LARGE_TABLE = 10_000_000  # on which the blend's own kernel and forest must do
_ROWS_FOR_A_SLOW_RIDGE = 1_000  # from which, on a large table, it costs as much as the blend, which has ridges too


def kinds_in(dataset: Dataset) -> dict[str | None, Kind]:
    """Return the kind of each block, or under None that of a table without several."""
    if len(dataset.blocks) < 2:
        return {None: kind_of(dataset.X)}
    return {block: kind_of(dataset.X[:, members]) for block, members in dataset.blocks.items()}


def portfolio(rows: int, columns: int, kinds: dict[str | None, Kind]) -> list[ModelSpec]:
    """Return the models for a dataset of this shape. The blends find their own scale; the rest may need a log."""
    is_large = rows * columns >= _VALUES_OF_A_LARGE_TABLE and "fingerprints" not in kinds.values()
    has_ridge = not is_large or rows < _ROWS_FOR_A_SLOW_RIDGE or "genotypes" in kinds.values()  # there it is GBLUP
    rivals: list[ModelSpec] = [RIDGE, LASSO] if has_ridge else [LASSO]
    if not is_large:
        rivals += [WIDE_SVM, WIDE_FOREST]
    if rows >= _ROWS_FOR_BOOSTING:
        rivals.append(WIDE_BOOSTING)
    if scales := {_SCALES[kind] for kind in kinds.values() if kind in _SCALES}:
        only_counts = scales == {"log-cpm"} and "intensities" not in kinds.values()
        rivals = [with_steps(model, scale="log-cpm" if only_counts else "log") for model in rivals]
    elif has_ridge and "intensities" in kinds.values():  # which a log helps on some instruments, and harms on others
        rivals.append(with_steps(RIDGE, scale="log"))
    return [BLEND, BLEND_NO_ROWS, *rivals]


def suited_to_its_block(model: ModelSpec, kinds: dict[str | None, Kind]) -> ModelSpec:
    """Return a model of the portfolio without its log, if it gets one block that needs none."""
    kind = kinds.get(model.block)
    if isinstance(model, Variant) and model.block and kind in ("fingerprints", "genotypes", "measurements"):
        return with_steps(model.base, **model.step_values | {"scale": None})
    return model
