"""The models that join a study by themselves: variants for --select and for blocks, and the covariates' own."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from widebench.data.dataset import Dataset
from widebench.errors import UserError, counted, listed, require_known
from widebench.models.catalogue import COVARIATES_ONLY
from widebench.models.portfolio import suited_to_its_block
from widebench.models.spec import ModelSpec
from widebench.models.variants import derived_variants
from widebench.report.terminal.printing import Terminal
from widebench.workflows.run.auto import Portfolio


class Cast(NamedTuple):
    """All the models of a study, and how `auto` sets them apart on each dataset."""

    models: list[ModelSpec]
    absent: dict[str, set[str]]  # by dataset: those that `auto` chose only for other datasets
    raced: dict[str, tuple[str, ...]]  # by dataset: those that it chose, and that nobody named


def with_variants(
    asked: Sequence[ModelSpec],
    chosen: Mapping[str, Portfolio],
    datasets: Sequence[Dataset],
    sizes: Sequence[int],
    terminal: Terminal,
) -> Cast:
    """Return the models that were asked for, those `chosen` for each dataset, and the variants that follow."""
    widths = _widths(datasets)
    has_covariates = any(dataset.covariate_matrix is not None for dataset in datasets)
    for model in chain(asked, *(portfolio.models for portfolio in chosen.values())):
        _require_its_columns(model, [block for block in widths if block], has_covariates)
    if too_large := [size for size in sizes if size >= widths[None]]:
        terminal.say(f"--select {listed(too_large)} adds nothing, with only {counted(widths[None], 'feature')}.")

    everywhere = [*asked, *derived_variants(asked, widths, sizes), *([COVARIATES_ONLY] if has_covariates else [])]
    by_dataset = {}
    for dataset in datasets:
        members, kinds = chosen[dataset.name]
        variants = derived_variants(members, _widths([dataset]), sizes)
        by_dataset[dataset.name] = [suited_to_its_block(model, kinds) for model in variants]
    models: dict[str, ModelSpec] = {}
    for model in chain(everywhere, *by_dataset.values()):
        if models.setdefault(model.name, model).identity() != model.identity():
            raise UserError(f"{model.name!r} is the name of a model that joins this run by itself. Rename yours.")
    of_auto = models.keys() - {model.name for model in everywhere}
    absent = {name: of_auto - {model.name for model in members} for name, members in by_dataset.items()}
    raced = {name: tuple(one.name for one in chosen[name].models if one.name in of_auto) for name in chosen}
    return Cast(list(models.values()), absent, raced)


def _widths(datasets: Sequence[Dataset]) -> dict[str | None, int]:
    """Return the most features that each block has in a dataset, and under None the most that a dataset has."""
    widths: dict[str | None, int] = {None: max(dataset.X.shape[1] for dataset in datasets)}
    for dataset in datasets:
        for block, members in dataset.blocks.items():
            widths[block] = max(len(members), widths.get(block, 0))
    return widths


def _require_its_columns(model: ModelSpec, blocks: Sequence[str], has_covariates: bool) -> None:
    if model.block and not blocks:
        raise UserError(
            f"Model {model.name!r} asks for the block {model.block!r}, but the data has no blocks. Name them with "
            f"--blocks, or for the 20 strongest features write {model.base.name}@top20."
        )
    if model.block:
        require_known("block", model.block, blocks)
    if not (model.uses_features or has_covariates):
        raise UserError(f"Model {model.name!r} needs covariates. Name them with --covariates, or leave it out.")
