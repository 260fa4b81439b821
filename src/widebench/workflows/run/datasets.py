"""The datasets that a study names: read, put right and checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from widebench.data.checks.actions import put_right, require_answers
from widebench.data.dataset import Dataset
from widebench.datasets.access import Access, Unavailable, using
from widebench.datasets.addresses import public_address
from widebench.datasets.load import is_entry, refuse_options
from widebench.datasets.registry.entries import matching, registry, require_suite
from widebench.errors import UserError, counted, listed
from widebench.protocol.eligibility import PAPERS_SMALLEST_CLASS, eligible
from widebench.report.terminal.printing import Terminal
from widebench.store.merging import digests_in, refuse_copies
from widebench.store.run import Run
from widebench.workflows.load import load
from widebench.workflows.run.baseline import Baseline, as_in_baseline
from widebench.workflows.run.defaults import as_begun
from widebench.workflows.run.study import DatasetSpec, Study


class _Request(NamedTuple):
    data: str
    options: dict[str, Any]
    is_entry: bool


@dataclass
class DatasetLoader:
    """Yields a study's datasets. One that cannot be had is left out and named, so long as another can be."""

    study: Study
    terminal: Terminal
    others: int = 0  # datasets that were given already loaded
    names: list[str] = field(default_factory=list)  # for the run's own, which must not depend on which hosts are up
    left_out: dict[str, str] = field(default_factory=dict)  # why, by name
    is_benchmark: bool = False  # known once it has been read

    def __iter__(self) -> Iterator[Dataset]:
        study, terminal = self.study, self.terminal
        access = Access(tuple(study.registry), study.offline, output=terminal.output)
        with using(access):
            suites = [spec.data for spec in study.datasets if is_entry(spec.data) and spec.data in registry().suites]
            require_suite(study.only, suites)
            wanted = _told_apart([*_expand(study)])
        self.is_benchmark = bool(suites or study.grid or study.baseline) or len(wanted) + self.others > 1
        smallest_class = study.smallest_class or (PAPERS_SMALLEST_CLASS if self.is_benchmark else None)
        intended, missed = [], []
        for item in wanted:
            try:
                with using(access):
                    dataset = load(item.data, **item.options)
                if item.is_entry:  # a table that has drifted may have lost its classes
                    eligible(dataset, smallest_class)
            except UserError as error:
                if len(wanted) + self.others == 1 or not (item.is_entry or isinstance(error, Unavailable)):
                    raise
                missed.append(public_address(item.data))
                intended.append(DatasetSpec(data=item.data, name=item.options.get("name")).dataset_name)
                self.left_out[intended[-1]] = str(error)
                terminal.say(f"{missed[-1]} is left out: {error}", "yellow")
                continue
            intended.append(dataset.name)
            yield dataset
        self.names = suites or intended
        if missed and len(missed) == len(wanted) and not self.others:
            why = next(iter(self.left_out.values()))
            raise Unavailable(f"None of the {len(wanted):,} datasets could be had. Of the first, {missed[0]}: {why}")
        if missed:
            terminal.warn_at_the_end(
                f"{len(missed):,} of {counted(len(wanted), 'dataset')} could not be had and took no part: "
                f"{listed(missed, most=len(missed))}. The same command adds whichever can be had later."
            )


def settled(
    given: list[Dataset],
    study: Study,
    begun: Run | None,
    baseline: Baseline | None,
    is_benchmark: bool,
    terminal: Terminal,
) -> list[Dataset]:
    """Return the datasets as they take part, describing each, or raise `UserError` if one has an open question.

    `given` is emptied on the way, so that no table is in memory twice for long.
    """
    if not given:
        raise UserError("No dataset was given. Name a file or a registry id.")
    datasets: dict[str, Dataset] = {}
    while given:
        dataset = put_right(given.pop(0))
        if earlier := baseline or begun:
            smallest_class: int | None = earlier.smallest_class(dataset.name)
        else:
            smallest_class = PAPERS_SMALLEST_CLASS if is_benchmark else None
        dataset = eligible(dataset, study.smallest_class or smallest_class)
        if baseline:
            try:
                dataset = as_in_baseline(dataset, baseline)
            except UserError:  # as when another version of a library reads an entry otherwise
                if not (dataset.facts.provenance.id and dataset.name in baseline.datasets and (given or datasets)):
                    raise
                why = baseline.disagreement(dataset, dataset.name)
                terminal.warn_at_the_end(f"{dataset.name} took no part, as it is not the baseline's table: {why}.")
                continue
        if dataset.name in datasets:
            raise UserError(f"Two datasets are named {dataset.name!r}. Rename a file, or give one another name.")
        is_settled = baseline is not None and dataset.name in baseline.datasets  # by its keeper, and found the same
        terminal.describe(dataset, with_notes=not is_settled)
        for finding in dataset.findings:
            if finding.action == "fix" and not is_settled:
                terminal.say(finding.message)
        dataset = require_answers(dataset)
        if begun and dataset.name in begun.datasets:
            dataset = as_begun(dataset, begun.datasets[dataset.name])
        datasets[dataset.name] = dataset
    if not baseline:  # whose datasets are settled
        stored = digests_in(begun) if begun else {}
        new = [{name: dataset.digest} for name, dataset in datasets.items() if name not in stored]
        refuse_copies(*new, advice="Leave one of them out.")
        refuse_copies(stored, *new, advice="The folder has the first: leave out the second, or pass another --out.")
    pa.default_memory_pool().release_unused()  # what the checks of a wide table's names took
    return list(datasets.values())


def _expand(study: Study) -> Iterator[_Request]:
    """Yield a request for each file, source and entry, with suites replaced by their entries."""
    names = [spec.data for spec in study.datasets]
    is_registered = [*map(is_entry, names)]
    for spec, name, registered in zip(study.datasets, names, is_registered, strict=True):
        if not registered:
            yield _Request(name, study.options_for(spec), is_entry=False)
            continue
        # The study's own options are for its files. If it has none, they must not pass unheeded.
        given = study.options_for(spec) if all(is_registered) else spec.given_options()
        options = {key: value for key, value in given.items() if value not in (None, [])}
        refuse_options(name, options)
        known = registry()
        for entry in matching(known.members(name), study.only if name in known.suites else (), name):
            yield _Request(entry.pinned_id, options, is_entry=True)


def _told_apart(wanted: list[_Request]) -> list[_Request]:
    """Return the requests with an entry that two suites share once, and two versions of one under their pinned ids."""
    unique: dict[str | int, _Request] = {}
    for position, item in enumerate(wanted):
        unique.setdefault(item.data if item.is_entry and "name" not in item.options else position, item)
    ids = {key: key.partition("@")[0] for key in unique if isinstance(key, str)}
    versions = Counter(ids.values())
    for key, id in ids.items():
        if versions[id] > 1:
            unique[key] = unique[key]._replace(options=unique[key].options | {"name": key})
    return [*unique.values()]
