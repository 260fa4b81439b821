"""The controls of a page, and the analysis behind each of their settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.benchmark.standings import possible_tests
from widebench.analysis.result import Result
from widebench.report.page.sections.blocks import if_any
from widebench.report.wording import TEST_NAMES, metric_label
from widebench.tasks import BY_TASK, TASK_OF_METRIC, TASKS, TaskName, metric_for

ALL = ""  # of the modalities
_MOST_RESULTS_IN_FULL = 1_000  # cells x datasets x models, up to which every combination of the controls is held
_MOST_CELLS_IN_FULL = 4  # the same for one cohort, where every setting has its own verdict and figures
# Each metric on offer adds the same time to writing a page. These are seldom ranked by, and are among the measures.
_OFFERED_ONLY_IF_OPENING = {"average_precision", "brier", "pearson", "spearman", "mae"}


@dataclass(frozen=True)
class Control:
    """One choice that the reader can make."""

    label: str
    options: dict[str, str]  # each value, as the address has it, and its label
    opening: str


class PageSettings:
    """The settings that a page offers, and the analysis under each."""

    def __init__(self, opening: Result) -> None:
        self.opening = opening
        self.whole = opening.varied(modality=None)
        self._result_set = self.whole.stored
        self._cells: dict[str, Any] = {str(cell): cell for cell in self._result_set.cells} or {"": None}
        self._by_metric = {self._opening_metric: self.whole}
        self._known: dict[tuple[str, ...], Result | None] = {}

    @cached_property
    def controls(self) -> dict[str, Control]:
        """The controls that choose an analysis, by name."""
        options, result_set = self.opening.options, self._result_set
        cells = {name: cell.describe(briefly=True) if cell else "" for name, cell in self._cells.items()}
        metrics = self._metrics()
        if self.is_of_one_cohort:  # offer only what has a verdict
            cells = {name: cells[name] for name in cells if if_any(partial(self.whole.varied, cell=self._cells[name]))}
            metrics = {name: metrics[name] for name in metrics if if_any(self._under, name)}
        modalities = sorted(set(result_set.datasets["modality"].dropna()))
        several = len(set(result_set.datasets["modality"].fillna(ALL))) > 1 or options.modality
        test = str(options.test)
        tests = [test] if self.is_of_one_cohort else possible_tests(result_set)  # one cohort has no frontier
        policies = ["strict", "adaptive"] if self._starved else [options.failures]
        return {
            "cell": Control("Features x samples", cells, str(options.cell or "")),
            "metric": Control("Metric", metrics, self._opening_metric),
            "modality": Control(
                "Modality", {ALL: "all"} | {name: name for name in modalities if several}, options.modality or ALL
            ),
            "failures": Control("Failures", {name: name for name in policies}, options.failures),
            "test": Control("Frontier test", {name: TEST_NAMES[name].removesuffix(" test") for name in tests}, test),
        }

    @property
    def datasets(self) -> list[str]:
        """The names of the datasets, of every modality."""
        return self._result_set.datasets.index.tolist()

    @property
    def is_of_one_cohort(self) -> bool:
        """Whether there is one dataset, whose verdict goes by its scores over all samples or gives none."""
        return len(self.datasets) == 1 and (self.opening.is_spoilt or self.opening.only_choice is not None)

    @cached_property
    def is_whole(self) -> bool:
        """If not, a page holds one control's change at a time, and each large modality at each cell."""
        result_set = self._result_set
        if self.is_of_one_cohort:
            return len(self._cells) <= _MOST_CELLS_IN_FULL
        return len(self._cells) * len(result_set.datasets) * len(result_set.models) <= _MOST_RESULTS_IN_FULL

    def states(self, *names: str) -> Iterator[dict[str, str]]:
        """Yield each setting of these controls that the page holds, with the others as they open."""
        opening = {name: control.opening for name, control in self.controls.items()}
        for values in product(*(self.controls[name].options for name in names)):
            state = opening | dict(zip(names, values, strict=True))
            if self.holds(state):
                yield state

    def holds(self, state: dict[str, str]) -> bool:
        """Return whether the page has content for this setting."""
        changed = {name for name, control in self.controls.items() if state[name] != control.opening}
        changed.discard("failures")
        if self.is_whole or len(changed) < 2:
            return True
        datasets = (self._result_set.datasets["modality"] == state["modality"]).sum()
        return changed == {"cell", "modality"} and (
            state["modality"] == ALL or datasets >= FEWEST_DATASETS_FOR_INTERVALS
        )

    def at(self, state: dict[str, str]) -> Result | None:
        """Return a setting's analysis, or None if no model can be ranked. Equivalent settings give the same object."""
        key = self._key(state)
        if key not in self._known:
            cell, metric, modality, failures, test = key
            options = {"cell": self._cells[cell], "modality": modality or None, "failures": failures, "test": test}
            self._known[key] = if_any(lambda: self._under(metric).varied(**options))
        return self._known[key]

    def _key(self, state: dict[str, str]) -> tuple[str, ...]:
        """Return a setting's cell, metric, modality, failures and test, the same for all that are equivalent."""
        failures = state["failures"] if self._cells[state["cell"]] in self._starved else self.opening.options.failures
        metric, modality = state["metric"], state["modality"]
        is_of_one_task = self._result_set.metrics and metric != BY_TASK
        if modality and is_of_one_task and TASK_OF_METRIC[metric] not in self._tasks[modality]:
            metric = metric_for(self._tasks[modality][0], None).name  # which scores those datasets the same way
        return state["cell"], metric, modality, failures, state["test"]

    def across_cells(self, state: dict[str, str]) -> Result | None:
        """Return an analysis for tables of several cells: at the opening cell if it has results."""
        for cell in dict.fromkeys([self.controls["cell"].opening, *reversed(self._cells)]):
            if (found := self.at(state | {"cell": cell})) and not found.is_spoilt:
                return found.varied(failures=state["failures"])
        return None

    def _under(self, metric: str) -> Result:
        if metric not in self._by_metric:
            self._by_metric[metric] = self.whole.under_metric(metric)
        return self._by_metric[metric]

    @cached_property
    def _starved(self) -> set[Any]:
        """The cells in which a fit ran out of memory."""
        units = self._result_set.statuses()
        return (
            {self._cells[name] for name in set(units["cell"][units["reason"] == "out_of_memory"])}
            if self._result_set.cells
            else set()
        )

    @cached_property
    def _tasks(self) -> dict[str, list[TaskName]]:
        """The tasks of each modality's datasets, in the order of `TASKS`."""
        datasets = self._result_set.datasets
        tasks = datasets["metric"].map(TASK_OF_METRIC)
        parts = dict(list(tasks.groupby(datasets["modality"]))) | {ALL: tasks}
        return {modality: [task for task in TASKS if task in set(part)] for modality, part in parts.items()}

    @cached_property
    def _opening_metric(self) -> str:
        """The option that scores every dataset as the results do, whichever of them the page opens with."""
        if not self._result_set.metrics:
            return self.opening.standings.metric
        if self._result_set.chosen_metric == BY_TASK:
            return BY_TASK
        defaults = [metric_for(task, None).name for task in self._tasks[ALL]]
        return next((name for name in self._result_set.datasets["metric"] if name not in defaults), defaults[0])

    def _metrics(self) -> dict[str, str]:
        """Return each option with its label. A metric replaces the default of its own task, and leaves the others'."""
        if not self._result_set.metrics or self.whole.is_spoilt:
            return {self._opening_metric: metric_label(self._opening_metric)}
        tasks = self._tasks[ALL]
        options: dict[str, str] = {}
        if self._opening_metric == BY_TASK:
            options[BY_TASK] = ", ".join(map(metric_label, dict.fromkeys(self._result_set.datasets["metric"])))
        for name in self._result_set.metrics:
            is_usual = name in (TASKS[TASK_OF_METRIC[name]].metrics[0].name, "auroc")
            is_offered = is_usual or (name not in _OFFERED_ONLY_IF_OPENING and (self.is_whole or self.is_of_one_cohort))
            if not is_offered and name != self._opening_metric:
                continue
            label = ", ".join(metric_for(task, name).label for task in tasks)
            if TASK_OF_METRIC[name] in tasks and label not in options.values():
                options[name] = label
        return options
